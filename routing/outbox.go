package routing

import (
	"sync"

	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/routing/internal/records"
)

const (
	// takeBytes is about the most that one Take returns, so that a ping never waits for more.
	takeBytes = 256 << 10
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
	for {
		var cold coldRead
		if events, cold = c.take(events); len(cold.flights) == 0 {
			return events
		}
		messages, _ := c.engine.finishReading(cold.reading) // Run reports a failure
		for i, m := range messages {
			cold.flights[i].loaded = m // only the goroutine that takes touches this field
		}
	}
}

// take returns ready events, or else the messages that must be read back before there are any.
func (c *connection) take(events []door.Event) ([]door.Event, coldRead) {
	e := c.engine
	e.lock()
	defer e.unlock()
	c.takenAtMs = e.nowMs
	had := len(events)
	for budget := int64(takeBytes); c.first != nil && budget > 0; {
		out := c.front()
		if f := out.flight; f != nil && f.out() && f.message() == nil && e.failure == nil {
			if len(events) > had {
				break
			}
			return events, c.beginColdRead()
		}
		weight := out.weightBytes()
		if c.leave(out, weight) {
			events = append(events, out.Event)
			budget -= weight
		}
		c.pop()
	}
	c.awake = len(events) > had
	if c.replyBytes <= maxReplyBytes {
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
		c.replyBytes -= weight
	}
	return true
}

// coldRead is a batch of flights whose messages are to be read back from the journal.
type coldRead struct {
	flights []*flight
	reading
}

func (c *connection) beginColdRead() (cold coldRead) {
	var wanted []*records.Record
	budget := int64(takeBytes)
	for piece := c.first; piece != nil && budget > 0; piece = piece.next {
		for i := piece.head; i < piece.tail && budget > 0; i++ {
			out := &piece.outputs[i]
			if f := out.flight; f != nil && f.out() && f.message() == nil {
				cold.flights, wanted = append(cold.flights, f), append(wanted, f.record)
			}
			budget -= out.weightBytes()
		}
	}
	cold.reading = c.engine.beginReading(wanted)
	return cold
}
