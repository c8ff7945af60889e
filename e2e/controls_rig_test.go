package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// controlsPlace is one kind of backlog, with the protocol that its clients speak.
type controlsPlace struct {
	t              *testing.T
	g              *gateway
	kind, protocol string
	// user and hello are the login and further headers of each CONNECT, and id is a sender's client id.
	user, id string
	hello    []string
}

var controlsProtocols = []string{"mqtt", "stomp"}

// controlsConfig gives attributes to every place: to queues by a template, and to topics by a template
// on the node above them.
func controlsConfig(attributes string) string {
	return fmt.Sprintf(`
templates: [{name: tested, %s}]
topics: [{topic: site, template: tested}]
queues: [{name: mqtt, template: tested}, {name: stomp, template: tested}]
subscriptions: [{topic: $share/g/site/group/mqtt}, {topic: $share/g/site/group/stomp}]
`, attributes)
}

// controlsStart returns a gateway on which every place has its backlog.
func controlsStart(t *testing.T, attributes string, more ...string) *gateway {
	t.Helper()
	t.Parallel()
	g := startGateway(t, controlsConfig(attributes)+strings.Join(more, "\n"))
	for _, protocol := range controlsProtocols {
		controlsPlace{t: t, g: g, kind: "durable", protocol: protocol}.consume().leave()
	}
	return g
}

// controlsEach runs a step in each place.
func controlsEach(g *gateway, step string, test func(*testing.T, controlsPlace)) {
	controlsIn(g, step, []string{"queue", "group", "durable"}, test)
}

// controlsEachShared runs a step in each place that can have several consumers.
func controlsEachShared(g *gateway, step string, test func(*testing.T, controlsPlace)) {
	controlsIn(g, step, []string{"queue", "group"}, test)
}

// controlsIn ends the test after a step that has failed, since each builds on the last.
func controlsIn(g *gateway, step string, kinds []string, test func(*testing.T, controlsPlace)) {
	for _, kind := range kinds {
		for _, protocol := range controlsProtocols {
			g.t.Run(step+"/"+kind+"/"+protocol, func(t *testing.T) { test(t, controlsPlace{t: t, g: g, kind: kind, protocol: protocol}) })
		}
	}
	if g.t.Failed() {
		g.t.FailNow()
	}
}

// name is what senders send to, as MQTT writes it.
func (p controlsPlace) name() string {
	if p.kind == "queue" {
		return "$queue/" + p.protocol
	}
	return "site/" + p.kind + "/" + p.protocol
}

func (p controlsPlace) filter() string {
	if p.kind == "group" {
		return "$share/g/" + p.name()
	}
	return p.name()
}

// route is that of the backlog in the admin API.
func (p controlsPlace) route() string {
	p.t.Helper()
	if p.kind == "queue" {
		return "/queues/" + p.protocol
	}
	for _, s := range p.g.admin(p.t).list("/subscriptions") {
		if strings.HasSuffix(s.text("filter"), p.name()) && s.text("kind") != "work" {
			return "/subscriptions/" + s.text("id")
		}
	}
	p.t.Fatalf("%s has no subscription", p.name())
	return ""
}

func controlsProperties(headers []string) (properties mqttProperties) {
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ":")
		properties = append(properties, mqttUserProperty(name, value))
	}
	return properties
}

func (p controlsPlace) mqtt(hello mqttHello) *mqttClient {
	p.t.Helper()
	hello.properties = append(hello.properties, controlsProperties(p.hello)...)
	if p.user != "" {
		hello.user, hello.password = p.user, "secret"
	}
	return mqttConnect(p.t, p.g, hello)
}

func (p controlsPlace) stomp(headers ...string) *stompClient {
	p.t.Helper()
	if p.user != "" {
		headers = append(headers, "login:"+p.user, "passcode:secret")
	}
	return stompConnect(p.t, p.g, append(headers, p.hello...)...)
}

// consume attaches a consumer that acknowledges each message, and has a wide window.
func (p controlsPlace) consume(selector ...string) consumer {
	p.t.Helper()
	if p.protocol == "mqtt" {
		hello := mqttHello{}
		if p.kind == "durable" {
			hello = mqttLasting(mqtt5, "reader")
		}
		c := p.mqtt(hello)
		c.subscribe(p.filter(), 1, controlsProperties(selector)...)
		return consumer{mqtt: c}
	}
	headers := append([]string{"ack:client-individual"}, selector...)
	if p.kind == "durable" {
		headers = append(headers, "durable-subscription-name:reader")
	}
	return consumer{stomp: p.stomp("client-id:app").subscribe("1", stompName(p.filter()), headers...)}
}

// drain checks that the backlog gives these messages and no more.
func (p controlsPlace) drain(bodies ...string) {
	p.t.Helper()
	c := p.consume()
	c.receive(p.t, bodies...)
	c.nothingMore()
	c.leave()
}

// send publishes a persistent message on a new connection.
func (p controlsPlace) send(body string, headers ...string) {
	p.t.Helper()
	p.sendTo(p.name(), body, headers...)
}

func (p controlsPlace) sendTo(name, body string, headers ...string) {
	p.t.Helper()
	if p.protocol == "mqtt" {
		c := p.mqtt(mqttHello{id: p.id})
		c.publish(mqttMessage{topic: name, body: body, qos: 1, properties: controlsProperties(headers)})
		c.disconnect()
		return
	}
	c := p.stomp("client-id:" + p.id)
	c.send(stompName(name), body, append(headers, "persistent:true")...)
	c.disconnect()
}

// delay sends over STOMP, which alone can ask for a delay.
func (p controlsPlace) delay(ms int, body string, headers ...string) {
	p.t.Helper()
	name := p.name()
	p.protocol = "stomp"
	p.sendTo(name, body, append(headers, fmt.Sprint("delay:", ms))...)
}

// refuses checks a refusal: MQTT 5 gets a code and stays connected, and STOMP gets an ERROR and does not.
func (p controlsPlace) refuses(code int, words, body string, headers ...string) {
	p.t.Helper()
	if p.protocol == "mqtt" {
		c := p.mqtt(mqttHello{})
		mqttWantReason(p.t, c.tryPublish(mqttMessage{topic: p.name(), body: body, qos: 1, properties: controlsProperties(headers)}), code, words)
		c.sync()
		c.disconnect()
		return
	}
	c := p.stomp()
	c.write("SEND", body, append(headers, "destination:"+stompName(p.name()), "persistent:true", "receipt:r")...)
	c.refused(words).has(p.t, "receipt-id:r")
}

// operate posts to /pause or /resume.
func (p controlsPlace) operate(verb, what string) {
	p.t.Helper()
	p.g.admin(p.t).post("/"+verb, fmt.Sprintf(`{"destination": %q, "what": %q}`, stompName(p.name()), what))
}

// controlsWant checks headers, each "name:value". An empty value is a header that is absent.
func controlsWant(t *testing.T, m taken, headers ...string) taken {
	t.Helper()
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ":"); m.properties(name) != value {
			t.Errorf("%.40q has %s %q, want %q", m.body, name, m.properties(name), value)
		}
	}
	return m
}
