package socket

import (
	"net"
	"sync"
	"time"

	"pontoon/internal/budget"
	"pontoon/internal/door"
	"pontoon/internal/transport"
)

const (
	// copiedBodyBytes is the largest body that is copied; a larger one is written from where it is.
	copiedBodyBytes = 32 << 10
	// keptOutputBytes is the largest buffer that goes back into the pool.
	keptOutputBytes = 1 << 20
	// pieceBytes is the most for one call to the socket, so that a slow client is seen to make progress.
	pieceBytes = 128 << 10
	// unsentBytes is what the kernel may queue for a client, beyond what is in flight.
	unsentBytes = 128 << 10
	eventBytes  = 64
)

var outputs = sync.Pool{New: func() any { return new(Output) }}

// Output gathers what one write will send. The zero value has no connection, and only gathers.
type Output struct {
	// Bytes is for the protocol to append to.
	Bytes []byte
	// Scratch is for the protocol to use within one call.
	Scratch []byte

	conn   *Conn
	events []door.Event
	pinned bool

	// A WebSocket message starts with its size, so a large body waits for the end of its frame.
	webSocket             *transport.WebSocket
	body                  []byte
	frameStart, bodyStart int // in Bytes
}

func (c *Conn) newOutput() *Output {
	if c.account.IsTight(budget.Writes) {
		return &Output{conn: c, webSocket: c.webSocket()} // a pooled one may be large, and this write may stall too
	}
	out := outputs.Get().(*Output)
	out.conn, out.webSocket = c, c.webSocket()
	return out
}

func (o *Output) free() {
	if o.conn, o.webSocket = nil, nil; cap(o.Bytes)+cap(o.Scratch) <= keptOutputBytes {
		outputs.Put(o)
	}
}

// hold counts the last message of a batch, which alone can be of any size.
func (o *Output) hold() {
	if len(o.events) == 0 {
		return
	}
	m, account := o.events[len(o.events)-1].Message, o.conn.account
	if m != nil && len(m.Body) > copiedBodyBytes && int64(len(m.Body)) > account.Held(budget.Deliveries) {
		account.Pin(m.Body)
		o.pinned = true
	}
}

// letGo gives back the memory of a batch.
func (o *Output) letGo() {
	clear(o.events)
	if o.pinned {
		o.conn.account.Unpin()
		o.pinned = false
	}
	o.conn.account.Release()
}

// Body appends a message's body.
func (o *Output) Body(body []byte) {
	if len(body) <= budget.SmallBytes || o.conn == nil || len(body) <= copiedBodyBytes && !o.conn.account.IsTight(budget.Writes) {
		o.Bytes = append(o.Bytes, body...)
	} else if o.webSocket != nil {
		o.body, o.bodyStart = body, len(o.Bytes)
	} else {
		o.flush(body)
	}
}

// flush writes all that has gathered, and then tail. After a failure it only discards.
func (o *Output) flush(tail []byte) {
	o.addPongs()
	o.send(tail)
}

// addPongs reports whether a WebSocket had any to send. A flush must then come before any frame.
func (o *Output) addPongs() bool {
	had := len(o.Bytes)
	if o.webSocket != nil {
		o.Bytes = o.webSocket.AppendPongs(o.Bytes)
	}
	return len(o.Bytes) > had
}

func (o *Output) bufferBytes() int64 {
	return int64(cap(o.Bytes) + cap(o.Scratch) + eventBytes*cap(o.events))
}

func (o *Output) send(tail []byte) {
	c, head := o.conn, o.Bytes
	o.Bytes, o.frameStart = o.Bytes[:0], 0
	if len(head)+len(tail) == 0 || c.writer.broken {
		return
	}
	heldBytes := o.bufferBytes() + unsentBytes
	if tail != nil && len(o.events) > 1 {
		heldBytes += door.MaxBatchBytes // of the other messages
	}
	c.account.Set(budget.Writes, heldBytes)
	for len(head)+len(tail) > 0 && !c.writer.broken {
		fromHead := min(len(head), pieceBytes)
		fromTail := min(len(tail), pieceBytes-fromHead)
		c.writePiece(head[:fromHead], tail[:fromTail])
		head, tail = head[fromHead:], tail[fromTail:]
	}
	c.account.Set(budget.Writes, 0)
}

func (c *Conn) writePiece(head, tail []byte) {
	if c.ending.Load() {
		c.limitWrite()
	}
	var err error
	c.writer.progress.Add(1)
	c.account.Writing.Begin()
	switch {
	case c.stream != nil:
		err = c.stream.WritePair(head, tail)
	case len(tail) == 0:
		_, err = c.socket.Write(head)
	case len(head) == 0:
		_, err = c.socket.Write(tail)
	default:
		_, err = (&net.Buffers{head, tail}).WriteTo(c.socket)
	}
	c.account.Writing.End(len(head)+len(tail), 0)
	c.writer.progress.Add(1)
	c.writer.broken = err != nil
}

// limitWrite keeps a client that does not read from holding up the end of its connection.
func (c *Conn) limitWrite() {
	limit := lastWordsTime
	if cause := c.eviction.Load(); cause != nil && cause.Cause == door.Full {
		limit = evictedWordsTime
	}
	_ = c.socket.SetWriteDeadline(time.Now().Add(limit)) // if this fails, so does the write
}
