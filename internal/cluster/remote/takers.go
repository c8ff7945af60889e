package remote

import (
	"sync"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/fields"
)

// maxTakers bounds the goroutines that take events for one conn. There are several, since a Take that reads
// messages back from the store waits for it.
const maxTakers = 64

var eventBatches = sync.Pool{New: func() any { return new([]door.Event) }}

// takers is the queue of proxies that may have events, and its goroutines, which last until it is empty.
type takers struct {
	first, last *proxy
	running     int
	isStarting  bool // one has yet to look at the queue, so no other is needed
	idle        sync.Cond
}

// schedule has a proxy's events taken, if it may have some and they can be sent. The caller holds mu.
func (s *Server) schedule(p *proxy) {
	if s.enqueue(p) {
		s.addTaker()
	}
}

func (s *Server) enqueue(p *proxy) bool {
	if !p.mayHave || p.isScheduled || !s.mayTake(p) {
		return false
	}
	t := &s.takers
	if p.isScheduled = true; t.last == nil {
		t.first = p
	} else {
		t.last.next = p
	}
	t.last = p
	return true
}

func (s *Server) mayTake(p *proxy) bool {
	if !p.isWelcomed || p.isOver {
		return false
	} else if s.isLost {
		return p.isAbandoned // before that, a Take could settle a delivery that nobody gets
	}
	// A client that does not read must not hold up a hand-over.
	return !p.window.isFull() || s.isShuttingDown && p.isEnding
}

func (s *Server) addTaker() {
	if t := &s.takers; !t.isStarting && t.running < maxTakers {
		t.running, t.isStarting = t.running+1, true
		go s.take()
	}
}

func (s *Server) awaitTakers() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.takers.running > 0 {
		s.takers.idle.Wait()
	}
}

// dequeue returns nil if there is nothing to do. The caller holds mu.
func (s *Server) dequeue() *proxy {
	for t := &s.takers; t.first != nil; {
		p := t.first
		if t.first, p.next = p.next, nil; t.first == nil {
			t.last = nil
		}
		if p.isScheduled = s.mayTake(p); p.isScheduled {
			if p.mayHave = false; t.first != nil {
				s.addTaker()
			}
			return p
		}
	}
	return nil
}

func (s *Server) take() {
	batch := eventBatches.Get().(*[]door.Event)
	defer eventBatches.Put(batch)
	s.out.awaitRoom()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.takers.isStarting = false
	for p := s.dequeue(); p != nil; p = s.dequeue() {
		s.mu.Unlock()
		events := p.attachment.Take((*batch)[:0])
		isLast := len(events) > 0 && events[len(events)-1].Kind == door.KindEnd
		if len(events) > 0 {
			s.sendEvents(p, events)
			clear(events)
			*batch = events
			s.out.awaitRoom()
		}
		s.mu.Lock()
		if p.isScheduled, p.mayHave = false, p.mayHave || len(events) > 0; isLast {
			s.forget(p)
		}
		s.enqueue(p)
	}
	if s.takers.running--; s.takers.running == 0 {
		s.takers.idle.Broadcast()
	}
}

func (s *Server) sendEvents(p *proxy, events []door.Event) {
	var bytes int64
	for i := range events {
		bytes += eventWeight(&events[i])
	}
	s.mu.Lock()
	p.window.add(bytes) // before the credit for it can come
	s.mu.Unlock()

	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	if s.out.isClosed {
		return
	}
	frame := s.out.begin(frameEvents, p.id)
	for i := range events {
		frame = appendEvent(fields.AppendUint(frame, eventWeight(&events[i])), &events[i], p.id, &s.shared)
	}
	if s.out.end(frame); s.shared.places != nil && s.forgetting == nil {
		s.forgetting = time.AfterFunc(sharedTime, s.forgetShared)
	}
}

// forgetShared keeps a conn that has gone quiet from holding messages in memory, at both ends.
func (s *Server) forgetShared() {
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	if s.forgetting != nil {
		s.forgetting.Stop()
		s.shared, s.forgetting = sentMessages{}, nil
		s.out.end(s.out.begin(frameForget, 0))
	}
}
