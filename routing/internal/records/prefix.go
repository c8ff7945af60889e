package records

import (
	"iter"
	"slices"

	"pontoon/internal/journal"
)

// Prefixes yields each boundary between segments up to a position, with the live bytes that start
// below it.
func (x *Index) Prefixes(upTo journal.Position) iter.Seq2[journal.Position, int64] {
	return func(yield func(journal.Position, int64) bool) {
		var liveBytes int64
		for at := x.first; at+x.segmentBytes <= upTo; at += x.segmentBytes {
			liveBytes += x.segmentAt(at).liveBytes
			if !yield(at+x.segmentBytes, liveBytes) {
				return
			}
		}
	}
}

// BoundaryAt returns the last boundary up to a position.
func (x *Index) BoundaryAt(at journal.Position) journal.Position {
	return at / x.segmentBytes * x.segmentBytes
}

// Below returns the oldest live records that start below a boundary, up to about maxBytes, and the
// highest boundary up to that one below which none is live.
func (x *Index) Below(boundary journal.Position, maxBytes int64) (found []*Record, deadBelow journal.Position) {
	deadBelow = boundary
	for at := x.first; at < boundary && maxBytes > 0; at += x.segmentBytes {
		for _, r := range x.segmentAt(at).records {
			if maxBytes > 0 && x.liveIn(at, r) {
				found, deadBelow = append(found, r), min(deadBelow, at)
				maxBytes -= int64(r.Size)
			}
		}
	}
	return found, deadBelow
}

// Trim forgets the segments below a boundary, which must hold nothing live.
func (x *Index) Trim(boundary journal.Position) {
	if boundary <= x.first {
		return
	}
	x.segmentAt(boundary)
	x.segments = slices.Delete(x.segments, 0, int((boundary-x.first)/x.segmentBytes))
	x.first, x.firstResident = boundary, max(x.firstResident, boundary)
}
