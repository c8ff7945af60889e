package selector

import (
	"slices"
	"strconv"
	"strings"

	"pontoon/convert"
	"pontoon/internal/message"
	"pontoon/internal/topic"
)

// origin is the part of a message that an identifier reads.
type origin uint8

const (
	// These come first as they index memo.headers.
	fromDestination origin = iota
	fromReplyTo
	fromCorrelation
	fromMessageID
	fromTimestamp
	fromExpires
	fromMessageType

	fromProperty
	fromPriority
	fromTopic
	fromContentType
	fromTransformation
	fromPersistent
	fromRedelivered
	fromDeliveryMode
	fromDeliveryCount
	fromTimestampMs
	fromExpiresMs

	writtenHeaders = fromProperty
)

var origins = map[string]origin{
	"destination": fromDestination, "reply-to": fromReplyTo, "correlation-id": fromCorrelation,
	"message-id": fromMessageID, "timestamp": fromTimestamp, "expires": fromExpires, "amq-msg-type": fromMessageType,
	message.AddedTopic: fromTopic, "content-type": fromContentType, "transformation": fromTransformation,
	"persistent": fromPersistent, "redelivered": fromRedelivered,

	"JMSCorrelationID": fromCorrelation, "JMSMessageID": fromMessageID, "JMSPriority": fromPriority,
	"JMSRedelivered": fromRedelivered, "JMSDeliveryMode": fromDeliveryMode, "JMSXDeliveryCount": fromDeliveryCount,
	"JMSTimestamp": fromTimestampMs, "JMSExpiration": fromExpiresMs,
}

// jmsProperties are the JMS headers that travel as user properties.
var jmsProperties = map[string]string{"JMSType": "type", "JMSPriority": "priority"}

const defaultPriority = "4"

// header is an identifier that is not a field of the body.
type header struct {
	origin origin
	name   string
	// userNames are those of the user properties that a STOMP subscriber gets under this name.
	userNames []string
}

func newHeader(name string) *header {
	h := &header{origin: fromProperty, name: name}
	if origin, found := origins[name]; found {
		h.origin = origin
	}
	if property, found := jmsProperties[name]; found {
		h.name = property
	}
	if convert.UserHeader(h.name) == h.name {
		h.userNames = append(h.userNames, h.name)
	}
	if _, renamed, found := strings.Cut(h.name, "."); found && convert.UserHeader(renamed) == h.name {
		h.userNames = append(h.userNames, renamed)
	}
	return h
}

var noProperties message.Properties

func propertiesOf(m *message.Message) *message.Properties {
	if m.Properties == nil {
		return &noProperties
	}
	return m.Properties
}

func (h *header) read(s *Subject) value {
	m, p := s.Message, propertiesOf(s.Message)
	switch h.origin {
	case fromProperty:
		return h.property(p)
	case fromPriority:
		if v := h.property(p); v.kind != kindNull {
			return v
		}
		return textual(defaultPriority)
	case fromTopic:
		name := publishedTo(m)
		return optional(name, !topic.IsQueue(name))
	case fromContentType:
		return optional(p.ContentType, p.HasContentType)
	case fromTransformation:
		return optional(p.Transformation, p.Transformation != "")
	case fromPersistent:
		return textual(strconv.FormatBool(m.Level.Persistent()))
	case fromRedelivered:
		return textual(strconv.FormatBool(s.Deliveries > 0))
	case fromDeliveryMode:
		if m.Level.Persistent() {
			return textual("PERSISTENT")
		}
		return textual("NON_PERSISTENT")
	case fromDeliveryCount:
		return exact(int64(s.Deliveries) + 1)
	case fromTimestampMs:
		return exact(m.TimestampMs)
	case fromExpiresMs:
		return exact(m.ExpiresMs)
	case fromCorrelation:
		if isPlainCorrelation(p.Correlation) {
			return optional(borrow(p.Correlation), p.Correlation != nil)
		}
	}
	written := &s.remembered().headers[h.origin]
	if *written == "" {
		*written = write(h.origin, m)
	}
	return optional(*written, *written != "")
}

func optional(text string, found bool) value {
	if !found {
		return value{}
	}
	return textual(text)
}

func (h *header) property(p *message.Properties) value {
	for _, added := range p.Added {
		if added.Name == h.name {
			return textual(added.Value)
		}
	}
	for _, user := range p.User {
		if slices.Contains(h.userNames, user.Name) {
			return textual(user.Value)
		}
	}
	return value{}
}

// publishedTo returns the name that the sender gave, also once a queue has collected the message.
func publishedTo(m *message.Message) string {
	for _, added := range propertiesOf(m).Added {
		if added.Name == message.AddedTopic {
			return added.Value
		}
	}
	return m.Topic
}

// isPlainCorrelation picks out the usual ids, which are their own header and need no conversion.
// The comma keeps out those that could pass for base64.
func isPlainCorrelation(data []byte) bool {
	return !slices.ContainsFunc(data, func(b byte) bool { return b < ' ' || b > '~' || b == ',' })
}

// write returns a header that the message does not hold as text. It is empty if there is none.
func write(origin origin, m *message.Message) string {
	switch p := propertiesOf(m); {
	case origin == fromDestination:
		return convert.Standard.Destination(m.Topic)
	case origin == fromReplyTo && p.ReplyTo != "":
		return convert.Standard.Destination(p.ReplyTo)
	case origin == fromMessageID:
		return m.ID.String()
	case origin == fromTimestamp:
		return strconv.FormatInt(m.TimestampMs, 10)
	case origin == fromExpires && m.ExpiresMs != 0:
		return strconv.FormatInt(m.ExpiresMs, 10)
	case origin == fromMessageType:
		return converted(m, "amq-msg-type")
	case origin == fromCorrelation:
		// Without the body, which conversion would read through.
		bare := message.Properties{Correlation: p.Correlation, CorrelationIsHeader: p.CorrelationIsHeader}
		return converted(&message.Message{Properties: &bare}, "correlation-id")
	}
	return ""
}

func converted(m *message.Message, name string) string {
	peer := convert.Peer{Dialect: convert.Standard, Version: "1.2"}
	for _, h := range peer.ToSTOMP(nil, m, false).Headers {
		if h.Name == name {
			return h.Value
		}
	}
	return ""
}
