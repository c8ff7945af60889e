package e2e

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

// deadSend publishes a message with every kind of property, and a dlq- one of its own.
func deadSend(t *testing.T, g *gateway, topic string, more ...mqttProperty) {
	t.Helper()
	c := mqttConnect(t, g, mqttHello{id: "sensor"})
	c.publish(mqttMessage{topic: topic, body: deadBody, qos: 1, properties: append(mqttProperties{
		{mqttContentType, "application/x-reading"}, {mqttResponseTopic, "answers"}, {mqttCorrelationData, "\x00\xff"},
		mqttUserProperty("tag", "a"), mqttUserProperty("tag", "b"), mqttUserProperty("dlq-reason", "forged"),
	}, more...)})
	c.disconnect()
}

var deadBody = strings.Repeat("\x00\xff", 500)

func TestADeadLetterKeepsItsMessageAndSaysWhyOnBothProtocols(t *testing.T) {
	t.Parallel()
	hour := mqttProperty{mqttMessageExpiry, 3600}
	nack := func(times int, headers ...string) func(t *testing.T, g *gateway) {
		return func(t *testing.T, g *gateway) {
			deadSend(t, g, "$queue/q", hour)
			c := stompConnect(t, g).subscribe("s", "/queue/q", "ack:client")
			for range times {
				c.answer("NACK", c.message(deadBody), headers...)
			}
		}
	}
	for _, test := range []struct {
		name, reason, destination, subscription string
		attempts                                int
		cause                                   func(t *testing.T, g *gateway)
	}{
		{"full", "full", "/topic/small", "durable.erp.d", 0, func(t *testing.T, g *gateway) {
			stompConnect(t, g).send("/topic/small", "fits")
			deadSend(t, g, "small", hour)
		}},
		{"NACK again and again", "redelivery-limit", "/queue/q", "queue.q", 3, nack(3)},
		{"requeue false", "rejected", "/queue/q", "queue.q", 1, nack(1, "requeue:false")},
		{"error PUBACK", "rejected", "/topic/t", "session.app.t", 1, func(t *testing.T, g *gateway) {
			c := mqttResume(t, g, "app")
			c.subscribe("t", 1)
			deadSend(t, g, "t", hour)
			c.write(mqttFrame(mqttPUBACK, mqttInt(c.hold(deadBody).id, 2)+"\x80"))
		}},
		{"expired", "expired", "/queue/q", "queue.q", 0, func(t *testing.T, g *gateway) {
			deadSend(t, g, "$queue/q", mqttProperty{mqttMessageExpiry, 1})
		}},
		{"no subscribers", "no-subscribers", "/topic/nobody", "", 0, func(t *testing.T, g *gateway) { deadSend(t, g, "nobody", hour) }},
		{"too large for the subscriber", "unconvertible", "/topic/t", "session.app.t", -1, func(t *testing.T, g *gateway) {
			mqttConnect(t, g, mqttLasting(mqtt5, "app", mqttProperty{mqttMaximumSize, 500})).subscribe("t", 1)
			deadSend(t, g, "t", hour)
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			g := startGateway(t, `topics:
  - {topic: "#", redelivery_limit: 2, redelivery_delay: 5ms, expiration_policy: redirect}
  - {topic: small, max_messages: 1}
  - {topic: nobody, no_subscribers: dead_letter}
subscriptions: [{client_id: erp, name: d, topic: small}]`)
			start := time.Now().UnixMilli()
			test.cause(t, g)
			g.admin(t).await("/queues/DLQ", "buffered:1")
			headers := []string{"dlq-reason:" + test.reason, "dlq-destination:" + test.destination, "dlq-publisher:sensor", "user.dlq-reason:forged"}
			if test.subscription != "" {
				headers = append(headers, "dlq-subscription:"+test.subscription)
			}
			if test.attempts >= 0 {
				headers = append(headers, "dlq-attempts:"+strconv.Itoa(test.attempts))
			}
			browse := func() stompFrame {
				return stompConnect(t, g).subscribe("s", "/queue/DLQ", "browser:true").message(deadBody, headers...).has(t,
					"destination:/queue/DLQ", "content-type:application/x-reading", "reply-to:/topic/answers", "correlation-id:base64,AP8=", "persistent:true")
			}
			f := browse()
			wantList(t, "the tags", f.all("tag"), "a", "b")
			if at, _ := strconv.ParseInt(f.get("dlq-time"), 10, 64); at < start || at > time.Now().UnixMilli() || strings.Trim(f.get("expires"), "0") != "" {
				t.Errorf("want the time of the failure, and no expiry, in %v", f.lines)
			}

			g.crash()
			headers = append(headers, "dlq-time:"+f.get("dlq-time"))
			browse().has(t, "message-id:"+f.get("message-id"))
			p := mqttWatch(t, g, "$queue/DLQ", 1).receive(deadBody)
			for _, header := range headers {
				name, value, _ := strings.Cut(header, ":")
				mqttEqual(t, name, p.user(name), value)
			}
			for id, want := range map[byte]any{mqttContentType: "application/x-reading", mqttResponseTopic: "answers", mqttCorrelationData: "\x00\xff", mqttMessageExpiry: nil} {
				mqttEqual(t, "a property", p.properties.get(id), want)
			}
			g.admin(t).await("/queues/DLQ", "buffered:0")
			if test.subscription != "" && test.reason != "full" {
				g.admin(t).holds(map[bool]string{true: "/queues/", false: "/subscriptions/"}[test.subscription == "queue.q"] + test.subscription)
			}
		})
	}
}

func TestAnErrorPubrecMakesADeadLetterAndFreesTheWindow(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	c := mqttConnect(t, g, mqttLasting(mqtt5, "app", mqttProperty{mqttReceiveMaximum, 1}))
	c.subscribe("t", 2)
	mqttConnect(t, g, mqttHello{}).send("t", 2, "1", "2")
	c.write(mqttFrame(mqttPUBREC, mqttInt(c.hold("1").id, 2)+"\x99"))
	c.receive("2")
	g.admin(t).deadLetters("t", "1")[0].has(t, "reason:rejected")
}

func TestASenderCannotForgeADeadLetter(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "queues: [{name: victim}]")
	c := stompConnect(t, g)
	c.send("/queue/DLQ", "forged", "dlq-reason:full", "dlq-subscription:queue.victim", "dlq-destination:/queue/victim")
	g.admin(t).post("/dead-letters/replay", `{"all": true}`).has(t, "replayed:0")
	g.admin(t).holds("/queues/victim")
	c.subscribe("s", "/queue/DLQ").message("forged", "dlq-reason", "dlq-subscription", "user.dlq-reason:full")
}

func TestANackedMessageComesLaterEachTimeAndThenDies(t *testing.T) {
	t.Parallel()
	const delay = 20 * time.Millisecond
	g := startGateway(t, "queues: [{name: q, redelivery_limit: 3, redelivery_delay: 20ms}]")
	c := stompConnect(t, g).subscribe("s", "/queue/q", "ack:client-individual").subscribe("dead", "/queue/DLQ")
	c.send("/queue/q", "poison")
	f := c.message("poison", "redelivered:false")
	for redelivery := range 3 {
		start := time.Now()
		c.answer("NACK", f)
		f = c.message("poison", "subscription:s", "redelivered:true", "JMSXDeliveryCount:"+strconv.Itoa(redelivery+2), "message-id:"+f.get("message-id"))
		delayHasPassed(t, start, delay<<redelivery)
	}
	c.answer("NACK", f)
	c.message("poison", "subscription:dead", "dlq-reason:redelivery-limit", "dlq-attempts:4")
	g.admin(t).get("/queues/q").has(t, "buffered:0", "dead_lettered:1", "discarded:0")
}

func TestFailedDeliveriesAreCountedThroughAKill(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "queues: [{name: q, redelivery_limit: 2, redelivery_delay: 0s}]")
	stompConnect(t, g).send("/queue/q", "poison")
	for range 3 {
		c := stompConnect(t, g).subscribe("s", "/queue/q", "ack:client")
		c.answer("NACK", c.message("poison"))
		g.crash()
	}
	g.admin(t).deadLetters("/queue/q", "poison")
}

func TestALostSTOMPConnectionCountsOnlyAgainstItsOldestMessage(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: "#", redelivery_limit: 1, redelivery_delay: 0s}]`)
	for _, destination := range []string{"/queue/q", "/topic/t"} {
		attach := func() *stompClient { return stompDurable(stompConnect(t, g), "s", destination, "ack:client") }
		attach().disconnect()
		stompConnect(t, g).sendEach(destination, "1", "2", "3")
		for _, end := range []func(*stompClient){(*stompClient).disconnect, (*stompClient).disconnect, (*stompClient).vanish, (*stompClient).vanish} {
			c := attach()
			c.messages("1", "2", "3")
			end(c)
		}
		c := attach()
		c.messages("2", "3")
		c.vanish()
		attach().messages("2", "3")
		g.admin(t).deadLetters(destination, "1")[0].has(t, "reason:redelivery-limit")
	}
}

func TestAnMQTTReconnectNeverCountsAgainstAMessage(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: "#", redelivery_limit: 0, redelivery_delay: 0s}]`)
	for source, target := range map[string]string{"t": "t", "$queue/q": "$queue/q", "$share/g/s": "s"} {
		mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, source), source, 1)
		mqttConnect(t, g, mqttHello{}).send(target, 1, "1")
		for range 3 {
			c := mqttResume(t, g, source)
			c.hold("1")
			c.vanish()
		}
		mqttResume(t, g, source).receive("1")
	}
	g.admin(t).holds("/queues/DLQ")
}

func TestExpirationPolicy(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"discard", "log", "redirect"} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			g := startGateway(t, `topics: [{topic: "#", expiration_policy: `+policy+`}]
queues: [{name: q, topics: [t]}]
subscriptions: [{client_id: device, topic: t}]`)
			c := stompConnect(t, g)
			c.send("/topic/t", "before")
			c.send("/topic/t", "brief", "expiration:300")
			c.send("/topic/t", "after")
			redirected := mqttBit(policy == "redirect", 1)
			for _, route := range []string{"/queues/q", "/subscriptions/device"} {
				g.admin(t).await(route, "expired:1", "buffered:2", "dead_lettered:"+strconv.Itoa(redirected))
			}
			stompDrain(t, g, "/queue/q", "before", "after")
			mqttResume(t, g, "device").receive("before", "after")
			g.admin(t).deadLetters("t", []string{"brief", "brief"}[:2*redirected]...)
			g.stop()
			if logged := strings.Contains(g.output.String(), "expired"); policy != "redirect" && logged != (policy == "log") {
				t.Errorf("whether the log tells of the expiry is %t", logged)
			}
		})
	}
}
