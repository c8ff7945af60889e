// Package policy decides what a client may do: whether it may connect, and which topics, queues and
// shared groups it may use. It holds no state but the configuration's.
package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pontoon/configs"
)

// Set is the policies of one configuration. A nil Set allows everything.
type Set struct {
	connection []configs.ConnectionPolicy
	messaging  []*Entry
	// guarded has the patterns of all shared groups that any entry names, for any client.
	guarded []string

	groupsOfUser, groupsOfCertified map[string][]string // the second is by listener
}

// Entry is one messaging policy.
type Entry struct {
	configs.MessagingPolicy
	kind    kind
	pattern string
	isGlob  bool
	allows  []action
}

type kind string

const (
	kindTopic kind = "topic"
	kindQueue kind = "queue"
	kindGroup kind = "shared group"
)

type action string

const (
	publish   action = "publish"
	subscribe action = "subscribe"
	send      action = "send"
	receive   action = "receive"
	browse    action = "browse"
	control   action = "control"
)

// A group's name is a single level, so either wildcard is any name.
var wildcardsToGlob = strings.NewReplacer("+", "*", "#", "*")

// Compile returns nil for a configuration that has no policies.
func Compile(config *configs.Config) *Set {
	policies := config.Policies
	if policies.Connection == nil && policies.Messaging == nil {
		return nil
	}
	s := &Set{connection: slices.Clone(policies.Connection), groupsOfUser: map[string][]string{}, groupsOfCertified: map[string][]string{}}
	for i := range s.connection {
		s.connection[i].Name = cmp.Or(s.connection[i].Name, fmt.Sprintf("policies.connection[%d]", i))
	}
	if policies.Messaging != nil {
		s.messaging = make([]*Entry, len(policies.Messaging))
	}
	for i, p := range policies.Messaging {
		p.Name = cmp.Or(p.Name, fmt.Sprintf("policies.messaging[%d]", i))
		if s.messaging[i] = newEntry(p); p.Subscription != "" {
			s.guarded = append(s.guarded, variablesToGlob.Replace(s.messaging[i].pattern))
		}
	}
	for _, user := range config.Auth.Users.Items() {
		s.groupsOfUser[user.Name] = user.Groups
	}
	for _, listener := range config.Listeners {
		s.groupsOfCertified[listener.Name] = listener.TLS.Groups.Items()
	}
	return s
}

func newEntry(p configs.MessagingPolicy) *Entry {
	e := &Entry{MessagingPolicy: p, kind: kindTopic, pattern: p.Topic}
	if p.Queue != "" {
		e.kind, e.pattern, e.isGlob = kindQueue, p.Queue, strings.Contains(p.Queue, "*")
	} else if p.Subscription != "" {
		e.kind, e.pattern, e.isGlob = kindGroup, wildcardsToGlob.Replace(p.Subscription), true
	}
	for _, word := range p.Allow {
		e.allows = append(e.allows, action(word))
	}
	return e
}

// For returns a client's rights. It is nil, which allows everything, if the set or the client is.
func (s *Set) For(client *Client) *Rights {
	if s == nil || client == nil {
		return nil
	}
	who := subject{client, s.groupsOf(client)}
	r := &Rights{set: s}
	if i := slices.IndexFunc(s.connection, func(p configs.ConnectionPolicy) bool { return who.fits(&p.Match) }); i >= 0 {
		r.connection = &s.connection[i]
	}
	for _, e := range s.messaging {
		if who.fits(&e.Match) {
			for pattern := range who.expand(e.pattern) {
				r.rules = append(r.rules, newRule(e, pattern))
			}
		}
	}
	return r
}

// Made reports whether rights are those that For returns for a client.
func (s *Set) Made(r *Rights, client *Client) bool {
	if r == nil {
		return s == nil || client == nil
	}
	return r.set == s
}

// Len returns the number of entries, with which the cost of For grows.
func (s *Set) Len() int {
	if s == nil {
		return 0
	}
	return len(s.connection) + len(s.messaging)
}

func (s *Set) groupsOf(client *Client) []string {
	if client.User == "" {
		return nil
	} else if client.Certified {
		return slices.Concat(client.Groups, s.groupsOfUser[client.User], s.groupsOfCertified[client.Listener])
	}
	return slices.Concat(client.Groups, s.groupsOfUser[client.User])
}

func (s *Set) guards(group string) bool {
	return slices.ContainsFunc(s.guarded, func(pattern string) bool { return globMatches(pattern, group) })
}
