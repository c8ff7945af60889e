package routing

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"pontoon/configs"
	"pontoon/deadletter"
	"pontoon/internal/entry"
	"pontoon/internal/manage"
	"pontoon/internal/message"
	"pontoon/internal/policy"
	"pontoon/internal/selector"
	"pontoon/qos"
)

// Explain implements manage.Engine.
func (m manager) Explain(published *message.Message, sender *policy.Client) (manage.Explanation, error) {
	x := manage.Explanation{Outcome: "accepted", Attributes: map[string]manage.Attribute{}, Subscriptions: []manage.Fate{}}
	err := m.locked(func() error {
		published.Topic = m.options.Config.Resolve(published.Topic)
		for _, setting := range m.options.Config.ExplainAttributes(published.Topic) {
			x.Attributes[setting.Key] = manage.Attribute{Value: setting.Value, Source: setting.Source}
		}
		if s := m.settingsFor(published.Topic); m.pausedAt(published.Topic, s) != s.Paused {
			x.Attributes["paused"] = manage.Attribute{Value: m.pausedAt(published.Topic, s).Words(), Source: "operator"}
		}
		from := origin{clientID: published.Publisher, client: sender, rights: m.policies.For(sender)}
		if p := from.rights.ConnectionPolicy(); p != nil {
			x.ConnectionPolicy = p.Name
		}
		from.session, _ = m.sessions.Get(published.Publisher)
		published.ID, published.TimestampMs = message.ID{Incarnation: m.incarnation, Serial: m.nextSerial + 1}, m.nowMs
		d := &draft{thorough: true}
		refusal := m.planStamped(d, &from, published, true)
		x.Rule, x.Reason = m.settingsFor(published.Topic).rule(published.Level), d.sends[0].remark()
		if p := d.sends[0].policy; p != nil {
			x.Policy = p.Name
		}
		if refusal != nil {
			x.Outcome, x.Reason = "refused", refusal.Error()
		}
		if blamed, ok := errors.AsType[*blame](refusal); ok && blamed.settings.SendTimeout > 0 {
			x.Reason += fmt.Sprintf("; it would first wait up to %v for room (send_timeout)", blamed.settings.SendTimeout)
		}
		for i := range d.copies {
			c := &d.copies[i]
			fate := manage.Fate{Subscription: m.row(c.notes.via)}
			fate.Fate, fate.Reason = m.foresee(c, &d.sends[0], &from, refusal != nil)
			x.Subscriptions = append(x.Subscriptions, fate)
		}
		return nil
	})
	slices.SortFunc(x.Subscriptions, func(a, b manage.Fate) int { return cmp.Compare(a.ID, b.ID) })
	return x, err
}

// remark says what becomes of an accepted message that no subscription gets.
func (p *sendPlan) remark() string {
	switch {
	case p.looped:
		return "it has come round a ring of links, so it is acknowledged and dropped"
	case p.repeat && p.seen.Key != (entry.DedupKey{}) && p.seen.UntilMs == 0:
		return "the link has brought it before, so it is acknowledged and dropped"
	case p.repeat:
		return "it repeats a dedup-id, so it is acknowledged and dropped"
	case p.work != nil:
		return "it is held until its unit of work is complete"
	case p.isSalvaged():
		return "it goes to the dead-letter queue: " + p.letter.Detail
	case p.letter != nil:
		return "no subscription wants it, so it goes to the dead-letter queue"
	case p.subscribers == 0:
		return "no subscription wants it"
	}
	return ""
}

// isSalvaged reports whether a message becomes a dead letter in place of a refusal.
func (p *sendPlan) isSalvaged() bool {
	return p.letter != nil && p.letter.Reason != deadletter.NoSubscribers
}

// foresee puts the plan of a copy into words.
func (e *Engine) foresee(c *copyPlan, p *sendPlan, from *origin, refused bool) (fate, reason string) {
	s := c.notes.via
	if c.short != notShort {
		reason = c.short.refusal(s).Reason
	}
	switch b := s.backlog; {
	case c.unwanted:
		return "not_selected", "its selector, no-local or a policy leaves the message out"
	case c.fate == qos.Refuse:
		return "refuses", reason
	case refused:
		return "withheld", reason
	case c.fate == qos.Miss:
		return "missed", cmp.Or(reason, "it is away, and the message would be delivered Direct")
	case c.fate == qos.DeadLetter:
		return "dead_lettered", reason
	case c.displaces:
		return "discards_old", reason
	case b.peer != nil:
		return "forwarded", "that member decides for its own subscriptions"
	case p.message.Properties != nil && p.message.Properties.DelayMs > 0:
		return "buffered", "it is delayed"
	case (p.route.paused|b.paused)&^configs.Production != 0:
		return "buffered", "its destination is paused"
	case c.fate == qos.Pass && !b.Shared:
		return "delivered", ""
	case len(b.consumers) == 0:
		return "buffered", ""
	}
	if reason = e.whyWaits(c, p.message, from); reason != "" {
		return "buffered", reason
	}
	return "delivered", ""
}

// whyWaits returns nothing if dispatch would give a new copy to a consumer at once.
func (e *Engine) whyWaits(c *copyPlan, m *message.Message, from *origin) string {
	b, it := c.notes.via.backlog, &item{notes: c.notes, qos: c.qos, flags: flagIf(c.fate == qos.Pass, flagTransient)}
	if b.halts > 0 {
		return "an earlier message waits to be delivered again (strict_order)"
	}
	var holder *consumer
	if key := unitOf(m, c.settings, b.Shared, from); key != 0 && b.order != nil && b.order.units[key] != nil {
		if u := b.order.units[key]; !key.IsGroup() && u.out+u.waiting.Len()+u.aside.Len() > 0 {
			return "an earlier message of its unit of order has yet to be acknowledged"
		} else if u.out+u.held > 0 {
			holder = u.holder
		}
	}
	var subject selector.Subject
	for k, turns := b.ready.turn, b.ready.count; turns > 0; k, turns = k.next, turns-1 {
		if holder != nil && k != holder || b.Shared && b.sharing.shutsOut(k) || !k.windowFor(k.levelOf(it)).hasRoom() {
			continue
		} else if k.cursor != nil && subject.Message == nil {
			subject.Message = e.view(it, m)
		}
		if k.cursor == nil || k.cursor.sieve.passes(&subject) {
			return ""
		}
	}
	return "no consumer that wants it has room in its window"
}
