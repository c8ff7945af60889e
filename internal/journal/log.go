package journal

import (
	"bytes"
	"errors"
	"fmt"
)

// appendAttempts bounds the tries of one record whose outcome stays unknown.
const appendAttempts = 3

// Log is an open journal. Read may be called from any goroutine, and the other methods from one
// at a time. After an error from Commit or Checkpoint it must be opened again.
type Log struct {
	stream  Stream
	witness Witness
	reader  *reader

	last    header // of the last record
	lastSeq Sequence
	start   Position
	end     Position
	record  []byte // reused between appends
	serving bool   // the epoch record is stored

	// LostBytes is the size of the torn write that the stream dropped when it started.
	LostBytes uint64
}

// Incarnation returns the random number that the log was given when it was made.
func (l *Log) Incarnation() uint32 { return l.last.incarnation }

// Adopt has a log that is still empty carry on the message ids of another.
func (l *Log) Adopt(incarnation uint32) error {
	if l.last.ordinal > 0 {
		return errors.New("the journal is not empty")
	}
	l.last.incarnation = incarnation
	return nil
}

// Bounds returns the first position that is kept, the one at which replay starts, and the one
// after the last.
func (l *Log) Bounds() (start, replayFrom, end Position) { return l.start, l.last.replayFrom, l.end }

// Read returns size committed bytes. The caller must not change them.
func (l *Log) Read(at Position, size int) ([]byte, error) { return l.reader.read(at, size) }

// Commit stores data at a position, all or nothing, and returns once it is durable.
func (l *Log) Commit(at Position, data []byte) error {
	if at < l.end {
		return fmt.Errorf("a commit at %d would overwrite the log, which ends at %d", at, l.end)
	}
	before := l.last.ordinal
	partBytes := l.stream.MaxRecordBytes() - maxHeaderBytes - len(l.last.identity.Cluster)
	p := part{header: l.last}
	p.commit, p.predecessor = l.last.commit+1, l.last.lastWhole()
	p.count = max(1, (len(data)+partBytes-1)/partBytes)
	var begun []appending
	maxAppending := 1
	if _, exclusive := l.stream.(Exclusive); exclusive {
		maxAppending = 2 // one part travels while the one before it is written to disk
	}
	for p.index = 0; p.index < p.count; p.index++ {
		offset := p.index * partBytes
		p.ordinal++
		p.start, p.data = at+Position(offset), data[offset:min(len(data), offset+partBytes)]
		begun = append(begun, l.begin(p, l.lastSeq+Sequence(len(begun))))
		for len(begun) == maxAppending || len(begun) > 0 && p.endsCommit() {
			if err := l.finish(&begun[0]); err != nil {
				for _, later := range begun[1:] {
					_, _ = later.outcome() // the log must be opened again, and that finds out
				}
				return err
			}
			begun = begun[1:]
		}
	}
	// The witness vouches for all but this commit, whose loss looks just like a torn write.
	return l.witness.Note(before)
}

// appending is a record that is on its way to the stream.
type appending struct {
	part
	outcome Outcome
}

func (l *Log) begin(p part, after Sequence) appending {
	l.record = p.append(l.record[:0])
	return appending{p, l.stream.Append(after, l.record)}
}

// finish is for the oldest record on its way. One that was sent behind another may have met a stream
// that was not ready for it, so it is tried again whatever has gone wrong.
func (l *Log) finish(a *appending) error {
	sequence, err := a.outcome()
	if err != nil && a.index > 0 {
		err = ErrUnknownOutcome
	}
	for attempt := 1; errors.Is(err, ErrUnknownOutcome) && attempt < appendAttempts; attempt++ {
		sequence, err = l.begin(a.part, l.lastSeq).outcome()
	}
	if errors.Is(err, ErrConflict) {
		sequence, err = l.resolveConflict(a.append(l.record[:0]))
	}
	if err != nil {
		return fmt.Errorf("commit %d: %w", a.commit, err)
	}
	l.last, l.lastSeq, l.end = a.header, sequence, a.end()
	l.reader.appended(span{start: a.start, end: a.end(), sequence: sequence})
	return nil
}

// resolveConflict finds out who wrote the record that was in the way: an earlier try, or a rival.
func (l *Log) resolveConflict(own []byte) (Sequence, error) {
	// Two new writers would write the same epoch record, so finding it proves nothing.
	if !l.serving {
		return 0, ErrConflict
	}
	found, err := l.stream.Read(l.lastSeq+1, 0)
	if err != nil {
		return 0, fmt.Errorf("%w, and it cannot be read: %w", ErrConflict, err)
	}
	sequence, record := found[0].Sequence, found[0].Data
	if bytes.Equal(record, own) {
		return sequence, nil
	}
	if rival, err := parsePart(sequence, record); err == nil && rival.epoch > l.last.epoch {
		return 0, ErrFenced
	}
	return 0, ErrConflict
}

// Seal stores an empty commit, so that damage to the one before it cannot pass for a torn write.
func (l *Log) Seal() error { return l.Commit(l.end, nil) }

// Checkpoint records that replay starts at replayFrom, which is the position of a commit, and
// drops the records that lie wholly below keepFrom.
func (l *Log) Checkpoint(replayFrom, keepFrom Position) error {
	keep, err := l.reader.seek(min(keepFrom, replayFrom))
	if err != nil {
		return err
	}
	l.last.replayFrom, l.last.keepOrdinal = replayFrom, keep.ordinal
	// The second seal has the witness vouch for the end record before anything depends on it.
	for range 2 {
		if err := l.Seal(); err != nil {
			return err
		}
	}
	l.start = keep.start
	l.reader.trimmed(keep)
	if err := l.stream.Purge(keep.sequence); err != nil {
		return fmt.Errorf("drop old records: %w", err)
	}
	return nil
}
