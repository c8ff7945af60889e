package legs

import (
	"slices"

	"pontoon/internal/door"
)

// part is one leg's share of a request.
type part struct {
	leg     *leg
	request door.Request
}

// gathering is the replies that the lane waits for. No other request with its op is unanswered.
type gathering struct {
	op       door.Op
	legs     []*leg
	outcomes []*door.Outcome // by leg
	// merge makes the one reply that the client gets. With nil it gets none.
	merge func([]*door.Outcome) *door.Outcome
	done  chan struct{}
}

// scatter sends the parts of a request, which is answered when all of them are.
func (c *connection) scatter(r *door.Request, parts []part, merge func([]*door.Outcome) *door.Outcome) error {
	if len(parts) == 0 {
		return c.sendInLane(c.home, *r)
	} else if len(parts) == 1 {
		return c.sendInLane(parts[0].leg, parts[0].request)
	} else if err := c.turnTo(nil); err != nil {
		return err
	} else if !r.Reply {
		merge = nil
	}
	return c.gather(r.Op, merge, parts...)
}

// gather sends requests, and returns when all have been answered.
func (c *connection) gather(op door.Op, merge func([]*door.Outcome) *door.Outcome, parts ...part) error {
	g := &gathering{op: op, outcomes: make([]*door.Outcome, len(parts)), merge: merge, done: make(chan struct{})}
	for _, p := range parts {
		g.legs = append(g.legs, p.leg)
	}
	c.mu.Lock()
	c.gathering = g
	c.mu.Unlock()
	for _, p := range parts {
		p.request.Reply = true
		p.leg.submitAll([]door.Request{p.request})
	}
	select {
	case <-g.done:
		return nil
	case <-c.stopped:
		return errEnded
	}
}

// collect takes in one leg's reply, and reports whether it has made that the client's. A leg that has
// answered is blocked until all have, so that no delivery comes before the reply.
func (c *connection) collect(l *leg, reply *door.Event) bool {
	g := c.gathering
	at := slices.Index(g.legs, l)
	if g.outcomes[at] = reply.Outcome; slices.Contains(g.outcomes, nil) {
		l.blocked = (reply.Op == door.OpSubscribe || reply.Op == door.OpConsume) && !c.isStopped()
		return false
	}
	c.unblock()
	c.gathering = nil
	close(g.done)
	if g.merge != nil {
		reply.Outcome = g.merge(g.outcomes)
	}
	return g.merge != nil
}

func (c *connection) awaits(l *leg, reply *door.Event) bool {
	return c.gathering != nil && c.gathering.op == reply.Op && slices.Contains(c.gathering.legs, l)
}

func (c *connection) unblock() {
	for _, l := range c.legs {
		l.blocked = false
	}
}
