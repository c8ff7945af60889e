package legs

import (
	"slices"
	"time"

	"pontoon/internal/door"
)

const (
	// maxQueuedBytes is how much may wait for the lane to move before reading pauses.
	maxQueuedBytes = 256 << 10
	requestBytes   = 192
	// lastRequestsTime is how long a connection that has failed may take over its earlier requests.
	lastRequestsTime = 2 * time.Second
)

// lane has the requests that cannot simply be passed on. A goroutine serves them, for as long as there are any.
type lane struct {
	queue       []door.Request
	queuedBytes int
	busy        bool
	// drained is closed when the queue is empty. It is made only when the reader waits for that.
	drained chan struct{}
	// giveUp ends a connection whose last requests take too long.
	giveUp *time.Timer

	// These belong to that goroutine while it is busy. current is the only leg that may have requests to answer,
	// and published the last on which the connection has published.
	current, published *leg
	transactions       map[door.TransactionID]*transaction
}

// Submit implements door.Attachment.
func (c *connection) Submit(batch []door.Request) (rest []door.Request, pause <-chan struct{}) {
	if len(batch) == 0 {
		return c.home.Submit(nil)
	}
	for len(batch) > 0 && pause == nil {
		var l *leg
		var count int
		if l, count, pause = c.nextRun(batch); l == c.home {
			if rest, pause = l.Submit(batch[:count]); len(rest) > 0 {
				return batch[count-len(rest):], pause
			}
		} else if l != nil {
			pause = l.submitAll(batch[:count])
		}
		batch = batch[count:]
	}
	return batch, pause
}

// nextRun returns how many requests can go straight to one leg. If none can, it queues some and returns no leg.
func (c *connection) nextRun(batch []door.Request) (to *leg, count int, pause <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for ; count < len(batch) && !c.busy; count++ {
		r := &batch[count]
		l := c.straightTo(r)
		if l == nil || to != nil && l != to {
			break
		} else if to = l; isSettlement(r) {
			c.settled(r)
		} else if r.Message != nil {
			c.published = l
		}
	}
	if count > 0 {
		c.wakeForRoom()
		return to, count, nil
	}
	for ; count < len(batch) && (count == 0 || c.queuedBytes < maxQueuedBytes); count++ {
		c.enqueue(&batch[count])
	}
	if c.queuedBytes >= maxQueuedBytes && c.drained == nil {
		c.drained = make(chan struct{})
	}
	return nil, count, c.drained
}

func isSettlement(r *door.Request) bool { return r.Op >= door.OpAck && r.Op <= door.OpUnfit }

// straightTo returns the leg for a request that needs nothing but to be passed on, or nil.
func (c *connection) straightTo(r *door.Request) *leg {
	switch {
	case r.Transaction != 0:
	case isSettlement(r):
		if t := c.trackerOf(r); t == nil || !t.isSpread() {
			return c.deliverer(t, r)
		}
	case c.current != c.home:
	case r.Op == door.OpRelease, r.Message != nil && (c.published == nil || c.published == c.home) && c.memberForSend(r) == c.home.member:
		return c.home
	}
	return nil
}

func sizeOf(r *door.Request) int {
	size := requestBytes + len(r.Receipt)
	if r.Message != nil {
		size += r.Message.Size()
	} else if r.Consume != nil {
		size += len(r.Consume.Filter) + len(r.Consume.Selector.String())
	}
	for _, s := range r.Subscriptions {
		size += requestBytes + len(s.Filter) + len(s.Selector.String())
	}
	return size
}

func (c *connection) enqueue(r *door.Request) {
	c.queue, c.queuedBytes = append(c.queue, *r), c.queuedBytes+sizeOf(r)
	if r.Op == door.OpDetach && r.Parting.Cause != nil && c.giveUp == nil && c.busy {
		parting, receipt := *r.Parting, r.Receipt
		c.giveUp = time.AfterFunc(lastRequestsTime, func() { c.detachAll(parting, receipt) })
	}
	if !c.busy {
		c.busy = true
		go c.work() // the last event waits for it
	}
}

// lastWishes returns those of a DISCONNECT that has not had its turn, or nil.
func (c *connection) lastWishes() *door.Parting {
	for i := range c.queue {
		if parting := c.queue[i].Parting; parting != nil && parting.Cause == nil {
			return parting
		}
	}
	return nil
}

func (c *connection) work() {
	for r, found := c.dequeue(); found; r, found = c.dequeue() {
		if err := c.serve(&r); err != nil && !c.isStopped() {
			c.detachAll(door.Parting{Cause: err}, r.Receipt)
		}
	}
	if c.isStopped() {
		c.wake()
	}
}

func (c *connection) dequeue() (r door.Request, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	// Once the connection is ending, only what is to end it at once still counts.
	isEnding := c.parting != nil || c.isStopped()
	for len(c.queue) > 0 && !found {
		r, c.queue[0], c.queue = c.queue[0], door.Request{}, c.queue[1:]
		found = !isEnding || r.Op == door.OpDetach
		if isSettlement(&r) && r.Transaction == 0 { // as on one member, it passes a refused publish
			r.Reply, found = r.Reply && !isEnding, true
		}
	}
	if found {
		return r, true
	}
	if c.queue, c.queuedBytes, c.busy = nil, 0, false; c.drained != nil {
		close(c.drained)
		c.drained = nil
	}
	if c.giveUp != nil {
		c.giveUp.Stop()
		c.giveUp = nil
	}
	return r, false
}

// WaitsForClients implements door.Attachment.
func (c *connection) WaitsForClients(pause <-chan struct{}) bool {
	c.mu.Lock()
	isOwn, legs := c.drained != nil && pause == c.drained, c.legs // which are only ever added to
	c.mu.Unlock()
	return isOwn || slices.ContainsFunc(legs, func(l *leg) bool { return l.WaitsForClients(pause) })
}

// send waits until a leg has taken a request, and wants more.
func (c *connection) send(to *leg, r door.Request) error {
	for rest, pause := to.Submit([]door.Request{r}); pause != nil || len(rest) > 0; rest, pause = to.Submit(rest) {
		if pause == nil {
			continue
		}
		select {
		case <-pause:
		case <-c.stopped:
			return errEnded
		}
	}
	return nil
}

// turnTo moves the lane to a leg, once the one that has it has answered all.
func (c *connection) turnTo(l *leg) error {
	if c.current != l && c.current != nil {
		if err := c.gather(door.OpFence, nil, part{c.current, door.Request{Op: door.OpFence}}); err != nil {
			return err
		}
	}
	c.current = l
	return nil
}

func (c *connection) sendInLane(to *leg, r door.Request) error {
	if err := c.turnTo(to); err != nil {
		return err
	}
	return c.send(to, r)
}

// publishOn keeps what is published on a leg from overtaking what is still in another's outboxes.
func (c *connection) publishOn(l *leg) error {
	if before := c.published; before != nil && before != l {
		if err := c.turnTo(before); err != nil {
			return err
		} else if err := c.gather(door.OpFlush, nil, part{before, door.Request{Op: door.OpFlush}}); err != nil {
			return err
		}
		c.current = nil
	}
	c.published = l
	return nil
}

// visit returns the leg on a member. A session's home knows of it before it has anything there.
func (c *connection) visit(member int) (*leg, error) {
	c.mu.Lock()
	l := c.legOn(member)
	c.mu.Unlock()
	if l != nil {
		return l, nil
	} else if err := c.sendInLane(c.home, door.Request{Op: door.OpVisit, Tag: door.Tag(member)}); err != nil {
		return nil, err
	} else if err := c.turnTo(nil); err != nil {
		return nil, err
	}
	return c.attach(member)
}
