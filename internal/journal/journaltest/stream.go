// Package journaltest has a stream in memory, which tests can crash, stall and damage.
package journaltest

import (
	"bytes"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"

	"pontoon/internal/journal"
)

// ErrCrashed is the error of a stream that has used up its appends.
var ErrCrashed = errors.New("the stream has crashed")

// Stream is a journal.Stream and a journal.Witness.
type Stream struct {
	mu          sync.Mutex
	records     map[journal.Sequence][]byte
	first, last journal.Sequence
	seen        uint64
	recordBytes int
	appendsLeft int // negative is no limit
}

// New returns an empty stream whose records hold at most recordBytes.
func New(recordBytes int) *Stream {
	return &Stream{records: map[journal.Sequence][]byte{}, first: 1, recordBytes: recordBytes, appendsLeft: -1}
}

// CrashAfter lets that many appends succeed, and fails all changes after them. A negative number
// mends the stream.
func (s *Stream) CrashAfter(appends int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.appendsLeft = appends
}

// Clone returns a stream with the same records, which has not crashed.
func (s *Stream) Clone() *Stream {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &Stream{records: maps.Clone(s.records), first: s.first, last: s.last, seen: s.seen, recordBytes: s.recordBytes, appendsLeft: -1}
}

// Edit lets a test change or delete records.
func (s *Stream) Edit(edit func(records map[journal.Sequence][]byte)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit(s.records)
}

// Records implements journal.Records.
func (s *Stream) Records(visit func([]byte) error) error {
	all, _ := s.Read(0, math.MaxInt) // it fails only if there is none
	for _, record := range all {
		if err := visit(record.Data); err != nil {
			return err
		}
	}
	return nil
}

// Bytes returns the size of all records.
func (s *Stream) Bytes() (total int) {
	s.Edit(func(records map[journal.Sequence][]byte) {
		for _, record := range records {
			total += len(record)
		}
	})
	return total
}

// Append implements journal.Stream.
func (s *Stream) Append(after journal.Sequence, record []byte) journal.Outcome {
	sequence, err := s.store(after, record)
	return func() (journal.Sequence, error) { return sequence, err }
}

func (s *Stream) store(after journal.Sequence, record []byte) (journal.Sequence, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.appendsLeft == 0:
		return 0, ErrCrashed
	case after != s.last:
		return 0, journal.ErrConflict
	case len(record) > s.recordBytes:
		return 0, errors.New("the record is too large")
	}
	s.appendsLeft--
	s.last++
	s.records[s.last] = bytes.Clone(record)
	return s.last, nil
}

// Read implements journal.Stream.
func (s *Stream) Read(from journal.Sequence, aheadBytes int) (found []journal.Record, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for sequence := max(from, s.first); sequence <= s.last && (found == nil || aheadBytes > 0); sequence++ {
		if record, ok := s.records[sequence]; ok {
			found, aheadBytes = append(found, journal.Record{Sequence: sequence, Data: record}), aheadBytes-len(record)
		}
	}
	if found == nil {
		return nil, journal.ErrNoRecord
	}
	return found, nil
}

// Purge implements journal.Stream.
func (s *Stream) Purge(before journal.Sequence) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.appendsLeft == 0 {
		return ErrCrashed
	}
	for ; s.first < before; s.first++ {
		delete(s.records, s.first)
	}
	return nil
}

// State implements journal.Stream.
func (s *Stream) State() (journal.StreamState, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := journal.StreamState{Last: s.last, Records: uint64(len(s.records))}
	if state.Records > 0 {
		state.First = slices.Min(slices.Collect(maps.Keys(s.records)))
	}
	return state, nil
}

// MaxRecordBytes implements journal.Stream.
func (s *Stream) MaxRecordBytes() int { return s.recordBytes }

// Seen implements journal.Witness.
func (s *Stream) Seen() (uint64, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.seen, nil
}

// Note implements journal.Witness.
func (s *Stream) Note(records uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen = records
	return nil
}
