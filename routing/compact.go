package routing

import (
	"fmt"
	"sync/atomic"

	"pontoon/internal/journal"
	"pontoon/routing/internal/records"
)

const (
	// usualStepBytes is about what compaction adds to one commit.
	usualStepBytes = 512 << 10
	// maxIdleBytes is how much may be dead, or unreplayed, before a large store acts on it.
	maxIdleBytes = 64 << 20
	// remoteCommitBytes take as long to replay from NATS servers as one more commit does, however small.
	// smallCommitBytes is the size that is assumed for commits which were not counted.
	remoteCommitBytes, smallCommitBytes = 4 << 10, 256
	// leadCommits is about how many commits pass between deciding on a round and its first purge.
	leadCommits = 4
	// considerEveryMs keeps a busy engine from weighing a round after every commit.
	considerEveryMs = 100
)

// compaction is the state of dropping the journal's prefix. A round needs a checkpoint, below
// which only the live messages matter. Then it copies those below a cutoff forward, and
// drops the prefix behind them as it goes, so it needs little room however much it moves.
//
// Only the goroutine that commits changes it, and under the lock.
type compaction struct {
	start      journal.Position // of the journal
	replayFrom journal.Position // where the last checkpoint began
	commits    int64            // about how many there have been since

	// reads has the lowest position of each read that is under way. Whoever reads changes it, under the lock.
	reads map[*journal.Position]struct{}
	// paused is set, by any goroutine, while a snapshot of the journal is being read.
	paused atomic.Bool

	phase      compactionPhase
	cutoff     journal.Position
	checkpoint checkpoint
	moves      []move // copies that await their commit

	ownBytes int64 // all that compaction has written
	// clientBytes is what others wrote between its last two pieces of work, and clientTotal is all until then.
	clientBytes, clientTotal int64
	// rotatedAt is garbageBytes when the whole journal was last rewritten, if it has been.
	rotatedAt  int64
	hasRotated bool

	consideredAtMs int64
	consideredAt   journal.Position
}

type compactionPhase uint8

const (
	phaseIdle compactionPhase = iota
	phaseStating
	phaseMoving
)

type move struct {
	record *records.Record
	to     journal.Position
}

func (e *Engine) segmentBytes() int64 { return min(max(e.options.MaxStoreBytes/128, 1<<10), 4<<20) }

// stepBytes grows with what clients add to each commit, or they could fill the store before a round
// had freed anything.
func (e *Engine) stepBytes() int64 {
	maxBytes := e.options.MaxStoreBytes
	return max(min(usualStepBytes, maxBytes/64), min(2*e.compaction.clientBytes, maxBytes/16, maxUncommittedBytes))
}

// compact does the next piece of a round. All that the piece before it wrote is committed.
func (e *Engine) compact() (err error) {
	if !e.hasStore() || e.compaction.paused.Load() {
		return nil
	}
	switch e.compaction.phase {
	case phaseIdle:
		e.considerCompaction()
	case phaseStating:
		e.compacting(e.stateSome)
	case phaseMoving:
		old, keepFrom, isRead := e.nextToMove()
		if isRead {
			return nil // commits go on, and a later step finds the reader gone
		}
		err = e.moveSome(old, keepFrom)
	}
	if e.compaction.phase != phaseIdle {
		e.signal()
	}
	return err
}

// compacting runs work under the lock, and books what it writes to compaction.
func (e *Engine) compacting(work func()) {
	e.lock()
	defer e.unlock()
	c, before := &e.compaction, e.written()
	total := int64(before) - c.ownBytes
	c.clientBytes, c.clientTotal = total-c.clientTotal, total
	work()
	c.ownBytes += int64(e.written() - before)
}

func (e *Engine) considerCompaction() {
	e.compacting(func() {
		c, committed := &e.compaction, e.commits.committed
		if int64(committed-c.consideredAt) < e.segmentBytes() && e.nowMs-c.consideredAtMs < considerEveryMs {
			return
		}
		c.consideredAt, c.consideredAtMs = committed, e.nowMs
		if e.failure != nil {
			return
		} else if cutoff, gain := e.bestPrefix(c.replayFrom); gain >= e.leastGainBytes() {
			// The last checkpoint serves again, so a large backlog drains without being stated over and over.
			c.phase, c.cutoff, c.checkpoint = phaseMoving, cutoff, checkpoint{from: c.replayFrom}
		} else if cutoff, due := e.planRound(); due {
			c.phase, c.cutoff, c.checkpoint, c.commits = phaseStating, cutoff, e.beginCheckpoint(), 0
		}
	})
}

func (e *Engine) leastGainBytes() int64 { return min(maxIdleBytes, e.options.MaxStoreBytes/8) }

// bestPrefix returns the prefix, up to a position, that it pays most to drop.
func (e *Engine) bestPrefix(upTo journal.Position) (cutoff journal.Position, gain int64) {
	for boundary, liveBytes := range e.records.Prefixes(upTo) {
		// A copy pays if it frees at least as much again.
		if worth := int64(boundary) - int64(e.compaction.start) - 2*liveBytes; worth > gain {
			cutoff, gain = boundary, worth
		}
	}
	return cutoff, gain
}

// planRound returns the best prefix to drop behind a new checkpoint, and whether it is time for that.
func (e *Engine) planRound() (cutoff journal.Position, due bool) {
	c, maxBytes, stateBytes := &e.compaction, e.options.MaxStoreBytes, e.usage.stateBytes
	cutoff, gain := e.bestPrefix(e.commits.committed)
	if gain >= max(e.leastGainBytes(), 2*stateBytes) {
		return cutoff, true
	}

	// A round that pays less is due once half of the room that live state leaves is dead, counting the
	// commits that it takes to free anything, or when it would let a refused message in.
	neededBytes := e.records.LiveBytes + stateBytes
	deadBytes, roomBytes := e.storeBytes()-neededBytes, e.publishLimitBytes()-neededBytes
	wouldAdmit := e.refusedBytes > 0 && e.refusedBytes <= roomBytes
	if e.refusedBytes = 0; deadBytes >= neededBytes/16 && (wouldAdmit || deadBytes+leadCommits*c.clientBytes >= roomBytes/2) {
		if gain >= stateBytes+maxBytes/32 {
			return cutoff, true
		}
		// The dead bytes lie behind live ones, so everything moves. Only garbage that clients have
		// made since can call for that again, whatever the estimates say.
		garbageBytes := int64(e.written()) - c.ownBytes - neededBytes
		if !c.hasRotated || garbageBytes-c.rotatedAt >= neededBytes/32+maxBytes/128 {
			c.hasRotated, c.rotatedAt = true, garbageBytes
			return e.records.BoundaryAt(e.commits.committed), true
		}
	}
	return cutoff, e.replayBytes() > max(maxIdleBytes, 8*stateBytes)
}

// replayBytes weighs what the next holder of the journal would have to replay.
func (e *Engine) replayBytes() int64 {
	bytes := int64(e.commits.committed - e.compaction.replayFrom)
	if e.options.Lease != nil {
		bytes += e.compaction.commits * remoteCommitBytes
	}
	return bytes
}

// moveSome drops the prefix that has become dead, and copies the next messages forward.
func (e *Engine) moveSome(old []*records.Record, keepFrom journal.Position) error {
	c := &e.compaction
	freedBytes := int64(keepFrom) - int64(c.start)
	if len(old) == 0 || c.replayFrom != c.checkpoint.from || freedBytes >= min(maxIdleBytes, e.options.MaxStoreBytes/32) {
		if err := e.trim(keepFrom); err != nil {
			return err
		}
	}
	stored := make([][]byte, len(old))
	for i, record := range old {
		var err error
		// Only this goroutine changes a record's position.
		if stored[i], err = e.options.Journal.Read(record.At, int(record.Size)); err != nil {
			return fmt.Errorf("copy a message forward: %w", err)
		}
	}
	e.compacting(func() {
		for i, record := range old {
			if record.Live() {
				c.moves = append(c.moves, move{record, e.write().Copy(record.At, stored[i])})
			}
		}
		if len(old) == 0 {
			c.phase = phaseIdle
			e.note(e.options.Log.Debug().Int64("store_bytes", e.storeBytes()).Int64("live_bytes", e.records.LiveBytes), "compacted the journal")
		}
	})
	return nil
}

// nextToMove points the records of the last step to their copies. It returns the next ones, the
// position below which nothing is live, and whether a read there is still under way. None can begin.
func (e *Engine) nextToMove() (old []*records.Record, keepFrom journal.Position, isRead bool) {
	e.lock()
	defer e.unlock()
	c := &e.compaction
	for _, m := range c.moves {
		if m.record.Live() {
			e.records.Move(m.record, m.to)
		}
	}
	c.moves = nil
	old, keepFrom = e.records.Below(c.cutoff, e.stepBytes())
	for lowest := range c.reads {
		isRead = isRead || *lowest < keepFrom
	}
	return old, keepFrom, isRead
}

// trim makes the round's checkpoint count, and drops the journal below keepFrom.
func (e *Engine) trim(keepFrom journal.Position) error {
	// A message is dead as soon as it is settled, but a crash revives it until that is committed.
	if err := e.commit(); err != nil {
		return err
	}
	c := &e.compaction
	if err := e.options.Journal.Checkpoint(c.checkpoint.from, keepFrom); err != nil {
		return fmt.Errorf("end a checkpoint: %w", err)
	}
	e.lock()
	defer e.unlock()
	e.records.Trim(keepFrom)
	c.start, c.replayFrom = max(c.start, keepFrom), c.checkpoint.from
	return nil
}
