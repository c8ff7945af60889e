package socket

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"pontoon/configs"
	"pontoon/internal/auth"
	"pontoon/internal/budget"
	"pontoon/internal/door"
	"pontoon/internal/selector"
	"pontoon/internal/transport"
)

const (
	// lingerTime is how long input is still read after the last words. Closing with unread input
	// sends a reset, which can destroy them before the client has seen them.
	lingerTime = time.Second
	// minPauseLimit is the least time that a paused reader waits before it gives its client up.
	minPauseLimit = 30 * time.Second
)

// errLost is the cause when the client went away without a word.
var errLost = errors.New("the connection was lost")

var batches = sync.Pool{New: func() any { return new([]door.Request) }}

// Conn is one client connection. It has a reader goroutine for all its life, and a writer goroutine
// only while there is something to write. Unless a method says otherwise, it is for the reader.
type Conn struct {
	server     *Server
	settings   *Settings         // those that it began with
	socket     net.Conn          // for deadlines and closing, whatever is on it
	stream     *transport.Stream // nil if nothing is
	protocol   Protocol
	account    *budget.Account
	turnedAway bool        // it holds no place under max_connections; guarded by the server's lock
	login      *auth.Login // set once, under the server's lock

	// LogIn and Attach set these before the first writer starts.
	attachment door.Attachment
	clientID   string
	attached   atomic.Bool // lets other goroutines read them

	// The reader's own.
	input       input
	batch       *[]door.Request
	pingsQueued int
	idleLimit   time.Duration
	deadline    time.Time // zero is none
	parted      bool
	audited     bool        // its refusal is in the log
	expiry      *time.Timer // of the login

	interrupted atomic.Bool // the reader is to wait no more
	cancelWait  atomic.Pointer[context.CancelFunc]

	eviction atomic.Pointer[door.Refusal] // why the gateway ends it
	ending   atomic.Bool
	parsed   chan struct{} // closed after the last request
	written  chan struct{} // closed after the last words
	writer   writer
}

// Listener returns the settings of the connection's listener, to any goroutine.
func (c *Conn) Listener() *configs.Listener { return c.settings.Listener }

// Limits returns the gateway's limits, to any goroutine.
func (c *Conn) Limits() *configs.Limits { return c.settings.Limits }

// SelectorLimits returns the gateway's limits on a selector, to any goroutine.
func (c *Conn) SelectorLimits() selector.Limits {
	return selector.Limits{MaxBytes: int(c.Limits().MaxSelectorLength), MaxDepth: c.Limits().MaxSelectorDepth}
}

// Warn starts a rate-limited log line about the connection, on any goroutine.
func (c *Conn) Warn() *zerolog.Event { return c.describe(c.server.sampled.Warn()) }

func (c *Conn) describe(event *zerolog.Event) *zerolog.Event {
	return event.Stringer("remote", c.remote()).Str("client_id", c.clientID)
}

// Attach admits the client to the engine. From then on it is dropped if it is silent for idleLimit,
// unless that is zero. The writer does not start before the current Protocol.Read has returned.
func (c *Conn) Attach(hello door.Hello, idleLimit time.Duration) (door.Welcome, error) {
	if err := c.KeepName(hello.ClientID); err != nil {
		return door.Welcome{}, err
	}
	if c.stream != nil {
		_ = c.socket.SetWriteDeadline(time.Time{}) // it was that of the handshake
	}
	hello.Client, hello.Listener, hello.Address = c.client(), c.Listener().Name, c.remote().String()
	hello.MaxDirectBytes, hello.Account = int64(c.Listener().MaxDirectBytes), c.account
	if cause := c.eviction.Load(); cause != nil { // a login that has been withdrawn must not take over a session
		c.audit(c.login.User, cause)
		return door.Welcome{}, cause
	}
	attachment, welcome, err := c.server.options.Engine.Attach(hello, c)
	if err == nil {
		c.attachment, c.idleLimit = attachment, idleLimit
		c.attached.Store(true)
		c.account.Set(budget.Greetings, 0)
		c.describe(c.server.options.Log.Debug()).Str("user", c.login.User).Msg("a client connected")
		c.watchLogin()
	} else if isDenial(err) {
		c.audit(c.login.User, err)
	}
	return welcome, err
}

// Queue adds a request to the batch that is submitted when the current read has been parsed.
func (c *Conn) Queue(request door.Request) {
	if c.batch == nil {
		c.batch = batches.Get().(*[]door.Request)
	}
	*c.batch = append(*c.batch, request)
}

// QueuePing sends a ping once the current batch is submitted.
func (c *Conn) QueuePing() { c.pingsQueued++ }

// Part ends the connection after the requests that are queued. No more input is parsed.
func (c *Conn) Part(parting door.Parting, receipt string) {
	c.parted = true
	if c.attachment != nil {
		c.Queue(door.Request{Op: door.OpDetach, Parting: &parting, Receipt: receipt})
		return
	}
	c.Ending()
	out := c.newOutput()
	c.finish(out, receipt, parting.Cause)
	out.free()
}

// SubmitNow hands the engine one request, from any goroutine.
func (c *Conn) SubmitNow(request door.Request) { c.attachment.Submit([]door.Request{request}) }

func (c *Conn) serve() {
	for !c.parted && !c.ending.Load() {
		if err := c.readAndParse(); err != nil && !c.parted {
			c.Part(door.Parting{Cause: err}, "")
		}
		c.submit()
	}
	close(c.parsed)
	c.input.free()
	if c.expiry != nil {
		c.expiry.Stop()
	}
	if c.stream != nil {
		c.stream.StopReading()
	}
	c.account.Reading.Begin()                 // one that was refused has a place among the greetings until it goes
	_ = c.socket.SetReadDeadline(time.Time{}) // if the socket is broken, the read fails too
	_, _ = io.Copy(io.Discard, c.socket)      // until the client closes, or finish's timer does
	<-c.written
	c.writer.linger.Stop()
	c.close()
}

func (c *Conn) readAndParse() error {
	data, err := c.fill()
	switch eviction := c.eviction.Load(); {
	case eviction != nil:
		return eviction
	case errors.Is(err, os.ErrDeadlineExceeded) && c.attachment == nil:
		return door.Refuse(door.TimedOut, "no CONNECT came within %v (limits.connect_timeout)", c.Limits().ConnectTimeout)
	case errors.Is(err, os.ErrDeadlineExceeded):
		return door.Refuse(door.TimedOut, "nothing came from the client for %v", c.idleLimit)
	case err != nil:
		return errLost
	}
	if c.attachment == nil {
		if err := transport.Unexpected(c.Listener().Protocol, data); err != nil {
			return err
		}
	}
	for len(data) > 0 && !c.parted {
		isGreeting := c.attachment == nil
		size, err := c.protocol.Read(data)
		if isGreeting {
			clear(data[:size]) // the buffer stays, and a CONNECT has a password
		}
		if err != nil || size == 0 {
			return err
		}
		data = data[size:]
		if c.input.consume(size); c.attachment != nil {
			c.account.Reading.Reset()
		}
	}
	return nil
}

// submit hands over the batch, and then waits for as long as the engine wants no more.
func (c *Conn) submit() {
	if c.attachment == nil {
		return
	}
	var rest []door.Request
	var pause <-chan struct{}
	if c.batch != nil {
		rest, pause = c.attachment.Submit(*c.batch)
	}
	if c.pingsQueued > 0 || !c.writer.allowed {
		c.wake(func(w *writer) { w.pings, w.allowed = w.pings+c.pingsQueued, true })
		c.pingsQueued = 0
	}
	for ; pause != nil || len(rest) > 0; rest, pause = c.attachment.Submit(rest) {
		if pause != nil {
			c.awaitCounted(pause, rest)
		}
	}
	if c.batch != nil {
		clear(*c.batch)
		*c.batch = (*c.batch)[:0]
		batches.Put(c.batch)
		c.batch = nil
	}
	if c.deadline = (time.Time{}); c.idleLimit > 0 {
		c.deadline = time.Now().Add(c.idleLimit)
	}
}

// await keeps the client's time limit while its pings cannot be seen. The pause may be the gateway's
// own doing, as when publishes wait for room, so the client is given up only if one write to it has
// been stuck for the whole limit.
func (c *Conn) await(pause <-chan struct{}) {
	if c.idleLimit == 0 {
		<-pause
		return
	}
	limit := max(c.idleLimit, minPauseLimit)
	ticker := time.NewTicker(limit)
	defer ticker.Stop()
	for {
		before := c.writer.progress.Load()
		select {
		case <-pause:
			return
		case <-ticker.C:
		}
		if before%2 == 1 && c.writer.progress.Load() == before {
			cause := door.Refuse(door.TimedOut, "the client has not read its replies for %v", limit)
			c.SubmitNow(door.Request{Op: door.OpDetach, Parting: &door.Parting{Cause: cause}})
			return
		}
	}
}

func (c *Conn) close() {
	_ = c.socket.Close() // several parties may close it
	c.stopWaiting()
}
