package e2e

import (
	"strings"
	"testing"
	"time"
)

func TestLinkToActiveMQ(t *testing.T) {
	t.Parallel()
	need(t, jmsActiveMQProbe...)
	need(t, "javac", "-version")
	b := jmsActiveMQ(t, "-XX:TieredStopAtLevel=1") // which starts sooner
	app := jmsStartApplication(t, b)
	t.Run("the example", func(t *testing.T) {
		g := jmsExample(t, b.dialect, b.stomp)
		jmsLinkHas(t, g, "state:connected")
		for _, test := range []struct {
			name string
			run  func(*testing.T, *gateway, *jmsApplication)
		}{
			{"devices send text, bytes and maps", jmsFromDevices},
			{"a selector sees extracted fields", jmsSelects},
			{"every kind of message reaches a sleeping device", jmsToSleepingDevice},
			{"odd headers cross, and steer nothing", jmsOddHeaders},
			{"a device calls a service", jmsDeviceAsks},
			{"an application calls a device", jmsApplicationAsks},
		} {
			t.Run(test.name, func(t *testing.T) { test.run(t, g, app) })
		}
	})
	t.Run("a refusal makes a dead letter, whatever the queue is called", func(t *testing.T) { jmsRefuses(t, b, "/queue/store.full", "not authorized") })
	t.Run("a broker that blocks makes none", func(t *testing.T) { jmsWaitsForActiveMQ(t, b, "/queue/test.blocks", "") })
	t.Run("everything both ways gives one copy on each side", func(t *testing.T) { jmsMirrors(t, b, app) })
	app.kill()
	b.failsWhenFull = true
	t.Run("a killed broker loses nothing", func(t *testing.T) { jmsSurvivesKill(t, b) })
	t.Run("a broker that fails a send for room makes no dead letter", func(t *testing.T) { jmsWaitsForActiveMQ(t, b, "/queue/test.fails", "no room") })
}

// jmsRefuses has a broker refuse one message among others.
func jmsRefuses(t *testing.T, b *jmsBroker, destination, words string) {
	queue := "/queue/test.beside-" + words[:3]
	g := startGateway(t, b.link("redelivery_limit: 2, redelivery_delay: 10ms, out: [{from: bad, to: "+destination+"}, {from: good, to: "+queue+"}]"))
	mqttConnect(t, g, mqttHello{}).pour(21, func(i int) mqttMessage {
		if i == 10 {
			return mqttMessage{topic: "bad", qos: 1, body: "refused"}
		}
		return jmsNumbered("good", -i/11)(i)
	})
	jmsLinkHas(t, g, "backlog:0")
	letter := g.admin(t).deadLetters("#", "refused")[0].has(t, "reason:link-refused")
	if !strings.Contains(letter.text("detail"), words) {
		t.Errorf("want %q in %v", words, letter)
	}
	application := b.client(t).subscribe("1", queue)
	jmsCountTo(t, 20, func() string { return application.expect("MESSAGE").body })
}

func jmsWaitsForActiveMQ(t *testing.T, b *jmsBroker, queue, words string) {
	const count = 300
	g := startGateway(t, b.link("window: 50, redelivery_limit: 1, out: [{from: a, to: "+queue+"}]"))
	mqttConnect(t, g, mqttHello{}).pour(count, jmsNumbered("a", 0))
	sent, since := 0, time.Now()
	jmsAwaitLink(t, g, "has got no further for a second", func(link object) bool { // nothing else shows flow control
		if link.number("sent") != sent {
			sent, since = link.number("sent"), time.Now()
		}
		return sent > 0 && sent < count && time.Since(since) > time.Second && strings.Contains(link.text("last_error"), words)
	})
	if application := b.client(t).subscribe("1", queue); b.failsWhenFull {
		jmsGather(t, count, application)
	} else {
		jmsCountTo(t, count, func() string { return application.expect("MESSAGE").body })
	}
	jmsLinkHas(t, g, "backlog:0", "refused:0")
}

func jmsMirrors(t *testing.T, b *jmsBroker, app *jmsApplication) {
	g := startGateway(t, b.link(`out: [{from: "#"}], in: [{from: /topic/>, transformation: none}]`)) // since JMS listens too
	jmsLinkHas(t, g, "state:connected")
	device, receive := mqttWatch(t, g, "#", 1), app.listen(t, "m.>", "") // a new consumer causes an advisory
	device.send("m/a.b/é", 1, "up")
	device.receive("up")
	receive().has(t, "text:up", "destination:topic://m.a/b.é")
	app.do(t, "send", "m.c/d", object{"text": "down"})
	mqttEqual(t, "the topic", device.receive("down").topic, "m/c.d")
	receive().has(t, "text:down")

	// These would reach other destinations, or set their options.
	for _, topic := range []string{"m/x,m/y", "m/*", "m/>", "m/x?consumer.exclusive=true"} {
		device.send(topic, 1, topic)
		device.receive(topic)
	}
	device.send("m/last", 1, "last up")
	device.receive("last up")
	receive().has(t, "text:last up")
	app.do(t, "send", "m.last", object{"text": "last down"})
	device.receive("last down")
	app.do(t, "send", "m.map", object{"map": object{"n": 1}})
	device.receive("") // so the broker was not asked to convert it
	jmsLinkHas(t, g, "backlog:0", "sent:2", "looped:2")
	wantList(t, "the reasons", column(g.admin(t).list("/dead-letters"), "reason"), "unconvertible", "unconvertible", "unconvertible", "unconvertible")
}
