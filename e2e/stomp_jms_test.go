package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

var stompJMSListeners = stompListeners("name: jms, dialect: stompjms", "name: renamed, dialect: stompjms, server_name: RabbitMQ/4")

const stompJMSTemporary = "/temp-queue/0b0e7c1e-6a55-4a0c-9d0b-3f1c5a7e9b21"

func stompJMSConnect(t *testing.T, g *gateway, headers ...string) *stompClient {
	t.Helper()
	return stompDial(t, g, "jms").connect("1.1", headers...)
}

// stompJMSSend sends a persistent message as the client does, with a line end after the frame.
func stompJMSSend(c *stompClient, destination, label, body string, headers ...string) {
	c.t.Helper()
	c.send(destination, body, append(headers, "message-id:ID:"+c.welcome.get("session")+"-0", "transformation:"+label,
		"persistent:true", "content-length:"+strconv.Itoa(len(body)))...)
	c.raw("\n")
}

// stompJMSHasLines checks header lines with their escapes, which the client often does not undo.
func stompJMSHasLines(t *testing.T, f stompFrame, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !slices.Contains(f.lines, line) {
			t.Errorf("want the line %q in %v", line, f)
		}
	}
}

func TestStompJMSTakesTheGatewayForActiveMQ(t *testing.T) {
	t.Parallel()
	g := startGateway(t, stompJMSListeners)
	if server := stompJMSConnect(t, g).welcome.get("server"); !strings.HasPrefix(server, "ActiveMQ/") || !strings.Contains(server, "Pontoon/") {
		t.Errorf("the server is %q", server)
	}
	stompDial(t, g, "renamed").connect("1.1").welcome.has(t, "server:RabbitMQ/4")
}

func TestStompJMSBodiesKeepTheirType(t *testing.T) {
	t.Parallel()
	g := startGateway(t, stompJMSListeners)
	producer := stompJMSConnect(t, g, "client-id:erp")
	consumer := stompJMSConnect(t, g, "client-id:erp").subscribe("1", "/topic/plant.*.orders", "ack:client")
	other := stompDial(t, g, "stomp").connect("1.1").subscribe("1", "/topic/plant/#")
	device := mqttWatch(t, g, "plant/1/orders", 1)
	const serialized = "\xac\xed\x00\x05sr"
	for _, c := range []struct {
		label, body, passedOn, kind string
		format                      int
	}{
		{"TEXT", "a\x01é", "", "text", 1},
		{"BYTES", "looks like text", "", "bytes", 0},
		{"MAP", serialized, "MAP", "bytes", 0},
		{"OBJECT", serialized, "OBJECT", "bytes", 0},
		{"STREAM", "abc", "STREAM", "bytes", 0},
		{"MESSAGE", "", "MESSAGE", "bytes", 0},
		{"TEXT_NULL", "", "TEXT_NULL", "text", 1},
	} {
		stompJMSSend(producer, "/topic/plant.1.orders", c.label, c.body)
		f := consumer.message(c.body, "transformation:"+c.label, "destination:/topic/plant.1.orders", "JMSXDeliveryCount",
			"content-length:"+strconv.Itoa(len(c.body)), "correlation-id")
		consumer.answer("ACK", f)
		mqttEqual(t, "STOMP's label", other.message(c.body, "destination:/topic/plant/1/orders", "amq-msg-type:"+c.kind).get("transformation"), c.passedOn)
		p := device.receive(c.body)
		mqttEqual(t, "the format of "+c.label, p.properties.get(mqttPayloadFormat), c.format)
		mqttEqual(t, "MQTT's label", p.user("transformation"), c.passedOn)
	}
}

func TestStompJMSGetsOnlyWhatItCanRead(t *testing.T) {
	t.Parallel()
	g := startGateway(t, stompJMSListeners)
	consumer := stompJMSConnect(t, g).subscribe("1", "/topic/plant.>", "ack:client")
	other := stompDial(t, g, "stomp").connect("1.1").subscribe("1", "/topic/plant/#")
	device := mqttConnect(t, g, mqttHello{})
	for range 3 { // a stream's headers are kept from its second message on
		device.send("plant/1", 1, "21.5", "\x00\xff")
		consumer.message("21.5", "transformation:TEXT", "destination:/topic/plant.1")
		consumer.message("\x00\xff", "transformation:BYTES")
		other.message("21.5", "transformation", "destination:/topic/plant/1")
		other.message("\x00\xff", "transformation")
	}
	device.publish(mqttMessage{topic: "plant/a:b", qos: 1, body: "x", properties: mqttProperties{
		mqttUserProperty("transformation", "OBJECT"), mqttUserProperty("priority", "high"), mqttUserProperty("at", "12:00"),
		mqttUserProperty("type", "a:\\c\nb:c"), {mqttCorrelationData, "ID:7"}, {mqttResponseTopic, "replies/a:b"},
	}})
	stompJMSHasLines(t, consumer.message("x", "transformation:TEXT", "priority", "user.priority:high"),
		"destination:/topic/plant.a:b", "correlation-id:ID:7", "reply-to:/topic/replies.a:b", `at:12\c00`, `type:a:\\c\nb:c`)

	const jmsMap = `{"map":{"entry":[{"string":"n","int":7}]}}`
	stompConnect(t, g).send("/topic/plant/1", jmsMap, "transformation:jms-map-json", "priority:7")
	consumer.message(jmsMap, "transformation:TEXT", "user.transformation:jms-map-json", "priority:7")
}

func TestStompJMSCountsOnlyRedeliveries(t *testing.T) {
	t.Parallel()
	g := startGateway(t, stompJMSListeners)
	mqttConnect(t, g, mqttHello{}).send("$queue/shop/orders", 1, "order")
	first := stompJMSConnect(t, g).subscribe("1", "/queue/shop.orders", "ack:client")
	first.message("order", "JMSXDeliveryCount")
	_ = first.socket.Close()
	stompJMSConnect(t, g).subscribe("1", "/queue/shop.orders", "ack:client").message("order", "JMSXDeliveryCount:2")
}

func TestStompJMSDurableSubscriptionHasTheApplicationsName(t *testing.T) {
	t.Parallel()
	g := startGateway(t, stompJMSListeners+`subscriptions: [{client_id: "erp:1", name: declared, topic: plant/+/alarms}]`)
	const clientID, filter, long = `client-id:erp\c1`, "/topic/plant.*.alarms", `erp\c1\calarms`
	device := mqttConnect(t, g, mqttHello{})
	c := stompJMSConnect(t, g, clientID).subscribe(long, filter, "ack:client", "activemq.subscriptionName:"+long)
	c.call("UNSUBSCRIBE", "", "id:"+long)
	device.send("plant/1/alarms", 1, "kept")

	for _, headers := range [][]string{
		{"id:" + long, "activemq.subscriptionName:" + long},
		{"id:alarms", "activemq.subscriptionName:alarms"},
		{"id:alarms", "persistent:true"},
		{`id:erp\c1\cdeclared`, `activemq.subscriptionName:erp\c1\cdeclared`},
	} {
		session := stompJMSConnect(t, g, clientID)
		session.call("SUBSCRIBE", "", append(headers, "destination:"+filter, "ack:client")...)
		stompJMSHasLines(t, session.message("kept"), "subscription:"+strings.TrimPrefix(headers[0], "id:"))
		session.disconnect()
	}
	c.call("UNSUBSCRIBE", "", "id:alarms", "persistent:true")
	c.subscribe(long, filter, "ack:client", "activemq.subscriptionName:"+long).quiet()
}

func TestStompJMSRollsBackByItself(t *testing.T) {
	t.Parallel()
	g := startGateway(t, stompJMSListeners+`queues: [{name: "#", redelivery_delay: 0s}]`)
	device := mqttWatch(t, g, "done", 1)
	for _, closesConsumer := range []bool{false, true} {
		device.send("$queue/work", 1, "one", "two", "three")
		c := stompJMSConnect(t, g).subscribe("1", "/queue/work", "ack:client")
		received := c.messages("one", "two", "three")
		for _, end := range []string{"ABORT", "COMMIT"} {
			transaction := "transaction:TX-" + end
			c.write("BEGIN", "", transaction)
			c.answer("ACK", received[0], transaction)
			c.answer("ACK", received[1], transaction)
			stompJMSSend(c, "/topic/done", "TEXT", end, transaction)
			if closesConsumer && end == "COMMIT" {
				c.call("UNSUBSCRIBE", "", "id:1")
			}
			c.call(end, "", transaction)
			c.quiet()
		}
		device.receive("COMMIT")
		c.disconnect()
		next := stompJMSConnect(t, g).subscribe("1", "/queue/work", "ack:client")
		next.answer("ACK", next.message("three"))
		next.disconnect()
	}
}

func TestStompJMSGetsAReplyOnAnotherOfItsConnections(t *testing.T) {
	t.Parallel()
	g := startGateway(t, stompJMSListeners)
	device := mqttWatch(t, g, "ask", 1)
	ask := func(sender *stompClient, temporary string) {
		stompJMSSend(sender, "/topic/ask", "TEXT", "request", "reply-to:"+temporary)
		request := device.receive("request").properties
		replyTo, _ := request.get(mqttResponseTopic).(string)
		device.publish(mqttMessage{topic: replyTo, qos: 1, body: "reply", properties: mqttProperties{{mqttCorrelationData, request.get(mqttCorrelationData)}}})
	}
	for _, c := range []struct {
		name, consumer, sender, temporary string
		shared                            bool
	}{
		{"one client id", "client-id:erp", "client-id:erp", "/temp-queue/a", true},
		{"no client id", "login:app", "login:app", stompJMSTemporary, true},
		{"a name that two may choose", "login:app", "login:app", "/temp-queue/b", false},
		{"another client id", "client-id:erp", "client-id:crm", stompJMSTemporary, false},
		{"another login", "login:ann", "login:bob", stompJMSTemporary, false},
	} {
		t.Log(c.name)
		consumer := stompJMSConnect(t, g, c.consumer).subscribe("1", c.temporary, "ack:client")
		sender := stompJMSConnect(t, g, c.sender)
		ask(sender, c.temporary)
		if c.shared {
			stompJMSSend(sender, c.temporary, "TEXT", "direct")
			consumer.message("reply", "subscription:1", "destination:"+c.temporary, "correlation-id:ID:"+sender.welcome.get("session")+"-0")
			consumer.message("direct")
			consumer.disconnect()
			ask(sender, c.temporary)
		} else {
			consumer.quiet()
		}
		// Nobody else has the name, so the reply waits for the sender's own consumer.
		sender.quiet()
		sender.subscribe("1", c.temporary, "ack:client").message("reply", "subscription:1")
	}
}

func TestStompJMSLogsInAndAsksUnderPolicies(t *testing.T) {
	t.Parallel()
	hash := reloadHash(t, `a:b\d`)
	g := startGateway(t, stompJMSListeners+fmt.Sprintf(`
auth:
  users: [{name: erp, password_hash: %q}]
policies:
  messaging:
    - {topic: ask, allow: [publish, subscribe]}
    - {queue: "$temp/#", allow: [send]}
`, hash))
	connect := func() *stompClient { return stompJMSConnect(t, g, "login:erp", `passcode:a\cb\\d`) }
	service, consumer := connect().subscribe("1", "/topic/ask"), connect().subscribe("1", stompJMSTemporary, "ack:client")
	stompJMSSend(connect(), "/topic/ask", "TEXT", "request", "reply-to:"+stompJMSTemporary, "correlation-id:a:1")
	stompJMSSend(service, service.message("request", "correlation-id:a:1").get("reply-to"), "TEXT", "reply")
	consumer.message("reply")
}
