package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"github.com/eclipse/paho.golang/paho/session/state"

	"pontoon/internal/message"
)

const keepAliveSeconds = 30

type mqttClient struct {
	paho     *paho.Client
	conn     net.Conn
	qos      uint8
	stays    bool
	selector string
	// closed has the cause once the server or the network has ended the connection.
	closed context.Context
	// ended has the cause once the connection is over, or is of no more use.
	ended context.Context
	end   context.CancelCauseFunc

	// subscribed is closed once handle is set. A resumed session's messages come before that.
	subscribed chan struct{}
	handle     func(Message) (bool, error)
}

// errEnough ends a subscription whose handler wants no more.
var errEnough = errors.New("enough messages")

// session takes acknowledging away from paho, so that a message which is not handled stays with the
// server. Paho's own manual mode sends on a timer, too late for a client that is about to leave.
type session struct {
	*state.State
	client *mqttClient
}

func (s session) receive(received paho.PublishReceived) (bool, error) {
	c := s.client
	select {
	case <-c.subscribed:
	case <-c.ended.Done():
	}
	if c.ended.Err() != nil {
		return false, nil
	}
	more, err := c.handle(fromPublish(received.Packet))
	if err == nil && received.Packet.QoS > 0 {
		err = s.State.Ack(received.Packet.Packet())
	}
	if err != nil || !more {
		c.end(cmp.Or(err, errEnough))
	}
	return true, nil
}

func (session) Ack(*packets.Publish) error { return nil }

func connectMQTT(ctx context.Context, conn net.Conn, options Options, durable bool) (Client, error) {
	closed, closeWith := context.WithCancelCause(context.Background())
	c := &mqttClient{conn: packets.NewThreadSafeConn(conn), qos: options.QoS, stays: options.Stays, selector: options.Selector, closed: closed, subscribed: make(chan struct{})}
	s := session{state.NewInMemory(), c}
	c.ended, c.end = context.WithCancelCause(closed)
	c.paho = paho.NewClient(paho.ClientConfig{
		Conn:              c.conn,
		PacketTimeout:     answerTimeout,
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){s.receive},
		Session:           s,
		OnClientError:     func(err error) { closeWith(fmt.Errorf("%w: %w", errConnection, err)) },
		OnServerDisconnect: func(d *paho.Disconnect) {
			closeWith(refusal("ended the connection", d.ReasonCode, reasonOf(d.Properties, func(p *paho.DisconnectProperties) string { return p.ReasonString })))
		},
	})
	connect := &paho.Connect{ClientID: options.ClientID, CleanStart: !durable, KeepAlive: keepAliveSeconds}
	connect.Properties = &paho.ConnectProperties{RequestProblemInfo: true}
	if durable {
		connect.Properties.SessionExpiryInterval = new(uint32(math.MaxUint32))
	}
	if options.Window > 0 {
		connect.Properties.ReceiveMaximum = &options.Window
	}
	if user := options.Target.User; user != nil {
		password, hasPassword := user.Password()
		connect.Username, connect.UsernameFlag = user.Username(), true
		connect.Password, connect.PasswordFlag = []byte(password), hasPassword
	}
	ack, err := c.paho.Connect(ctx, connect)
	if ack != nil && ack.ReasonCode >= 0x80 {
		err = refusal("refused the connection", ack.ReasonCode, reasonOf(ack.Properties, func(p *paho.ConnackProperties) string { return p.ReasonString }))
	} else if err != nil {
		err = fmt.Errorf("%w: %w", errConnection, err)
	}
	return c, err
}

func reasonOf[P any](properties *P, get func(*P) string) string {
	if properties == nil {
		return ""
	}
	return get(properties)
}

func refusal(what string, code byte, reason string) error {
	return withReason(errors.New("the server "+what), code, reason)
}

func withReason(err error, code byte, reason string) error {
	return fmt.Errorf("%w with reason code %#x: %q", err, code, reason)
}

// request returns a context that also ends with the connection, and the means to explain its error.
func (c *mqttClient) request(ctx context.Context) (context.Context, func(error) error) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(c.ended, cancel)
	return ctx, func(err error) error {
		stop()
		cancel()
		if err != nil && c.ended.Err() != nil {
			return context.Cause(c.ended)
		} else if err != nil {
			return cmp.Or(c.disconnect(), err) // paho fails a request before it tells why the server left
		}
		return nil
	}
}

func (c *mqttClient) Publish(ctx context.Context, m Message) error {
	publish := &paho.Publish{Topic: m.Destination, QoS: c.qos, Retain: m.Retain, Payload: m.Body,
		Properties: &paho.PublishProperties{ContentType: m.ContentType}}
	for _, h := range m.Headers {
		publish.Properties.User.Add(h.Name, h.Value)
	}
	request, explain := c.request(ctx)
	ack, err := c.paho.Publish(request, publish)
	if ack != nil && ack.ReasonCode >= 0x80 {
		_ = explain(nil) // the connection is sound
		return withReason(ErrRefused, ack.ReasonCode, reasonOf(ack.Properties, func(p *paho.PublishResponseProperties) string { return p.ReasonString }))
	} else if err = explain(err); err == nil && c.qos == 0 && !c.stays {
		return c.disconnect() // the only way to refuse it is to end the connection
	}
	return err
}

func (c *mqttClient) Subscribe(ctx context.Context, filter string, ready func(), handle func(Message) (bool, error)) error {
	c.handle = handle
	close(c.subscribed)
	err := c.subscribe(ctx, filter)
	if err == nil {
		ready()
		select {
		case <-c.ended.Done():
			err = context.Cause(c.ended)
		case <-ctx.Done():
		}
	}
	if err == nil || errors.Is(err, errEnough) {
		_ = c.disconnect() // all that was asked for is printed, and at worst comes again
		return nil
	}
	return err
}

// disconnect waits for the server to close, and returns its refusal if it sends one. To close first,
// with deliveries unread, would reset the connection and could lose the last acknowledgements.
func (c *mqttClient) disconnect() error {
	c.end(nil)
	_ = c.conn.SetDeadline(time.Now().Add(farewellTimeout)) // if the socket is broken, paho's reader says so
	_, _ = (&packets.Disconnect{Properties: &packets.Properties{}}).WriteTo(c.conn)
	select {
	case <-c.closed.Done():
	case <-time.After(farewellTimeout):
	}
	if err := context.Cause(c.closed); !errors.Is(err, errConnection) {
		return err
	}
	return nil
}

func (c *mqttClient) subscribe(ctx context.Context, filter string) error {
	ctx, explain := c.request(ctx)
	request := &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: filter, QoS: c.qos, RetainHandling: 1}}}
	if c.selector != "" {
		request.Properties = &paho.SubscribeProperties{User: paho.UserProperties{{Key: "selector", Value: c.selector}}}
	}
	ack, err := c.paho.Subscribe(ctx, request)
	if err = explain(err); ack != nil && len(ack.Reasons) == 1 && ack.Reasons[0] >= 0x80 {
		return refusal("refused the subscription", ack.Reasons[0], reasonOf(ack.Properties, func(p *paho.SubackProperties) string { return p.ReasonString }))
	}
	return err
}

func fromPublish(p *paho.Publish) Message {
	m := Message{Destination: p.Topic, Body: p.Payload, Retain: p.Retain}
	if p.Properties != nil {
		m.ContentType = p.Properties.ContentType
		for _, property := range p.Properties.User {
			m.Headers = append(m.Headers, message.Property{Name: property.Key, Value: property.Value})
		}
	}
	return m
}

func (c *mqttClient) Close() {
	c.end(nil)
	_ = c.paho.Disconnect(&paho.Disconnect{}) // it fails only if the connection has ended already
}
