package records

import (
	"slices"
	"testing"

	"pontoon/internal/entry"
	"pontoon/internal/journal"
)

func TestMovingLeavesExactlyTheOthersBehind(t *testing.T) {
	const count, segmentBytes = 500, 1000
	x := NewIndex(0, segmentBytes)
	var left []*Record
	for i := range count {
		left = append(left, &Record{Ref: entry.Ref{At: journal.Position(1 + i), Size: 1}})
		x.Hold(left[i])
	}
	for i := range count {
		// Each move is to a new segment. Some of them prune the old one as well.
		x.Move(left[0], journal.Position(len(x.segments))*segmentBytes)
		x.segments, left = slices.Clip(x.segments), left[1:]
		if found, deadBelow := x.Below(segmentBytes, count); !slices.Equal(found, left) || (deadBelow == 0) != (len(left) > 0) {
			t.Fatalf("after %d moves, %d records are left, and nothing is live below %d", i+1, len(found), deadBelow)
		}
	}
	if x.LiveBytes != count {
		t.Errorf("%d bytes are live", x.LiveBytes)
	}
}
