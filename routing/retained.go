package routing

import (
	"cmp"
	"slices"

	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/message"
	"pontoon/qos"
	"pontoon/routing/internal/records"
	"pontoon/routing/internal/timers"
)

// maxRetainedByName is the most retained messages that a subscription gets in the order of their topics.
// More come in the journal's order, in which they can be read back quickly.
const maxRetainedByName = 1000

// retainedValue is a topic's retained message.
type retainedValue struct {
	topic, publisher string
	record           *records.Record
	expiry           *timers.Timer
	level            qos.Level
	version          message.Version // zero outside a cluster
	persistent       bool            // it survives a restart
}

func (v *retainedValue) entry() entry.Retain {
	return entry.Retain{Topic: v.topic, Publisher: v.publisher, Level: v.level, Ref: v.record.Ref, Version: v.version}
}

func (e *Engine) persistsRetained(r *route, m *message.Message) bool {
	return m.Retain && len(m.Body) > 0 && e.hasStore() && (m.Level.Persistent() || r.settings.PersistRetained == "always" || e.cluster != nil)
}

// admitRetainedTopic returns the value that m would replace, or why there is no room for its topic
// beside so many planned ones.
func (e *Engine) admitRetainedTopic(m *message.Message, planned int) (*retainedValue, error) {
	old, _ := e.retained.Get(m.Topic)
	if limit := e.options.Config.Limits.MaxRetained; old == nil && len(m.Body) > 0 && e.retained.Len()+planned >= limit {
		return nil, door.Refuse(door.Full, "the gateway has its %d retained topics (limits.max_retained)", limit)
	}
	return old, nil
}

// planRetained reports why a retained publish has no room. Clearing a topic always has.
func (e *Engine) planRetained(d *draft, from *origin, p *sendPlan) error {
	m := p.message
	persists := e.persistsRetained(p.route, m)
	if len(m.Body) == 0 {
		return nil
	} else if from.crossing != nil { // the member that accepted it had room
		p.stored = true
		return nil
	} else if from.will { // its topic was admitted at CONNECT
		if err := e.lacksLastRoom(persists); err != nil {
			e.note(e.logs.drops.Warn().Str("topic", m.Topic).Str("reason", err.Error()), "published a will without retaining it")
			m.Retain, persists = false, false
		}
		p.stored = persists
		return nil
	}
	old, err := e.admitRetainedTopic(m, d.retainedTopics)
	switch grows := old == nil || !persists && (old.record.Stored() || m.Size() > int(old.record.Size)); {
	case err != nil:
		return err
	case persists && !e.storeHasRoom(d.storeBytes+int64(m.Size())):
		return errStoreFull
	case grows && e.memoryIsFull():
		return errMemoryFull
	case old == nil:
		d.retainedTopics++
	}
	p.stored = persists
	return nil
}

// retain makes m its topic's retained value, or clears the topic, and returns m's record if it now
// has one.
func (e *Engine) retain(from *origin, r *route, m *message.Message, record *records.Record) *records.Record {
	persists, version := e.persistsRetained(r, m), message.Version(0)
	if e.cluster != nil {
		if version = crossingOf(m).Version; e.isSuperseded(m.Topic, version) {
			return record
		}
	}
	if old, found := e.retained.Get(m.Topic); found {
		// A value that does not persist must not let the one before it come back after a restart.
		e.unretain(old, !persists)
		if old.persistent {
			from.lane = e.written()
		}
	}
	if !persists && m.Level.Guaranteed() {
		from.lane = max(from.lane, e.commits.forgetting) // the old value may have only just gone
	}
	if len(m.Body) == 0 {
		if e.cluster != nil {
			e.writeCleared(m.Topic, version)
			from.lane = e.written()
		}
		return record
	}
	if record == nil {
		record = inMemory(m, from)
	}
	v := &retainedValue{topic: m.Topic, publisher: m.Publisher, record: record, level: m.Level, version: version, persistent: persists}
	e.addRetained(v)
	if persists {
		e.write().Retain(v.entry())
		from.lane = e.written()
	}
	return record
}

func (e *Engine) addRetained(v *retainedValue) {
	if e.retained.Set(v.topic, v); e.cluster != nil {
		e.cluster.clock = max(e.cluster.clock, v.version)
	}
	e.records.Hold(v.record)
	v.record.Retained = true
	e.countRetained(v, +1)
	if v.record.ExpiresMs != 0 {
		v.expiry = e.timers.At(v.record.ExpiresMs, func() { e.unretain(v, true) })
	}
}

func (e *Engine) unretain(v *retainedValue, writeEntry bool) {
	e.retained.Delete(v.topic)
	e.timers.Stop(v.expiry)
	e.countRetained(v, -1)
	v.record.Retained = false
	e.records.Release(v.record)
	if v.persistent && writeEntry {
		e.writeCleared(v.topic, v.version)
	}
}

func (e *Engine) writeCleared(name string, version message.Version) {
	e.write().Unretain(entry.Unretain{Topic: name, Version: version})
	if e.forgot(); e.cluster != nil {
		e.noteCleared(name, version)
	}
}

func (e *Engine) countRetained(v *retainedValue, sign int64) {
	e.usage.indexBytes += sign * (retainedMemoryBytes + 2*int64(len(v.topic)))
	if v.persistent {
		e.usage.stateBytes += sign * int64(entryBytes+len(v.topic)+len(v.publisher))
	}
}

// enqueueRetained gives a new subscription the retained messages that match. They enter the
// backlog at once, as references, so they precede every later value and the window paces them.
func (e *Engine) enqueueRetained(s *subscription, clientID string) {
	if s.revoked {
		return
	}
	b, values := s.backlog, slices.Collect(e.retained.Match(s.Filter))
	if len(values) > maxRetainedByName {
		slices.SortStableFunc(values, func(a, b *retainedValue) int { return cmp.Compare(a.record.At, b.record.At) })
	}
	for _, v := range values {
		if message.Expired(v.record.ExpiresMs, e.nowMs) || s.NoLocal && v.publisher != "" && v.publisher == clientID || !s.screen.Receives(v.topic) {
			continue
		}
		it := item{record: v.record, notes: s.notes, qos: v.level.Delivery(s.subscriber()), flags: flagRetain | flagFromRetained}
		if m := v.record.Message; m != nil && !e.selects(s.Selector, &it, m) {
			continue
		}
		if it.qos == 0 {
			it.flags |= flagTransient
		} else if b.durable() && !it.record.Stored() {
			it.record = e.store(it.record.Message)
		}
		e.enqueue(b, it)
	}
}

// admitRetainedCopies reports whether the store has room for what enqueueRetained would write for
// a durable backlog: an entry for each value, and the body of each that is only in memory.
func (e *Engine) admitRetainedCopies(wanted door.Subscription, isNew bool) error {
	if wanted.QoS == 0 || isSharedName(wanted.Filter) || !wanted.WantsRetained(isNew) {
		return nil
	}
	var bytes int64
	for v := range e.retained.Match(wanted.Filter) {
		if bytes += entryBytes; !v.record.Stored() {
			bytes += int64(v.record.Size)
		}
	}
	if bytes > 0 && e.storeBytes()+bytes > e.stateLimitBytes() {
		return door.Refuse(door.Full, "the store has no room for the %d bytes of retained messages that match (store.max_size)", bytes)
	}
	return nil
}
