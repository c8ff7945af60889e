// Package pipe is an ordered, reliable net.Conn over core NATS.
//
// NATS keeps the order of one publisher's messages, but drops some when a server dies or a client is slow. So
// each chunk carries its place in the stream, and is kept until the other end has it. An end that sees a gap
// asks for all from there on. Timers only find a loss that no later chunk shows, and a dead peer.
//
// An end costs one NATS subscription, on a subject one token below the listener's, and two goroutines. It holds
// at most a window of 1 MiB each way, and no buffer while it is idle.
package pipe

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

const (
	// windowBytes is the most that may be written and not yet read at the other end.
	windowBytes   = 1 << 20
	maxChunkBytes = 128 << 10
	// probeInterval is how long an end waits for an acknowledgement before it asks for one.
	probeInterval = 100 * time.Millisecond
	// beatsPerSilence is how many heart-beats in a row must be lost for a pipe to break.
	beatsPerSilence = 5
)

var (
	// ErrNoListener is the cause of a failed Dial when nobody listens on the subject.
	ErrNoListener = errors.New("nobody listens")
	// ErrSilent is the cause when the other end has not been heard for too long.
	ErrSilent = errors.New("no word from the other end")
	// ErrReset is the cause when the other end has given the pipe up.
	ErrReset = errors.New("the other end has given the pipe up")
)

// conn is one end of a pipe. Only its sender publishes, since a NATS connection that is cut off can block
// for a long time, and neither callers nor the watch for silence may wait for that.
type conn struct {
	nats         *nats.Conn
	subscription *nats.Subscription
	subject      string // the listener's
	inbox        string
	silence      time.Duration
	listener     *listener // nil at the dialler's end

	kick    chan struct{} // wakes the sender
	opened  chan struct{} // closed when the other end has answered
	flushed chan struct{} // closed when NATS has been given the end of the stream
	ended   chan struct{} // closed when err is set

	writing sync.Mutex // keeps each Write in one piece

	mu                 sync.Mutex
	readable, writable sync.Cond
	id                 uint64
	peer               string // the other end's inbox
	beat               time.Duration
	isOpen, isClosed   bool
	err                error
	heard              time.Time
	watch              *time.Timer
	readBy, writeBy    deadline
	out                outgoing
	in                 incoming
}

// outgoing is the stream that an end writes. consumed <= acknowledged <= next <= written().
type outgoing struct {
	kept                         bytes.Buffer // from acknowledged on
	consumed, acknowledged, next uint64
	round                        uint32
	isBlocked                    bool // a Write waits for the window
	hasSentLast                  bool // in this round
	owesPacket                   bool // one must go even if it has no chunk
	owedFlags                    flags
}

func (o *outgoing) written() uint64 { return o.acknowledged + uint64(o.kept.Len()) }

func (o *outgoing) room() int { return windowBytes - int(o.written()-o.consumed) }

// incoming is the stream that an end reads.
type incoming struct {
	chunks             [][]byte
	first              int // the chunks before it have been read
	received, consumed uint64
	announced          uint64 // the last consumed that was sent
	gapRound           uint32
	hasAsked           bool // for the gap in gapRound
	hasHeardData       bool
}

func newConn(connection *nats.Conn, subject, inbox string, silence time.Duration) *conn {
	c := &conn{
		nats: connection, subject: subject, inbox: inbox, silence: silence,
		kick: make(chan struct{}, 1), opened: make(chan struct{}), flushed: make(chan struct{}), ended: make(chan struct{}),
	}
	c.readable.L, c.writable.L = &c.mu, &c.mu
	return c
}

// start subscribes to the inbox and begins to watch for silence.
func (c *conn) start() (err error) {
	c.mu.Lock()
	c.heard = time.Now()
	c.watch = time.AfterFunc(c.silence, c.checkSilence)
	c.mu.Unlock()
	if c.subscription, err = c.nats.Subscribe(c.inbox, c.receive); err != nil {
		c.fail(err)
		return err
	}
	go c.send()
	return nil
}

func (c *conn) checkSilence() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if left := c.silence - time.Since(c.heard); left <= 0 {
		c.end(ErrSilent)
	} else if c.err == nil {
		c.watch.Reset(left)
	}
}

func (c *conn) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.end(err)
}

// end stops all traffic. What has arrived can still be read. io.EOF is an orderly end.
func (c *conn) end(err error) {
	if c.err != nil {
		return
	}
	c.err = err
	c.out.kept = bytes.Buffer{}
	c.watch.Stop()
	close(c.ended)
	c.readable.Broadcast()
	c.writable.Broadcast()
}

func (c *conn) wakeSender() {
	select {
	case c.kick <- struct{}{}:
	default:
	}
}

// owe has the sender send a packet soon, with or without a chunk.
func (c *conn) owe(f flags) {
	c.out.owesPacket = true
	c.out.owedFlags |= f
	c.wakeSender()
}

func (c *conn) failure(op string, err error) error {
	return &net.OpError{Op: op, Net: network, Addr: address(c.subject), Err: err}
}

func (c *conn) Read(to []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		switch {
		case c.isClosed:
			return 0, c.failure("read", net.ErrClosed)
		case c.readBy.hasPassed:
			return 0, c.failure("read", os.ErrDeadlineExceeded)
		case c.in.consumed < c.in.received || len(to) == 0:
			n := c.in.read(to)
			if c.in.consumed-c.in.announced >= windowBytes/4 {
				c.owe(0)
			}
			return n, nil
		case errors.Is(c.err, io.EOF):
			return 0, io.EOF
		case c.err != nil:
			return 0, c.failure("read", c.err)
		}
		c.readable.Wait()
	}
}

func (in *incoming) read(to []byte) (n int) {
	for n < len(to) && in.first < len(in.chunks) {
		chunk := in.chunks[in.first]
		copied := copy(to[n:], chunk)
		n += copied
		if in.chunks[in.first] = chunk[copied:]; copied == len(chunk) {
			in.chunks[in.first] = nil
			in.first++
		}
	}
	if in.first > len(in.chunks)/2 {
		left := copy(in.chunks, in.chunks[in.first:])
		clear(in.chunks[left:])
		in.chunks, in.first = in.chunks[:left], 0
	}
	in.consumed += uint64(n)
	return n
}

func (c *conn) Write(data []byte) (n int, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		switch {
		case c.isClosed:
			return n, c.failure("write", net.ErrClosed)
		case c.writeBy.hasPassed:
			return n, c.failure("write", os.ErrDeadlineExceeded)
		case errors.Is(c.err, io.EOF):
			return n, c.failure("write", io.ErrClosedPipe)
		case c.err != nil:
			return n, c.failure("write", c.err)
		}
		size := min(c.out.room(), len(data)-n)
		c.out.kept.Write(data[n : n+size])
		c.wakeSender()
		if n += size; n == len(data) {
			return n, nil
		}
		c.out.isBlocked = true
		c.writable.Wait()
		c.out.isBlocked = false
	}
}

// Close does not wait for the other end, which may be dead. It returns when NATS has what was written, so the
// NATS connection may be closed next. While that stays open, what is lost on the way is still sent again.
func (c *conn) Close() error {
	c.mu.Lock()
	wasClosed := c.isClosed
	c.isClosed = true
	c.in.chunks, c.in.first = nil, 0
	c.readBy.stop()
	c.writeBy.stop()
	c.readable.Broadcast()
	c.writable.Broadcast()
	c.mu.Unlock()
	if wasClosed {
		return nil
	}
	c.wakeSender()
	select {
	case <-c.flushed:
	case <-c.ended:
	case <-time.After(probeInterval):
	}
	return nil
}

const network = "nats"

type address string

func (address) Network() string  { return network }
func (a address) String() string { return string(a) }

func (c *conn) LocalAddr() net.Addr { return address(c.inbox) }

func (c *conn) RemoteAddr() net.Addr {
	c.mu.Lock()
	defer c.mu.Unlock()
	return address(c.peer)
}
