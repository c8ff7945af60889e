package journal

import (
	"errors"
	"fmt"
	"slices"
	"sort"
	"sync"
)

const (
	// cachedRuns is the number of fetches that are kept for the reads that follow.
	cachedRuns = 16
	// aheadBytes is how much is fetched at once for a reader that goes from one record to the next.
	// A round trip costs as much as 50 KiB, and a quiet gateway's records hold one message each.
	aheadBytes = 256 << 10
)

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
	slicer Slicer // nil if the stream is none

	mu     sync.Mutex
	spans  index
	recent [cachedRuns]run
	next   int // the slot of recent to fill next
}

func newReader(stream Stream) *reader {
	slicer, _ := stream.(Slicer)
	return &reader{stream: stream, slicer: slicer}
}

func (r *reader) read(at Position, size int) ([]byte, error) {
	var data []byte
	for len(data) < size {
		piece, err := r.readSome(at+Position(len(data)), size-len(data))
		if err != nil {
			return nil, err
		} else if data == nil && len(piece) >= size {
			return piece[:size], nil
		}
		data = append(slices.Grow(data, size-len(data)), piece[:min(len(piece), size-len(data))]...)
	}
	return data, nil
}

// readSome returns bytes of one record from a position on, with all of size that the record has.
func (r *reader) readSome(at Position, size int) (_ []byte, err error) {
	p, below, above := r.bracket(at)
	if p == nil && above.pages != nil && above.start <= at && at < above.end {
		if piece := above.slice(r.slicer, at, size); piece != nil {
			return piece, nil
		}
	}
	if p == nil {
		if p, err = r.search(at, below, above); err != nil {
			return nil, err
		}
	}
	if at < p.start || at >= p.end() {
		return nil, damaged("no record holds position %d", at)
	}
	return p.data[at-p.start:], nil
}

// seek returns the first record that ends after a position, or else the last record.
func (r *reader) seek(at Position) (*part, error) {
	cached, below, above := r.bracket(at)
	if cached != nil {
		return cached, nil
	}
	return r.search(at, below, above)
}

// search is seek for a record that is above, or lies between below and above.
func (r *reader) search(at Position, below, above span) (*part, error) {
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
			above = span{start: p.start, end: p.end(), sequence: guess}
		}
	}
	found, err := r.load(above.sequence)
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

// bracket returns the record that seek looks for if it is cached, or else the known ones around it.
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
	below, above = r.spans.around(at)
	return nil, below, above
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
	for _, p := range found {
		if r.slicer != nil && len(p.data) >= minSlicedBytes {
			r.learn(span{p.start, p.end(), p.sequence, pagesOf(p)})
		}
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
	r.learn(found[0].span())
	r.learn(found[len(found)-1].span())
	return found, nil
}

// learn adds a record that has been read to the index, unless it has been trimmed meanwhile.
func (r *reader) learn(s span) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.spans) > 0 && s.sequence >= r.spans[0].sequence {
		r.spans.add(s)
	}
}

func (r *reader) appended(s span) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.spans.add(s)
}

// trimmed forgets the records before first.
func (r *reader) trimmed(first *part) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.spans.trim(first.span())
	clear(r.recent[:])
}
