package journal_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"pontoon/internal/journal"
	"pontoon/internal/journal/journaltest"
)

// slicing counts the bytes that are read, and can spoil those of a slice.
type slicing struct {
	*journaltest.Stream
	bytes int
	spoil func(into []byte) error
}

func (s *slicing) Read(from journal.Sequence, aheadBytes int) ([]journal.Record, error) {
	found, err := s.Stream.Read(from, aheadBytes)
	for _, record := range found {
		s.bytes += len(record.Data)
	}
	return found, err
}

func (s *slicing) ReadAt(sequence journal.Sequence, offset int, into []byte) error {
	found, err := s.Stream.Read(sequence, 0)
	if err == nil {
		s.bytes += copy(into, found[0].Data[offset:])
	}
	return errors.Join(err, s.spoil(into))
}

func TestScatteredReadsAreRightAndCostLittle(t *testing.T) {
	const reads = 2000
	for name, test := range map[string]struct {
		spoil       func([]byte) error
		maxReadSize int
	}{
		"sound slices":   {func([]byte) error { return nil }, 12 << 10},
		"failing slices": {func([]byte) error { return errors.ErrUnsupported }, 1 << 20},
		"wrong slices":   {func(into []byte) error { into[len(into)/2]++; return nil }, 1 << 20},
	} {
		t.Run(name, func(t *testing.T) {
			random, noise := rand.New(rand.NewPCG(1, 0)), rand.NewChaCha8([32]byte{})
			stream := &slicing{Stream: journaltest.New(100_000), spoil: test.spoil}
			log, _ := mustOpen(t, stream.Stream)
			var positions []journal.Position
			var contents [][]byte
			for range 400 {
				data := make([]byte, 1+random.IntN([]int{300, 250_000}[random.IntN(2)]))
				_, _ = noise.Read(data)
				at, err := commit(log, string(data))
				if err != nil {
					t.Fatal(err)
				}
				positions, contents = append(positions, at), append(contents, data)
			}
			log, err := journal.Open(stream, stream, journal.Lone) // which knows only its two ends
			if err != nil {
				t.Fatal(err)
			}
			for n := range 4 * reads {
				if n == 3*reads {
					stream.bytes = 0 // each record has been read whole by now
				}
				i := random.IntN(len(contents))
				offset := random.IntN(len(contents[i]))
				want := contents[i][offset:min(len(contents[i]), offset+1+random.IntN(5000))]
				if got, err := log.Read(positions[i]+journal.Position(offset), len(want)); err != nil || !bytes.Equal(got, want) {
					t.Fatalf("read %d is wrong: %v", n, err)
				}
			}
			if stream.bytes > reads*test.maxReadSize {
				t.Errorf("a read took %d bytes from the stream", stream.bytes/reads)
			}
		})
	}
}
