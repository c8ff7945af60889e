package pipe

import (
	"errors"
	"io"
	"time"

	"github.com/nats-io/nats.go"
)

var errOutOfBounds = errors.New("the other end is outside the pipe's window")

// receive handles what comes to the inbox, on the subscription's goroutine.
func (c *conn) receive(m *nats.Msg) {
	h, chunk := parse(m.Data)
	c.mu.Lock()
	wasOpen, isUnwanted := c.isOpen, false
	switch {
	case c.err != nil:
	case len(m.Data) == 0 && m.Header.Get("Status") == "503" && !c.isOpen:
		c.end(ErrNoListener)
	case h.kind == kindAnswer && c.listener == nil && !c.isOpen:
		c.meet(h.id, inboxOf(c.subject, h.id), h)
		c.open()
	case h.id != c.id || c.peer == "":
		isUnwanted = h.kind == kindAnswer
	case h.kind == kindReset:
		c.end(ErrReset)
	case h.kind == kindData:
		c.open()
		c.receiveData(h, chunk)
	}
	hasOpened := c.isOpen && !wasOpen
	c.mu.Unlock()
	if isUnwanted {
		c.publish(inboxOf(c.subject, h.id), header{kind: kindReset, id: h.id}.append(nil))
	}
	if hasOpened && c.listener != nil {
		c.listener.admit(c)
	}
}

// meet notes who the other end is, from its offer or answer.
func (c *conn) meet(id uint64, peer string, greeting header) {
	c.id, c.peer = id, peer
	c.beat = max(time.Millisecond, min(c.silence, time.Duration(greeting.offset))/beatsPerSilence)
}

func (c *conn) open() {
	c.heard = time.Now()
	if !c.isOpen {
		c.isOpen = true
		c.owe(0)
		close(c.opened)
	}
}

func (c *conn) receiveData(h header, chunk []byte) {
	in := &c.in
	in.hasHeardData = true
	end := h.offset + uint64(len(chunk))
	switch {
	case h.flags&flagDone != 0, c.isClosed && h.flags&flagLast != 0:
		c.end(io.EOF)
		return
	case h.received > c.out.written(), h.consumed > h.received, end < h.offset, end > in.consumed+windowBytes:
		c.end(errOutOfBounds)
		return
	}
	c.acknowledge(h)
	if h.flags&flagProbe != 0 {
		c.owe(0)
	}
	if h.offset > in.received {
		if !in.hasAsked || in.gapRound != h.round || h.flags&flagProbe != 0 {
			in.hasAsked, in.gapRound = true, h.round
			c.owe(flagGap)
		}
		return
	}
	if end > in.received {
		if !c.isClosed {
			in.chunks = append(in.chunks, chunk[in.received-h.offset:])
			c.readable.Broadcast()
		}
		in.received = end
	}
	if h.flags&flagLast != 0 {
		c.end(io.EOF)
	}
}

// acknowledge lets go of what the other end has, and goes back if it asks for that.
func (c *conn) acknowledge(h header) {
	out := &c.out
	if h.received > out.acknowledged {
		out.kept.Next(int(h.received - out.acknowledged))
		out.acknowledged = h.received
		out.next = max(out.next, h.received)
	}
	if h.consumed > out.consumed {
		out.consumed = h.consumed
		c.writable.Broadcast()
	}
	if h.flags&flagGap != 0 && h.gapRound == out.round {
		out.round++
		out.next, out.hasSentLast = out.acknowledged, false
		c.wakeSender()
	}
}
