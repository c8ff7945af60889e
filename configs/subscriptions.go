package configs

import (
	"errors"
	"fmt"
	"strings"

	"pontoon/configs/internal/schema"
	"pontoon/internal/selector"
	"pontoon/internal/topic"
)

// checkIdentifier guards a name that both protocols must be able to carry. An empty one, which a
// reference can give, would quietly change the kind of a subscription or widen a rule.
func checkIdentifier(text string) error {
	if text == "" {
		return errors.New("is empty; give a value or remove the key")
	}
	if len(text) > topic.MaxBytes {
		return fmt.Errorf("is longer than %d bytes", topic.MaxBytes)
	}
	return checkText(text)
}

func checkSubscribed(filter string) error {
	if _, isQueue := cutQueue(filter); isQueue {
		return errors.New("names a queue, which keeps its messages without a subscription; declare it under queues")
	}
	if !topic.IsShared(filter) {
		return checkCollected(filter)
	}
	if _, _, err := topic.SplitShared(filter); err != nil {
		return fmt.Errorf("is not a shared group: %w", err)
	}
	return nil
}

func (c *Config) checkSubscriptions(report *schema.Report) {
	keys := map[Subscription]string{}
	for i, s := range c.Subscriptions {
		key := entryKey("subscriptions", i)
		c.checkSelector(s.Selector, key+".selector", report)
		if report.Failed(key+".topic", key+".client_id", key+".name") || !s.checkForm(key, report) {
			continue
		}
		if first, repeated := keys[s.identity()]; repeated {
			blame(report, key, "is the same subscription as %s; remove one of them", first)
		} else {
			keys[s.identity()] = key
		}
	}
}

// identity keeps the fields by which the gateway knows a subscription.
func (s Subscription) identity() Subscription {
	if s.Name != "" {
		return Subscription{ClientID: s.ClientID, Name: s.Name}
	}
	return Subscription{ClientID: s.ClientID, Topic: s.Topic}
}

// checkForm reports whether the entry is one of the three kinds.
func (s Subscription) checkForm(key string, report *schema.Report) bool {
	const ownerless = "a shared group belongs to no one client; remove client_id and name, or $share and the group from topic"
	shared := topic.IsShared(s.Topic)
	switch {
	case shared && s.ClientID != "":
		blame(report, key+".client_id", ownerless)
	case shared && s.Name != "":
		blame(report, key+".name", ownerless)
	case !shared && s.ClientID == "":
		blame(report, key, "needs client_id (and name, for STOMP), unless its topic is $share/GROUP/FILTER")
	default:
		if _, written := report.Origin(key + ".qos"); written && (shared || s.Name != "") && !report.Failed(key+".qos") {
			blame(report, key+".qos", "applies only to an MQTT session, which has client_id and no name; remove it")
		}
		return true
	}
	return false
}

func (c *Config) checkSelector(text, key string, report *schema.Report) {
	if text == "" {
		return
	}
	limits := selector.Limits{MaxBytes: int(c.Limits.MaxSelectorLength), MaxDepth: c.Limits.MaxSelectorDepth}
	if _, err := selector.Parse(text, limits); err != nil {
		blame(report, key, "%s", strings.TrimPrefix(err.Error(), "selector: ")) // the key says so
	}
}
