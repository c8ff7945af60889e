// Package message holds the neutral message that every protocol converts to and from.
package message

import (
	"cmp"
	"sync/atomic"

	"pontoon/qos"
)

// Message is one publish. The sender's protocol fills it in, the engine stamps ID, TimestampMs,
// BodyType and Shared, and from then on it is immutable.
type Message struct {
	ID          ID
	Topic       string
	Body        []byte
	Publisher   string // the sender's client id, if it has one
	TimestampMs int64
	ExpiresMs   int64       // since the Unix epoch; zero is never
	Properties  *Properties // nil if there are none
	Level       qos.Level
	Retain      bool
	Format      Format
	BodyType    BodyType
	Shared      bool // several subscribers get it, so an encoding is worth keeping
	// WasDirect says that an override has raised its level. BatchWaitMs is how long a writer may keep it
	// back for company. Neither is stored.
	WasDirect   bool
	BatchWaitMs uint16

	layouts atomic.Pointer[layout]
}

// Properties are what a sender may add to topic and body.
type Properties struct {
	ContentType    string
	HasContentType bool
	ReplyTo        string // a topic, or a queue as MQTT names it
	Correlation    []byte // nil if absent
	// CorrelationIsHeader says that Correlation is, byte for byte, the sender's header.
	CorrelationIsHeader bool
	// Transformation is the sender's label for a JMS map, stream or object in the body.
	Transformation string
	User           []Property
	// Added are the gateway's own headers, such as those of a dead letter. No sender can set them.
	Added []Property
	// Crossing is for the other members of a cluster, and no protocol shows it.
	Crossing *Crossing
	// DelayMs is how long the sender wants the message held back. It is not stored.
	DelayMs int64
	// Alias is the serial that a delivery is acknowledged by, if its consumer already holds the message.
	// It is not stored.
	Alias Serial
}

// The names in Properties.Added that hold a name, which a STOMP dialect writes in its own way.
const (
	// AddedTopic has the topic from which a queue collected the message.
	AddedTopic = "topic"
	// AddedDestination has where a dead letter was going, as /topic/NAME or /queue/NAME.
	AddedDestination = "dlq-destination"
)

// AddedSender is the name in Properties.Added of the user who sent the message.
const AddedSender = "JMSXUserID"

// Property is a user property or an application's header.
type Property struct{ Name, Value string }

// Format is what the sender said about the body. The values are stored, so they never change.
type Format uint8

const (
	// FormatAbsent is an MQTT publish with no Payload Format Indicator.
	FormatAbsent Format = 0
	// FormatUnspecified is a Payload Format Indicator of 0, which says nothing about the body.
	FormatUnspecified Format = 1
	// FormatOpen is a sender that left it to the gateway to tell MQTT subscribers too.
	FormatOpen Format = 2
	// FormatText is a body that the sender called text.
	FormatText Format = 3
	// FormatBytes is a body that the sender called bytes.
	FormatBytes Format = 4
)

// BodyType is the topic's setting for a body that its sender did not describe. The values are
// stored, so they never change.
type BodyType uint8

// The body types.
const (
	BodyAutomatic BodyType = 0
	BodyText      BodyType = 1
	BodyBytes     BodyType = 2
)

// Clone returns a copy that may be changed. It shares the body and the lists of properties.
func (m *Message) Clone() *Message {
	clone := &Message{
		ID: m.ID, Topic: m.Topic, Body: m.Body, Publisher: m.Publisher, TimestampMs: m.TimestampMs, ExpiresMs: m.ExpiresMs,
		Properties: new(Properties), Level: m.Level, Retain: m.Retain, Format: m.Format, BodyType: m.BodyType, BatchWaitMs: m.BatchWaitMs,
	}
	if m.Properties != nil {
		*clone.Properties = *m.Properties
	}
	return clone
}

// User returns the first user property of a name.
func (m *Message) User(name string) (value string, found bool) {
	if m.Properties != nil {
		for _, property := range m.Properties.User {
			if property.Name == name {
				return property.Value, true
			}
		}
	}
	return "", false
}

// Size returns the bytes of topic, body and properties, which is what limits count.
func (m *Message) Size() int {
	size := len(m.Topic) + len(m.Body)
	if p := m.Properties; p != nil {
		size += len(p.ContentType) + len(p.ReplyTo) + len(p.Correlation) + len(p.Transformation)
		for _, property := range p.User {
			size += len(property.Name) + len(property.Value) + 2
		}
	}
	return size
}

// Expired reports whether a message that expires at expiresMs may no longer be delivered.
func Expired(expiresMs, nowMs int64) bool { return expiresMs != 0 && nowMs >= expiresMs }

// FirstExpiry returns the earlier of two values of ExpiresMs.
func FirstExpiry(aMs, bMs int64) int64 { return min(cmp.Or(aMs, bMs), cmp.Or(bMs, aMs)) }
