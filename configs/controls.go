package configs

import "time"

// Overrides replace what a sender asked for. Each holds only if its Has field is set.
type Overrides struct {
	Persistent bool
	Priority   int
	// TTL is zero for a message that never expires.
	TTL, Delay                                   time.Duration
	HasPersistent, HasPriority, HasTTL, HasDelay bool
}

// Pauses is a set of a destination's activities.
type Pauses uint8

// The activities that can be paused. The values are stored, so they never change.
const (
	Production Pauses = 1 << iota
	Insertion
	Consumption
)

// Words returns the activities as a file writes them.
func (p Pauses) Words() []string {
	words := []string{}
	for i, word := range [...]string{"production", "insertion", "consumption"} {
		if p&(1<<i) != 0 {
			words = append(words, word)
		}
	}
	return words
}

// Sorting orders a backlog by its keys in turn, and then by arrival.
type Sorting struct{ Keys []SortKey }

// SortKey is a property, or one of JMSPriority, JMSTimestamp, JMSExpiration, JMSMessageID,
// JMSCorrelationID and JMSType.
type SortKey struct {
	Key string
	// Type is boolean, byte, short, int, long, float, double or string.
	Type       string
	Descending bool
}

// Thresholds slow producers down from when a backlog is over a high mark until it is at both low ones.
// A high mark of zero is none.
type Thresholds struct {
	MessagesHigh, MessagesLow int
	BytesHigh, BytesLow       Size
}

// Quota is a limit that destinations share. Zero is none.
type Quota struct {
	Name        string `koanf:"name" required:"true" check:"text"`
	MaxMessages int    `koanf:"max_messages" default:"unlimited" word:"unlimited=0" min:"1"`
	MaxBytes    Size   `koanf:"max_bytes" default:"unlimited" word:"unlimited=0" min:"1"`
}

// HasAliases reports whether Resolve ever changes a name.
func (c *Config) HasAliases() bool { return len(c.aliases) > 0 }

// Resolve returns the topic, queue or shared subscription that a name stands for: itself, unless it is an alias.
func (c *Config) Resolve(name string) string {
	if real, isAlias := c.aliases[name]; isAlias {
		return real
	}
	return name
}

// Paused returns the activities that any entry pauses.
func (c *Config) Paused() (all Pauses) {
	for _, t := range c.Topics {
		all |= c.AttributesFor(t.Topic).Paused
	}
	for _, q := range c.Queues {
		all |= c.AttributesFor("$queue/" + q.Name).Paused
	}
	return all
}
