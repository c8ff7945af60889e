package e2e

import (
	"strings"
	"testing"
)

// stompInEachDialect runs a subtest for each dialect. connect opens a session that speaks it.
func stompInEachDialect(t *testing.T, test func(t *testing.T, g *gateway, connect func() *stompClient)) {
	g := startGateway(t, stompDialectListeners)
	for _, listener := range []string{"stomp", "activemq", "rabbitmq"} {
		t.Run(listener, func(t *testing.T) {
			test(t, g, func() *stompClient { return stompDial(t, g, listener).connect("1.2") })
		})
	}
}

var stompTemporaries = []string{"/temp-queue/a.b", "/temp-topic/a.b"}

func TestMQTTAnswersASTOMPRequest(t *testing.T) {
	t.Parallel()
	stompInEachDialect(t, func(t *testing.T, g *gateway, connect func() *stompClient) {
		device := mqttWatch(t, g, "ask", 1)
		for _, temporary := range stompTemporaries {
			app := connect()
			app.send("/topic/ask", "request", "reply-to:"+temporary, "correlation-id:7")
			request := device.receive("request").properties
			replyTo, _ := request.get(mqttResponseTopic).(string)
			if !strings.HasPrefix(replyTo, "$queue/$temp/") {
				t.Fatalf("the Response Topic is %q", replyTo)
			}
			reply := mqttMessage{topic: replyTo, qos: 1, body: "reply", properties: mqttProperties{{mqttCorrelationData, request.get(mqttCorrelationData)}}}
			device.publish(reply)
			app.message("reply", "destination:"+temporary, "subscription:"+temporary, "correlation-id:7", "ack")
			app.disconnect()
			mqttEqual(t, "the code once the owner has gone", device.tryPublish(reply).code, 0x10)
		}
	})
}

func TestSTOMPAnswersAnMQTTRequest(t *testing.T) {
	t.Parallel()
	stompInEachDialect(t, func(t *testing.T, g *gateway, connect func() *stompClient) {
		app := connect().subscribe("s", "/topic/ask")
		for _, replyTo := range []string{"replies/v1.2", "$queue/replies/v1.2"} {
			device := mqttWatch(t, g, replyTo, 1)
			device.publish(mqttMessage{topic: "ask", body: "request", properties: mqttProperties{{mqttResponseTopic, replyTo}, {mqttCorrelationData, "\x00\xff"}}})
			request := app.message("request")
			app.send(request.get("reply-to"), "reply", "correlation-id:"+request.get("correlation-id"))
			reply := device.receive("reply")
			mqttEqual(t, "the topic", reply.topic, replyTo)
			mqttEqual(t, "the Correlation Data", reply.properties.get(mqttCorrelationData), "\x00\xff")
			device.disconnect()
		}
	})
}

func TestSTOMPRequestersWithOneNameEachGetTheirOwnReply(t *testing.T) {
	t.Parallel()
	stompInEachDialect(t, func(t *testing.T, _ *gateway, connect func() *stompClient) {
		server := connect().subscribe("s", "/queue/ask")
		for _, temporary := range stompTemporaries {
			apps := map[string]*stompClient{"first": connect(), "second": connect()}
			for name, app := range apps {
				app.send("/queue/ask", name, "reply-to:"+temporary)
				server.send(server.message(name).get("reply-to"), "for "+name)
			}
			for name, app := range apps {
				app.message("for "+name, "destination:"+temporary)
				app.quiet()
			}
		}
		server.disconnect()
	})
}

func TestOnlyTheOwnerSeesAndConsumesATemporaryAsItsOwn(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	owner, other := stompConnect(t, g).subscribe("s", "/topic/a"), stompConnect(t, g).subscribe("s", "/topic/a")
	var replyTo string
	for range 20 { // either may be the first to encode the message
		owner.send("/topic/a", "request", "reply-to:/temp-queue/x")
		owner.message("request", "reply-to:/temp-queue/x")
		if replyTo = other.message("request").get("reply-to"); !strings.HasPrefix(replyTo, "/queue/$temp/") {
			t.Fatalf("another client sees reply-to:%s", replyTo)
		}
	}
	if answer := mqttConnect(t, g, mqttHello{}).trySubscribe(mqttFilter("$"+replyTo[1:], 1)); answer.codes < "\x80" {
		t.Errorf("an MQTT client may subscribe: %v", answer)
	}
	other.write("SUBSCRIBE", "", "id:theirs", "destination:"+replyTo)
	other.refused("temporary")
}

func TestAReplyArrivesOnceWithAnExplicitSubscription(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	for _, temporary := range stompTemporaries {
		for _, id := range []string{"mine", temporary} {
			c := stompConnect(t, g)
			exchange := func(subscription string) {
				t.Helper()
				c.send("/topic/ask", "request", "reply-to:"+temporary)
				c.send(temporary, "reply")
				c.message("reply", "subscription:"+subscription)
				c.quiet()
			}
			exchange(temporary)
			c.subscribe(id, temporary)
			exchange(id)
			c.call("UNSUBSCRIBE", "", "id:"+id)
			exchange(temporary)
		}
	}
}

func TestReplyToSubscribesInsideATransaction(t *testing.T) {
	t.Parallel()
	c := stompConnect(t, startGateway(t, ""))
	tx := stompBegin(c, "t")
	c.send("/topic/ask", "request", "reply-to:/temp-queue/x", tx)
	c.call("ABORT", "", tx)
	c.send("/temp-queue/x", "reply")
	c.message("reply", "subscription:/temp-queue/x")
}

func TestReplyToCountsAgainstMaxSubscriptions(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "limits: {max_subscriptions: 2}")
	stompInEachVersion(t, g, func(t *testing.T, c *stompClient, topic string) {
		for _, name := range []string{"a", "b", "a"} {
			c.send(topic, "", "reply-to:/temp-queue/"+name)
		}
		c.subscribe("takes its place", "/temp-queue/a")
		c.call("UNSUBSCRIBE", "", "id:/temp-queue/b")
		c.send(topic, "", "reply-to:/temp-queue/c")
		c.write("SEND", "", "destination:"+topic, "reply-to:/temp-queue/d", "receipt:bad")
		c.refused("max_subscriptions").has(t, "receipt-id:bad")
	})
}

func TestRequestAndReplyNeedNoStore(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "store: {enabled: false}")
	app, server := stompConnect(t, g), stompConnect(t, g).subscribe("s", "/topic/ask")
	app.subscribe("explicit", "/temp-queue/explicit")
	for _, temporary := range append([]string{"/temp-queue/explicit"}, stompTemporaries...) {
		app.write("SEND", "request", "destination:/topic/ask", "reply-to:"+temporary)
		server.write("SEND", "reply", "destination:"+server.message("request").get("reply-to"))
		app.message("reply", "destination:"+temporary)
	}
}
