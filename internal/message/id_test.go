package message

import (
	"math"
	"strconv"
	"testing"
)

func TestAnIDIsTwoNumbersInBase36(t *testing.T) {
	for _, n := range []uint64{0, 1, 35, 36, 37, 36*36 - 1, 36 * 36, math.MaxUint32, 1 << CounterBits, math.MaxUint64} {
		id := ID{uint32(n), Serial(n)}
		if want := strconv.FormatUint(uint64(id.Incarnation), 36) + "-" + strconv.FormatUint(n, 36); id.String() != want {
			t.Errorf("got %s, want %s", id, want)
		}
	}
}

func BenchmarkAppendID(b *testing.B) {
	for id, text := (ID{Incarnation: 1 << 31, Serial: 1 << 24}), []byte(nil); b.Loop(); id.Serial++ {
		text = id.Append(text[:0])
	}
}
