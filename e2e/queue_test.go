package e2e

import (
	"strings"
	"testing"
)

func TestAQueueKeepsEveryKindOfSendThroughAKill(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	names := []string{"settled", "held"}
	stompConnect(t, g).sendEach("/queue/a/b.c", names...)
	names = append(names, "waiting")
	mqttConnect(t, g, mqttHello{}).send("$queue/a/b.c", 1, "waiting")
	for _, s := range senders {
		s.publish(t, g, "$queue/a/b.c", s.name, false)
		names = append(names, s.name)
	}
	g.crash()
	c := mqttConnect(t, g, mqttHello{properties: mqttProperties{{mqttReceiveMaximum, 1}}})
	c.subscribe("$queue/a/b.c", 1)
	mqttEqual(t, "the topic", c.receive("settled").topic, "$queue/a/b.c")
	c.hold("held")
	c.disconnect()
	g.crash()
	stompDrain(t, g, "/queue/a/b.c", names[1:]...)
}

func TestAQueueIsHiddenFromTopicSubscribers(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	c := mqttWatch(t, g, "#", 1)
	c.subscribe("+/q", 1)
	c.send("$queue/q", 1, "private")
	c.nothingMore(1)
	for _, filter := range []string{"$queue/#", "$queue/+"} {
		if p := c.trySubscribe(mqttFilter(filter, 1)); p.codes[0] < 0x80 {
			t.Errorf("%s got %v, want a refusal", filter, p)
		}
	}
	stompDrain(t, g, "/queue/q", "private")
}

func TestACollectedMessageKeepsItsTopic(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "queues: [{name: orders, topics: [shop/+/orders, shop/1/#]}]")
	c := mqttConnect(t, g, mqttHello{})
	forged := mqttProperties{mqttUserProperty("topic", "forged")}
	c.publish(mqttMessage{topic: "shop/1/orders", body: "matches twice", qos: 1, properties: forged})
	c.send("shop/2/returns", 1, "matches nothing")
	c.send("shop/2/orders", 0, "promoted")
	c.send("$queue/orders", 1, "straight")
	g.crash()
	browser := stompConnect(t, g).subscribe("s", "/queue/orders", "browser:true")
	browser.message("matches twice", "destination:/queue/orders", "topic:shop/1/orders", "persistent:true")
	browser.message("promoted", "topic:shop/2/orders", "persistent:false")
	browser.message("straight", "topic")
	c = mqttWatch(t, g, "$queue/orders", 1)
	p := c.receive("matches twice")
	mqttEqual(t, "the topic and the property", []string{p.topic, p.user("topic")}, []string{"$queue/orders", "shop/1/orders"})
	c.receive("promoted", "straight")
}

func TestUnsubscribingDuringABacklogRequeuesWhatIsUnacknowledged(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	const total = 1500
	bodies := numbered(1, total)
	mqttConnect(t, g, mqttHello{}).pour(total, func(i int) mqttMessage { return mqttMessage{topic: "$queue/q", body: bodies[i], qos: 1} })
	c := stompConnect(t, g).subscribe("s", "/queue/q", "ack:client")
	c.answer("ACK", c.messages(bodies[:10]...)[9])
	c.call("UNSUBSCRIBE", "", "id:s")
	c.early = nil // those before the receipt
	c.quiet()
	g.admin(t).get("/queues/q").has(t, "in_flight:0", "consumers:0", "buffered:1490")
	next := stompConnect(t, g).subscribe("s", "/queue/q")
	next.message(bodies[10], "redelivered:true")
	next.messages(bodies[11:]...)
	c.quiet()
}

func TestOnlyAnEmptyUnusedUndeclaredQueueExpires(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `queues: [{name: "#", idle_expiry: 50ms}, {name: declared}]`)
	admin, c := g.admin(t), stompConnect(t, g)
	c.send("/queue/holding", "x")
	c.subscribe("s", "/queue/consumed")
	mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, "absent"), "$queue/awaited", 1)
	stompDrain(t, g, "/queue/idle")
	eventually(t, "the idle queue has gone", func() bool { return !admin.exists("/queues/idle") })
	for _, name := range []string{"declared", "holding", "consumed", "DLQ"} {
		admin.get("/queues/" + name)
	}
	c.send("/queue/awaited", "for the session")
	mqttResume(t, g, "absent").receive("for the session")
	g.crash()
	mqttEqual(t, "whether the idle queue is back", admin.exists("/queues/idle"), false)
	eventually(t, "the queue that lost its consumer has gone", func() bool { return !admin.exists("/queues/consumed") })
	stompDrain(t, g, "/queue/holding", "x")
}

// queueRefusesAll checks that each way of using a queue is refused.
func queueRefusesAll(t *testing.T, g *gateway, name, cause string) {
	t.Helper()
	for _, command := range []string{"SEND", "SUBSCRIBE"} {
		c := stompConnect(t, g)
		c.write(command, "", "id:s", "destination:/queue/"+name, "receipt:r")
		c.refused(cause).has(t, "receipt-id:r")
	}
	c := mqttConnect(t, g, mqttHello{})
	published, subscribed := c.tryPublish(mqttMessage{topic: "$queue/" + name, qos: 1}), c.trySubscribe(mqttFilter("$queue/"+name, 1))
	mqttWantReason(t, published, max(published.code, 0x80), cause)
	mqttWantReason(t, subscribed, max(int(subscribed.codes[0]), 0x80), cause)
	mqttEqual(t, "whether the queue exists", g.admin(t).exists("/queues/"+name), false)
}

func TestWithoutAutoCreateOnlyWhatIsDeclaredLasts(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: "#", auto_create: false}, {topic: open, auto_create: true}]
queues: [{name: declared}, {name: jobs/+, auto_create: true}]
subscriptions:
  - {client_id: stomp-durable, name: known, topic: known}
  - {client_id: mqtt-durable, topic: known}
  - {topic: $share/g/known}`)
	queueRefusesAll(t, g, "undeclared", "auto_create")
	stompDrain(t, g, "/queue/declared")
	stompDrain(t, g, "/queue/jobs/1")
	for _, filter := range []string{"t", "$share/g/t"} {
		c := stompConnect(t, g, "client-id:app")
		c.write("SUBSCRIBE", "", "id:s", "destination:/topic/"+filter, "durable-subscription-name:d")
		c.refused("auto_create")
		p := mqttResume(t, g, "device").trySubscribe(mqttFilter(filter, 1))
		mqttWantReason(t, p, max(int(p.codes[0]), 0x80), "auto_create")
	}
	for _, kind := range guaranteedConsumers {
		filters := []string{"known", "$share/g/known", "open"}
		if !kind.durable {
			filters = append(filters, "t")
		}
		kind.subscribe(t, g, kind.name, filters...)
	}
}

func TestMaxQueuesCountsThoseCreatedOnUse(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "limits: {max_queues: 2}\nqueues: [{name: declared}]")
	c := stompConnect(t, g)
	for _, name := range strings.Fields("1 2 declared 1") {
		c.send("/queue/"+name, "x")
	}
	queueRefusesAll(t, g, "3", "max_queues")
	g.crash()
	queueRefusesAll(t, g, "3", "max_queues")
	g.admin(t).delete("/queues/1")
	stompDrain(t, g, "/queue/3")
}
