// Package entry defines what the engine writes into the journal's commits.
//
// An entry is a kind, a length and fields. It records an outcome, so replay never consults the
// configuration. Each one sets state and does not add to it, so a checkpoint is only the same
// entries stated again, and replay may meet any of them twice. docs/storage.md has the layout.
package entry

import (
	"pontoon/internal/door"
	"pontoon/internal/journal"
	"pontoon/internal/message"
	"pontoon/qos"
)

// kind is the first byte of an entry. The values never change.
type kind byte

const (
	kindBody kind = iota + 1
	kindItem
	kindProgress
	kindSettle
	kindBacklog
	kindDrop
	kindSubscribe
	kindUnsubscribe
	kindInbound
	kindRetain
	kindUnretain
	kindWill
	kindUnwill
	kindCounters
	kindCopy
)

// BacklogID names a backlog, and is never used again.
type BacklogID uint64

// Place is an item's place in its backlog. Later items have higher ones.
type Place uint64

// Ref points to a stored message, and has what the engine must know without reading it.
type Ref struct {
	At        journal.Position
	Size      uint32
	Serial    message.Serial
	ExpiresMs int64
}

// Item puts a message in a backlog.
type Item struct {
	Progress
	Ref             Ref
	QoS             uint8
	Retain          bool // the delivery has the RETAIN flag
	FromRetained    bool // a new subscription was given it, outside its limits
	SubscriptionIDs []uint32
}

// Progress says how far an item's delivery has come.
type Progress struct {
	Backlog  BacklogID
	Place    Place
	PacketID door.PacketID
	Attempts uint16
	Released bool // PUBREC has arrived, so only PUBREL may be sent again
}

// Settle takes an item out of its backlog.
type Settle struct {
	Backlog BacklogID
	Place   Place
}

// Backlog creates or changes a session, or a durable subscription.
type Backlog struct {
	ID            BacklogID
	Session       bool
	Name          door.DurableName // a session has only ClientID
	Owner         string           // the user who made it; empty for an anonymous one
	ExpirySeconds uint32
	DetachedAtMs  int64 // zero while a session is connected
}

// Drop deletes a backlog with all that it holds.
type Drop struct{ Backlog BacklogID }

// Subscribe adds or replaces one of a backlog's filters.
type Subscribe struct {
	Backlog BacklogID
	door.Subscription
}

// Unsubscribe removes one of a backlog's filters.
type Unsubscribe struct {
	Backlog BacklogID
	Filter  string
}

// Inbound says whether a session holds the packet id of a QoS 2 publish that it has accepted.
type Inbound struct {
	Backlog  BacklogID
	PacketID door.PacketID
	Held     bool
}

// Retain sets a topic's retained message.
type Retain struct {
	Topic     string
	Publisher string
	Level     qos.Level
	Ref       Ref
}

// Unretain clears a topic's retained message.
type Unretain struct{ Topic string }

// Will sets a client's will.
type Will struct {
	ClientID string
	door.Will
}

// Unwill clears a client's will.
type Unwill struct{ ClientID string }

// Copy says that a message has a new position. It revives nothing: only what still refers to the
// old position follows it.
type Copy struct{ From, To journal.Position }

// Counters keeps ids from being used again after a restart.
type Counters struct {
	SerialLimit message.Serial // no message has this serial or a higher one
	LastBacklog BacklogID
}
