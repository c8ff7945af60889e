package door

import (
	"pontoon/internal/message"
	"pontoon/internal/selector"
)

// Op is the kind of a request.
type Op uint8

const (
	// OpAttach appears only in the reply to Engine.Attach.
	OpAttach Op = iota
	// OpPublish publishes Message.
	OpPublish
	// OpPublishOnce publishes Message unless the session holds PacketID, and then holds it.
	OpPublishOnce
	// OpRelease lets go of the PacketID that OpPublishOnce held.
	OpRelease

	// OpAck settles the delivery Tag of Consumer.
	OpAck
	// OpReceived says that the QoS 2 delivery Tag has arrived. The reply is the cue for PUBREL.
	OpReceived
	// OpComplete settles a delivery that has had its OpReceived.
	OpComplete
	// OpNack asks for the delivery Tag again, later.
	OpNack
	// OpReject refuses the delivery Tag for good.
	OpReject
	// OpUnfit says that the connection cannot carry the delivery Tag.
	OpUnfit

	// OpSubscribe adds Subscriptions to the session.
	OpSubscribe
	// OpUnsubscribe removes the filters of Subscriptions from the session.
	OpUnsubscribe
	// OpConsume starts Consumer, as Consume describes.
	OpConsume
	// OpCancel stops Consumer, if there is one, and deletes the durable backlog that Consume
	// names, if it names one.
	OpCancel

	// OpBegin opens Transaction. An OpPublish, OpAck, OpNack or OpReject that names it takes effect
	// with its OpCommit, or not at all. The connection names only transactions that are open.
	OpBegin
	// OpCommit carries out all of Transaction, or else none of it and ends the attachment.
	OpCommit
	// OpAbort gives Transaction up. What it acknowledged is delivered again, as after OpNack.
	OpAbort

	// OpExpectReplies has a link remember that it has sent a request to its peer.
	OpExpectReplies
	// OpReleaseAll is OpRelease for all that a link holds.
	OpReleaseAll
	// OpFence does nothing. Its reply says that all requests before it have been answered.
	OpFence
	// OpFlush is OpFence, and also waits until other members have all that the connection has published.
	OpFlush
	// OpVisit has a session remember that it is a guest on the member Tag.
	OpVisit
	// OpExpectAnswer says that the connection has been given a request elsewhere, and so may answer on
	// the name in Receipt.
	OpExpectAnswer
	// OpDetach ends the attachment as Parting describes.
	OpDetach
)

// Request is one thing that a connection asks for. Each Op says which fields it reads.
type Request struct {
	Op Op
	// Reply asks for a KindReply event that echoes Op, PacketID, Consumer and Receipt. Replies
	// wait for the commit of all that the connection has caused. They keep the order of their
	// requests, except that a settlement passes publishes that are waiting for room.
	Reply         bool
	PacketID      PacketID
	Consumer      ConsumerID
	Transaction   TransactionID
	Tag           Tag
	Receipt       string
	Message       *message.Message
	Subscriptions []Subscription
	Consume       *Consume
	Parting       *Parting
	Link          *LinkNote
}

// LinkNote is what a link adds to each publish, and to an OpNack, OpReject or OpUnfit.
type LinkNote struct {
	// Refusal says why the message did not go out. On a publish it makes a dead letter of the message.
	Refusal error
	// MessageID is the peer's, with the rule's. A publish that repeats one is acknowledged and dropped.
	MessageID string
	// Retries marks the oldest of the publishes to a destination that have been refused. After a refusal,
	// all Guaranteed ones to that destination are refused until this comes.
	Retries bool
}

// AnyConsumer stands for whichever of the connection's consumers has the delivery.
const AnyConsumer = ^ConsumerID(0)

// Subscription is a filter with its options.
type Subscription struct {
	// Filter is a topic filter, or names a queue or a shared group as MQTT does.
	Filter   string
	Selector *selector.Selector // nil takes every message
	// Refusal is the answer to a subscription of a session that its protocol has found fault with.
	Refusal           error
	QoS               uint8 // 0 is Direct, and more is Guaranteed
	NoLocal           bool
	RetainAsPublished bool
	RetainHandling    RetainHandling
	ID                uint32 // MQTT's Subscription Identifier; zero is none
}

// WantsRetained reports whether the subscription gets the retained messages that match.
func (s Subscription) WantsRetained(isNew bool) bool {
	return s.RetainHandling == RetainedAlways || s.RetainHandling == RetainedIfNew && isNew
}

// RetainHandling says when a subscription gets the retained messages. The values are MQTT's.
type RetainHandling uint8

// The ways of handling retained messages.
const (
	RetainedAlways RetainHandling = iota
	RetainedIfNew
	RetainedNever
)

// Consume describes a subscription that is not part of a session.
type Consume struct {
	Subscription
	// Durable names a backlog that outlives the connection. Nil is one that ends with it. On a
	// shared group it names a membership that lasts, and on a queue it is nil.
	Durable *DurableName
	// Exclusive asks for all messages of a queue or group, for as long as no earlier consumer that
	// asked for that is there.
	Exclusive bool
	// Browse shows what waits in a queue without taking it, and then sends KindBrowsed.
	Browse bool
	Ack    AckMode
	// Window and WindowBytes bound the unacknowledged deliveries. Zero bytes is no bound.
	Window      int
	WindowBytes int64
}

// AckMode says how a consumer settles its deliveries.
type AckMode uint8

const (
	// AckIndividual settles each delivery by itself.
	AckIndividual AckMode = iota
	// AckCumulative settles a delivery together with all earlier ones.
	AckCumulative
	// AckAuto settles each delivery as the connection takes it.
	AckAuto
)

// DurableName identifies a durable subscription: by a client id and a name, or else by a user,
// a name and a filter.
type DurableName struct {
	ClientID, User, Name, Filter string
}

// Parting says how a connection ends.
type Parting struct {
	// Cause comes back in the KindEnd event. Nil is an orderly end.
	Cause       error
	DiscardWill bool
	// ExpirySeconds, if set, replaces the session's expiry interval.
	ExpirySeconds *uint32
}
