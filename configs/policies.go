package configs

import "time"

// Policies say what clients may do. A list that is nil allows everything. In any other, even an
// empty one, the first entry that fits decides, and no entry means no.
type Policies struct {
	Connection []ConnectionPolicy `koanf:"connection"`
	Messaging  []MessagingPolicy  `koanf:"messaging"`
}

// Match picks the clients that fit each field that it sets. A field fits if one of its patterns does.
// A pattern may hold * and the variables ${UserID}, ${GroupID}, ${ClientID} and ${CommonName}.
type Match struct {
	User       []string `koanf:"user"`
	Group      []string `koanf:"group"`
	ClientID   []string `koanf:"client_id"`
	CommonName []string `koanf:"common_name"`
	// Address also takes a network, such as 10.0.0.0/8.
	Address  []string `koanf:"address"`
	Protocol []string `koanf:"protocol"`
	Listener []string `koanf:"listener"`
}

// ConnectionPolicy lets clients connect.
type ConnectionPolicy struct {
	Name            string `koanf:"name" check:"text"`
	Match           Match  `koanf:"match"`
	AllowDurable    bool   `koanf:"allow_durable" default:"true"`
	AllowPersistent bool   `koanf:"allow_persistent" default:"true"`
	// MaxMessageRate and MaxByteRate are what one client may publish in a second. Zero is no limit.
	MaxMessageRate int  `koanf:"max_message_rate" default:"unlimited" word:"unlimited=0" min:"1"`
	MaxByteRate    Size `koanf:"max_byte_rate" default:"unlimited" word:"unlimited=0" min:"1"`
}

// MessagingPolicy says what clients may do with the names that it covers.
type MessagingPolicy struct {
	Name  string `koanf:"name" check:"text"`
	Match Match  `koanf:"match"`
	// Exactly one of these is set. Topic is a filter. Queue, which has no prefix, and Subscription, the
	// name of a shared group, are filters too, or else hold *. Each may hold the variables of Match.
	Topic        string `koanf:"topic"`
	Queue        string `koanf:"queue"`
	Subscription string `koanf:"subscription"`
	// Allow has publish and subscribe for a topic; send, receive and browse for a queue; control and
	// receive for a subscription.
	Allow []string `koanf:"allow"`
	// MaxTTL caps the life of what is published or sent. Zero is no limit.
	MaxTTL time.Duration `koanf:"max_ttl" default:"0s"`
	// Settings is as in Topic, for the backlogs of the subscriptions that the policy allows.
	Settings map[string]any `koanf:",remain"`
}

// Apply returns the attributes of a backlog, with those that the policy sets.
func (p *MessagingPolicy) Apply(attributes Attributes) Attributes {
	entry{own: p.Settings}.settings().apply(&attributes)
	return attributes
}
