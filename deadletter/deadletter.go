// Package deadletter describes a message that a subscription has given up on, and says what the
// handler's rules do with it.
package deadletter

import (
	"slices"

	"github.com/rs/zerolog"
)

// Reason says why a message was given up on. The values are stored, so they never change.
type Reason string

const (
	// Full means that the subscription or queue had no room.
	Full Reason = "full"
	// RedeliveryLimit means that the message may not be delivered again.
	RedeliveryLimit Reason = "redelivery-limit"
	// Rejected means that the consumer refused the message for good.
	Rejected Reason = "rejected"
	// Expired means that the message outlived its time to live.
	Expired Reason = "expired"
	// IncompleteUnit means that the rest of the message's unit of work never came.
	IncompleteUnit Reason = "incomplete-unit"
	// LinkRefused means that a linked broker refused the message.
	LinkRefused Reason = "link-refused"
	// Unconvertible means that the consumer's connection cannot carry the message.
	Unconvertible Reason = "unconvertible"
	// NoSubscribers means that the message matched no subscription.
	NoSubscribers Reason = "no-subscribers"
	// Refused means that the publish would have been refused on every try.
	Refused Reason = "refused"
)

var reasons = []Reason{Full, RedeliveryLimit, Rejected, Expired, IncompleteUnit, LinkRefused, Unconvertible, NoSubscribers, Refused}

// Reasons returns every reason.
func Reasons() []Reason { return slices.Clone(reasons) }

// Letter is what is kept beside a message in the dead-letter queue or an error destination.
type Letter struct {
	Reason Reason
	// Detail says more about the reason, and may be empty.
	Detail string
	// Subscription is the id of the subscription or queue that missed the message, if there is one.
	Subscription string
	// Queue is its name as MQTT writes it, if it is a queue.
	Queue string
	// TimeMs is when the message was given up on, since the Unix epoch.
	TimeMs int64
	// Attempts counts its deliveries until then.
	Attempts int
}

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
