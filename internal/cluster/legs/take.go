package legs

import (
	"errors"
	"slices"
	"strings"

	"pontoon/internal/door"
	"pontoon/internal/link/mapping"
	"pontoon/internal/topic"
)

// taking is the state of merging the legs' events.
type taking struct {
	welcomed  bool
	turn      int
	gathering *gathering
	holding
	// end is the last event, which is kept until every leg has had its own.
	end                           door.Event
	endWasAsked, isEnding, isOver bool
}

// Take implements door.Attachment.
func (c *connection) Take(events []door.Event) []door.Event {
	for had := len(events); len(events) == had; {
		var l *leg
		if events, l = c.next(events); l == nil {
			break
		} else if len(events) == had {
			l.mayHave.Store(false)
			if events = l.Take(events); len(events) > had {
				l.mayHave.Store(true)
			}
		}
		var hasEnded bool
		var replyTos []door.Request
		if events, replyTos, hasEnded = c.sift(l, events, had); hasEnded {
			c.followEnd()
		}
		c.home.submitAll(replyTos)
	}
	return events
}

// next returns events that are ready to go out and no leg, or else the leg whose turn it is, with the
// events that have been taken from it before.
func (c *connection) next(events []door.Event) ([]door.Event, *leg) {
	c.mu.Lock()
	defer c.mu.Unlock()
	had := len(events)
	if events = c.release(events); len(events) > had || c.isJammed() {
		return events, nil
	}
	for range c.legs {
		c.turn = (c.turn + 1) % len(c.legs)
		if l := c.legs[c.turn]; (!l.blocked || c.isStopped()) && !l.ended && (c.welcomed || c.home.ended || l == c.home) && (l.pending != nil || l.mayHave.Load()) {
			events, l.pending = append(events, l.pending...), nil
			return events, l
		}
	}
	if c.isEnding && !c.isOver && !c.busy && !c.attaching && !slices.ContainsFunc(c.legs, func(l *leg) bool { return !l.ended }) {
		c.isOver, events = true, append(events, c.end)
	}
	return events, nil
}

// sift keeps those of a leg's events that are for the client now. It also returns what the home must be told.
func (c *connection) sift(l *leg, events []door.Event, from int) (kept []door.Event, replyTos []door.Request, hasEnded bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if kept = events[:from]; c.isStopped() {
		l.blocked = false
	}
	for i := from; i < len(events); i++ {
		if l.blocked {
			l.pending = slices.Clone(events[i:])
			break
		}
		event := &events[i]
		if name := c.replyToOf(l, event); name != "" {
			replyTos = append(replyTos, door.Request{Op: door.OpExpectAnswer, Receipt: name})
		}
		if c.passes(l, event) && (c.welcomed || l == c.home) {
			kept = append(kept, *event)
		}
	}
	clear(events[len(kept):])
	return kept, replyTos, l.ended
}

// replyToOf returns a name that the client may answer on for having been asked, if its home cannot know that.
func (c *connection) replyToOf(l *leg, event *door.Event) string {
	if m := event.Message; l != c.home && m != nil && m.Properties != nil {
		if name := m.Properties.ReplyTo; topic.IsTemporary(name) || strings.HasPrefix(name, mapping.ReplyPrefix) {
			return name
		}
	}
	return ""
}

func (c *connection) passes(l *leg, event *door.Event) bool {
	switch event.Kind {
	case door.KindDelivery:
		return c.admit(l, event)
	case door.KindBrowsed:
		t := c.consumers[event.Consumer]
		if t != nil {
			t.browsed++
		}
		return t == nil || t.browsed == len(t.legs)
	case door.KindEnd:
		c.noteEnd(l, event)
		return false
	default:
	}
	if event.Op == door.OpAttach {
		c.welcomed = c.welcomed || l == c.home
		return l == c.home
	} else if tag := door.Tag(event.PacketID); event.Op == door.OpReceived && c.session != nil && !event.Outcome.Missing {
		isResumed := c.session.byTag[tag] == nil // from an earlier connection, and so unasked
		if c.session.add(tag, l, tag); isResumed {
			return true
		}
	}
	if l.owed.Add(-1); c.awaits(l, event) && !c.collect(l, event) {
		return false
	} else if event.Op == door.OpCancel {
		c.untrack(event.Consumer)
	}
	return true
}

// noteEnd keeps the first end, unless a later one has a cause of its own: a refusal outweighs the
// DISCONNECT that was behind it.
func (c *connection) noteEnd(l *leg, end *door.Event) {
	isOwn := func(e *door.Event) bool {
		return e.Outcome.Err != nil && (c.parting == nil || c.parting.Cause == nil || !errors.Is(e.Outcome.Err, c.parting.Cause))
	}
	if l.ended = true; !c.isEnding || c.endWasAsked && isOwn(end) {
		c.end, c.endWasAsked = *end, !isOwn(end)
	}
	c.isEnding = true
	c.dropHeld()
}

// followEnd ends the other legs for the same cause.
func (c *connection) followEnd() {
	c.mu.Lock()
	cause, receipt := c.end.Outcome.Err, c.end.Receipt
	c.mu.Unlock()
	c.detachAll(door.Parting{Cause: cause}, receipt)
}
