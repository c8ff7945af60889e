package routing

import (
	"strings"

	"pontoon/internal/door"
	"pontoon/internal/topic"
)

func (e *Engine) openQueue(b *backlog) {
	name := b.Name.Filter
	if name == e.deadLetterName() {
		e.deadLetters.queue, b.sharing.letters = b, map[string]int{}
	}
	if topic.IsTemporary(name) {
		b.sharing.owner = e.tokens[ownerOf(name)]
		if b.sharing.owner.temporaries == nil {
			b.sharing.owner.temporaries = map[string]*backlog{}
		}
		b.sharing.owner.temporaries[name] = b
	}
	e.configureQueue(b)
}

// configureQueue gives a queue what the configuration says: its topics, and its end when it is idle.
func (e *Engine) configureQueue(b *backlog) {
	filters, declared := e.declared.queues[b.Name.Filter]
	if e.ownerElsewhere(b.Name.Filter) != nil { // this part is for failed messages alone
		filters = nil
	}
	for _, filter := range filters {
		collector := e.newSubscription(b, door.Subscription{Filter: filter, QoS: 2})
		collector.notes = b.sharing.main.notes
		e.fileSubscription(collector)
		b.sharing.collectors = append(b.sharing.collectors, collector)
	}
	if b.sharing.declared = declared; !declared {
		e.usage.queues++
	}
	e.watchIdleness(b)
	e.pauseQueue(b)
}

func (e *Engine) unconfigureQueue(b *backlog) {
	for _, collector := range b.sharing.collectors {
		e.unfileSubscription(collector)
	}
	if b.sharing.collectors = nil; !b.sharing.declared {
		e.usage.queues--
	}
}

func (e *Engine) closeQueue(b *backlog) {
	e.unconfigureQueue(b)
	if owner := b.sharing.owner; owner != nil {
		delete(owner.temporaries, b.Name.Filter)
	}
	if b == e.deadLetters.queue {
		e.deadLetters.queue = nil
	}
}

// watchIdleness spares an error queue, so that a consumer always finds it.
func (e *Engine) watchIdleness(b *backlog) {
	e.timers.Stop(b.end)
	if b.sharing.main.settings.IdleExpiry > 0 && len(b.sharing.collectors) == 0 && !e.places.ErrorQueues()[b.Name.Filter] {
		e.endWhenIdle(b)
	}
}

// endWhenIdle drops a queue once it has been empty and without a member for idle_expiry.
func (e *Engine) endWhenIdle(b *backlog) {
	s := b.sharing
	idleMs := max(s.main.settings.IdleExpiry.Milliseconds(), 1)
	b.end = e.timers.At(s.usedAtMs+idleMs, func() {
		if b.messages > 0 || len(s.members) > 0 {
			s.usedAtMs = e.nowMs
		}
		if s.usedAtMs+idleMs <= e.nowMs {
			e.drop(b)
		} else {
			e.endWhenIdle(b)
		}
	})
}

// admitQueue reports why a queue that does not exist cannot be created, beside so many planned ones.
func (e *Engine) admitQueue(name string, planned int) error {
	if err := e.checkQueueStore(name); err != nil {
		return err
	}
	temporary := topic.IsTemporary(name)
	switch _, declared := e.declared.queues[name]; {
	case declared:
	case temporary && len(e.tokens[ownerOf(name)].temporaries)+planned >= e.options.Config.Limits.MaxSubscriptions:
		return door.Refuse(door.Full, "a connection has at most %d temporary queues (limits.max_subscriptions)", e.options.Config.Limits.MaxSubscriptions)
	case !temporary && !e.settingsFor(name).AutoCreate:
		return errNoQueue(name)
	case e.usage.queues+planned >= e.options.Config.Limits.MaxQueues:
		return e.errTooManyQueues()
	}
	return e.admitState(!temporary)
}

func errNoQueue(name string) error {
	return door.Refuse(door.BadTopic, "there is no queue %.200q, and auto_create is false", strings.TrimPrefix(name, topic.QueuePrefix))
}

func (e *Engine) errTooManyQueues() error {
	return door.Refuse(door.Full, "the gateway has its %d queues that were created on first use (limits.max_queues)", e.options.Config.Limits.MaxQueues)
}

// ownerOf returns the token in the name of a temporary destination.
func ownerOf(name string) string {
	token, _, _ := strings.Cut(strings.TrimPrefix(name, topic.TemporaryPrefix), "/")
	return token
}

// isLastingQueue reports whether a name is that of a queue that is stored, as all but temporary ones are.
func isLastingQueue(name string) bool { return topic.IsQueue(name) && !topic.IsTemporary(name) }

// checkQueueStore returns the refusal of a lasting queue on a gateway that has no store.
func (e *Engine) checkQueueStore(name string) error {
	if !e.hasStore() && isLastingQueue(name) {
		return errNeedsStore("a queue")
	}
	return nil
}

// ownsTemporary reports whether a name is that of one of the connection's temporary destinations.
func (c *connection) ownsTemporary(name string) bool {
	return c.token != "" && topic.IsTemporary(name) && ownerOf(name) == c.token
}
