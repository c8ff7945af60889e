package configs

import "time"

// Policies say what clients may do. A list that is nil allows everything. In any other, even an
// empty one, the first entry that fits decides, and no entry means no.
type Policies struct {
	Connection []ConnectionPolicy `koanf:"connection" empty:"add an entry, write [] to admit nobody, or remove the key to admit everyone"`
	Messaging  []MessagingPolicy  `koanf:"messaging" empty:"add an entry, write [] to deny everything, or remove the key to allow everything"`
}

// Match picks the clients that fit each field that it sets. A field fits if one of its patterns does.
// A pattern may hold * and the variables ${UserID}, ${GroupID}, ${ClientID} and ${CommonName}.
type Match struct {
	User       []string `koanf:"user" check:"pattern" variables:"true" empty:"give a value, or remove the key to match any"`
	Group      []string `koanf:"group" check:"pattern" variables:"true" empty:"give a value, or remove the key to match any"`
	ClientID   []string `koanf:"client_id" check:"pattern" variables:"true" empty:"give a value, or remove the key to match any"`
	CommonName []string `koanf:"common_name" check:"pattern" variables:"true" empty:"give a value, or remove the key to match any"`
	// Address also takes a network, such as 10.0.0.0/8.
	Address  []string `koanf:"address" check:"address pattern" variables:"true" empty:"give a value, or remove the key to match any"`
	Protocol []string `koanf:"protocol" enum:"mqtt,stomp,*" empty:"give a value, or remove the key to match any"`
	Listener []string `koanf:"listener" check:"pattern" variables:"true" empty:"give a value, or remove the key to match any"`
}

// ConnectionPolicy lets clients connect.
type ConnectionPolicy struct {
	Name            string `koanf:"name" check:"text"`
	Match           Match  `koanf:"match" empty:"say whom the entry is for, or remove the key if it is for everyone"`
	AllowDurable    bool   `koanf:"allow_durable" default:"true"`
	AllowPersistent bool   `koanf:"allow_persistent" default:"true"`
	// MaxMessageRate and MaxByteRate are what one client may publish in a second. Zero is no limit.
	MaxMessageRate int  `koanf:"max_message_rate" default:"unlimited" word:"unlimited=0" min:"1"`
	MaxByteRate    Size `koanf:"max_byte_rate" default:"unlimited" word:"unlimited=0" min:"1"`
}

// MessagingPolicy says what clients may do with the names that it covers.
type MessagingPolicy struct {
	Name  string `koanf:"name" check:"text"`
	Match Match  `koanf:"match" empty:"say whom the entry is for, or remove the key if it is for everyone"`
	// Exactly one of these is set. Topic is a filter. Queue, which has no prefix, and Subscription, the
	// name of a shared group, are filters too, or else hold *. Each may hold the variables of Match.
	Topic        string `koanf:"topic" check:"policy topic" variables:"true"`
	Queue        string `koanf:"queue" check:"policy queue" variables:"true"`
	Subscription string `koanf:"subscription" check:"policy group" variables:"true"`
	// Allow has publish and subscribe for a topic; send, receive and browse for a queue; control and
	// receive for a subscription.
	Allow []string `koanf:"allow" required:"true" enum:"publish,subscribe,send,receive,browse,control"`
	// MaxTTL caps the life of what is published or sent. Zero is no limit.
	MaxTTL time.Duration `koanf:"max_ttl" default:"0s"`
	// Settings is as in Topic, for the backlogs of the subscriptions that the policy allows.
	Settings map[string]any `koanf:",remain" only:"max_messages,max_bytes,max_messages_behavior,redelivery_limit,redelivery_delay,expiration_policy,error_destination,sort,thresholds"`
}

// Apply returns the attributes of a backlog, with those that the policy sets.
func (p *MessagingPolicy) Apply(attributes Attributes) Attributes {
	entry{own: p.Settings}.settings().apply(&attributes)
	return attributes
}
