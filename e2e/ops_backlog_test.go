package e2e

import (
	"strconv"
	"strings"
)

// opsBody returns a body that starts with its number, and is about that size.
func opsBody(number, size int) string { return strconv.Itoa(number) + " " + strings.Repeat("x", size) }

// opsFill leaves numbered messages for the offline session "reader", each in a commit of its own.
func opsFill(g *gateway, messages, size int) {
	g.t.Helper()
	mqttLeaveSubscribed(g.t, g, mqttLasting(mqtt5, "reader"), "a", 1)
	publisher := mqttConnect(g.t, g, mqttHello{})
	for n := range messages {
		publisher.send("a", 1, opsBody(n, size))
	}
}

// opsBacklog drains a session that is subscribed to a topic, and returns how many messages it held.
// They must be the bodies numbered from 0 on, each once.
func opsBacklog(g *gateway, clientID, topic string, size int) int {
	g.t.Helper()
	mqttConnect(g.t, g, mqttHello{}).send(topic, 1, "end")
	c := mqttResume(g.t, g, clientID)
	for count := 0; ; count++ {
		p := c.delivery()
		if c.settle(p); p.body == "end" {
			c.disconnect()
			return count
		} else if p.body != opsBody(count, size) {
			g.t.Fatalf("message %d of the backlog is %.20q, of %d bytes", count, p.body, len(p.body))
		}
	}
}

// opsApp attaches a new STOMP connection to a durable subscription.
func opsApp(g *gateway, filter string) *stompClient {
	g.t.Helper()
	return stompConnect(g.t, g, "client-id:app").subscribe("1", "/topic/"+filter, "ack:client-individual", "durable-subscription-name:all")
}
