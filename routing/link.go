package routing

import (
	"crypto/rand"
	"maps"
	"math"
	"slices"
	"strings"

	"pontoon/configs"
	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/label"
	"pontoon/internal/link/mapping"
	"pontoon/internal/selector"
	"pontoon/internal/topic"
)

// A link's backlog is stored as a session, since it has the same packet ids and QoS 2 exchanges. Its
// client id is one that no client can have, its user is the secret that seals its reply addresses, and
// its name says whether it has ever sent a request.
const linkExpectsReplies = "replies"

var errNoLink = door.Refuse(door.Removed, "the configuration has no such link")

// linking is what a link's backlog has beyond other sessions. Its rules are not stored: each item has
// the id of the one that brought it.
type linking struct {
	name   string
	config *configs.Link // nil if the link has been removed, and messages still wait
	// main is the subscription that all its items count under. collectors has one for each rule on topics.
	main       *subscription
	collectors []*subscription
	// connections are those that send or receive for it.
	connections []*connection
	seen        []entry.Dedup // the peer's latest message ids, oldest first
}

func (b *backlog) replies() mapping.Replies {
	return mapping.Replies{Link: b.link.name, Secret: b.Name.User}
}

// registerLink makes a backlog known as a link's, if it is one.
func (e *Engine) registerLink(b *backlog) bool {
	name, isLink := strings.CutPrefix(b.Name.ClientID, entry.LinkClientPrefix)
	if !isLink || !b.Session {
		return false
	}
	main := e.newSubscription(b, door.Subscription{Filter: "#", QoS: 2})
	main.id = label.Link.ID(name)
	b.link, e.links[name] = &linking{name: name, main: main}, b
	if e.isLinkHome(name) {
		e.listed.Set(main.id, main)
	}
	return true
}

// isLinkHome is false on a member that a link comes to only for its queues.
func (e *Engine) isLinkHome(name string) bool { return e.places.OfLink(name) == e.options.Member }

// linkQueues returns the queues that a link takes from.
func linkQueues(config *configs.Link) (names []string) {
	for _, written := range config.Out {
		if rule, _ := mapping.NewRule(mapping.Local, config.Naming(), written.From, written.To); rule.FromQueue() { // configs.Load has checked it
			names = append(names, rule.Filter())
		}
	}
	return names
}

func (e *Engine) closeLink(b *backlog) {
	e.removeCollectors(b)
	e.listed.Delete(b.link.main.id)
}

func (e *Engine) removeCollectors(b *backlog) {
	for _, collector := range b.link.collectors {
		e.unfileSubscription(collector)
	}
	b.link.collectors = nil
}

// declareLinks gives each link of the configuration its backlog and rules. One that has been removed
// keeps its messages, for its return or for an operator.
func (e *Engine) declareLinks() {
	links := slices.DeleteFunc(slices.Clone(e.options.Config.Links), func(l configs.Link) bool {
		return !e.isLinkHome(l.Name) && !slices.ContainsFunc(linkQueues(&l), e.holds)
	})
	for i := range links {
		if e.links[links[i].Name] == nil {
			name := door.DurableName{ClientID: entry.LinkClientPrefix + links[i].Name, User: rand.Text()}
			b := &backlog{Backlog: entry.Backlog{Session: true, Name: name, ExpirySeconds: math.MaxUint32}}
			e.makeDurable(b)
			e.register(b)
			e.write().Backlog(b.Backlog)
		}
		e.configureLink(e.links[links[i].Name], &links[i])
	}
	for _, name := range slices.Sorted(maps.Keys(e.links)) {
		if b := e.links[name]; !slices.ContainsFunc(links, func(l configs.Link) bool { return l.Name == name }) {
			e.retireLink(b)
		}
	}
}

func (e *Engine) configureLink(b *backlog, config *configs.Link) {
	l, level := b.link, uint8(1)
	if config.Naming() == mapping.MQTT {
		level = 2
	}
	e.removeCollectors(b)
	var filters []string
	queues := map[string]door.Subscription{}
	for _, written := range config.Out {
		// configs.Load has checked both.
		rule, _ := mapping.NewRule(mapping.Local, config.Naming(), written.From, written.To)
		parsed, _ := selector.Parse(written.Selector, selector.Limits{})
		wanted := door.Subscription{Filter: rule.Filter(), Selector: parsed, QoS: level, ID: rule.ID(written.Selector), RetainAsPublished: true}
		if rule.FromQueue() {
			if e.holds(wanted.Filter) {
				queues[wanted.Filter] = wanted
			}
			continue
		}
		filters = append(filters, wanted.Filter)
		e.addCollector(b, wanted)
	}
	if len(config.In) > 0 {
		e.addCollector(b, door.Subscription{Filter: b.replies().LocalFilter(), QoS: level, ID: mapping.ReplyID})
	}
	l.config, l.main.Filter, l.main.QoS = config, topic.Covering(filters), level
	e.resettle(l.main, e.settingsOf(config.Apply(e.options.Config.AttributesFor(l.main.Filter))))
	e.joinQueues(b, queues)
	e.stir(b)
}

func (e *Engine) addCollector(b *backlog, wanted door.Subscription) {
	if wanted.NoLocal = true; !e.isLinkHome(b.link.name) {
		return
	}
	collector := e.newSubscription(b, wanted)
	collector.notes.via = b.link.main
	e.fileSubscription(collector)
	b.link.collectors = append(b.link.collectors, collector)
}

// joinQueues makes a link a member of just these queues, whose messages wait there and not in its backlog.
func (e *Engine) joinQueues(b *backlog, queues map[string]door.Subscription) {
	for _, s := range sortedValues(b.subscriptions) {
		if wanted := queues[s.Filter]; wanted.ID != s.ID {
			if k := b.owner(); k != nil {
				k.conn.leaveShared(s)
			}
			e.unsubscribe(s)
		}
	}
	for _, wanted := range sortedValues(queues) {
		if wanted.QoS = 1; b.subscriptions[wanted.Filter] == nil {
			e.subscribe(b, wanted, "")
		}
	}
}

func (e *Engine) retireLink(b *backlog) {
	e.endLinkConnections(b, errNoLink)
	e.removeCollectors(b)
	e.joinQueues(b, nil)
	if b.link.config = nil; b.messages == 0 {
		e.drop(b)
		return
	}
	e.note(b.link.main.describe(e.options.Log.Warn()).Int64("messages", b.messages),
		"messages wait for a link that the configuration no longer has; bring it back, or delete its subscription")
}

func (e *Engine) endLinkConnections(b *backlog, cause error) {
	for _, c := range slices.Clone(b.link.connections) {
		e.end(c, door.Parting{Cause: cause}, "")
	}
}

// openLink admits a link's connection. One with a session takes what goes out, and one without
// publishes what comes in. No limit keeps either out, since the first drains the gateway.
func (e *Engine) openLink(c *connection, hello *door.Hello) (door.Welcome, error) {
	b := e.links[hello.Link]
	if b == nil || b.link.config == nil {
		return door.Welcome{}, errNoLink
	}
	if hello.Session != nil {
		if c.isOvertaken(b) {
			return door.Welcome{}, errSessionTaken
		} else if k := b.owner(); k != nil {
			e.end(k.conn, door.Parting{Cause: errSessionTaken}, "")
		}
		c.attachSession(b, hello.Session.Window)
	}
	// What an earlier connection has published may be repeated, and is answered only once it is committed.
	c.link, c.caused = b, e.written()
	b.link.connections = append(b.link.connections, c)
	return door.Welcome{LinkSecret: b.Name.User, ExpectsReplies: b.Name.Name == linkExpectsReplies}, nil
}

func (c *connection) reviewLink() {
	if c.session != nil {
		c.joinMissing()
	}
}

func (c *connection) leaveLink() {
	if b := c.link; b != nil {
		b.link.connections = slices.DeleteFunc(b.link.connections, func(other *connection) bool { return other == c })
	}
}

func (e *Engine) expectReplies(b *backlog) {
	e.countBacklog(b, -1)
	b.Name.Name = linkExpectsReplies
	e.countBacklog(b, +1)
	e.write().Backlog(b.Backlog)
}
