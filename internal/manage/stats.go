package manage

import "time"

// Scope says which members' statistics are wanted.
type Scope bool

// A node's metrics have its own members, so that a sum over nodes counts each once.
const (
	WholeCluster Scope = false
	ThisNode     Scope = true
)

// Stats is what one member holds, and what it has counted since it Started.
type Stats struct {
	Member  int
	Started time.Time
	Holdings
	Traffic []Traffic
	Flows   []Flow
	// Refused counts requests by cause, and DeadLettered messages by reason. Both have every key, even at zero.
	Refused, DeadLettered map[string]uint64
	Losses
	Commits Commits
	// Troubles has the worst first, and at most MaxTroubles. TroubleCounts counts all that are known, by problem.
	Troubles      []Trouble
	TroubleCounts map[string]int
}

// Holdings are a member's gauges.
type Holdings struct {
	// Backlog counts the messages of subscriptions and queues, with those in flight and the dead letters.
	Backlog, BacklogBytes int64
	// Outbox counts those that wait for other members, and are not in Backlog.
	Outbox      int64
	DeadLetters int64
	// Sessions are MQTT's. Subscriptions counts queues and groups too. Every member has all Retained values.
	Sessions, Subscriptions, Retained int64
	// Publishes are refused when StoreBytes reaches StoreLimitBytes, which is zero without a store.
	StoreBytes, StoreLimitBytes int64
	// MemoryBytes is what counts against MemoryLimitBytes. Both are the node's, and so the same for its members.
	MemoryBytes, MemoryLimitBytes int64
}

// Losses count the copies that did not reach their subscriber at the first try.
type Losses struct {
	// Missed had no room, and Discarded were dropped by discard_old, a purge, a rule, a failure with nowhere to go or the
	// end of their subscription.
	Missed, Discarded, Expired, Redelivered uint64
}

// Traffic is that of one listener, or of one link.
type Traffic struct {
	Name string
	// Protocol is "mqtt", "stomp", or "link".
	Protocol string
	// Connections are open now, and Connects counts all there have been.
	Connections int64
	Connects    uint64
	// Received were accepted from clients, and Sent were handed to them.
	Received, Sent Volume
}

// Volume counts messages by class, and the bytes of their bodies.
type Volume struct{ Direct, Guaranteed, Bytes uint64 }

// Station is something that messages pass.
type Station struct {
	// Kind is "listener", "link", "topic", "queue", "group", or "away" for the subscribers that have no connection.
	Kind string `json:"kind"`
	// Name is a topic's first level. It is empty for all those of a kind that came after the first MaxStations.
	Name string `json:"name"`
}

// MaxStations bounds the topics, the queues and the groups that have a station of their own.
const MaxStations = 32

// Flow counts the messages that have gone from one station to another.
type Flow struct {
	From     Station `json:"from"`
	To       Station `json:"to"`
	Messages uint64  `json:"messages"`
}

// CommitBounds are the upper bounds of the buckets in Commits.
var CommitBounds = [...]time.Duration{
	250 * time.Microsecond, 500 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond,
	500 * time.Millisecond, time.Second, 2500 * time.Millisecond, 10 * time.Second,
}

// Commits is a histogram of the time that the journal has taken.
type Commits struct {
	// Buckets are not cumulative. The last has those beyond all CommitBounds.
	Buckets [len(CommitBounds) + 1]uint64
	Time    time.Duration
	Bytes   uint64
}

// MaxTroubles bounds Stats.Troubles.
const MaxTroubles = 50

// The problems of a subscription.
const (
	// Blocking is full, so publishes are refused.
	Blocking = "blocking"
	// DeadLettering, Missing and Discarding are full, and say what becomes of further messages.
	DeadLettering = "dead_lettering"
	Missing       = "missing"
	Discarding    = "discarding"
	// Slowing is over a threshold, and Filling has four fifths of a limit.
	Slowing = "slowing"
	Filling = "filling"
)

// Problems has the worst first.
var Problems = [...]string{Blocking, DeadLettering, Missing, Slowing, Filling, Discarding}

// Trouble is a subscription or queue that needs attention.
type Trouble struct {
	Subscription Subscription
	Problem      string
	// Percent is how much it holds of the limit that it is nearest to.
	Percent int
	// Reason names the limit that it has reached, if any.
	Reason string
}
