package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"pontoon/internal/dial"
)

const (
	// batchBytes is the size at which a batch is written, and the most that is read for small messages.
	batchBytes = 64 << 10
	// overheadBytes bounds what a server may send around a body.
	overheadBytes = 1 << 20
)

var (
	errSilent  = errors.New("the server stopped answering")
	errRefused = errors.New("the server refused")
	errClosed  = errors.New("closed the connection, and gave no reason")
)

type eventKind uint8

const (
	ignored eventKind = iota
	// confirmed answers a request other than a publish.
	confirmed
	accepted
	refused
	delivered
)

// event is the meaning of one packet or frame from the server.
type event struct {
	kind eventKind
	id   uint16
	// data is the body of a delivery, or the reason for a refusal. It shares the memory of the input.
	data []byte
	// replies collects what the protocol answers, over a whole batch.
	replies []byte
}

// protocol encodes and decodes for one client.
type protocol interface {
	connect() []byte
	subscribe() []byte
	// watch asks for Direct subscriptions to further filters, with one confirmation for all.
	watch(filters []levels) []byte
	disconnect() []byte
	// prepare encodes what it can of the messages, once, before the first publish.
	prepare(outline)
	// publish appends a message, for the next topic in turn.
	publish(dst []byte, id uint16, body []byte) []byte
	// decode fills e from the start of data, and returns the bytes used, or 0 if it needs more.
	decode(data []byte, e *event) (int, error)
	// terms returns what the server asked for as it accepted the connection.
	terms() terms
}

// A message that has headers also has these.
const contentType, correlation = "application/octet-stream", "0123456789abcdef"

// outline is what a publisher's messages have in common.
type outline struct {
	topics []levels
	// headers are names and values.
	headers   [][2]string
	bodyBytes int
}

type terms struct {
	window int
	// ping, if any, is to be sent every pingInterval.
	ping         []byte
	pingInterval time.Duration
}

// connection is read by one goroutine, and written by any.
type connection struct {
	protocol
	socket        net.Conn
	patience      time.Duration
	input         []byte
	maxInputBytes int
	event         event
	// leaving is set once nothing may follow the client's DISCONNECT.
	leaving atomic.Bool
	// closed ends the pinger.
	closed    context.Context
	setClosed context.CancelFunc
	pinger    sync.WaitGroup
}

// open returns a connection that the server has accepted.
func open(ctx context.Context, at dial.Target, p protocol, o *Options) (*connection, error) {
	dialing, cancel := context.WithTimeout(ctx, o.patience)
	defer cancel()
	socket, err := at.Dial(dialing, o.TLS)
	if err != nil {
		return nil, err
	}
	c := &connection{protocol: p, socket: socket, patience: o.patience, input: make([]byte, 0, 4<<10),
		maxInputBytes: o.BodyBytes + overheadBytes}
	c.closed, c.setClosed = context.WithCancel(context.Background())
	if err := c.call(ctx, p.connect()); err != nil {
		c.close()
		if m, is := p.(*mqtt); is && m.v5() && errors.Is(err, errClosed) { // as ActiveMQ does
			err = fmt.Errorf("%w; if it does not speak MQTT 5, add --mqtt-version 3.1.1", err)
		}
		return nil, err
	}
	// It pings from now on, since the other connections of a run can take minutes to make.
	c.pinger.Go(c.keepAlive)
	return c, nil
}

func (c *connection) close() {
	c.hangUp()
	c.pinger.Wait()
}

func (c *connection) hangUp() {
	c.setClosed()
	_ = c.socket.Close() // all that matters has been confirmed, or has failed
}

func (c *connection) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, os.ErrDeadlineExceeded):
		return fmt.Errorf("%w for %v", errSilent, c.patience)
	case errors.Is(err, io.EOF):
		return fmt.Errorf("the server at %s %w", c.socket.RemoteAddr(), errClosed)
	}
	return fmt.Errorf("the connection failed: %w", err)
}

func (c *connection) write(data []byte) error {
	_ = c.socket.SetWriteDeadline(time.Now().Add(c.patience)) // if the socket is broken, the write says so
	_, err := c.socket.Write(data)
	return c.explain(err)
}

// read waits for input, hands on its events, and sends the replies to them.
func (c *connection) read(handle func(*event)) error {
	n, err := c.socket.Read(c.input[len(c.input):cap(c.input)])
	if n == 0 {
		return c.explain(err)
	}
	c.input = c.input[:len(c.input)+n]
	rest, e := c.input, &c.event
	e.replies = e.replies[:0]
	for len(rest) > 0 {
		e.kind = ignored
		size, err := c.decode(rest, e)
		if err != nil {
			return err
		} else if size == 0 {
			break
		}
		handle(e)
		rest = rest[size:]
	}
	if len(rest) > c.maxInputBytes {
		return errors.New("the server sent something far larger than any message of this run")
	}
	full := len(c.input) == cap(c.input)
	if len(rest) < len(c.input) {
		c.input = c.input[:copy(c.input, rest)]
	}
	if full && (cap(c.input) < batchBytes || len(c.input) > cap(c.input)/2) {
		c.input = slices.Grow(c.input, 2*cap(c.input)-len(c.input))
	}
	if len(e.replies) == 0 || c.leaving.Load() {
		return nil
	}
	return c.write(e.replies)
}

// call sends a request, and skips all events up to its confirmation. The end of ctx closes the connection.
func (c *connection) call(ctx context.Context, request []byte) error {
	defer context.AfterFunc(ctx, c.hangUp)()
	// If the socket is broken, its next use says so.
	_ = c.socket.SetReadDeadline(time.Now().Add(c.patience))
	defer func() { _ = c.socket.SetReadDeadline(time.Time{}) }()
	err := c.write(request)
	for done := false; err == nil && !done; {
		err = c.read(func(e *event) { done = done || e.kind == confirmed })
	}
	return err
}

// leave asks the server to end the connection, and bounds the reader's wait for that.
func (c *connection) leave() {
	c.leaving.Store(true)
	// If either fails, so does the reader.
	_ = c.socket.SetReadDeadline(time.Now().Add(c.patience))
	_ = c.write(c.disconnect())
}

// keepAlive pings until the connection is closed.
func (c *connection) keepAlive() {
	t := c.terms()
	for t.ping != nil && sleep(c.closed, t.pingInterval) {
		if c.leaving.Load() || c.write(t.ping) != nil {
			return // the reader reports a broken connection
		}
	}
}

// sleep reports whether ctx outlasted d.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
