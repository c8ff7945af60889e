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
	// cachedRuns is the number of fetches that are kept for the reads that follow.
	cachedRuns = 16
	// aheadBytes is how much is fetched at once for a reader that goes from one record to the next.
	// A round trip costs as much as 50 KiB, and a quiet gateway's records hold one message each.
	aheadBytes = 256 << 10
)

// span says which record holds the positions from start up to end.
type span struct {
	start, end Position
	sequence   Sequence
}

// run is some records in their order, and never none.
type run []*part

// find returns the first record that ends after a position, or nil.
func (r run) find(at Position) *part {
	if i := sort.Search(len(r), func(i int) bool { return r[i].end() > at }); i < len(r) {
		return r[i]
	}
	return nil
}

// reader finds committed bytes by their position.
type reader struct {
	stream Stream

	mu     sync.Mutex
	spans  []span // some of the records, in order; always the first and the last
	recent [cachedRuns]run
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
	cached, below, above := r.bracket(at)
	if cached != nil {
		return cached, nil
	}
	for try := 0; below.sequence+1 < above.sequence; try++ {
		// Positions tell about where it is. Every other guess halves the range, in case they mislead.
		share := 0.5
		if try%2 == 0 {
			share = float64(at-below.end) / float64(max(above.start, at+1)-below.end)
		}
		guess := min(below.sequence+1+Sequence(share*float64(above.sequence-below.sequence-1)), above.sequence-1)
		found, err := r.load(guess)
		if err != nil {
			return nil, err
		}
		switch p, last := found.find(at), found[len(found)-1]; {
		case p == nil:
			below = last.span()
		case p.start <= at || p != found[0]:
			return p, nil
		default:
			above = span{p.start, p.end(), guess}
		}
	}
	found, err := r.load(above.sequence)
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

// bracket returns the record that seek looks for if it is cached. Or else it is above, or lies
// between below and above.
func (r *reader) bracket(at Position) (cached *part, below, above span) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range cachedRuns {
		if found := r.recent[(r.next+cachedRuns-1-i)%cachedRuns]; found != nil && found[0].start <= at {
			if p := found.find(at); p != nil {
				return p, below, above
			}
		}
	}
	i := sort.Search(len(r.spans)-1, func(i int) bool { return r.spans[i].end > at })
	if above = r.spans[i]; i == 0 || above.start <= at {
		return nil, above, above
	}
	return nil, r.spans[i-1], above
}

// load fetches records from a sequence on, and keeps them.
func (r *reader) load(from Sequence) (run, error) {
	r.mu.Lock()
	follows := slices.ContainsFunc(r.recent[:], func(known run) bool { return known != nil && known[len(known)-1].sequence+1 == from })
	r.mu.Unlock()
	ahead := 0
	if follows {
		ahead = aheadBytes
	}
	found, err := r.fetchRun(from, ahead)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recent[r.next], r.next = found, (r.next+1)%cachedRuns
	return found, nil
}

// fetch reads the first record at or after a sequence.
func (r *reader) fetch(from Sequence) (*part, error) {
	found, err := r.fetchRun(from, 0)
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

// fetchRun stops short of a damaged record, which is an error only for one who needs it.
func (r *reader) fetchRun(from Sequence, aheadBytes int) (run, error) {
	records, err := r.stream.Read(from, aheadBytes)
	if errors.Is(err, ErrNoRecord) {
		return nil, fmt.Errorf("%w: nothing is left from sequence %d on: %w", ErrDamaged, from, err)
	} else if err != nil {
		return nil, fmt.Errorf("read the journal: %w", err)
	}
	found := make(run, 0, len(records))
	for _, record := range records {
		p, err := parsePart(record.Sequence, record.Data)
		if err != nil && len(found) == 0 {
			return nil, err
		} else if err != nil {
			break
		}
		found = append(found, p)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range []*part{found[0], found[len(found)-1]} {
		if len(r.spans) > 0 && p.sequence > r.spans[0].sequence {
			r.index(p.span())
		}
	}
	return found, nil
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
	r.index(first.span())
	r.spans = slices.DeleteFunc(r.spans, func(s span) bool { return s.sequence < first.sequence })
	clear(r.recent[:])
}
