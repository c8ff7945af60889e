package manage

import "context"

// Member is what the Engine of one member of a cluster has beyond that.
type Member interface {
	// Outboxes lists one for each other member.
	Outboxes() ([]Outbox, error)
	// Flush returns when the other members have committed all that was in the outboxes.
	Flush(context.Context) error
	// Serves returns why the member admits no clients yet, or nil.
	Serves() error
}

// Outbox is what one member has yet to pass on to another.
type Outbox struct {
	From      int   `json:"from"`
	To        int   `json:"to"`
	Connected bool  `json:"connected"`
	Messages  int64 `json:"messages"` // with those in flight
	Bytes     int64 `json:"bytes"`
	// Sent counts what it has taken since its member started, and Missed the Direct messages that it could not.
	Sent   uint64 `json:"sent"`
	Missed uint64 `json:"missed"`
	// Filters counts those that the other member has announced.
	Filters int `json:"filters"`
}
