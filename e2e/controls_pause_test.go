package e2e

import "testing"

func TestControlsAnOperatorsPausesHoldEachByItself(t *testing.T) {
	g := controlsStart(t, "notes: free")
	controlsEach(g, "consumption", func(t *testing.T, p controlsPlace) {
		c := p.consume()
		p.send("out")
		out := c.hold(t, "out")
		p.operate("pause", "consumption")
		p.send("1")
		out.settle()
		p.send("2")
		c.nothingMore()
		p.operate("pause", "production")
		p.refuses(0x97, "paused", "refused")
	})
	g.crash()
	g.reload(controlsConfig("notes: reloaded"))
	controlsEach(g, "after a crash and a reload", func(t *testing.T, p controlsPlace) {
		p.refuses(0x97, "paused", "refused")
		c := p.consume()
		c.nothingMore()
		p.operate("resume", "consumption")
		c.receive(t, "1", "2")
		p.refuses(0x97, "paused", "refused")
		p.operate("resume", "production")
	})
	g.crash()
	controlsEach(g, "resumed for good", func(_ *testing.T, p controlsPlace) {
		p.send("3")
		p.drain("3")
	})
}

func TestControlsAnInsertionPauseHidesWhatIsUnderWay(t *testing.T) {
	g := controlsStart(t, "notes: free")
	open := map[string]*stompClient{}
	controlsEach(g, "paused", func(t *testing.T, p controlsPlace) {
		p.send("visible")
		c := stompConnect(g.t, g)
		c.call("BEGIN", "", "transaction:t")
		c.send(stompName(p.name()), "uncommitted", "transaction:t")
		open[p.name()] = c
		p.delay(1000, "delayed")
		p.operate("pause", "insertion")
		p.refuses(0x97, "paused", "refused")
	})
	clock := stompConnect(t, g).subscribe("1", "/queue/clock")
	clock.send("/queue/clock", "all are due", "delay:1000")
	for _, c := range open {
		c.call("COMMIT", "", "transaction:t")
	}
	clock.message("all are due")
	controlsEach(g, "hidden", func(_ *testing.T, p controlsPlace) { p.drain("visible") })
	g.crash()
	controlsEach(g, "resumed after a crash", func(t *testing.T, p controlsPlace) {
		c := p.consume()
		c.nothingMore()
		p.operate("resume", "insertion")
		c.receive(t, "delayed", "uncommitted")
	})
}

func TestControlsPausedSetsTheStateAtStartUp(t *testing.T) {
	g := controlsStart(t, "paused: [consumption]")
	controlsEach(g, "resumed by an operator", func(_ *testing.T, p controlsPlace) {
		p.send("1")
		p.drain()
		p.operate("resume", "consumption")
		p.drain("1")
		p.send("2")
	})
	g.crash()
	controlsEach(g, "paused again by a start", func(_ *testing.T, p controlsPlace) { p.drain() })
	g.reload(controlsConfig("paused: [production]"))
	controlsEach(g, "changed by a reload", func(t *testing.T, p controlsPlace) {
		p.refuses(0x97, "paused", "refused")
		p.drain("2")
		if p.protocol == "mqtt" {
			old := mqttConnect(t, g, mqttHello{version: mqtt311})
			old.send(p.name(), 0, "dropped")
			old.write(mqttMessage{topic: p.name(), qos: 1, id: 1}.encode(mqtt311))
			old.closed()
		}
	})
}

func TestControlsAPausedCollectingQueueFailsItsDelivery(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `
topics: [{topic: strict, usedlq: false}]
queues: [{name: q, topics: [strict, lenient], paused: [production]}]`)
	c := mqttWatch(t, g, "+", 1)
	mqttWantReason(t, c.tryPublish(mqttMessage{topic: "strict", body: "refused", qos: 1}), 0x97, "paused")
	c.send("lenient", 1, "letter")
	c.receive("letter")
	g.admin(t).holds("/queues/q")
	g.admin(t).holds("/queues/DLQ", "letter")
}

func TestControlsAPauseOfANodeHoldsBackOnlyTheTopicsBelowIt(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	c := mqttWatch(t, g, "#", 1)
	g.admin(t).post("/pause", `{"destination": "/topic/a", "what": "consumption"}`)
	c.send("a/1", 1, "1", "2")
	c.send("ab", 1, "free")
	c.receive("free")
	c.nothingMore(1)
	g.admin(t).post("/resume", `{"destination": "/topic/a", "what": "consumption"}`)
	c.send("a/1", 1, "3")
	c.receive("1", "2", "3")
}
