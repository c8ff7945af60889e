package configs

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"pontoon/internal/topic"
)

// notInheritedByDeadLetters are the attributes by which a setting meant for all queues would lose,
// move, alter or block dead letters.
var notInheritedByDeadLetters = []string{
	"max_messages_behavior", keyErrorDestination, "strict_order", "expiration_policy", "extract",
	keyOverrides, keyPaused, keySort, keyThresholds, keyQuota, "max_message_size", "max_ttl", "default_unit_of_order",
}

// queueRules are the entries of queues with their templates applied.
type queueRules struct {
	patterns []queuePattern // weakest first
	exact    map[string]exactQueue
	// unjoined has the last word, by neutral name, on the queues and topics that take failed messages.
	unjoined map[string]settings
}

type queuePattern struct {
	filter   string
	settings settings
}

type exactQueue struct {
	// implied follows from the queue's being declared, and gives way to settings.
	implied, settings settings
}

// resolve visits the settings for a queue's name, weakest first.
func (r *queueRules) resolve(name string, withImplied bool, visit func(settings)) {
	for i := range r.patterns {
		if p := &r.patterns[i]; topic.Matches(p.filter, name) {
			visit(p.settings)
		}
	}
	if queue, found := r.exact[name]; found {
		if withImplied {
			visit(queue.implied)
		}
		visit(queue.settings)
	}
}

func (c *Config) compileQueueRules() queueRules {
	rules := queueRules{exact: map[string]exactQueue{}, unjoined: c.compileUnjoined()}
	for i, e := range c.queueEntries() {
		if c.Queues[i].IsPattern() {
			pattern := queuePattern{e.name, e.settings()}
			if pattern.closed() > 0 {
				pattern.settings = append(pattern.settings, e.notes()...)
			}
			rules.patterns = append(rules.patterns, pattern)
		} else {
			rules.exact[e.name] = exactQueue{implied: settings{neverIdle(e.source())}, settings: append(e.settings(), e.notes()...)}
		}
	}
	slices.SortStableFunc(rules.patterns, func(a, b queuePattern) int {
		return cmp.Or(compareNodes(nodeOf(a.filter), nodeOf(b.filter)), cmp.Compare(a.closed(), b.closed()))
	})
	if c.hasDeadLetterQueue() {
		own := rules.exact[c.DeadLetter.Queue].settings.without(keyIdleExpiry)
		rules.exact[c.DeadLetter.Queue] = exactQueue{settings: append(c.DeadLetter.settings(), own...)}
	}
	return rules
}

// closed ranks a/+ above a/+/#.
func (p queuePattern) closed() int {
	if strings.HasSuffix(p.filter, "#") {
		return 0
	}
	return 1
}

func neverIdle(source string) setting {
	return setting{attributeSchema.Child(keyIdleExpiry), time.Duration(0), source}
}

// settings are those of the dead-letter queue, which only an entry of its exact name overrides.
func (d DeadLetter) settings() settings {
	const source = "dead_letter"
	all := settings{
		{attributeSchema.Child("max_messages"), d.MaxMessages, source},
		{attributeSchema.Child("max_bytes"), d.MaxBytes, source},
		neverIdle(source),
	}
	for _, key := range notInheritedByDeadLetters {
		field := attributeSchema.Child(key)
		all = append(all, setting{field, defaultAttributes.valueOf(field), defaultSource})
	}
	return all
}
