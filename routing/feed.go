package routing

import (
	"maps"
	"slices"
	"strings"

	"pontoon/internal/entry"
	"pontoon/internal/label"
	"pontoon/internal/link/mapping"
	"pontoon/internal/message"
	"pontoon/internal/selector"
	"pontoon/internal/topic"
	"pontoon/routing/internal/trie"
)

// A configuration comes into force on each member by itself, while messages are on their way. So a member
// reads in its own what the others are declared to want, and keeps what it no longer declares for the
// messages that were accepted before.

// declarations has, as feeds, the filters that the configuration gives to this member's queues and durable subscriptions.
// They are stored among its own interests, and told to nobody.
type declarations struct {
	feeds map[entry.InterestKey]*feed
	// foreseen files what other members are declared to want.
	foreseen *trie.Trie[*interest]
	// former are no longer declared, and end when the question formerEndWith has been answered.
	former        []*feed
	formerEndWith message.Serial
}

type feed struct {
	entry.InterestKey
	selector *selector.Selector
	endedMs  int64 // zero while it is declared
}

// foreseeInterests returns what the configuration says that other members want.
func (e *Engine) foreseeInterests() *trie.Trie[*interest] {
	config, foreseen := e.options.Config, new(trie.Trie[*interest])
	add := func(member int, filter, text string, forLink bool) {
		if member != e.options.Member && !topic.IsQueue(filter) {
			parsed, _ := selector.Parse(text, selector.Limits{}) // configs.Load has checked it
			foreseen.Add(filter, &interest{Interest: entry.Interest{Member: member, Terms: entry.Terms{Wanted: true, Link: forLink}}, selector: parsed})
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.declared.queues)) {
		for _, filter := range e.declared.queues[name] {
			add(e.places.OfName(name), filter, "", e.declared.linkQueues[name])
		}
	}
	for _, s := range config.Subscriptions {
		if !topic.IsShared(s.Topic) {
			add(e.places.OfClient(s.ClientID, ""), s.Topic, s.Selector, false)
			continue
		}
		_, filter, _ := topic.SplitShared(s.Topic)
		for member := range e.places.Members() {
			if e.places.Holds(member, s.Topic) {
				add(member, filter, s.Selector, false)
			}
		}
	}
	for i := range config.Links {
		for _, written := range config.Links[i].Out {
			rule, _ := mapping.NewRule(mapping.Local, config.Links[i].Naming(), written.From, written.To)
			add(e.places.OfLink(config.Links[i].Name), rule.Filter(), written.Selector, true)
		}
	}
	return foreseen
}

func (e *Engine) declaredFeeds() map[entry.InterestKey]bool {
	keys := map[entry.InterestKey]bool{}
	for name, filters := range e.declared.queues {
		for _, filter := range filters {
			if e.ownerElsewhere(name) == nil {
				keys[entry.InterestKey{Filter: filter, Subscription: scope{id: queueID(name), kind: ofFeed}.String()}] = true
			}
		}
	}
	for name, wanted := range e.declared.durables {
		if !isSharedName(wanted.Filter) {
			about := scope{id: label.Durable.ID(name.ClientID, name.Name), kind: ofFeed}
			keys[entry.InterestKey{Filter: wanted.Filter, Selector: wanted.Selector.String(), Subscription: about.String()}] = true
		}
	}
	return keys
}

func queueID(name string) string { return label.Queue.ID(strings.TrimPrefix(name, topic.QueuePrefix)) }

// reviewFeeds follows a start or a reload.
func (e *Engine) reviewFeeds() {
	c, declared := e.cluster, e.declaredFeeds()
	c.foreseen, c.former = e.foreseeInterests(), nil
	for _, key := range slices.SortedFunc(maps.Keys(declared), compareKeys) {
		if c.feeds[key] == nil {
			c.addFeed(key)
			e.storeFeed(key, true)
		}
	}
	for _, key := range slices.SortedFunc(maps.Keys(c.feeds), compareKeys) {
		if f := c.feeds[key]; declared[key] {
			f.endedMs = 0
		} else if c.former = append(c.former, f); f.endedMs == 0 {
			f.endedMs, c.formerEndWith = e.nowMs, e.ask()
		}
	}
	e.routes.invalidate()
}

func (c *cluster) addFeed(key entry.InterestKey) {
	parsed, _ := selector.Parse(key.Selector, selector.Limits{}) // it has been parsed before
	c.feeds[key] = &feed{InterestKey: key, selector: parsed}
}

func (e *Engine) storeFeed(key entry.InterestKey, exists bool) {
	stated := entry.Interest{Member: e.options.Member, InterestKey: key, Terms: entry.Terms{Wanted: exists}}
	e.setInterest(stated)
	e.write().Interest(stated)
}

func (e *Engine) retireFeeds() {
	if c := e.cluster; c.former != nil && c.silent(c.formerEndWith) == nil {
		for _, f := range c.former {
			delete(c.feeds, f.InterestKey)
			e.storeFeed(f.InterestKey, false)
		}
		c.former = nil
	}
}

// planFormerFeeds adds the copies that a message from another member was accepted for, and would now miss.
func (e *Engine) planFormerFeeds(d *draft, from *origin, p *sendPlan) {
	m := p.message
	d.subject.Message = m
	for _, f := range e.cluster.former {
		s, found := e.listed.Get(scopeOf(f.InterestKey).id)
		if !found || s.revoked || m.TimestampMs > f.endedMs || !topic.Matches(f.Filter, m.Topic) || !s.screen.Receives(m.Topic) || !f.selector.Matches(&d.subject) ||
			slices.ContainsFunc(d.copies[p.first:], func(c copyPlan) bool { return c.notes.via == s }) ||
			slices.ContainsFunc(p.route.targets, func(t target) bool { return t.reshapes && t.backlog == s.backlog }) {
			continue
		}
		t := e.newTarget(p.route, s.backlog)
		t.all.add(s)
		_ = e.planCopy(d, from, p, &t) // what has crossed is never refused
	}
}
