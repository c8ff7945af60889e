package routing

import (
	"slices"
	"time"

	"pontoon/deadletter"
	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/routing/internal/entry"
	"pontoon/routing/internal/timers"
)

// maxRedeliveryDelay is where the doubling of a redelivery's delay stops.
const maxRedeliveryDelay = time.Minute

// delayedItem is an item that waits for its redelivery.
type delayedItem struct {
	item
	timer *timers.Timer
}

// settle applies a consumer's answer to a delivery, and returns the backlog that it has made room
// in. An answer to no delivery is ignored: it may have crossed an UNSUBSCRIBE, or be a repeat.
func (c *connection) settle(r *door.Request) (*door.Outcome, *backlog) {
	f := c.findFlight(r.Consumer, r.Tag)
	if f == nil {
		return outcomeMissing, nil
	}
	e, k := c.engine, f.consumer
	for earlier := k.oldest; k.ack == door.AckCumulative && earlier != f; earlier = k.oldest {
		e.answer(earlier, r.Op)
	}
	if !e.answer(f, r.Op) {
		return outcomeMissing, nil
	}
	return outcomeDone, k.backlog
}

func (c *connection) findFlight(id door.ConsumerID, tag door.Tag) *flight {
	if c.session != nil {
		return c.session.consumer.findResumed(tag)
	}
	if k := c.consumers[id]; k != nil {
		return k.byTag[tag]
	}
	var found *flight
	if id == door.AnyConsumer {
		for _, k := range c.consumers {
			if f := k.byTag[tag]; f != nil && (found == nil || k.id < found.consumer.id) {
				found = f
			}
		}
	}
	return found
}

// findResumed also finds a delivery of an earlier connection that a smaller window has kept from
// being sent again. Its client may still answer it.
func (k *consumer) findResumed(tag door.Tag) *flight {
	if f := k.byTag[tag]; f != nil {
		return f
	}
	b := k.backlog
	place, found := b.resumable[door.PacketID(tag)]
	if !found {
		return nil
	}
	i, _ := slices.BinarySearchFunc(b.waiting.Items(), item{place: place}, byPlace)
	it := b.waiting.Remove(i)
	b.stopWaiting(&it)
	f := k.launch(it)
	f.sent = true
	return f
}

// answer reports whether op is one that the flight can have at this stage.
func (e *Engine) answer(f *flight, op door.Op) bool {
	k := f.consumer
	b := k.backlog
	switch {
	case op == door.OpAck && f.qos == 2, op == door.OpReceived && f.qos != 2,
		op == door.OpComplete && !f.is(flagReleased), op == door.OpReject && f.is(flagReleased):
		return false
	case op == door.OpReceived:
		f.flags |= flagReleased
		if b.journals(&f.item) {
			e.write().Progress(b.progress(&f.item))
		}
		return true
	}
	k.land(f)
	switch op {
	case door.OpNack:
		e.delay(b, f.item)
	case door.OpReject:
		e.giveUp(b, &f.item, deadletter.Rejected)
	case door.OpUnfit:
		e.giveUp(b, &f.item, deadletter.Unconvertible)
	default:
		e.finish(b, &f.item)
	}
	return true
}

// delay keeps an item out of the queue for a time that doubles with each attempt.
func (e *Engine) delay(b *backlog, it item) {
	var wait time.Duration
	for _, s := range b.subscriptions { // only a backlog with one filter can be sent a NACK
		wait = s.attributes.RedeliveryDelay
	}
	for attempt := uint16(1); attempt < it.attempts && wait > 0 && wait < maxRedeliveryDelay; attempt++ {
		wait = min(2*wait, maxRedeliveryDelay)
	}
	if b.delayed == nil {
		b.delayed = map[entry.Place]*delayedItem{}
	}
	b.delayed[it.place] = &delayedItem{it, e.timers.At(e.nowMs+wait.Milliseconds(), func() {
		delete(b.delayed, it.place)
		if b.due = append(b.due, it); len(b.due) > 1 {
			return
		}
		// This fires after the other timers that are due. One merge for each would be quadratic.
		e.timers.At(e.nowMs, func() {
			e.putBack(b, b.due)
			b.due = nil
			e.dispatch(b)
		})
	})}
}

func (e *Engine) giveUp(b *backlog, it *item, reason deadletter.Reason) {
	e.usage.givenUp++
	e.note(e.sampled.Warn().EmbedObject(deadletter.Record{
		Reason:       reason,
		MessageID:    message.ID{Incarnation: e.incarnation, Serial: it.record.Serial}.String(),
		Subscription: b.String(),
		Attempts:     int(it.attempts),
	}).Uint64("total", e.usage.givenUp), "dropped a message that its consumer cannot take")
	e.finish(b, it)
}
