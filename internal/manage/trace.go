package manage

import "time"

// The limits of a trace on each member. A row is an event, or one fate in it.
const (
	MaxTraces          = 8
	TraceRowsPerSecond = 1000
	TraceBurstRows     = 10_000
	MaxTracedFates     = 100
	MaxTracedBodyBytes = 256
)

// TraceQuery picks the messages to follow.
type TraceQuery struct {
	// Filter is a topic filter or a queue, as MQTT writes it. Its wildcards match queues too, and a queue
	// stands also for the messages that it collects from topics.
	Filter string
	// ClientID, unless it is empty, is that of the publisher.
	ClientID string
}

// TraceEvent has one of Message, Step and Gap.
type TraceEvent struct {
	Time time.Time
	// Member is set in a cluster.
	Member  *int
	Message *TracedMessage
	Step    *TracedStep
	Gap     *TraceGap
}

// TracedMessage is a publish, and what was decided for it.
type TracedMessage struct {
	// ID is empty if it was refused before it had one.
	ID, Topic string
	// Protocol is "mqtt", "stomp" or "link", and Listener is then the link's name. Both are empty for what the gateway
	// publishes, such as a will, and for a message that has Crossed from another member, which has told of it too.
	Publisher, User, Protocol, Listener string
	Crossed                             bool
	Guaranteed, Persistent, Retain      bool
	// Body is the start of one that has Size bytes.
	Body []byte
	Size int
	// Outcome, Reason and the fates are as in an Explanation. Fates has the unusual ones first, and leaves MoreFates out.
	Outcome, Reason string
	Fates           []TracedFate
	MoreFates       int
}

// TracedFate is what became of one subscription's copy.
type TracedFate struct {
	// ID, Kind, Name and ClientID are those of the Subscription.
	ID       string `json:"id"`
	Kind     string `json:"kind"`
	Name     string `json:"name"`
	ClientID string `json:"client_id"`
	Fate     string `json:"fate"`
	Reason   string `json:"reason,omitempty"`
}

// TracedStep is what has happened since to a copy that went into a backlog.
type TracedStep struct {
	MessageID, Topic string
	// Fate is "delivered", "acknowledged", "nacked", "expired", "discarded", "dead_lettered" or "replayed". ClientID is
	// the consumer's, if the step has one.
	TracedFate
}

// TraceGap says that the trace is not complete.
type TraceGap struct {
	// Skipped counts the events that were beyond the limits. It is zero if their number is unknown.
	Skipped uint64
	Reason  string
}
