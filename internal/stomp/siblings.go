package stomp

import (
	"runtime"
	"strings"
	"sync"

	"pontoon/internal/message"
	"pontoon/internal/topic"
)

// uuidBytes is the length of a name that two clients are taken not to choose by chance.
const uuidBytes = 36

// siblings let the connections of one client share a temporary destination: it belongs to the one
// that subscribes to it. There is at most one claim for each subscription.
type siblings struct {
	mutex  sync.Mutex
	owners map[claim]*claimant
}

// claim is a temporary destination as a client knows it.
type claim struct {
	login, clientID string
	verified        bool   // an anonymous client cannot pass for a user by giving that login
	name            string // what follows the token
}

// claimant is a connection that has claims. It must not point to its client, or that is never collected.
type claimant struct {
	token  string
	claims map[claim]struct{}
}

// claimOn reports false for a name that the connection cannot share.
func (c *client) claimOn(name string) (claim, bool) {
	if !c.traits.SeveralSockets || !c.peer.Owns(name) {
		return claim{}, false
	}
	name = name[len(topic.TemporaryPrefix)+len(c.peer.Token):]
	return claim{c.login, c.id, c.verified, name}, c.id != "" || len(name) >= len(topic.TemporaryQueue)+uuidBytes
}

// share offers a temporary destination to the connection's siblings. With a client id the latest to
// subscribe takes over, as with a durable subscription. Without, whoever has seen the name could.
func (c *client) share(name string) {
	key, ok := c.claimOn(name)
	if !ok {
		return
	}
	s := c.siblings
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if c.claimant == nil {
		c.claimant = &claimant{token: c.peer.Token, claims: map[claim]struct{}{}}
		runtime.AddCleanup(c, s.leave, c.claimant) // a protocol is not told when its connection is lost
	}
	if s.owners[key] == nil || c.id != "" {
		s.owners[key], c.claimant.claims[key] = c.claimant, struct{}{}
	}
}

// unshare undoes share.
func (c *client) unshare(name string) {
	if key, ok := c.claimOn(name); ok {
		c.siblings.mutex.Lock()
		defer c.siblings.mutex.Unlock()
		c.siblings.withdraw(c.claimant, key)
	}
}

// unshareAll may be called by the writer.
func (c *client) unshareAll() {
	c.siblings.mutex.Lock()
	who := c.claimant
	c.siblings.mutex.Unlock()
	if who != nil {
		c.siblings.leave(who)
	}
}

func (s *siblings) leave(who *claimant) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for key := range who.claims {
		s.withdraw(who, key)
	}
}

func (s *siblings) withdraw(who *claimant, key claim) {
	if delete(who.claims, key); s.owners[key] == who {
		delete(s.owners, key)
	}
}

// findSiblings points a message's temporary names at the connections that consume from them.
func (c *client) findSiblings(m *message.Message) {
	if m.Topic = c.sharedName(m.Topic); m.Properties != nil {
		m.Properties.ReplyTo = c.sharedName(m.Properties.ReplyTo)
	}
}

func (c *client) sharedName(name string) string {
	key, ok := c.claimOn(name)
	if !ok || c.temporaries.explicit[name] > 0 {
		return name
	}
	c.siblings.mutex.Lock()
	defer c.siblings.mutex.Unlock()
	if owner := c.siblings.owners[key]; owner != nil {
		return strings.Replace(name, c.peer.Token, owner.token, 1)
	}
	return name
}
