package legs

import (
	"container/list"
	"maps"
	"slices"

	"pontoon/internal/door"
	"pontoon/internal/message"
)

const (
	// maxFormer bounds the consumers that are remembered after their end, which then start afresh.
	maxFormer = 1024
	// aliasStep counts in the bits of a serial that no member's number reaches.
	aliasStep = 1 << 58
)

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
	browsed      int
}

type flight struct {
	leg        *leg
	tag, shown door.Tag // to the leg, and to the client
	element    *list.Element
}

type heldEvent struct {
	leg *leg
	door.Event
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

// admit reports whether a delivery can go out now, and else holds it.
func (c *connection) admit(l *leg, event *door.Event) bool {
	t := c.session
	if t == nil {
		t = c.consumers[event.Consumer]
	}
	if t == nil || t.ack == door.AckAuto || event.QoS == 0 && t.heldRetained == 0 {
		return true
	} else if len(t.held) == 0 && c.launch(t, l, event) {
		return true
	} else if c.isEnding {
		return false
	} else if len(t.held) == 0 {
		c.holding = append(c.holding, t)
	}
	t.held, c.heldBytes = append(t.held, heldEvent{l, *event}), c.heldBytes+event.Message.Size()
	if event.Retain {
		t.heldRetained++
	}
	return false
}

// launch reports whether there is room for a delivery, and then tracks it.
func (c *connection) launch(t *tracker, l *leg, event *door.Event) bool {
	if event.QoS == 0 {
		return true
	}
	tag := door.Tag(event.PacketID)
	if m := event.Message; t != c.session {
		if tag = door.Tag(m.ID.Serial); m.Properties != nil && m.Properties.Alias != 0 {
			tag = door.Tag(m.Properties.Alias)
		}
	}
	known := t.byTag[tag]
	isAgain := known != nil && known.leg == l
	// Two legs can have one packet id only if an import has brought it from a lone gateway.
	if len(c.legs) > 1 && !isAgain && (t.window > 0 && len(t.byTag) >= t.window || known != nil && t == c.session) {
		return false
	}
	shown := tag
	for ; known != nil && known.leg != l; known = t.byTag[shown] { // several members have dead letters of one message
		shown += aliasStep
	}
	if t.add(shown, l, tag); shown != tag {
		event.Message = event.Message.Clone()
		event.Message.Properties.Alias = message.Serial(shown)
	}
	return true
}

// release appends the held deliveries that there is room for now.
func (c *connection) release(events []door.Event) []door.Event {
	if !c.hasRoom {
		return events
	}
	left := door.MaxBatchBytes
	c.holding = slices.DeleteFunc(c.holding, func(t *tracker) bool {
		for left > 0 && len(t.held) > 0 {
			first := &t.held[0]
			size := first.Message.Size()
			if !c.launch(t, first.leg, &first.Event) {
				break
			} else if first.Retain {
				t.heldRetained--
			}
			events, left, c.heldBytes = append(events, first.Event), left-size, c.heldBytes-size
			t.held[0], t.held = heldEvent{}, t.held[1:]
		}
		return len(t.held) == 0
	})
	c.hasRoom = left <= 0
	return events
}

// wakeForRoom follows settlements. A watcher neither blocks nor calls back, so the lock may be held.
func (c *connection) wakeForRoom() {
	if len(c.holding) > 0 {
		c.hasRoom = true
		c.wake()
	}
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
		p.leg.submitAll([]door.Request{p.request})
	}
	return nil
}
