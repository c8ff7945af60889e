package collector

import (
	"runtime"
	"runtime/metrics"
	"testing"
)

func TestTheCollectorFollowsTheLiveHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	Pace(1 << 30)
	await := func(what string, holds func(percent uint64) bool) {
		sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		for range 10_000 {
			runtime.GC()
			if metrics.Read(sample); holds(sample[0].Value.Uint64()) {
				return
			}
		}
		t.Fatalf("with %s heap, GOGC stays at %d", what, sample[0].Value.Uint64())
	}
	large := make([]byte, 200<<20)
	await("a large", func(percent uint64) bool { return percent == leastPercent })
	runtime.KeepAlive(large)
	index := make([]*int, 200<<20/8)
	await("a scanned", func(percent uint64) bool { return percent >= 85 && percent <= 115 })
	runtime.KeepAlive(index)
	await("a small", func(percent uint64) bool { return percent > 400 })
}

func TestGarbageBeyondTheLeastNeedsRoom(t *testing.T) {
	for roomMiB, want := range map[uint64]int{2000: 100, 600: 50, 400: leastPercent, 10: leastPercent} {
		if got := (pace{roomMiB << 20}).percentFor(400<<20, 400<<20); got != want {
			t.Errorf("room for %d MiB gives GOGC %d", roomMiB, got)
		}
	}
}
