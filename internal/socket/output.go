package socket

import (
	"net"
	"sync"
	"time"

	"pontoon/internal/door"
)

const (
	// copiedBodyBytes is the largest body that is copied; a larger one is written from where it is.
	copiedBodyBytes = 32 << 10
	// keptOutputBytes is the largest buffer that goes back into the pool.
	keptOutputBytes = 1 << 20
)

var outputs = sync.Pool{New: func() any { return new(Output) }}

// Output gathers what one write will send.
type Output struct {
	// Bytes is for the protocol to append to.
	Bytes []byte
	// Scratch is for the protocol to use within one call.
	Scratch []byte

	conn   *Conn
	events []door.Event
}

func (c *Conn) newOutput() *Output {
	out := outputs.Get().(*Output)
	out.conn = c
	return out
}

func (o *Output) free() {
	if o.conn = nil; cap(o.Bytes)+cap(o.Scratch) <= keptOutputBytes {
		outputs.Put(o)
	}
}

// Body appends a message's body.
func (o *Output) Body(body []byte) {
	if len(body) <= copiedBodyBytes {
		o.Bytes = append(o.Bytes, body...)
	} else {
		o.flush(body)
	}
}

// flush writes all that has gathered, and then tail. After a failure it only discards.
func (o *Output) flush(tail []byte) {
	c, head := o.conn, o.Bytes
	o.Bytes = o.Bytes[:0]
	if len(head)+len(tail) == 0 || c.writer.broken {
		return
	}
	if c.ending.Load() {
		c.limitWrite()
	}
	var err error
	c.writer.progress.Add(1)
	if tail == nil {
		_, err = c.socket.Write(head)
	} else {
		_, err = (&net.Buffers{head, tail}).WriteTo(c.socket)
	}
	c.writer.progress.Add(1)
	c.writer.broken = err != nil
}

// limitWrite keeps a client that does not read from holding up the end of its connection.
func (c *Conn) limitWrite() {
	_ = c.socket.SetWriteDeadline(time.Now().Add(lastWordsTime)) // if this fails, so does the write
}
