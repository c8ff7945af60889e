//go:build unix

package bridge

import (
	"math"
	"syscall"
)

// maxDescriptors returns how many files the process may have open, or zero if that is not known.
func maxDescriptors() int64 {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return 0
	}
	return int64(min(limit.Cur, math.MaxInt32))
}
