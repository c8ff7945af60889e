package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestControlsAQuotaIsSharedByItsDestinations(t *testing.T) {
	const attributes = "quota: shared, usedlq: false"
	g := controlsStart(t, attributes, "quotas: [{name: shared, max_messages: 6}]")
	controlsEach(g, "one each", func(_ *testing.T, p controlsPlace) { p.send("1") })
	controlsEach(g, "full", func(_ *testing.T, p controlsPlace) { p.refuses(0x97, "quota", "refused") })
	g.crash()
	controlsEach(g, "an acknowledgement makes room for one", func(_ *testing.T, p controlsPlace) {
		p.refuses(0x97, "quota", "refused")
		p.drain("1")
		p.send("2")
	})
	g.reload(controlsConfig(attributes) + "quotas: [{name: shared, max_bytes: 10KiB}]")
	large := strings.Repeat("x", 6<<10)
	controlsEach(g, "bytes", func(_ *testing.T, p controlsPlace) {
		p.send(large)
		p.send(large)
		p.refuses(0x97, "quota", "refused")
		p.drain("2", large, large)
	})
}

func TestControlsACopyOverItsQuotaIsADeadLetterByDefault(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "quotas: [{name: q, max_messages: 1}]\ntopics: [{topic: a, quota: q}]\nsubscriptions: [{client_id: c, name: n, topic: a/#}]")
	mqttConnect(t, g, mqttHello{}).send("a/1", 1, "kept", "over")
	g.admin(t).deadLetters("a/1", "over")[0].has(t, "reason:full")
}

func TestControlsThresholdsAreLoggedAndRefuseNothing(t *testing.T) {
	for name, marks := range map[string]string{"messages": "messages_high: 3, messages_low: 1", "bytes": "bytes_high: 3500, bytes_low: 1500"} {
		t.Run(name, func(t *testing.T) {
			g := controlsStart(t, "thresholds: {"+marks+"}")
			body := strings.Repeat("x", 1000)
			// Only some places, since these lines of the log are rate-limited.
			controlsIn(g, "", map[string][]string{"messages": {"queue", "durable"}, "bytes": {"group"}}[name], func(t *testing.T, p controlsPlace) {
				from := len(g.output.String())
				has := func(words string) bool { return strings.Contains(g.output.String()[from:], words) }
				for i := range 6 {
					if p.send(fmt.Sprint(i, body)); i < 3 && has("high threshold") {
						t.Fatalf("%d messages are over the mark", i+1)
					}
				}
				eventually(t, "the high mark is logged", func() bool { return has("high threshold") })
				c := p.consume()
				for i := range 6 {
					if c.receive(t, fmt.Sprint(i, body)); i < 4 && has("low threshold") {
						t.Fatalf("%d messages are at the low mark", 5-i)
					}
				}
				eventually(t, "the low mark is logged", func() bool { return has("low threshold") })
			})
		})
	}
}

func TestControlsAProducerOverAThresholdIsSlowedAndOthersAreNot(t *testing.T) {
	t.Parallel()
	const count = 5000
	g := startGateway(t, "queues: [{name: slow, thresholds: {messages_high: 10, messages_low: 5}}]")
	slowed, admin := stompConnect(t, g), g.admin(t)
	slowed.raw(strings.Repeat(stompEncode("SEND", "", "destination:/queue/slow"), count))
	g.logged(t, "high threshold")
	mqttConnect(t, g, mqttHello{}).pour(count, func(int) mqttMessage { return mqttMessage{topic: "$queue/fast", qos: 1} })
	if held := admin.get("/queues/slow").number("buffered"); held > count/2 {
		t.Errorf("the producer has sent %d messages", held)
	}
	g.reload("queues: [{name: slow}]")
	admin.await("/queues/slow", fmt.Sprint("buffered:", count))
}

func TestControlsADestinationCanKeepLinksOut(t *testing.T) {
	t.Parallel()
	peer := startGateway(t, "")
	config := `
topics: [{topic: in/closed, accept_from_links: %t}]
links: [{name: peer, url: "stomp://%s", dialect: standard, in: [{from: /queue/closed, to: in/closed/1}, {from: /queue/open, to: in/open}]}]`
	g := startGateway(t, fmt.Sprintf(config, false, peer.addresses["stomp"]))
	c, far := mqttWatch(t, g, "in/#", 1), stompConnect(t, peer)
	far.send("/queue/closed", "kept out")
	peer.admin(t).await("/queues/closed", "buffered:0")
	far.send("/queue/open", "let in")
	c.receive("let in")
	c.send("in/closed/1", 1, "local")
	c.receive("local")
	g.admin(t).holds("/queues/DLQ", "kept out")
	g.reload(fmt.Sprintf(config, true, peer.addresses["stomp"]))
	far.send("/queue/closed", "allowed now")
	c.receive("allowed now")
}
