package routing

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"pontoon/convert"
	"pontoon/deadletter"
	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/label"
	"pontoon/internal/message"
	"pontoon/internal/topic"
	"pontoon/routing/internal/records"
)

// The parts of a unit of work wait in a durable backlog that has no consumer. Its client id is one that
// no client can have, its name is the unit's and its filter the destination's, and it counts as detached
// from when its first part came.
const (
	maxWorkNameBytes = 1024
	maxWorkRetryMs   = 30_000
)

// work is what such a backlog has beyond others.
type work struct {
	main *subscription
	link *backlog // that has brought a part since the start, and is not to take the whole back
	parts
	// busy says that a chore or a timer will go on with it, retryMs after the last try.
	busy    bool
	retryMs int64
}

// parts is which parts of a unit there are.
type parts struct {
	numbers      map[uint32]struct{}
	highest, end uint32 // end is zero until the last has come
	bytes        int64
}

func (p *parts) count(part entry.Part, bytes int64, sign int64) {
	if p.bytes += sign * bytes; sign < 0 {
		delete(p.numbers, part.Number())
		return
	} else if p.numbers == nil {
		p.numbers = map[uint32]struct{}{}
	}
	p.numbers[part.Number()], p.highest = struct{}{}, max(p.highest, part.Number())
	if part.IsEnd() {
		p.end = part.Number()
	}
}

func (p *parts) isComplete() bool { return p.end != 0 && len(p.numbers) == int(p.end) }

func isPart(from *origin, m *message.Message) bool {
	name, _ := m.User(convert.UnitOfWork)
	_, hasNumber := m.User(convert.UnitOfWorkNumber)
	return name != "" && !from.whole && !from.will && (hasNumber || !from.again) // a whole may have been a dead letter
}

// plannedPart is where a send goes in a unit of work.
type plannedPart struct {
	unit  door.DurableName
	part  entry.Part
	quota string
}

// planPart has a send join its unit of work, and reach nobody yet. One that another member has
// accepted passes a limit if a dead letter would take the same room, or if it could not become one.
func (e *Engine) planPart(d *draft, from *origin, p *sendPlan, destination string, s *settings) error {
	m, hasCrossed := p.message, from.crossing != nil
	isForced := hasCrossed && e.deadLetters.queue == nil
	name, _ := m.User(convert.UnitOfWork)
	key := door.DurableName{ClientID: entry.WorkClientID, Name: name, Filter: destination}
	part, err := e.readPart(m, name)
	if err == nil && isLastingQueue(destination) && e.shared[destination] == nil && !hasCrossed {
		err = e.admitQueue(destination, 0)
	}
	if err != nil {
		return err
	}
	var held parts
	if b := e.works[key]; b != nil {
		held = b.work.parts
	} else if d.parts[key] == nil && !isForced {
		if err := e.admitWork(len(d.parts)); err != nil {
			return err
		}
	}
	planned := cmp.Or(d.parts[key], new(parts))
	_, isHeld := held.numbers[part.Number()]
	_, isPlanned := planned.numbers[part.Number()]
	switch end, limit := max(held.end, planned.end), int64(e.options.Config.Limits.MaxTransactionBytes); {
	case isHeld || isPlanned:
		return door.Refuse(door.Invalid, "the unit of work %.100q has its part %d already", name, part.Number())
	case end != 0 && (part.Number() > end || part.IsEnd() && part.Number() != end):
		return door.Refuse(door.Invalid, "the unit of work %.100q ends with part %d, so part %d is out of range", name, end, part.Number())
	case part.IsEnd() && part.Number() < max(held.highest, planned.highest):
		return door.Refuse(door.Invalid, "the unit of work %.100q has a part %d, so it cannot end with %d", name, max(held.highest, planned.highest), part.Number())
	case held.bytes+planned.bytes+int64(m.Size()) > limit:
		return door.Refuse(door.TooLarge, "a unit of work has at most %d bytes (limits.max_transaction_bytes)", limit)
	case !isForced && s.Quota != "" && e.isOverQuota(d, s.Quota):
		return door.Refuse(door.Full, "the quota %.200q is full, so the unit of work %.100q has no room", s.Quota, name)
	case !hasCrossed && !e.storeHasRoom(d.storeBytes+int64(m.Size())):
		return errStoreFull
	case !hasCrossed && e.memoryIsFull():
		return errMemoryFull
	case d.parts == nil:
		d.parts = map[door.DurableName]*parts{}
	}
	if planned.count(part, int64(m.Size()), +1); s.Quota != "" {
		d.addToQuota(s.Quota, 1, int64(m.Size()))
	}
	d.parts[key], p.work, p.stored, p.subscribers, m.Retain = planned, &plannedPart{key, part, s.Quota}, true, 1, false
	return nil
}

func (e *Engine) readPart(m *message.Message, name string) (entry.Part, error) {
	text, _ := m.User(convert.UnitOfWorkNumber)
	number, err := strconv.ParseUint(strings.TrimSpace(text), 10, 31)
	if limit := e.options.Config.Limits.MaxTransactionMessages; err != nil || number < 1 || number > uint64(limit) {
		return 0, door.Refuse(door.Invalid, "a part of a unit of work needs %s from 1 to %d (limits.max_transaction_messages), and has %.100q", convert.UnitOfWorkNumber, limit, text)
	} else if len(name) > maxWorkNameBytes {
		return 0, door.Refuse(door.Invalid, "%s has at most %d bytes", convert.UnitOfWork, maxWorkNameBytes)
	}
	var isEnd bool
	if text, _ = m.User(convert.UnitOfWorkEnd); text != "" {
		if isEnd, err = convert.ParseBool(strings.TrimSpace(text)); err != nil {
			return 0, door.Refuse(door.Invalid, "%s: %v", convert.UnitOfWorkEnd, err)
		}
	}
	return entry.NewPart(uint32(number), isEnd), nil
}

func (e *Engine) admitWork(planned int) error {
	if limit := e.options.Config.Limits.MaxQueues; len(e.works)+planned >= limit {
		return door.Refuse(door.Full, "the gateway has its %d incomplete units of work (limits.max_queues)", limit)
	} else if !e.hasStore() {
		return errNeedsStore("a unit of work")
	}
	return nil
}

// addPart is the delivery of a send that planPart has planned.
func (e *Engine) addPart(p *sendPlan, from *origin) {
	b := e.works[p.work.unit]
	if b == nil {
		name := door.DurableName{ClientID: entry.WorkClientID, Name: strings.Clone(p.work.unit.Name), Filter: p.work.unit.Filter}
		b = &backlog{Backlog: entry.Backlog{Name: name, DetachedAtMs: e.nowMs}}
		e.makeDurable(b)
		e.register(b)
		e.write().Backlog(b.Backlog)
	}
	b.work.link = cmp.Or(from.link, b.work.link)
	// A part does not expire by itself. The whole does, with the first that would have.
	flags := flagAgeless | flagIf(p.isTraced, flagTraced)
	e.enqueue(b, item{record: p.record, qos: 1, flags: flags, notes: &notes{via: b.work.main, History: entry.History{Part: p.work.part, Quota: p.work.quota}}})
	e.stir(b)
}

// registerWork makes a backlog known as a unit of work's, if it is one.
func (e *Engine) registerWork(b *backlog) bool {
	if b.Session || !b.durable() || b.Name.ClientID != entry.WorkClientID {
		return false
	}
	main := e.newSubscription(b, door.Subscription{Filter: b.Name.Filter, QoS: 1})
	main.id = label.Work.ID(b.Name.Filter, b.Name.Name)
	b.work, e.works[b.Name] = &work{main: main}, b
	e.listed.Set(main.id, main)
	e.configureWork(b)
	return true
}

func (e *Engine) configureWork(b *backlog) {
	attributes := e.options.Config.AttributesFor(b.Name.Filter)
	attributes.Sort = nil // that is for the whole
	b.work.main.settings = e.settingsOf(attributes)
	if e.timers.Stop(b.end); attributes.IncompleteWorkExpiry > 0 {
		b.end = e.timers.At(b.DetachedAtMs+attributes.IncompleteWorkExpiry.Milliseconds(), func() { e.stir(b) })
	}
}

// tendWork goes on with a unit that is complete, past its time, or empty.
func (e *Engine) tendWork(b *backlog) {
	w, expiry := b.work, b.work.main.settings.IncompleteWorkExpiry
	switch {
	case b.dropped || w.busy:
	case b.waiting.Len() == 0:
		e.drop(b)
	case w.isComplete():
		e.withParts(b, b.waiting.Len(), e.joinParts)
	case expiry > 0 && e.nowMs >= b.DetachedAtMs+expiry.Milliseconds():
		e.withParts(b, maxChoreMessages, e.expireParts)
	}
}

// withParts has a chore do something with the first parts, in sequence. What fails is tried again later.
func (e *Engine) withParts(b *backlog, count int, do func(*backlog, []item, []*message.Message) error) {
	var items []item
	for it := range b.waiting.From(0) {
		if items = append(items, *it); len(items) == count {
			break
		}
	}
	slices.SortFunc(items, func(x, y item) int { return cmp.Compare(x.notes.Part.Number(), y.notes.Part.Number()) })
	wanted := make([]*records.Record, len(items))
	for i := range items {
		wanted[i] = items[i].record
	}
	w := b.work
	goOn := func() { w.busy = false; e.stir(b) }
	w.busy = true
	e.later(wanted, func(messages []*message.Message) {
		var err error
		if !b.dropped {
			err = do(b, items, messages)
		}
		if err == nil {
			goOn()
			return
		}
		e.note(w.main.describe(e.logs.drops.Warn()).Str("cause", err.Error()), "a unit of work stays where it is")
		w.retryMs = min(max(2*w.retryMs, tickInterval.Milliseconds()), maxWorkRetryMs)
		e.timers.At(e.nowMs+w.retryMs, goOn)
	})
}

// joinParts publishes the whole and drops the parts, in one commit.
func (e *Engine) joinParts(b *backlog, items []item, messages []*message.Message) error {
	if !b.work.isComplete() || len(items) != b.waiting.Len() { // an operator has purged some
		return nil
	}
	whole := convert.JoinParts(messages)
	whole.Topic = b.Name.Filter
	err := e.publish(&origin{clientID: whole.Publisher, link: b.work.link, lane: e.written(), whole: true}, whole)
	if err == nil {
		for _, it := range b.takeWaiting(func(*item) bool { return true }) { // or drop would count them as lost
			e.letGo(b, &it)
		}
		e.drop(b)
	}
	return err
}

// expireParts applies expiration_policy. A letter names no subscription, so its replay is a part again.
func (e *Engine) expireParts(b *backlog, items []item, messages []*message.Message) error {
	main := b.work.main
	for i := range items {
		it := b.waiting.Get(uint64(items[i].place))
		if it == nil || b.work.isComplete() {
			continue
		}
		e.noteStep("expired", it, nil, "")
		to := main.settings.ErrorDestination
		if main.settings.ExpirationPolicy == "redirect" && (to != "" || e.deadLetters.queue != nil) {
			l := e.newLetter(nil, deadletter.IncompleteUnit, "")
			if topic.IsQueue(b.Name.Filter) {
				l.Queue = b.Name.Filter
			}
			err := e.forward(it, messages[i], l, to)
			if door.CauseOf(err) == door.NoSubscribers {
				to, err = "", e.forward(it, nil, l, "")
			}
			if err != nil {
				return err
			}
			main.deadLettered++
			e.noteStep("dead-lettered", it, nil, string(l.Reason))
			e.noteLetter(l, main, it.record, cmp.Or(to, e.deadLetterName()))
		} else {
			e.noteDrop(it, deadletter.IncompleteUnit, "dropped a part of a unit of work that stayed incomplete")
		}
		e.countExpired(main)
		gone, _ := b.take(it.place)
		e.finish(b, &gone)
	}
	return nil
}
