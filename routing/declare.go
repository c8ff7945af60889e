package routing

import (
	"maps"
	"math"
	"slices"

	"pontoon/configs"
	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/selector"
	"pontoon/internal/topic"
)

var errRedeclared = door.Refuse(door.Removed, "the configuration now declares a durable subscription of this connection with other terms")

// declared is what the configuration says must exist. Whatever deletes one of these only empties it.
type declared struct {
	// queues has the topics that each collects from.
	queues map[string][]string
	// errorQueues do not end when they are idle, so that a consumer always finds them.
	errorQueues map[string]bool
	// durables has a group under its filter alone, as a member that never connects.
	durables map[door.DurableName]door.Subscription
	sessions map[string][]door.Subscription
}

func (e *Engine) deadLetterName() string {
	if settings := e.options.Config.DeadLetter; settings.Enabled && e.hasStore() {
		return topic.QueuePrefix + settings.Queue
	}
	return ""
}

func (e *Engine) loadDeclarations() {
	config := e.options.Config
	d := &e.declared
	*d = declared{map[string][]string{}, map[string]bool{}, map[door.DurableName]door.Subscription{}, map[string][]door.Subscription{}}
	for _, q := range config.Queues {
		if !q.IsPattern() {
			d.queues[topic.QueuePrefix+q.Name] = q.Topics
		}
	}
	for _, name := range append(errorDestinations(config), e.deadLetterName()) {
		if !topic.IsQueue(name) {
			continue
		} else if _, listed := d.queues[name]; !listed {
			d.queues[name] = nil
		}
		d.errorQueues[name] = true
	}
	for _, s := range config.Subscriptions {
		parsed, _ := selector.Parse(s.Selector, selector.Limits{}) // configs.Load has checked it
		wanted := door.Subscription{Filter: s.Topic, Selector: parsed, QoS: 1}
		switch {
		case s.Name != "":
			d.durables[door.DurableName{ClientID: s.ClientID, Name: s.Name}] = wanted
		case s.ClientID != "":
			wanted.QoS = uint8(s.QoS)
			d.sessions[s.ClientID] = append(d.sessions[s.ClientID], wanted)
		default:
			d.durables[door.DurableName{Filter: s.Topic}] = wanted
		}
	}
}

// errorDestinations returns where the configuration sends failed messages, with repeats.
func errorDestinations(config *configs.Config) (names []string) {
	for _, t := range config.Topics {
		names = append(names, config.AttributesFor(t.Topic).ErrorDestination)
	}
	for _, q := range config.Queues {
		names = append(names, config.AttributesFor(topic.QueuePrefix+q.Name).ErrorDestination)
	}
	for _, rule := range config.DeadLetter.Rules {
		names = append(names, rule.To)
	}
	for i := range config.Links {
		names = append(names, config.Links[i].Apply(configs.Attributes{}).ErrorDestination)
	}
	for i := range config.Policies.Messaging {
		names = append(names, config.Policies.Messaging[i].Apply(configs.Attributes{}).ErrorDestination)
	}
	return names
}

// declareAll creates what is declared and missing.
func (e *Engine) declareAll() {
	for _, name := range slices.Sorted(maps.Keys(e.declared.queues)) {
		e.declareQueue(name)
	}
	for _, s := range e.options.Config.Subscriptions {
		e.declareDurable(door.DurableName{ClientID: s.ClientID, Name: s.Name})
		e.declareDurable(door.DurableName{Filter: s.Topic})
		e.declareSession(s.ClientID)
	}
	e.declareLinks()
}

func (e *Engine) declareQueue(name string) {
	if _, declared := e.declared.queues[name]; declared && e.shared[name] == nil {
		e.createShared(e.newShared(name))
	}
}

func (e *Engine) declareDurable(name door.DurableName) {
	if wanted, declared := e.declared.durables[name]; declared && e.durables[name] == nil {
		e.subscribe(e.newBacklog(name, true), wanted, name.ClientID)
	}
}

// redeclare gives a durable subscription the terms that a new configuration has for it. It keeps its
// messages, and loses its consumer, who asked for other terms.
func (e *Engine) redeclare(b *backlog) {
	for _, old := range sortedValues(b.subscriptions) {
		if wanted := e.declaredInstead(b, old.Subscription); wanted != old.Subscription {
			e.evict(b, nil, errRedeclared)
			e.changeTerms(old, wanted)
		}
	}
}

// changeTerms keeps the subscription itself, which its items count against.
func (e *Engine) changeTerms(s *subscription, wanted door.Subscription) {
	b := s.backlog
	if wanted.Filter != s.Filter {
		e.write().Unsubscribe(entry.Unsubscribe{Backlog: b.ID, Filter: s.Filter})
		e.removeSubscription(s)
		s.shared, b.former = nil, map[string]*subscription{wanted.Filter: s}
	}
	e.addSubscription(b, wanted, 0)
	e.judge(s)
	e.write().Subscribe(s.entry())
}

// declareSession leaves alone a filter that the client has given options of its own.
func (e *Engine) declareSession(clientID string) {
	filters := e.declared.sessions[clientID]
	b, found := e.sessions.Get(clientID)
	if len(filters) > 0 && !found {
		b = &backlog{Backlog: entry.Backlog{Session: true, Name: door.DurableName{ClientID: clientID}, ExpirySeconds: math.MaxUint32}}
		e.makeDurable(b)
		e.register(b)
		e.startAbsence(b)
	}
	for _, wanted := range filters {
		if b.subscriptions[wanted.Filter] == nil {
			e.refreshRights(b)
			e.subscribe(b, wanted, clientID)
		}
	}
}

// isDeclared reports whether the configuration asks for a subscription, queue or group.
func (e *Engine) isDeclared(s *subscription) bool {
	b := s.backlog
	_, queue := e.declared.queues[b.Name.Filter]
	_, durable := e.declared.durables[b.Name]
	return b.link != nil && b.link.config != nil || b.isQueue() && queue || b.durable() && !b.Session && durable || b.Session && e.sessionDeclares(b, s.Filter)
}

func (e *Engine) sessionDeclares(b *backlog, filter string) bool {
	return slices.ContainsFunc(e.declared.sessions[b.Name.ClientID], func(s door.Subscription) bool { return s.Filter == filter })
}
