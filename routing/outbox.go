package routing

import (
	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/routing/internal/records"
)

const (
	// maxColdReaders bounds the journal's records that are in memory for the sake of a message in each.
	maxColdReaders = 4
	// outputOverheadBytes is about what an output costs, in memory and on the wire.
	outputOverheadBytes = 96
)

// output is an event on its way to a connection.
type output struct {
	door.Event
	// flight is set for a delivery out of a backlog, whose message Take fills in.
	flight *flight
	// consumer is set for a delivery that passed its backlog by.
	consumer *consumer
}

func (out *output) weightBytes() int64 {
	switch {
	case out.flight != nil:
		return outputOverheadBytes + int64(out.flight.bytes)
	case out.consumer != nil:
		return outputOverheadBytes + int64(out.Message.Size())
	case out.Outcome != nil:
		return outputOverheadBytes*int64(1+len(out.Outcome.Parts)) + int64(len(out.Receipt))
	}
	return outputOverheadBytes
}

// outbox holds the outputs that are ready for a connection to take. Windows bound its flights,
// max_direct_bytes its Direct deliveries, and maxReplyBytes its replies.
type outbox struct {
	outputs
	// overtaken are older than outputs. Replies have passed them, while the first waited for memory.
	overtaken outputs
	// wantedBytes is the room that it waits for, in order to read messages back.
	wantedBytes int64

	awake     bool  // the watcher knows that there is something to take
	takenAtMs int64 // when the connection last had nothing left, or took something

	// These count held outputs too.
	directBytes int64
	replyBytes  int64
	resume      chan struct{} // closed when the reader may no longer have to pause
}

func (c *connection) push(out *output) {
	c.add(out)
	if !c.awake {
		c.awake, c.takenAtMs = true, c.engine.nowMs
	} else if c.wantedBytes == 0 || out.Kind == door.KindDelivery {
		return
	}
	c.engine.woken = append(c.engine.woken, c)
}

// oldest returns the list that has the next output, if there is one.
func (o *outbox) oldest() *outputs {
	if o.overtaken.first != nil {
		return &o.overtaken
	}
	return &o.outputs
}

func (o *outbox) resumeReader() {
	if o.resume != nil {
		close(o.resume)
		o.resume = nil
	}
}

// Take implements door.Attachment.
func (c *connection) Take(events []door.Event) []door.Event {
	batchBytes := door.BatchBytes(c.account)
	for {
		var cold coldRead
		if events, cold = c.take(events, batchBytes); cold.isEarly {
			continue
		} else if len(cold.flights) == 0 {
			return events
		}
		c.engine.coldReaders <- struct{}{}
		messages, _ := c.engine.finishReading(cold.reading) // Run reports a failure
		<-c.engine.coldReaders
		for i, m := range messages {
			cold.flights[i].loaded = m // only the goroutine that takes touches this field
		}
	}
}

// take returns ready events, or else the messages that must be read back before there are any.
func (c *connection) take(events []door.Event, batchBytes int64) ([]door.Event, coldRead) {
	e := c.engine
	e.lock()
	defer e.unlock()
	had := len(events)
	for left := batchBytes; c.oldest().first != nil && left > 0; {
		list := c.oldest()
		out := list.front()
		if out.isCold() && e.failure == nil {
			if len(events) > had {
				break
			} else if cold, hasRoom := c.beginColdRead(left); hasRoom {
				c.takenAtMs = e.nowMs
				return events, cold
			}
			return c.overtake(events, left), coldRead{}
		}
		weight := out.weightBytes()
		if c.leave(out, weight) {
			events = append(events, out.Event)
			left -= weight
			if c.noteRequest(out.Message); out.Kind == door.KindDelivery {
				addVolume(&c.station.traffic.Sent, out.QoS > 0, len(out.Message.Body))
			}
		} else {
			left -= outputOverheadBytes
		}
		list.pop()
	}
	if len(events) == had && c.oldest().first != nil {
		return events, coldRead{isEarly: true}
	}
	c.account.Withdraw()
	c.awake, c.takenAtMs, c.wantedBytes = len(events) > had, e.nowMs, 0
	c.resumeIfAnswered()
	return events, coldRead{}
}

func (c *connection) resumeIfAnswered() {
	if c.replyBytes <= c.replyLimitBytes() {
		c.resumeReader()
	}
}

// overtake takes replies, in their order, from behind deliveries that wait for memory.
func (c *connection) overtake(events []door.Event, leftBytes int64) []door.Event {
	for ; c.first != nil && leftBytes > 0 && !c.mustFollow(c.front()); c.pop() {
		out := c.front()
		if weight := out.weightBytes(); out.Kind != door.KindReply {
			c.overtaken.add(out)
		} else if c.leave(out, weight) {
			events = append(events, out.Event)
			leftBytes -= weight
		}
	}
	c.resumeIfAnswered()
	return events
}

// mustFollow reports whether an output tells the client that deliveries which still wait have ceased.
func (c *connection) mustFollow(reply *output) bool {
	if reply.Kind != door.KindReply || reply.Op != door.OpCancel {
		return reply.Kind == door.KindReply && reply.Op == door.OpUnsubscribe
	}
	for out := range c.overtaken.all {
		if out.Consumer == reply.Consumer && (out.flight == nil || out.flight.out()) {
			return true
		}
	}
	return false
}

// leave accounts for an output that leaves the outbox, and reports whether it is still to be sent.
func (c *connection) leave(out *output, weight int64) bool {
	e := c.engine
	switch {
	case out.flight != nil:
		return e.failure == nil && e.handOver(out.flight, &out.Event)
	case out.consumer != nil:
		if out.consumer.passed(weight); message.Expired(out.Message.ExpiresMs, e.nowMs) {
			e.totals.Expired++ // an output does not know its subscription
			return false
		}
		return !c.dropsRest
	case out.Kind == door.KindReply:
		c.countReplies(-weight)
		return !c.dropsReplies
	}
	return true
}

func (c *connection) countReplies(bytes int64) {
	c.replyBytes += bytes
	c.engine.usage.replyBytes += bytes
}

// coldRead is a batch of flights whose messages are to be read back from the journal.
type coldRead struct {
	flights []*flight
	reading
	// isEarly says that there is none, and that take has let go of the lock after passing many outputs over.
	isEarly bool
}

func (out *output) isCold() bool {
	return out.flight != nil && out.flight.out() && out.flight.message() == nil
}

// beginColdRead begins no reading before there is room for it, since compaction would have to wait too.
func (c *connection) beginColdRead(leftBytes int64) (cold coldRead, hasRoom bool) {
	var wanted []*records.Record
	var bytes int64
	for out := range c.oldest().all {
		if f := out.flight; out.isCold() {
			// To ask for more than it has waited for would cost it its turn.
			if len(wanted) > 0 && c.wantedBytes > 0 && bytes+int64(f.bytes) > c.wantedBytes {
				break
			}
			cold.flights, wanted = append(cold.flights, f), append(wanted, f.record)
			bytes += int64(f.bytes)
		}
		if leftBytes -= out.weightBytes(); leftBytes <= 0 {
			break
		}
	}
	if !c.account.Reserve(bytes, c.watcher.Wake) {
		c.wantedBytes = bytes
		return coldRead{}, false
	}
	c.wantedBytes, cold.reading = 0, c.engine.beginReading(wanted)
	return cold, true
}
