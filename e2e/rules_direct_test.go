package e2e

import (
	"net"
	"slices"
	"strings"
	"testing"
	"time"
)

var directConsumers = []consumerKind{
	{name: "mqtt", direct: true},
	{name: "mqtt-durable", direct: true, durable: true},
	{name: "stomp", direct: true, isSTOMP: true},
}

// directPlug is more than the sockets hold between the gateway and a client that does not read.
var directPlug = strings.Repeat("\xff", 8<<20)

// directStall leaves the gateway stuck in a write to each of some subscribers to the topic plug. In a cluster
// they must be on the nodes of their homes, since the way to another node holds a further 256 KiB.
func directStall(t *testing.T, g *gateway, consumers ...consumer) {
	t.Helper()
	var peeks []func(int) ([]byte, error)
	for _, c := range consumers {
		var socket *net.TCPConn
		if c.stomp != nil {
			socket, peeks = c.stomp.socket.(*net.TCPConn), append(peeks, c.stomp.reader.Peek)
		} else {
			socket, peeks = c.mqtt.conn, append(peeks, c.mqtt.input.Peek)
		}
		opsCheck(t, socket.SetReadBuffer(256<<10))
		opsCheck(t, socket.SetReadDeadline(time.Now().Add(patience)))
	}
	mqttConnect(t, g, mqttHello{}).send("plug", 0, directPlug)
	for _, peek := range peeks {
		_, err := peek(1)
		opsCheck(t, err)
	}
}

func TestADirectSubscriptionAtMaxDirectBytesFollowsTheRules(t *testing.T) {
	t.Parallel()
	const listeners = `listeners:
  - {name: mqtt, protocol: mqtt, address: "127.0.0.1:0", max_direct_bytes: 64KiB}
  - {name: stomp, protocol: stomp, address: "127.0.0.1:0", max_direct_bytes: 64KiB}
`
	ballast := strings.Repeat("x", 64<<10)
	for _, dlq := range matrixDLQs {
		t.Run("DLQ "+dlq.name, func(t *testing.T) {
			t.Parallel()
			g, rows := matrixGateway(t, dlq, directConsumers, "max_messages: 1000", listeners)
			rows = slices.DeleteFunc(rows, func(r matrixRow) bool { return r.behavior == "discard_old" })
			var stalled []consumer
			for group := range slices.Chunk(rows, len(matrixRules)) { // one connection for each kind
				filters := []string{"plug"}
				for _, row := range group {
					filters = append(filters, row.topic())
				}
				stalled = append(stalled, group[0].consumer.subscribe(t, g.atHomeOf(group[0].name()), group[0].name(), filters...))
			}
			directStall(t, g, stalled...)
			mqttConnect(t, g, mqttHello{}).send("plug", 0, ballast)
			for _, row := range rows {
				t.Run(row.name(), func(t *testing.T) {
					probe := row.probe(t, g)
					for _, s := range senders {
						probe.publish(s)
					}
					probe.finish()
				})
			}
		})
	}
}

// directEachKind runs a test for each kind of Direct subscriber to the topic t, stalled.
func directEachKind(t *testing.T, config string, test func(t *testing.T, g *gateway, c consumer, route string)) {
	for _, kind := range directConsumers {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			g := startGateway(t, config)
			c := kind.subscribe(t, g.atHomeOf("slow"), "slow", "plug", "t")
			directStall(t, g, c)
			test(t, g, c, g.admin(t).subscription("t"))
		})
	}
}

// directOverfill publishes numbered messages until a counter rises, and returns their bodies.
func directOverfill(t *testing.T, g *gateway, route, counter string, size int) (sent []string) {
	t.Helper()
	publisher := mqttConnect(t, g, mqttHello{})
	eventually(t, counter+" rises", func() bool {
		sent = append(sent, opsBody(len(sent), size))
		publisher.send("t", 1, sent[len(sent)-1])
		return g.admin(t).get(route).number(counter) > 0
	})
	return sent
}

func TestAStalledDirectSubscriptionMissesNewMessagesAtMaxMessagesAndIsTold(t *testing.T) {
	t.Parallel()
	directEachKind(t, "topics: [{topic: t, max_messages: 3, pmsgdlv: allavail}]", func(t *testing.T, g *gateway, c consumer, route string) {
		sent := directOverfill(t, g, route, "rejected", 0)
		g.admin(t).deadLetters("t")
		c.hold(t, directPlug)
		for _, body := range sent[:len(sent)-1] {
			mqttEqual(t, "the indication before the gap", c.hold(t, body).afterAGap, false)
		}
		mqttConnect(t, g, mqttHello{}).send("t", 1, "next", "later")
		mqttEqual(t, "the indication after the gap", c.hold(t, "next").afterAGap, true)
		mqttEqual(t, "the indication later", c.hold(t, "later").afterAGap, false)
	})
}

func TestAStalledDirectSubscriptionDiscardsItsOldestEvenUnderAllAndIsTold(t *testing.T) {
	t.Parallel()
	const rule = "topics: [{topic: t, max_messages_behavior: discard_old, pmsgdlv: all, usedlq: false, "
	for name, config := range map[string]string{
		"max_messages": rule + "max_messages: 3}]",
		"max_direct_bytes": rule + `}]
listeners:
  - {name: mqtt, protocol: mqtt, address: "127.0.0.1:0", max_direct_bytes: 64KiB}
  - {name: stomp, protocol: stomp, address: "127.0.0.1:0", max_direct_bytes: 64KiB}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			directEachKind(t, config, func(t *testing.T, g *gateway, c consumer, route string) {
				sent := directOverfill(t, g, route, "discarded", 20<<10)
				for range 3 {
					sent = append(sent, opsBody(len(sent), 20<<10))
					mqttConnect(t, g, mqttHello{}).send("t", 1, sent[len(sent)-1])
				}
				discarded := g.admin(t).get(route).has(t, "rejected:0", "dead_lettered:0").number("discarded")
				c.hold(t, directPlug)
				// Those that the connection had been handed are in flight, so the gap may start later.
				next, m := 0, c.next()
				for ; m.body == sent[next] && !m.afterAGap; m = c.next() {
					next++
				}
				mqttEqual(t, "the message after the gap", slices.Index(sent, m.body), next+discarded)
				mqttEqual(t, "its indication", m.afterAGap, true)
				for _, body := range sent[next+discarded+1:] {
					mqttEqual(t, "a later indication", c.hold(t, body).afterAGap, false)
				}
			})
		})
	}
}

func TestAStalledDirectSubscriptionUnderDiscardOldKeepsItsNewestMessages(t *testing.T) {
	t.Parallel()
	directEachKind(t, "topics: [{topic: t, max_messages: 3, max_messages_behavior: discard_old}]", func(t *testing.T, g *gateway, c consumer, route string) {
		publisher := mqttConnect(t, g, mqttHello{})
		publisher.send("t", 0, "1", "2", "3")
		g.admin(t).await(route, "full:true")
		publisher.send("t", 0, numbered(4, 20)...)
		if discarded := g.admin(t).get(route).number("discarded"); discarded < 14 { // the first three may be in flight
			t.Fatalf("%d of 20 were discarded, at a limit of 3", discarded)
		}
		c.hold(t, directPlug)
		for m := c.next(); m.body != "20"; m = c.next() {
			if !slices.Contains([]string{"1", "2", "3", "18", "19"}, m.body) {
				t.Fatalf("got %s, which is neither new nor was in flight", m.body)
			}
		}
	})
}
