// Package collector paces Go's garbage collector for a gateway. By default it lets the heap double
// between collections. With a tiny heap it would then collect all the time, and with one that is mostly
// bodies and buffers, which cost nothing to scan, it would waste memory.
package collector

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

const (
	// leastGarbageBytes is how much garbage may always gather between collections.
	leastGarbageBytes = 40 << 20
	// leastPercent is the garbage that may gather beside a large live heap.
	leastPercent = 30
	// scannedPercent is the garbage that may gather beside what holds pointers, such as the index of a
	// backlog. A collection's cost follows that, so each byte of garbage then costs the same at any size.
	scannedPercent = 125
	// mostPercent keeps Go's least heap, which is 4 MiB at 100%, within leastGarbageBytes.
	mostPercent = 100 * leastGarbageBytes / (4 << 20)
)

// pace is the heap that more than the least garbage must not take the process beyond.
type pace struct{ roomBytes uint64 }

// Pace adjusts the collector after each collection, for the rest of the process's life. Speed is
// bought with memory only up to roomBytes, or if that is zero, most of the machine's. It does nothing
// if the operator has set GOGC.
func Pace(roomBytes uint64) {
	if total, err := memlimit.FromSystem(); err == nil && roomBytes == 0 {
		roomBytes = total / 4 * 3
	}
	if os.Getenv("GOGC") == "" {
		pace{roomBytes}.adjust(100)
	}
}

// adjust runs again when the next collection has found its sentinel unreachable.
func (p pace) adjust(percent int) {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(sample)
	wanted := p.percentFor(sample[0].Value.Uint64()+sample[1].Value.Uint64(), sample[2].Value.Uint64())
	// A change stops the world for a moment, so a small one is not worth making.
	if 8*max(wanted-percent, percent-wanted) > percent {
		percent = wanted
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*int), p.adjust, percent)
}

func (p pace) percentFor(liveBytes, scannedBytes uint64) int {
	worthBytes := min(scannedBytes/100*scannedPercent, liveBytes, p.roomBytes-min(p.roomBytes, liveBytes))
	return int(min(max(100*max(leastGarbageBytes, worthBytes)/max(liveBytes, 1), leastPercent), mostPercent))
}
