package manage

import (
	"errors"
	"time"

	"pontoon/deadletter"
	"pontoon/internal/label"
	"pontoon/internal/message"
)

// Subscription is a subscription, a shared group or a queue. Its totals count from the gateway's start.
type Subscription struct {
	// ID needs no escaping in a URL, and is the header dlq-subscription of its dead letters.
	ID string `json:"id"`
	// Kind is "session" for a filter of an MQTT session, or "subscription", "group", "queue" or "link".
	Kind     string `json:"kind"`
	Name     string `json:"name"`
	ClientID string `json:"client_id"`
	// Filter is the topic filter, or a queue's name as MQTT writes it.
	Filter   string   `json:"filter"`
	Topics   []string `json:"topics,omitempty"` // from which a queue collects
	Selector string   `json:"selector,omitempty"`
	QoS      uint8    `json:"qos"`
	Durable  bool     `json:"durable"`
	Shared   bool     `json:"shared"`
	Declared bool     `json:"declared"` // by the configuration
	Full     bool     `json:"full"`
	// OverThreshold says that its producers are being slowed down.
	OverThreshold bool `json:"over_threshold"`
	Consumers     int  `json:"consumers"`

	Buffered      int64 `json:"buffered"` // with those in flight
	BufferedBytes int64 `json:"buffered_bytes"`
	HighWater     int64 `json:"high_water"`
	InFlight      int64 `json:"in_flight"`

	Published    uint64 `json:"published"`     // that it took
	Rejected     uint64 `json:"rejected"`      // that it had no room for, and that were refused or missed
	Discarded    uint64 `json:"discarded"`     // by discard_old, a purge, or a failure with nowhere to go
	Expired      uint64 `json:"expired"`       // whatever became of them
	DeadLettered uint64 `json:"dead_lettered"` // to the dead-letter queue or an error destination

	MaxMessages         int    `json:"max_messages"`
	MaxBytes            int64  `json:"max_bytes"`
	MaxMessagesBehavior string `json:"max_messages_behavior"`
	// Policy is the messaging policy that allowed it, and is empty where none is configured.
	Policy string `json:"policy"`
	// User is who owns it, or created a group. Revoked says that policies no longer allow it, so it takes nothing.
	User    string `json:"user"`
	Revoked bool   `json:"revoked"`

	// Member is set in a cluster, unless the row is the sum of Parts on several members.
	Member *int `json:"member,omitempty"`
	Parts  int  `json:"parts,omitempty"`
}

// Client is a connection, or an MQTT session that has none.
type Client struct {
	ID       string `json:"id"`
	ClientID string `json:"client_id"`
	// User is empty for an anonymous client, and Policy is the connection policy that admits it.
	User      string `json:"user"`
	Policy    string `json:"policy"`
	Connected bool   `json:"connected"`
	Protocol  string `json:"protocol"`
	Listener  string `json:"listener"`
	Address   string `json:"address"`
	// Since is when it connected, or when the session lost its connection.
	Since         time.Time `json:"since"`
	Durable       bool      `json:"durable"` // it has a session that outlives the connection
	Subscriptions int       `json:"subscriptions"`
	Buffered      int64     `json:"buffered"`
	InFlight      int64     `json:"in_flight"`
	// Member is its home, in a cluster.
	Member *int `json:"member,omitempty"`
}

// Held is a message in a backlog, or a retained one.
type Held struct {
	// ID is that of the dead letter, or else that of the message.
	ID string
	// Message is as a consumer would get it.
	Message *message.Message
	// Topic is where it was published.
	Topic string
	// State is "waiting", "delayed" or "in_flight", and empty for a retained message.
	State      string
	Deliveries int
	// Letter is nil unless it is a dead letter.
	Letter *deadletter.Letter
	// Member is set in a cluster, except for a retained message, which all have.
	Member *int
}

// Selection picks the dead letters that meet all that it sets. The zero value picks all.
type Selection struct {
	// IDs are those of dead letters, or of their messages.
	IDs    []string
	Reason deadletter.Reason
	// Topic is a topic filter, or a queue's name as MQTT writes it.
	Topic string
	// Subscription is the id, name or client id of what missed the message.
	Subscription string
	// Queue is the id or name of a queue to look in, in place of the dead-letter queue.
	Queue string
}

// Replayed is the result of a replay.
type Replayed struct {
	Replayed int `json:"replayed"`
	// Remaining counts the selected dead letters that are still there, and Why counts them by cause.
	Remaining int            `json:"remaining"`
	Why       map[string]int `json:"why,omitempty"`
}

// Explanation is what a publish would do.
type Explanation struct {
	Outcome string `json:"outcome"` // "accepted" or "refused"
	// Reason is the refusal, or what becomes of an accepted message that no subscription gets.
	Reason string `json:"reason,omitempty"`
	// ConnectionPolicy and Policy name the entries that decide for the sender, where there are any.
	ConnectionPolicy string `json:"connection_policy,omitempty"`
	Policy           string `json:"policy,omitempty"`
	// Rule is the one in force for this message, such as "pmsgdlv: alldur".
	Rule          string               `json:"rule"`
	Attributes    map[string]Attribute `json:"attributes"`
	Subscriptions []Fate               `json:"subscriptions"`
}

// Attribute is a setting in force.
type Attribute struct {
	Value any `json:"value"`
	// Source is "default", or the entry and the template that it comes from.
	Source string `json:"source"`
}

// Fate is what would become of one subscription's copy.
type Fate struct {
	Subscription
	// Fate is "delivered", "buffered", "discards_old", "dead_lettered", "missed", "not_selected",
	// "refuses", or "withheld" because another refuses.
	Fate   string `json:"fate"`
	Reason string `json:"reason,omitempty"`
}

// Link is a link to another broker. Its totals count from the gateway's start.
type Link struct {
	Name string `json:"name"`
	// URL is the one in use, or last in use, without its login.
	URL string `json:"url"`
	// State is "connecting" until the first try has ended, and then "connected" or "disconnected".
	State       string    `json:"state"`
	Connected   bool      `json:"connected"`
	Since       time.Time `json:"since"`
	LastError   string    `json:"last_error"`
	LastErrorAt time.Time `json:"last_error_at,omitzero"`

	// Subscription is the id of its backlog, which has Backlog messages, with those InFlight.
	Subscription string `json:"subscription"`
	Backlog      int64  `json:"backlog"`
	InFlight     int64  `json:"in_flight"`
	// Held counts the peer's messages that wait for room here.
	Held int64 `json:"held"`

	Sent     uint64 `json:"sent"`     // that the peer has acknowledged
	Refused  uint64 `json:"refused"`  // tries that the peer refused, and messages that it could not be sent
	Received uint64 `json:"received"` // and acknowledged to the peer
	Looped   uint64 `json:"looped"`   // that were this gateway's own, and were dropped
	Ignored  uint64 `json:"ignored"`  // that no rule wanted

	// Member is set in a cluster. The node that holds it runs the link.
	Member *int `json:"member,omitempty"`
}

// WithBacklog returns the link with what its engine knows of it.
func (l Link) WithBacklog(engine Engine) (Link, error) {
	l.Subscription = label.Link.ID(l.Name)
	backlog, err := engine.Subscription(Ref{ID: l.Subscription})
	if errors.Is(err, ErrNotFound) { // a reload is removing it
		err = nil
	}
	l.Backlog, l.InFlight = backlog.Buffered, backlog.InFlight
	return l, err
}
