package collector

import (
	"errors"
	"math"
	"runtime/debug"
	"testing"
)

func TestTheRuntimeIsToldOfAContainersLimit(t *testing.T) {
	for name, test := range map[string]struct {
		variable string
		err      error
		want     int64
	}{
		"in a container": {want: 200 << 20},
		"outside":        {err: errors.New("no limit"), want: math.MaxInt64},
		"GOMEMLIMIT":     {variable: "off", want: math.MaxInt64},
	} {
		t.Setenv("GOMEMLIMIT", test.variable)
		before := debug.SetMemoryLimit(math.MaxInt64)
		confine(func() (uint64, error) { return 256 << 20, test.err })
		if got := debug.SetMemoryLimit(before); got != test.want {
			t.Errorf("%s: the limit is %d", name, got)
		}
	}
}
