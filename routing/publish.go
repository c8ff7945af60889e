package routing

import (
	"pontoon/internal/door"
	"pontoon/internal/journal"
	"pontoon/internal/message"
	"pontoon/qos"
	"pontoon/routing/internal/records"
)

// serialBlock is how many message serials one entry reserves. A restart skips the rest of a block.
const serialBlock = 1 << 28

// origin is the sender of a publish.
type origin struct {
	conn    *connection // nil for a will
	session *backlog
	// lane is the barrier of the sender's earlier Guaranteed publishes, which this one follows.
	lane journal.Position
	// once is the packet id of a QoS 2 publish, which its session holds from then on.
	once door.PacketID
}

func (o *origin) isWill() bool { return o.conn == nil }

// owns reports whether a backlog is the sender's own, in the sense of no-local.
func (o *origin) owns(b *backlog) bool {
	switch {
	case o.session != nil || o.isWill():
		return o.session == b
	case b.consumer != nil && b.consumer.conn == o.conn:
		return true
	default:
		return !b.Session && b.Name.ClientID != "" && b.Name.ClientID == o.conn.clientID
	}
}

// copyPlan is what one backlog is to do with a publish.
type copyPlan struct {
	grant *grant
	fate  qos.Fate
	qos   uint8
	full  error // why it misses, if that is for lack of room
}

// publish serves OpPublish and OpPublishOnce.
func (c *connection) publish(r *door.Request) *door.Outcome {
	e, m := c.engine, r.Message
	from := origin{conn: c, session: c.session, lane: c.lane}
	if r.Op == door.OpPublishOnce {
		if _, repeat := c.session.inbound[r.PacketID]; repeat {
			return outcomeDone // its barrier covers the original: see openSession's entry
		}
		from.once = r.PacketID
	}
	outcome := e.publish(&from, m)
	c.lane = from.lane
	c.caused = max(c.caused, c.lane)
	if outcome.Err != nil {
		e.noteRefusal(c, "publish", m.Topic, outcome.Err)
		if !m.Level.Guaranteed() && door.CauseOf(outcome.Err) == door.Full {
			return outcomeDone // Direct promises nothing, so its connection stays open
		}
	}
	return outcome
}

func (e *Engine) checkLevel(level qos.Level) error {
	if level.Guaranteed() && !e.hasStore() {
		return errNeedsStore("a Guaranteed or persistent publish")
	}
	return nil
}

// publish first decides every copy's fate and only then acts, so a refusal leaves no trace.
func (e *Engine) publish(from *origin, m *message.Message) *door.Outcome {
	r, err := e.route(m.Topic)
	if err == nil {
		err = e.checkLevel(m.Level)
	}
	if err == nil && m.Retain {
		if err = e.admitRetained(from, r, m); err != nil && from.isWill() {
			e.note(e.sampled.Warn().Str("topic", m.Topic).Str("reason", err.Error()), "published a will without retaining it")
			m.Retain, err = false, nil
		}
	}
	var stored bool
	if err == nil {
		stored, err = e.planCopies(from, r, m)
	}
	if err != nil {
		return &door.Outcome{Err: err}
	}

	m.ID, m.TimestampMs, m.BodyType = e.newID(), e.nowMs, r.bodyType
	m.Shared = len(e.plan) > 1
	if from.once != 0 {
		// No copy may leave before this is stored, or a crash would let a repeat through.
		if e.holdInbound(from.session, from.once); from.session.durable() {
			from.lane = e.written()
		}
	}
	var record *records.Record
	if stored || e.persistsRetained(r, m) {
		record = e.store(m)
	}
	if m.Retain {
		record = e.retain(from, r, m, record)
	}
	if record != nil && record.Stored() && m.Level.Guaranteed() {
		from.lane = e.written()
	}
	e.deliverCopies(from, m, record)
	e.copiesMade += len(e.plan)
	if len(e.plan) == 0 {
		return outcomeMissing
	}
	return outcomeDone
}

// planCopies fills e.plan, and reports whether a durable backlog is to keep the message.
func (e *Engine) planCopies(from *origin, r *route, m *message.Message) (stored bool, refusal error) {
	e.plan = e.plan[:0]
	for i := range r.targets {
		t := &r.targets[i]
		g := &t.others
		if from.owns(t.backlog) {
			g = &t.own
		}
		if g.best == nil {
			continue
		}
		subscriber := g.best.subscriber()
		plan := copyPlan{grant: g, fate: m.Level.Fate(subscriber, r.queueQoS0), qos: m.Level.Delivery(subscriber)}
		switch {
		case plan.fate == qos.Miss:
		case from.isWill():
			if plan.full = e.lacksRoomForWill(plan.fate == qos.Keep && t.backlog.durable()); plan.full != nil {
				plan.fate = qos.Miss
			}
		default:
			if plan.full = e.lacksRoom(g.best, plan.fate, m); plan.full != nil {
				plan.fate = m.Level.FateWhenFull(subscriber)
			}
		}
		if plan.fate == qos.Refuse {
			return false, plan.full
		}
		stored = stored || plan.fate == qos.Keep && t.backlog.durable()
		e.plan = append(e.plan, plan)
	}
	return stored, nil
}

func (e *Engine) deliverCopies(from *origin, m *message.Message, record *records.Record) {
	if record != nil {
		// The first consumer could otherwise finish with it before the next backlog holds it.
		e.records.Hold(record)
	}
	for i := range e.plan {
		plan := &e.plan[i]
		s := plan.grant.best
		b := s.backlog
		if plan.fate == qos.Miss {
			e.miss(s, plan.full)
			continue
		}
		retain, gap := m.Retain && plan.grant.retainAsPublished, s.gap && plan.qos == 0
		s.gap = s.gap && !gap
		if plan.fate == qos.Pass && b.ahead == 0 {
			out := output{Event: door.Event{Message: m, Retain: retain, Gap: gap, SubscriptionIDs: plan.grant.ids}}
			e.pass(b.consumer, &out, from.lane)
			continue
		}
		if record == nil {
			record = inMemory(m, from)
			e.records.Hold(record)
		}
		flags := flagIf(retain, flagRetain) | flagIf(gap, flagGap) | flagIf(plan.fate == qos.Pass, flagTransient)
		e.enqueue(b, item{record: record, subscriptionIDs: plan.grant.ids, qos: plan.qos, flags: flags})
		e.watchLevel(s)
		e.dispatch(b)
	}
	if record != nil {
		e.records.Release(record)
	}
}

// miss leaves a subscription out, because it is full or because it is Direct and away.
func (e *Engine) miss(s *subscription, full error) {
	s.gap = s.gap || full != nil || s.QoS == 0
	if full == nil {
		return
	}
	s.backlog.missed++
	if event := e.sampled.Warn(); event.Enabled() {
		e.note(event.Stringer("subscription", s.backlog).Str("filter", s.Filter).Uint64("missed", s.backlog.missed).
			Str("reason", full.Error()), "a subscriber missed a message")
	}
}

// store writes a message's body into the journal.
func (e *Engine) store(m *message.Message) *records.Record {
	return &records.Record{Ref: e.write().Body(m), Message: m, Barrier: e.written()}
}

func inMemory(m *message.Message, from *origin) *records.Record {
	record := records.InMemory(m)
	record.Barrier = from.lane
	return record
}

// newID renews the reservation half a block early, so that no message waits for that commit.
func (e *Engine) newID() message.ID {
	e.nextSerial++
	if e.hasStore() && e.nextSerial+serialBlock/2 > e.counters.SerialLimit {
		e.reserveSerials()
	}
	return message.ID{Incarnation: e.incarnation, Serial: e.nextSerial}
}

func (e *Engine) reserveSerials() {
	e.counters.SerialLimit = e.nextSerial + serialBlock
	e.write().Counters(e.counters)
}
