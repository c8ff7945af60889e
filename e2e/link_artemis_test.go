package e2e

import (
	"net"
	"strconv"
	"strings"
	"testing"
)

// artemisAccept plays Artemis, as its manual describes it, for both of a link's connections.
func artemisAccept(t *testing.T, listener *net.TCPListener) (sending, receiving *stompClient) {
	t.Helper()
	for range 2 {
		c := stompAccept(t, listener)
		// Without heartbeats it would close an idle connection.
		hello := c.expect("CONNECT").has(t, "login:pontoon", "passcode:change-me", "heart-beat:10000,10000")
		c.write("CONNECTED", "", "version:1.2", "server:ActiveMQ-Artemis/2.40.0", "heart-beat:0,10000")
		if c.version = "1.2"; hello.get("client-id") == "" {
			sending = c
		} else {
			receiving = c
		}
	}
	return sending, receiving
}

func artemisConfirm(c *stompClient, f stompFrame) stompFrame {
	c.write("RECEIPT", "", "receipt-id:"+f.get("receipt"))
	return f
}

func TestLinkWritesTheFramesOfArtemisManual(t *testing.T) {
	t.Parallel()
	listener := linkListen(t).(*net.TCPListener)
	g := jmsExample(t, "artemis", listener.Addr().String())
	out, in := artemisAccept(t, listener)
	topic := artemisConfirm(in, in.expect("SUBSCRIBE")).has(t, "destination:commands.#", "subscription-type:MULTICAST", "ack:client-individual",
		"consumer-window-size:4194304", "activemq.prefetchSize")
	queue := artemisConfirm(in, in.expect("SUBSCRIBE")).has(t, "destination:jobs", "subscription-type:ANYCAST", "durable-subscription-name")
	if name := topic.get("durable-subscription-name"); name == "" || strings.Contains(name, ".") {
		t.Errorf("want a durable subscription, with no separator in its name, in %v", topic)
	}

	device := mqttWatch(t, g, "commands/#", 1)
	device.subscribe("jobs", 1)
	device.publish(mqttMessage{topic: "plant/a/orders", qos: 1, body: "text", properties: mqttProperties{mqttUserProperty("_AMQ_DUPL_ID", "mine")}})
	first := out.expect("SEND").has(t, "destination:orders.a", "destination-type:ANYCAST", "persistent:true", "content-length", "user._AMQ_DUPL_ID:mine")
	out.write("ERROR", "", "receipt-id:"+first.get("receipt"), `message:AMQ229102\c Address "orders.a" is full.`)
	artemisConfirm(out, out.expect("SEND")).has(t, "_AMQ_DUPL_ID:"+first.get("_AMQ_DUPL_ID"))
	device.send("plant/a/readings", 1, "\x00\xff")
	second := artemisConfirm(out, out.expect("SEND")).has(t, "destination:readings.a", "destination-type:MULTICAST", "content-length:2")
	if id := second.get("_AMQ_DUPL_ID"); id == "" || id == first.get("_AMQ_DUPL_ID") {
		t.Errorf("want an id of its own in %v", second)
	}

	deliver := func(subscription stompFrame, id int, body string, headers ...string) {
		n := strconv.Itoa(id)
		in.write("MESSAGE", body, append(headers, "subscription:"+subscription.get("id"), "message-id:"+n, "ack:"+n, "persistent:true", "expires:0")...)
		in.expect("ACK").has(t, "id:"+n, "transaction")
	}
	deliver(queue, 1, "job", "destination:jobs")
	deliver(queue, 1, "job", "destination:jobs", "redelivered:true")
	deliver(topic, 2, "open", "destination:commands.valve.1", `reply-to:temp-queue\c//3f2a`)
	device.receive("job")
	request := device.receive("open")
	mqttEqual(t, "the topic", request.topic, "commands/valve/1")
	device.publish(mqttMessage{topic: request.properties.get(mqttResponseTopic).(string), qos: 1, body: "opened",
		properties: mqttProperties{{mqttCorrelationData, request.properties.get(mqttCorrelationData)}}})
	artemisConfirm(out, out.expect("SEND")).has(t, "destination:3f2a", "destination-type:ANYCAST", "correlation-id:2")
	jmsLinkHas(t, g, "backlog:0", "sent:3", "refused:0")
}
