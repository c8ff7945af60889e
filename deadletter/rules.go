package deadletter

import (
	"time"

	"pontoon/internal/label"
	"pontoon/internal/topic"
)

// Match picks the letters that meet all that it sets.
type Match struct {
	Reason Reason
	// Topic is a filter for the topic that the message was published to, or for the queue that missed it.
	Topic string
	// Subscription is the id of what missed the message, or its name or client id.
	Subscription string
}

// Matches reports whether m picks the letter of a message that was published to a topic.
func (m Match) Matches(l *Letter, published string) bool {
	return (m.Reason == "" || m.Reason == l.Reason) &&
		(m.Subscription == "" || label.Names(l.Subscription, m.Subscription)) &&
		(m.Topic == "" || m.Topic == "#" || topic.Matches(m.Topic, published) || l.Queue != "" && topic.Matches(m.Topic, l.Queue))
}

// Action is what a rule does with a letter.
type Action string

const (
	// Retry replays the letter, up to Attempts times.
	Retry Action = "retry"
	// Forward moves the letter to the destination To.
	Forward Action = "forward"
	// Discard drops the letter.
	Discard Action = "discard"
	// Ignore leaves the letter in the dead-letter queue, and keeps later rules from it.
	Ignore Action = "ignore"
)

// Rule is one line of the handler's table.
type Rule struct {
	Match    Match
	Action   Action
	Attempts int
	// Every is the time between retries, and between tries to forward to a destination that is full.
	Every time.Duration
	// To is a topic, or a queue as MQTT names it.
	To string
}

// Choose returns the first rule that matches a letter and is not used up by the retries that its
// message has had, or nil if there is none.
func Choose(rules []Rule, l *Letter, published string, retries int) *Rule {
	for i := range rules {
		rule := &rules[i]
		if !rule.Match.Matches(l, published) {
			continue
		}
		if rule.Action != Retry || retries < rule.Attempts {
			return rule
		}
		retries -= rule.Attempts
	}
	return nil
}
