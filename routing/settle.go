package routing

import (
	"iter"

	"pontoon/deadletter"
	"pontoon/internal/door"
)

// settle applies a consumer's answer to a delivery, and returns the consumer that it has made room
// for. An answer to no delivery is ignored: it may have crossed an UNSUBSCRIBE, or be a repeat.
func (c *connection) settle(r *door.Request) (*door.Outcome, *consumer) {
	f := c.findFlight(r.Consumer, r.Tag)
	if f == nil || !f.awaits(r.Op) {
		return outcomeMissing, nil
	}
	k := f.consumer
	if r.Link != nil {
		c.engine.refuseOutbound(f, r)
		return outcomeDone, k
	}
	for covered := range f.covers() {
		c.engine.answer(covered, r.Op)
	}
	if c.peer != nil {
		c.engine.noteArrival(c.peer, r.Tag)
	}
	return outcomeDone, k
}

// covers yields the flights that an answer to f is for, oldest first. They may be landed meanwhile.
func (f *flight) covers() iter.Seq[*flight] {
	return func(yield func(*flight) bool) {
		if k := f.consumer; k.ack == door.AckCumulative {
			for earlier := k.oldest; earlier != f; {
				next := earlier.newer
				if !earlier.staged && !yield(earlier) {
					return
				}
				earlier = next
			}
		}
		yield(f)
	}
}

func (c *connection) findFlight(id door.ConsumerID, tag door.Tag) *flight {
	if c.session != nil {
		return c.session.owner().findResumed(tag)
	}
	if k := c.consumers[id]; k != nil {
		return k.windows.byTag[tag]
	}
	var found *flight
	if id == door.AnyConsumer {
		for _, k := range c.consumers {
			if f := k.windows.byTag[tag]; f != nil && (found == nil || k.id < found.consumer.id) {
				found = f
			}
		}
	}
	return found
}

// findResumed also finds a delivery of an earlier connection that a smaller window has kept from
// being sent again. Its client may still answer it.
func (k *consumer) findResumed(tag door.Tag) *flight {
	if f := k.windows.byTag[tag]; f != nil {
		return f
	}
	place, found := k.backlog.resumable[door.PacketID(tag)]
	if !found {
		return nil
	}
	it, _ := k.backlog.take(place)
	f := k.launch(it, it.qos)
	f.sent = true
	return f
}

// awaits reports whether op is an answer that the flight can have at this stage.
func (f *flight) awaits(op door.Op) bool {
	if f.fresh && !f.sent {
		return false // the answer is to an earlier delivery that had its packet id
	}
	switch op {
	case door.OpAck:
		return f.level != 2
	case door.OpReceived:
		return f.level == 2
	case door.OpComplete:
		return f.is(flagReleased)
	default:
		return !f.is(flagReleased)
	}
}

func (e *Engine) answer(f *flight, op door.Op) {
	k := f.consumer
	b := k.backlog
	if op == door.OpReceived {
		f.flags |= flagReleased
		if b.journals(&f.item) {
			e.write().Progress(b.progress(&f.item))
		}
		return
	}
	it := k.land(f)
	it.packetID = 0 // the exchange is over
	switch op {
	case door.OpNack:
		e.noteStep("nacked", &it, k, "")
		k.conn.revoke(f.tag)
		e.redeliver(b, it, true)
	case door.OpReject:
		e.giveUp(b, it, deadletter.Rejected, "")
	case door.OpUnfit:
		e.giveUp(b, it, deadletter.Unconvertible, "it is over the subscriber's Maximum Packet Size")
	default:
		e.noteStep("acknowledged", &it, k, "")
		e.finish(b, &it)
	}
}
