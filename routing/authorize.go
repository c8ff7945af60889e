package routing

import (
	"errors"
	"strings"

	"pontoon/deadletter"
	"pontoon/internal/door"
	"pontoon/internal/link/mapping"
	"pontoon/internal/message"
	"pontoon/internal/policy"
	"pontoon/internal/topic"
)

// maxRememberedNameBytes keeps an idle connection small.
const maxRememberedNameBytes = 512

var errNotOwner = door.Refuse(door.NotAuthorized, "the client id or durable subscription belongs to another user")

// denied turns a policy's no, or nil, into a refusal.
func denied(err error) error {
	if err == nil {
		return nil
	}
	return door.Refuse(door.NotAuthorized, "not authorized: %v", err)
}

// mayOwn returns the refusal of a session or durable subscription, which may be nil, that is another
// user's. One that no user has yet goes to the first who could have made it.
func (c *connection) mayOwn(b *backlog) error {
	if b == nil || b.Owner == "" && c.mayAdopt(b) || b.Owner != "" && b.Owner == c.client.User {
		return nil
	}
	return errNotOwner
}

// mayAdopt asks for one of the filters and not for all, so that a narrower policy locks no device out.
func (c *connection) mayAdopt(b *backlog) bool {
	_, declared := c.engine.declared.durables[b.Name]
	if b.Session {
		declared = c.engine.declared.sessions[b.Name.ClientID] != nil
	}
	if p := c.rights.ConnectionPolicy(); c.client.User == "" && !declared || b.Name.ClientID != "" && p != nil && p.Match.ClientID != nil {
		return true // it is as anonymous as its maker, or the policy vouches for its id
	}
	for filter := range b.subscriptions {
		if _, err := c.rights.Subscribe(filter, policy.Use{}); err == nil {
			return true
		}
	}
	return len(b.subscriptions) == 0
}

// authorizeSend returns the refusal of a message that its sender may not send, and else caps its life.
// It also returns the policy that decides, if there is one.
func (e *Engine) authorizeSend(from *origin, m *message.Message) (deciding *policy.Entry, err error) {
	if from.rights == nil {
		return nil, nil
	} else if err = from.rights.Persist(m.Level.Persistent()); err == nil && m.Properties != nil {
		err = e.checkReplyTo(from, m)
	}
	if err == nil {
		deciding, err = e.decideSend(from, m.Topic)
	}
	if err == nil && deciding != nil {
		limitLife(m, e.nowMs, deciding.MaxTTL)
	}
	return deciding, denied(err)
}

// allowance is the last name that a connection's rights have let it send to, or receive from. Most
// keep to one, and to walk the policies for each message would cost Direct traffic a quarter of its rate.
type allowance struct {
	rights *policy.Rights
	name   string
	entry  *policy.Entry
}

func (a *allowance) is(rights *policy.Rights, name string) bool {
	return a.rights == rights && a.name == name
}

func (a *allowance) set(rights *policy.Rights, name string, entry *policy.Entry) {
	if len(name) <= maxRememberedNameBytes {
		*a = allowance{rights, name, entry}
	}
}

func (e *Engine) decideSend(from *origin, name string) (*policy.Entry, error) {
	if c := from.conn; c != nil && c.sends.is(from.rights, name) {
		return c.sends.entry, nil
	} else if e.mayAnswer(from, name) {
		return nil, nil
	}
	deciding, err := from.rights.Send(name)
	if err == nil && from.conn != nil {
		from.conn.sends.set(from.rights, name, deciding)
	}
	return deciding, err
}

// checkReplyTo keeps a client from granting, to itself or another, a right to answer that it lacks.
func (e *Engine) checkReplyTo(from *origin, m *message.Message) error {
	p := m.Properties
	// Only a link's own member can tell its reply addresses, so the others believe a request that names one.
	grants := topic.IsTemporary(p.ReplyTo) && !e.isLateAnswer(p.ReplyTo) || e.cluster != nil && strings.HasPrefix(p.ReplyTo, mapping.ReplyPrefix)
	if grants && !e.mayAnswer(from, p.ReplyTo) {
		if _, err := from.rights.Send(p.ReplyTo); err != nil {
			return errors.New("the message asks for replies on a temporary destination of another client, which has sent this one no request")
		}
	}
	return nil
}

// authorizeSubscribe returns the refusal of a valid filter that the connection may not subscribe to.
func (c *connection) authorizeSubscribe(filter string, use policy.Use) error {
	if topic.IsTemporary(filter) { // which is its own
		return nil
	}
	use.Creates = topic.IsShared(filter) && (use.Creates || c.engine.shared[filter] == nil)
	_, err := c.rights.Subscribe(filter, use)
	return denied(err)
}

// forbids reports whether a message has waited in a session or subscription whose client may no longer
// have it. A member of a queue or group was judged when the delivery began.
func (f *flight) forbids(name string) bool {
	c := f.consumer.conn
	rights := c.rights
	if rights == nil || f.consumer.member != nil || topic.IsTemporary(name) {
		return false
	} else if loan := f.notes.Loan; loan != nil {
		grant, err := rights.Subscribe(loan.Name, policy.Use{})
		return err != nil || !grant.Screen.Receives(name)
	}
	if c.receives.is(rights, name) {
		return false
	} else if !rights.Receives(name) {
		return true
	}
	c.receives.set(rights, name, nil)
	return false
}

// withhold deals with such an item, which has been taken from its consumer. It was acknowledged, so it
// becomes a dead letter, or else stays. Its error destination is passed over, since the client may be
// able to read that.
func (e *Engine) withhold(k *consumer, it item) {
	const why = "its subscriber may no longer receive it"
	if it.qos == 2 && it.attempts > 1 {
		// The client may hold its packet id, and would take a later message with that id for a repeat.
		k.conn.reply(&door.Request{Op: door.OpReceived, Reply: true, PacketID: it.packetID}, outcomeDone)
	}
	it.attempts, it.packetID = it.attempts-1, 0
	switch b := k.backlog; {
	case it.is(flagTransient | flagFromRetained):
		e.countDiscarded(&it, "its subscriber may no longer receive it")
		e.noteDrop(&it, deadletter.Refused, "dropped a message that its subscriber may no longer receive")
		e.finish(b, &it)
	case it.is(flagStrict) || e.deadLetters.queue == nil:
		e.amend(b, &it, func(n *notes) { n.Failures = max(n.Failures, 1) }) // which under strict_order halts the rest
		e.stay(b, it, deadletter.Refused, errors.New(why))
	default:
		e.conclude(b, it, nil, "", deadletter.Letter{Reason: deadletter.Refused, Detail: why})
	}
}
