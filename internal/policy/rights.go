package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"pontoon/configs"
	"pontoon/internal/topic"
)

var errNoConnectionPolicy = errors.New("no connection policy admits this client")

// Rights are the policies that match one client. They never change, and nil allows everything. An
// error of a method says what is denied, in words for the client.
type Rights struct {
	set        *Set
	connection *configs.ConnectionPolicy
	rules      []rule
}

// rule is an entry with one client's values in its pattern.
type rule struct {
	*Entry
	pattern string
	// prefix starts every name that the rule covers, which rules out most at once.
	prefix string
	// isBranch says that it covers all that is at or below prefix, as most do.
	isBranch bool
}

func newRule(e *Entry, pattern string) rule {
	prefix := pattern
	if i := strings.IndexAny(pattern, "+#*"); i >= 0 {
		prefix = strings.TrimSuffix(pattern[:i], "/")
	}
	return rule{e, pattern, prefix, !e.isGlob && (pattern == "#" || prefix != "" && pattern == prefix+"/#")}
}

func (r *rule) covers(k kind, name string) bool {
	if r.kind != k || !strings.HasPrefix(name, r.prefix) {
		return false
	} else if r.isBranch {
		return r.prefix == "" || len(name) == len(r.prefix) || name[len(r.prefix)] == '/'
	} else if r.isGlob {
		return globMatches(r.pattern, name)
	}
	return topic.Covers(r.pattern, name)
}

// MemoryBytes returns about what the rights take.
func (r *Rights) MemoryBytes() (bytes int64) {
	const each = 64
	if r == nil {
		return 0
	}
	for i := range r.rules {
		bytes += each + int64(len(r.rules[i].pattern))
	}
	return bytes + each
}

// ConnectionPolicy returns the entry that admits the client, or nil.
func (r *Rights) ConnectionPolicy() *configs.ConnectionPolicy {
	if r == nil {
		return nil
	}
	return r.connection
}

// Connect returns why the client may not connect, or not keep anything beyond its connection.
func (r *Rights) Connect(durable bool) error {
	switch {
	case r == nil || r.set.connection == nil:
	case r.connection == nil:
		return errNoConnectionPolicy
	case durable && !r.connection.AllowDurable:
		return fmt.Errorf("the connection policy %q allows no durable session or subscription (allow_durable)", r.connection.Name)
	}
	return nil
}

// Persist returns why the client may not send at that level, wherever to.
func (r *Rights) Persist(persistent bool) error {
	if p := r.ConnectionPolicy(); persistent && p != nil && !p.AllowPersistent {
		return fmt.Errorf("the connection policy %q allows no persistent message, as at QoS 1 or 2 (allow_persistent)", p.Name)
	}
	return r.Connect(false)
}

// Send decides a publish to a topic or queue. The entry is the one that decides, if there is one.
func (r *Rights) Send(name string) (*Entry, error) {
	if queue, isQueue := strings.CutPrefix(name, topic.QueuePrefix); isQueue {
		return r.decide(kindQueue, queue, send)
	}
	return r.decide(kindTopic, name, publish)
}

// Receives reports whether the client may be given a message of a topic.
func (r *Rights) Receives(name string) bool {
	if r.isOpen() {
		return true
	}
	return r.first(kindTopic, name).permits(subscribe)
}

// Grant is the terms of a subscription that is allowed.
type Grant struct {
	// topic and group are the entries that allow it. A queue's is in group.
	topic, group *Entry
	// Screen is set if an earlier entry denies a part of the filter. It is to be asked about each message.
	Screen *Rights
}

// Policy returns the name of the entry that has the last word, which is empty if there is none.
func (g Grant) Policy() string {
	if g.group != nil {
		return g.group.Name
	} else if g.topic != nil {
		return g.topic.Name
	}
	return ""
}

// Apply returns the attributes of the subscription's backlog, given those of its filter.
func (g Grant) Apply(attributes configs.Attributes) configs.Attributes {
	for _, e := range [...]*Entry{g.topic, g.group} {
		if e != nil && len(e.Settings) > 0 {
			attributes = e.Apply(attributes)
		}
	}
	return attributes
}

// Use is what a client wants of a queue or shared group, beyond taking its messages.
type Use struct{ Browses, Creates bool }

// Subscribe decides a subscription to a valid filter, queue or shared group.
func (r *Rights) Subscribe(filter string, use Use) (g Grant, err error) {
	if r.isOpen() {
		return g, nil
	}
	if queue, isQueue := strings.CutPrefix(filter, topic.QueuePrefix); isQueue && use.Browses {
		g.group, err = r.decide(kindQueue, queue, browse)
		return g, err
	} else if isQueue {
		g.group, err = r.decide(kindQueue, queue, receive)
		return g, err
	}
	if topic.IsShared(filter) {
		var group string
		group, filter, _ = topic.SplitShared(filter)
		if g.group, err = r.join(group, use); err != nil {
			return g, err
		}
	}
	if g.topic, err = r.decide(kindTopic, filter, subscribe); err == nil && r.deniesPartOf(filter) {
		g.Screen = r
	}
	return g, err
}

// join leaves a group that no entry names to the policies of its topics.
func (r *Rights) join(group string, use Use) (*Entry, error) {
	if !r.set.guards(group) {
		return nil, nil
	}
	e, err := r.decide(kindGroup, group, receive)
	if err == nil && use.Creates {
		return r.decide(kindGroup, group, control)
	}
	return e, err
}

func (r *Rights) deniesPartOf(filter string) bool {
	for i := range r.rules {
		switch earlier := &r.rules[i]; {
		case earlier.covers(kindTopic, filter):
			return false
		case earlier.kind == kindTopic && !earlier.permits(subscribe) && topic.Overlaps(earlier.pattern, filter):
			return true
		}
	}
	return false
}

func (r *Rights) isOpen() bool { return r == nil || r.set.messaging == nil }

func (e *Entry) permits(a action) bool { return e != nil && slices.Contains(e.allows, a) }

func (r *Rights) first(k kind, name string) *Entry {
	for i := range r.rules {
		if r.rules[i].covers(k, name) {
			return r.rules[i].Entry
		}
	}
	return nil
}

func (r *Rights) decide(k kind, name string, a action) (*Entry, error) {
	if r.isOpen() {
		return nil, nil
	}
	switch e := r.first(k, name); {
	case e == nil:
		return nil, fmt.Errorf("no messaging policy gives this client %s on the %s %.200q", a, k, name)
	case !e.permits(a):
		return e, fmt.Errorf("the messaging policy %q does not allow %s on the %s %.200q", e.Name, a, k, name)
	default:
		return e, nil
	}
}
