package routing

import (
	"cmp"
	"slices"
	"strings"

	"pontoon/convert"
	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/label"
	"pontoon/internal/topic"
)

// sharing is what a queue or a shared group has beyond other backlogs.
//
// A client belongs to one by a member: a subscription of its own backlog whose filter is the
// shared one's name. So a membership lasts as long as that session or durable subscription does,
// and a consumer is attached for it while the client is connected.
type sharing struct {
	// main is the subscription that all its items count under. A queue's has the queue's own name.
	main       *subscription
	collectors []*subscription
	members    map[*subscription]struct{}
	// wants sums up a group's members. It is nil after a change.
	wants *wants

	active     int         // consumers that have not left
	exclusives []*consumer // the first of them gets everything
	selective  []*consumer

	owner   *connection    // of a temporary queue
	letters map[string]int // by source, in the dead-letter queue alone

	declared bool // it is a queue that the configuration names
	usedAtMs int64
}

// wants is what the members of a group ask for, taken together.
type wants struct {
	qos      uint8
	promotes bool
	sieves   []sieve // only one if a member takes everything
}

func (s *sharing) wanted() *wants {
	if s.wants != nil {
		return s.wants
	}
	s.wants = new(wants)
	seen := map[string]bool{}
	for member := range s.members {
		if member.revoked {
			continue
		}
		s.wants.qos = max(s.wants.qos, member.QoS)
		s.wants.promotes = s.wants.promotes || member.QoS > 0 && !member.backlog.Session
		if text := member.Selector.String(); !seen[text] {
			seen[text], s.wants.sieves = member.screen == nil, append(s.wants.sieves, member.sieve())
		}
	}
	if seen[""] {
		s.wants.sieves = []sieve{{}}
	}
	return s.wants
}

func (s *sharing) add(k *consumer) {
	s.active++
	if k.exclusive && !k.browses {
		s.exclusives = append(s.exclusives, k)
	}
	if k.cursor != nil && !k.browses {
		s.selective = append(s.selective, k)
	}
}

func (s *sharing) remove(k *consumer) {
	isIt := func(other *consumer) bool { return other == k }
	s.active--
	s.exclusives, s.selective = slices.DeleteFunc(s.exclusives, isIt), slices.DeleteFunc(s.selective, isIt)
}

func (s *sharing) shutsOut(k *consumer) bool {
	for _, first := range s.exclusives {
		if !first.isBarred() {
			return first != k
		}
	}
	return k.isBarred()
}

func (s *sharing) reconsider(t turn) {
	for _, k := range s.selective {
		k.cursor.reconsider(t)
	}
}

// isSharedName reports whether a filter names a queue or a group, which have members.
func isSharedName(filter string) bool {
	return topic.IsShared(filter) || convert.HoldsMessages(filter)
}

// newShared returns a queue or group that nothing knows of yet.
func (e *Engine) newShared(name string) *backlog {
	b := &backlog{Backlog: entry.Backlog{Shared: true, Name: door.DurableName{Filter: name}}}
	filter, id := name, label.Queue.ID(strings.TrimPrefix(name, topic.QueuePrefix))
	if b.isGroup() {
		var group string
		group, filter, _ = topic.SplitShared(name)
		id = label.Group.ID(group, filter)
	}
	main := e.newSubscription(b, door.Subscription{Filter: filter, QoS: 2, RetainAsPublished: true})
	main.id = id
	b.sharing = &sharing{main: main, members: map[*subscription]struct{}{}, usedAtMs: e.nowMs}
	return b
}

// createShared opens a new queue or group. A queue is durable, unless it is a temporary one.
func (e *Engine) createShared(b *backlog) {
	if isLastingQueue(b.Name.Filter) {
		e.makeDurable(b)
		e.write().Backlog(b.Backlog)
	}
	e.openShared(b)
}

func (e *Engine) openShared(b *backlog) {
	e.register(b)
	e.fileSubscription(b.sharing.main)
	if b.isQueue() {
		e.openQueue(b)
	}
}

func (e *Engine) closeShared(b *backlog) {
	e.unfileSubscription(b.sharing.main)
	if b.isQueue() {
		e.closeQueue(b)
	}
}

// join makes a subscription a member of the queue or group that it names, which it creates if need be.
func (e *Engine) join(s *subscription) {
	b := e.shared[s.Filter]
	if b == nil {
		if b = e.newShared(s.Filter); b.isGroup() {
			b.Client, b.Owner, b.rights = s.backlog.Client, s.backlog.Owner, s.backlog.rights
			e.judgeAll(b)
		}
		e.createShared(b)
	}
	if b.isGroup() && s.backlog.durable() && !b.durable() {
		e.makeGroupDurable(b)
	}
	s.shared, b.sharing.members[s], b.sharing.wants = b, struct{}{}, nil
}

// resign ends a membership. A group ends with its last member, and so does a temporary queue that is
// empty, since a reply would create it again.
func (e *Engine) resign(s *subscription) {
	b := s.shared
	delete(b.sharing.members, s)
	b.sharing.wants, b.sharing.usedAtMs = nil, e.nowMs
	if len(b.sharing.members) > 0 {
		return
	} else if b.isGroup() {
		e.endGroup(b)
	} else if b.sharing.owner != nil && b.messages == 0 {
		e.drop(b)
	}
}

func (e *Engine) endGroup(b *backlog) {
	if b.messages > 0 {
		e.note(b.sharing.main.describe(e.logs.drops.Info()).Int64("messages", b.messages), "a shared group ended with its last member, and its messages with it")
	}
	e.drop(b)
}

// newMemberConsumer returns the consumer of a member whose client is connected.
func newMemberConsumer(c *connection, id door.ConsumerID, member *subscription, w *windows) *consumer {
	k := &consumer{id: id, conn: c, backlog: member.shared, member: member, windows: w}
	if wanted := member.sieve(); !wanted.passesAll() {
		k.cursor = newCursor(wanted)
	}
	return k
}

// makeGroupDurable stores a group that has got its first durable member, with what it holds.
func (e *Engine) makeGroupDurable(b *backlog) {
	e.unregister(b)
	e.countSubscription(b.sharing.main, -1)
	e.recount(b, func() { e.makeDurable(b) })
	e.register(b)
	e.countSubscription(b.sharing.main, +1)
	e.write().Backlog(b.Backlog)
	for it := range b.itemsAfter(0) {
		if old := it.record; b.journals(it) && !old.Stored() {
			stored := *it
			stored.record = e.store(old.Message)
			e.hold(b, &stored)
			e.letGo(b, it)
			it.record = stored.record
		}
		e.state(b, it)
	}
}

// sortedByID gives subscriptions an order that is the same in every run.
func sortedByID(list []*subscription) []*subscription {
	slices.SortFunc(list, func(a, b *subscription) int { return cmp.Compare(a.id, b.id) })
	return list
}
