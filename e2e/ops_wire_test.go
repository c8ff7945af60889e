package e2e

import (
	"bufio"
	"fmt"
	"net"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

// The clients of this file do nothing by themselves, so a test says what is acknowledged and when.

func opsCheck(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// opsSocket ignores a failed write: the read that follows it fails too.
type opsSocket struct {
	net.Conn
	input *bufio.Reader
}

func opsDial(g *gateway, listener string) opsSocket {
	g.t.Helper()
	conn, err := net.DialTimeout("tcp", g.addresses[listener], patience)
	opsCheck(g.t, err)
	g.t.Cleanup(func() { _ = conn.Close() })
	return opsSocket{conn, bufio.NewReader(conn)}
}

func (s opsSocket) bePatient() { _ = s.SetDeadline(time.Now().Add(patience)) }

// opsMQTT is an MQTT 5 connection.
type opsMQTT struct {
	opsSocket
	t       *testing.T
	resumed bool
}

// opsConnectMQTT resumes or makes a durable session, or with no client id a passing one.
func opsConnectMQTT(g *gateway, clientID string) *opsMQTT {
	g.t.Helper()
	c := &opsMQTT{opsSocket: opsDial(g, "mqtt"), t: g.t}
	connect := &packets.Connect{ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: clientID, CleanStart: clientID == "", Properties: &packets.Properties{}}
	if clientID != "" {
		connect.Properties.SessionExpiryInterval = new(uint32(3600))
	}
	c.send(connect)
	ack := opsExpect[*packets.Connack](c)
	if ack.ReasonCode != 0 {
		g.t.Fatalf("CONNACK has reason code %#x", ack.ReasonCode)
	}
	c.resumed = ack.SessionPresent
	return c
}

func (c *opsMQTT) send(p packets.Packet) {
	c.bePatient()
	_, _ = p.WriteTo(c.Conn)
}

func (c *opsMQTT) next() (packets.Packet, error) {
	c.bePatient()
	p, err := packets.ReadPacket(c.input)
	if err != nil {
		return nil, err
	}
	return p.Content, nil
}

func opsExpect[P packets.Packet](c *opsMQTT) P {
	c.t.Helper()
	p, err := c.next()
	wanted, ok := p.(P)
	if !ok {
		c.t.Fatalf("wanted a %T, and got %.200v, %v", wanted, p, err)
	}
	return wanted
}

func (c *opsMQTT) subscribe(filter string, qos byte) *opsMQTT {
	c.t.Helper()
	c.send(&packets.Subscribe{PacketID: 1, Properties: &packets.Properties{}, Subscriptions: []packets.SubOptions{{Topic: filter, QoS: qos}}})
	if ack := opsExpect[*packets.Suback](c); ack.Reasons[0] != qos {
		c.t.Fatalf("SUBACK has reason code %#x", ack.Reasons[0])
	}
	return c
}

// offer publishes at QoS 1, and returns the PUBACK.
func (c *opsMQTT) offer(topic, body string) *packets.Puback {
	c.t.Helper()
	c.send(&packets.Publish{Topic: topic, QoS: 1, PacketID: 1, Payload: []byte(body), Properties: &packets.Properties{}})
	return opsExpect[*packets.Puback](c)
}

func (c *opsMQTT) publish(topic, body string) {
	c.t.Helper()
	if ack := c.offer(topic, body); ack.ReasonCode >= 0x80 {
		c.t.Fatalf("the publish was refused: %v", ack)
	}
}

// publishExactlyOnce goes through the whole exchange of QoS 2.
func (c *opsMQTT) publishExactlyOnce(topic, body string) {
	c.t.Helper()
	c.send(&packets.Publish{Topic: topic, QoS: 2, PacketID: 1, Payload: []byte(body), Properties: &packets.Properties{}})
	opsExpect[*packets.Pubrec](c)
	c.send(&packets.Pubrel{PacketID: 1})
	opsExpect[*packets.Pubcomp](c)
}

func (c *opsMQTT) acknowledge(p *packets.Publish) {
	c.send(&packets.Puback{PacketID: p.PacketID, Properties: &packets.Properties{}})
}

// take receives and acknowledges a message of QoS 1.
func (c *opsMQTT) take() string {
	c.t.Helper()
	p := opsExpect[*packets.Publish](c)
	c.acknowledge(p)
	return string(p.Payload)
}

// leave disconnects, and waits until the gateway has closed the connection.
func (c *opsMQTT) leave() {
	c.send(&packets.Disconnect{Properties: &packets.Properties{}})
	_, _ = c.input.Discard(1 << 30)
}

// opsSTOMP is a STOMP 1.2 connection, for bodies without NUL and headers that need no escapes.
type opsSTOMP struct {
	opsSocket
	t *testing.T
}

type opsFrame struct {
	command, body string
	headers       map[string]string
}

func opsConnectSTOMP(g *gateway, clientID string) *opsSTOMP {
	g.t.Helper()
	c := &opsSTOMP{opsDial(g, "stomp"), g.t}
	c.send("CONNECT", "", "accept-version:1.2", "host:/", "client-id:"+clientID)
	c.expect("CONNECTED")
	return c
}

func (c *opsSTOMP) send(command, body string, headers ...string) {
	c.bePatient()
	_, _ = fmt.Fprintf(c, "%s\n%s\n\n%s\x00", command, strings.Join(headers, "\n"), body)
}

func (c *opsSTOMP) next() (opsFrame, error) {
	c.bePatient()
	text, err := c.input.ReadString(0)
	if err != nil {
		return opsFrame{}, err
	}
	head, body, _ := strings.Cut(strings.TrimLeft(text[:len(text)-1], "\n"), "\n\n")
	lines := strings.Split(head, "\n")
	f := opsFrame{lines[0], body, map[string]string{}}
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ":")
		f.headers[name] = value
	}
	return f, nil
}

func (c *opsSTOMP) expect(command string) opsFrame {
	c.t.Helper()
	f, err := c.next()
	if f.command != command {
		c.t.Fatalf("wanted %s, and got %.200v, %v", command, f, err)
	}
	return f
}

// subscribe asks for a durable subscription, and does not wait for the receipt.
func (c *opsSTOMP) subscribe(filter string) *opsSTOMP {
	c.send("SUBSCRIBE", "", "id:1", "destination:/topic/"+filter, "ack:client-individual", "durable-subscription-name:all", "receipt:subscribed")
	return c
}

func (c *opsSTOMP) acknowledge(f opsFrame) { c.send("ACK", "", "id:"+f.headers["ack"]) }

// opsBody returns a body that starts with its number, and is about that size.
func opsBody(number, size int) string { return strconv.Itoa(number) + " " + strings.Repeat("x", size) }

// opsBacklog drains a session that is subscribed to a topic, and returns how many messages it held.
// They must be the bodies numbered from 0 on, each once.
func opsBacklog(g *gateway, clientID, topic string, size int) int {
	g.t.Helper()
	opsConnectMQTT(g, "").publish(topic, "end")
	c := opsConnectMQTT(g, clientID)
	defer c.leave()
	for count := 0; ; count++ {
		if body := c.take(); body == "end" {
			return count
		} else if body != opsBody(count, size) {
			g.t.Fatalf("message %d of the backlog is %.20q, of %d bytes", count, body, len(body))
		}
	}
}
