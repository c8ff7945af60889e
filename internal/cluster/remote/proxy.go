package remote

import (
	"slices"
	"sync"

	"pontoon/internal/door"
	"pontoon/internal/fields"
)

// proxy stands for a client's attachment at the engine.
type proxy struct {
	server *Server
	id     uint64

	// Under the server's lock.
	attachment  door.Attachment // set once, when the engine has admitted it
	window      window
	isWelcomed  bool // the welcome has been added, so other frames may follow
	isEnding    bool
	mayHave     bool // events
	isScheduled bool // a taker has it, or will
	isAbandoned bool // its events are thrown away
	isOver      bool
	next        *proxy // in the takers' queue

	// mu is held while submitting, and is taken before the server's and the writer's locks.
	mu              sync.Mutex
	waiting         lane
	isPaused        bool // a goroutine waits for the engine, and then submits what is waiting
	waitsForClients bool
	takenBytes      int64 // not yet credited
}

// lane is requests with their weights.
type lane struct {
	requests []door.Request
	weights  []int64
}

func (l lane) from(i int) lane { return lane{l.requests[i:], l.weights[i:]} }

func (l *lane) add(more lane) {
	l.requests, l.weights = append(l.requests, more.requests...), append(l.weights, more.weights...)
}

func (p *proxy) attach(hello door.Hello) {
	s := p.server
	attachment, welcome, err := s.engine.Attach(hello, p)
	if err != nil {
		s.refuse(p.id, err)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.forget(p)
		return
	}
	s.mu.Lock()
	p.attachment = attachment
	s.mu.Unlock()
	s.out.mu.Lock()
	s.out.end(appendWelcome(s.out.begin(frameWelcome, p.id), &welcome))
	s.out.mu.Unlock()
	s.mu.Lock()
	p.isWelcomed, p.mayHave = true, true
	isEnding := p.isEnding
	s.schedule(p)
	s.mu.Unlock()
	if isEnding {
		s.out.send(frameEnding, p.id)
	}
}

// submit gives the engine a batch, or copies it to wait its turn.
func (p *proxy) submit(batch lane) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch last := &batch.requests[len(batch.requests)-1]; {
	case isAbrupt(last):
		p.waiting.add(batch)
		p.detach()
	case !p.isPaused:
		if rest, pause := p.offer(batch); pause != nil {
			p.waiting.add(rest)
			p.isPaused = true
			p.server.helps.Go(func() { p.sitOut(pause) })
		}
	case len(batch.requests) == 1 && last.Op == door.OpUnfit && !last.Reply && isSettlement(last):
		// It is from the connection's writer, which a pause does not stop, and may be what ends the pause.
		p.attachment.Submit(batch.requests)
		p.takenBytes += batch.weights[0]
		p.report(p.waitsForClients)
	default:
		p.waiting.add(batch)
	}
}

// offer submits until the engine has taken all, or asks for a pause.
func (p *proxy) offer(batch lane) (rest lane, pause <-chan struct{}) {
	for {
		var left []door.Request
		left, pause = p.attachment.Submit(batch.requests)
		taken := len(batch.requests) - len(left)
		for _, weight := range batch.weights[:taken] {
			p.takenBytes += weight
		}
		clear(batch.requests[:taken])
		if batch = batch.from(taken); pause != nil || len(left) == 0 {
			p.report(pause != nil && p.attachment.WaitsForClients(pause))
			return batch, pause
		}
	}
}

// report gives credit for what the engine has taken, if that is enough or there is news of a pause.
func (p *proxy) report(waitsForClients bool) {
	if p.takenBytes >= creditBytes || waitsForClients != p.waitsForClients {
		p.server.out.send(frameCredit, p.id, uint64(p.takenBytes), fields.Flags(waitsForClients))
		p.takenBytes, p.waitsForClients = 0, waitsForClients
	}
}

func (p *proxy) sitOut(pause <-chan struct{}) {
	for pause != nil {
		select {
		case <-pause:
		case <-p.server.lost:
			return
		}
		p.mu.Lock()
		if p.waiting, pause = p.offer(p.waiting); pause == nil {
			p.waiting, p.isPaused = lane{}, false
		}
		p.mu.Unlock()
	}
}

// detach carries out the OpDetach that is the last to wait. What is before it is offered without regard to pauses,
// since the window bounds it, until the engine takes nothing.
func (p *proxy) detach() {
	rest := p.waiting.requests
	p.waiting = lane{}
	for had := len(rest) + 1; len(rest) > 0 && len(rest) < had; {
		had = len(rest)
		rest, _ = p.attachment.Submit(rest)
	}
	if len(rest) == 0 {
		return
	}
	// Nothing that depends on a dropped publish may follow it, least of all the commit of its transaction.
	last := rest[len(rest)-1]
	if i := slices.IndexFunc(rest, func(r door.Request) bool { return r.Op == door.OpDetach }); i >= 0 {
		last.Parting = &door.Parting{Cause: last.Parting.Cause, DiscardWill: rest[i].Parting.DiscardWill, ExpirySeconds: rest[i].Parting.ExpirySeconds}
	}
	rest = slices.DeleteFunc(rest, func(r door.Request) bool { return !isSettlement(&r) })
	for i := range rest {
		rest[i].Reply = false
	}
	for rest = append(rest, last); len(rest) > 0; {
		rest, _ = p.attachment.Submit(rest)
	}
}

// abandon detaches the proxy of a conn that has ended. Its events are still taken, since the engine counts them.
func (p *proxy) abandon() {
	p.submit(lane{[]door.Request{{Op: door.OpDetach, Parting: &door.Parting{Cause: errLost}}}, []int64{0}})
	s := p.server
	s.mu.Lock()
	defer s.mu.Unlock()
	p.isAbandoned = true
	s.schedule(p)
}

func (p *proxy) credit(bytes int64) {
	s := p.server
	s.mu.Lock()
	defer s.mu.Unlock()
	p.window.credit(bytes)
	s.schedule(p)
}

// Wake implements door.Watcher.
func (p *proxy) Wake() {
	s := p.server
	s.mu.Lock()
	defer s.mu.Unlock()
	p.mayHave = true
	s.schedule(p)
}

// Ending implements door.Watcher.
func (p *proxy) Ending() {
	s := p.server
	s.mu.Lock()
	p.isEnding = true
	isWelcomed := p.isWelcomed
	s.schedule(p)
	s.mu.Unlock()
	if isWelcomed {
		s.out.send(frameEnding, p.id)
	}
}
