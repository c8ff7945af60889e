package routing

import (
	"cmp"
	"errors"
	"slices"

	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/policy"
)

var errSubscriptionTaken = door.Refuse(door.TakenOver, "another connection has taken over or deleted a durable subscription of this one")

// consume starts a consumer. Each has a backlog with one subscription, which either feeds that
// backlog or is a member of the queue or group that the consumer is then attached to.
func (c *connection) consume(id door.ConsumerID, wanted *door.Consume) ([]*consumer, error) {
	e := c.engine
	var b *backlog
	if wanted.Durable != nil {
		b = e.durables[*wanted.Durable]
	}
	if err := c.admitConsumer(wanted, b); err != nil {
		e.noteRefusal(c, "subscribe", wanted.Filter, err)
		return nil, err
	}
	if b != nil && !b.hasTerms(wanted) {
		// As in JMS, the same name with other terms is a new subscription.
		e.note(e.options.Log.Warn().Stringer("subscription", b).Str("filter", wanted.Filter).Int64("messages", b.messages),
			"a durable subscription was asked for with other terms, so it starts afresh and its messages are dropped")
		e.evict(b, c, errSubscriptionTaken)
		e.drop(b)
		b = nil
	}
	switch {
	case b == nil && wanted.Durable == nil:
		b = e.newBacklog(door.DurableName{ClientID: c.clientID, Filter: wanted.Filter}, false)
	case b == nil:
		b = e.newBacklog(*wanted.Durable, true)
	case b.owner() != nil:
		e.evict(b, c, errSubscriptionTaken)
	}
	if b.browses = wanted.Browse; c.claim(b) && b.durable() {
		e.write().Backlog(b.Backlog)
	}
	if shared := e.shared[wanted.Filter]; b.durable() || shared != nil && shared.durable() {
		// The connection that made it may still be waiting for the same commit.
		c.caused = e.written()
	}
	return []*consumer{c.attachConsumer(id, b, wanted)}, nil
}

func (c *connection) attachConsumer(id door.ConsumerID, b *backlog, wanted *door.Consume) *consumer {
	k := &consumer{id: id, conn: c, backlog: b, windows: c.newWindows(wanted.Window, wanted.WindowBytes)}
	s := b.subscriptions[wanted.Filter]
	if s == nil {
		s = c.engine.subscribe(b, wanted.Subscription, c.clientID)
	}
	if s.shared != nil {
		k = newMemberConsumer(c, id, s, k.windows)
		if k.exclusive, k.browses = wanted.Exclusive, wanted.Browse; k.browses {
			k.cursor = newCursor(s.sieve())
			k.cursor.last = s.shared.lastPlace
		}
	}
	k.ack = wanted.Ack
	k.attach()
	return k
}

func (b *backlog) hasTerms(wanted *door.Consume) bool {
	s := b.subscriptions[wanted.Filter]
	return s != nil && s.NoLocal == wanted.NoLocal && s.Selector.String() == wanted.Selector.String()
}

func (b *backlog) isLastMemberOf(name string) bool {
	s := b.subscriptions[name]
	return s != nil && s.shared != nil && len(s.shared.sharing.members) == 1
}

func (c *connection) admitConsumer(wanted *door.Consume, existing *backlog) error {
	e := c.engine
	durable := wanted.Durable != nil
	use := policy.Use{Browses: wanted.Browse, Creates: existing != nil && !existing.hasTerms(wanted) && existing.isLastMemberOf(wanted.Filter)}
	if err := cmp.Or(c.checkTerms(wanted.Subscription, use), denied(c.rights.Connect(durable)), c.mayOwn(existing)); err != nil {
		return err
	}
	switch err := e.admitSubscription(len(c.consumers)); {
	case durable && !e.hasStore():
		return errNeedsStore("a durable subscription")
	case wanted.QoS > 0 && !e.hasStore():
		return errNeedsStore("a Guaranteed subscription")
	case durable && c.ownsTemporary(wanted.Filter):
		return door.Refuse(door.Invalid, "a subscription to a temporary destination cannot be durable")
	case existing != nil && existing.hasTerms(wanted) && (err == nil || errors.Is(err, errMemoryFull)):
		return nil // however full the gateway is, a consumer may come and drain it
	case err != nil:
		return err
	case existing != nil:
		if declared, found := e.declared.durables[existing.Name]; found {
			return door.Refuse(door.Invalid, "the configuration declares the %v with the topic %.200q, the selector %.200q and no no-local",
				existing, declared.Filter, declared.Selector.String())
		}
	case durable:
		if err := e.admitSession(); err != nil {
			return err
		}
	}
	if err := e.admitNew(wanted.Subscription, durable); err != nil || !durable {
		return err
	}
	return e.admitRetainedCopies(wanted.Subscription, true)
}

func (e *Engine) newBacklog(name door.DurableName, durable bool) *backlog {
	b := &backlog{Backlog: entry.Backlog{Name: name}}
	if durable {
		e.makeDurable(b)
		e.write().Backlog(b.Backlog)
	}
	e.register(b)
	return b
}

// evict stops all who consume from a backlog, or by way of it. A protocol can tell a client that it
// has lost a subscription only by ending its connection; the one that asks for this is spared that.
func (e *Engine) evict(b *backlog, asking *connection, cause error) {
	consumers := slices.Clone(b.consumers)
	for _, s := range b.subscriptions {
		if s.shared != nil {
			consumers = append(consumers, slices.DeleteFunc(slices.Clone(s.shared.consumers), func(k *consumer) bool { return k.member != s })...)
		}
	}
	for _, k := range consumers {
		if k.conn == asking {
			e.cancel(k)
		} else if !k.conn.ended {
			e.end(k.conn, door.Parting{Cause: cause}, "")
		}
	}
}

// cancel stops a consumer, if there is one, and deletes the durable backlog that unwanted names.
func (c *connection) cancel(id door.ConsumerID, unwanted *door.Consume) error {
	e := c.engine
	if k := c.consumers[id]; k != nil {
		e.cancel(k)
	}
	if unwanted == nil || unwanted.Durable == nil {
		return nil
	}
	b := e.durables[*unwanted.Durable]
	if b == nil {
		return nil
	}
	if err := c.mayOwn(b); err != nil {
		e.noteRefusal(c, "unsubscribe", unwanted.Filter, err)
		return err
	}
	e.deleteDurable(b, c, errSubscriptionTaken)
	return nil
}

func (e *Engine) deleteDurable(b *backlog, asking *connection, cause error) {
	e.evict(b, asking, cause)
	e.drop(b)
	e.declareDurable(b.Name)
}

// cancel stops a consumer that OpConsume started.
func (e *Engine) cancel(k *consumer) {
	own := k.backlog
	if k.member != nil {
		own = k.member.backlog
	}
	if e.detach(k); !own.durable() {
		e.drop(own)
	}
}
