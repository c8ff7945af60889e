// Package dialect says how each of a STOMP listener's dialects differs from the standard one. Other
// code asks for a trait, and never for a dialect's name.
package dialect

// Traits are a dialect's departures from the standard, which has none.
type Traits struct {
	// Number tells apart the encodings that are kept with a message.
	Number uint8
	// ServerPrefix comes before the gateway's own name in CONNECTED.
	ServerPrefix string

	// Dots says that "." and "/" swap places in names, and that "*" is one level.
	Dots bool
	// Rest is another way to write the wildcard "#", if there is one.
	Rest string
	// Exchanges says that RabbitMQ's long prefixes are known.
	Exchanges bool

	// LengthMeansBytes says that clients take any frame with content-length for a BytesMessage.
	LengthMeansBytes bool
	// Labels says that the header transformation has the JMS type of every body.
	Labels bool
	// NumericPriority says that clients fail on a priority that is not a number.
	NumericPriority bool
	// OwnMessageIDs says that a requester looks for its own message-id in the reply.
	OwnMessageIDs bool

	// EscapedConnect says that the values in CONNECT are escaped like those of any other frame.
	EscapedConnect bool
	// BareColons says that clients do not undo escapes in the headers that stand for JMS's own.
	BareColons bool

	// DurableByID says that a durable subscription is named after its id, which may start with the
	// client id and a colon, and that persistent:true asks for one.
	DurableByID bool
	// LocalRollback says that after an ABORT a client gives its application the same messages again.
	LocalRollback bool
	// SeveralSockets says that a client may name a temporary destination on one connection and
	// consume from it on another, and always subscribes by itself.
	SeveralSockets bool
}

var (
	standard = Traits{}
	activeMQ = Traits{Number: 1, Dots: true, Rest: ">", LengthMeansBytes: true}
	rabbitMQ = Traits{Number: 2, Dots: true, Exchanges: true}
	stompJMS = Traits{
		Number: 3,
		// The client has durable subscriptions only with a server that it takes for ActiveMQ.
		ServerPrefix: "ActiveMQ/5.17.0 ",
		Dots:         true, Rest: ">",
		Labels: true, NumericPriority: true, OwnMessageIDs: true,
		EscapedConnect: true, BareColons: true,
		DurableByID: true, LocalRollback: true, SeveralSockets: true,
	}
	unknown = Traits{Number: 4, Dots: true}
)

// Of returns a dialect's traits, which nobody may change.
func Of(name string) *Traits {
	switch name {
	case "standard":
		return &standard
	case "activemq":
		return &activeMQ
	case "rabbitmq":
		return &rabbitMQ
	case "stompjms":
		return &stompJMS
	}
	return &unknown
}
