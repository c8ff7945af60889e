package routing

import (
	"errors"

	"pontoon/internal/door"
)

const (
	// maxReplyBytes is how much may wait for a client that sends but does not read, before the
	// gateway stops reading from it.
	maxReplyBytes = 4 << 20
	// fewReplyBytes takes its place while the replies to all clients are a burden on memory.
	fewReplyBytes = 16 << 10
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
			} else if r.Message != nil && (c.isSlowed() || c.pace != nil && c.isTooFast(r.Message)) {
				return batch[i:], c.untilResumed()
			} else if e.options.Config.HasAliases() && c.peer == nil {
				e.resolveAliases(r)
			}
			if refusal = c.enter(r); refusal != nil {
				refused = r
			}
		} else if bypasses(r) {
			r.Reply = false
			_ = c.serve(r, 0) // a settlement cannot be refused
		}
	}
	if refused != nil {
		e.end(c, door.Parting{Cause: refusal}, refused.Receipt)
	}
	return nil, c.pause()
}

// bypasses reports whether a request passes the publishes before it, waiting or refused. A client
// could otherwise never drain its own full backlog.
func bypasses(r *door.Request) bool {
	return r.Op >= door.OpAck && r.Op <= door.OpUnfit && r.Transaction == 0
}

// enter serves a request, or puts it in the lane behind a publish that waits.
func (c *connection) enter(r *door.Request) error {
	if c.stall != nil && r.Op == door.OpDetach && r.Parting.Cause != nil {
		// The client will not wait for answers, and others can use what it holds.
		if c.retry(false); c.ended {
			return nil
		}
	}
	if c.engine.cluster != nil && r.Message == nil {
		if wanted := c.prepare(r); wanted != nil {
			c.awaitConfirmation(r, wanted)
			return nil
		}
	}
	err := errWaiting
	if c.stall == nil || bypasses(r) {
		err = c.serve(r, c.engine.nowMs)
	}
	if err != nil && errors.Is(err, errWaiting) {
		c.park(r)
		return nil
	}
	return err
}

// serve carries out one request and answers it. A publish may wait from sinceMs on. An error is a
// refusal that ends the connection, or else errWaiting.
func (c *connection) serve(r *door.Request, sinceMs int64) (err error) {
	e := c.engine
	before := e.written()
	outcome := outcomeDone
	var freed *consumer // has room, once the reply is out of the way
	var joined []*consumer
	switch t := c.transactions[r.Transaction]; r.Op {
	case door.OpPublish, door.OpPublishOnce:
		if e.draining {
			return e.whyDraining()
		} else if c.peer != nil {
			err = c.receive(r)
		} else if t != nil {
			err = c.stageSend(t, r.Message)
		} else if c.link != nil {
			outcome = c.publishInbound(r)
		} else {
			outcome, err = c.publish(r, sinceMs)
		}
	case door.OpRelease:
		outcome = e.releaseInbound(c.exchanges(), r.PacketID)
	case door.OpReleaseAll:
		e.forgetInbound(c.link)
	case door.OpExpectReplies:
		e.expectReplies(c.link)
	case door.OpAck, door.OpReceived, door.OpComplete, door.OpNack, door.OpReject, door.OpUnfit:
		if t != nil {
			outcome, freed, err = c.stageAnswer(t, r)
		} else {
			outcome, freed = c.settle(r)
		}
	case door.OpBegin:
		c.begin(r.Transaction)
	case door.OpCommit:
		err = c.commitTransaction(r.Transaction, sinceMs)
	case door.OpAbort:
		c.closeTransaction(r.Transaction, true)
	case door.OpSubscribe:
		outcome, joined = c.subscribe(r.Subscriptions)
	case door.OpUnsubscribe:
		outcome = c.unsubscribe(r.Subscriptions)
	case door.OpConsume:
		joined, err = c.consume(r.Consumer, r.Consume)
	case door.OpCancel:
		err = c.cancel(r.Consumer, r.Consume)
	case door.OpDetach:
		e.end(c, *r.Parting, r.Receipt)
		return nil
	case door.OpVisit:
		c.visit(int(r.Tag))
	case door.OpExpectAnswer:
		c.expectAnswer(r.Receipt)
	case door.OpAttach, door.OpFence, door.OpFlush:
	}
	if c.noteWrites(before); err != nil {
		return err
	}
	if r.Op >= door.OpSubscribe && r.Op <= door.OpCancel {
		c.replyFirst(r, outcome)
		c.start(joined)
	} else if c.reply(r, outcome); freed != nil {
		c.account.NoteAcknowledgement()
		e.refill(&freed.windows.acked)
	}
	return nil
}

// start lets deliveries flow after a change of what the connection is subscribed to.
func (c *connection) start(joined []*consumer) {
	if c.session != nil {
		c.engine.dispatch(c.session)
	}
	for _, k := range joined {
		if !k.left {
			c.engine.resume(k)
		}
	}
}

func (c *connection) replyLimitBytes() int64 {
	if e := c.engine; e.usage.replyBytes > max(e.options.MaxMemoryBytes/4, maxReplyBytes) {
		return fewReplyBytes
	}
	return maxReplyBytes
}

// pause returns what the connection's reader must wait for, if anything.
func (c *connection) pause() <-chan struct{} {
	commits := &c.engine.commits
	switch {
	case c.ended:
		return nil
	case c.caused > commits.committed && commits.uncommittedBytes() > maxUncommittedBytes:
		return commits.nextDone()
	case c.replyBytes > c.replyLimitBytes() || c.stall != nil && c.stall.bytes > c.stallLimitBytes():
		return c.untilResumed()
	}
	return nil
}

func (c *connection) untilResumed() <-chan struct{} {
	if c.resume == nil {
		c.resume = make(chan struct{})
	}
	return c.resume
}

// WaitsForClients implements door.Attachment.
func (c *connection) WaitsForClients(pause <-chan struct{}) bool {
	c.engine.mu.Lock()
	defer c.engine.mu.Unlock()
	return pause == c.resume
}
