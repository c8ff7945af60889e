// Package deadletter describes a message that a subscription has given up on.
package deadletter

import "github.com/rs/zerolog"

// Reason says why a message was given up on.
type Reason string

const (
	// Rejected means that the consumer refused the message for good.
	Rejected Reason = "rejected"
	// Unconvertible means that the consumer's connection cannot carry the message.
	Unconvertible Reason = "unconvertible"
)

// Record says which delivery failed, and why.
type Record struct {
	Reason       Reason
	MessageID    string
	Subscription string
	Attempts     int
}

// MarshalZerologObject writes the record as log fields.
func (r Record) MarshalZerologObject(event *zerolog.Event) {
	event.Str("reason", string(r.Reason)).Str("message_id", r.MessageID).
		Str("subscription", r.Subscription).Int("attempts", r.Attempts)
}
