package collector

import (
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// outsideBytes is about what a container is charged for that the runtime does not count: the
// program's code, and files that are being written.
const outsideBytes = 24 << 20

// Confine makes the collector work harder as the process nears its container's limit. It does
// nothing outside a container, or if the operator has set GOMEMLIMIT.
func Confine() { confine(memlimit.FromCgroup) }

func confine(containerBytes func() (uint64, error)) {
	if limit, err := containerBytes(); err == nil && os.Getenv("GOMEMLIMIT") == "" {
		// An eighth is for sockets' buffers, and for what is allocated during a collection.
		debug.SetMemoryLimit(int64(limit - limit/8 - min(outsideBytes, limit/4)))
	}
}
