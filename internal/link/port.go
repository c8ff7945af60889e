package link

import (
	"errors"
	"slices"

	"pontoon/internal/door"
)

var (
	errDetached = errors.New("the link has let go of the engine")
	// always is for a case of a select that is to be taken at once.
	always = func() <-chan struct{} { c := make(chan struct{}); close(c); return c }()
)

// port is one attachment to the engine, for one goroutine that must never block on it.
type port struct {
	door.Welcome
	attachment door.Attachment
	wake       chan struct{}
	// mayHave says that the last Take has not come back empty, so no wake is due.
	mayHave bool
	events  []door.Event
	// queue has the requests that the engine has yet to take, which it will once pause is closed.
	queue []door.Request
	pause <-chan struct{}
	end   error // nil while the attachment lasts
}

func attach(engine door.Engine, hello door.Hello) (p *port, err error) {
	p = &port{wake: make(chan struct{}, 1)}
	p.attachment, p.Welcome, err = engine.Attach(hello, p)
	return p, err
}

// Wake implements door.Watcher.
func (p *port) Wake() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// Ending implements door.Watcher. The last event tells soon enough.
func (p *port) Ending() {}

// ready returns what to wait for before take.
func (p *port) ready() <-chan struct{} {
	if p.mayHave {
		return always
	}
	return p.wake
}

func (p *port) take(handle func(*door.Event)) {
	p.events = p.attachment.Take(p.events[:0])
	p.mayHave = len(p.events) > 0
	for i := range p.events {
		if event := &p.events[i]; event.Kind == door.KindEnd {
			p.end = event.Outcome.Err
		} else {
			handle(event)
		}
	}
	clear(p.events)
}

func (p *port) add(request door.Request) { p.queue = append(p.queue, request) }

func (p *port) submit() {
	for p.pause == nil && len(p.queue) > 0 {
		var rest []door.Request
		rest, p.pause = p.attachment.Submit(p.queue)
		left := copy(p.queue, rest)
		clear(p.queue[left:])
		p.queue = p.queue[:left]
	}
}

// close submits what is queued, and hands over the events up to the last.
func (p *port) close(handle func(*door.Event)) {
	// The peer sends again what has not been published, which may be being held to a slow pace.
	if i := slices.IndexFunc(p.queue, func(r door.Request) bool { return r.Message != nil }); i >= 0 {
		p.queue = p.queue[:i]
	}
	p.add(door.Request{Op: door.OpDetach, Parting: &door.Parting{Cause: errDetached}})
	for len(p.queue) > 0 {
		p.pause = nil // the queue is bounded, and nothing follows it
		p.submit()
	}
	for p.end == nil {
		<-p.ready()
		p.take(handle)
	}
}
