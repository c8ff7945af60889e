package routing

import (
	"math/rand/v2"

	"pontoon/internal/entry"
	"pontoon/internal/journal"
	"pontoon/internal/message"
	"pontoon/routing/internal/records"
)

// Verify reports whether Open could rebuild an engine from a journal. It writes nothing.
func Verify(log Journal) error {
	_, err := entry.Replay(log.Snapshot())
	return err
}

// recover rebuilds the durable state, and commits what the restart itself changes.
func (e *Engine) recover() error {
	log := e.options.Journal
	if log == nil {
		e.incarnation, e.records = rand.Uint32(), records.NewIndex(0, 1)
		return nil
	}
	state, err := entry.Replay(log.Snapshot())
	if err != nil {
		return err
	}
	if err := log.Fence(); err != nil {
		return err
	}
	start, replayFrom, end := log.Bounds()
	e.incarnation, e.counters, e.nextSerial = log.Incarnation(), state.Counters, max(state.Counters.SerialLimit, message.Serial(e.options.Member)<<message.CounterBits)
	e.records = records.NewIndex(start, e.segmentBytes())
	e.compaction = compaction{start: start, replayFrom: replayFrom, clientTotal: int64(end), reads: map[*journal.Position]struct{}{}}
	e.commits = commits{
		gathering: entry.Writer{At: end + journal.CommitOverhead, Written: end},
		committed: end,
		inFlight:  end,
	}
	e.restore(state)
	e.compaction.commits = max(0, int64(end-replayFrom)-e.usage.stateBytes) / smallCommitBytes
	return e.commit()
}
