package door

import "slices"

// always is for a case of a select that is to be taken at once.
var always = func() <-chan struct{} { c := make(chan struct{}); close(c); return c }()

// Port is one attachment, for one goroutine that must never block on it.
type Port struct {
	Welcome
	// Queue has the requests that the engine has yet to take, which it will once Pause is closed.
	// The caller then sets that to nil.
	Queue []Request
	Pause <-chan struct{}
	End   error // nil while the attachment lasts

	attachment Attachment
	wake       chan struct{}
	// mayHave says that the last Take has not come back empty, so no wake is due.
	mayHave bool
	events  []Event
}

// Open attaches a port.
func Open(engine Engine, hello Hello) (p *Port, err error) {
	p = &Port{wake: make(chan struct{}, 1)}
	p.attachment, p.Welcome, err = engine.Attach(hello, p)
	return p, err
}

// Wake implements Watcher.
func (p *Port) Wake() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// Ending implements Watcher. The last event tells soon enough.
func (p *Port) Ending() {}

// Ready returns what to wait for before Take.
func (p *Port) Ready() <-chan struct{} {
	if p.mayHave {
		return always
	}
	return p.wake
}

// Take hands over one batch of events, but for the last of all, which sets End.
func (p *Port) Take(handle func(*Event)) {
	p.events = p.attachment.Take(p.events[:0])
	p.mayHave = len(p.events) > 0
	for i := range p.events {
		if event := &p.events[i]; event.Kind == KindEnd {
			p.End = event.Outcome.Err
		} else {
			handle(event)
		}
	}
	clear(p.events)
}

// Add queues a request.
func (p *Port) Add(request Request) { p.Queue = append(p.Queue, request) }

// Submit hands over as much of the queue as the engine takes.
func (p *Port) Submit() {
	for p.Pause == nil && len(p.Queue) > 0 {
		var rest []Request
		rest, p.Pause = p.attachment.Submit(p.Queue)
		left := copy(p.Queue, rest)
		clear(p.Queue[left:])
		p.Queue = p.Queue[:left]
	}
}

// Close submits what is queued up to the first publish, ends the attachment for a cause, and hands over the
// events up to the last. Whoever sent that publish has had no answer, and sends it again.
func (p *Port) Close(cause error, handle func(*Event)) {
	if i := slices.IndexFunc(p.Queue, func(r Request) bool { return r.Message != nil }); i >= 0 {
		p.Queue = p.Queue[:i]
	}
	p.Add(Request{Op: OpDetach, Parting: &Parting{Cause: cause}})
	for len(p.Queue) > 0 {
		p.Pause = nil // the queue is bounded, and nothing follows it
		p.Submit()
	}
	for p.End == nil {
		<-p.Ready()
		p.Take(handle)
	}
}
