package routing

import (
	"fmt"
	"sync"

	"pontoon/internal/journal"
	"pontoon/routing/internal/records"
)

const (
	// stepBytes is about the most that compaction adds to one commit.
	stepBytes = 512 << 10
	// maxIdleBytes is how much may be dead, or unreplayed, before a large store acts on it.
	maxIdleBytes = 64 << 20
)

// compaction is the state of dropping the journal's prefix. One round copies the live messages
// below a cutoff forward, writes a checkpoint, and then drops all below the cutoff. A copy changes
// no state by itself, so a crash at any point leaves the previous checkpoint good.
//
// Only the goroutine that commits changes it, and under the lock.
type compaction struct {
	start      journal.Position // of the journal
	replayFrom journal.Position // where the last checkpoint began

	phase      compactionPhase
	cutoff     journal.Position
	moves      []move // copies that await their commit
	checkpoint checkpoint
	// consideredAtMs keeps a busy engine from weighing a round after every commit.
	consideredAtMs int64
	consideredAt   journal.Position
}

type compactionPhase uint8

const (
	phaseIdle compactionPhase = iota
	phaseCopying
	phaseStating
	phaseEnding
)

type move struct {
	record *records.Record
	to     journal.Position
}

func segmentBytes(maxStoreBytes int64) int64 { return min(max(maxStoreBytes/128, 1<<10), 4<<20) }

// compact does the next piece of a round. All that the piece before it wrote is committed.
func (e *Engine) compact() error {
	if !e.hasStore() {
		return nil
	}
	var err error
	switch e.compaction.phase {
	case phaseIdle:
		e.considerCompaction()
	case phaseCopying:
		err = e.copyForward()
	case phaseStating:
		e.stateSome()
	case phaseEnding:
		err = e.endCompaction()
	}
	if e.compaction.phase != phaseIdle {
		e.signal()
	}
	return err
}

func (e *Engine) considerCompaction() {
	e.lock()
	defer e.unlock()
	c, committed := &e.compaction, e.commits.committed
	if int64(committed-c.consideredAt) < segmentBytes(e.options.MaxStoreBytes) && e.nowMs-c.consideredAtMs < 100 {
		return
	}
	c.consideredAt, c.consideredAtMs = committed, e.nowMs
	cutoff, pays := e.chooseCutoff()
	slowReplay := int64(committed-c.replayFrom) > max(maxIdleBytes, 8*e.usage.stateBytes)
	if (pays || slowReplay) && e.failure == nil {
		c.phase, c.cutoff = phaseCopying, cutoff
	}
}

// chooseCutoff returns the best prefix to drop, and whether dropping it is worth a round.
func (e *Engine) chooseCutoff() (cutoff journal.Position, pays bool) {
	maxBytes, start, stateBytes := e.options.MaxStoreBytes, e.compaction.start, e.usage.stateBytes
	room := max(maxBytes-e.storeBytes(), maxBytes/8) / 2
	var bestGain int64
	var longest journal.Position
	for boundary, liveBytes := range e.records.Prefixes(e.commits.committed) {
		if liveBytes > room {
			break
		}
		longest = boundary
		// A copy pays if it frees at least as much again.
		if gain := int64(boundary) - int64(start) - 2*liveBytes; gain > bestGain {
			cutoff, bestGain = boundary, gain
		}
	}
	if bestGain >= max(min(maxIdleBytes, maxBytes/8), 2*stateBytes) {
		return cutoff, true
	}
	// A store that is about to refuse takes any gain. It also works its way through a live prefix
	// to the dead bytes behind it, if those outweigh the checkpoints of the rounds on the way.
	deadBytes := e.storeBytes() - e.records.LiveBytes - stateBytes
	if e.storeBytes() > maxBytes/8*5 {
		if bestGain >= stateBytes+maxBytes/32 {
			return cutoff, true
		}
		if longest > start && deadBytes >= maxBytes/8+4*stateBytes {
			return longest, true
		}
	}
	return cutoff, false
}

func (e *Engine) copyForward() error {
	old := e.nextToCopy()
	stored := make([][]byte, len(old))
	for i, record := range old {
		var err error
		// Only this goroutine changes a record's position.
		if stored[i], err = e.options.Journal.Read(record.At, int(record.Size)); err != nil {
			return fmt.Errorf("copy a message forward: %w", err)
		}
	}
	e.lock()
	defer e.unlock()
	c := &e.compaction
	for i, record := range old {
		if record.Live() {
			c.moves = append(c.moves, move{record, e.write().Copy(stored[i])})
		}
	}
	if len(old) == 0 {
		c.phase, c.checkpoint = phaseStating, e.beginCheckpoint()
	}
	return nil
}

// nextToCopy points the records of the last step to their copies, and returns the next ones.
func (e *Engine) nextToCopy() []*records.Record {
	e.lock()
	defer e.unlock()
	c := &e.compaction
	for _, m := range c.moves {
		if m.record.Live() {
			e.records.Move(m.record, m.to)
		}
	}
	c.moves = nil
	return e.records.Below(c.cutoff, stepBytes)
}

func (e *Engine) endCompaction() error {
	c := &e.compaction
	e.lock()
	reads := e.commits.coldReads
	e.commits.coldReads = new(sync.WaitGroup)
	e.unlock()
	reads.Wait()

	if err := e.options.Journal.Checkpoint(c.checkpoint.from, c.cutoff); err != nil {
		return fmt.Errorf("end a checkpoint: %w", err)
	}
	e.lock()
	defer e.unlock()
	e.records.Trim(c.cutoff)
	c.start, c.replayFrom, c.phase = max(c.start, c.cutoff), c.checkpoint.from, phaseIdle
	e.note(e.options.Log.Debug().Int64("store_bytes", e.storeBytes()).Int64("live_bytes", e.records.LiveBytes), "compacted the journal")
	return nil
}
