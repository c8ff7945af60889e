package e2e

import (
	"fmt"
	"testing"
)

func TestControlsAUnitGoesOnWhenItsHeadLeavesInAnyWay(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: "#", default_unit_of_order: destination}]`)
	t.Run("it expires while it is delayed", func(t *testing.T) {
		c := stompConnect(t, g).subscribe("1", "/queue/expires", "ack:client-individual")
		c.send("/queue/expires", "head", "delay:3600000", "expiration:100")
		c.send("/queue/expires", "next")
		c.message("next")
	})
	t.Run("an error PUBACK", func(t *testing.T) {
		c := mqttWatch(t, g, "$queue/rejected", 1)
		c.send("$queue/rejected", 1, "head", "next")
		c.write(mqttFrame(mqttPUBACK, mqttInt(c.hold("head").id, 2)+"\x80"))
		c.receive("next")
	})
	t.Run("a purge", func(t *testing.T) {
		c := stompConnect(t, g).subscribe("1", "/queue/purged", "ack:client-individual")
		c.send("/queue/purged", "head", "delay:3600000")
		g.admin(t).post("/queues/purged/purge", "")
		c.send("/queue/purged", "next")
		c.message("next")
	})
	t.Run("no acknowledgement is asked for", func(t *testing.T) {
		auto, direct := stompConnect(t, g).subscribe("1", "/queue/auto"), mqttWatch(t, g, "$queue/direct", 0)
		auto.sendEach("/queue/auto", "1", "2", "3")
		auto.sendEach("/queue/direct", "1", "2", "3")
		auto.messages("1", "2", "3")
		direct.receive("1", "2", "3")
	})
}

func TestControlsAQoS2MemberHoldsItsUnitThroughACrash(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "queues: [{name: q, default_unit_of_order: destination}]")
	c := mqttResume(t, g, "member")
	c.subscribe("$queue/q", 2)
	mqttConnect(t, g, mqttHello{}).send("$queue/q", 2, "1", "2")
	c.hold("1")
	g.crash()
	other := stompConnect(t, g).subscribe("1", "/queue/q", "ack:client-individual", "exclusive:true")
	other.quiet()
	mqttResume(t, g, "member").receive("1")
	other.message("2")
}

func TestControlsASelectorCannotSkipTheHeadOfAUnit(t *testing.T) {
	g := controlsStart(t, "default_unit_of_order: destination")
	controlsEachShared(g, "", func(t *testing.T, p controlsPlace) {
		p.send("1", "n:1")
		p.send("2", "n:2")
		second := p.consume("selector:n = 2")
		second.nothingMore()
		p.consume("selector:n = 1").receive(t, "1")
		second.receive(t, "2")
	})
}

func TestControlsAnUrgentMessagePassesThoseThatWaitButNotItsUnit(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "queues: [{name: q, topics: [a], redelivery_delay: 0s, sort: [{key: JMSPriority, type: int, order: descending}]}]")
	c := stompConnect(t, g).subscribe("1", "/queue/q", "ack:client-individual", "prefetch-count:1")
	c.send("/topic/a", "out", "priority:2")
	c.send("/topic/a", "head", "priority:1", "unit-of-order:u")
	c.send("/topic/a", "behind it", "priority:9", "unit-of-order:u")
	c.send("/queue/q", "urgent", "priority:8")
	c.answer("NACK", c.message("out"))
	consumer{stomp: c}.receive(t, "urgent", "out", "head", "behind it")
}

func TestControlsAPausedTopicKeepsItsRetainedValueAndDirectMessagesBack(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	p := controlsPlace{t: t, g: g, kind: "durable", protocol: "mqtt"}
	c := mqttConnect(t, g, mqttHello{})
	c.publish(mqttMessage{topic: p.name(), body: "retained", qos: 1, retain: true})
	p.operate("pause", "consumption")
	direct, guaranteed := stompConnect(t, g).subscribe("1", stompName(p.name())), mqttWatch(t, g, p.name(), 1)
	c.send(p.name(), 0, "live")
	direct.quiet()
	guaranteed.nothingMore(1)
	p.operate("resume", "consumption")
	direct.messages("retained", "live")
	guaranteed.receive("retained", "live")
}

func TestControlsAnOverrideMakesADirectMessageOutlastACrash(t *testing.T) {
	g := controlsStart(t, "overrides: {persistent: true}")
	controlsEach(g, "sent", func(t *testing.T, p controlsPlace) {
		senders[map[string]int{"mqtt": 0, "stomp": 5}[p.protocol]].publish(t, g, p.name(), "direct", false)
		p.send("acknowledged")
	})
	g.crash()
	controlsEach(g, "kept", func(_ *testing.T, p controlsPlace) { p.drain("direct", "acknowledged") })
}

func TestControlsADeadLetterKeepsItsSenderAndItsPlaceInAUnit(t *testing.T) {
	t.Parallel()
	g := startGateway(t, fmt.Sprintf(`
auth: {users: [{name: ada, password_hash: %q}]}
queues: [{name: q, topics: [a], attach_sender: always, default_unit_of_order: topic}]`, reloadHash(t, "secret")))
	c := controlsPlace{t: t, g: g, user: "ada"}.stomp().subscribe("1", "/queue/q", "ack:client-individual")
	c.sendEach("/topic/a", "1", "2")
	c.answer("NACK", c.message("1", "JMSXUserID:ada", "topic:a"), "requeue:false")
	second := c.message("2")
	c.subscribe("2", "/queue/DLQ", "browser:true").message("1", "JMSXUserID:ada", "dlq-reason:rejected")
	c.message("", "browser:end")
	g.admin(t).post("/dead-letters/replay", `{"reason": "rejected"}`).has(t, "replayed:1")
	c.quiet()
	c.answer("ACK", second)
	c.message("1", "JMSXUserID:ada", "dlq-reason")
}

func TestControlsARepeatedPartWithItsDedupIDIsAcknowledged(t *testing.T) {
	g := controlsStart(t, "unit_of_work: single_message")
	controlsEach(g, "", func(t *testing.T, p controlsPlace) {
		c := p.consume()
		for range 2 {
			p.send("one", append(controlsPart("u", "1"), "dedup-id:1")...)
		}
		for range 2 {
			p.send("two", append(controlsPart("u", "2!"), "dedup-id:2")...)
		}
		controlsWantWhole(t, c.next().body, "one", "two")
		c.nothingMore()
	})
}

func TestControlsAWholeWaitsForRoomAndForAPause(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "queues: [{name: stomp, unit_of_work: single_message, max_messages: 1}]")
	p := controlsPlace{t: t, g: g, kind: "queue", protocol: "stomp"}
	p.send("one", controlsPart("u", "1")...)
	p.send("plain")
	p.send("two", controlsPart("u", "2!")...)
	p.operate("pause", "production")
	p.refuses(0x97, "paused", "part", controlsPart("v", "1")...)
	g.crash()
	c := p.consume()
	c.receive(t, "plain")
	p.operate("resume", "production")
	controlsWantWhole(t, c.next().body, "one", "two")
}
