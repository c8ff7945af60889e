package routing

import (
	"cmp"
	"slices"
	"strings"

	"pontoon/configs"
	"pontoon/internal/door"
	"pontoon/internal/selector"
	"pontoon/internal/topic"
)

// maxRouteBytes bounds the cache of routes, which starts afresh when it is full.
const maxRouteBytes = 16 << 20

// route is all that the engine needs to know about publishing to one topic or queue.
type route struct {
	topic      string
	generation uint64
	targets    []target
	settings   *settings
	paused     configs.Pauses
	toQueue    bool
	station    *station // nil until it is needed
	tracers    []*tracer

	// The rest is for a cluster. owner has the queue or gathers the units of work, unless that is this member.
	abroad        []abroad
	owner         *peer
	isPartitioned bool
	// isHeardAbroad says that a group wants it, by its part on another member. feedsLink says that a link there may.
	isHeardAbroad, feedsLink bool
}

// target is a backlog with one or more matching subscriptions. It takes one copy.
type target struct {
	backlog *backlog
	// settings are the topic's, with what a queue that collects from it sets for its own copy.
	settings *settings
	matching []*subscription
	all      grant
	// selective says that some may not want a message, so that the grant is worked out for each.
	selective bool
	// reshapes says that it is a queue which changes the messages that it collects.
	reshapes bool
}

// grant sums up a backlog's matching subscriptions.
type grant struct {
	// notes has the one that outranks the others, and the identifiers of all. It is nil if none matches.
	notes             *notes
	merged            bool // the notes are its own
	retainAsPublished bool
}

func (g *grant) add(s *subscription) {
	g.retainAsPublished = g.retainAsPublished || s.RetainAsPublished
	if g.notes == nil {
		g.notes = s.notes
		return
	}
	if !g.merged {
		g.notes, g.merged = &notes{via: g.notes.via, subscriptionIDs: slices.Clone(g.notes.subscriptionIDs)}, true
	}
	if g.notes.subscriptionIDs = append(g.notes.subscriptionIDs, s.notes.subscriptionIDs...); s.outranks(g.notes.via) {
		g.notes.via = s
	}
}

// outranks says which of two matching filters of a session a copy counts against: the one with the
// higher QoS, then one that promises to keep it, and then the narrower.
func (s *subscription) outranks(other *subscription) bool {
	switch {
	case s.backlog.Shared:
		return false
	case s.QoS != other.QoS:
		return s.QoS > other.QoS
	case s.settings.discardsOld != other.settings.discardsOld:
		return other.settings.discardsOld
	}
	return cmp.Or(narrowness(s.Filter)-narrowness(other.Filter), strings.Compare(other.Filter, s.Filter)) > 0
}

// narrowness counts a filter's literal levels, and of two with as many is lower for one with #.
func narrowness(filter string) int {
	return 2*(strings.Count(filter, "/")-strings.Count(filter, "+")) - 3*strings.Count(filter, "#")
}

func (t *target) grantFor(own bool, subject *selector.Subject) (g grant) {
	for _, s := range t.matching {
		if (!own || !s.NoLocal) && s.selects(subject) {
			g.add(s)
		}
	}
	return g
}

type routeCache struct {
	byTopic    map[string]*route
	latest     *route
	bytes      int
	generation uint64 // changes with any subscription
	built      uint64
}

func (c *routeCache) invalidate() { c.generation++ }

// checkTopic returns the refusal of a name that cannot be published to.
func checkTopic(name string) error {
	switch err := topic.CheckName(name); {
	case topic.IsQueue(name) && topic.HasWildcard(name):
		return door.Refuse(door.BadTopic, "the name of a queue cannot hold the wildcards + and #")
	case err != nil:
		return door.Refuse(door.BadTopic, "%v", err)
	case name == topic.QueuePrefix:
		return door.Refuse(door.BadTopic, "a queue needs a name after %s", topic.QueuePrefix)
	case topic.IsShared(name):
		return door.Refuse(door.BadTopic, "a topic cannot start with %s", topic.SharePrefix)
	}
	return nil
}

// route returns a name's route, or its refusal.
func (e *Engine) route(name string) (*route, error) {
	c := &e.routes
	r := c.latest
	if r == nil || r.topic != name {
		r = c.byTopic[name]
	}
	if r == nil || r.generation != c.generation {
		if err := checkTopic(name); err != nil {
			return nil, err
		}
		r = e.buildRoute(name)
		if c.bytes += 128 + len(name) + 96*(len(r.targets)+len(r.abroad)); c.bytes > maxRouteBytes || c.byTopic == nil {
			c.byTopic, c.bytes = map[string]*route{}, 0
		}
		c.byTopic[name] = r
	}
	c.latest = r
	return r, nil
}

func (e *Engine) buildRoute(name string) *route {
	r := &route{topic: name, generation: e.routes.generation, settings: e.settingsFor(name), toQueue: topic.IsQueue(name)}
	r.paused = e.pausedAt(name, r.settings)
	e.routes.built++
	e.filters.Match(name, func(s *subscription) {
		b := s.backlog
		if s.revoked {
			return
		} else if b.routeStamp != e.routes.built || b.link != nil { // a link takes a copy for each rule
			b.routeStamp, b.routeIndex = e.routes.built, len(r.targets)
			r.targets = append(r.targets, e.newTarget(r, b))
		}
		r.targets[b.routeIndex].add(s)
	})
	if e.cluster != nil {
		e.routeAbroad(r)
	}
	r.tracers = e.tracersOf(name, r.targets)
	return r
}

func (e *Engine) newTarget(r *route, b *backlog) target {
	if b.isQueue() && !r.toQueue {
		own := e.settingsOf(e.options.Config.CopyAttributes(r.topic, b.Name.Filter))
		return target{backlog: b, settings: own, reshapes: own.shaping != r.settings.shaping}
	}
	if b.link != nil {
		return target{backlog: b, settings: e.settingsOf(b.link.config.Apply(r.settings.Attributes))}
	}
	return target{backlog: b, settings: r.settings}
}

func (t *target) add(s *subscription) {
	t.matching, t.selective = append(t.matching, s), t.selective || s.selective()
	t.all.add(s)
}
