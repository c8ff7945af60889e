package admin

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"pontoon/configs"
	"pontoon/convert"
	"pontoon/internal/door"
	"pontoon/internal/manage"
	"pontoon/internal/message"
	"pontoon/internal/mqtt"
	"pontoon/internal/policy"
	"pontoon/internal/stomp"
	"pontoon/internal/topic"
	"pontoon/qos"
)

const (
	// testClientID is the publisher of a test message whose request names none.
	testClientID = "pontoon-admin"
	// testListener is the listener and the protocol under which test messages are counted and traced.
	testListener = "admin"
)

// testMessage is the body of a request to publish or preview.
type testMessage struct {
	Publish
	BodyBase64    *string `json:"body_base64"`
	ContentType   string  `json:"content_type"`
	ReplyTo       string  `json:"reply_to"`
	CorrelationID string  `json:"correlation_id"`
	TTL           string  `json:"ttl"`

	// Those are worked out from the fields above.
	body       []byte
	lifetimeMs int64
	level      qos.Level
	sender     *policy.Client
}

// tested is the reply to both.
type tested struct {
	Published     bool          `json:"published"`
	Outcome       string        `json:"outcome"`
	Reason        string        `json:"reason,omitempty"`
	Subscriptions []manage.Fate `json:"subscriptions"`
	Views         []view        `json:"views"`
}

func (h *handler) preview(c *call) (any, error) {
	t, err := c.testMessage(h.Config())
	if err != nil {
		return nil, err
	}
	reply, _, err := t.foresee(c, h.Config())
	return reply, err
}

func (h *handler) publish(c *call) (any, error) {
	t, err := c.testMessage(h.Config())
	if err != nil {
		return nil, err
	}
	// The fates are missing if some member is down, which need not stop a publish.
	reply, m, _ := t.foresee(c, h.Config())
	if m != nil {
		hello := door.Hello{ClientID: t.ClientID, Client: t.sender, Protocol: testListener, Listener: testListener, Address: c.request.RemoteAddr}
		isGuaranteed := m.Level.Guaranteed()
		err = reply.settle(publishOnce(c.ctx, h.Door, hello, m), isGuaranteed)
	}
	count := 0
	if reply.Published {
		count = 1
	}
	c.audit("publish", count, nil).Str("topic", shortened(*t.Topic)).Str("client_id", shortened(t.ClientID)).Str("user", shortened(t.sender.User)).
		Int("bytes", len(t.body)).Str("outcome", reply.Outcome).Err(err).Msg(auditMessage)
	return reply, err
}

// settle puts the engine's answer in the place of what was foreseen. The error is one that leaves the outcome unknown.
func (r *tested) settle(answer error, isGuaranteed bool) error {
	outcome := "refused"
	switch door.CauseOf(answer) {
	case door.Full, door.BadTopic, door.NeedsStore, door.Invalid, door.NoSubscribers, door.NotAuthorized, door.TooLarge:
	default:
		if answer != nil {
			r.Outcome = "unknown"
			return fmt.Errorf("the message may or may not have been published: %w", answer)
		} else if isGuaranteed || r.Outcome != "refused" { // a Direct one is refused without a word
			outcome = "accepted"
		}
	}
	if r.Published = outcome == "accepted"; outcome != r.Outcome {
		r.Outcome, r.Reason, r.Subscriptions = outcome, "", []manage.Fate{}
	}
	if answer != nil && r.Reason == "" {
		r.Reason = answer.Error()
	}
	if door.CauseOf(answer) == door.NotAuthorized {
		r.Reason += "; policies apply to a test message too, so give a user or client_id that they allow"
	}
	return nil
}

// publishOnce connects, publishes, and returns the answer, which follows the commit.
func publishOnce(ctx context.Context, engine door.Engine, hello door.Hello, m *message.Message) (answer error) {
	port, err := door.Open(engine, hello)
	if err != nil {
		return err
	}
	isAnswered := false
	handle := func(event *door.Event) {
		if event.Kind == door.KindReply && event.Op == door.OpPublish {
			isAnswered, answer = true, event.Outcome.Err
		}
	}
	port.Add(door.Request{Op: door.OpPublish, Reply: true, Message: m})
	for port.Submit(); !isAnswered && port.End == nil && ctx.Err() == nil; port.Submit() {
		select {
		case <-port.Ready():
			port.Take(handle)
		case <-port.Pause:
			port.Pause = nil
		case <-ctx.Done():
		}
	}
	if port.Close(errTestOver, handle); !isAnswered {
		return cmp.Or(context.Cause(ctx), port.End)
	}
	return answer
}

var errTestOver = errors.New("the test publish is over")

func (c *call) testMessage(config *configs.Config) (t *testMessage, err error) {
	t = new(testMessage)
	if err := c.decode(t); err != nil {
		return nil, err
	} else if t.Topic == nil {
		return nil, errNoTopic
	}
	if t.body = []byte(t.Body); t.BodyBase64 != nil && t.Body != "" {
		return nil, invalid("give body or body_base64, not both")
	} else if t.BodyBase64 != nil {
		if t.body, err = base64.StdEncoding.DecodeString(*t.BodyBase64); err != nil {
			return nil, invalid("body_base64 is not base64: %v", err)
		}
	}
	ttl, err := time.ParseDuration(cmp.Or(t.TTL, "0"))
	if t.lifetimeMs = ttl.Milliseconds(); err != nil || ttl != 0 && t.lifetimeMs < 1 {
		return nil, invalid("the ttl %.100q is not a duration such as 500ms, 30s or 2h", t.TTL)
	}
	if t.level, err = t.Publish.level(); err != nil {
		return nil, err
	}
	t.ClientID = cmp.Or(t.ClientID, testClientID)
	if t.sender, err = t.Publish.sender(config.Listeners); err != nil {
		return nil, err
	}
	t.Protocol = cmp.Or(strings.ToLower(t.Protocol), "mqtt")
	if t.Listener != "" {
		t.Protocol = t.sender.Protocol
	}
	return t, nil
}

// foresee also returns the message to publish, which is nil if its sender's protocol refuses it.
func (t *testMessage) foresee(c *call, config *configs.Config) (tested, *message.Message, error) {
	reply := tested{Outcome: "refused", Subscriptions: []manage.Fate{}, Views: []view{}}
	m, err := t.convert(&config.Limits)
	if err == nil {
		reply.Views, err = views(config, m)
	}
	if err != nil {
		reply.Reason = err.Error()
		return reply, nil, nil
	}
	explanation, err := c.explain(copyOf(m), t.sender)
	reply.Outcome, reply.Reason, reply.Subscriptions = explanation.Outcome, explanation.Reason, explanation.Subscriptions
	return reply, m, err
}

// convert returns the message as the sender's protocol makes it.
func (t *testMessage) convert(limits *configs.Limits) (m *message.Message, err error) {
	name, err := neutralName(*t.Topic)
	if err = cmp.Or(err, topic.CheckName(name)); err != nil {
		return nil, err
	}
	replyTo, err := neutralName(t.ReplyTo)
	if err != nil {
		return nil, fmt.Errorf("reply_to: %w", err)
	}
	if t.Protocol == "stomp" {
		m, err = t.fromSTOMP(name, replyTo, limits)
	} else {
		m, err = t.fromMQTT(name, replyTo, limits)
	}
	if err == nil {
		m.Publisher = t.ClientID
	}
	return m, err
}

func (t *testMessage) fromMQTT(name, replyTo string, limits *configs.Limits) (*message.Message, error) {
	properties := message.Properties{ContentType: t.ContentType, HasContentType: t.ContentType != "", ReplyTo: replyTo, User: t.sortedHeaders()}
	if t.CorrelationID != "" {
		properties.Correlation = []byte(t.CorrelationID)
	}
	m, err := mqtt.Sent(name, t.body, t.Retain, properties, t.lifetimeMs, limits)
	if err == nil {
		m.Level = t.level
	}
	return m, err
}

// fromSTOMP puts the request's own fields before its headers, since of repeated headers the first counts.
func (t *testMessage) fromSTOMP(name, replyTo string, limits *configs.Limits) (*message.Message, error) {
	var headers []message.Property
	add := func(wanted bool, name, value string) {
		if wanted {
			headers = append(headers, message.Property{Name: name, Value: value})
		}
	}
	_, hasPersistent := t.Headers["persistent"]
	add(true, "destination", convert.Standard.Destination(name))
	add(t.Persistent != nil || t.QoS != nil || !hasPersistent, "persistent", strconv.FormatBool(t.level.Persistent()))
	add(t.Retain, "retain", "true")
	add(t.ContentType != "", "content-type", t.ContentType)
	add(replyTo != "", "reply-to", convert.Standard.Destination(replyTo))
	add(t.CorrelationID != "", "correlation-id", t.CorrelationID)
	add(t.lifetimeMs > 0, "expiration", strconv.FormatInt(t.lifetimeMs, 10))
	m, persistent, err := stomp.Sent(append(headers, t.sortedHeaders()...), t.body, limits)
	if err != nil {
		return nil, err
	}
	transport := qos.Transport(strings.ToLower(cmp.Or(t.Transport, string(qos.TransportAuto))))
	if convert.HoldsMessages(name) {
		transport = qos.TransportGuaranteed
	}
	m.Level = transport.Send(persistent, false)
	return m, nil
}

// copyOf returns a message that the engine may stamp and shape.
func copyOf(m *message.Message) *message.Message {
	clone := m.Clone()
	if m.Properties == nil {
		clone.Properties = nil
	}
	return clone
}
