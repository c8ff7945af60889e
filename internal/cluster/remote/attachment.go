package remote

import (
	"sync"

	"pontoon/internal/budget"
	"pontoon/internal/door"
	"pontoon/internal/fields"
)

// maxKeptItems is the longest list of requests or events that a conn keeps for its next frame.
const maxKeptItems = 4096

type weighedEvent struct {
	door.Event
	weight int64
}

var eventQueues = sync.Pool{New: func() any { return new([]weighedEvent) }}

// attachment is the client's end of one.
type attachment struct {
	client  *Client
	id      uint64
	watcher door.Watcher
	account *budget.Account

	// The reader's own.
	answers  chan<- answer // nil once Attach has been answered
	isEnding bool

	// Under the writer's lock.
	window          window
	resume          chan struct{} // closed when the window has room
	waitsForClients bool
	isDeaf          bool // it has ended, or asked to end at once
	kept            keptErrors

	mu         sync.Mutex
	events     *[]weighedEvent // nil if there are none
	first      int
	isAwake    bool  // the watcher knows that there is something to take
	takenBytes int64 // not yet credited
	unsettled  int   // at least as many as the deliveries that await acknowledgement
}

func (a *attachment) answer(with answer) {
	a.answers <- with
	a.answers = nil
}

// Submit implements door.Attachment.
func (a *attachment) Submit(batch []door.Request) (rest []door.Request, pause <-chan struct{}) {
	rest, pause, settlements := a.send(batch)
	if settlements > 0 && a.account != nil {
		a.noteSettlements(settlements)
	}
	return rest, pause
}

func (a *attachment) send(batch []door.Request) (rest []door.Request, pause <-chan struct{}, settlements int) {
	out := a.client.out
	out.mu.Lock()
	defer out.mu.Unlock()
	if a.isDeaf {
		return nil, nil, 0
	}
	congestion := out.congestion()
	var frame []byte
	for rest = batch; len(rest) > 0 && !a.isDeaf; rest = rest[1:] {
		r := &rest[0]
		if r.Message != nil && (congestion != nil || a.window.isFull()) {
			break
		} else if frame == nil {
			frame = out.begin(frameRequests, a.id)
		}
		weight := requestWeight(r)
		a.window.add(weight)
		frame = appendRequest(fields.AppendUint(frame, weight), r, &a.kept)
		if isAbrupt(r) {
			a.deafen()
		} else if isSettlement(r) {
			settlements++
		}
	}
	if frame != nil {
		out.end(frame)
	}
	switch {
	case a.isDeaf:
		return nil, nil, settlements
	case a.window.isFull():
		if a.resume == nil {
			a.resume = make(chan struct{})
		}
		pause = a.resume
	case len(rest) > 0:
		pause = congestion
	}
	if len(rest) == 0 {
		rest = nil
	}
	return rest, pause, settlements
}

// noteSettlements takes them as proof that the client reads, as the engine would, unless it has had too little.
func (a *attachment) noteSettlements(count int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.unsettled > 0 {
		a.unsettled = max(0, a.unsettled-count)
		a.account.NoteAcknowledgement()
	}
}

// WaitsForClients implements door.Attachment, with what the server last said.
func (a *attachment) WaitsForClients(pause <-chan struct{}) bool {
	a.client.out.mu.Lock()
	defer a.client.out.mu.Unlock()
	return a.waitsForClients && pause == a.resume
}

func (a *attachment) credit(bytes int64, waitsForClients bool) {
	a.client.out.mu.Lock()
	defer a.client.out.mu.Unlock()
	a.waitsForClients = waitsForClients
	if a.window.credit(bytes); !a.window.isFull() {
		a.resumeSubmitter()
	}
}

func (a *attachment) resumeSubmitter() {
	if a.resume != nil {
		close(a.resume)
		a.resume = nil
	}
}

func (a *attachment) deafen() {
	a.isDeaf = true
	a.window.credit(a.window.usedBytes)
	a.resumeSubmitter()
}

func (a *attachment) noteEnding() {
	if a.isEnding {
		return
	}
	a.isEnding = true
	a.client.out.mu.Lock()
	a.deafen()
	a.client.out.mu.Unlock()
	a.watcher.Ending()
}

func (a *attachment) keptError(token errorToken) error {
	if token == 0 {
		return nil
	}
	a.client.out.mu.Lock()
	defer a.client.out.mu.Unlock()
	return a.kept.find(token)
}

func (a *attachment) noteReply() {
	a.client.out.mu.Lock()
	defer a.client.out.mu.Unlock()
	a.kept.noteReply()
}

func (a *attachment) receive(events []weighedEvent) {
	a.mu.Lock()
	if a.events == nil {
		a.events = eventQueues.Get().(*[]weighedEvent)
	} else if queue := *a.events; a.first > len(queue)/2 {
		left := copy(queue, queue[a.first:])
		clear(queue[left:])
		*a.events, a.first = queue[:left], 0
	}
	*a.events = append(*a.events, events...)
	wasAwake := a.isAwake
	a.isAwake = true
	a.mu.Unlock()
	if !wasAwake {
		a.watcher.Wake()
	}
}

// Take implements door.Attachment.
func (a *attachment) Take(events []door.Event) []door.Event {
	events, credit := a.take(events, door.BatchBytes(a.account))
	if credit > 0 {
		a.client.out.send(frameCredit, a.id, uint64(credit))
	}
	return events
}

func (a *attachment) take(events []door.Event, leftBytes int64) (_ []door.Event, credit int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.events == nil {
		a.isAwake = false
		return events, 0
	}
	queue, had := *a.events, len(events)
	for ; a.first < len(queue) && leftBytes > 0; a.first++ {
		e := &queue[a.first]
		events = append(events, e.Event)
		leftBytes, a.takenBytes = leftBytes-e.weight, a.takenBytes+e.weight
		if e.Kind == door.KindDelivery {
			a.unsettled += int(e.QoS) // QoS 2 is settled in two steps
		}
		*e = weighedEvent{}
	}
	if a.first == len(queue) {
		*a.events = queue[:0]
		eventQueues.Put(a.events)
		a.events, a.first = nil, 0
	}
	if a.isAwake = len(events) > had; a.takenBytes >= creditBytes {
		credit, a.takenBytes = a.takenBytes, 0
	}
	return events, credit
}
