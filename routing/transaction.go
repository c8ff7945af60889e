package routing

import (
	"pontoon/internal/door"
	"pontoon/internal/message"
)

const (
	// plannedPerMs paces a commit that waits for room, so that planning it takes a few percent of the time.
	plannedPerMs = 100
	// maxRevoked bounds a connection's list of deliveries that were taken back, which then starts afresh.
	maxRevoked = 4096
)

var errRevoked = door.Refuse(door.Invalid,
	"the transaction acknowledges a message that a NACK, ABORT or UNSUBSCRIBE has given back; acknowledge it when it comes again")

// transaction gathers what a client wants done all at once. Nothing of it is stored before its
// commit, which is one hold of the lock and so one commit of the journal.
type transaction struct {
	sends []*message.Message
	bytes int64
	acks  []heldAck
	nacks []heldNack
	// usedAtMs is when the client last added to it.
	usedAtMs int64
	// stagedAtChange is the count of changes to pauses at its last send.
	stagedAtChange uint64
}

// memoryBytes counts each message twice, since the commit needs a copy of them all at once.
func (t *transaction) memoryBytes() int64 {
	return 2 * (t.bytes + int64(len(t.sends))*messageMemoryBytes)
}

// heldAck is an item that a transaction has acknowledged. It has left its consumer's window, so
// that a transaction can be longer than that, and it stays here even if the consumer stops.
type heldAck struct {
	*asideItem
	backlog *backlog
	tag     door.Tag
	number  uint64 // of its flight
}

// heldNack leaves its flight with the consumer, so that an abort has nothing to undo.
type heldNack struct {
	flight *flight
	op     door.Op
}

func (c *connection) begin(id door.TransactionID) {
	if c.transactions == nil {
		c.transactions = map[door.TransactionID]*transaction{}
	}
	c.transactions[id] = new(transaction)
}

// stageSend refuses at once what a commit could only refuse later.
func (c *connection) stageSend(t *transaction, m *message.Message) error {
	e, limits := c.engine, &c.engine.options.Config.Limits
	size := int64(m.Size())
	r, err := e.route(m.Topic)
	if from := c.origin(); err == nil && !e.isLateAnswer(m.Topic) {
		expiresMs := m.ExpiresMs // max_ttl counts from the commit
		_, err = e.authorizeSend(&from, m)
		m.ExpiresMs = expiresMs
	}
	switch {
	case err != nil:
	case r.paused&closedToSends != 0:
		err = errPaused(m.Topic)
	case len(t.sends) >= limits.MaxTransactionMessages:
		err = door.Refuse(door.Full, "a transaction sends at most %d messages (limits.max_transaction_messages)", limits.MaxTransactionMessages)
	case t.bytes+size > int64(limits.MaxTransactionBytes):
		err = door.Refuse(door.Full, "a transaction sends at most %d bytes (limits.max_transaction_bytes)", limits.MaxTransactionBytes)
	case e.memoryIsFull():
		err = errMemoryFull
	default:
		err = e.checkLevel(m.Level)
	}
	if err != nil {
		c.refuse(&draft{sends: []sendPlan{{message: m, route: r}}}, err)
		return err
	}
	before := t.memoryBytes()
	t.stagedAtChange = e.pauses.changes
	t.sends, t.bytes, t.usedAtMs = append(t.sends, m), t.bytes+size, e.nowMs
	e.usage.pendingBytes += t.memoryBytes() - before
	return nil
}

// revoke remembers that a delivery is no longer the connection's to acknowledge.
func (c *connection) revoke(tag door.Tag) {
	if c.session != nil || c.ended {
		return
	} else if c.revoked == nil || len(c.revoked) >= maxRevoked {
		c.revoked = map[door.Tag]struct{}{}
	}
	c.revoked[tag] = struct{}{}
}

// stageAnswer is settle within a transaction. To ignore an acknowledgement that comes too late would
// commit the rest of the transaction without it.
func (c *connection) stageAnswer(t *transaction, r *door.Request) (*door.Outcome, *consumer, error) {
	f := c.findFlight(r.Consumer, r.Tag)
	if _, revoked := c.revoked[r.Tag]; f == nil && revoked && r.Op == door.OpAck {
		return nil, nil, errRevoked
	} else if f == nil || f.staged {
		return outcomeMissing, nil, nil
	}
	k := f.consumer
	t.usedAtMs = c.engine.nowMs
	for covered := range f.covers() {
		if r.Op == door.OpAck {
			held := c.engine.setAside(k.backlog, &asideItem{item: k.land(covered), reserved: true, acknowledged: true})
			t.acks = append(t.acks, heldAck{held, k.backlog, covered.tag, covered.number})
		} else {
			covered.staged, t.nacks = true, append(t.nacks, heldNack{covered, r.Op})
		}
	}
	return outcomeDone, k, nil
}

// commitTransaction does all of a transaction, or none. An error ends the connection, unless it is
// errWaiting.
func (c *connection) commitTransaction(id door.TransactionID, sinceMs int64) error {
	e, t, from := c.engine, c.transactions[id], c.origin()
	if e.draining && len(t.sends) > 0 {
		return e.whyDraining()
	}
	d := e.draftAfter(t.acks)
	d.stagedAtChange = t.stagedAtChange
	for _, m := range t.sends {
		if refusal := e.planSend(d, &from, m); refusal != nil && c.waitsFor(refusal, sinceMs) {
			c.stall.restsUntilMs = e.nowMs + int64(len(d.sends)+len(t.acks))/plannedPerMs
			return errWaiting
		} else if refusal != nil {
			c.refuse(d, refusal)
			c.closeTransaction(id, true)
			return refusal
		}
	}
	before := e.written()
	if d.storeBytes > 0 {
		e.write().Grow(int(d.storeBytes) + entryBytes*(2*len(d.sends)+len(d.copies)+len(t.acks)))
	}
	for _, ack := range t.acks {
		if it, held := e.takeAside(ack.backlog, ack.asideItem); held {
			e.noteStep("acknowledged", &it, nil, "")
			e.finish(ack.backlog, &it)
		}
	}
	for _, nack := range t.nacks {
		if k := nack.flight.consumer; k != nil {
			e.answer(nack.flight, nack.op)
			defer e.refill(&k.windows.acked)
		}
	}
	if e.written() != before {
		from.lane = e.written()
	}
	c.carryOut(d, &from)
	c.closeTransaction(id, false)
	return nil
}

// draftAfter returns a draft that counts on the room which acknowledgements will make.
func (e *Engine) draftAfter(acks []heldAck) *draft {
	d := &draft{several: true, letters: map[string]int{}}
	for _, ack := range acks {
		if ack.gone || ack.is(flagFromRetained) {
			continue
		}
		d.addLoad(ack.notes.via, -1, -int64(ack.record.Size))
		if ack.notes.Quota != "" && ack.notes.Letter == nil {
			d.addToQuota(ack.notes.Quota, -1, -int64(ack.record.Size))
		}
		if l := ack.notes.Letter; l != nil && e.isDeadLetter(&ack.item) {
			d.letters[l.Subscription]--
		}
	}
	return d
}

// closeTransaction forgets a transaction, and gives back what it still holds. After an abort those
// count as failed deliveries; when the connection ends they are like any that it has not answered.
func (c *connection) closeTransaction(id door.TransactionID, aborted bool) {
	e, t := c.engine, c.transactions[id]
	delete(c.transactions, id)
	e.usage.pendingBytes -= t.memoryBytes()
	for _, nack := range t.nacks {
		nack.flight.staged = false
	}
	if aborted {
		for _, k := range c.recallSuccessors(t.acks) {
			defer e.refill(&k.windows.acked)
		}
	}
	for _, ack := range t.acks {
		if it, held := e.takeAside(ack.backlog, ack.asideItem); held && aborted {
			c.revoke(ack.tag)
			e.redeliver(ack.backlog, it, true)
		} else if held {
			e.putBack(ack.backlog, it)
			e.stir(ack.backlog)
		}
	}
}

func (c *connection) oldestHeldAck() (oldest *heldAck) {
	for _, t := range c.transactions {
		for i := range t.acks {
			if ack := &t.acks[i]; !ack.gone && (oldest == nil || ack.number < oldest.number) {
				oldest = ack
			}
		}
	}
	return oldest
}
