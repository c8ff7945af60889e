package legs

import (
	"slices"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/message"
)

const (
	// maxHeldBytes is how much may wait for room in a window before nothing more is taken from the legs.
	maxHeldBytes = 64 << 20
	// jamTime is how long a reply may then wait while the client makes no room. It may need that reply to make any.
	jamTime = 30 * time.Second
	// aliasStep counts in the bits of a serial that no member's number reaches.
	aliasStep = 1 << 58
)

var errJammed = door.Refuse(door.Full,
	"over %d MiB from several members of the cluster wait for room in this client's window, and hold up its answers; use a smaller Receive Maximum or prefetch",
	maxHeldBytes>>20)

// holding has the deliveries that have been taken from the legs, and wait for room in a window.
type holding struct {
	// waiting are the trackers that have some. hasRoom says that those may have got it.
	waiting   []*tracker
	heldBytes int
	hasRoom   bool
	jam       *time.Timer
}

type heldEvent struct {
	leg *leg
	door.Event
}

// admit reports whether a delivery can go out now, and else holds it.
func (c *connection) admit(l *leg, event *door.Event) bool {
	t := c.session
	if t == nil {
		t = c.consumers[event.Consumer]
	}
	if t == nil || t.ack == door.AckAuto || event.QoS == 0 && t.heldRetained == 0 {
		return true
	} else if len(t.held) == 0 && !t.hasDropped && c.launch(t, l, event) {
		return true
	} else if t.hasDropped = c.isEnding; t.hasDropped {
		return false
	} else if len(t.held) == 0 {
		c.waiting = append(c.waiting, t)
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
	c.waiting = slices.DeleteFunc(c.waiting, func(t *tracker) bool {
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
			c.endJam()
		}
		return len(t.held) == 0
	})
	c.hasRoom = left <= 0
	return events
}

// wakeForRoom follows settlements. A watcher neither blocks nor calls back, so the lock may be held.
func (c *connection) wakeForRoom() {
	if len(c.waiting) > 0 {
		c.hasRoom = true
		c.wake()
	}
}

// dropHeld is for a connection that is ending. The legs take the deliveries back.
func (c *connection) dropHeld() {
	for _, t := range c.waiting {
		t.held, t.hasDropped = nil, true
	}
	c.waiting, c.heldBytes = nil, 0
	c.endJam()
}

// isJammed reports whether nothing more may be taken from the legs.
func (c *connection) isJammed() bool {
	if c.heldBytes <= maxHeldBytes || c.isStopped() {
		return false
	} else if c.jam == nil && slices.ContainsFunc(c.legs, func(l *leg) bool { return l.owed.Load() > 0 }) {
		c.jam = time.AfterFunc(jamTime, func() { c.detachAll(door.Parting{Cause: errJammed}, "") })
	}
	return true
}

func (c *connection) endJam() {
	if c.jam != nil {
		c.jam.Stop()
		c.jam = nil
	}
}
