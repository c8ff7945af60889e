package routing

import (
	"maps"
	"math"
	"slices"

	"pontoon/configs"
	"pontoon/internal/cluster/placement"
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
	// durables has a group under its filter alone, as a member that never connects.
	durables map[door.DurableName]door.Subscription
	sessions map[string][]door.Subscription

	// Of those two a member has only its own share. elsewhere has, by client id, the members on which its
	// sessions and links are guests from the start.
	elsewhere  map[string][]int
	linkQueues map[string]bool
	// These say that some queue wants the user, or the connection, of each message that it collects.
	attachesSenders, ordersByPublisher bool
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
	e.places = placement.New(config)
	*d = declared{
		queues: map[string][]string{}, durables: map[door.DurableName]door.Subscription{}, sessions: map[string][]door.Subscription{},
		elsewhere: map[string][]int{}, linkQueues: map[string]bool{},
	}
	for name := range e.places.ErrorQueues() {
		d.queues[name] = nil
	}
	for _, q := range config.Queues {
		if name := topic.QueuePrefix + q.Name; !q.IsPattern() {
			d.queues[name] = q.Topics
			d.attachesSenders = d.attachesSenders || len(q.Topics) > 0 && config.AttributesFor(name).AttachSender == "always"
			d.ordersByPublisher = d.ordersByPublisher || len(q.Topics) > 0 && config.AttributesFor(name).DefaultUnitOfOrder == "publisher"
		}
	}
	for _, s := range config.Subscriptions {
		e.loadSubscription(s)
	}
	for i := range config.Links {
		for _, name := range linkQueues(&config.Links[i]) {
			if d.linkQueues[name] = true; e.isLinkHome(config.Links[i].Name) {
				e.declareVisits(entry.LinkClientPrefix+config.Links[i].Name, name)
			}
		}
	}
}

func (e *Engine) loadSubscription(s configs.Subscription) {
	parsed, _ := selector.Parse(s.Selector, selector.Limits{}) // configs.Load has checked it
	wanted := door.Subscription{Filter: s.Topic, Selector: parsed, QoS: 1}
	d, home := &e.declared, e.places.OfClient(s.ClientID, "")
	isSession := s.Name == "" && s.ClientID != ""
	if isSession && home == e.options.Member {
		d.sessions[s.ClientID] = append([]door.Subscription{}, d.sessions[s.ClientID]...) // it exists even with no filter here
		e.declareVisits(s.ClientID, s.Topic)
	}
	switch {
	case !e.places.HoldsFilter(e.options.Member, home, s.Topic):
	case isSession:
		wanted.QoS = uint8(s.QoS)
		d.sessions[s.ClientID] = append(d.sessions[s.ClientID], wanted)
	case s.Name != "":
		d.durables[door.DurableName{ClientID: s.ClientID, Name: s.Name}] = wanted
	default:
		d.durables[door.DurableName{Filter: s.Topic}] = wanted
	}
}

func (e *Engine) declareVisits(clientID, filter string) {
	for member := range e.places.Members() {
		if own := e.options.Member; member != own && e.places.HoldsFilter(member, own, filter) {
			e.declared.elsewhere[clientID] = append(e.declared.elsewhere[clientID], member)
		}
	}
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
	if e.declareLinks(); e.cluster != nil {
		e.reviewFeeds()
	}
}

func (e *Engine) declareQueue(name string) {
	if _, declared := e.declared.queues[name]; declared && e.shared[name] == nil && e.holds(name) {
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
	if filters != nil && !found {
		b = &backlog{Backlog: entry.Backlog{Session: true, Name: door.DurableName{ClientID: clientID}, ExpirySeconds: math.MaxUint32}}
		e.makeDurable(b)
		e.register(b)
		if e.startAbsence(b); e.places.OfClient(clientID, "") != e.options.Member {
			e.setVisits(b, entry.Visits{Guest: true})
		}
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
