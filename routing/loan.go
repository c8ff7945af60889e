package routing

import "pontoon/deadletter"

// lend sends an item of a queue or group at QoS 2 to a durable session. It moves to the session's
// backlog, which finishes the exchange across reconnects and restarts, so no other member gets it
// (MQTT-4.8.2-4). It still counts against the lender's limits.
func (e *Engine) lend(k *consumer, it item) {
	session, lent := k.conn.session, it
	n := lent.edit()
	n.subscriptionIDs, n.Lender = k.member.notes.subscriptionIDs, k.backlog.Name.Filter
	if !k.member.RetainAsPublished {
		lent.flags &^= flagRetain
	}
	e.finishAfter(k.backlog, &it, func() { e.adopt(session, &lent) })
	e.send(session.owner(), lent, 2)
}

// finishAfter ends an item once move has put a copy of it elsewhere.
func (e *Engine) finishAfter(b *backlog, it *item, move func()) {
	e.records.Hold(it.record)
	e.finish(b, it)
	move()
	e.records.Release(it.record)
}

// returnLoans gives the lenders what a session that is ending has not finished.
func (e *Engine) returnLoans(session *backlog) {
	var lent []item
	for it := range session.itemsAfter(0) {
		if it.notes.Lender != "" {
			lent = append(lent, *it)
		}
	}
	for _, found := range lent {
		lender := found.notes.via.backlog
		if lender.dropped || lender == session {
			continue
		}
		it, idle := e.takeIdle(session, found.place)
		if !idle {
			continue
		}
		returned := it
		n := returned.edit()
		n.subscriptionIDs, n.Lender, returned.packetID = nil, "", 0
		e.finishAfter(session, &it, func() { e.adopt(lender, &returned) })
		if it.packetID != 0 && it.attempts > 0 {
			e.breakOff(lender, returned)
		} else {
			e.putBack(lender, returned)
		}
		e.stir(lender)
	}
}

// breakOff deals with an item of a queue or group whose QoS 2 exchange has lost its session. A group
// must not give it to another member (MQTT-4.8.2-5), and makes it a dead letter instead. A queue
// delivers it again, marked.
func (e *Engine) breakOff(b *backlog, it item) {
	switch {
	case it.is(flagReleased):
		e.finish(b, &it)
	case b.isGroup() && !b.dropped:
		e.giveUp(b, it, deadletter.RedeliveryLimit, "the session that was receiving it at QoS 2 has ended")
	default:
		e.putBack(b, it)
	}
}
