package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// linkEachPeer runs a test with each peer, in each way that a link can speak to it.
func linkEachPeer(t *testing.T, test func(t *testing.T, peer *gateway, kind linkKind)) {
	for _, kind := range []linkKind{linkSTOMP, linkMQTT5, linkMQTT311} {
		t.Run(fmt.Sprint("Pontoon ", kind), func(t *testing.T) {
			t.Parallel()
			test(t, startGateway(t, ""), kind)
		})
		if kind != linkSTOMP {
			t.Run(fmt.Sprint("Mosquitto ", kind), func(t *testing.T) {
				t.Parallel()
				test(t, linkMosquitto(t).gateway, kind)
			})
		}
	}
}

// linkCall has a request answered, from one side of a link to the other.
func linkCall(t *testing.T, caller, service *gateway, topic string) {
	t.Helper()
	asker, server := mqttWatch(t, caller, "answers/1", 1), mqttWatch(t, service, topic, 1)
	correlation := mqttProperty{mqttCorrelationData, "\x00\xff"}
	asker.publish(mqttMessage{topic: topic, qos: 1, body: "question", properties: mqttProperties{{mqttResponseTopic, "answers/1"}, correlation}})
	request := server.receive("question").properties
	server.publish(mqttMessage{topic: request.get(mqttResponseTopic).(string), qos: 1, body: "answer", properties: mqttProperties{{mqttCorrelationData, request.get(mqttCorrelationData)}}})
	mqttEqual(t, "the correlation", asker.receive("answer").properties.get(mqttCorrelationData), correlation.value)
	asker.nothingMore(1)
	asker.disconnect()
	server.disconnect()
}

func TestALinkCarriesMessagesBothWays(t *testing.T) {
	t.Parallel()
	linkEachPeer(t, func(t *testing.T, peer *gateway, kind linkKind) {
		g := kind.join(t, peer, linkUpAndDown, "")
		for _, way := range []struct {
			topic    string
			from, to *gateway
		}{{"up/a.b/é", g, peer}, {"down/a.b/é", peer, g}} {
			writer, reader := mqttConnect(t, way.from, mqttHello{}), mqttWatch(t, way.to, way.topic, 2)
			for qos := range 3 {
				writer.send(way.topic, qos, "\x00\xff")
				got := reader.receive("\x00\xff").qos
				if got < qos {
					t.Errorf("%s: QoS %d became %d", way.topic, qos, got)
				}
			}
			properties := mqttProperties{{mqttPayloadFormat, 1}, {mqttContentType, "text/csv"}, {mqttMessageExpiry, 600}, mqttUserProperty("a:b", "c:d")}
			writer.publish(mqttMessage{topic: way.topic, qos: 1, body: "kept", retain: true, properties: properties})
			if p := reader.receive("kept"); kind != linkMQTT311 {
				expiry, _ := p.properties.get(mqttMessageExpiry).(int)
				mqttEqual(t, "the properties", []any{p.properties.get(mqttPayloadFormat), p.properties.get(mqttContentType), p.user("a:b"), expiry > 0 && expiry <= 601},
					[]any{1, "text/csv", "c:d", true})
				linkCall(t, way.from, way.to, way.topic+"/call")
			}
			if way.from == g || kind == linkMQTT5 { // only MQTT 5 tells a subscriber that a live message is retained
				mqttEqual(t, "retain", mqttWatch(t, way.to, way.topic, 1).receive("kept").retain, true)
			}
		}
		linkAwait(g, "backlog:0", "refused:0", "ignored:0")
	})
}

func TestEachRuleOfALinkGetsOneCopy(t *testing.T) {
	t.Parallel()
	linkEachPeer(t, func(t *testing.T, peer *gateway, kind linkKind) {
		writer := mqttConnect(t, peer, mqttHello{})
		g := kind.join(t, peer, `in: [{from: "~a/#", to: "x/1"}, {from: "~a/#", to: "x/2"}, {from: "~+/b", to: "x/3"}]`, "")
		var readers []*mqttClient
		for _, topic := range []string{"x/1", "x/2", "x/3"} {
			readers = append(readers, mqttWatch(t, g, topic, 1))
		}
		writer.send("a/b", 2, "1", "2")
		for _, reader := range readers {
			reader.receive("1", "2")
		}
	})
}

func TestALinkOnEverythingBothWaysGivesOneCopyOnEachSide(t *testing.T) {
	t.Parallel()
	linkEachPeer(t, func(t *testing.T, peer *gateway, kind linkKind) {
		const rules = `out: [{from: "#"}], in: [{from: "~#"}]`
		if kind == linkMQTT311 {
			opsRun(t, opsPontoon("check", opsFile(t, kind.config(peer.addresses["mqtt"], rules)+defaultListeners)), 1, "would loop")
			return
		}
		g := kind.join(t, peer, rules, "")
		linkWantOneCopyEach(t, g, peer)
		linkCall(t, g, peer, "call/1")
		linkCall(t, peer, g, "call/2")
	})
}

// linkWantOneCopyEach publishes twice at each gateway in turn, so a second copy would come before a later message.
func linkWantOneCopyEach(t *testing.T, gateways ...*gateway) {
	t.Helper()
	var clients []*mqttClient
	for _, g := range gateways {
		clients = append(clients, mqttWatch(t, g, "t", 1))
	}
	for round := range 2 {
		for i, writer := range clients {
			body := fmt.Sprint(round, " from ", i)
			writer.send("t", 1, body)
			for _, reader := range clients {
				reader.receive(body)
			}
		}
	}
	for _, c := range clients {
		c.nothingMore(1)
		c.disconnect()
	}
}

func TestARingOfGatewaysGivesOneCopyOnEach(t *testing.T) {
	t.Parallel()
	for name, rules := range map[string]string{"two-way": `out: [{from: "#"}], in: [{from: "~#"}]`, "outbound": `out: [{from: "#"}]`, "inbound": `in: [{from: "~#"}]`} {
		for _, kind := range []linkKind{linkSTOMP, linkMQTT5} {
			t.Run(fmt.Sprint(name, " ", kind), func(t *testing.T) {
				t.Parallel()
				first := startGateway(t, "")
				second := kind.join(t, first, rules, "")
				third := kind.join(t, second, rules, "")
				first.reload(kind.config(third.addresses[kind.protocol], rules))
				linkAwait(first, "state:connected")
				linkWantOneCopyEach(t, first, second, third)
			})
		}
	}
}

func TestALoopThatRenamesItsMessageEnds(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"out", "in"} {
		t.Run(way, func(t *testing.T) { linkWantLoopToEnd(t, way+`: [{from: "a/#", to: "a/x/{1}"}]`) })
	}
}

func linkWantLoopToEnd(t *testing.T, rules string) {
	first := startGateway(t, "")
	second := linkMQTT5.join(t, first, rules, "")
	first.reload(linkMQTT5.config(second.addresses["mqtt"], rules))
	linkAwait(first, "state:connected")
	mqttConnect(t, first, mqttHello{}).send("a/1", 1, "round")
	eventually(t, "the message is a dead letter", func() bool {
		return len(first.admin(t).list("/dead-letters"))+len(second.admin(t).list("/dead-letters")) == 1
	})
	linkAwait(first, "backlog:0")
	linkAwait(second, "backlog:0")
}

func TestAnEnvelopeCarriesHeadersThroughAnOlderPeer(t *testing.T) {
	t.Parallel()
	peer := linkMosquitto(t)
	g := linkMQTT311.join(t, peer.gateway, `out: [{from: "t/#", envelope: json}], in: [{from: "t/#", envelope: json}]`, "")
	device, app := mqttConnect(t, peer.gateway, mqttHello{version: mqtt311}), mqttWatch(t, g, "t/#", 1)
	device.subscribe("t/up", 1)
	app.subscribe("answers", 1)
	app.publish(mqttMessage{topic: "t/up", qos: 1, body: `{"n":1}`, properties: mqttProperties{{mqttResponseTopic, "answers"}, mqttUserProperty("colour", "red")}})
	app.receive(`{"n":1}`)
	envelope := decodeObject(t, device.delivery().body)
	envelope.child("body").has(t, "n:1")
	device.send(envelope.child("headers").has(t, "colour:red").text("reply-to"), 1, `{"headers": {"correlation-id": "7"}, "body": "done"}`)
	mqttEqual(t, "the correlation", app.receive("done").properties.get(mqttCorrelationData), "7")
	device.send("t/down", 1, `{"headers": {"colour": "blue"}, "body": "hello"}`)
	mqttEqual(t, "the colour", app.receive("hello").user("colour"), "blue")
	linkAwait(g, "looped:1")
}

func TestALinkLogsInToMosquittoAndShowsNoPassword(t *testing.T) {
	t.Parallel()
	need(t, "which", "mosquitto_passwd")
	passwords := filepath.Join(t.TempDir(), "passwords")
	opsRun(t, exec.Command("mosquitto_passwd", "-b", "-c", passwords, "site", "right-secret"), 0)
	peer := linkMosquitto(t, "password_file "+passwords)
	for _, kind := range []linkKind{linkMQTT5, linkMQTT311} {
		g := startGateway(t, kind.config("site:wrong-secret@"+peer.addresses["mqtt"], linkUpAndDown))
		reader := mqttWatch(t, peer.gateway, "up/#", 1)
		mqttConnect(t, g, mqttHello{}).send("up/1", 1, "waited")
		shown := fmt.Sprint(linkAwait(g, "state:disconnected", "connected:false", "last_error:not authorized", "backlog:1"))
		shown += opsRun(t, opsPontoon("links", "--admin", "http://"+g.addresses["admin"]), 0, "disconnected", "not authorized", "BACKLOG")
		g.reload(kind.config(peer.addresses["mqtt"], "login: site, password: right-secret, "+linkUpAndDown))
		reader.receive("waited")
		if shown += fmt.Sprint(linkAwait(g, "state:connected", "backlog:0")) + g.output.String(); strings.Contains(shown, "-secret") {
			t.Errorf("a password shows in %s", shown)
		}
	}
}

func TestTheExamplesOfLinksToMosquittoAndPontoon(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, file, address string, peer *gateway, protocol string) *gateway {
		text, err := os.ReadFile("../configs/" + file)
		if err != nil || !strings.Contains(string(text), address) {
			t.Fatalf("%s does not name %s: %v", file, address, err)
		}
		g := startGateway(t, strings.Replace(string(text), address, peer.addresses[protocol], 1))
		linkAwait(g, "state:connected")
		device, app := mqttWatch(t, g, "commands/d1", 1), mqttWatch(t, peer, "sites/site1/telemetry/d1", 1)
		device.send("telemetry/d1", 1, "21")
		app.receive("21")
		app.send("sites/site1/commands/d1", 1, "reboot")
		device.receive("reboot")
		return g
	}
	t.Run("Mosquitto", func(t *testing.T) { run(t, "link-mosquitto.yaml", "127.0.0.1:1884", linkMosquitto(t).gateway, "mqtt") })
	t.Run("Pontoon", func(t *testing.T) {
		peer := startGateway(t, "")
		g := run(t, "link-pontoon.yaml", "127.0.0.1:61623", peer, "stomp")
		stompConnect(t, g).sendEach("/queue/orders", "1", "2")
		stompConnect(t, peer).subscribe("s", "/queue/orders").messages("1", "2")
		g.admin(t).await("/queues/orders", "buffered:0")
	})
}
