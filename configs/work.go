package configs

import (
	"slices"

	"pontoon/configs/internal/schema"
	"pontoon/internal/topic"
)

const singleMessage = "single_message"

// errorDestinations returns what each destination of failed messages is to a reader, by its neutral name.
// Such a one cannot wait for whole units of work: the parts of an incomplete unit end up there.
func (c *Config) errorDestinations() map[string]string {
	roles := map[string]string{}
	for _, written := range c.allSettings {
		if name, _ := written[keyErrorDestination].(string); name != "" && name != schema.AsParent {
			roles[name] = "an error destination"
		}
	}
	if c.hasDeadLetterQueue() {
		roles[topic.QueuePrefix+c.DeadLetter.Queue] = "the dead-letter queue"
	}
	return roles
}

func (c *Config) checkUnitsOfWork(report *schema.Report) {
	roles := c.errorDestinations()
	for _, e := range slices.Concat(c.topicEntries(), c.queueEntries()) {
		if role := roles[e.neutralName()]; role != "" && e.own[keyUnitOfWork] == singleMessage {
			blame(report, e.keyOf(keyUnitOfWork), "%s is %s, which must take the parts of incomplete units; remove this", schema.Quote(e.name), role)
		}
	}
}

// compileUnjoined returns nil if nothing could inherit single_message, which spares each look-up a search.
func (c *Config) compileUnjoined() map[string]settings {
	joins := false
	for _, written := range c.allSettings {
		joins = joins || written[keyUnitOfWork] == singleMessage
	}
	if !joins {
		return nil
	}
	unjoined := map[string]settings{}
	for name := range c.errorDestinations() {
		unjoined[name] = settings{{attributeSchema.Child(keyUnitOfWork), defaultAttributes.UnitOfWork, defaultSource}}
	}
	return unjoined
}
