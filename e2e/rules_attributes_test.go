package e2e

import (
	"strconv"
	"strings"
	"testing"
)

func numbered(from, to int) (bodies []string) {
	for n := from; n <= to; n++ {
		bodies = append(bodies, strconv.Itoa(n))
	}
	return bodies
}

func TestNoSubscribers(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "topics: [{topic: refuse, no_subscribers: refuse}, {topic: dead_letter, no_subscribers: dead_letter}]")
	admin, c := g.admin(t), mqttConnect(t, g, mqttHello{})
	mqttEqual(t, "the PUBACK's code", c.tryPublish(mqttMessage{topic: "accept", qos: 1}).code, 0x10)
	var names []string
	for _, s := range senders {
		s.publish(t, g, "accept", s.name, false)
		s.publish(t, g, "dead_letter", s.name, false)
		names = append(names, s.name)
	}

	for qos := 1; qos <= 2; qos++ {
		if p := c.tryPublish(mqttMessage{topic: "refuse", body: "x", qos: qos, retain: true}); p.code < 0x80 || p.properties.get(mqttReasonString) == nil {
			t.Errorf("got %v, want a refusal with its reason", p)
		}
	}
	old := mqttConnect(t, g, mqttHello{version: mqtt311})
	old.write(mqttMessage{topic: "refuse", qos: 1, id: 1}.encode(mqtt311))
	old.closed()
	stomp := stompConnect(t, g)
	stomp.write("SEND", "x", "destination:/topic/refuse", "receipt:r")
	stomp.refused("no_subscribers").has(t, "receipt-id:r")
	wantList(t, "the retained values", column(admin.list("/retained"), "topic"))

	for _, topic := range []string{"refuse", "dead_letter"} {
		watcher := mqttWatch(t, g, topic, 0)
		c.send(topic, 1, "heard")
		watcher.receive("heard")
	}
	for _, letter := range admin.deadLetters("#", names...) {
		letter.has(t, "reason:no-subscribers", "topic:dead_letter")
	}
}

func TestStrictOrderNeitherGivesUpNorOvertakes(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: "#", strict_order: true, redelivery_limit: 1, redelivery_delay: 5ms, max_messages: 3}]`)
	for _, destination := range []string{"/topic/t", "/queue/q"} {
		c := stompDurable(stompConnect(t, g), "s", destination, "ack:client-individual", "prefetch-count:1")
		c.sendEach(destination, "1", "2", "3")
		publisher := stompConnect(t, g)
		publisher.write("SEND", "4", "destination:"+destination, "receipt:r")
		publisher.refused("max_messages")
		for range 4 {
			c.answer("NACK", c.message("1"))
		}
		c.answer("NACK", c.message("1"), "requeue:false")
		for _, body := range []string{"1", "2", "3"} {
			c.answer("ACK", c.message(body))
		}
	}
	g.admin(t).deadLetters("#")
	g.admin(t).get("/queues/DLQ").has(t, "published:0")
}

func TestUnderStrictOrderANackHoldsBackLaterMessagesThroughAKill(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: "#", strict_order: true, redelivery_delay: 1m}]`)
	destinations := []string{"/topic/t", "/queue/q", "/topic/$share/g/s"}
	for _, source := range destinations {
		c := stompDurable(stompConnect(t, g), "s", source, "ack:client-individual")
		target := strings.Replace(source, "$share/g/", "", 1)
		c.send(target, "1")
		c.answer("NACK", c.message("1"))
		c.send(target, "2")
		c.quiet()
	}
	g.crash()
	for _, source := range destinations {
		stompDurable(stompConnect(t, g), "s", source, "ack:client-individual").quiet()
	}
}

func TestMaxBytesCountsUnacknowledgedMessages(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics:
  - {topic: "#", max_bytes: 10000, pmsgdlv: all, usedlq: false}
  - {topic: old, max_messages_behavior: discard_old}`)
	body := func(n int) string { return opsBody(n, 5000) }
	c := mqttConnect(t, g, mqttHello{})
	for _, kind := range guaranteedConsumers {
		topic := "new/" + kind.name
		slow := kind.subscribe(t, g, kind.name, topic)
		c.send(topic, 1, body(1), body(2))
		first := slow.hold(t, body(1))
		mqttWantReason(t, c.tryPublish(mqttMessage{topic: topic, body: "small", qos: 1}), 0x97, "max_bytes")
		first.settle()
		c.send(topic, 1, "small")
		slow.receive(t, body(2), "small")
	}
	mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, "absent"), "old", 1)
	for n := range 50 {
		c.send("old", 1, strconv.Itoa(n))
	}
	for n := range 10 {
		c.send("old", 1, body(n))
	}
	if held := g.admin(t).get("/subscriptions/absent"); held.number("buffered_bytes") > 10000+5200 {
		t.Errorf("discard_old let the backlog pass max_bytes by more than a message: %v", held)
	}
}

func TestDiscardOldDropsFivePercentButNoneInFlight(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: "#", max_messages: 60, max_messages_behavior: discard_old}, {topic: one, max_messages: 1}]`)
	c := mqttConnect(t, g, mqttHello{})
	for _, kind := range guaranteedConsumers {
		slow := kind.subscribe(t, g, kind.name, kind.name)
		c.publish(mqttMessage{topic: kind.name, body: "1", qos: 1})
		first := slow.hold(t, "1")
		c.pour(59, func(i int) mqttMessage { return mqttMessage{topic: kind.name, body: strconv.Itoa(i + 2), qos: 1} })
		c.send(kind.name, 1, "61")
		g.admin(t).get(g.admin(t).subscription(kind.name)).has(t, "discarded:3", "buffered:58", "rejected:0", "dead_lettered:0")
		first.settle()
		slow.receive(t, numbered(5, 61)...)
	}
	busy := mqttWatch(t, g, "one", 1)
	c.send("one", 1, "in flight")
	first := busy.hold("in flight")
	c.send("one", 1, "taken all the same")
	busy.settle(first)
	busy.receive("taken all the same")
}

func TestDiscardOldKeepsTheRetainedValueAndIsNotUndoneByAKill(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: t, max_messages: 2, max_messages_behavior: discard_old}]
subscriptions: [{client_id: absent, topic: t}]`)
	c := mqttConnect(t, g, mqttHello{})
	c.retain("t", 1, "retained")
	c.send("t", 1, numbered(1, 4)...)
	before := column(g.admin(t).list("/subscriptions/absent/messages"), "body")
	mqttEqual(t, "the newest message", before[1:], []string{"4"})
	g.crash()
	g.admin(t).holds("/subscriptions/absent", before...)
	mqttWatch(t, g, "t", 1).receive("retained")
}

func TestEachAttributeIsInheritedByItself(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `templates: [{name: critical, pmsgdlv: all, usedlq: false}]
topics:
  - {topic: "#", max_messages: 1}
  - {topic: a, pmsgdlv: allavail, usedlq: false}
  - {topic: a/+/alarms, template: critical}
  - {topic: a/test/alarms, pmsgdlv: allavail}
  - {topic: a/1/alarms/logged, usedlq: true}
  - {topic: a/1/alarms/same, pmsgdlv: asparent, usedlq: asparent}
  - {topic: a/entry, template: critical, usedlq: true}
  - {topic: a/parent, template: critical, pmsgdlv: asparent}`)
	for topic, want := range map[string]fate{
		"b":                   fateDeadLettered,
		"a/x/y/z":             fateMissed,
		"a/1/alarms":          fateRefuses,
		"a/1/alarms/deep/er":  fateRefuses,
		"a/test/alarms":       fateMissed,
		"a/1/alarms/logged/x": fateDeadLettered,
		"a/1/alarms/same":     fateRefuses,
		"a/entry":             fateDeadLettered,
		"a/parent":            fateMissed,
	} {
		t.Run(topic, func(t *testing.T) {
			mqttWatch(t, g, topic, 1)
			c := mqttConnect(t, g, mqttHello{})
			c.send(topic, 1, "fits")
			mqttEqual(t, "the PUBACK's code", c.tryPublish(mqttMessage{topic: topic, body: "over", qos: 1}).code, mqttBit(want == fateRefuses, 0x97))
			g.admin(t).deadLetters(topic, strings.Fields(map[fate]string{fateDeadLettered: "over"}[want])...)
		})
	}
}

func TestWhatACollectingQueueSetsGovernsItsOwnCopy(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: strict, usedlq: false}, {topic: lenient, pmsgdlv: allavail, usedlq: false}]
queues:
  - {name: refuses, topics: [plain/1], max_messages: 1, usedlq: false}
  - {name: inherits-dlq, topics: [plain/2], max_messages: 1}
  - {name: uses-dlq, topics: [strict/1], max_messages: 1, usedlq: true}
  - {name: inherits-refusal, topics: [strict/2], max_messages: 1}
  - {name: misses, topics: [lenient], max_messages: 1}`)
	for _, test := range []struct {
		queue, topic string
		want         fate
	}{
		{"refuses", "plain/1", fateRefuses},
		{"inherits-dlq", "plain/2", fateDeadLettered},
		{"uses-dlq", "strict/1", fateDeadLettered},
		{"inherits-refusal", "strict/2", fateRefuses},
		{"misses", "lenient", fateMissed},
	} {
		t.Run(test.queue, func(t *testing.T) {
			c := mqttConnect(t, g, mqttHello{})
			c.send(test.topic, 1, "fits")
			mqttEqual(t, "the PUBACK's code", c.tryPublish(mqttMessage{topic: test.topic, body: "over", qos: 1}).code, mqttBit(test.want == fateRefuses, 0x97))
			for _, s := range senders { // whatever the rules, a send straight to a full queue is refused
				if s.guaranteed {
					s.publish(t, g, "$queue/"+test.queue, "straight", true)
				}
			}
			g.admin(t).holds("/queues/"+test.queue, "fits")
			letters := g.admin(t).list("/dead-letters?subscription=queue." + test.queue)
			wantList(t, "the dead letters", column(letters, "body"), strings.Fields(map[fate]string{fateDeadLettered: "over"}[test.want])...)
		})
	}
}
