package routing

import (
	"pontoon/configs"
	"pontoon/deadletter"
	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/qos"
)

func (e *Engine) deliverCopies(from *origin, p *sendPlan, copies []copyPlan) {
	var notBeforeMs int64
	if properties := p.message.Properties; properties != nil && properties.DelayMs > 0 {
		notBeforeMs = e.nowMs + properties.DelayMs
	}
	if p.record != nil {
		p.record.Barrier = max(p.record.Barrier, from.lane)
	}
	if r := p.route; r != nil && r.settings.LogMessages && !p.repeat && from.crossing == nil {
		e.logAccepted(p.message, from, p.subscribers)
	}
	for i := range copies {
		c := &copies[i]
		switch {
		case c.fate == qos.Miss:
			e.miss(c)
		case c.notes.via.backlog.peer != nil:
			e.cross(from, p, c)
		case c.fate == qos.DeadLetter:
			c.notes.via.deadLettered++
			e.noteIncident(c)
			e.countCopy(p.route, c.notes.via.backlog)
			source := *c.notes
			source.Unit, source.Quota = unitOf(p.message, c.settings, source.via.backlog.Shared, from), c.settings.Quota
			e.fileSend(p, &source, deadletter.Letter{Reason: deadletter.Full}, c.qos, notBeforeMs)
		default:
			e.countCopy(p.route, c.notes.via.backlog)
			e.deliverCopy(from, p, c, notBeforeMs)
		}
		if e.cluster != nil {
			e.watchCopy(c)
		}
	}
	if p.slows && from.conn != nil {
		from.conn.slow()
	}
	if p.work != nil {
		e.addPart(p, from)
	} else if p.letter != nil {
		e.fileSend(p, new(notes), *p.letter, p.message.Level.Delivery(qos.Subscriber{Granted: 2}), 0)
	}
	if p.record != nil {
		e.records.Release(p.record)
	}
}

func (e *Engine) deliverCopy(from *origin, p *sendPlan, c *copyPlan, notBeforeMs int64) {
	m, s := p.message, c.notes.via
	b := s.backlog
	if c.displaces && e.lacksRoom(noDraft, s, c.fate) != notShort { // its own transaction may have made room
		e.noteIncident(c)
		e.displace(s)
	}
	retain, gap := m.Retain && c.retainAsPublished, s.takeGap(c.qos)
	paused := p.route.paused
	if paused != 0 && b.isQueue() {
		paused &^= configs.Consumption // it goes by its own, for all its messages at once
	}
	if (paused|b.paused)&configs.Insertion != 0 {
		notBeforeMs = max(notBeforeMs, e.nowMs)
	}
	// What may have to be discarded later cannot go straight to the outbox.
	if c.fate == qos.Pass && b.ahead == 0 && !b.Shared && notBeforeMs == 0 && paused&configs.Consumption == 0 && !s.settings.discardsOld {
		if c.settings.LogMessages {
			e.logCopy("delivered", m.ID.Serial, s, b.owner())
		}
		e.pass(s, &output{Event: door.Event{Message: m, Retain: retain, Gap: gap, SubscriptionIDs: c.notes.ids()}}, from.lane)
		return
	}
	if p.record == nil {
		p.record = inMemory(m, from)
		e.records.Hold(p.record)
	}
	it := item{record: p.record, notes: c.notes, qos: c.qos}
	it.flags = flagIf(retain, flagRetain) | flagIf(gap, flagGap) | flagIf(c.fate == qos.Pass, flagTransient) | flagIf(c.strict, flagStrict)
	if notBeforeMs != 0 {
		it.edit().NotBeforeMs = notBeforeMs
	}
	if m.Properties != nil || c.settings.marks || s.settings.sorting != nil {
		e.mark(&it, m, c, from)
	}
	it.flags |= flagIf(p.isTraced, flagTraced)
	if paused != 0 && notBeforeMs <= e.nowMs && e.isStopped(&it, m.Topic, paused) {
		e.adopt(b, &it)
		s.published++
		e.gate(b, it, m.Topic)
	} else {
		e.enqueue(b, it)
	}
	e.watchLevel(s)
	p.slows = p.slows || s.isHigh
	e.dispatch(b)
}

// mark gives a new item its unit, rank and quota.
func (e *Engine) mark(it *item, m *message.Message, c *copyPlan, from *origin) {
	s := it.notes.via
	unit, rank, quota := unitOf(m, c.settings, s.backlog.Shared, from), "", ""
	if s.settings.sorting != nil {
		rank = s.settings.sorting.rank(e.view(it, m))
	}
	if c.fate == qos.Keep {
		quota = c.settings.Quota
	}
	if unit != 0 || rank != "" || quota != "" {
		n := it.edit()
		n.Unit, n.Rank, n.Quota = unit, rank, quota
	}
	it.flags |= flagIf(c.settings.LogMessages, flagLogged)
	e.noteStep("queued", it, nil, "")
}

// fileSend makes a dead letter of a publish, for one subscription or for the lack of any.
func (e *Engine) fileSend(p *sendPlan, source *notes, why deadletter.Letter, level uint8, notBeforeMs int64) {
	s := source.via
	l := e.newLetter(s, why.Reason, why.Detail)
	l.QoS, l.NotBeforeMs, l.Sender = level, notBeforeMs, p.denied
	if e.noteLetter(l, s, p.record, e.deadLetters.queue.Name.Filter); s == nil && p.route != nil {
		e.countCopy(p.route, e.deadLetters.queue)
	}
	e.file(e.deadLetters.queue, p.record, l, source)
}

// miss leaves a subscription out, because it is full or because it is Direct and away.
func (e *Engine) miss(c *copyPlan) {
	s := c.notes.via
	if c.short != notShort && c.qos > 0 {
		s.gap = gapBeforeAny
	} else if c.short != notShort || s.QoS == 0 {
		s.gap = max(s.gap, gapBeforeDirect)
	}
	if c.short == notShort {
		return
	}
	s.rejected++
	e.totals.Missed++
	e.noteIncident(c)
	if event := e.logs.misses.Warn(); event.Enabled() {
		e.note(s.describe(event).Uint64("missed", s.rejected).Str("reason", c.short.refusal(s).Reason), "a subscriber missed a message")
	}
}
