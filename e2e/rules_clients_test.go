package e2e

import (
	"io"
	"strings"
	"testing"
)

// sender is one way to publish.
type sender struct {
	name                   string
	version                byte // of MQTT; zero is STOMP
	qos                    int
	guaranteed, persistent bool
}

var senders = []sender{
	{"MQTT 5 QoS 0", mqtt5, 0, false, false},
	{"MQTT 5 QoS 1", mqtt5, 1, true, true},
	{"MQTT 5 QoS 2", mqtt5, 2, true, true},
	{"MQTT 3.1.1 QoS 0", mqtt311, 0, false, false},
	{"MQTT 3.1.1 QoS 1", mqtt311, 1, true, true},
	{"STOMP Direct", 0, 0, false, false},
	{"STOMP Guaranteed", 0, 0, true, false},
	{"STOMP persistent", 0, 0, true, true},
}

// stompName is the STOMP destination for an MQTT name.
func stompName(name string) string {
	if queue, found := strings.CutPrefix(name, "$queue/"); found {
		return "/queue/" + queue
	}
	return "/topic/" + name
}

// publish sends one message on a new connection, and checks that it is answered as one that is
// accepted, or as one that is refused for lack of room.
func (s sender) publish(t *testing.T, g *gateway, topic, body string, refused bool) {
	t.Helper()
	if s.version == 0 {
		s.publishSTOMP(stompConnect(t, g), stompName(topic), body, refused)
		return
	}
	c, m := mqttConnect(t, g, mqttHello{version: s.version}), mqttMessage{topic: topic, body: body, qos: s.qos, id: 1}
	switch {
	case !refused || !s.guaranteed:
		c.publish(m)
	case s.version == mqtt5:
		mqttWantReason(t, c.tryPublish(m), 0x97, "max_")
		c.sync()
	default:
		c.write(m.encode(s.version))
		c.closed()
		return
	}
	c.disconnect()
}

func (s sender) publishSTOMP(c *stompClient, destination, body string, refused bool) {
	c.t.Helper()
	headers := []string{"destination:" + destination}
	if s.persistent {
		headers = append(headers, "persistent:true")
	}
	if !s.guaranteed {
		c.write("SEND", body, headers...)
	} else if c.write("SEND", body, append(headers, "receipt:r")...); refused {
		c.refused("max_").has(c.t, "receipt-id:r")
		return
	} else {
		c.expect("RECEIPT").has(c.t, "receipt-id:r")
	}
	c.disconnect()
}

// consumer is a subscriber on either protocol, with a window of one message.
type consumer struct {
	mqtt  *mqttClient
	stomp *stompClient
}

// consumerKind is one way to subscribe.
type consumerKind struct {
	name                     string
	isSTOMP, durable, direct bool
}

var guaranteedConsumers = []consumerKind{
	{name: "mqtt"},
	{name: "mqtt-durable", durable: true},
	{name: "stomp", isSTOMP: true},
	{name: "stomp-durable", isSTOMP: true, durable: true},
}

// subscribe takes filters as MQTT writes them.
func (k consumerKind) subscribe(t *testing.T, g *gateway, clientID string, filters ...string) consumer {
	t.Helper()
	if !k.isSTOMP {
		hello := mqttHello{id: clientID}
		if k.durable {
			hello = mqttLasting(mqtt5, clientID)
		}
		hello.properties = append(hello.properties, mqttProperty{mqttReceiveMaximum, 1})
		c := mqttConnect(t, g, hello)
		for _, filter := range filters {
			c.subscribe(filter, mqttBit(!k.direct, 1))
		}
		return consumer{mqtt: c}
	}
	c := stompConnect(t, g, "client-id:"+clientID)
	for _, filter := range filters {
		var headers []string
		if !k.direct {
			headers = []string{"ack:client-individual", "prefetch-count:1"}
		}
		if k.durable {
			headers = append(headers, "durable-subscription-name:"+filter)
		}
		c.subscribe(filter, stompName(filter), headers...)
	}
	return consumer{stomp: c}
}

// taken is a delivery on either protocol.
type taken struct {
	body       string
	afterAGap  bool   // it has the discard indication
	settle     func() // returns once the gateway has the acknowledgement
	properties func(name string) string
}

func (c consumer) next() taken {
	if c.stomp != nil {
		c.stomp.t.Helper()
		f := c.stomp.expect("MESSAGE")
		return taken{f.body, f.get("discard-indication") == "true", func() {
			if f.get("ack") != "" {
				c.stomp.answer("ACK", f)
			}
		}, f.get}
	}
	c.mqtt.t.Helper()
	p := c.mqtt.delivery()
	return taken{p.body, mqttShowsDiscards(p), func() { c.mqtt.settle(p); c.mqtt.sync() }, p.user}
}

// hold returns the next delivery, which must have a body, unacknowledged.
func (c consumer) hold(t *testing.T, body string) taken {
	t.Helper()
	m := c.next()
	if m.body != body {
		t.Fatalf("got the body %.40q, want %.40q", m.body, body)
	}
	return m
}

func (c consumer) receive(t *testing.T, bodies ...string) {
	t.Helper()
	for _, body := range bodies {
		c.hold(t, body).settle()
	}
}

func (c consumer) nothingMore() {
	if c.stomp != nil {
		c.stomp.t.Helper()
		c.stomp.quiet()
		return
	}
	c.mqtt.t.Helper()
	c.mqtt.nothingMore(1)
}

// leave disconnects in good order.
func (c consumer) leave() {
	if c.stomp != nil {
		c.stomp.disconnect()
	} else {
		c.mqtt.disconnect()
	}
}

// vanish ends the connection without a goodbye, and returns once the gateway has noticed.
func (c consumer) vanish() {
	if c.stomp != nil {
		c.stomp.vanish()
	} else {
		c.mqtt.vanish()
	}
}

func (c *stompClient) vanish() {
	c.t.Helper()
	opsCheck(c.t, c.socket.(interface{ CloseWrite() error }).CloseWrite())
	_, _ = io.Copy(io.Discard, c.reader)
}
