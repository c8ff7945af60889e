// Package wire is a link's connection to its peer, as a client of STOMP or MQTT. Both have one
// interface, which knows nothing of rules or of the engine.
package wire

import (
	"context"
	"crypto/tls"
	"fmt"
	"strings"
	"time"

	"pontoon/internal/dial"
	"pontoon/internal/link/mapping"
	"pontoon/internal/message"
)

// connectTime bounds the dial, the handshakes and the login together.
const connectTime = 10 * time.Second

// Options say where to connect, and how.
type Options struct {
	Target dial.Target
	TLS    *tls.Config
	Naming mapping.Naming
	// IsMQTT5 chooses between MQTT 5 and 3.1.1.
	IsMQTT5 bool
	// Sends and Receives say what the connection is for.
	Sends, Receives                 bool
	Login, Password, ClientID, Host string
	Heartbeat                       time.Duration
	Window                          int
	MaxHeaders, MaxHeaderBytes      int
	MaxMessageBytes                 int
}

// maxReasonCharacters bounds what is kept of a peer's words.
const maxReasonCharacters = 300

// quote makes a peer's words fit for logs and dead letters. They may repeat the password.
func (o *Options) quote(reason string) string {
	if o.Password != "" {
		reason = strings.ReplaceAll(reason, o.Password, "…")
	}
	return fmt.Sprintf("%.*s", maxReasonCharacters, reason)
}

// Peer is a connection that has logged in. No method blocks but Close, and two goroutines may call them:
// one for what goes out, and one for what comes in. What they write leaves with the next Flush.
type Peer interface {
	Terms() Terms
	// Publish sends a message. An error says that this peer can never carry it.
	Publish(*Outbound) error
	// Release goes on with a QoS 2 exchange, after Received.
	Release(id uint16)
	// Answers has what the peer says to those two.
	Answers() <-chan []Answer

	// Subscribe starts or resumes a durable subscription.
	Subscribe(Subscription)
	// Arrivals has what subscriptions bring. While nobody takes from it, the peer is not read.
	Arrivals() <-chan []Arrival
	// Acknowledge tells the peer that a Delivered or a Released has been dealt with. The caller may
	// have filled in a Subscription that the peer left out, and let go of the Message.
	Acknowledge(*Arrival)

	Flush()
	// Done is closed when the connection has ended, after the last batch of answers has been taken. Err says why.
	Done() <-chan struct{}
	Err() error
	// Close says goodbye, for a second at most, and waits for the connection's goroutines.
	Close()
}

// Unsubscriber is a Peer that can end a subscription of an earlier connection.
type Unsubscriber interface {
	// Unsubscribe is answered by an Unsubscribed.
	Unsubscribe(filter string)
}

// Connect returns a peer that has accepted the login.
func Connect(ctx context.Context, options Options) (Peer, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTime)
	defer cancel()
	conn, err := options.Target.Dial(ctx, options.TLS)
	if err != nil {
		return nil, err
	}
	l := newLine(conn)
	var p protocol
	if options.Naming == mapping.MQTT {
		p = newMQTT(l, options)
	} else {
		p = newSTOMP(l, options)
	}
	if err := l.start(ctx, p); err != nil {
		return nil, err
	}
	return p, nil
}

// Terms are what the peer has granted.
type Terms struct {
	// Window is the most publishes that may await their last answer.
	Window int
	// HasQoS2 says that a publish may be sent at QoS 2.
	HasQoS2 bool
	// MaxExchanges, unless it is zero, is the number of open QoS 2 exchanges at which nothing more may be published.
	MaxExchanges int
	// IsPontoon says that the peer is another gateway, and that each MessageID is a message.ID.
	IsPontoon bool
	// IsNewSession says that the peer remembers none of the QoS 2 publishes that it has sent.
	IsNewSession bool
	// AcksAreCumulative says that an acknowledgement may stand for all earlier messages too.
	AcksAreCumulative bool
	// Patience is how long an answer may take before the peer counts as full. Zero is for ever.
	Patience time.Duration
}

// Outbound is a message for the peer, which is not changed once it has been published.
type Outbound struct {
	// Message has the peer's own names in Topic and ReplyTo.
	Message *message.Message
	// ID is unique among those that await an answer.
	ID                uint16
	IsQoS2, IsRepeat  bool
	Retain, WantsMaps bool
}

// Verdict is the kind of an answer.
type Verdict uint8

const (
	// Accepted is the peer's acknowledgement.
	Accepted Verdict = iota
	// Received is its first at QoS 2, and Completed its last.
	Received
	Completed
	// Busy is a refusal that time may cure, and is never held against the message.
	Busy
	// InUse says that the peer has an exchange with that ID.
	InUse
	// Refused is any other.
	Refused
)

// Answer is what the peer says to a publish.
type Answer struct {
	// ID is zero for a refusal that names no message.
	ID      uint16
	Verdict Verdict
	Reason  string
}

// Subscription is one that the peer is to keep for the link.
type Subscription struct {
	// ID is the same on each connection, and never zero.
	ID uint32
	// Filter is as the peer writes it.
	Filter, Selector string
	IsQueue          bool
	// IsPlain asks for no conversion of JMS maps and objects.
	IsPlain bool
}

// Kind is the kind of an arrival.
type Kind uint8

const (
	// Delivered is a message.
	Delivered Kind = iota
	// Released ends the QoS 2 exchange of PacketID.
	Released
	// Subscribed answers Subscribe.
	Subscribed
	// Unsubscribed answers Unsubscribe.
	Unsubscribed
	// Skipped is a message that is too large to read. It is never acknowledged, so the peer keeps it.
	Skipped
)

// Arrival is something that a subscription brings.
type Arrival struct {
	Kind Kind
	// Subscription is zero where the protocol does not say which brought a message.
	Subscription uint32
	// Others are further subscriptions for which the peer sends this one copy.
	Others []uint32
	// Message has the peer's own names in Topic and ReplyTo, and its level.
	Message *message.Message
	// Problem is why the peer has refused a subscription, or why only the body of a message is there.
	Problem error
	// MessageID is the peer's, if it stays the same when the message comes again.
	MessageID string
	// PacketID is set by MQTT for all but QoS 0, and IsQoS2 says that a Released will follow.
	PacketID uint16
	IsQoS2   bool

	ack, ackSubscription string
}
