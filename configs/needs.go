package configs

import (
	"slices"

	"pontoon/configs/internal/schema"
)

// need is a setting that depends on the store, and perhaps on the dead-letter queue.
type need struct {
	key             string
	deadLetterQueue bool
	subject         string // what a message calls the setting
	instead         string // what to do if the other is to stay off
}

// checkNeeds refuses the settings that depend on something that is switched off.
func (c *Config) checkNeeds(report *schema.Report) {
	blamed := map[string]bool{} // many entries can share a template
	for _, n := range c.needs() {
		switch {
		case blamed[n.key] || report.Failed(n.key):
		case !c.Store.Enabled:
			blame(report, n.key, "%s needs the store, but store.enabled is false; enable it, or %s", n.subject, n.instead)
		case n.deadLetterQueue && !c.DeadLetter.Enabled:
			blame(report, n.key, "%s needs the dead-letter queue, but dead_letter.enabled is false; enable it, or %s", n.subject, n.instead)
		}
		blamed[n.key] = true
	}
}

func (c *Config) needs() []need {
	var needs []need
	if len(c.Queues) > 0 {
		needs = append(needs, need{"queues", false, "a queue", "remove queues"})
	}
	if len(c.Links) > 0 {
		needs = append(needs, need{"links", false, "a link", "remove links"})
	}
	if len(c.Subscriptions) > 0 {
		needs = append(needs, need{"subscriptions", false, "a durable subscription", "remove subscriptions"})
	}
	if len(c.DeadLetter.Rules) > 0 {
		needs = append(needs, need{"dead_letter.rules", true, "a rule", "remove the rules"})
	}
	for i, l := range c.Listeners {
		if l.OnPermanentRefusal == "dead_letter" {
			needs = append(needs, need{entryKey("listeners", i) + ".on_permanent_refusal", true, "dead_letter", "use close"})
		}
	}
	for _, e := range slices.Concat(c.topicEntries(), c.queueEntries()) {
		if value, _ := e.lookup(keyNoSubscribers); value == "dead_letter" {
			needs = append(needs, need{e.keyOf(keyNoSubscribers), true, "dead_letter", "use accept or refuse"})
		}
		if value, _ := e.lookup(keyUnitOfWork); value == singleMessage {
			needs = append(needs, need{e.keyOf(keyUnitOfWork), false, singleMessage, "use pass_through"})
		}
		value, _ := e.lookup(keyOverrides)
		if overrides, _ := value.(Overrides); overrides.Persistent {
			needs = append(needs, need{e.keyOf(keyOverrides) + ".persistent", false, "a persistent message", "remove this"})
		}
		if value, _ := e.lookup(keyErrorDestination); value != nil && value != "" {
			needs = append(needs, need{e.keyOf(keyErrorDestination), false, "an error destination", "remove this"})
		}
	}
	for i, p := range c.Policies.Messaging {
		if value := p.Settings[keyErrorDestination]; value != nil && value != "" && value != schema.AsParent {
			needs = append(needs, need{entryKey(keyMessaging, i) + "." + keyErrorDestination, false, "an error destination", "remove this"})
		}
	}
	return needs
}
