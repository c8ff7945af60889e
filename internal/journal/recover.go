package journal

import (
	"errors"
	"fmt"
	"math/rand/v2"
)

// Open checks the ends of the log in stream. The log can be written only after Fence.
func Open(stream Stream, witness Witness, identity Identity) (*Log, error) {
	state, err := stream.State()
	if err != nil {
		return nil, fmt.Errorf("read the journal's state: %w", err)
	}
	seen, err := witness.Seen()
	if err != nil {
		return nil, err
	}
	l := &Log{stream: stream, witness: witness, reader: newReader(stream), lastSeq: state.Last, LostBytes: state.LostBytes}
	if state.Records == 0 {
		l.last = header{identity: identity, incarnation: rand.Uint32(), count: 1, keepOrdinal: 1}
	} else if err := l.checkEnds(state, identity); err != nil {
		return nil, err
	}
	if l.last.ordinal < seen {
		return nil, &TailError{Have: l.last.ordinal, Had: seen}
	}
	return l, nil
}

// TailError says that the log has lost committed records at its end. What is left is whole.
type TailError struct{ Have, Had uint64 }

func (e *TailError) Error() string {
	return fmt.Sprintf("%v: it ends at record %d, but had at least %d", ErrDamaged, e.Have, e.Had)
}

func (e *TailError) Unwrap() error { return ErrDamaged }

func (l *Log) checkEnds(state StreamState, identity Identity) error {
	first, err := l.reader.fetch(state.First)
	if err != nil {
		return err
	}
	last, err := l.lastPart(first, state.Last)
	if err != nil {
		return err
	}
	switch {
	case last.identity != identity:
		return fmt.Errorf("%w: it was made for %+v, and this is %+v", ErrMismatch, last.identity, identity)
	case first.ordinal > last.keepOrdinal:
		return damaged("it starts at record %d, but needs record %d", first.ordinal, last.keepOrdinal)
	case last.ordinal-first.ordinal+1 != state.Records:
		return damaged("it has %d of the records %d to %d", state.Records, first.ordinal, last.ordinal)
	}
	l.last, l.start, l.end = last.header, first.start, last.end()
	l.reader.appended(span{first.start, first.end(), first.sequence})
	l.reader.appended(span{last.start, last.end(), last.sequence})
	return nil
}

// lastPart finds the last record. A stream that has dropped a torn write may still count it.
func (l *Log) lastPart(first *part, from Sequence) (*part, error) {
	for sequence := from; sequence > first.sequence; sequence-- {
		if p, err := l.reader.fetch(sequence); !errors.Is(err, ErrNoRecord) {
			return p, err
		}
	}
	return first, nil
}

// Replay passes each whole commit since the last checkpoint began to apply, which must not keep
// the bytes.
func (l *Log) Replay(apply func(at Position, data []byte) error) error {
	return l.scan(l.last.replayFrom, apply)
}

// Fence stores a new epoch record, which stops any earlier writer.
func (l *Log) Fence() error {
	previous := l.last
	epochRecord := part{header: previous}
	epochRecord.epoch++
	epochRecord.ordinal++
	epochRecord.commit, epochRecord.predecessor = previous.commit+1, previous.lastWhole()
	epochRecord.index, epochRecord.count, epochRecord.start = 0, 1, l.end
	if err := l.append(&epochRecord); err != nil {
		return err
	}
	l.serving = true
	return l.witness.Note(previous.ordinal)
}

// Verify reads the whole log, and returns the number of its whole commits.
func (l *Log) Verify() (commits int, err error) {
	err = l.scan(0, func(Position, []byte) error {
		commits++
		return nil
	})
	return commits, err
}

// scan checks that the records from a position on are continuous, and applies the whole commits.
func (l *Log) scan(from Position, apply func(Position, []byte) error) error {
	if l.last.ordinal == 0 {
		return nil
	}
	p, err := l.scanStart(from)
	if err != nil {
		return err
	}
	var commit []byte
	var gathering bool // false while the scan is in a commit that began before it
	for {
		if p.index == 0 {
			commit, gathering = commit[:0], true
		}
		commit = append(commit, p.data...)
		if p.endsCommit() && gathering && len(commit) > 0 {
			if err := apply(p.end()-Position(len(commit)), commit); err != nil {
				return damaged("commit %d: %v", p.commit, err)
			}
		}
		if p.ordinal >= l.last.ordinal {
			return nil
		}
		next, err := l.reader.fetch(p.sequence + 1)
		if err != nil {
			return err
		}
		if err := next.follows(p); err != nil {
			return err
		}
		p = next
	}
}

// scanStart makes sure of the first record, since a stream may pass over one that it cannot read.
func (l *Log) scanStart(from Position) (*part, error) {
	if from == 0 {
		return l.reader.fetch(1) // checkEnds has seen to this one
	}
	p, err := l.reader.seek(from)
	if err == nil && p.start != from {
		return nil, damaged("the checkpoint at position %d is gone", from)
	}
	return p, err
}
