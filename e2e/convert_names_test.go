package e2e

import (
	"testing"

	"github.com/eclipse/paho.golang/paho"
)

var stompDialectListeners = stompListeners("name: activemq, dialect: activemq", "name: rabbitmq, dialect: rabbitmq")

func TestNamesMapByteForByte(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	c, device := stompConnect(t, g).subscribe("s", "/topic/#"), pahoConnect(t, g, "").subscribe("#", 1)
	for _, name := range []string{"a.b/c,d", "/leading", "a//b/", " spaced out ", "*/>", "a:b", "/topic/a"} {
		c.send("/topic/"+name, name)
		device.send(name, name, nil)
		for range 2 {
			c.message(name, "destination:/topic/"+name)
			if got := device.message(name).Topic; got != name {
				t.Errorf("%q became %q", name, got)
			}
		}
	}
}

func TestWildcardsMatchInEachDialect(t *testing.T) {
	t.Parallel()
	g := startGateway(t, stompDialectListeners)
	device := pahoConnect(t, g, "")
	for _, c := range []struct {
		listener, destination string
		want                  []string
	}{
		{"stomp", "/topic/p/+", []string{"p/1", "p/v.2"}},
		{"stomp", "/topic/p/#", []string{"p", "p/1", "p/1/t", "p/v.2"}},
		{"stomp", "/topic/p/*", nil},
		{"activemq", "/topic/p.*", []string{"p/1", "p/v.2"}},
		{"activemq", "/topic/p.*.>", []string{"p/1", "p/1/t", "p/v.2"}},
		{"activemq", "/topic/p/1", []string{"p.1"}},
		{"rabbitmq", "/topic/*.*.t", []string{"p/1/t"}},
		{"rabbitmq", "/exchange/amq.topic/p.#", []string{"p", "p/1", "p/1/t", "p/v.2"}},
		{"rabbitmq", "/topic/p.>", nil},
	} {
		t.Run(c.listener+c.destination, func(t *testing.T) {
			app := stompDial(t, g, c.listener).connect("1.2").subscribe("s", c.destination)
			for _, name := range []string{"p", "p/1", "p/1/t", "p/v.2", "p.1"} {
				device.send(name, name, nil)
			}
			app.messages(c.want...)
			app.quiet()
		})
	}
}

func TestDialectsSwapDotsAndSlashesBothWays(t *testing.T) {
	t.Parallel()
	g := startGateway(t, stompDialectListeners)
	standard := stompConnect(t, g).subscribe("s", "/topic/plant/v1.2")
	activemq := stompDial(t, g, "activemq").connect("1.2").subscribe("s", "/topic/plant.v1/2")
	rabbitmq := stompDial(t, g, "rabbitmq").connect("1.2").subscribe("s", "/topic/plant.v1/2")
	device := pahoConnect(t, g, "").subscribe("plant/v1.2", 1)

	activemq.send("/topic/plant.v1/2", "text", "reply-to:/topic/reply.a/b")
	rabbitmq.send("/exchange/amq.topic/plant.v1/2", "text", "reply-to:/topic/reply.a/b")
	device.send("plant/v1.2", "text", &paho.PublishProperties{ResponseTopic: "reply/a.b"})
	for range 3 {
		standard.message("text", "destination:/topic/plant/v1.2", "reply-to:/topic/reply/a.b", "content-length:4")
		activemq.message("text", "destination:/topic/plant.v1/2", "reply-to:/topic/reply.a/b", "content-length")
		rabbitmq.message("text", "destination:/topic/plant.v1/2", "reply-to:/topic/reply.a/b", "content-length:4")
		if got := device.message("text").Properties.ResponseTopic; got != "reply/a.b" {
			t.Errorf("the response topic is %q", got)
		}
	}
	standard.send("/topic/plant/v1.2", "bytes", "amq-msg-type:bytes")
	standard.send("/topic/plant/v1.2", "a\x00", "amq-msg-type:text")
	activemq.message("bytes", "content-length:5")
	activemq.message("a\x00", "content-length:2", "amq-msg-type:text")
}

func TestRetainedMessagesServeBothProtocols(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	app, device := stompConnect(t, g).subscribe("live", "/topic/from/stomp"), pahoConnect(t, g, "")
	app.send("/topic/from/stomp", "replaced", "retain:true")
	app.send("/topic/from/stomp", "stomp", "retain:true", "k:v")
	app.send("/topic/from/stomp", "not retained", "retain:false")
	app.message("replaced", "retain")
	device.publish(&paho.Publish{Topic: "from/mqtt", Payload: []byte("mqtt"), QoS: 1, Retain: true})

	c := stompConnect(t, g)
	c.subscribe("1", "/topic/+/mqtt", "ack:client").message("mqtt", "retain:true", "destination:/topic/from/mqtt", "persistent:true")
	c.subscribe("2", "/topic/+/stomp").message("stomp", "retain:true", "k:v")
	if p := pahoConnect(t, g, "").subscribe("from/stomp", 1).message("stomp"); !p.Retain || p.Properties.User.Get("k") != "v" {
		t.Errorf("got %v", p)
	}

	app.send("/topic/from/mqtt", "", "retain:true")
	device.publish(&paho.Publish{Topic: "from/stomp", QoS: 1, Retain: true})
	stompConnect(t, g).subscribe("s", "/topic/#").quiet()
	device.subscribe("#", 1).send("a", "sentinel", nil)
	device.message("sentinel")
}

func TestSTOMPRetainedSurvivesAKillIfPersistent(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "topics: [{topic: always, persist_retained: always}]")
	c := stompConnect(t, g)
	c.send("/topic/kept", "kept", "retain:true", "persistent:true")
	c.send("/topic/always", "always", "retain:true")
	c.send("/topic/gone", "replaced", "retain:true", "persistent:true")
	c.send("/topic/gone", "gone", "retain:true")
	g.crash()
	c = stompConnect(t, g)
	c.subscribe("1", "/topic/kept").message("kept", "retain:true")
	c.subscribe("2", "/topic/always").message("always", "retain:true")
	if c.subscribe("3", "/topic/gone"); g.cluster != nil { // a cluster keeps them all
		c.message("gone", "retain:true")
	}
	c.quiet()
}

func TestSTOMPDurableGetsRetainedMessagesOnlyWhenNew(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	c := stompConnect(t, g)
	c.send("/topic/a", "state", "retain:true")
	stompDurable(c, "s", "/topic/a").message("state", "retain:true")
	c.disconnect()
	c = stompDurable(stompConnect(t, g), "s", "/topic/a")
	c.send("/topic/a", "sentinel")
	c.message("sentinel")
}
