package door

import "pontoon/internal/message"

// Kind is the kind of an event.
type Kind uint8

const (
	// KindDelivery is a message for Consumer.
	KindDelivery Kind = iota
	// KindReply answers a request.
	KindReply
	// KindBrowsed says that Consumer, a browser, has been shown all that there was.
	KindBrowsed
	// KindEnd is the last event. Outcome.Err is the cause, and Receipt is that of the request
	// that ended the attachment.
	KindEnd
)

// Event is one thing for a connection to send. All that it depends on is committed.
type Event struct {
	Kind Kind
	Op   Op // of a reply

	QoS    uint8 // of a delivery; 0 is Direct
	Retain bool
	Gap    bool // the subscription missed messages before this one

	PacketID PacketID
	Attempt  uint16 // 1 for the first delivery
	Consumer ConsumerID
	// Tag is the place of a delivery in a member's outbox, and zero for a Direct one or any other consumer's.
	Tag Tag

	Message         *message.Message
	SubscriptionIDs *[]uint32
	Receipt         string
	Outcome         *Outcome // never nil in a reply or an end
}

// Outcome is the result of a request. It is shared, and must not be changed.
type Outcome struct {
	Err error
	// Missing says that the request met nothing: no subscriber, subscription or packet id.
	Missing bool
	// Looped says that a publish was dropped, since it had left by a link before.
	Looped bool
	// QoS is what a subscription was granted.
	QoS uint8
	// Parts has one outcome for each of the request's Subscriptions.
	Parts []Outcome
}
