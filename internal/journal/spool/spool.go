// Package spool keeps a journal in a temporary file, for a command that works on a copy.
package spool

import (
	"errors"
	"fmt"
	"os"
	"sync"

	"pontoon/internal/journal"
)

const maxRecordBytes = 1 << 20

// Stream is a journal.Stream and a journal.Witness. Nothing in it is durable, and it never shrinks.
type Stream struct {
	file *os.File

	mu sync.Mutex
	// ends has the offset after each record, by its sequence.
	ends []int64
}

// New makes one in the first of the folders that takes a file.
func New(folders ...string) (*Stream, error) {
	var problems []error
	for _, folder := range folders {
		file, err := os.CreateTemp(folder, ".pontoon-*.spool")
		if err == nil {
			_ = os.Remove(file.Name()) // so that a kill leaves nothing; where that is refused, Close does it
			return &Stream{file: file, ends: []int64{0}}, nil
		}
		problems = append(problems, err)
	}
	return nil, fmt.Errorf("cannot make a temporary file; set TMPDIR to a folder with room for the store: %w", errors.Join(problems...))
}

// Close deletes the file.
func (s *Stream) Close() {
	_ = s.file.Close()           // nothing in it is wanted
	_ = os.Remove(s.file.Name()) // it is mostly gone already
}

// Add stores a record after the last.
func (s *Stream) Add(record []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.file.Write(record); err != nil {
		return fmt.Errorf("write a temporary copy of the store: %w", err)
	}
	s.ends = append(s.ends, s.ends[len(s.ends)-1]+int64(len(record)))
	return nil
}

// Append implements journal.Stream, for the only writer.
func (s *Stream) Append(after journal.Sequence, record []byte) journal.Outcome {
	err := s.Add(record)
	return func() (journal.Sequence, error) { return after + 1, err }
}

// Read implements journal.Stream.
func (s *Stream) Read(from journal.Sequence, aheadBytes int) (records []journal.Record, err error) {
	s.mu.Lock()
	ends := s.ends
	s.mu.Unlock()
	first := max(int(from), 1)
	if first >= len(ends) {
		return nil, journal.ErrNoRecord
	}
	start, last := ends[first-1], first
	for last+1 < len(ends) && ends[last]-start < int64(aheadBytes) {
		last++
	}
	data := make([]byte, ends[last]-start)
	if _, err := s.file.ReadAt(data, start); err != nil {
		return nil, err
	}
	for i := first; i <= last; i++ {
		records = append(records, journal.Record{Sequence: journal.Sequence(i), Data: data[ends[i-1]-start : ends[i]-start]})
	}
	return records, nil
}

// State implements journal.Stream.
func (s *Stream) State() (journal.StreamState, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := len(s.ends) - 1
	return journal.StreamState{First: 1, Last: journal.Sequence(count), Records: uint64(count)}, nil
}

// Purge implements journal.Stream.
func (*Stream) Purge(journal.Sequence) error { return nil }

// MaxRecordBytes implements journal.Stream.
func (*Stream) MaxRecordBytes() int { return maxRecordBytes }

// Seen implements journal.Witness.
func (*Stream) Seen() (uint64, error) { return 0, nil }

// Note implements journal.Witness.
func (*Stream) Note(uint64) error { return nil }
