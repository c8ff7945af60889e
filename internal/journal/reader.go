package journal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"
)

const (
	// maxSpans bounds the index. A position that it does not hold is found by bisection.
	maxSpans = 1 << 16
	// cachedParts is the number of records kept for the reads that follow.
	cachedParts = 16
)

// span says which record holds the positions from start up to end.
type span struct {
	start, end Position
	sequence   Sequence
}

// reader finds committed bytes by their position.
type reader struct {
	stream Stream

	mu     sync.Mutex
	spans  []span // some of the records, in order; always the first and the last
	recent [cachedParts]*part
	next   int // the slot of recent to fill next
}

func newReader(stream Stream) *reader { return &reader{stream: stream} }

func (r *reader) read(at Position, size int) ([]byte, error) {
	var data []byte
	for len(data) < size {
		from := at + Position(len(data))
		p, err := r.seek(from)
		if err != nil {
			return nil, err
		}
		if from < p.start || from >= p.end() {
			return nil, damaged("no record holds position %d", from)
		}
		piece := p.data[from-p.start:]
		if data == nil && len(piece) >= size {
			return piece[:size], nil
		}
		data = append(slices.Grow(data, size-len(data)), piece[:min(len(piece), size-len(data))]...)
	}
	return data, nil
}

// seek returns the first record that ends after a position, or else the last record.
func (r *reader) seek(at Position) (*part, error) {
	cached, low, high := r.bracket(at)
	if cached != nil {
		return cached, nil
	}
	// Reads mostly run forwards, so the first guess is the record after a known one.
	for guess := low; low < high; guess = low + (high-low)/2 {
		p, err := r.fetch(guess)
		switch {
		case err != nil:
			return nil, err
		case p.end() <= at:
			low = p.sequence + 1
		case p.start <= at:
			return p, nil
		default:
			high = guess
		}
	}
	return r.fetch(high)
}

// bracket returns the record that seek looks for if it is cached, or else sequences around it.
func (r *reader) bracket(at Position) (cached *part, low, high Sequence) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.recent {
		if p != nil && p.start <= at && at < p.end() {
			return p, 0, 0
		}
	}
	i := sort.Search(len(r.spans)-1, func(i int) bool { return r.spans[i].end > at })
	high = r.spans[i].sequence
	if i == 0 || r.spans[i].start <= at && at < r.spans[i].end {
		return nil, high, high
	}
	return nil, r.spans[i-1].sequence + 1, high
}

// fetch reads the first record at or after a sequence.
func (r *reader) fetch(from Sequence) (*part, error) {
	sequence, record, err := r.stream.Next(from)
	if errors.Is(err, ErrNoRecord) {
		return nil, fmt.Errorf("%w: nothing is left from sequence %d on: %w", ErrDamaged, from, err)
	} else if err != nil {
		return nil, fmt.Errorf("read the journal: %w", err)
	}
	p, err := parsePart(sequence, record)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recent[r.next], r.next = p, (r.next+1)%cachedParts
	if len(r.spans) > 0 && sequence > r.spans[0].sequence {
		r.index(span{p.start, p.end(), sequence})
	}
	return p, nil
}

func (r *reader) appended(s span) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.index(s)
}

func (r *reader) index(s span) {
	if len(r.spans) >= maxSpans {
		last := r.spans[len(r.spans)-1]
		for i := range maxSpans / 2 {
			r.spans[i] = r.spans[2*i]
		}
		r.spans = append(r.spans[:maxSpans/2], last)
	}
	i, found := slices.BinarySearchFunc(r.spans, s.sequence, func(known span, sequence Sequence) int {
		return cmp.Compare(known.sequence, sequence)
	})
	if !found {
		r.spans = slices.Insert(r.spans, i, s)
	}
}

// trimmed forgets the records before first.
func (r *reader) trimmed(first *part) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.index(span{first.start, first.end(), first.sequence})
	r.spans = slices.DeleteFunc(r.spans, func(s span) bool { return s.sequence < first.sequence })
	clear(r.recent[:])
}
