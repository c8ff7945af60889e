package routing

import (
	"pontoon/deadletter"
	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/message"
	"pontoon/internal/policy"
	"pontoon/qos"
)

// noCrossing is what most messages have.
var noCrossing = new(message.Crossing)

// receive serves a publish that another member has accepted. Its place goes into the same commit as its
// copies, so it counts once however often it comes. An error ends the connection, and it comes again.
func (c *connection) receive(r *door.Request) error {
	e, p := c.engine, c.peer
	if r.Tag == 0 {
		c.takeIn(r.Message)
		return nil
	} else if entry.Place(r.Tag) <= p.received.Place {
		return nil
	}
	if r.Message.Topic == controlTopic {
		if err := e.obey(p, r.Message.Body); err != nil {
			return err
		}
	} else if err := e.lacksLastRoom(true); err != nil {
		return err
	}
	p.received.Place = entry.Place(r.Tag)
	if e.write().Received(p.received); r.Message.Topic != controlTopic {
		c.takeIn(r.Message)
	}
	return nil
}

// takeIn gives a message to this member's subscriptions. Its sender has been answered, so it cannot be refused.
func (c *connection) takeIn(sent *message.Message) {
	e, m, crossing := c.engine, sent.Clone(), noCrossing // a member in the same process still shares it
	if sent.Properties == nil {
		m.Properties = nil
	} else if m.Properties.DelayMs = 0; m.Properties.Crossing != nil {
		crossing = m.Properties.Crossing
		m.Properties.DelayMs = max(crossing.NotBeforeMs-e.nowMs, 0)
	}
	from := origin{
		crossing: crossing, clientID: m.Publisher, lane: c.lane, generation: crossing.Generation,
		attachesSender: crossing.AttachesSender, again: crossing.Again, whole: crossing.Whole, will: crossing.Will,
	}
	if crossing.User != "" {
		from.client = &policy.Client{User: crossing.User}
	}
	d := e.newDraft()
	if err := e.planStamped(d, &from, m, false); err != nil {
		e.planLastResort(&d.sends[0], deadletter.Refused, err.Error()) // it is a part of a unit of work, and has no copies
	}
	c.carryOut(d, &from)
}

// takeAnyway changes the plan of a copy that would have had its publish refused, had this member been asked.
func (c *copyPlan) takeAnyway(level qos.Level) {
	if c.fate, c.forced = level.Fate(c.notes.via.subscriber(), c.settings.QueueQoS0), true; !level.Guaranteed() {
		c.fate = qos.Miss
	}
}

// planUnheardArrival is for a message whose subscribers have gone while it crossed.
func (e *Engine) planUnheardArrival(from *origin, p *sendPlan) {
	m, c := p.message, from.crossing
	if c.Unheard && c.Member == e.options.Member && !p.route.isHeardAbroad && !from.will && (!m.Retain || len(m.Body) > 0) {
		e.planLastResort(p, deadletter.NoSubscribers, "")
	}
}

// planLastResort makes a dead letter even beyond the queue's limits, since the outbox must move on.
func (e *Engine) planLastResort(p *sendPlan, reason deadletter.Reason, detail string) {
	if e.deadLetters.queue != nil {
		p.letter, p.stored = &deadletter.Letter{Reason: reason, Detail: detail}, true
		return
	}
	e.usage.dropped++
	e.note(e.logs.drops.Warn().Str("topic", p.message.Topic).Str("message_id", p.message.ID.String()).Str("reason", string(reason)).Str("detail", detail),
		"dropped a message from another member that cannot be delivered, and has nowhere else to go")
}
