package journal

import (
	"cmp"
	"slices"
	"sort"
)

const (
	// maxSpans bounds an index. A position that it does not hold is searched for.
	maxSpans = 1 << 16
	// closeBytes is how near two known records must be for those between to need no span.
	closeBytes = minSlicedBytes
)

// span says which record holds the positions from start up to end.
type span struct {
	start, end Position
	sequence   Sequence
	pages      *pages // nil unless it can be read in pieces
}

// index has some of a log's records, in order, and always the first and the last.
type index []span

// around returns the first known record that ends after a position, or else the last, and the one
// before that. They are the same if no other can lie between.
func (x index) around(at Position) (below, above span) {
	i := sort.Search(len(x)-1, func(i int) bool { return x[i].end > at })
	if i == 0 || x[i].start <= at {
		return x[i], x[i]
	}
	return x[i-1], x[i]
}

func (x *index) add(s span) {
	spans := *x
	if len(spans) >= maxSpans {
		last := spans[len(spans)-1]
		for i := range maxSpans / 2 {
			spans[i] = spans[2*i]
		}
		clear(spans[maxSpans/2:])
		spans = append(spans[:maxSpans/2], last)
	}
	i, found := slices.BinarySearchFunc(spans, s.sequence, func(known span, sequence Sequence) int { return cmp.Compare(known.sequence, sequence) })
	switch {
	case found:
		spans[i].pages = cmp.Or(s.pages, spans[i].pages)
	case i == len(spans) && i > 1 && s.start-spans[i-2].end < closeBytes:
		spans[i-1] = s
	case i == 0 || i == len(spans) || spans[i].start-spans[i-1].end >= closeBytes:
		spans = slices.Insert(spans, i, s)
	}
	*x = spans
}

// trim forgets the records before first.
func (x *index) trim(first span) {
	*x = slices.DeleteFunc(*x, func(s span) bool { return s.sequence < first.sequence })
	x.add(first)
}
