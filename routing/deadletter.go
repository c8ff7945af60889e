package routing

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"pontoon/deadletter"
	"pontoon/internal/entry"
	"pontoon/internal/label"
	"pontoon/internal/message"
	"pontoon/internal/policy"
	"pontoon/internal/topic"
	"pontoon/qos"
	"pontoon/routing/internal/records"
)

// maxDetailBytes bounds what a dead letter says about its reason.
const maxDetailBytes = 300

var (
	errNoDeadLetters = errors.New("there is no dead-letter queue")
	errSourceGone    = errors.New("its subscription or queue no longer exists")
	errNotALetter    = errors.New("it was sent straight to this queue, so nothing has missed it")
)

// deadLetters is the dead-letter queue, which is an ordinary queue, and what goes with it. A dead
// letter is an item with a letter in its notes, so making or replaying one copies no message.
type deadLetters struct {
	queue *backlog // nil if there is none
	rules []deadletter.Rule
	// needTopics says that the rules cannot be applied without the message.
	needTopics bool
	rounds     map[roundKey]*round
}

func (e *Engine) isDeadLetter(it *item) bool { return it.notes.via.backlog == e.deadLetters.queue }

func (s *sharing) countLetter(l *entry.Letter, sign int) {
	if l == nil || s.letters == nil {
		return
	}
	if s.letters[l.Subscription] += sign; s.letters[l.Subscription] == 0 {
		delete(s.letters, l.Subscription)
	}
}

// newLetter describes a failure of a subscription, or with nil of a publish that reached none.
func (e *Engine) newLetter(s *subscription, reason deadletter.Reason, detail string) *entry.Letter {
	if len(detail) > maxDetailBytes {
		detail = fmt.Sprintf("%.*s", maxDetailBytes, detail)
	}
	l := &entry.Letter{Serial: e.newID().Serial, Letter: deadletter.Letter{Reason: reason, Detail: detail, TimeMs: e.nowMs}}
	if s != nil {
		if l.Subscription = s.id; s.backlog.isQueue() {
			l.Queue = s.backlog.Name.Filter
		}
	}
	return l
}

// deadLetterLacksRoom returns why the dead-letter queue cannot take a letter from a source, beyond
// those that a draft has planned.
func (e *Engine) deadLetterLacksRoom(d *draft, source string) error {
	queue := e.deadLetters.queue
	if queue == nil {
		return errNoDeadLetters
	}
	if limit := e.options.Config.DeadLetter.MaxPerSource; queue.sharing.letters[source]+d.letters[source] >= limit {
		return fmt.Errorf("the dead-letter queue has its %d letters from there (dead_letter.max_per_source)", limit)
	}
	return e.queueLacksRoom(d, queue)
}

func (e *Engine) queueLacksRoom(d *draft, queue *backlog) error {
	s := queue.sharing.main
	if short := e.lacksRoom(d, s, qos.Keep); short != notShort && !s.settings.discardsOld {
		return short.refusal(s)
	}
	return nil
}

// file puts a dead letter in a queue that has room for it. The record must be a stored one.
func (e *Engine) file(queue *backlog, record *records.Record, l *entry.Letter, source *notes) {
	s := queue.sharing.main
	if e.lacksRoom(noDraft, s, qos.Keep) != notShort && s.settings.discardsOld {
		e.displace(s)
	}
	filed := &notes{via: s, History: entry.History{Letter: l, Retries: source.Retries, Unit: source.Unit, Quota: source.Quota}}
	if label.Link.Is(l.Subscription) {
		filed.subscriptionIDs = source.subscriptionIDs // its rule, for a replay
	}
	e.enqueue(queue, item{record: record, qos: max(l.QoS, 1), flags: flagAgeless | e.traceFlag(record.Serial), notes: filed})
	e.watchLevel(s)
	e.stir(queue)
}

// forward puts a copy of an item, with a letter, in a queue or on a topic. No name is the
// dead-letter queue. Only a topic needs the message.
func (e *Engine) forward(it *item, m *message.Message, l *entry.Letter, to string) error {
	if to != "" && !topic.IsQueue(to) {
		if m.Properties != nil && slices.ContainsFunc(m.Properties.Added, func(p message.Property) bool { return p.Name == message.AddedDestination }) {
			return errStillUnheard // it has come from such a topic, and could circle for ever
		}
		letter := m.Clone()
		letter.Topic, letter.Properties.Added = to, letterHeaders(l, m)
		return e.publishAgain(letter, nil)
	}
	queue, err := e.shared[to], error(nil)
	if to == "" || queue == e.deadLetters.queue {
		queue, err = e.deadLetters.queue, e.deadLetterLacksRoom(noDraft, l.Subscription)
	} else {
		if queue == nil {
			queue = e.newShared(to)
			e.createShared(queue)
		}
		err = e.queueLacksRoom(noDraft, queue)
	}
	if err != nil {
		return err
	}
	record, err := e.recordFor(queue, it.record)
	if err == nil {
		e.file(queue, record, l, it.notes)
	}
	return err
}

// recordFor returns a record that a backlog can keep, if the store has room to move it there.
func (e *Engine) recordFor(b *backlog, record *records.Record) (*records.Record, error) {
	switch {
	case !b.durable():
		return record, nil
	case record.Stored() && e.storeBytes() <= e.stateLimitBytes():
		return record, nil
	case !record.Stored() && e.storeHasRoom(int64(record.Size)):
		return e.store(record.Message), nil
	}
	return nil, errStoreFull
}

// replay gives a copy of a dead letter to the subscription that missed it. One that reached no
// subscription is published again, and only that needs the message.
func (e *Engine) replay(it *item, m *message.Message) error {
	l := it.notes.Letter
	if l == nil {
		return errNotALetter
	} else if l.Subscription == "" {
		again := m.Clone()
		again.Topic = cmp.Or(l.Queue, m.Topic)
		return e.publishAgain(again, l.Sender)
	}
	if isLastingQueue(l.Queue) && e.shared[l.Queue] == nil && e.admitQueue(l.Queue, 0) == nil {
		e.createShared(e.newShared(l.Queue)) // it may have been idle while the letter waited
	}
	s, found := e.listed.Get(l.Subscription)
	if !found {
		return errSourceGone
	} else if short := e.lacksRoom(noDraft, s, qos.Keep); short != notShort {
		return short.refusal(s)
	} else if it.notes.Quota != "" && e.isOverQuota(noDraft, it.notes.Quota) {
		return shortOfQuota.refusal(s)
	}
	record, err := e.recordFor(s.backlog, it.record)
	if err != nil {
		return err
	}
	again := item{record: record, notes: s.notes, qos: l.QoS, flags: flagAgeless | flagIf(s.settings.StrictOrder, flagStrict) | e.traceFlag(record.Serial)}
	if !s.backlog.Shared {
		again.qos = min(l.QoS, s.QoS)
	}
	again.edit().History = entry.History{Retries: it.notes.Retries, NotBeforeMs: l.NotBeforeMs, Unit: it.notes.Unit, Quota: it.notes.Quota}
	if s.backlog.link != nil {
		again.notes.subscriptionIDs = it.notes.subscriptionIDs
	}
	e.noteStep("replayed", &again, nil, "")
	if e.enqueue(s.backlog, again); e.cluster != nil {
		e.watchTrouble(s)
	}
	e.stir(s.backlog)
	return nil
}

// publishAgain publishes a dead letter's message, which is refused unless every subscription that
// wants it has room, and one at least takes it. It is too old to be the retained value. A sender
// is given if policies are to be asked.
func (e *Engine) publishAgain(m *message.Message, sender *policy.Client) error {
	m.ExpiresMs, m.Properties.DelayMs, m.Retain, m.Level = 0, 0, false, max(m.Level, qos.NonPersistent)
	return e.publish(&origin{clientID: m.Publisher, client: sender, rights: e.policies.For(sender), lane: e.written(), again: true}, m)
}
