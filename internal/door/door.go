// Package door is the one interface between the protocol servers and the engine: a connection
// attaches, submits batches of requests, and takes batches of events.
package door

import (
	"pontoon/internal/budget"
	"pontoon/internal/message"
	"pontoon/internal/policy"
)

// Engine admits connections.
type Engine interface {
	// Attach admits a connection, or returns a *Refusal. The first event is the reply to OpAttach.
	Attach(Hello, Watcher) (Attachment, Welcome, error)
}

// BatchBytes returns about the most that a Take gives a connection. It is so little that a ping never
// waits long, and less while stalled writers make memory short.
func BatchBytes(account *budget.Account) int64 {
	if account != nil && (account.IsTight(budget.Writes) || account.IsTight(budget.Deliveries)) {
		return budget.SmallBytes / 2
	}
	return MaxBatchBytes
}

// MaxBatchBytes is the largest result of BatchBytes. A batch goes beyond it by its last event.
const MaxBatchBytes = 256 << 10

// Attachment is one generation of a client. Once it has ended, by its own OpDetach or by a
// takeover, its requests are ignored, so a late ACK or close cannot harm its successor.
type Attachment interface {
	// Submit carries out requests in order, without waiting for the disk. It returns those that it has not
	// taken. If pause is not nil, the caller must wait until it is closed and then call
	// again, with the rest or with nothing.
	Submit([]Request) (rest []Request, pause <-chan struct{})
	// WaitsForClients reports whether a pause lasts until some client reads or acknowledges, which may
	// be any time, and not just until the store has committed.
	WaitsForClients(pause <-chan struct{}) bool
	// Take appends events that are ready to go out. It never waits for memory. One goroutine at a time
	// may call it.
	Take([]Event) []Event
}

// Watcher is told about an attachment. Its methods must not block or call the engine.
type Watcher interface {
	// Wake says that Take may have events. It need not be called again until a Take has returned none.
	Wake()
	// Ending says that the attachment has ended, and that the last event will be KindEnd.
	Ending()
}

// Hello describes a connection.
type Hello struct {
	ClientID string
	// Client is whom policies are applied to. Nil is an anonymous one with only the client id.
	Client *policy.Client
	// Protocol, such as "MQTT 3.1.1", Listener and Address are shown to operators.
	Protocol, Listener, Address string
	// Token is in the name of each of the connection's temporary destinations, and nobody else's.
	// It is empty if the connection can have none.
	Token string
	// Link names the link that the connection works for, to which no policy applies. With a Session, of
	// which only Window counts, it gets what is to go out. Without, it publishes what comes in.
	Link string
	// Guest is set if the connection has its home on another member, and comes for a queue, group or
	// durable subscription of this one.
	Guest *Guest
	// Peer is set if the connection carries messages between two members. Nothing else counts then.
	Peer *Peer
	// Session is set for a client whose subscriptions share one backlog, as in MQTT.
	Session *Session
	// AttachesSender asks for the user's name on each message, where a destination supports that.
	AttachesSender bool
	// StopOnRefusal ends the attachment at the first refused publish, for a protocol that has no
	// other way to say no.
	StopOnRefusal bool
	// DeadLettersRefusals accepts, as a dead letter, a publish that would be refused on every try.
	DeadLettersRefusals bool
	MaxDirectBytes      int64
	// Account is the connection's, if it has one. Take reserves room on it for the messages that it
	// reads back, and the caller releases that.
	Account *budget.Account
}

// Guest is what a connection's home has given it to show to other members.
type Guest struct {
	// Session is the id of its durable session at home, or zero for none.
	Session uint64
	// Generation rises with each connection, so that one that was taken over cannot oust its successor.
	Generation uint64
}

// Peer is one end of the way from a member's outbox to another member.
type Peer struct {
	// Member is the one at the other end.
	Member int
	// Takes says that the connection gets the outbox for that member, and acknowledges cumulatively by
	// Event.Tag. Without, it publishes what comes from there, each with that Tag.
	Takes bool
}

// Session is an MQTT client's wish for its session.
type Session struct {
	CleanStart    bool
	ExpirySeconds uint32
	// ExpiryIsFixed says that the client cannot be told that its session will not last.
	ExpiryIsFixed bool
	Window        int // the most deliveries that may await acknowledgement
	Will          *Will
}

// Will is a message to publish when a session's connection is lost.
type Will struct {
	Message      *message.Message
	DelaySeconds uint32
	LifetimeMs   int64 // counted from its publication; zero is for ever
}

// Welcome is what the engine granted.
type Welcome struct {
	SessionPresent bool
	ExpirySeconds  uint32
	// Incarnation is that of the ids of all messages that the connection will get.
	Incarnation uint32
	// Token takes the place of the one in Hello. In a cluster it also tells the member.
	Token string
	// Guest is for its Hello to other members, and Elsewhere has those on which its session is a guest.
	Guest     Guest
	Elsewhere []int
	// LinkSecret seals a link's reply addresses, and ExpectsReplies says that it has had OpExpectReplies.
	LinkSecret     string
	ExpectsReplies bool
}

// Tag names a delivery to its consumer: the packet id in a session, else the message's serial.
type Tag uint64

// ConsumerID names one of a connection's consumers. The connection chooses it, and a session's
// consumer is 0.
type ConsumerID uint32

// TransactionID names one of a connection's transactions. The connection chooses it, and 0 is none.
type TransactionID uint32

// PacketID is an MQTT packet identifier.
type PacketID uint16

// MaxLinkPacketID is the highest that a link's deliveries have. It has the rest for its own packets.
const MaxLinkPacketID PacketID = 64000
