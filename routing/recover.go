package routing

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"

	"pontoon/internal/journal"
	"pontoon/routing/internal/entry"
	"pontoon/routing/internal/records"
)

// Verify reports whether Open could rebuild an engine from a journal. It writes nothing.
func Verify(log Journal) error {
	_, err := replay(log)
	return err
}

func replay(log Journal) (*entry.State, error) {
	state := entry.NewState()
	if err := log.Replay(func(at journal.Position, data []byte) error { return entry.Read(at, data, state.Apply) }); err != nil {
		return nil, err
	}
	start, _, end := log.Bounds()
	return state, state.Resolve(start, end)
}

// recover rebuilds the durable state, and commits what the restart itself changes.
func (e *Engine) recover() error {
	log := e.options.Journal
	if log == nil {
		e.incarnation, e.records = rand.Uint32(), records.NewIndex(0, 1)
		return nil
	}
	state, err := replay(log)
	if err != nil {
		return err
	}
	if err := log.Fence(); err != nil {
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
	e.restore(state)
	return e.commit()
}

// recordsAt has the one record of each stored message. Its body stays on disk until it is needed.
type recordsAt map[journal.Position]*records.Record

func (r recordsAt) get(ref entry.Ref) *records.Record {
	if r[ref.At] == nil {
		r[ref.At] = &records.Record{Ref: ref}
	}
	return r[ref.At]
}

func sortedValues[K cmp.Ordered, V any](m map[K]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

func (e *Engine) restore(state *entry.State) {
	e.lock()
	defer e.unlock()
	e.reserveSerials()
	known := recordsAt{}
	for _, saved := range sortedValues(state.Backlogs) {
		e.restoreBacklog(saved, known)
	}
	for _, saved := range sortedValues(state.Retained) {
		e.addRetained(&retainedValue{topic: saved.Topic, publisher: saved.Publisher, record: known.get(saved.Ref), level: saved.Level, persistent: true})
	}
	wills := sortedValues(state.Wills)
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
}

func (e *Engine) restoreBacklog(saved *entry.BacklogState, known recordsAt) {
	b := &backlog{Backlog: saved.Backlog, inbound: saved.Inbound}
	e.register(b)
	e.countInbound(b, len(b.inbound))
	for _, s := range sortedValues(saved.Subscriptions) {
		e.addSubscription(b, s)
	}
	for _, it := range sortedValues(saved.Items) {
		restored := item{
			record: known.get(it.Ref), place: it.Place, packetID: it.PacketID, attempts: it.Attempts, qos: it.QoS,
			flags: flagIf(it.Retain, flagRetain) | flagIf(it.FromRetained, flagFromRetained) | flagIf(it.Released, flagReleased),
		}
		if ids := it.SubscriptionIDs; ids != nil {
			restored.subscriptionIDs = &ids
		}
		b.lastPlace, b.lastPacketID = it.Place, cmp.Or(it.PacketID, b.lastPacketID)
		e.admit(b, restored)
	}
}
