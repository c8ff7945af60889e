package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestBench(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	leftNothing := func(t *testing.T) {
		t.Helper()
		eventually(t, "no subscription is left", func() bool {
			return !strings.Contains(opsRun(t, opsPontoon("subs", "--admin", "http://"+g.addresses["admin"]), 0), "pontoon-bench")
		})
	}
	for _, test := range []struct {
		from, to, flags string
		copies          int
	}{
		{"mqtt", "stomp", "--qos 1 --subscribers 2", 2},
		{"stomp", "mqtt", "--qos 1 --mqtt-version 3.1.1 --size 70000 --lead 8", 1},
		{"mqtt", "mqtt", "--qos 2 --rate 1000", 1},
		{"stomp", "stomp", "--qos 0 --size 16", 1},
		{"mqtt", "stomp", "--queue --subscribers 2", 1},
	} {
		t.Run(test.from+" to "+test.to+" "+test.flags, func(t *testing.T) {
			args := []string{"bench", opsURL(g, test.from), opsURL(g, test.to), "--json", "--publishers", "2", "--duration", "200ms"}
			output := opsRun(t, opsPontoon(append(args, strings.Fields(test.flags)...)...), 0, "latency_ms")
			result := decodeObject(t, output[strings.Index(output, "{"):])
			if result.number("delivered") != test.copies*result.number("published") ||
				result.number("lost")+result.number("duplicated")+result.number("out_of_order") != 0 {
				t.Errorf("the counts do not add up: %s", output)
			}
			leftNothing(t)
		})
	}
	t.Run("interrupted", func(t *testing.T) {
		bench := spawn(t, opsPontoon("bench", opsURL(g, "mqtt"), opsURL(g, "stomp"), "--rate", "100", "--duration", "1h"))
		bench.awaitOutput(t, " delivered\n")
		opsCheck(t, bench.Process.Signal(os.Interrupt))
		opsExits(t, bench, 0, "out of order:")
		leftNothing(t)
	})
	t.Run("bad arguments", func(t *testing.T) {
		opsRun(t, opsPontoon("bench"), 1, "usage: pontoon bench PUBLISH_URL [SUBSCRIBE_URL]")
		opsRun(t, opsPontoon("bench", opsURL(g, "mqtt"), "--size", "15"), 1, "--size must be from 16")
	})
}
