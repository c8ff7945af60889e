package bench

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestQuantilesAreJustAboveThoseOfASortedList(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		var halves [2]histogram
		all := make([]time.Duration, 1+random.IntN(2000))
		for i := range all {
			all[i] = time.Duration(random.Int64() >> random.IntN(64))
			halves[i%2].add(all[i])
		}
		halves[0].take(&halves[1])
		slices.Sort(all)
		for _, share := range []float64{0.001, 0.5, 0.9, 0.99, 1} {
			got, want := halves[0].quantile(share), all[int(math.Ceil(share*float64(len(all))))-1]
			if got < want || got-want > want/128 || share == 1 && got != want {
				t.Fatalf("seed %d: quantile %v is %d, want %d", seed, share, got, want)
			}
		}
	}
}

func TestHistogramTakesAnyDuration(t *testing.T) {
	var h histogram
	if got := h.quantile(0.5); got != 0 {
		t.Errorf("the median of nothing is %v", got)
	}
	h.add(math.MinInt64)
	h.add(math.MaxInt64)
	if low, high := h.quantile(0.5), h.quantile(1); low != 0 || high != math.MaxInt64 {
		t.Errorf("got %d and %d", low, high)
	}
}
