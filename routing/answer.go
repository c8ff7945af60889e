package routing

import (
	"pontoon/internal/message"
	"pontoon/internal/policy"
	"pontoon/internal/topic"
)

const answererMemoryBytes = 128

// answerer is who has been given a request. It is a user, so that a pool may answer on any connection,
// or else an anonymous client id.
type answerer struct{ user, clientID string }

func answererOf(client *policy.Client) answerer {
	if client.User != "" {
		return answerer{user: client.User}
	}
	return answerer{clientID: client.ClientID}
}

// ownerOfTemporary returns nil unless name is a temporary destination of a client that is connected.
func (e *Engine) ownerOfTemporary(name string) *connection {
	if !topic.IsTemporary(name) {
		return nil
	}
	return e.tokens[ownerOf(name)]
}

// noteRequest lets a connection that is being given a message answer on the temporary destination
// that it names, whatever the policies say.
func (c *connection) noteRequest(m *message.Message) {
	if m != nil && m.Properties != nil && m.Properties.ReplyTo != "" && c.peer == nil {
		c.expectAnswer(m.Properties.ReplyTo)
	}
}

func (c *connection) expectAnswer(name string) {
	owner, who := c.engine.ownerOfTemporary(name), answererOf(c.client)
	if key, isAbroad := c.engine.keyAbroad(who, name); isAbroad && c.rights != nil {
		c.engine.cluster.asked.add(key)
	}
	if owner == nil || owner.answerers[who] {
		return
	} else if owner.answerers == nil || len(owner.answerers) >= c.engine.options.Config.Limits.MaxSessions {
		owner.forgetAnswerers()
		owner.answerers = map[answerer]bool{}
	}
	owner.answerers[who] = true
	c.engine.usage.indexBytes += who.memoryBytes()
}

func (a answerer) memoryBytes() int64 {
	return answererMemoryBytes + int64(len(a.user)+len(a.clientID))
}

func (c *connection) forgetAnswerers() {
	for who := range c.answerers {
		c.engine.usage.indexBytes -= who.memoryBytes()
	}
	c.answerers = nil
}

// mayAnswer reports whether a sender needs no policy for a destination, since that is temporary and
// its own, or its owner has asked it, or a link has given it out for answers.
func (e *Engine) mayAnswer(from *origin, name string) bool {
	if e.isLinkReply(name) {
		return true
	} else if key, isAbroad := e.keyAbroad(answererOf(from.client), name); isAbroad {
		return e.cluster.asked.has(key) || from.conn != nil && from.conn.ownsTemporary(name)
	}
	owner := e.ownerOfTemporary(name)
	return owner != nil && (owner == from.conn || owner.answerers[answererOf(from.client)])
}

// isLateAnswer reports whether a name is a temporary destination whose owner has gone, and with it
// the record of who may answer.
func (e *Engine) isLateAnswer(name string) bool {
	return topic.IsTemporary(name) && e.ownerOfTemporary(name) == nil && e.holds(name)
}

// planLateAnswer is for one that no policy allows. That must not end its sender's connection, but
// anyone can make such a name up, so it leaves nothing behind: no dead letter and no dedup-id.
func (p *sendPlan) planLateAnswer() error {
	if p.message.Retain = false; p.route.settings.NoSubscribers != "accept" {
		return errNoSubscribers
	}
	return nil
}
