package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func linkEachKind(t *testing.T, kinds []linkKind, test func(t *testing.T, kind linkKind)) {
	for _, kind := range kinds {
		t.Run(kind.String(), func(t *testing.T) {
			t.Parallel()
			test(t, kind)
		})
	}
}

var (
	linkAllKinds = []linkKind{linkSTOMP, linkMQTT5, linkMQTT311}
	// linkTellingKinds can say why they refuse a message.
	linkTellingKinds = linkAllKinds[:2]
)

func TestALinkThatIsDownAndFullRefusesPublishes(t *testing.T) {
	t.Parallel()
	peer, proxy := startGateway(t, ""), linkNewProxy(t, "")
	g := startGateway(t, linkMQTT5.config(proxy.address, "max_messages: 3, usedlq: false, "+linkOnlyUp))
	device, reader := mqttConnect(t, g, mqttHello{}), mqttWatch(t, peer, "up/#", 1)
	for i, code := range []int{0, 0, 0, 0x97, 0x97} {
		mqttEqual(t, "the code", device.tryPublish(mqttMessage{topic: "up/1", qos: 1, body: fmt.Sprint(i + 1)}).code, code)
	}
	linkAwait(g, "state:disconnected", "backlog:3")
	proxy.point(peer.addresses["mqtt"])
	reader.receive("1", "2", "3")
	linkAwait(g, "backlog:0", "sent:3")
	g.admin(t).deadLetters("#")
}

func TestAPeerThatIsFullCausesNoDeadLetter(t *testing.T) {
	t.Parallel()
	linkEachKind(t, linkAllKinds, func(t *testing.T, kind linkKind) {
		peer := startGateway(t, `topics: [{topic: "up/#", max_messages: 10, usedlq: false}]`)
		mqttLeaveSubscribed(t, peer, mqttLasting(mqtt5, "reader"), "up/#", 1)
		g := kind.join(t, peer, "redelivery_limit: 0, "+linkOnlyUp, "")
		mqttConnect(t, g, mqttHello{}).send("up/1", 1, numbered(1, 40)...)
		linkAwait(g, "backlog:30", "last_error:the peer")
		mqttResume(t, peer, "reader").receive(numbered(1, 40)...)
		linkAwait(g, "backlog:0", "refused:0")
		g.admin(t).deadLetters("#")
	})
}

// linkPolicy lets everyone use some filters, and nothing else.
func linkPolicy(filters ...string) string {
	config := "policies:\n  connection: [{name: all}]\n  messaging:\n"
	for i, filter := range filters {
		config += fmt.Sprintf("    - {name: p%d, topic: %q, allow: [publish, subscribe]}\n", i, filter)
	}
	return config
}

func TestAMessageThatThePeerRefusesBecomesADeadLetterAndStopsNoOther(t *testing.T) {
	t.Parallel()
	const keys = "redelivery_limit: 2, redelivery_delay: 10ms, " + linkOnlyUp
	refuse := func(t *testing.T, g *gateway, reader *mqttClient, body string) {
		device := mqttConnect(t, g, mqttHello{})
		device.send("up/good", 1, "1")
		device.send("up/bad", 2, body)
		device.send("up/good", 1, "2", "3")
		reader.receive("1", "2", "3")
		linkAwait(g, "backlog:0", "refused:3", "sent:3")
		g.admin(t).deadLetters("#", body)[0].has(t, "reason:link-refused")
	}
	linkEachKind(t, linkTellingKinds, func(t *testing.T, kind linkKind) {
		peer := startGateway(t, linkPolicy("up/good"))
		g, reader := kind.join(t, peer, keys, ""), mqttWatch(t, peer, "up/good", 1)
		refuse(t, g, reader, "denied")
		peer.reload(linkPolicy("up/#"))
		reader.subscribe("up/bad", 1)
		opsRun(t, opsPontoon("dlq", "replay", "--all", "--admin", "http://"+g.addresses["admin"]), 0)
		reader.receive("denied")
	})
	t.Run("Mosquitto", func(t *testing.T) {
		peer := linkMosquitto(t, "message_size_limit 10")
		refuse(t, linkMQTT5.join(t, peer.gateway, keys, ""), mqttWatch(t, peer.gateway, "up/#", 1), "more than ten bytes")
	})
}

func TestAnInboundMessageWithoutRoomIsHeldAndBlocksOnlyItsTarget(t *testing.T) {
	t.Parallel()
	linkEachPeer(t, func(t *testing.T, peer *gateway, kind linkKind) {
		g := kind.join(t, peer, linkUpAndDown, `topics: [{topic: down/full, max_messages: 3, usedlq: false}]`)
		mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, "slow"), "down/full", 1)
		app, other := mqttWatch(t, peer, "up/#", 1), mqttWatch(t, g, "down/other", 1)
		app.send("down/full", 2, numbered(1, 15)...)
		app.send("down/other", 2, "passes")
		other.receive("passes")
		other.send("up/1", 1, "goes out")
		app.receive("goes out")
		linkAwait(g, "held:12", "last_error:are held")
		g.crash()
		linkAwait(g, "held:12")
		slow := mqttResume(t, g, "slow")
		slow.receive(numbered(1, 15)...)
		linkAwait(g, "held:0")
		slow.nothingMore(1)
		g.admin(t).deadLetters("#")
	})
}

func TestARefusedSubscriptionLeavesTheOthersWorking(t *testing.T) {
	t.Parallel()
	linkEachKind(t, linkAllKinds, func(t *testing.T, kind linkKind) {
		peer := startGateway(t, linkPolicy("good"))
		g := startGateway(t, kind.config(peer.addresses[kind.protocol], `in: [{from: "~bad"}, {from: "~good"}]`))
		app, reader := mqttConnect(t, peer, mqttHello{}), mqttWatch(t, g, "#", 1)
		linkAwait(g, "state:connected", "last_error:cannot subscribe to")
		app.send("good", 1, "1", "2")
		reader.receive("1", "2")
		peer.reload(linkPolicy("#"))
		eventually(t, "the link has subscribed", func() bool { return app.tryPublish(mqttMessage{topic: "bad", qos: 1, body: "3"}).code == 0 })
		reader.receive("3")
	})
}

func TestAReloadChangesALinksRulesAndLosesNothing(t *testing.T) {
	t.Parallel()
	linkEachKind(t, linkAllKinds, func(t *testing.T, kind linkKind) {
		peer := startGateway(t, "")
		proxy, app := linkNewProxy(t, peer.addresses[kind.protocol]), mqttWatch(t, peer, "new/#", 1)
		config := kind.config(proxy.address, `out: [{from: up, to: "~old/up"}], in: [{from: "~down", to: old/down}, {from: "~gone"}]`)
		g := startGateway(t, "")
		g.reload(config)
		linkAwait(g, "state:connected")
		device := mqttWatch(t, g, "new/#", 1)
		device.send("up", 1, "first")
		linkAwait(g, "sent:1")
		connections := proxy.connections()
		g.reload(strings.Replace(config, "name: l,", "name: l, max_messages: 50,", 1) + "queues: [{name: other}]")
		device.send("up", 1, "second")
		linkAwait(g, "sent:2")
		mqttEqual(t, "the number of connections", proxy.connections(), connections)

		proxy.point("")
		device.send("up", 1, "waited here")
		app.send("down", 1, "waited there")
		g.reload(kind.config(proxy.address, `out: [{from: up, to: "~new/up"}], in: [{from: "~down", to: new/down}]`))
		proxy.point(peer.addresses[kind.protocol])
		app.receive("waited here")
		device.receive("waited there")
		if linkAwait(g, "state:connected"); kind != linkSTOMP {
			mqttEqual(t, "the answer for a rule that has gone", app.tryPublish(mqttMessage{topic: "gone", qos: 1}).code, 0x10)
		}
	})
}
