package collector

import (
	"runtime"
	"runtime/metrics"
	"testing"
)

func TestTheCollectorFollowsTheLiveHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	Pace()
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
	await("a small", func(percent uint64) bool { return percent > 400 })
}
