package configs

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"pontoon/configs/internal/schema"
	"pontoon/internal/topic"
)

// IsPattern reports whether the entry creates no queue, but sets attributes for those it matches.
func (q Queue) IsPattern() bool { return topic.HasWildcard(q.Name) }

func checkQueuePattern(name string) error {
	if bare, prefixed := cutQueue(name); prefixed {
		return fmt.Errorf("has a prefix; write only the name, as in %s", schema.Quote(cmp.Or(bare, "orders")))
	}
	return checkQueueFilter(name)
}

func checkQueueName(name string) error {
	if topic.HasWildcard(name) {
		return errors.New("holds a wildcard; name one queue")
	}
	return checkQueuePattern(name)
}

func (c *Config) checkQueues(report *schema.Report) {
	keys := map[string]string{}
	for i, e := range c.queueEntries() {
		if report.Failed(e.key + ".name") {
			continue
		}
		if first, repeated := keys[e.name]; repeated {
			blame(report, e.key+".name", "%s is also the name of %s; merge the two entries", schema.Quote(e.name), first)
		} else {
			keys[e.name] = e.key
		}
		if e.own[keyErrorDestination] == topic.QueuePrefix+e.name {
			blame(report, e.keyOf(keyErrorDestination), "is this queue itself, so a failed message would never leave it; name another, or write none")
		}
		if q := c.Queues[i]; q.IsPattern() && len(q.Topics) > 0 {
			blame(report, e.key+".topics", "%s is a pattern, which creates no queue to collect them; give the queue an entry with its exact name", schema.Quote(e.name))
		} else {
			c.checkIdleExpiry(q, e, report)
		}
	}
}

// checkIdleExpiry refuses an expiry for a queue that must be there when nobody uses it.
func (c *Config) checkIdleExpiry(q Queue, e entry, report *schema.Report) {
	const collects = "a queue that collects from topics must stay, or it would miss messages"
	switch value, own := e.lookup(keyIdleExpiry); {
	case value == nil || value == time.Duration(0):
	case c.hasDeadLetterQueue() && q.Name == c.DeadLetter.Queue:
		if own {
			blame(report, e.keyOf(keyIdleExpiry), "the dead-letter queue always stays; remove this, and see dead_letter.max_age for its messages")
		}
	case len(q.Topics) == 0:
	case own:
		blame(report, e.keyOf(keyIdleExpiry), "%s; remove this or topics", collects)
	default:
		blame(report, e.key+".template", "%s sets idle_expiry, but %s; add idle_expiry: 0s to this entry", schema.Quote(e.template), collects)
	}
}
