package routing

import (
	"sync"

	"pontoon/internal/budget"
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

// chunk is a piece of an outbox. Chunks are pooled, so an idle connection holds none.
type chunk struct {
	outputs    [64]output
	head, tail int
	next       *chunk
}

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// outbox holds the outputs that are ready for a connection to take. Windows bound its flights,
// max_direct_bytes its Direct deliveries, and maxReplyBytes its replies.
type outbox struct {
	first, last *chunk
	awake       bool  // the watcher knows that there is something to take
	takenAtMs   int64 // when the connection last had nothing left, or took something

	// These count held outputs too.
	directBytes int64
	replyBytes  int64
	resume      chan struct{} // closed when the reader may no longer have to pause
}

func (c *connection) push(out *output) {
	if c.last == nil || c.last.tail == len(c.last.outputs) {
		next := chunks.Get().(*chunk)
		if c.last == nil {
			c.first = next
		} else {
			c.last.next = next
		}
		c.last = next
	}
	c.last.outputs[c.last.tail] = *out
	c.last.tail++
	if !c.awake {
		c.awake, c.takenAtMs = true, c.engine.nowMs
		c.engine.woken = append(c.engine.woken, c)
	}
}

func (o *outbox) front() *output { return &o.first.outputs[o.first.head] }

func (o *outbox) pop() {
	first := o.first
	*o.front() = output{}
	if first.head++; first.head < first.tail {
		return
	}
	if o.first = first.next; o.first == nil {
		o.last = nil
	}
	first.head, first.tail, first.next = 0, 0, nil
	chunks.Put(first)
}

func (o *outbox) resumeReader() {
	if o.resume != nil {
		close(o.resume)
		o.resume = nil
	}
}

// Take implements door.Attachment.
func (c *connection) Take(events []door.Event) []door.Event {
	batchBytes, roomBytes := door.BatchBytes(c.account), int64(0)
	for {
		var cold coldRead
		if events, cold = c.take(events, batchBytes, roomBytes); len(cold.flights) == 0 {
			return events
		} else if cold.bytes > roomBytes {
			// A wait fails only once the connection has ended, and then it has no flights.
			if c.account == nil || c.account.Await(budget.Deliveries, cold.bytes) {
				roomBytes = cold.bytes
			}
			continue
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
func (c *connection) take(events []door.Event, batchBytes, roomBytes int64) ([]door.Event, coldRead) {
	e := c.engine
	e.lock()
	defer e.unlock()
	c.takenAtMs = e.nowMs
	had := len(events)
	for left := batchBytes; c.first != nil && left > 0; {
		out := c.front()
		if f := out.flight; f != nil && f.out() && f.message() == nil && e.failure == nil {
			if len(events) > had {
				break
			}
			return events, c.beginColdRead(left, roomBytes)
		}
		weight := out.weightBytes()
		if c.leave(out, weight) {
			events = append(events, out.Event)
			left -= weight
		}
		c.pop()
	}
	c.awake = len(events) > had
	if c.replyBytes <= c.replyLimitBytes() {
		c.resumeReader()
	}
	return events, coldRead{}
}

// leave accounts for an output that leaves the outbox, and reports whether it is still to be sent.
func (c *connection) leave(out *output, weight int64) bool {
	e := c.engine
	switch {
	case out.flight != nil:
		return e.failure == nil && e.handOver(out.flight, &out.Event)
	case out.consumer != nil:
		out.consumer.passed(weight)
		return !c.dropsRest && !message.Expired(out.Message.ExpiresMs, e.nowMs)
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
	bytes   int64
	reading
}

// beginColdRead begins no reading that needs more than roomBytes, since compaction would have to wait
// for it while it waited for memory.
func (c *connection) beginColdRead(left, roomBytes int64) (cold coldRead) {
	var wanted []*records.Record
	for piece := c.first; piece != nil && left > 0; piece = piece.next {
		for i := piece.head; i < piece.tail && left > 0; i++ {
			out := &piece.outputs[i]
			if f := out.flight; f != nil && f.out() && f.message() == nil {
				cold.flights, wanted = append(cold.flights, f), append(wanted, f.record)
				cold.bytes += int64(f.bytes)
			}
			left -= out.weightBytes()
		}
	}
	if cold.bytes <= roomBytes {
		cold.reading = c.engine.beginReading(wanted)
	}
	return cold
}
