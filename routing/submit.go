package routing

import "pontoon/internal/door"

const (
	// maxReplyBytes is how much may wait for a client that sends but does not read, before the
	// gateway stops reading from it.
	maxReplyBytes = 4 << 20
	// maxCopiesPerLock keeps a batch with a wide fan-out from holding up everyone else.
	maxCopiesPerLock = 16 << 10
)

// Submit implements door.Attachment.
func (c *connection) Submit(batch []door.Request) (rest []door.Request, pause <-chan struct{}) {
	e := c.engine
	e.lock()
	defer e.unlock()
	var refused *door.Request
	var refusal error
	for i := 0; i < len(batch) && !c.ended; i++ {
		r := &batch[i]
		if refused == nil {
			if e.copiesMade >= maxCopiesPerLock {
				return batch[i:], c.pause()
			}
			if refusal = c.serve(r); refusal != nil {
				refused = r
			}
		} else if settles(r.Op) {
			// Acknowledgements bypass the lane, or a client could never drain its own full backlog.
			r.Reply = false
			_ = c.serve(r) // a settlement cannot be refused
		}
	}
	if refused != nil {
		e.end(c, door.Parting{Cause: refusal}, refused.Receipt)
	}
	return nil, c.pause()
}

func settles(op door.Op) bool { return op >= door.OpAck && op <= door.OpUnfit }

// serve carries out one request and answers it. An error is a refusal that ends the connection.
func (c *connection) serve(r *door.Request) error {
	e := c.engine
	before := e.written()
	outcome := outcomeDone
	var changed *backlog // has something to deliver once the reply is out of the way
	switch r.Op {
	case door.OpPublish, door.OpPublishOnce:
		if e.draining {
			return errShuttingDown
		}
		outcome = c.publish(r)
		if outcome.Err != nil && (c.stopOnRefusal || !r.Reply) {
			return outcome.Err
		}
	case door.OpRelease:
		outcome = e.releaseInbound(c.session, r.PacketID)
	case door.OpAck, door.OpReceived, door.OpComplete, door.OpNack, door.OpReject, door.OpUnfit:
		outcome, changed = c.settle(r)
	case door.OpSubscribe:
		outcome, changed = c.subscribe(r.Subscriptions), c.session
	case door.OpUnsubscribe:
		outcome = c.unsubscribe(r.Subscriptions)
	case door.OpConsume:
		var err error
		if changed, err = c.consume(r.Consumer, r.Consume); err != nil {
			return err
		}
	case door.OpCancel:
		c.cancel(r.Consumer, r.Consume)
	case door.OpDetach:
		e.end(c, *r.Parting, r.Receipt)
		return nil
	case door.OpAttach:
	}
	c.noteWrites(before)
	if r.Op >= door.OpSubscribe && r.Op <= door.OpCancel {
		c.replyFirst(r, outcome)
	} else {
		c.reply(r, outcome)
	}
	if changed != nil {
		e.dispatch(changed)
	}
	return nil
}

// pause returns what the connection's reader must wait for, if anything.
func (c *connection) pause() <-chan struct{} {
	commits := &c.engine.commits
	switch {
	case c.ended:
		return nil
	case c.caused > commits.committed && commits.uncommittedBytes() > maxUncommittedBytes:
		return commits.nextDone()
	case c.replyBytes > maxReplyBytes:
		if c.resume == nil {
			c.resume = make(chan struct{})
		}
		return c.resume
	}
	return nil
}
