package routing

import (
	"cmp"
	"errors"

	"pontoon/deadletter"
	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/internal/policy"
	"pontoon/internal/topic"
)

var errNotOwner = door.Refuse(door.NotAuthorized, "the client id or durable subscription belongs to another user")

// denied turns a policy's no, or nil, into a refusal.
func denied(err error) error {
	if err == nil {
		return nil
	}
	return door.Refuse(door.NotAuthorized, "not authorized: %v", err)
}

// mayOwn returns the refusal of a session or durable subscription, which may be nil, that is another
// user's. One that no user has yet goes to the first who comes.
func (c *connection) mayOwn(b *backlog) error {
	if b != nil && b.Owner != "" && b.Owner != c.client.User {
		return errNotOwner
	}
	return nil
}

// authorizeSend returns the refusal of a message that its sender may not send, and else caps its life.
// It also returns the policy that decides, if there is one.
func (e *Engine) authorizeSend(from *origin, m *message.Message) (*policy.Entry, error) {
	if from.rights == nil {
		return nil, nil
	} else if err := cmp.Or(from.rights.Persist(m.Level.Persistent()), e.checkReplyTo(from, m)); err != nil {
		return nil, denied(err)
	} else if topic.IsTemporary(m.Topic) && e.mayAnswer(from, m.Topic) {
		return nil, nil
	}
	deciding, err := from.rights.Send(m.Topic)
	if err == nil && deciding != nil && deciding.MaxTTL > 0 {
		latestMs := e.nowMs + max(deciding.MaxTTL.Milliseconds(), 1)
		m.ExpiresMs = min(cmp.Or(m.ExpiresMs, latestMs), latestMs)
	}
	return deciding, denied(err)
}

// checkReplyTo keeps a client from granting, to itself or another, a right to answer that it lacks.
func (e *Engine) checkReplyTo(from *origin, m *message.Message) error {
	if p := m.Properties; p != nil && e.ownerOfTemporary(p.ReplyTo) != nil && !e.mayAnswer(from, p.ReplyTo) {
		if _, err := from.rights.Send(p.ReplyTo); err != nil {
			return errors.New("the message asks for replies on a temporary destination of another client, which has sent this one no request")
		}
	}
	return nil
}

// authorizeSubscribe returns the refusal of a valid filter that the connection may not subscribe to.
func (c *connection) authorizeSubscribe(filter string, browses bool) error {
	if topic.IsTemporary(filter) { // which is its own
		return nil
	}
	_, err := c.rights.Subscribe(filter, policy.Use{Browses: browses, Creates: topic.IsShared(filter) && c.engine.shared[filter] == nil})
	return denied(err)
}

// forbids reports whether a message has waited for a client that may no longer have it. A member of a
// queue or group was judged when the delivery began.
func (f *flight) forbids(name string) bool {
	k := f.consumer
	return k.conn.rights != nil && k.member == nil && f.notes.Loan == nil && !topic.IsTemporary(name) && !k.conn.rights.Receives(name)
}

// withhold deals with such an item, which has been taken from its place. It was acknowledged, so it
// becomes a dead letter. Its error destination is passed over, since the client may be able to read that.
func (e *Engine) withhold(b *backlog, it item) {
	switch {
	case it.is(flagTransient | flagFromRetained):
		it.notes.via.discarded++
		e.noteDrop(&it, deadletter.Refused, "dropped a message that its subscriber may no longer receive")
		e.finish(b, &it)
	case it.is(flagStrict):
		e.stay(b, it, deadletter.Refused, errors.New("its subscriber may no longer receive it, and strict_order is true"))
	default:
		e.conclude(b, it, nil, "", deadletter.Letter{Reason: deadletter.Refused, Detail: "its subscriber may no longer receive it"})
	}
}
