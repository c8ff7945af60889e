package configs

import (
	"pontoon/configs/internal/schema"
	"pontoon/deadletter"
	"pontoon/internal/topic"
)

func reasonNames() []string {
	var names []string
	for _, reason := range deadletter.Reasons() {
		names = append(names, string(reason))
	}
	return names
}

func (c *Config) hasDeadLetterQueue() bool {
	return c.DeadLetter.Enabled && c.Store.Enabled
}

func (c *Config) checkDeadLetterRules(report *schema.Report) {
	for i, rule := range c.DeadLetter.Rules {
		key := entryKey("dead_letter.rules", i)
		if report.Failed(key + ".action") {
			continue
		}
		onlyFor := func(option, actions string, applies bool) {
			if _, written := report.Origin(key + "." + option); written && !applies && !report.Failed(key+"."+option) {
				blame(report, key+"."+option, "applies only to %s, and the action is %s; remove it", actions, rule.Action)
			}
		}
		retry, forward := rule.Action == "retry", rule.Action == "forward"
		onlyFor("attempts", "retry", retry)
		onlyFor("every", "retry and forward", retry || forward)
		onlyFor("to", "forward", forward)
		switch {
		case !forward || report.Failed(key+".to"):
		case rule.To == "":
			blame(report, key+".action", "forward needs a destination; add one such as to: /queue/late")
		case rule.To == topic.QueuePrefix+c.DeadLetter.Queue && !report.Failed("dead_letter.queue"):
			blame(report, key+".to", "is the dead-letter queue itself; name another destination, or use the action ignore")
		}
	}
}
