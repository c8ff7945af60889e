package e2e

import "testing"

// deadReject sends messages to a queue, and refuses each for good.
func deadReject(t *testing.T, g *gateway, queue string, bodies ...string) {
	t.Helper()
	c := stompConnect(t, g).subscribe("s", "/queue/"+queue, "ack:client-individual")
	for _, body := range bodies {
		c.send("/queue/"+queue, body)
		c.answer("NACK", c.message(body), "requeue:false")
	}
	c.disconnect()
}

func TestTheDeadLetterQueueIsLimitedInAllAndForEachSource(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: "#", max_messages: 1}]
subscriptions: [{client_id: a, topic: a}, {client_id: b, topic: b}]
dead_letter: {max_messages: 3, max_per_source: 2, queue: morgue}`)
	c := mqttConnect(t, g, mqttHello{})
	wantRefused := func(topic string) {
		t.Helper()
		mqttWantReason(t, mqttConnect(t, g, mqttHello{}).tryPublish(mqttMessage{topic: topic, qos: 1}), 0x97, "dead")
	}
	c.send("a", 1, "fits", "a1", "a2")
	wantRefused("a")
	g.crash()
	wantRefused("a")
	c = mqttConnect(t, g, mqttHello{})
	c.send("b", 1, "fits", "b1")
	wantRefused("b")
	operator := stompConnect(t, g).subscribe("s", "/queue/morgue", "ack:client-individual")
	operator.answer("ACK", operator.messages("a1", "a2", "b1")[0])
	c.send("a", 1, "a3")
	operator.message("a3")
}

func TestAPublishNeedsRoomForAllItsDeadLetters(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: t, max_messages: 1}]
subscriptions: [{client_id: a, topic: t}, {client_id: b, topic: t}]
dead_letter: {max_messages: 3}`)
	c := mqttConnect(t, g, mqttHello{})
	c.send("t", 1, "fits", "twice dead")
	mqttEqual(t, "the PUBACK's code", c.tryPublish(mqttMessage{topic: "t", body: "room for one", qos: 1}).code, 0x97)
	g.admin(t).deadLetters("t", "twice dead", "twice dead")
}

func TestADeadLetterGoesAtMaxAge(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	deadReject(t, g, "q", "from before the setting")
	g.config = "dead_letter: {max_age: 100ms}"
	g.crash()
	deadReject(t, g, "q", "new")
	g.admin(t).await("/queues/DLQ", "published:1", "buffered:0")
	g.admin(t).holds("/queues/q")
}

func TestAFailedMessageGoesToItsErrorDestination(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: "#", redelivery_limit: 0, expiration_policy: redirect}, {topic: t, max_messages: 1, error_destination: /queue/errors}]
queues: [{name: to-queue, error_destination: /queue/errors}, {name: to-topic, error_destination: /topic/errors/q}]
subscriptions: [{client_id: audit, topic: errors/#}]`)
	watcher := stompConnect(t, g).subscribe("s", "/topic/errors/+")
	deadReject(t, g, "to-queue", "1")
	deadReject(t, g, "to-topic", "2")
	watcher.message("2", "destination:/topic/errors/q", "dlq-reason:rejected", "dlq-destination:/queue/to-topic")
	c := stompDurable(stompConnect(t, g), "s", "/topic/t", "ack:client")
	c.sendEach("/topic/t", "3", "no room")
	c.answer("NACK", c.message("3"))
	c.send("/queue/to-queue", "4", "expiration:300")
	g.admin(t).await("/queues/to-queue", "dead_lettered:2", "buffered:0")
	g.admin(t).holds("/queues/DLQ", "no room") // usedlq alone governs a full subscription
	g.crash()
	c = stompConnect(t, g).subscribe("s", "/queue/errors")
	c.message("1", "dlq-reason:rejected", "dlq-destination:/queue/to-queue", "dlq-subscription:queue.to-queue")
	c.message("3", "dlq-reason:redelivery-limit", "dlq-destination:/topic/t")
	c.message("4", "dlq-reason:expired")
	mqttEqual(t, "the reason", mqttResume(t, g, "audit").receive("2").user("dlq-reason"), "rejected")
}

func TestAFailedMessageIsNotLostToATopicThatNobodyHears(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "queues: [{name: q, error_destination: /topic/errors}]")
	deadReject(t, g, "q", "1")
	g.admin(t).deadLetters("/queue/q", "1")
}

func TestAFailedMessageStaysUntilItsDestinationHasRoom(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ config, source string }{
		"dead-letter queue": {"dead_letter: {max_messages: 1}\nqueues: [{name: q, redelivery_delay: 10ms}]", "/queue/DLQ"},
		"error queue":       {"queues: [{name: q, redelivery_delay: 10ms, error_destination: /queue/errors}, {name: errors, max_messages: 1}]", "/queue/errors"},
		"error topic": {`queues: [{name: q, redelivery_delay: 10ms, error_destination: /topic/errors},
  {name: errors, topics: [errors], max_messages: 1, usedlq: false}]`, "/queue/errors"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startGateway(t, test.config)
			deadReject(t, g, "q", "1")
			c := stompConnect(t, g).subscribe("s", "/queue/q", "ack:client")
			c.send("/queue/q", "2")
			c.answer("NACK", c.message("2"), "requeue:false")
			g.admin(t).get("/queues/q").has(t, "buffered:1", "discarded:0", "dead_lettered:1")
			g.crash()
			g.admin(t).holds("/queues/q", "2")
			operator := stompConnect(t, g).subscribe("s", test.source, "ack:client")
			operator.answer("ACK", operator.message("1"))
			// It may move by itself now, or be offered again first.
			c = stompConnect(t, g).subscribe("dead", test.source, "ack:client").subscribe("s", "/queue/q", "ack:client")
			operator.disconnect()
			f := c.message("2")
			// In a cluster that goes on until its member has heard of the room.
			for mayReturn := true; mayReturn && f.get("subscription") == "s"; mayReturn = g.cluster != nil {
				c.answer("NACK", f, "requeue:false")
				f = c.message("2")
			}
			f.has(t, "subscription:dead", "dlq-reason:rejected")
			g.admin(t).holds("/queues/q")
		})
	}
}

func TestWithNowhereToGoAFailedMessageIsDroppedLoggedAndCounted(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `dead_letter: {enabled: false}
queues: [{name: q, redelivery_limit: 0, expiration_policy: redirect}]`)
	deadReject(t, g, "q", "rejected")
	c := stompConnect(t, g).subscribe("s", "/queue/q", "ack:client")
	c.send("/queue/q", "over the limit")
	c.answer("NACK", c.message("over the limit"))
	c.disconnect()
	g.admin(t).get("/queues/q").has(t, "buffered:0", "discarded:2", "dead_lettered:0")
	stompConnect(t, g).send("/queue/q", "brief", "expiration:300")
	g.admin(t).await("/queues/q", "buffered:0", "expired:1", "dead_lettered:0")
	for _, reason := range []string{"rejected", "redelivery-limit", "expired"} {
		g.logged(t, "dropped", "level:warn", "reason:"+reason)
	}
	g.admin(t).deadLetters("#")
	g.crash()
	stompDrain(t, g, "/queue/q")
}

func TestRejectingADeadLetterNeitherLosesNorMultipliesIt(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: "#", redelivery_limit: 0, redelivery_delay: 0s}]`)
	deadReject(t, g, "q", "1")
	c := stompConnect(t, g).subscribe("s", "/queue/DLQ", "ack:client")
	for range 3 {
		c.answer("NACK", c.message("1", "dlq-destination:/queue/q"))
	}
	c.message("1")
	c.vanish()
	g.admin(t).deadLetters("/queue/q", "1")[0].has(t, "reason:rejected")
}
