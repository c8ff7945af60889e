package configs

import (
	"slices"
	"time"

	"pontoon/configs/internal/schema"
)

// Overrides replace what a sender asked for. Each holds only if its Has field is set.
type Overrides struct {
	Persistent bool `koanf:"persistent"`
	Priority   int  `koanf:"priority" max:"9"`
	// TTL is zero for a message that never expires.
	TTL   time.Duration `koanf:"ttl" step:"1ms"`
	Delay time.Duration `koanf:"delay" max:"365d" step:"1ms"`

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

var activities = []string{"production", "insertion", "consumption"}

// ParsePause returns the activity that a word names, or none.
func ParsePause(word string) Pauses {
	if i := slices.Index(activities, word); i >= 0 {
		return 1 << i
	}
	return 0
}

// Words returns the activities as a file writes them.
func (p Pauses) Words() []string {
	words := []string{}
	for i, word := range activities {
		if p&(1<<i) != 0 {
			words = append(words, word)
		}
	}
	return words
}

// Paused returns the activities that any entry pauses, itself or by its template.
func (c *Config) Paused() (all Pauses) {
	for _, e := range slices.Concat(c.topicEntries(), c.queueEntries()) {
		value, _ := e.lookup(keyPaused)
		paused, _ := value.(Pauses)
		all |= paused
	}
	return all
}

// Thresholds slow producers down from when a backlog is over a high mark until it is at both low ones.
// A high mark of zero is none.
type Thresholds struct {
	MessagesHigh int  `koanf:"messages_high" min:"1"`
	MessagesLow  int  `koanf:"messages_low"`
	BytesHigh    Size `koanf:"bytes_high" min:"1"`
	BytesLow     Size `koanf:"bytes_low"`
}

// readControls gives the attributes that are written as lists and mappings the types of their fields.
func (c *Config) readControls(report *schema.Report) {
	for key, written := range c.allSettings {
		for attribute, value := range written {
			switch keys, _ := value.(map[string]any); {
			case value == schema.AsParent:
			case attribute == keyOverrides:
				written[attribute] = readOverrides(keys)
			case attribute == keyPaused:
				written[attribute] = readPauses(value)
			case attribute == keySort:
				written[attribute] = readSorting(value, key+"."+keySort, report)
			case attribute == keyThresholds:
				written[attribute] = readThresholds(keys, key+"."+keyThresholds, report)
			}
		}
	}
}

func readPauses(value any) (paused Pauses) {
	words, _ := value.([]string)
	for _, word := range words {
		paused |= ParsePause(word)
	}
	return paused
}

func readOverrides(keys map[string]any) (o Overrides) {
	o.Persistent, o.HasPersistent = keys["persistent"].(bool)
	o.Priority, o.HasPriority = keys["priority"].(int)
	o.TTL, o.HasTTL = keys["ttl"].(time.Duration)
	o.Delay, o.HasDelay = keys["delay"].(time.Duration)
	return o
}

func (o Overrides) written(field *schema.Field) map[string]any {
	keys := map[string]any{}
	put := func(key string, value any, has bool) {
		if has {
			keys[key] = field.Child(key).Written(value)
		}
	}
	put("persistent", o.Persistent, o.HasPersistent)
	put("priority", o.Priority, o.HasPriority)
	put("ttl", o.TTL, o.HasTTL)
	put("delay", o.Delay, o.HasDelay)
	return keys
}

func readThresholds(keys map[string]any, key string, report *schema.Report) (t Thresholds) {
	t.MessagesHigh, t.MessagesLow = readMarks[int](keys, "messages", key, report)
	t.BytesHigh, t.BytesLow = readMarks[Size](keys, "bytes", key, report)
	return t
}

func readMarks[T int | Size](keys map[string]any, unit, key string, report *schema.Report) (high, low T) {
	highKey, lowKey := unit+"_high", unit+"_low"
	high, hasHigh := keys[highKey].(T)
	low, hasLow := keys[lowKey].(T)
	switch {
	case !hasLow:
		low = high / 2
	case report.Failed(key + "." + highKey):
	case !hasHigh:
		blame(report, key+"."+lowKey, "has no effect without %s; add that, or remove this", highKey)
	case low > high:
		blame(report, key+"."+lowKey, "is over %s; lower it, or remove it for half of that", highKey)
	}
	return high, low
}

func (t Thresholds) written(field *schema.Field) map[string]any {
	keys := map[string]any{}
	if t.MessagesHigh > 0 {
		keys["messages_high"], keys["messages_low"] = t.MessagesHigh, t.MessagesLow
	}
	if size := field.Child("bytes_high"); t.BytesHigh > 0 {
		keys["bytes_high"], keys["bytes_low"] = size.Written(t.BytesHigh), size.Written(t.BytesLow)
	}
	return keys
}
