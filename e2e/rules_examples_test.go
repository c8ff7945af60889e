package e2e

import (
	"os"
	"strconv"
	"testing"
)

// startExample runs a file of configs with more lines at its end.
func startExample(t *testing.T, name, more string) *gateway {
	t.Helper()
	config, err := os.ReadFile("../configs/" + name)
	opsCheck(t, err)
	return startGateway(t, string(config)+more)
}

func TestTheMostStringentExample(t *testing.T) {
	t.Parallel()
	g := startExample(t, "most-stringent.yaml", "")
	t.Run("a publish that would reach nobody is an error", func(t *testing.T) {
		c := stompConnect(t, g)
		c.write("SEND", "x", "destination:/topic/nobody", "receipt:r")
		c.refused("no_subscribers")
	})
	t.Run("a message is never given up on", func(t *testing.T) {
		for attempt := range 10 {
			c := stompConnect(t, g).subscribe("s", "/queue/q", "ack:client")
			if attempt == 0 {
				c.send("/queue/q", "poison")
			}
			c.message("poison")
			c.vanish()
		}
		g.admin(t).holds("/queues/q", "poison")
	})
	t.Run("an expired message leaves a trace", func(t *testing.T) {
		stompConnect(t, g).send("/queue/brief", "x", "expiration:300")
		g.admin(t).await("/queues/brief", "expired:1")
		g.logged(t, "expired")
	})
	t.Run("QoS 0 is kept, and retained through a restart", func(t *testing.T) {
		mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, "absent"), "kept", 1)
		mqttConnect(t, g, mqttHello{}).retain("kept", 0, "QoS 0")
		mqttResume(t, g, "absent").receive("QoS 0")
	})
	g.admin(t).holds("/queues/DLQ")
	g.stop()
	g.start()
	mqttWatch(t, g, "kept", 0).receive("QoS 0")
}

func TestTheMostStringentExampleStopsATopicForAnyFullSubscriber(t *testing.T) {
	t.Parallel()
	g := startExample(t, "most-stringent.yaml", "  - {topic: a/t, max_messages: 1}\n")
	slow, bystander, c := mqttWatch(t, g, "a/t", 1), mqttWatch(t, g, "+/t", 1), mqttConnect(t, g, mqttHello{})
	c.send("a/t", 1, "fits")
	for _, s := range senders {
		if s.version != mqtt5 {
			s.publish(t, g, "a/t", s.name, true)
		}
	}
	c.write(mqttMessage{topic: "a/t", body: "over", qos: 1, id: 9}.encode(mqtt5))
	var last mqttPacket
	for p, err := c.read(); err == nil; p, err = c.read() {
		last = p
	}
	mqttEqual(t, "the last packet", []int{last.kind, last.code}, []int{mqttDISCONNECT, 0x97})
	for _, subscriber := range []*mqttClient{slow, bystander} {
		subscriber.receive("fits")
		subscriber.nothingMore(1)
	}
	g.admin(t).holds("/queues/DLQ")
}

func TestTheBestEffortExample(t *testing.T) {
	t.Parallel()
	g := startExample(t, "best-effort.yaml", "")
	t.Run("an absent subscriber loses its oldest messages", func(t *testing.T) {
		mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, "absent"), "t", 1)
		mqttConnect(t, g, mqttHello{}).pour(5001, func(i int) mqttMessage { return mqttMessage{topic: "t", body: strconv.Itoa(i + 1), qos: 1} })
		g.admin(t).get("/subscriptions/absent").has(t, "buffered:4751", "discarded:250", "rejected:0")
		mqttResume(t, g, "absent").receive("251", "252")
	})
	t.Run("a publish may reach nobody", func(t *testing.T) { stompConnect(t, g).send("/topic/nobody", "x") })
	t.Run("a failing message is dropped after two redeliveries", func(t *testing.T) {
		stompConnect(t, g).send("/queue/q", "poison")
		for range 3 {
			c := stompConnect(t, g).subscribe("s", "/queue/q", "ack:client")
			c.message("poison")
			c.vanish()
		}
		g.admin(t).await("/queues/q", "buffered:0", "discarded:1", "dead_lettered:0")
		g.logged(t, "dropped", "reason:redelivery-limit")
		mqttEqual(t, "whether there is a dead-letter queue", g.admin(t).exists("/queues/DLQ"), false)
	})
}
