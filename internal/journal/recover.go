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
		return nil, damaged("it ends at record %d, but had at least %d", l.last.ordinal, seen)
	}
	return l, nil
}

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
	l.reader.appended(first.span())
	l.reader.appended(last.span())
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

// Fence stores a new epoch record, which stops any earlier writer. It returns ErrConflict if anything
// has been written since Open, and the log may then be opened again.
func (l *Log) Fence() error {
	previous := l.last
	epochRecord := part{header: previous}
	epochRecord.epoch++
	epochRecord.ordinal++
	epochRecord.commit, epochRecord.predecessor = previous.commit+1, previous.lastWhole()
	epochRecord.index, epochRecord.count, epochRecord.start = 0, 1, l.end
	record := l.begin(epochRecord, l.lastSeq)
	if err := l.finish(&record); err != nil {
		return err
	}
	l.serving = true
	return l.witness.Note(previous.ordinal)
}
