package routing

import (
	"pontoon/internal/door"
	"pontoon/routing/internal/entry"
)

var errSubscriptionTaken = door.Refuse(door.TakenOver, "another connection has taken over or deleted a durable subscription of this one")

// consume starts a consumer on a backlog of its own, and returns that backlog.
func (c *connection) consume(id door.ConsumerID, wanted *door.Consume) (*backlog, error) {
	e := c.engine
	var b *backlog
	if wanted.Durable != nil {
		b = e.durables[*wanted.Durable]
	}
	if err := c.admitConsumer(wanted, b); err != nil {
		e.noteRefusal(c, "subscribe", wanted.Filter, err)
		return nil, err
	}
	if b != nil {
		c.evict(b)
		if !b.hasTerms(wanted) {
			// As in JMS, the same name with other terms is a new subscription.
			e.note(e.options.Log.Warn().Stringer("subscription", b).Str("filter", wanted.Filter).Int64("messages", b.messages),
				"a durable subscription was asked for with other terms, so it starts afresh and its messages are dropped")
			e.drop(b)
			b = nil
		}
	}
	isNew := b == nil
	if isNew {
		b = e.newBacklog(wanted)
	}
	b.consumer = &consumer{id: id, conn: c, backlog: b, ack: wanted.Ack, window: wanted.Window, windowBytes: wanted.WindowBytes}
	if c.consumers == nil {
		c.consumers = map[door.ConsumerID]*consumer{}
	}
	c.consumers[id] = b.consumer
	if isNew {
		e.subscribe(b, wanted.Subscription)
	} else {
		// The connection that made it may still be waiting for the same commit.
		c.caused = e.written()
	}
	return b, nil
}

func (b *backlog) hasTerms(wanted *door.Consume) bool {
	s := b.subscriptions[wanted.Filter]
	return s != nil && s.NoLocal == wanted.NoLocal
}

func (c *connection) admitConsumer(wanted *door.Consume, existing *backlog) error {
	e := c.engine
	if err := checkFilter(wanted.Filter); err != nil {
		return err
	}
	switch {
	case wanted.Durable != nil && !e.hasStore():
		return errNeedsStore("a durable subscription")
	case wanted.QoS > 0 && !e.hasStore():
		return errNeedsStore("a Guaranteed subscription")
	case existing != nil && existing.hasTerms(wanted) && len(c.consumers) < e.options.Config.Limits.MaxSubscriptions:
		return nil // however full the gateway is, a consumer may come and drain it
	case wanted.Durable != nil && existing == nil:
		if err := e.admitSession(); err != nil {
			return err
		}
	}
	if wanted.Durable != nil {
		if err := e.admitRetainedCopies(wanted.Subscription, true); err != nil {
			return err
		}
	}
	return e.admitSubscription(len(c.consumers), wanted.Durable != nil)
}

func (e *Engine) newBacklog(wanted *door.Consume) *backlog {
	b := &backlog{Backlog: entry.Backlog{Name: door.DurableName{Filter: wanted.Filter}}}
	if wanted.Durable != nil {
		b.Name = *wanted.Durable
		e.makeDurable(b)
		e.write().Backlog(b.Backlog)
	}
	e.register(b)
	return b
}

// evict frees a durable backlog for c. STOMP can tell a client that it has lost a subscription
// only by ending its connection.
func (c *connection) evict(b *backlog) {
	switch k := b.consumer; {
	case k == nil:
	case k.conn == c:
		c.engine.cancel(k)
	default:
		c.engine.end(k.conn, door.Parting{Cause: errSubscriptionTaken}, "")
	}
}

// cancel stops a consumer, if there is one, and deletes the durable backlog that unwanted names.
func (c *connection) cancel(id door.ConsumerID, unwanted *door.Consume) {
	e := c.engine
	if k := c.consumers[id]; k != nil {
		e.cancel(k)
	}
	if unwanted == nil {
		return
	}
	if b := e.durables[*unwanted.Durable]; b != nil {
		c.evict(b)
		e.drop(b)
	}
}

func (e *Engine) cancel(k *consumer) {
	delete(k.conn.consumers, k.id)
	e.detach(k)
	if !k.backlog.durable() {
		e.drop(k.backlog)
	}
}
