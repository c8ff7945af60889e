package routing

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"pontoon/internal/journal"
	"pontoon/routing/internal/entry"
	"pontoon/routing/internal/records"
)

// recover rebuilds the durable state, and commits what the restart itself changes.
func (e *Engine) recover() error {
	log := e.options.Journal
	if log == nil {
		e.incarnation, e.records = rand.Uint32(), records.NewIndex(0, 1)
		return nil
	}
	state := entry.NewState()
	err := log.Recover(func(at journal.Position, data []byte) error { return entry.Read(at, data, state.Apply) })
	if err != nil {
		return err
	}
	start, replayFrom, end := log.Bounds()
	e.incarnation, e.counters, e.nextSerial = log.Incarnation(), state.Counters, state.Counters.SerialLimit
	e.records = records.NewIndex(start, e.segmentBytes())
	e.compaction = compaction{start: start, replayFrom: replayFrom}
	e.commits = commits{
		gathering: entry.Writer{At: end + journal.CommitOverhead, Written: end},
		committed: end,
		inFlight:  end,
		coldReads: new(sync.WaitGroup),
	}
	if err := e.restore(&restorer{state, start, end, map[journal.Position]*records.Record{}}); err != nil {
		return err
	}
	return e.commit()
}

// restorer turns replayed state into the engine's own.
type restorer struct {
	*entry.State
	start, end journal.Position
	records    map[journal.Position]*records.Record
}

// record returns the one record of a stored message. Its body stays on disk until it is needed.
func (r *restorer) record(ref entry.Ref) (*records.Record, error) {
	ref.At = r.Latest(ref.At)
	if ref.At < r.start || ref.At+journal.Position(ref.Size) > r.end {
		return nil, fmt.Errorf("%w: the message at position %d is gone", journal.ErrDamaged, ref.At)
	}
	if r.records[ref.At] == nil {
		r.records[ref.At] = &records.Record{Ref: ref}
	}
	return r.records[ref.At], nil
}

func sortedValues[K cmp.Ordered, V any](m map[K]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

func (e *Engine) restore(r *restorer) error {
	e.lock()
	defer e.unlock()
	e.reserveSerials()
	for _, saved := range sortedValues(r.Backlogs) {
		if err := e.restoreBacklog(r, saved); err != nil {
			return err
		}
	}
	for _, saved := range sortedValues(r.Retained) {
		record, err := r.record(saved.Ref)
		if err != nil {
			return err
		}
		e.addRetained(&retainedValue{topic: saved.Topic, publisher: saved.Publisher, record: record, level: saved.Level, persistent: true})
	}
	wills := sortedValues(r.Wills)
	for _, saved := range wills {
		e.addWill(&will{Will: saved})
	}

	// Every connection was lost with the last process.
	for _, b := range e.stored.Values() {
		// QoS 0 is never sent twice.
		e.finishWaiting(b, func(it *item) bool { return it.qos == 0 && it.attempts > 0 })
		if b.Session {
			e.startAbsence(b)
		}
	}
	for _, saved := range wills {
		if e.sessions[saved.ClientID] == nil {
			e.publishWill(saved.ClientID)
		}
	}
	e.timers.Run(e.nowMs)
	return nil
}

func (e *Engine) restoreBacklog(r *restorer, saved *entry.BacklogState) error {
	if saved.Backlog.ID == 0 {
		return fmt.Errorf("%w: entries mention a backlog that none describes", journal.ErrDamaged)
	}
	b := &backlog{Backlog: saved.Backlog, inbound: saved.Inbound}
	e.register(b)
	e.countInbound(b, len(b.inbound))
	for _, s := range sortedValues(saved.Subscriptions) {
		e.addSubscription(b, s)
	}
	for _, it := range sortedValues(saved.Items) {
		record, err := r.record(it.Ref)
		if err != nil {
			return err
		}
		restored := item{
			record: record, place: it.Place, packetID: it.PacketID, attempts: it.Attempts, qos: it.QoS,
			flags: flagIf(it.Retain, flagRetain) | flagIf(it.FromRetained, flagFromRetained) | flagIf(it.Released, flagReleased),
		}
		if ids := it.SubscriptionIDs; ids != nil {
			restored.subscriptionIDs = &ids
		}
		b.lastPlace, b.lastPacketID = it.Place, cmp.Or(it.PacketID, b.lastPacketID)
		e.admit(b, restored)
	}
	return nil
}
