package e2e

import (
	"strconv"
	"strings"
	"testing"
)

func TestLinkToRabbitMQ(t *testing.T) {
	t.Parallel()
	script, _ := jmsRabbitServer()
	need(t, "test", "-x", script)
	b := jmsRabbitMQ(t)
	t.Run("the example", func(t *testing.T) {
		g := jmsExample(t, b.dialect, b.stomp)
		// A message on the last subscription shows that the broker has them all.
		b.client(t).send("/amq/queue/jobs", "x")
		jmsLinkHas(t, g, "received:1")
		t.Run("devices reach every kind of destination", func(t *testing.T) { rabbitFromDevices(t, g, b) })
		t.Run("requests are answered both ways", func(t *testing.T) { rabbitRequests(t, g, b) })
		t.Run("messages wait for a gateway that is down", func(t *testing.T) { rabbitToDevices(t, g, b) })
	})
	// Its ERROR names no receipt, so the link has to find the message.
	t.Run("a missing exchange makes a dead letter", func(t *testing.T) { jmsRefuses(t, b, "/exchange/missing/a", "NOT_FOUND") })
	t.Run("a forbidden queue makes one, whatever it is called", func(t *testing.T) { jmsRefuses(t, b, "/queue/store.full", "ACCESS_REFUSED") })
	t.Run("a message that a full queue drops gets no receipt with later ones", func(t *testing.T) { rabbitGivesNoFalseReceipt(t, b) })
	t.Run("a full queue loses nothing", func(t *testing.T) { rabbitWaitsForRoom(t, b) })
	t.Run("a killed broker loses nothing", func(t *testing.T) { jmsSurvivesKill(t, b) })
}

func rabbitFromDevices(t *testing.T, g *gateway, b *jmsBroker) {
	device, application := mqttConnect(t, g, mqttHello{}), b.client(t)
	for kind, destination := range map[string]string{
		"orders": "/queue/orders.a%2Fb", "invoices": "/amq/queue/invoices", "readings": "/topic/readings.a%2Fb", "alarms": "/exchange/events/alarms.*",
	} {
		application.subscribe(kind, destination)
		device.publish(mqttMessage{topic: "plant/a.b/" + kind, qos: 1, body: "\x00\xff", properties: mqttProperties{
			{mqttMessageExpiry, 600}, {mqttContentType, "image/png"}, mqttUserProperty("message-id", "7"), mqttUserProperty("CC", "other"),
			mqttUserProperty("x-max-length", "1"), mqttUserProperty("odd", "a:b\\\n"), mqttUserProperty("priority", "20"),
		}})
		f := application.message("\x00\xff", "subscription:"+kind, "persistent:true", "content-type:image/png", "user.message-id:7", "user.CC:other",
			"user.x-max-length:1", "odd:a:b\\\n", "priority:20")
		if ms, _ := strconv.Atoi(f.get("expiration")); ms <= 0 || ms > 600_000 {
			t.Errorf("want an expiration of up to 600 s in %v", f)
		}
	}
	device.publish(mqttMessage{topic: "plant/b/invoices", qos: 1, body: "long", properties: mqttProperties{{mqttCorrelationData, strings.Repeat("c", 256)}}})
	device.publish(mqttMessage{topic: "plant/b/invoices", qos: 1, body: "for ever", properties: mqttProperties{{mqttMessageExpiry, 1<<32 - 1}}})
	application.message("for ever")
	jmsLinkHas(t, g, "backlog:0")
	g.admin(t).deadLetters("#", "long")[0].has(t, "reason:unconvertible")
}

func rabbitRequests(t *testing.T, g *gateway, b *jmsBroker) {
	device, application := mqttWatch(t, g, "answers", 1), b.client(t).subscribe("1", "/queue/orders.c")
	device.publish(mqttMessage{topic: "plant/c/orders", qos: 1, body: "7 bolts", properties: mqttProperties{{mqttResponseTopic, "answers"}, {mqttCorrelationData, "\x00\xff"}}})
	order := application.message("7 bolts")
	application.send(order.get("reply-to"), "accepted", "correlation-id:"+order.get("correlation-id"))
	mqttEqual(t, "the correlation", device.receive("accepted").properties.get(mqttCorrelationData), "\x00\xff")

	device.subscribe("commands/valve", 1)
	for _, header := range []string{"correlation-id", "amqp-message-id"} {
		application.send("/topic/commands.valve", "open", "reply-to:/temp-queue/mine", header+":c-1")
		request := device.receive("open").properties
		device.publish(mqttMessage{topic: request.get(mqttResponseTopic).(string), qos: 1, body: "opened",
			properties: mqttProperties{{mqttCorrelationData, request.get(mqttCorrelationData)}}})
		application.message("opened", "correlation-id:c-1", "subscription:/temp-queue/mine")
	}
}

func rabbitToDevices(t *testing.T, g *gateway, b *jmsBroker) {
	g.t = t
	mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, "sleeper"), "#", 1)
	g.stop()
	topics := map[string]string{
		"/topic/commands.é.a%2Fb.5%": "commands/é/a.b/5%", "/exchange/events/notices.all": "notices/all", "/exchange/events/jobs.bound": "jobs",
	}
	application := b.client(t)
	for destination := range topics {
		application.send(destination, destination, "persistent:true", "expiration:600000")
	}
	g.start()
	jmsLinkHas(t, g, "received:3")
	device := mqttResume(t, g, "sleeper")
	for range topics {
		p := device.delivery()
		if life, _ := p.properties.get(mqttMessageExpiry).(int); p.topic != topics[p.body] || p.qos != 1 || life == 0 || life > 600 {
			t.Errorf("got %v", p)
		}
	}
}

// The link's pipelining rests on this. RabbitMQ confirms several messages at once, by the number of the last.
func rabbitGivesNoFalseReceipt(t *testing.T, b *jmsBroker) {
	for dropped := range 20 {
		var frames string
		for i := range 50 {
			queue := "/queue/test.beside"
			if i == dropped {
				queue = "/amq/queue/closed"
			}
			frames += stompEncode("SEND", "x", "destination:"+queue, "receipt:"+strconv.Itoa(i), "persistent:"+strconv.FormatBool(dropped%2 == 0))
		}
		application := b.client(t)
		application.raw(frames)
		for f, err := application.read(); err == nil; f, err = application.read() {
			if f.get("receipt-id") == strconv.Itoa(dropped) {
				t.Fatalf("got %v for a message that was dropped", f)
			}
		}
	}
}

// The queue takes five, and is drained while the link goes on filling it and another.
func rabbitWaitsForRoom(t *testing.T, b *jmsBroker) {
	const count = 100
	g := startGateway(t, b.link("redelivery_limit: 1, out: [{from: a, to: /amq/queue/narrow}, {from: b, to: /queue/test.wide}]"))
	mqttConnect(t, g, mqttHello{}).pour(2*count, func(i int) mqttMessage { return jmsNumbered([]string{"a", "b"}[i%2], 0)(i / 2) })
	jmsAwaitLink(t, g, "has found the queue full", func(link object) bool { return strings.Contains(link.text("last_error"), "no room") })
	for _, queue := range []string{"/amq/queue/narrow", "/queue/test.wide"} {
		jmsGather(t, count, b.client(t).subscribe("1", queue))
	}
	jmsLinkHas(t, g, "backlog:0", "refused:0")
}
