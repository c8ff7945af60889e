package e2e

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"reflect"
	"strings"
	"testing"
	"time"
)

// mqttClient is a client that sends only what a test tells it to.
type mqttClient struct {
	t       *testing.T
	gateway *gateway
	conn    *net.TCPConn
	stream  net.Conn // conn, with any layers on it
	input   *bufio.Reader
	version byte
	maxSize int // the Maximum Packet Size that it gave, if any
	lastID  int
	connack mqttPacket
	inbox   []mqttPacket // deliveries that came while it waited for something else
}

// mqttEachVersion runs a test for each version. name is fit for client ids and topics.
func mqttEachVersion(t *testing.T, test func(t *testing.T, version byte, name string)) {
	t.Helper()
	for i, name := range []string{"3.1", "3.1.1", "5.0"} {
		t.Run(name, func(t *testing.T) { test(t, byte(mqtt31+i), name) })
	}
}

// mqttListener returns a configuration with further keys for the MQTT listener.
func mqttListener(keys string) string {
	return `listeners: [{name: mqtt, protocol: mqtt, address: "127.0.0.1:0", ` + keys + "}]\n"
}

// mqttLasting returns the CONNECT of a session that outlives its connection.
func mqttLasting(version byte, id string, more ...mqttProperty) mqttHello {
	return mqttHello{version: version, id: id, resume: true, properties: append(mqttProperties{{mqttSessionExpiry, 3600}}, more...)}
}

func mqttUserProperty(name, value string) mqttProperty {
	return mqttProperty{mqttUser, mqttPair{name, value}}
}

// user returns the first user property of a name, or nothing.
func (m mqttMessage) user(name string) string {
	for _, value := range m.properties.all(mqttUser) {
		if pair := value.(mqttPair); pair[0] == name {
			return pair[1]
		}
	}
	return ""
}

func mqttEqual(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s is %#v, want %#v", what, got, want)
	}
}

// mqttWantReason checks a packet's reason code, and that its reason string has some words.
func mqttWantReason(t *testing.T, p mqttPacket, code int, words string) {
	t.Helper()
	got := p.code
	if p.codes != "" {
		got = int(p.codes[len(p.codes)-1])
	}
	if reason, _ := p.properties.get(mqttReasonString).(string); got != code || reason == "" || !strings.Contains(reason, words) {
		t.Fatalf("got %v, want code %#x and a reason with %q", p, code, words)
	}
}

func mqttDial(t *testing.T, g *gateway, version byte) *mqttClient {
	t.Helper()
	return mqttDialFor(t, g, mqttHello{version: version})
}

// mqttDialFor connects to a hello's listener through its layers, and sends no packet.
func mqttDialFor(t *testing.T, g *gateway, hello mqttHello) *mqttClient {
	t.Helper()
	conn := g.dial(t, cmp.Or(hello.listener, "mqtt"))
	stream := net.Conn(conn)
	if hello.wrap != nil {
		stream = hello.wrap(conn)
	}
	return &mqttClient{t: t, gateway: g, conn: conn, stream: stream, input: bufio.NewReader(stream), version: hello.version}
}

// mqttKnock sends a CONNECT, and does not wait for the answer.
func mqttKnock(t *testing.T, g *gateway, hello mqttHello) *mqttClient {
	t.Helper()
	hello.version = cmp.Or(hello.version, mqtt5)
	c := mqttDialFor(t, g, hello)
	c.maxSize, _ = hello.properties.get(mqttMaximumSize).(int)
	c.write(hello.encode())
	return c
}

func mqttConnect(t *testing.T, g *gateway, hello mqttHello) *mqttClient {
	t.Helper()
	if hello.id == "" && !hello.resume {
		hello.id = g.clientID()
	}
	c := mqttKnock(t, g, hello)
	if c.connack = c.next(mqttCONNACK); c.connack.code != 0 {
		t.Fatalf("the connection was refused: %v", c.connack)
	}
	return c
}

// mqttResume resumes or makes an MQTT 5 session that outlives its connection.
func mqttResume(t *testing.T, g *gateway, id string) *mqttClient {
	t.Helper()
	return mqttConnect(t, g, mqttLasting(mqtt5, id))
}

// mqttWatch returns a new MQTT 5 client with one subscription.
func mqttWatch(t *testing.T, g *gateway, filter string, options int) *mqttClient {
	t.Helper()
	c := mqttConnect(t, g, mqttHello{})
	c.subscribe(filter, options)
	return c
}

// mqttLeaveSubscribed leaves a session offline with one subscription.
func mqttLeaveSubscribed(t *testing.T, g *gateway, hello mqttHello, filter string, options int) {
	t.Helper()
	c := mqttConnect(t, g, hello)
	c.subscribe(filter, options)
	c.disconnect()
}

// mqttRefused returns the CONNACK of a connection that the gateway must refuse and close.
func mqttRefused(t *testing.T, g *gateway, hello mqttHello) mqttPacket {
	t.Helper()
	c := mqttKnock(t, g, hello)
	p := c.next(mqttCONNACK)
	if p.code == 0 || p.present {
		t.Fatalf("got %v, want a refusal with no session present", p)
	}
	c.closed()
	return p
}

// write sends packets in one write.
func (c *mqttClient) write(packets ...string) {
	c.t.Helper()
	c.gateway.step()
	if err := c.tryWrite(packets...); err != nil {
		c.t.Fatal(err)
	}
}

// tryWrite and read are for any goroutine, and for a gateway that may be killed.
func (c *mqttClient) tryWrite(packets ...string) error {
	_ = c.conn.SetWriteDeadline(time.Now().Add(patience))
	_, err := io.WriteString(cmp.Or[net.Conn](c.stream, c.conn), strings.Join(packets, ""))
	return err
}

// tryAck ignores a failed write, as the read that follows it fails too.
func (c *mqttClient) tryAck(kind, id int) { _ = c.tryWrite(mqttFrame(kind, mqttInt(id, 2))) }

func (c *mqttClient) read() (mqttPacket, error) {
	_ = c.conn.SetReadDeadline(time.Now().Add(patience))
	p, err := mqttRead(c.input, c.version)
	if c.maxSize > 0 && p.size > c.maxSize {
		err = fmt.Errorf("%v has %d bytes, over the Maximum Packet Size of %d", p, p.size, c.maxSize)
	}
	return p, err
}

// next returns the very next packet on the wire, which must be of a kind.
func (c *mqttClient) next(kind int) mqttPacket {
	c.t.Helper()
	p, err := c.read()
	if err != nil || p.kind != kind {
		c.t.Fatalf("got %v and error %v, want packet %#x", p, err, kind)
	}
	return p
}

// await returns the next packet that is not a delivery, which must be of a kind and have an id.
func (c *mqttClient) await(kind, id int) mqttPacket {
	c.t.Helper()
	for {
		p, err := c.read()
		if err == nil && p.kind == mqttPUBLISH {
			c.inbox = append(c.inbox, p)
			continue
		}
		if err != nil || p.kind != kind || p.id != id {
			c.t.Fatalf("got %v and error %v, want packet %#x with id %d", p, err, kind, id)
		}
		return p
	}
}

func (c *mqttClient) newID() int {
	c.lastID = c.lastID%65535 + 1
	return c.lastID
}

func (c *mqttClient) ack(kind, id int) {
	c.t.Helper()
	c.write(mqttFrame(kind, mqttInt(id, 2)))
}

// ask sends a SUBSCRIBE or UNSUBSCRIBE, and returns its answer.
func (c *mqttClient) ask(kind, answer int, payload string, properties mqttProperties) mqttPacket {
	c.t.Helper()
	id := c.newID()
	c.write(mqttFrame(kind, mqttInt(id, 2)+properties.encode(c.version)+payload))
	return c.await(answer, id)
}

func mqttFilter(filter string, options int) string { return mqttString(filter) + mqttInt(options, 1) }

func (c *mqttClient) trySubscribe(filters ...string) mqttPacket {
	c.t.Helper()
	return c.ask(mqttSUBSCRIBE, mqttSUBACK, strings.Join(filters, ""), nil)
}

// subscribe must be granted the QoS that it asks for.
func (c *mqttClient) subscribe(filter string, options int, properties ...mqttProperty) {
	c.t.Helper()
	p := c.ask(mqttSUBSCRIBE, mqttSUBACK, mqttFilter(filter, options), properties)
	mqttEqual(c.t, "the SUBACK of "+filter, p.codes, mqttInt(options&3, 1))
}

func (c *mqttClient) unsubscribe(filter string) mqttPacket {
	c.t.Helper()
	return c.ask(mqttUNSUBSCRIBE, mqttUNSUBACK, mqttString(filter), nil)
}

// sync returns once the gateway has dealt with all that the client has sent.
func (c *mqttClient) sync() {
	c.t.Helper()
	c.unsubscribe("$nothing")
}

// tryPublish goes through a publish's whole exchange, and returns its PUBACK or PUBREC.
func (c *mqttClient) tryPublish(m mqttMessage) (answer mqttPacket) {
	c.t.Helper()
	m.id = c.newID()
	c.write(m.encode(c.version))
	switch m.qos {
	case 0:
		c.sync()
	case 1:
		answer = c.await(mqttPUBACK, m.id)
	default:
		if answer = c.await(mqttPUBREC, m.id); answer.code < 0x80 {
			c.ack(mqttPUBREL, m.id)
			mqttEqual(c.t, "the PUBCOMP's code", c.await(mqttPUBCOMP, m.id).code, 0)
		}
	}
	return answer
}

func (c *mqttClient) publish(m mqttMessage) {
	c.t.Helper()
	if answer := c.tryPublish(m); answer.code >= 0x80 {
		c.t.Fatalf("the publish was refused: %v", answer)
	}
}

// send publishes one message for each body.
func (c *mqttClient) send(topic string, qos int, bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		c.publish(mqttMessage{topic: topic, qos: qos, body: body})
	}
}

// pour publishes at QoS 0 or 1, with several in flight.
func (c *mqttClient) pour(count int, message func(i int) mqttMessage) {
	c.t.Helper()
	const window = 500
	for start := 0; start < count; start += window {
		var packets []string
		var ids []int
		for i := start; i < min(start+window, count); i++ {
			m := message(i)
			if m.id = c.newID(); m.qos > 0 {
				ids = append(ids, m.id)
			}
			packets = append(packets, m.encode(c.version))
		}
		c.write(packets...)
		for _, id := range ids {
			if p := c.await(mqttPUBACK, id); p.code >= 0x80 {
				c.t.Fatalf("a publish was refused: %v", p)
			}
		}
	}
	c.sync()
}

// delivery returns the next PUBLISH, unacknowledged.
func (c *mqttClient) delivery() mqttPacket {
	c.t.Helper()
	if len(c.inbox) == 0 {
		return c.next(mqttPUBLISH)
	}
	p := c.inbox[0]
	c.inbox = c.inbox[1:]
	return p
}

// hold returns the next PUBLISH, which must have a body, unacknowledged.
func (c *mqttClient) hold(body string) mqttPacket {
	c.t.Helper()
	p := c.delivery()
	if p.body != body {
		c.t.Fatalf("got %v, want the body %.40q", p, body)
	}
	return p
}

func (c *mqttClient) settle(p mqttPacket) {
	c.t.Helper()
	switch p.qos {
	case 1:
		c.ack(mqttPUBACK, p.id)
	case 2:
		c.ack(mqttPUBREC, p.id)
		mqttEqual(c.t, "the PUBREL's code", c.await(mqttPUBREL, p.id).code, 0)
		c.ack(mqttPUBCOMP, p.id)
	}
}

// receive settles one delivery for each body, in order, and returns the last.
func (c *mqttClient) receive(bodies ...string) (last mqttPacket) {
	c.t.Helper()
	for _, body := range bodies {
		last = c.hold(body)
		c.settle(last)
	}
	return last
}

// nothingMore proves that no delivery is due, by a sentinel that would come after it. One at QoS 1
// queues behind the backlog, and one at QoS 0 gets past a window that is full. No wildcard matches
// its topic.
func (c *mqttClient) nothingMore(qos int) {
	c.t.Helper()
	topic := "$" + rand.Text()[:10]
	c.subscribe(topic, qos)
	c.send(topic, qos, "sentinel")
	c.receive("sentinel")
	c.unsubscribe(topic)
	if len(c.inbox) > 0 {
		c.t.Fatalf("got %v, want nothing", c.inbox[0])
	}
}

// closed checks that the gateway closes the connection with no further packet.
func (c *mqttClient) closed() {
	c.t.Helper()
	if p, err := c.read(); err != io.EOF { //nolint:errorlint // a wrapped EOF is a packet cut short
		c.t.Fatalf("got %v and error %v, want the connection closed", p, err)
	}
	_ = c.conn.Close()
}

// dismissed checks that the gateway ends the connection, and tells an MQTT 5 client why.
func (c *mqttClient) dismissed(code int, words string) {
	c.t.Helper()
	if c.version == mqtt5 {
		mqttWantReason(c.t, c.await(mqttDISCONNECT, 0), code, words)
	}
	c.closed()
}

func (c *mqttClient) disconnect() {
	c.t.Helper()
	c.write(mqttFrame(mqttDISCONNECT, ""))
	c.closed()
}

func (c *mqttClient) disconnectWith(code int, properties ...mqttProperty) {
	c.t.Helper()
	c.write(mqttFrame(mqttDISCONNECT, mqttInt(code, 1)+mqttProperties(properties).encode(mqtt5)))
}

// vanish ends the connection without a DISCONNECT, and returns once the gateway has noticed.
func (c *mqttClient) vanish() {
	c.t.Helper()
	if err := c.conn.CloseWrite(); err != nil {
		c.t.Fatal(err)
	}
	c.closed()
}
