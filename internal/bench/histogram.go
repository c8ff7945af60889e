package bench

import (
	"math"
	"math/bits"
	"time"
)

// Each doubling of a duration has 1<<precisionBits buckets, so a quantile is at most 1/128 too high.
const precisionBits = 7

// histogram counts durations in a fixed space.
type histogram struct {
	buckets [(64 - precisionBits) << precisionBits]uint64
	// end is one past the last bucket in use.
	end     int
	count   uint64
	longest time.Duration
}

func (h *histogram) add(d time.Duration) {
	d = max(d, 0)
	shift := max(bits.Len64(uint64(d))-precisionBits-1, 0)
	bucket := shift<<precisionBits + int(d>>shift)
	h.buckets[bucket]++
	h.end = max(h.end, bucket+1)
	h.count++
	h.longest = max(h.longest, d)
}

// take moves all of other's counts to h.
func (h *histogram) take(other *histogram) {
	for i, count := range other.buckets[:other.end] {
		if count > 0 { // pages that are never written take no memory
			h.buckets[i] += count
			other.buckets[i] = 0
		}
	}
	h.end, h.count, h.longest = max(h.end, other.end), h.count+other.count, max(h.longest, other.longest)
	other.end, other.count, other.longest = 0, 0, 0
}

// quantile returns a duration that the given share of all do not exceed, or 0 if there are none.
func (h *histogram) quantile(share float64) time.Duration {
	rank := uint64(math.Ceil(share * float64(h.count)))
	var below uint64
	for i, count := range &h.buckets {
		if below += count; below >= rank {
			shift := max(i>>precisionBits-1, 0)
			return min(time.Duration(uint64(i-shift<<precisionBits+1)<<shift-1), h.longest)
		}
	}
	return h.longest
}
