package configs

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"pontoon/configs/internal/schema"
	"pontoon/internal/topic"
)

const keyAliases = "aliases"

// HasAliases reports whether Resolve ever changes a name.
func (c *Config) HasAliases() bool { return len(c.aliases) > 0 }

// Resolve returns the topic, queue or shared subscription that a name stands for: itself, unless it is an
// alias. A group that shares an alias of a queue is that queue's consumers.
func (c *Config) Resolve(name string) string {
	if target, isAlias := c.aliases[name]; isAlias {
		return target
	}
	rest, isShared := strings.CutPrefix(name, topic.SharePrefix)
	if !isShared {
		return name
	}
	_, filter, _ := strings.Cut(rest, "/")
	switch target, isAlias := c.aliases[filter]; {
	case !isAlias || topic.IsQueue(filter):
		return name
	case topic.IsQueue(target):
		return target
	default:
		return strings.TrimSuffix(name, filter) + target
	}
}

// parseAlias returns the neutral name of an alias, which is of its entry's kind unless it has a prefix.
func (e entry) parseAlias(text string) (string, error) {
	if strings.TrimSpace(text) == "" {
		return "", errors.New("is empty")
	} else if strings.EqualFold(text, schema.AsParent) {
		return "", errors.New("has no meaning here, since aliases are not inherited")
	}
	if _, isQueue := cutQueue(text); !isQueue && !strings.HasPrefix(text, writtenTopic) && !strings.HasPrefix(text, "/temp-") {
		if e.list == "queues" {
			text = writtenQueue + text
		} else {
			text = writtenTopic + text
		}
	}
	neutral, err := parseDestination(text)
	if err == nil && strings.HasPrefix(neutral, "$") && !topic.IsQueue(neutral) {
		err = errors.New("starts with $, as only the gateway's own topics do")
	}
	return neutral, err
}

// readAliases fills c.aliases. Each stands for a declared name and is none itself, so there are no chains.
func (c *Config) readAliases(report *schema.Report) {
	entries := slices.Concat(c.topicEntries(), c.queueEntries())
	taken := map[string]string{}
	if c.hasDeadLetterQueue() {
		taken[topic.QueuePrefix+c.DeadLetter.Queue] = "the dead-letter queue"
	}
	for _, e := range entries {
		if taken[e.neutralName()] = "the name of " + e.key; e.list == "topics" {
			taken[strings.TrimSuffix(e.name, "/#")] = "the name of " + e.key
		}
	}
	aliases := map[string]string{}
	for _, e := range entries {
		key := e.key + "." + keyAliases
		if len(e.aliases) == 0 || e.name == "" {
			continue
		} else if topic.HasWildcard(e.name) {
			blame(report, key, "%s holds a wildcard, and an alias stands for one name; give that an entry of its own", schema.Quote(e.name))
			continue
		}
		for _, text := range e.aliases {
			alias, err := e.parseAlias(text)
			if err == nil && taken[alias] != "" {
				err = fmt.Errorf("is already %s", taken[alias])
			}
			if err != nil {
				blame(report, key, "%s %v", schema.Quote(text), err)
				continue
			}
			aliases[alias], taken[alias] = e.neutralName(), "an alias of "+e.key
		}
	}
	if len(aliases) > 0 {
		c.aliases = aliases
	}
}

// resolveAliases puts real names where the file has aliases, so that all later checks see through them.
func (c *Config) resolveAliases(report *schema.Report) {
	if !c.HasAliases() {
		return
	}
	for _, written := range c.allSettings {
		if name, isSet := written[keyErrorDestination].(string); isSet {
			written[keyErrorDestination] = c.Resolve(name)
		}
	}
	for i := range c.DeadLetter.Rules {
		rule := &c.DeadLetter.Rules[i]
		rule.To, rule.Match.Topic = c.Resolve(rule.To), c.Resolve(rule.Match.Topic)
	}
	for i, q := range c.Queues {
		var filters []string
		for _, filter := range q.Topics {
			if filter = c.resolveTopic(entryKey("queues", i)+".topics", filter, report); !slices.Contains(filters, filter) {
				filters = append(filters, filter)
			}
		}
		c.Queues[i].Topics = filters
	}
	for i, s := range c.Subscriptions {
		c.Subscriptions[i].Topic = c.resolveTopic(entryKey("subscriptions", i)+".topic", s.Topic, report)
	}
	for i, p := range c.Policies.Messaging { // which see only real names, so that an alias is no way round one
		c.refuseAlias(entryKey(keyMessaging, i)+".topic", p.Topic, report)
		c.refuseAlias(entryKey(keyMessaging, i)+".queue", topic.QueuePrefix+p.Queue, report)
	}
}

func (c *Config) resolveTopic(key, filter string, report *schema.Report) string {
	target := c.Resolve(filter)
	if target != filter && topic.IsQueue(target) {
		blame(report, key, "%s is an alias of %s, and a topic is needed here", schema.Quote(filter), schema.Quote(formatErrorDestination(target)))
		return filter
	}
	return target
}

func (c *Config) refuseAlias(key, neutral string, report *schema.Report) {
	if target, isAlias := c.aliases[neutral]; isAlias {
		blame(report, key, "is an alias of %s; use the real name here", schema.Quote(formatErrorDestination(target)))
	}
}

func (c *Config) explainAliases(name string) Setting {
	if c.HasAliases() {
		for _, e := range slices.Concat(c.topicEntries(), c.queueEntries()) {
			if len(e.aliases) > 0 && e.neutralName() == name {
				return Setting{Key: keyAliases, Value: e.aliases, Source: e.source()}
			}
		}
	}
	return Setting{Key: keyAliases, Value: []string{}, Source: defaultSource}
}
