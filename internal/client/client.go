// Package client publishes and subscribes over MQTT 5 or STOMP, for the commands pub, sub and demo.
package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"pontoon/internal/dial"
	"pontoon/internal/message"
	"pontoon/internal/topic"
)

const (
	// answerTimeout bounds the wait for a server's answer to any request.
	answerTimeout = 30 * time.Second
	// farewellTimeout bounds the wait for a server to see a client off.
	farewellTimeout = 5 * time.Second
	maxWindow       = 1000
)

var (
	// ErrRefused is a refusal of a message after which the connection is still of use.
	ErrRefused = errors.New("the server refused the message")
	// ErrNack, from a STOMP subscriber's handler, hands the message back as failed. The subscription goes on.
	ErrNack = errors.New("the message could not be processed")

	errConnection = errors.New("the connection failed")
)

// Options say how to connect.
type Options struct {
	Target dial.Target
	// TLS is as for Target.Dial.
	TLS *tls.Config
	// ClientID may be empty.
	ClientID string
	// Name is that of a durable STOMP subscription. Empty is its destination.
	Name string
	// QoS 0 is Direct. On STOMP, 1 and 2 are Guaranteed and persistent.
	QoS uint8
	// Selector, if set, is the JMS selector of a subscription.
	Selector string
	// Window, if set, is the most messages that the server may send ahead of their acknowledgement.
	Window uint16
	// Stays keeps the connection after a publish at QoS 0, whose refusal then fails a later one.
	Stays bool
}

// TakeOnly prepares for a subscriber that leaves after count messages. A queue or a shared group must
// get back what it has sent beyond those, which it does only at QoS 1: at 0 they are gone once sent,
// and at 2 they are bound to the session.
func (o *Options) TakeOnly(count uint, destination string) {
	name := stompDestination(destination)
	if count > 0 && o.QoS <= 2 && (strings.HasPrefix(name, queuePrefix) || topic.IsShared(strings.TrimPrefix(name, topicPrefix))) {
		o.QoS, o.Window = 1, uint16(min(count, maxWindow))
	}
}

// Message is what is sent or received.
type Message struct {
	Destination string
	Body        []byte
	ContentType string
	Retain      bool
	Headers     []message.Property
}

// Client is a connection to a server.
type Client interface {
	// Publish returns once the server has acknowledged the message. At QoS 0 it ends the connection
	// instead, to hear of a refusal.
	Publish(context.Context, Message) error
	// Subscribe calls ready once the server has confirmed the subscription, and then handle for each
	// message, which it acknowledges afterwards. When handle wants no more, or ctx ends, it disconnects.
	Subscribe(ctx context.Context, destination string, ready func(), handle func(Message) (more bool, err error)) error
	Close()
}

// Dial connects and logs in. A subscription is durable if that is asked for and there is a client id.
func Dial(ctx context.Context, options Options, durable bool) (Client, error) {
	if options.QoS > 2 {
		return nil, fmt.Errorf("QoS %d is not 0, 1 or 2", options.QoS)
	}
	connect := connectMQTT
	if options.Target.Protocol == dial.STOMP {
		connect = connectSTOMP
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	conn, err := options.Target.Dial(ctx, options.TLS)
	if err != nil {
		return nil, explainSilence(err)
	}
	c, err := connect(ctx, conn, options, durable && options.ClientID != "")
	if err != nil {
		_ = conn.Close() // the first error is the one to act on
	}
	return c, explainSilence(err)
}

// explainSilence is for a server that closes without a word, as one does that expects another layer.
func explainSilence(err error) error {
	if errors.Is(err, io.EOF) {
		return fmt.Errorf("%w; the server closed without an answer, so check that the URL's scheme has the port's protocol, TLS and WebSocket", err)
	}
	return err
}
