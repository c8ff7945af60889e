package routing

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"pontoon/internal/door"
	"pontoon/qos"
)

// deliver fills a client's window, oldest first.
func (m *model) deliver(client int) {
	mine := func(test func(*modelCopy) bool) []int {
		return m.keys(func(c *modelCopy) bool { return m.clientOf(c) == client && test(c) })
	}
	if !m.online[client] {
		return
	}
	ready := mine(func(c *modelCopy) bool { return c.sentAt == 0 && !m.delayed(c) && !m.overdue(c) })
	room := m.clients[client].window - len(mine(func(c *modelCopy) bool { return c.sentAt != 0 && !c.acked }))
	ready = ready[:min(room, len(ready))]
	if len(ready) > 0 && len(mine(func(c *modelCopy) bool { return c.strict && c.failures > 0 && m.delayed(c) })) > 0 {
		m.meet("strict_order held a backlog")
		return
	}
	for _, key := range ready {
		c := m.at(key)
		m.clock++
		c.sentAt, c.begun = m.clock, m.clients[client].session
		c.attempts++
		m.deliveries = append(m.deliveries, modelDelivery{client, key, describeDelivery(c.name, c.qos, c.attempts, c.reason)})
	}
}

func (m *model) deliverAll() {
	for client := range m.clients {
		m.deliver(client)
	}
}

func (m *model) settle(key int, op door.Op) {
	c := m.at(key)
	c.sentAt, c.begun, c.acked, c.nacked = 0, false, false, false
	switch op {
	case door.OpNack:
		m.fail(key, true)
	case door.OpReject:
		m.giveUp(key, "rejected")
	default:
		m.remove(key)
	}
}

// fail counts a delivery that has failed.
func (m *model) fail(key int, delayed bool) {
	if c := m.at(key); c.failures >= m.number(c.sub, "redelivery_limit") && !c.strict {
		m.giveUp(key, "redelivery-limit")
	} else {
		m.keep(c, delayed)
	}
}

func (m *model) keep(c *modelCopy, delayed bool) {
	if delayed {
		c.notBefore = m.now + min(m.redeliveryDelay(c.sub)<<min(c.failures, 10), time.Minute)
	}
	c.failures++
}

func (m *model) giveUp(key int, reason string) {
	c := *m.at(key)
	tally, to, hasRoom := &m.tallies[c.sub], m.dlq, m.dlqHasRoom(m.ids[c.sub], 0)
	if c.sub != m.dlq && m.own(c.sub, "error_destination") != "none" {
		to, hasRoom = m.errors, !m.full(m.errors)
	}
	switch {
	case c.strict || c.sub == m.dlq || to >= 0 && !hasRoom:
		if m.meet("a failed message stayed"); reason != "expired" {
			m.keep(m.at(key), true)
		}
		return
	case to < 0:
		tally.discarded++
		m.meet("dropped for want of a dead-letter queue")
	default:
		tally.deadLettered++
		c.dueAgain = 0
		m.file(to, c, reason, m.ids[c.sub])
	}
	if m.remove(key); reason == "expired" {
		tally.expired++
	}
}

func (m *model) file(queue int, c modelCopy, reason, source string) {
	c.expires, c.notBefore = 0, 0
	m.add(modelCopy{modelMessage: c.modelMessage, sub: queue, qos: 1, reason: reason, source: source, dueAgain: c.dueAgain})
	m.meet("dead letter: "+reason, "dead letter in "+m.ids[queue])
}

// expire may take the copies in any order, and takes that of the letters that the engine has made.
func (m *model) expire(letters []string) {
	rank := func(key int) uint {
		c := m.at(key)
		return uint(slices.Index(letters, c.name+" "+m.ids[c.sub]))
	}
	due := m.keys(m.overdue)
	slices.SortStableFunc(due, func(a, b int) int { return cmp.Compare(rank(a), rank(b)) })
	for _, key := range due {
		if c := m.at(key); m.own(c.sub, "expiration_policy") == "redirect" && !c.strict {
			m.giveUp(key, "expired")
		} else {
			m.tallies[c.sub].expired++
			m.remove(key)
			m.meet("expired and dropped")
		}
	}
}

// stage is settle within a transaction.
func (m *model) stage(client, key int, op door.Op) {
	t, c := &m.open[client], m.at(key)
	t.answers = append(slices.Clip(t.answers), modelAnswer{key, op})
	c.acked, c.nacked = op == door.OpAck, op != door.OpAck
}

func (m *model) abort(client int) {
	for _, a := range m.open[client].answers {
		if m.at(a.key).nacked = false; a.op == door.OpAck {
			m.settle(a.key, door.OpNack)
			m.meet("ACK aborted")
		}
	}
	m.open[client] = modelTransaction{}
}

func (m *model) connect(client int, clientID string) {
	m.online[client] = true
	for sub, s := range m.subs {
		if s.client == client && m.ids[sub] == "" {
			m.ids[sub], m.tallies[sub] = cmp.Or(s.id, "subscription."+clientID), modelTally{}
		}
	}
}

func (m *model) disconnect(client int, lost bool) {
	out := m.keys(func(c *modelCopy) bool { return m.clientOf(c) == client && c.sentAt != 0 })
	slices.SortFunc(out, func(a, b int) int { return m.at(a).sentAt - m.at(b).sentAt })
	for _, key := range out {
		c := m.at(key)
		c.sentAt, c.acked, c.nacked = 0, false, false
	}
	if lost && len(out) > 0 && !m.clients[client].session {
		m.fail(out[0], false)
		m.meet("a lost connection counted")
	}
	m.online[client], m.open[client] = false, modelTransaction{}
	for sub, s := range m.subs {
		if s.client == client && !m.clients[client].durable {
			m.remove(m.keys(func(c *modelCopy) bool { return c.sub == sub })...)
			m.ids[sub] = ""
		}
	}
}

func (m *model) restart() {
	for client := range m.clients {
		m.disconnect(client, false)
	}
}

// purge spares a QoS 2 exchange that has begun, as it does all that is in flight.
func (m *model) purge(sub int) {
	idle := m.keys(func(c *modelCopy) bool { return c.sub == sub && c.sentAt == 0 && (c.qos < 2 || !c.begun) })
	m.remove(idle...)
	m.tallies[sub].discarded += uint64(len(idle))
	if m.answer = fmt.Sprint("purged ", len(idle)); len(idle) > 0 {
		m.meet("purged")
	}
}

// replay takes the letters with a reason, or all.
func (m *model) replay(reason string) {
	letters := m.keys(func(c *modelCopy) bool { return c.sub == m.dlq && (reason == "" || c.reason == reason) })
	replayed := 0
	for _, key := range letters {
		if c := *m.at(key); c.sentAt == 0 && m.handBack(c) {
			m.remove(key)
			replayed++
		} else {
			m.meet("a letter was not replayed")
		}
	}
	m.answer = fmt.Sprintf("replayed %d, remaining %d", replayed, len(letters)-replayed)
}

func (m *model) handBack(c modelCopy) bool {
	if c.notBefore, c.dedupID = c.dueAgain, ""; c.source == "" {
		c.level, c.notBefore = max(c.level, qos.NonPersistent), 0
		p := m.plan(c.modelMessage, true)
		if p.refused || len(p.fates) == 0 {
			return false
		}
		m.carryOut(p, true)
		m.meet("published again")
		return true
	}
	sub := slices.Index(m.ids, c.source)
	if sub < 0 || m.full(sub) {
		return false
	}
	m.add(modelCopy{modelMessage: c.modelMessage, sub: sub, qos: m.deliveryQoS(c.level, sub), strict: m.own(sub, "strict_order") == "true"})
	m.meet("replayed")
	return true
}
