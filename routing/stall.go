package routing

import (
	"errors"
	"slices"

	"pontoon/internal/door"
	"pontoon/routing/internal/timers"
)

// maxStalledBytes is how much may wait in a connection's lane before reading from it pauses.
const maxStalledBytes = 8 << 20

// errWaiting is not a refusal: the request is to be served again later.
var errWaiting = errors.New("the publish waits for room")

// stall is the lane of a connection whose first publish waits for room, up to send_timeout, or
// whose first request waits for the other members of a cluster. Only
// settlements pass it, so a client can still drain the backlog that it is waiting for.
type stall struct {
	requests []stalledRequest
	bytes    int64
	blocker  *backlog
	// movedMs is when a publish last got in after waiting. The time of those behind it starts again
	// then, so a sender that is only faster than its consumer is slowed down and not refused.
	movedMs int64
	// restsUntilMs keeps a large transaction from being planned again at every acknowledgement.
	restsUntilMs int64
	// timer finds the room that no backlog announces, in the store or the dead-letter queue.
	timer        *timers.Timer
	isConfirming bool // it is among those that wait for other members
	recheck      recheck
}

type stalledRequest struct {
	door.Request
	arrivedMs, bytes int64
	confirmation     *confirmation // nil unless it waits for other members
}

// waitsFor reports whether a refusal is one that the connection is to wait out. A sinceMs of zero
// has no time left.
func (c *connection) waitsFor(refusal error, sinceMs int64) bool {
	blamed, _ := errors.AsType[*blame](refusal)
	if blamed != nil && sinceMs != 0 {
		if dueMs := sinceMs + blamed.settings.SendTimeout.Milliseconds(); c.engine.nowMs < dueMs && c.openStall() || c.awaitsRecheck(blamed, dueMs) {
			c.blockOn(blamed.subscription.backlog)
			return true
		}
	}
	c.blockOn(nil)
	return false
}

// openStall reports whether the connection has a lane now. To wait takes memory too.
func (c *connection) openStall() bool {
	if c.stall == nil && c.stallLimitBytes() > 0 {
		c.stall = new(stall)
		c.poll()
	}
	return c.stall != nil
}

func (c *connection) poll() {
	e := c.engine
	c.stall.timer = e.timers.At(e.nowMs+1, func() {
		c.poll()
		c.retry(true)
	})
}

func (c *connection) blockOn(b *backlog) {
	s := c.stall
	if s == nil || s.blocker == b {
		return
	}
	if old := s.blocker; old != nil {
		i := slices.Index(old.blocked, c)
		old.blocked = slices.Delete(old.blocked, i, i+1)
	}
	if s.blocker = b; b != nil {
		b.blocked = append(b.blocked, c)
	}
}

// stallLimitBytes lets no lane grow while lanes and transactions have all the memory there is.
func (c *connection) stallLimitBytes() int64 {
	if e := c.engine; e.usage.pendingBytes > max(e.options.MaxMemoryBytes, maxStalledBytes) {
		return 0
	}
	return maxStalledBytes
}

// moveOn notes that a publish has been accepted.
func (c *connection) moveOn() {
	if s := c.stall; s != nil && s.blocker != nil {
		s.movedMs = c.engine.nowMs
		c.blockOn(nil)
	}
}

func (c *connection) park(r *door.Request) {
	bytes := 2*outputOverheadBytes + int64(len(r.Receipt))
	if r.Message != nil {
		bytes += int64(r.Message.Size())
	}
	if r.Consume != nil {
		bytes += subscriptionBytes(r.Consume.Subscription)
	}
	for _, s := range r.Subscriptions {
		bytes += subscriptionBytes(s)
	}
	c.stall.requests = append(c.stall.requests, stalledRequest{Request: *r, arrivedMs: c.engine.nowMs, bytes: bytes})
	c.countStalled(bytes)
}

func (c *connection) countStalled(bytes int64) {
	c.stall.bytes += bytes
	c.engine.usage.pendingBytes += bytes
}

// retry serves the lane until a publish must wait again. Without patience, none does.
func (c *connection) retry(patient bool) {
	if patient && c.engine.nowMs < c.stall.restsUntilMs {
		return
	}
	for s := c.stall; c.stall != nil; {
		if len(s.requests) == 0 {
			c.endStall()
			break
		}
		first := s.requests[0]
		var sinceMs int64
		if patient {
			sinceMs = max(first.arrivedMs, s.movedMs)
		}
		var err error
		if first.confirmation != nil {
			err = c.confirm(&first, patient)
		}
		if err == nil {
			err = c.serve(&first.Request, sinceMs)
		}
		if errors.Is(err, errWaiting) || c.ended {
			break
		}
		c.engine.endConfirmation(first.confirmation)
		s.requests[0], s.requests = stalledRequest{}, s.requests[1:]
		s.recheck.requests = max(s.recheck.requests-1, 0)
		if c.countStalled(-first.bytes); err != nil {
			c.engine.end(c, door.Parting{Cause: err}, first.Receipt)
		}
	}
	if c.stall == nil || c.stall.bytes <= c.stallLimitBytes() {
		c.resumeReader()
	}
}

// withLastWishes adds to the end of a connection what a DISCONNECT in its lane has asked for.
func (c *connection) withLastWishes(parting door.Parting) door.Parting {
	if s := c.stall; s != nil && len(s.requests) > 0 {
		if wished := s.requests[len(s.requests)-1].Parting; wished != nil {
			parting.DiscardWill, parting.ExpirySeconds = wished.DiscardWill, wished.ExpirySeconds
		}
	}
	return parting
}

// endStall forgets the lane, and returns how many publishes were still in it.
func (c *connection) endStall() (publishes int) {
	if c.stall == nil {
		return 0
	}
	for i := range c.stall.requests {
		if c.engine.endConfirmation(c.stall.requests[i].confirmation); c.stall.requests[i].Message != nil {
			publishes++
		}
	}
	c.blockOn(nil)
	c.countStalled(-c.stall.bytes)
	c.engine.timers.Stop(c.stall.timer)
	c.stall = nil
	return publishes
}

// unblock lets the publishes that wait for a backlog try again, longest first.
func (e *Engine) unblock(b *backlog) {
	for turns := len(b.blocked); turns > 0 && len(b.blocked) > 0; turns-- {
		c := b.blocked[0]
		if c.retry(true); len(b.blocked) > 0 && b.blocked[0] == c {
			return
		}
	}
}
