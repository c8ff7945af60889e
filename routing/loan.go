package routing

import (
	"pontoon/deadletter"
	"pontoon/internal/entry"
)

// lend sends an item of a queue or group at QoS 2 to a durable session. It moves to the session's
// backlog, which finishes the exchange across reconnects and restarts, so no other member gets it
// (MQTT-4.8.2-4). It still counts against the lender's limits.
func (e *Engine) lend(k *consumer, it item) {
	lender, session, lent := k.backlog, k.conn.session, it
	n := lent.edit()
	n.subscriptionIDs, n.Loan = k.member.notes.subscriptionIDs, &entry.Loan{Lender: lender.ID, Place: it.place, Name: lender.Name.Filter}
	if !k.member.RetainAsPublished {
		lent.flags &^= flagRetain
	}
	e.records.Hold(it.record)
	e.finish(lender, &it)
	e.adopt(session, &lent)
	if it.isInUnit() {
		e.countOut(lender, &it, k, 0)
	}
	e.records.Release(it.record)
	e.send(session.owner(), lent, 2)
}

// lender returns the queue or group that a session has an item from, if that still exists.
func (it *item) lender() *backlog {
	if b := it.notes.via.backlog; it.notes.Loan != nil && b.Shared && !b.dropped {
		return b
	}
	return nil
}

// unlend makes a lent item, which has been taken from its place in the session, its lender's again.
// The caller finds it a place there.
func (e *Engine) unlend(session *backlog, it item) item {
	lender, returned := it.lender(), it
	n := returned.edit()
	returned.place, returned.packetID, n.subscriptionIDs, n.Loan = n.Loan.Place, 0, nil, nil
	e.records.Hold(it.record)
	e.finish(session, &it)
	e.state(lender, &returned)
	e.hold(lender, &returned)
	e.records.Release(it.record)
	return returned
}

// giveBack returns such an item to its old place.
func (e *Engine) giveBack(session *backlog, it item) {
	lender, returned := it.lender(), e.unlend(session, it)
	if it.packetID != 0 {
		e.breakOff(lender, returned)
	} else {
		e.arrive(lender, returned)
	}
	e.stir(lender)
}

// returnLoans gives the lenders what a session that is ending has not finished.
func (e *Engine) returnLoans(session *backlog) {
	var places []entry.Place
	for it := range session.itemsAfter(0) {
		if it.lender() != nil {
			places = append(places, it.place)
		}
	}
	for _, place := range places {
		it, waited := session.take(place)
		if !waited {
			it, _ = e.takeAside(session, *session.aside.Get(uint64(place)))
		}
		e.giveBack(session, it)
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
