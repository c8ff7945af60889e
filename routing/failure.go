package routing

import (
	"pontoon/deadletter"
	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/qos"
)

var (
	errNoSubscribers = door.Refuse(door.NoSubscribers, "no subscription wants the message, and no_subscribers does not accept that")
	errStillUnheard  = door.Refuse(door.NoSubscribers, "no subscription wants the message")
)

// blame is the refusal of a publish that a subscription has no room for.
type blame struct {
	*door.Refusal
	subscription *subscription
	rule         string
	settings     *settings // for its copy
	// abroad is the id of the one to blame if that is another member's. subscription is then the outbox's.
	abroad     string
	mayBeStale bool // it rests on a notice, and is worth a recheck
}

func (b *blame) Unwrap() error { return b.Refusal }

// planRoom changes the fate of a copy that finds no room.
func (e *Engine) planRoom(d *draft, from *origin, p *sendPlan, t *target, c *copyPlan) error {
	m, s := p.message, c.notes.via
	stored := c.fate == qos.Keep && t.backlog.lasts()
	c.short = e.lacksRoom(d, s, c.fate)
	switch {
	case from.will:
		c.displaces = c.short != notShort && s.settings.discardsOld
		if c.short = e.lastShortage(stored); c.short != notShort {
			c.fate = qos.Miss
		}
		return nil
	case t.backlog.paused != 0 && !p.route.toQueue && t.backlog.isClosedTo(d):
		c.short = shortOfPause
	case t.settings.Quota != "" && c.fate == qos.Keep && !from.whole && e.isOverQuota(d, t.settings.Quota):
		c.short = shortOfQuota
	case stored && (c.short == notShort || s.settings.discardsOld) && !e.storeHasRoom(d.storeBytes+int64(m.Size())):
		c.short = shortOfStore
	case c.short == notShort:
		return nil
	}
	return e.planFailure(d, from, p, t, c)
}

// planFailure asks the delivery rules about a copy that has no room.
func (e *Engine) planFailure(d *draft, from *origin, p *sendPlan, t *target, c *copyPlan) error {
	m, s, policy := p.message, c.notes.via, t.settings.policy
	full := qos.Full{Subscriber: s.subscriber(), Durable: t.backlog.lasts(), DiscardsOld: s.settings.discardsOld && c.short.yieldsToDiscard()}
	straight := p.route.toQueue && t.backlog.Shared || from.again // so that no topic's rule applies
	if straight {
		policy = qos.Policy{Persistent: qos.All, NonPersistent: qos.All}
	}
	var noLetter error
	if policy.UseDLQ = policy.UseDLQ && !c.strict; policy.UseDLQ && !full.DiscardsOld {
		noLetter = e.letterLacksRoom(d, m, s.id)
		full.DeadLetterHasRoom = noLetter == nil
	}
	fate := policy.Fate(m.Level, full)
	if c.short == shortOfStore && fate == qos.Miss {
		fate = m.Level.FateWhenFull(full.Subscriber)
	}
	switch fate {
	case qos.Displace:
		c.displaces = true
		return nil
	case qos.DeadLetter:
		e.addLetter(d, p, s.id)
	case qos.Refuse:
		c.fate = fate
		return e.newBlame(c, t.settings, m.Level, straight, noLetter)
	default:
	}
	c.fate = fate
	return nil
}

func (e *Engine) newBlame(c *copyPlan, settings *settings, level qos.Level, straight bool, noLetter error) *blame {
	b := &blame{Refusal: c.short.refusal(c.notes.via), subscription: c.notes.via, settings: settings}
	if c.short == shortOfQuota {
		b.Refusal = errQuotaFull(settings.Quota, c.notes.via.backlog)
	}
	if !straight && c.short != shortOfStore {
		b.cite(level, c.strict, noLetter)
	}
	return b
}

// cite adds the rule by which a full subscription refuses the publish.
func (b *blame) cite(level qos.Level, strict bool, noLetter error) {
	b.rule = b.settings.rule(level)
	why := "usedlq is false"
	if noLetter != nil {
		why = "it cannot be dead-lettered: " + noLetter.Error()
	} else if strict {
		why = "strict_order is true"
	}
	b.Refusal = door.Refuse(door.Full, "%s; %s covers it, and %s", b.Reason, b.rule, why)
}

// planUnheard applies no_subscribers to a message that no subscription wants.
func (e *Engine) planUnheard(d *draft, from *origin, p *sendPlan) error {
	var err error
	switch rule := p.route.settings.NoSubscribers; {
	case from.crossing != nil:
		e.planUnheardArrival(from, p)
	case from.again:
		err = errStillUnheard
	case p.message.Retain && len(p.message.Body) == 0: // it is for the retained value, and may clear that
	case rule == "refuse", rule == "dead_letter" && p.strict():
		err = errNoSubscribers
	case rule == "dead_letter":
		if cause := e.planLetter(d, p, deadletter.NoSubscribers, ""); cause != nil {
			err = door.Refuse(door.Full, "no subscription wants the message, and it cannot be dead-lettered: %v", cause)
		}
	}
	if from.will {
		return nil
	}
	return err
}

// planLetter sends a message that reaches no subscription to the dead-letter queue, if there is room.
func (e *Engine) planLetter(d *draft, p *sendPlan, reason deadletter.Reason, detail string) error {
	err := e.letterLacksRoom(d, p.message, "")
	if err == nil {
		p.letter = &deadletter.Letter{Reason: reason, Detail: detail}
		e.addLetter(d, p, "")
	}
	return err
}

func (e *Engine) letterLacksRoom(d *draft, m *message.Message, source string) error {
	if err := e.deadLetterLacksRoom(d, source); err != nil {
		return err
	} else if !e.storeHasRoom(d.storeBytes + int64(m.Size())) {
		return errStoreFull
	}
	return nil
}

func (e *Engine) addLetter(d *draft, p *sendPlan, source string) {
	if d.letters == nil {
		d.letters = map[string]int{}
	}
	d.letters[source]++
	d.addLoad(e.deadLetters.queue.sharing.main, 1, int64(p.message.Size()))
	p.stored = true
}
