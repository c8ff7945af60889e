// Package entry defines what the engine writes into the journal's commits.
//
// An entry is a kind, a length and fields. It records an outcome, so replay never consults the
// configuration. Each one sets state and does not add to it, so a checkpoint is only the same
// entries stated again, and replay may meet any of them twice. docs/storage.md has the layout.
package entry

import (
	"pontoon/deadletter"
	"pontoon/internal/door"
	"pontoon/internal/journal"
	"pontoon/internal/message"
	"pontoon/internal/policy"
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
	kindDedup
	kindPause
	kindVisits
	kindInterest
	kindReceived
)

// BacklogID names a backlog, and is never used again.
type BacklogID uint64

// Place is an item's place in its backlog. Later items have higher ones.
type Place uint64

// Slot numbers the subscriptions of a session from 1. Other backlogs have one, whose slot is 0.
type Slot uint32

// Ref points to a stored message, and has what the engine must know without reading it.
type Ref struct {
	At        journal.Position
	Size      uint32
	Serial    message.Serial
	ExpiresMs int64
}

// End returns the position after the message.
func (r Ref) End() journal.Position { return r.At + journal.Position(r.Size) }

// Item puts a message in a backlog.
type Item struct {
	Progress
	Ref             Ref
	QoS             uint8
	Retain          bool // the delivery has the RETAIN flag
	FromRetained    bool // a new subscription was given it, outside its limits
	Gap             bool // messages before it were missed or discarded
	Ageless         bool // it has been a dead letter, and no longer expires
	Strict          bool // it is under strict_order
	Logged          bool // it is under log_messages
	Slot            Slot // of the subscription that brought it
	SubscriptionIDs []uint32
	History         *History // nil if it has none
}

// Key implements sorted.Keyed.
func (e Item) Key() uint64 { return uint64(e.Place) }

// History is what sets an item apart from one that has simply been published.
type History struct {
	Failures    uint32 // the deliveries that count against redelivery_limit
	Retries     uint32 // by the dead-letter handler
	NotBeforeMs int64
	// GivenUp is set while the item is on its way to an error topic.
	GivenUp deadletter.Reason
	Loan    *Loan
	Letter  *Letter
	Unit    Unit
	// Rank sorts it among the items of its backlog. Its first four bytes stand for the keys that made it.
	Rank  string
	Quota string // that it counts against
	Part  Part
}

// Unit is a hash of the name of a unit of order or of a JMSXGroupID, or zero for neither.
type Unit uint64

// NewUnit keeps 62 bits of a hash.
func NewUnit(hash uint64, isGroup bool) Unit {
	if isGroup {
		return Unit(hash | 3)
	}
	return Unit(hash&^3 | 1)
}

// IsGroup reports whether it is of a JMSXGroupID.
func (u Unit) IsGroup() bool { return u&2 != 0 }

// Part is a place in a unit of work, or zero for none.
type Part uint32

// NewPart takes a number from 1, of 31 bits.
func NewPart(number uint32, isEnd bool) Part {
	if isEnd {
		return Part(number<<1 | 1)
	}
	return Part(number << 1)
}

// Number returns the sequence number.
func (p Part) Number() uint32 { return uint32(p >> 1) }

// IsEnd reports whether it is the last.
func (p Part) IsEnd() bool { return p&1 != 0 }

// Pause sets the activities that operators have paused for a destination, which may be none.
type Pause struct {
	Destination string
	// Resumed are those that they have resumed there, below a wider pause.
	What, Resumed uint8
}

// Loan says that a session has an item of a queue or group, for a QoS 2 exchange.
type Loan struct {
	Lender BacklogID
	Place  Place  // in the lender
	Name   string // of the lender, as MQTT writes it
}

// Letter makes an item a dead letter.
type Letter struct {
	deadletter.Letter
	Serial message.Serial // its own, since a message may have several
	// QoS and NotBeforeMs are those of the item that a replay makes.
	QoS         uint8
	NotBeforeMs int64
	// Sender is set if a policy refused the message, and must allow it before it is published.
	Sender *policy.Client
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

// Backlog creates or changes a session, a durable subscription, a queue or a shared group.
type Backlog struct {
	ID            BacklogID
	Session       bool
	Shared        bool             // it is a queue or a group
	Name          door.DurableName // a session has only ClientID, and a queue or group only Filter
	Owner         string           // the user who made it; empty for an anonymous one
	ExpirySeconds uint32
	DetachedAtMs  int64 // zero while a session is connected
	// Client is whose rights apply while nobody is connected: its last client's, or a group's creator's.
	// It is nil if there is none to go by.
	Client *policy.Client
}

// The client ids of backlogs that are no client's. No client can have one with a NUL.
const (
	// LinkClientPrefix is followed by the name of a link.
	LinkClientPrefix = "\x00link/"
	// WorkClientID is that of each unit of work.
	WorkClientID = "\x00work"
	// OutboxClientPrefix is followed by the number of the member that an outbox is for.
	OutboxClientPrefix = "\x00member/"
)

// Drop deletes a backlog with all that it holds.
type Drop struct{ Backlog BacklogID }

// Subscribe adds or replaces one of a backlog's filters.
type Subscribe struct {
	Backlog BacklogID
	Slot    Slot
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
	Version   message.Version // zero outside a cluster
}

// Unretain clears a topic's retained message.
type Unretain struct {
	Topic string
	// Version is set in a cluster, for as long as an older value may be on its way from another member.
	Version message.Version
}

// Will sets a client's will.
type Will struct {
	ClientID string
	door.Will
	// Client is nil for an anonymous one, of which no more is known.
	Client *policy.Client
}

// Unwill clears a client's will.
type Unwill struct{ ClientID string }

// Copy says that a message has a new position. It revives nothing: only what still refers to the
// old position follows it.
type Copy struct{ From, To journal.Position }

// Dedup remembers that a destination has accepted a dedup-id.
type Dedup struct {
	Key     DedupKey
	UntilMs int64
}

// DedupKey is the first half of the SHA-256 of the destination, a NUL and the dedup-id.
type DedupKey [16]byte

// Counters keeps ids from being used again after a restart.
type Counters struct {
	SerialLimit message.Serial // no message has this serial or a higher one
	LastBacklog BacklogID
}
