package routing

import (
	"slices"
	"strconv"

	"github.com/rs/zerolog"

	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/label"
	"pontoon/internal/policy"
	"pontoon/internal/selector"
	"pontoon/qos"
	"pontoon/routing/internal/trie"
)

// subscription is one filter that feeds a backlog, or else a member of a shared one.
type subscription struct {
	door.Subscription
	id       string // empty for a queue's collector
	slot     entry.Slot
	backlog  *backlog
	settings *settings
	// notes are those of the items that it alone brings.
	notes  *notes
	filed  *trie.Entry[*subscription] // nil for a member
	shared *backlog                   // that it is a member of
	gap    gap

	policy    string // that allows it
	screen    *policy.Rights
	revoked   bool
	feedsLink bool // as it was announced
	// held is what its limits count: all its items but those from retained topics. leaving is the
	// part that needs no acknowledgement, and is on its way out.
	held, leaving load
	isHigh        bool // it has passed a high threshold, and is not yet back at the low ones
	toldHigh      bool // and the log has said so
	warned        bool // the log has named it as nearly full
	// spared is how many more publishes pass its limit before displace searches again.
	spared int64
	tally
}

type load struct{ messages, bytes int64 }

func (l *load) add(messages, bytes int64) { l.messages, l.bytes = l.messages+messages, l.bytes+bytes }

// tally is what operators see of a subscription's traffic.
type tally struct {
	buffered, bufferedBytes, highWater, inFlight          int64
	published, rejected, discarded, expired, deadLettered uint64
}

// gap says which delivery is to tell a subscriber that it has missed messages.
type gap uint8

const (
	noGap gap = iota
	gapBeforeDirect
	gapBeforeAny
)

// takeGap reports whether a delivery at a QoS is the one to tell.
func (s *subscription) takeGap(level uint8) bool {
	tells := s.gap == gapBeforeAny || s.gap == gapBeforeDirect && level == 0
	if tells {
		s.gap = noGap
	}
	return tells
}

func (s *subscription) subscriber() qos.Subscriber {
	switch b := s.backlog; {
	case !b.Shared:
		return qos.Subscriber{Granted: s.QoS, Promotes: !b.Session || b.link != nil, Online: len(b.consumers) > 0}
	case b.isQueue():
		return qos.Subscriber{Granted: s.QoS, Promotes: true}
	default:
		wanted := b.sharing.wanted()
		return qos.Subscriber{Granted: wanted.qos, Promotes: wanted.promotes, Online: b.sharing.active > 0}
	}
}

// selective reports whether the subscription may not want a message that its filter matches.
func (s *subscription) selective() bool {
	return s.NoLocal || !s.sieve().passesAll() || s.backlog.isGroup()
}

// selects reports whether the subscription wants a message. A group does if any member does.
func (s *subscription) selects(subject *selector.Subject) bool {
	if !s.backlog.isGroup() {
		return s.sieve().passes(subject)
	}
	return slices.ContainsFunc(s.backlog.sharing.wanted().sieves, func(wanted sieve) bool { return wanted.passes(subject) })
}

// describe adds to a log line what an operator needs to find the subscription.
func (s *subscription) describe(event *zerolog.Event) *zerolog.Event {
	return event.Stringer("subscription", s.backlog).Str("subscription_id", s.id).Str("filter", s.Filter)
}

func (s *subscription) entry() entry.Subscribe {
	return entry.Subscribe{Backlog: s.backlog.ID, Slot: s.slot, Subscription: s.Subscription}
}

// newSubscription returns a subscription that nothing knows of yet.
func (e *Engine) newSubscription(b *backlog, wanted door.Subscription) *subscription {
	s := &subscription{backlog: b, settings: e.settingsFor(wanted.Filter)}
	s.setOptions(wanted)
	return s
}

func (s *subscription) setOptions(wanted door.Subscription) {
	s.Subscription, s.notes = wanted, &notes{via: s}
	if s.ID != 0 {
		s.notes.subscriptionIDs = []uint32{s.ID}
	}
}

func (e *Engine) subscriptionID(b *backlog, filter string) string {
	switch name := b.Name; {
	case b.Session:
		return label.Session.ID(name.ClientID, filter)
	case !b.durable():
		return label.Passing.ID(name.ClientID, strconv.FormatUint(uint64(e.newID().Serial), 36))
	case name.Filter != "":
		return label.User.ID(name.User, name.Name, name.Filter)
	default:
		return label.Durable.ID(name.ClientID, name.Name)
	}
}

// addSubscription gives a backlog a filter, in place of an equal one. It writes no entry for it. A
// session's new filter gets the next slot, unless it has one already.
func (e *Engine) addSubscription(b *backlog, wanted door.Subscription, slot entry.Slot) *subscription {
	if old := b.subscriptions[wanted.Filter]; old != nil {
		e.countSubscription(old, -1)
		old.setOptions(wanted)
		e.countSubscription(old, +1)
		if old.shared != nil {
			old.shared.sharing.wants = nil
		}
		return old
	}
	s := b.former[wanted.Filter]
	if delete(b.former, wanted.Filter); s != nil {
		s.setOptions(wanted) // with its count, so that subscribing again gets around no limit
	} else {
		s = e.newSubscription(b, wanted)
		if s.id, s.slot = e.subscriptionID(b, s.Filter), slot; b.Session && slot == 0 {
			s.slot = b.lastSlot + 1
		}
	}
	b.lastSlot = max(b.lastSlot, s.slot)
	if b.subscriptions == nil {
		b.subscriptions = map[string]*subscription{}
	}
	b.subscriptions[s.Filter] = s
	if b.rights != nil || s.revoked || s.policy != "" {
		e.judge(s)
	}
	if isSharedName(s.Filter) {
		e.countSubscription(s, +1)
		e.join(s)
	} else {
		e.fileSubscription(s)
	}
	return s
}

func (e *Engine) removeSubscription(s *subscription) {
	delete(s.backlog.subscriptions, s.Filter)
	if s.shared != nil {
		e.countSubscription(s, -1)
		e.resign(s)
	} else {
		e.unfileSubscription(s)
	}
}

// fileSubscription makes publishes reach a subscription, and operators see it.
func (e *Engine) fileSubscription(s *subscription) {
	if s.filed = e.filters.Add(s.Filter, s); s.id != "" {
		e.listed.Set(s.id, s)
	}
	e.countSubscription(s, +1)
}

func (e *Engine) unfileSubscription(s *subscription) {
	s.filed.Remove()
	e.listed.Delete(s.id)
	delete(e.suspects.known, s)
	e.countSubscription(s, -1)
}

// subscribe adds a client's filter to a backlog, with the retained messages that it asks for.
func (e *Engine) subscribe(b *backlog, wanted door.Subscription, clientID string) *subscription {
	isNew := b.subscriptions[wanted.Filter] == nil
	s := e.addSubscription(b, wanted, 0)
	if b.durable() {
		e.write().Subscribe(s.entry())
	}
	if s.shared == nil && wanted.WantsRetained(isNew) {
		e.enqueueRetained(s, clientID)
	}
	return s
}

func (e *Engine) unsubscribe(s *subscription) {
	if b := s.backlog; b.durable() {
		e.write().Unsubscribe(entry.Unsubscribe{Backlog: b.ID, Filter: s.Filter})
	}
	e.removeSubscription(s)
	if b := s.backlog; s.buffered > 0 {
		if b.former == nil {
			b.former = map[string]*subscription{}
		}
		b.former[s.Filter] = s
	}
}
