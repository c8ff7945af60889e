package legs

import (
	"container/list"
	"maps"
	"slices"

	"pontoon/internal/door"
)

// maxFormer bounds the consumers that are remembered after their end, which then start afresh.
const maxFormer = 1024

// tracker knows which leg each of a session's or a consumer's deliveries is from. Each leg may fill the
// client's whole window, so it also holds back what the client has no room for.
type tracker struct {
	legs   []*leg // a consumer's
	ack    door.AckMode
	window int // zero if one leg sees to that

	byTag map[door.Tag]*flight // by the tag that the client knows
	order list.List            // of the same, if acknowledgements are cumulative
	held  []heldEvent
	// heldRetained counts the retained messages among those, which no Direct one may overtake.
	heldRetained int
	// hasDropped says that a delivery will not go out, so no later one may.
	hasDropped bool
	browsed    int
}

type flight struct {
	leg        *leg
	tag, shown door.Tag // to the leg, and to the client
	element    *list.Element
}

func (t *tracker) isSpread() bool { return len(t.legs) > 1 }

func (c *connection) track(id door.ConsumerID, wanted *door.Consume, legs []*leg) {
	t := &tracker{legs: legs, ack: wanted.Ack}
	if wanted.Browse {
		t.ack = door.AckAuto
	} else if t.isSpread() {
		t.window = wanted.Window
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.consumers == nil {
		c.consumers = map[door.ConsumerID]*tracker{}
	}
	c.consumers[id] = t
}

func (c *connection) untrack(id door.ConsumerID) {
	t := c.consumers[id]
	if t == nil {
		return
	} else if c.former == nil || len(c.former) >= maxFormer {
		c.former = map[door.ConsumerID]*leg{}
	}
	delete(c.consumers, id)
	for _, held := range t.held {
		c.heldBytes -= held.Message.Size()
	}
	c.former[id], t.held = t.legs[0], nil
}

func (t *tracker) add(shown door.Tag, l *leg, tag door.Tag) {
	if t.byTag == nil {
		t.byTag = map[door.Tag]*flight{}
	}
	t.remove(t.byTag[shown]) // its leg has taken it back, and sends it again
	f := &flight{leg: l, tag: tag, shown: shown}
	if t.byTag[shown] = f; t.ack == door.AckCumulative {
		f.element = t.order.PushBack(f)
	}
}

// remove does nothing to nil.
func (t *tracker) remove(f *flight) {
	if f != nil && t.byTag[f.shown] == f {
		if delete(t.byTag, f.shown); f.element != nil {
			t.order.Remove(f.element)
		}
	}
}

// covered returns the deliveries that an answer is for, oldest first.
func (t *tracker) covered(tag door.Tag) (flights []*flight) {
	last := t.byTag[tag]
	if last == nil {
		return nil
	}
	for e := t.order.Front(); e != last.element; e = e.Next() {
		flights = append(flights, e.Value.(*flight))
	}
	return append(flights, last)
}

// trackerOf returns nil for the answer to a delivery of a consumer that is only at home.
func (c *connection) trackerOf(answer *door.Request) *tracker {
	if c.session != nil {
		return c.session
	} else if answer.Consumer != door.AnyConsumer {
		return c.consumers[answer.Consumer]
	}
	for _, id := range slices.Sorted(maps.Keys(c.consumers)) {
		if t := c.consumers[id]; t.byTag[answer.Tag] != nil {
			return t
		}
	}
	return nil
}

// deliverer returns the leg that an answer is for.
func (c *connection) deliverer(t *tracker, answer *door.Request) *leg {
	switch {
	case t == nil && c.former[answer.Consumer] != nil:
		return c.former[answer.Consumer]
	case t == nil:
		return c.home
	case t.byTag[answer.Tag] != nil:
		return t.byTag[answer.Tag].leg
	case t != c.session:
		return t.legs[0]
	}
	for _, l := range c.legs[1:] { // it is of an earlier connection, and has not been sent again yet
		if low, high := c.members.Map().PacketIDs(l.member, false); door.Tag(low) <= answer.Tag && answer.Tag <= door.Tag(high) {
			return l
		}
	}
	return c.home
}

// settled forgets the deliveries that an answer ends.
func (c *connection) settled(answer *door.Request) {
	t := c.trackerOf(answer)
	if t == nil || answer.Op == door.OpReceived {
		return
	} else if t.ack != door.AckCumulative {
		t.remove(t.byTag[answer.Tag])
		return
	}
	for _, f := range t.covered(answer.Tag) {
		t.remove(f)
	}
}

// split returns what each leg is to get of an answer. The one with the delivery that it names is the last.
func (c *connection) split(answer *door.Request) (parts []part) {
	t := c.trackerOf(answer)
	if t == nil || t.byTag[answer.Tag] == nil {
		return []part{{c.deliverer(t, answer), *answer}}
	}
	for _, f := range t.covered(answer.Tag) {
		parts = append(slices.DeleteFunc(parts, func(p part) bool { return p.leg == f.leg }), part{f.leg, *answer})
		own := &parts[len(parts)-1].request
		own.Tag, own.Reply = f.tag, answer.Reply && f.shown == answer.Tag
	}
	return parts
}

// settle moves the lane only if a receipt has to vouch for several legs.
func (c *connection) settle(answer *door.Request) error {
	c.mu.Lock()
	parts := c.split(answer)
	c.settled(answer)
	c.wakeForRoom()
	c.mu.Unlock()
	for _, p := range parts {
		if answer.Reply && len(parts) > 1 {
			if err := c.turnTo(p.leg); err != nil {
				return err
			}
		}
		_ = c.send(p.leg, p.request) // an end only cuts its pause short, and the other legs still get theirs
	}
	return nil
}
