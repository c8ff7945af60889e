package e2e

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
)

// pahoClient is an MQTT 5 client of paho.golang.
type pahoClient struct {
	t        *testing.T
	client   *paho.Client
	received chan *paho.Publish
}

// pahoConnect connects to the listener named mqtt. With a client id, the session lasts.
func pahoConnect(t *testing.T, g *gateway, clientID string) *pahoClient {
	t.Helper()
	socket, err := net.DialTimeout("tcp", g.address("mqtt"), patience)
	if err != nil {
		t.Fatal(err)
	}
	c := &pahoClient{t: t, received: make(chan *paho.Publish, 1000)}
	c.client = paho.NewClient(paho.ClientConfig{
		Conn:          packets.NewThreadSafeConn(socket),
		PacketTimeout: patience,
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(r paho.PublishReceived) (bool, error) {
			c.received <- r.Packet
			return true, nil
		}},
	})
	t.Cleanup(func() { _ = socket.Close() })
	connect := &paho.Connect{ClientID: clientID, CleanStart: clientID == ""}
	if clientID != "" {
		connect.Properties = &paho.ConnectProperties{SessionExpiryInterval: new(uint32(3600))}
	}
	if _, err := c.client.Connect(context.Background(), connect); err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *pahoClient) subscribe(filter string, qos byte) *pahoClient {
	c.t.Helper()
	if _, err := c.client.Subscribe(c.t.Context(), &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: qos}}}); err != nil {
		c.t.Fatal(err)
	}
	return c
}

func (c *pahoClient) publish(p *paho.Publish) {
	c.t.Helper()
	if _, err := c.client.Publish(c.t.Context(), p); err != nil {
		c.t.Fatal(err)
	}
}

// send publishes at QoS 1.
func (c *pahoClient) send(topic, body string, properties *paho.PublishProperties) {
	c.t.Helper()
	c.publish(&paho.Publish{Topic: topic, Payload: []byte(body), QoS: 1, Properties: properties})
}

func (c *pahoClient) next() *paho.Publish {
	c.t.Helper()
	select {
	case p := <-c.received:
		return p
	case <-time.After(patience):
		c.t.Fatal("no message came")
		return nil
	}
}

// message returns the next message, which must have this body.
func (c *pahoClient) message(body string) *paho.Publish {
	c.t.Helper()
	p := c.next()
	if string(p.Payload) != body {
		c.t.Fatalf("got %.200q on %q, want %.200q", p.Payload, p.Topic, body)
	}
	return p
}

// pahoFormat returns the Payload Format Indicator, or -1 if there is none.
func pahoFormat(p *paho.Publish) int {
	if p.Properties.PayloadFormat == nil {
		return -1
	}
	return int(*p.Properties.PayloadFormat)
}

// pahoUser pairs up names and values.
func pahoUser(pairs ...string) (user paho.UserProperties) {
	for i := 0; i < len(pairs); i += 2 {
		user.Add(pairs[i], pairs[i+1])
	}
	return user
}
