package routing

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/topic/topictest"
	"pontoon/qos"
)

// modelPlan is what the rules say of one publish. Its fates have the names that explain gives them.
type modelPlan struct {
	message         modelMessage
	fates           []modelFate
	repeat, unheard bool
	refused, strict bool
	again           bool // it is a replay, which no rule of its topic excuses
}

type modelFate struct {
	sub    int
	fate   string
	qos    uint8
	strict bool
}

// deliveryQoS follows the table of service levels. Only MQTT sessions do not promote.
func (m *model) deliveryQoS(level qos.Level, sub int) uint8 {
	switch s := m.subs[sub]; {
	case level == qos.ExactlyOnce:
		return s.qos
	case level == qos.Direct && m.clients[s.client].session:
		return 0
	default:
		return min(s.qos, 1)
	}
}

func (m *model) wants(sub int, message modelMessage) bool {
	s := m.subs[sub]
	return m.ids[sub] != "" && (message.red || !s.redOnly) && (topictest.Matches(s.filter, message.topic) || s.collects == message.topic)
}

// copyAttribute is the topic's, unless a queue sets it for its own copy.
func (m *model) copyAttribute(key string, sub int, topic string) string {
	if s := m.subs[sub]; s.isQueue() {
		return m.attribute(key, s.filter, topic)
	}
	return m.attribute(key, topic)
}

func (m *model) dlqHasRoom(source string, planned int) bool {
	fromThere := m.keys(func(c *modelCopy) bool { return c.sub == m.dlq && c.source == source })
	return m.dlq >= 0 && m.load(m.dlq)+planned < m.number(m.dlq, "max_messages") && len(fromThere) < m.maxPerSource
}

func (m *model) plan(message modelMessage, again bool) modelPlan {
	p := modelPlan{message: message, again: again, strict: m.attribute("strict_order", message.topic) == "true"}
	if p.repeat = message.dedupID != "" && m.dedup[message.topic+message.dedupID] > m.now; p.repeat {
		return p
	}
	var failing []modelFate
	for sub, s := range m.subs {
		if !m.wants(sub, message) {
			continue
		}
		f := modelFate{sub: sub, fate: "takes", qos: m.deliveryQoS(message.level, sub)}
		f.strict = m.copyAttribute("strict_order", sub, message.topic) == "true" || m.own(sub, "strict_order") == "true"
		p.strict = p.strict || f.strict
		switch {
		case f.qos == 0 && !m.online[s.client]:
			f.fate = "missed"
		case s.qos == 0 || !m.full(sub): // a Direct subscriber that reads is never full
		case m.own(sub, "max_messages_behavior") == "discard_old":
			f.fate = "discards_old"
		default:
			failing = append(failing, f)
			continue
		}
		p.fates = append(p.fates, f)
	}
	m.planFailures(&p, failing)
	if len(p.fates) == 0 {
		rule := m.attribute("no_subscribers", message.topic)
		p.unheard = rule == "dead_letter" && !p.strict && m.dlqHasRoom("", 0)
		p.refused = rule != "accept" && !p.unheard
	}
	return p
}

// planFailures takes the full subscriptions in any order, which decides who gets the last room in
// the dead-letter queue.
func (m *model) planFailures(p *modelPlan, failing []modelFate) {
	topic, letters := p.message.topic, 0
	straight := p.again || strings.HasPrefix(topic, "$queue/")
	covered := func(f modelFate) bool {
		rule := m.rule(p.message, f.sub)
		return rule == "all" || rule == "alldur" && m.clients[m.subs[f.sub].client].durable
	}
	eligible := func(f modelFate) bool {
		return !straight && !f.strict && (f.qos > 0 || covered(f)) && m.copyAttribute("usedlq", f.sub, topic) == "true" && m.dlqHasRoom(m.ids[f.sub], letters)
	}
	for len(failing) > 0 {
		i := slices.IndexFunc(failing, func(f modelFate) bool { return !eligible(f) })
		if i < 0 {
			i = m.choices.choose(len(failing))
		}
		f := failing[i]
		failing = slices.Delete(failing, i, i+1)
		switch rule := m.rule(p.message, f.sub); {
		case eligible(f):
			f.fate = "dead_lettered"
			letters++
		case straight:
			f.fate, p.refused = "refuses", true
			m.meet("refused by a full queue")
		case covered(f):
			f.fate, p.refused = "refuses", true
			m.meet("refused under " + rule)
		default:
			f.fate = "missed"
			m.meet("missed under " + rule)
		}
		p.fates = append(p.fates, f)
	}
}

func (m *model) rule(message modelMessage, sub int) string {
	switch message.level {
	case qos.Direct:
		return cmp.Or(m.copyAttribute("npmsgdlv", sub, message.topic), "allavail")
	case qos.NonPersistent:
		return cmp.Or(m.copyAttribute("npmsgdlv", sub, message.topic), "alldur")
	default:
		return m.copyAttribute("pmsgdlv", sub, message.topic)
	}
}

// carryOut does what a plan that is not refused says.
func (m *model) carryOut(p modelPlan, eager bool) {
	message := p.message
	if p.repeat {
		m.meet("repeat dropped")
		return
	} else if message.dedupID != "" {
		m.dedup[message.topic+message.dedupID] = m.now + time.Minute
	}
	if p.unheard {
		m.file(m.dlq, modelCopy{modelMessage: message}, "no-subscribers", "")
	}
	for _, f := range p.fates {
		c, client := modelCopy{modelMessage: message, sub: f.sub, qos: f.qos, strict: f.strict}, m.subs[f.sub].client
		switch {
		case f.fate == "missed" && (f.qos > 0 || m.online[client]):
			m.tallies[f.sub].rejected++
		case f.fate == "missed":
		case f.fate == "dead_lettered":
			m.tallies[f.sub].deadLettered++
			c.dueAgain = message.notBefore
			m.file(m.dlq, c, "full", m.ids[f.sub])
		case f.qos == 0:
			m.tallies[f.sub].published++
			m.deliveries = append(m.deliveries, modelDelivery{client, 0, describeDelivery(message.name, 0, 1, "")})
			m.meet("Direct delivery")
		default:
			if f.fate == "discards_old" && m.full(f.sub) {
				m.discardOld(f.sub)
			}
			if m.add(c); eager || m.choices.choose(2) == 0 {
				m.deliver(client)
			}
		}
	}
}

func (m *model) discardOld(sub int) {
	load := m.load(sub)
	idle := m.keys(func(c *modelCopy) bool { return c.sub == sub && c.sentAt == 0 && !c.begun })
	doomed := idle[:min(len(idle), max(load/20, load+1-m.number(sub, "max_messages")))]
	m.remove(doomed...)
	m.tallies[sub].discarded += uint64(len(doomed))
	m.meet("discard_old")
}

func (m *model) countRefusal(p modelPlan) {
	for _, f := range p.fates {
		if f.fate == "refuses" {
			m.tallies[f.sub].rejected++
		}
	}
	if len(p.fates) == 0 {
		m.meet("refused for want of subscribers")
	}
}

func (m *model) explain(p modelPlan) {
	for _, f := range p.fates {
		if p.refused && f.fate != "refuses" {
			f.fate = "withheld"
		}
		m.explained = append(m.explained, m.ids[f.sub]+" "+f.fate)
	}
	slices.Sort(m.explained)
	if m.explained = append(m.explained, "accepted"); p.refused {
		m.explained[len(m.explained)-1] = "refused"
	}
}

// publish follows the table of refusals, in which a session stands for MQTT 5.
func (m *model) publish(client int, message modelMessage) {
	p := m.plan(message, false)
	if m.explain(p); !p.refused {
		if m.carryOut(p, true); len(p.fates) == 0 && !p.repeat {
			m.answer = "missing"
		}
		return
	}
	switch m.countRefusal(p); {
	case message.level == qos.Direct:
		m.meet("Direct publish dropped")
	case m.clients[client].session && !p.strict:
		m.answer = "refused"
	default:
		m.answer = "ended by a refusal"
		m.disconnect(client, false)
	}
}

// commit judges the sends by the room that there is once the transaction's ACKs have taken effect.
// It does not count on room that its NACKs or discard_old would make.
func (m *model) commit(client int) {
	t := m.open[client]
	acked := m.keys(func(c *modelCopy) bool { return c.acked && m.clientOf(c) == client })
	trial := m.fork(m.choices)
	trial.remove(acked...)
	var plans []modelPlan
	for _, message := range t.sends {
		if message.notBefore != 0 {
			message.notBefore += m.now
		}
		p := trial.plan(message, false)
		if p.refused {
			m.countRefusal(p)
			m.abort(client)
			m.disconnect(client, false)
			m.answer = "ended by a refusal"
			m.meet("commit refused")
			return
		}
		plans = append(plans, p)
		p.fates = slices.Clone(p.fates)
		for i := range p.fates {
			p.fates[i].fate = strings.Replace(p.fates[i].fate, "discards_old", "takes", 1)
		}
		trial.carryOut(p, true)
	}
	m.open[client] = modelTransaction{}
	m.remove(acked...)
	for _, a := range t.answers {
		if a.op != door.OpAck {
			m.settle(a.key, a.op)
		}
	}
	for _, p := range plans {
		// The room that a NACK leaves in a window may be used before the sends or after them.
		m.carryOut(p, len(acked) == len(t.answers))
	}
	if len(acked) > 0 && len(plans) > 0 {
		m.meet("commit of sends and ACKs")
	}
}
