package routing

import (
	"cmp"
	"hash/crc32"
	"slices"

	"pontoon/convert"
	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/internal/selector"
	"pontoon/internal/topic"
	"pontoon/qos"
)

// maxOutboxLead is how far publishers may run ahead of a member that is taking its outbox. Beyond it they
// are slowed down, since every new subscription waits for the outboxes.
const maxOutboxLead = 2 * outboxWindow

// abroad is the part of a route that leads to another member.
type abroad struct {
	peer *peer
	// takesAll says that some subscription there wants every message, and selectors are those of the others.
	takesAll  bool
	selectors []*selector.Selector
	notices   []notice
}

func (a *abroad) wants(subject *selector.Subject) bool {
	return a.takesAll || slices.ContainsFunc(a.selectors, func(s *selector.Selector) bool { return s.Matches(subject) })
}

// routeAbroad completes a route with what the other members have announced.
func (e *Engine) routeAbroad(r *route) {
	r.feedsLink = e.declared.linkQueues[r.topic]
	r.isPartitioned = !r.toQueue && r.settings.Forwarding == "partitioned"
	if r.owner = e.ownerElsewhere(r.topic); r.toQueue && r.owner != nil {
		r.targets, r.abroad = nil, []abroad{{peer: r.owner}} // a part of it may be here, for failed messages alone
	} else if !r.isPartitioned {
		r.targets = slices.DeleteFunc(r.targets, func(t target) bool { // of a group's parts, only one takes these
			isIdle := t.backlog.isGroup() && e.ownerElsewhere(t.backlog.Name.Filter) != nil
			r.isHeardAbroad = r.isHeardAbroad || isIdle
			return isIdle
		})
	}
	add := func(i *interest) {
		p := e.cluster.peers[i.Member]
		at := slices.IndexFunc(r.abroad, func(a abroad) bool { return a.peer == p })
		if at < 0 && r.toQueue {
			return
		} else if at < 0 {
			at, r.abroad = len(r.abroad), append(r.abroad, abroad{peer: p})
		}
		switch a := &r.abroad[at]; {
		case !i.Wanted:
			e.addNotice(r, a, i)
		case i.selector == nil:
			a.takesAll = true
		default:
			a.selectors = append(a.selectors, i.selector)
		}
		r.feedsLink = r.feedsLink || i.Wanted && i.Link
	}
	e.cluster.elsewhere.Match(r.topic, add)
	e.cluster.foreseen.Match(r.topic, add)
	if !r.toQueue && e.pauses.somewhere&closedToSends != 0 {
		e.foreseePauses(r)
	}
}

// crossingOf returns what other members are to be told of a message that nobody shares yet.
func crossingOf(m *message.Message) *message.Crossing {
	if m.Properties == nil {
		m.Properties = new(message.Properties)
	}
	if m.Properties.Crossing == nil {
		m.Properties.Crossing = new(message.Crossing)
	}
	return m.Properties.Crossing
}

// admitQueueAbroad is admitQueue by what the queue's member has announced.
func (e *Engine) admitQueueAbroad(r *route) error {
	if _, declared := e.declared.queues[r.topic]; declared || r.abroad[0].takesAll || topic.IsTemporary(r.topic) {
		return nil
	} else if !r.settings.AutoCreate {
		return errNoQueue(r.topic)
	} else if r.owner.queues >= e.options.Config.Limits.MaxQueues+len(e.declared.queues) {
		return e.errTooManyQueues()
	}
	return nil
}

// planPartAbroad sends a part of a unit of work to the one member that gathers its destination's.
func (e *Engine) planPartAbroad(d *draft, from *origin, p *sendPlan) error {
	name, _ := p.message.User(convert.UnitOfWork)
	if _, err := e.readPart(p.message, name); err != nil {
		return err
	} else if p.route.toQueue {
		if err = e.admitQueueAbroad(p.route); err != nil {
			return err
		}
	}
	p.message.Retain, p.subscribers = false, 1
	e.describeSender(from, p)
	return e.planCrossing(d, from, p, p.route.owner)
}

// planCrossings follows the copies for this member's own subscriptions. only is the member that a
// partitioned topic has picked, and else negative.
func (e *Engine) planCrossings(d *draft, from *origin, p *sendPlan, only int) (refusal error) {
	m, r, first := p.message, p.route, len(d.copies)
	d.subject.Message = m
	var crossed uint64 // by member
	for i := range r.abroad {
		a := &r.abroad[i]
		if only >= 0 && a.peer.member != only || !r.toQueue && !a.wants(&d.subject) {
			continue
		} else if p.subscribers == 0 && (from.again || r.settings.NoSubscribers != "accept") {
			c := crossingOf(m)
			c.Unheard, c.Member = true, a.peer.member
		}
		p.subscribers, crossed = p.subscribers+1, crossed|1<<a.peer.member
		refusal = cmp.Or(refusal, e.planCrossing(d, from, p, a.peer), e.heedNotices(d, from, p, a))
	}
	if m.Retain {
		for other := range e.cluster.others {
			if crossed&(1<<other.member) == 0 {
				refusal = cmp.Or(refusal, e.planCrossing(d, from, p, other))
			}
		}
		if only >= 0 {
			c := crossingOf(m)
			c.Partitioned, c.Member = true, only
		}
	}
	if len(d.copies) > first {
		e.describeSender(from, p)
	}
	return refusal
}

// describeSender notes what another member could not tell from the message.
func (e *Engine) describeSender(from *origin, p *sendPlan) {
	m, generation := p.message, from.generation
	if m.Publisher == "" && from.conn != nil && (p.route.settings.DefaultUnitOfOrder == "publisher" || e.declared.ordersByPublisher) {
		generation = from.conn.generation
	}
	if from.again || from.whole || from.will || generation != 0 {
		c := crossingOf(m)
		c.Again, c.Whole, c.Will, c.Generation = from.again, from.whole, from.will, generation
	}
	if from.client != nil && from.client.User != "" && (from.attachesSender || e.declared.attachesSenders) {
		c := crossingOf(m)
		c.User, c.AttachesSender = from.client.User, from.attachesSender
	}
	if m.Properties != nil && m.Properties.DelayMs > 0 {
		crossingOf(m).NotBeforeMs = e.nowMs + m.Properties.DelayMs
	}
}

// planCrossing adds the copy for an outbox, which has no limits but the store's and memory's.
func (e *Engine) planCrossing(d *draft, from *origin, p *sendPlan, to *peer) (refusal error) {
	m, s := p.message, to.main
	c := copyPlan{grant: grant{notes: s.notes}, settings: p.route.settings, fate: qos.Keep, qos: 1}
	switch {
	case from.will: // of any level, since those of a member that has moved come before it has a way to the others
		if c.short = e.lastShortage(true); c.short != notShort {
			c.fate = qos.Miss
		}
	case m.Retain && len(m.Body) == 0: // it makes room
		if c.short = e.lastShortage(true); c.short != notShort {
			c.fate = qos.Refuse
		}
	case !m.Level.Guaranteed() && !m.Retain && to.outbox.owner() == nil:
		c.fate, c.qos, c.short = qos.Miss, 0, shortOfMember
	case !m.Level.Guaranteed() && !m.Retain:
		if c.fate, c.qos, c.short = qos.Pass, 0, e.lacksRoom(d, s, qos.Pass); c.short != notShort {
			c.fate = qos.Miss
		}
	default:
		if c.short = e.lacksRoom(d, s, qos.Keep); c.short == notShort && !e.storeHasRoom(d.storeBytes+int64(m.Size())) {
			c.short = shortOfStore
		}
		if c.short != notShort {
			c.fate = qos.Refuse
		}
	}
	if c.fate == qos.Refuse {
		refusal = &blame{Refusal: c.short.refusal(s), subscription: s, settings: c.settings}
	}
	p.stored, d.copies = p.stored || c.fate == qos.Keep, append(d.copies, c)
	return refusal
}

// cross carries out the copy for an outbox.
func (e *Engine) cross(from *origin, p *sendPlan, c *copyPlan) {
	m, s := p.message, c.notes.via
	b := s.backlog
	if c.fate == qos.Pass && b.ahead == 0 {
		e.pass(s, &output{Event: door.Event{Message: m}}, from.lane)
		return
	} else if p.record == nil {
		p.record = inMemory(m, from)
		e.records.Hold(p.record)
	}
	// A Direct message that is retained or a will must arrive, and those that follow it must not overtake it.
	flags := flagAgeless | flagIf(c.fate == qos.Pass, flagTransient) | flagIf(c.fate == qos.Keep && !m.Level.Guaranteed(), flagFromRetained)
	e.post(b.peer, item{record: p.record, notes: c.notes, qos: c.qos, flags: flags})
	if sender := from.conn; sender != nil && s.buffered > maxOutboxLead && b.owner() != nil {
		sender.slowedUntilMs = max(sender.slowedUntilMs, e.nowMs+1)
	}
}

// partition returns the member that a message of a partitioned topic is for.
func (e *Engine) partition(d *draft, from *origin, p *sendPlan) int {
	m, s := p.message, p.route.settings
	if c := from.crossing; c != nil && c.Partitioned {
		return c.Member
	} else if c != nil {
		return e.options.Member
	} else if unit := unitOf(m, s, true, from); unit != 0 {
		return e.places.OfHash(uint64(unit))
	}
	switch s.LoadBalancing {
	case "round_robin":
		turn := &e.cluster.turns[crc32.ChecksumIEEE([]byte(m.Topic))%uint32(len(e.cluster.turns))]
		member := int(*turn) % e.places.Members()
		if !d.thorough {
			*turn++
		}
		return member
	case "random":
		return e.places.OfHash(uint64(m.ID.Serial))
	}
	if from.link != nil {
		return e.options.Member
	} else if from.client != nil {
		return e.places.OfClient(from.client.ClientID, from.client.User)
	}
	return e.places.OfClient(m.Publisher, "")
}
