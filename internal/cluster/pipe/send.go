package pipe

import (
	"bytes"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

var packets = sync.Pool{New: func() any { return new([headerBytes + maxChunkBytes]byte) }}

// send is the sender's goroutine. It lasts until the pipe has ended, which is at most one silence after a Close.
func (c *conn) send() {
	select {
	case <-c.opened:
		c.sendStream()
	case <-c.ended:
	}
	c.mu.Lock()
	last := header{kind: kindReset, id: c.id}
	if errors.Is(c.err, io.EOF) {
		last = header{kind: kindData, flags: flagDone, id: c.id}
	}
	peer, isAwaited := c.peer, c.peer != "" && !errors.Is(c.err, ErrReset)
	c.mu.Unlock()
	if isAwaited {
		c.publish(peer, last.append(nil))
	}
	_ = c.subscription.Unsubscribe() // it fails only if the NATS connection has ended, and the subscription with it
	if c.listener != nil {
		c.listener.forget(c)
	}
}

func (c *conn) sendStream() {
	// The timer is set to the short interval once for a burst, and not for each chunk.
	timer := time.NewTimer(min(probeInterval, c.beat))
	defer timer.Stop()
	isShort := true
	flushed := sync.OnceFunc(func() { close(c.flushed) })
	var acknowledged uint64
	for {
		select {
		case <-c.ended:
			return
		case <-timer.C:
			acknowledged, isShort = c.tick(acknowledged, isShort), false
			timer.Reset(c.beat)
		case <-c.kick:
		}
		isWaiting, hasSentLast := c.sendAll()
		if hasSentLast {
			flushed()
		}
		if isWaiting && !isShort {
			isShort = true
			timer.Reset(min(probeInterval, c.beat))
		}
	}
}

// tick owes a heart-beat, which is a probe if nothing has been acknowledged since the tick before.
func (c *conn) tick(before uint64, wasShort bool) (acknowledged uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.in.hasAsked = false // the request may have been lost as well
	c.out.owesPacket = true
	switch {
	case c.isWaiting() && c.out.acknowledged == before:
		c.out.owedFlags |= flagProbe
	case !c.isWaiting() && !wasShort:
		c.out.kept = bytes.Buffer{}
	}
	return c.out.acknowledged
}

// isWaiting reports whether the loss of a packet would hold something up.
func (c *conn) isWaiting() bool {
	return c.out.kept.Len() > 0 || c.out.isBlocked || c.isClosed || !c.in.hasHeardData
}

// sendAll publishes until nothing is left to say.
func (c *conn) sendAll() (isWaiting, hasSentLast bool) {
	buffer := packets.Get().(*[headerBytes + maxChunkBytes]byte)
	defer packets.Put(buffer)
	chunkBytes := max(1, min(maxChunkBytes, int(c.nats.MaxPayload())-headerBytes))
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.err == nil && (c.out.owesPacket || c.out.next < c.out.written() || c.isClosed && !c.out.hasSentLast) {
		packet := c.nextPacket(buffer[:0], chunkBytes)
		c.mu.Unlock()
		c.publish(c.peer, packet)
		c.mu.Lock()
	}
	return c.isWaiting(), c.out.hasSentLast
}

func (c *conn) nextPacket(to []byte, chunkBytes int) []byte {
	out, in := &c.out, &c.in
	h := header{
		kind: kindData, flags: out.owedFlags, round: out.round, gapRound: in.gapRound,
		id: c.id, offset: out.next, received: in.received, consumed: in.consumed,
	}
	chunk := out.kept.Bytes()[out.next-out.acknowledged:]
	chunk = chunk[:min(len(chunk), chunkBytes)]
	if out.next += uint64(len(chunk)); c.isClosed && out.next == out.written() {
		h.flags |= flagLast
		out.hasSentLast = true
	}
	out.owesPacket, out.owedFlags, in.announced = false, 0, in.consumed
	return append(h.append(to), chunk...)
}

// publish treats a failure as a loss on the way, unless it is for good.
func (c *conn) publish(subject string, packet []byte) {
	if err := c.nats.Publish(subject, packet); errors.Is(err, nats.ErrConnectionClosed) {
		c.fail(err)
	}
}
