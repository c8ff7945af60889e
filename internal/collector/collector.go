// Package collector paces Go's garbage collector for a gateway. By default it lets the heap double
// between collections. A gateway's live heap is either tiny, so that it would collect all the time, or
// mostly the index of a backlog, which doubling wastes memory on.
package collector

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// leastGarbageBytes is how much garbage may always gather between collections.
	leastGarbageBytes = 40 << 20
	// leastPercent is the garbage that may gather beside a large live heap.
	leastPercent = 30
	// mostPercent keeps Go's least heap, which is 4 MiB at 100%, within leastGarbageBytes.
	mostPercent = 100 * leastGarbageBytes / (4 << 20)
)

// Pace adjusts the collector after each collection, for the rest of the process's life. It does
// nothing if the operator has set GOGC.
func Pace() {
	if os.Getenv("GOGC") == "" {
		adjust(100)
	}
}

// adjust runs again when the next collection has found its sentinel unreachable.
func adjust(percent int) {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	metrics.Read(sample)
	// A change stops the world for a moment, so a small one is not worth making.
	if wanted := percentFor(sample[0].Value.Uint64() + sample[1].Value.Uint64()); 8*max(wanted-percent, percent-wanted) > percent {
		percent = wanted
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*int), adjust, percent)
}

func percentFor(liveBytes uint64) int {
	return int(min(max(100*leastGarbageBytes/max(liveBytes, 1), leastPercent), mostPercent))
}
