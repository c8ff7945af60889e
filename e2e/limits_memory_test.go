package e2e

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// limitsTight leaves 1 MiB for each use of memory in transit, and little to borrow.
const limitsTight = "limits: {max_memory: 4MiB, connect_timeout: 1h}\n"

func TestClientsThatStallInAFrameGiveWayToOneThatDoesNot(t *testing.T) {
	t.Parallel()
	const size = 2 << 20 // only one at a time has room
	body := strings.Repeat("x", size)
	for name, stall := range map[string]func(t *testing.T, g *gateway) (wantEnded func()){
		"MQTT": func(t *testing.T, g *gateway) func() {
			c := mqttConnect(t, g, mqttHello{})
			c.write(limitsPublish("a", 0, size)[:size-1])
			return func() { c.dismissed(0x97, "limits.max_memory") }
		},
		"STOMP": func(t *testing.T, g *gateway) func() {
			c := stompConnect(t, g)
			c.raw("SEND\ndestination:/topic/a\n\n" + body)
			return func() { c.refused("limits.max_memory") }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startGateway(t, limitsTight)
			watcher, sender := mqttWatch(t, g, "a", 1), mqttConnect(t, g, mqttHello{})
			wantEnded := stall(t, g)
			// The first may get in before the gateway has read the stalled frame.
			eventually(t, "the stalled client is ended", func() bool {
				sender.send("a", 1, "small", body)
				watcher.receive("small", body)
				return strings.Contains(g.output.String(), "frame unfinished")
			})
			wantEnded()
		})
	}
}

func TestSeveralOfTheLargestMessagesPassAtOnceUnderATinyLimit(t *testing.T) {
	t.Parallel()
	const senders = 3
	l := limitsServe(t, "limits: {max_memory: 1MiB}", binary)
	publish, errs := limitsPublish("a", 1, limitsLargest), make([]error, senders)
	l.crowd(senders, func(i int) { _, errs[i] = l.talk(limitsHello()+publish, mqttCONNACK, mqttPUBACK) })
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestSubscribersThatDoNotReadAreEndedAndLoseNothing(t *testing.T) {
	t.Parallel()
	const deaf, messages = 24, 16
	g := startGateway(t, "limits: {max_memory: 2MiB}\nstore: {cache: 1}")
	var bodies []string
	for i := range messages {
		bodies = append(bodies, strconv.Itoa(i)+strings.Repeat("x", 100<<10))
	}
	for i := range deaf {
		c := mqttResume(t, g, "deaf"+strconv.Itoa(i))
		c.subscribe("a", 1)
		_ = c.conn.SetReadBuffer(64 << 10)
	}
	watcher, sender := mqttWatch(t, g, "a", 1), mqttConnect(t, g, mqttHello{})
	for _, body := range bodies {
		sender.send("a", 1, body)
		watcher.receive(body)
	}
	g.awaitOutput(t, "(limits.max_memory), and the client is not reading")
	watcher.nothingMore(1)
	for line := range strings.Lines(g.output.String()) {
		if _, rest, _ := strings.Cut(line, `"client_id":"`); strings.Contains(line, "is not reading") {
			id, _, _ := strings.Cut(rest, `"`)
			mqttResume(t, g, id).receive(bodies...)
			return
		}
	}
}

func TestSilentConnectionsGiveWayToOnesThatSpeak(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "limits: {max_memory: 1MiB, connect_timeout: 1h}")
	for range 100 {
		g.dial(t, "stomp")
		g.dial(t, "admin")
	}
	stompConnect(t, g).quiet()
	g.awaitOutput(t, "(limits.max_memory), and the client has not finished CONNECT")
	opsAnswers(g, "/healthz", 200)
}

func TestAFloodLeavesRoomForAKnownSessionAndTheStore(t *testing.T) {
	t.Parallel()
	for limit, test := range map[string]struct {
		config  string
		command []string
	}{
		"limits.max_memory": {"limits: {max_memory: 4MiB}", []string{binary}},
		"ulimit -n":         {"", []string{"sh", "-c", `ulimit -n 200 && exec "$0" "$@"`, binary}},
	} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			l := limitsServe(t, test.config, test.command...)
			g := &gateway{process: l.process, t: t, addresses: l.addresses}
			mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, "known"), "a", 1)
			sender := mqttConnect(t, g, mqttHello{})
			for i := 0; ; i++ {
				if p := mqttKnock(t, g, mqttHello{}).next(mqttCONNACK); p.code != 0 {
					mqttWantReason(t, p, 0x89, limit)
					break
				} else if i == 200 {
					t.Fatal("nobody is refused")
				}
			}
			known := mqttResume(t, g, "known")
			for range 200 {
				g.dial(t, "stomp")
			}
			body := strings.Repeat("x", 1<<20)
			for range 10 { // so that the store starts a new file
				sender.send("a", 1, body)
				known.receive(body)
			}
			opsAnswers(g, "/readyz", 200)
		})
	}
}

func TestAClientThatHoardsNamesIsEnded(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "limits: {max_memory: 8MiB}")
	long := func(i int) string { return fmt.Sprint(i, strings.Repeat("x", 60_000)) }
	c := mqttConnect(t, g, mqttHello{})
	for i := range 20 {
		c.write(mqttMessage{topic: long(i), properties: mqttProperties{{mqttAlias, i + 1}}}.encode(mqtt5))
	}
	c.dismissed(0x97, "limits.max_memory")
	for command, header := range map[string]string{"BEGIN": "transaction:", "SUBSCRIBE": "id:"} {
		s := stompConnect(t, g)
		for i := range 20 {
			s.write(command, "", header+long(i), "destination:/topic/a")
		}
		s.refused("limits.max_memory")
	}
}
