package routing

import (
	"strings"

	"pontoon/configs"
	"pontoon/internal/door"
	"pontoon/internal/topic"
	"pontoon/qos"
	"pontoon/routing/internal/entry"
	"pontoon/routing/internal/trie"
)

// maxRetainedCopies bounds how many times over a session may have all retained messages waiting.
const maxRetainedCopies = 4

// subscription is one filter that feeds a backlog.
type subscription struct {
	door.Subscription
	backlog    *backlog
	attributes configs.Attributes
	filed      *trie.Entry[*subscription]
	// gap says that it has missed a message since its last Direct delivery.
	gap bool
}

func (s *subscription) subscriber() qos.Subscriber {
	return qos.Subscriber{Granted: s.QoS, Promotes: !s.backlog.Session, Online: s.backlog.consumer != nil}
}

// ids returns the subscription identifiers of a delivery for s alone.
func (s *subscription) ids() *[]uint32 {
	if s.ID == 0 {
		return nil
	}
	return &[]uint32{s.ID}
}

var (
	errNoQueues = door.Refuse(door.Unsupported, "this version has no queues")
	errNoGroups = door.Refuse(door.NoGroups, "this version has no shared subscriptions")
)

// checkFilter returns the refusal of a filter that cannot be subscribed to.
func checkFilter(filter string) error {
	switch err := topic.CheckFilter(filter); {
	case err != nil:
		return door.Refuse(door.BadTopic, "%v", err)
	case strings.HasPrefix(filter, topic.QueuePrefix):
		return errNoQueues
	case strings.HasPrefix(filter, topic.SharePrefix):
		return errNoGroups
	}
	return nil
}

// addSubscription gives a backlog a filter, in place of an equal one. It writes no entry.
func (e *Engine) addSubscription(b *backlog, wanted door.Subscription) *subscription {
	if old := b.subscriptions[wanted.Filter]; old != nil {
		old.Subscription = wanted
		e.routes.invalidate()
		return old
	}
	s := &subscription{Subscription: wanted, backlog: b, attributes: e.options.Config.AttributesFor(wanted.Filter)}
	s.filed = e.filters.Add(s.Filter, s)
	if b.subscriptions == nil {
		b.subscriptions = map[string]*subscription{}
	}
	b.subscriptions[s.Filter] = s
	e.countSubscription(s, +1)
	return s
}

func (e *Engine) removeSubscription(s *subscription) {
	s.filed.Remove()
	delete(s.backlog.subscriptions, s.Filter)
	e.countSubscription(s, -1)
}

func (e *Engine) countSubscription(s *subscription, sign int64) {
	e.routes.invalidate()
	e.countState(s.backlog, sign*(subscriptionMemoryBytes+2*int64(len(s.Filter))), sign*(entryBytes+int64(len(s.Filter))))
}

// subscribe adds a filter to a backlog, with the retained messages that it asks for.
func (e *Engine) subscribe(b *backlog, wanted door.Subscription) {
	isNew := b.subscriptions[wanted.Filter] == nil
	s := e.addSubscription(b, wanted)
	if b.durable() {
		e.write().Subscribe(entry.Subscribe{Backlog: b.ID, Subscription: wanted})
	}
	if wanted.WantsRetained(isNew) {
		e.enqueueRetained(s)
	}
}

// subscribe adds filters to the connection's session.
func (c *connection) subscribe(wanted []door.Subscription) *door.Outcome {
	e, b := c.engine, c.session
	outcome := &door.Outcome{Parts: make([]door.Outcome, len(wanted))}
	for i, s := range wanted {
		err := c.admitFilter(s.Filter)
		if err == nil && b.durable() {
			err = e.admitRetainedCopies(s, b.subscriptions[s.Filter] == nil)
		}
		if err != nil {
			e.noteRefusal(c, "subscribe", s.Filter, err)
			outcome.Parts[i].Err = err
			continue
		}
		if !e.hasStore() {
			s.QoS = 0
		}
		e.subscribe(b, s)
		outcome.Parts[i].QoS = s.QoS
	}
	return outcome
}

func (c *connection) admitFilter(filter string) error {
	e, b := c.engine, c.session
	if err := checkFilter(filter); err != nil {
		return err
	}
	switch {
	case c.needsStore:
		return errNeedsStore("a durable subscription")
	case b.fromRetained > maxRetainedCopies*int64(e.retained.Len())+1000:
		return door.Refuse(door.Full, "the session has yet to take the %d retained messages of its earlier subscriptions", b.fromRetained)
	case b.subscriptions[filter] == nil:
		return e.admitSubscription(len(b.subscriptions), b.durable())
	case b.ahead > 0:
		// Each repeat queues the retained messages again.
		return e.admitState(b.durable())
	}
	return nil
}

// admitSubscription reports why a connection that has so many subscriptions cannot have another.
func (e *Engine) admitSubscription(has int, durable bool) error {
	if limit := e.options.Config.Limits.MaxSubscriptions; has >= limit {
		return door.Refuse(door.Full, "a connection has at most %d subscriptions (limits.max_subscriptions)", limit)
	}
	return e.admitState(durable)
}

// unsubscribe removes filters from the connection's session. What they brought is still delivered.
func (c *connection) unsubscribe(unwanted []door.Subscription) *door.Outcome {
	e, b := c.engine, c.session
	outcome := &door.Outcome{Parts: make([]door.Outcome, len(unwanted))}
	for i := range unwanted {
		s := b.subscriptions[unwanted[i].Filter]
		if s == nil {
			outcome.Parts[i].Missing = true
			if err := checkFilter(unwanted[i].Filter); door.CauseOf(err) == door.BadTopic {
				outcome.Parts[i].Err = err
			}
			continue
		}
		e.removeSubscription(s)
		if b.durable() {
			e.write().Unsubscribe(entry.Unsubscribe{Backlog: b.ID, Filter: s.Filter})
		}
	}
	return outcome
}
