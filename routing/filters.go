package routing

import (
	"pontoon/internal/door"
	"pontoon/internal/policy"
)

// maxRetainedCopies bounds how many times over a session may have all retained messages waiting.
const maxRetainedCopies = 4

// subscribe adds filters to the connection's session. It returns the consumers that are new.
func (c *connection) subscribe(wanted []door.Subscription) (outcome *door.Outcome, joined []*consumer) {
	e, b := c.engine, c.session
	outcome = &door.Outcome{Parts: make([]door.Outcome, len(wanted))}
	for i, s := range wanted {
		if err := c.admitFilter(s); err != nil {
			e.noteRefusal(c, "subscribe", s.Filter, err)
			outcome.Parts[i].Err = err
			continue
		}
		if !e.hasStore() {
			s.QoS = 0
		}
		c.leaveShared(b.subscriptions[s.Filter]) // its selector may be another now
		if added := e.subscribe(b, s, c.clientID); added.shared != nil {
			joined = append(joined, c.consumeShared(added))
		}
		outcome.Parts[i].QoS = s.QoS
	}
	return outcome, joined
}

// consumeShared attaches the consumer of one of the session's memberships.
func (c *connection) consumeShared(member *subscription) *consumer {
	c.lastConsumer++
	k := newMemberConsumer(c, c.lastConsumer, member, c.session.owner().windows)
	k.attach()
	if c.members == nil {
		c.members = map[*subscription]*consumer{}
	}
	c.members[member] = k
	return k
}

// leaveShared stops the consumer of a membership, if s is one. MQTT-3.10.4-3: the deliveries that
// have begun are completed.
func (c *connection) leaveShared(s *subscription) {
	if k := c.members[s]; k != nil {
		delete(c.members, s)
		c.engine.leave(k)
	}
}

func (c *connection) admitFilter(wanted door.Subscription) error {
	e, b := c.engine, c.session
	isNew := b.subscriptions[wanted.Filter] == nil
	err := c.checkTerms(wanted, policy.Use{})
	switch {
	case err != nil:
	case c.needsStore:
		err = errNeedsStore("a durable subscription")
	case b.fromRetained > maxRetainedCopies*int64(e.retained.Len())+1000:
		err = door.Refuse(door.Full, "the session has yet to take the %d retained messages of its earlier subscriptions", b.fromRetained)
	case isNew && !e.sessionDeclares(b, wanted.Filter):
		if err = e.admitSubscription(len(b.subscriptions)); err == nil {
			err = e.admitNew(wanted, b.durable())
		}
	case b.ahead > 0 || wanted.Selector != nil:
		// Each repeat queues the retained messages again, and a selector may be a longer one.
		err = e.admitRepeat(b, wanted)
	}
	if err == nil && b.durable() {
		err = e.admitRetainedCopies(wanted, isNew)
	}
	return err
}

func (e *Engine) admitRepeat(b *backlog, wanted door.Subscription) error {
	if b.ahead == 0 || isSharedName(wanted.Filter) {
		return e.admitDrainer(subscriptionBytes(wanted), b.durable())
	}
	return e.admitState(b.durable())
}

// unsubscribe removes filters from the connection's session. What they brought is still delivered.
func (c *connection) unsubscribe(unwanted []door.Subscription) *door.Outcome {
	outcome := &door.Outcome{Parts: make([]door.Outcome, len(unwanted))}
	for i := range unwanted {
		if s := c.session.subscriptions[unwanted[i].Filter]; s != nil {
			c.leaveShared(s)
			c.engine.unsubscribe(s)
		} else {
			outcome.Parts[i] = door.Outcome{Missing: true, Err: checkFilter(unwanted[i].Filter)}
		}
	}
	return outcome
}
