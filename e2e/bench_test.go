package e2e

import (
	"os"
	"strconv"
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
		{"mqtt", "stomp", "--properties 3 --topics 50 --wildcards 120", 1},
		{"stomp", "mqtt", "--properties 3 --topics 50 --wildcards 10001", 1},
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
	for _, protocol := range []string{"mqtt", "stomp"} {
		t.Run("sessions over "+protocol, func(t *testing.T) {
			opsRun(t, opsPontoon("bench", opsURL(g, protocol), "--sessions", "20", "--pid", strconv.Itoa(g.Process.Pid)), 0,
				" 20 (", "KiB for each connection")
			leftNothing(t)
		})
	}
	t.Run("properties reach a subscriber", func(t *testing.T) {
		watcher := stompConnect(t, g).subscribe("all", "/topic/pontoon-bench/#")
		for _, protocol := range []string{"mqtt", "stomp"} {
			opsRun(t, opsPontoon("bench", opsURL(g, protocol), "--properties", "2", "--publishers", "1", "--rate", "1", "--duration", "900ms"), 0)
			watcher.expect("MESSAGE").has(t, "property1:value-0000000001", "property2", "content-type:application/octet-stream",
				"correlation-id:0123456789abcdef")
		}
		watcher.call("UNSUBSCRIBE", "", "id:all")
	})
	t.Run("interrupted", func(t *testing.T) {
		bench := spawn(t, opsPontoon("bench", opsURL(g, "mqtt"), opsURL(g, "stomp"), "--rate", "100", "--duration", "1h"))
		bench.awaitOutput(t, " delivered, p99 ")
		opsCheck(t, bench.Process.Signal(os.Interrupt))
		opsExits(t, bench, 0, "out of order:")
		leftNothing(t)
	})
	t.Run("bad arguments", func(t *testing.T) {
		opsRun(t, opsPontoon("bench"), 1, "usage: pontoon bench PUBLISH_URL [SUBSCRIBE_URL]")
		opsRun(t, opsPontoon("bench", opsURL(g, "mqtt"), "--size", "15"), 1, "--size must be from 16")
		opsRun(t, opsPontoon("bench", opsURL(g, "mqtt"), "--sessions", "5", "--rate", "9"), 1, "--rate does not go with it")
	})
}
