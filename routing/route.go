package routing

import (
	"strings"

	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/internal/topic"
)

// maxRouteBytes bounds the cache of routes, which starts afresh when it is full.
const maxRouteBytes = 16 << 20

// route is all that the engine needs to know about publishing to one topic.
type route struct {
	topic         string
	generation    uint64
	targets       []target
	bodyType      message.BodyType
	queueQoS0     bool
	alwaysPersist bool
}

// target is a backlog with one or more matching subscriptions. It takes one copy.
type target struct {
	backlog *backlog
	// others is the grant for a message from another client, and own that for one from its own.
	others, own grant
}

// grant sums up a backlog's matching subscriptions.
type grant struct {
	best              *subscription // has the highest QoS; nil if none matches
	ids               *[]uint32
	retainAsPublished bool
}

func (g *grant) add(s *subscription) {
	if g.best == nil || s.QoS > g.best.QoS {
		g.best = s
	}
	g.retainAsPublished = g.retainAsPublished || s.RetainAsPublished
	if g.ids == nil {
		g.ids = s.ids()
	} else if s.ID != 0 {
		*g.ids = append(*g.ids, s.ID)
	}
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
	case err != nil:
		return door.Refuse(door.BadTopic, "%v", err)
	case strings.HasPrefix(name, topic.QueuePrefix):
		return errNoQueues
	case strings.HasPrefix(name, topic.SharePrefix):
		return door.Refuse(door.BadTopic, "a topic cannot start with %s", topic.SharePrefix)
	}
	return nil
}

// route returns a topic's route, or the refusal of its name.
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
		if c.bytes += 128 + len(name) + 64*len(r.targets); c.bytes > maxRouteBytes || c.byTopic == nil {
			c.byTopic, c.bytes = map[string]*route{}, 0
		}
		c.byTopic[name] = r
	}
	c.latest = r
	return r, nil
}

var bodyTypes = map[string]message.BodyType{"text": message.BodyText, "bytes": message.BodyBytes}

func (e *Engine) buildRoute(name string) *route {
	attributes := e.options.Config.AttributesFor(name)
	r := &route{
		topic:         name,
		generation:    e.routes.generation,
		bodyType:      bodyTypes[attributes.BodyType],
		queueQoS0:     attributes.QueueQoS0,
		alwaysPersist: attributes.PersistRetained == "always",
	}
	e.routes.built++
	e.filters.Match(name, func(s *subscription) {
		b := s.backlog
		if b.routeStamp != e.routes.built {
			b.routeStamp, b.routeIndex = e.routes.built, len(r.targets)
			r.targets = append(r.targets, target{backlog: b})
		}
		t := &r.targets[b.routeIndex]
		t.others.add(s)
		if !s.NoLocal {
			t.own.add(s)
		}
	})
	return r
}
