package socket

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"pontoon/internal/door"
)

const (
	// lastWordsTime bounds each write to a connection that is ending.
	lastWordsTime = 5 * time.Second
	// maxPingsPerWrite bounds the buffer for a client that has sent pings without reading.
	maxPingsPerWrite = 1024
)

// writer is the state of a connection's writing side.
type writer struct {
	mu      sync.Mutex
	allowed bool // the protocol has finished with CONNECT; only the reader sets it
	running bool
	pending bool
	pings   int // to send ahead of all waiting events
	beat    *time.Timer
	woken   chan struct{} // not nil while a batch waits for more

	// progress counts the starts and ends of writes to the socket, so it is odd during one.
	progress atomic.Uint32

	// These belong to the goroutine that is running.
	welcomed bool // the reply to CONNECT has been encoded
	broken   bool
	done     bool
	linger   *time.Timer
}

// Wake implements door.Watcher.
func (c *Conn) Wake() { c.wake(func(w *writer) { w.pending = true }) }

// PingEvery sends the protocol's ping at an interval until the connection ends. It is for the writer.
func (c *Conn) PingEvery(interval time.Duration) {
	c.writer.mu.Lock()
	defer c.writer.mu.Unlock()
	c.writer.beat = time.AfterFunc(interval, func() {
		c.wake(func(w *writer) {
			if w.beat != nil {
				w.pings = 1
				w.beat.Reset(interval)
			}
		})
	})
}

func (w *writer) stopPinging() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.beat != nil {
		w.beat.Stop()
		w.beat = nil
	}
}

// Ending implements door.Watcher.
func (c *Conn) Ending() {
	c.ending.Store(true)
	c.stopWaiting()
	c.limitWrite()
}

// Welcomed reports, to the writer, whether the client has been told that it is connected.
func (c *Conn) Welcomed() bool { return c.writer.welcomed }

func (c *Conn) wake(change func(*writer)) {
	w := &c.writer
	w.mu.Lock()
	defer w.mu.Unlock()
	change(w)
	w.rouse()
	if w.allowed && !w.running && (w.pending || w.pings > 0) {
		w.running = true
		go c.write() // serve waits for the last one, on c.written
	}
}

func (c *Conn) write() {
	out := c.newOutput()
	defer out.free()
	// A writer that is done stays marked as running, so that no other starts.
	for more := false; !c.writer.done; {
		pings, ok := c.writer.next(more)
		if !ok {
			return
		}
		for range pings {
			out.Bytes = append(out.Bytes, c.protocol.Ping()...)
			out.endFrame()
		}
		more = c.writeEvents(out)
	}
}

// next returns the pings to send, or false if the writer has nothing to do and must stop.
func (w *writer) next(more bool) (pings int, ok bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.welcomed {
		pings = min(w.pings, maxPingsPerWrite)
		w.pings -= pings
	}
	w.running = more || w.pending || pings > 0
	w.pending = false
	return pings, w.running
}

// writeEvents sends one batch, and reports whether the engine must be asked for another.
func (c *Conn) writeEvents(out *Output) bool {
	if c.writer.broken {
		c.abandon()
	}
	hasPing, before := len(out.Bytes) > 0, c.writer.progress.Load()
	out.events = c.attachment.Take(out.events[:0])
	more, deadline := len(out.events) > 0, writeBy(out.events)
	if !c.encode(out) {
		return false
	}
	// A large body has been written already, which makes a full batch.
	mayGrow := !deadline.IsZero() && !hasPing && c.writer.progress.Load() == before && !out.addPongs()
	if mayGrow && !c.fillBatch(out, deadline) {
		return false
	}
	out.flush(nil)
	out.letGo()
	return more
}

// encode appends the events that have been taken, and reports false if they ended the connection.
func (c *Conn) encode(out *Output) bool {
	out.hold()
	for i := range out.events {
		event := &out.events[i]
		if event.Kind == door.KindEnd {
			receipt, cause := event.Receipt, event.Outcome.Err
			out.letGo() // once it has finished, the reader closes the account
			c.finish(out, receipt, cause)
			return false
		}
		c.protocol.Write(out, event)
		out.endFrame()
		c.writer.welcomed = true
	}
	clear(out.events) // what is copied need not stay in memory for as long as the write takes
	return true
}

// abandon ends the attachment of a socket that cannot be written to, before another delivery is
// taken and perhaps settled. First the reader has a moment for what the client sent before it went
// away, since a DISCONNECT there must still cancel the will.
func (c *Conn) abandon() {
	if c.ending.Load() {
		return
	}
	select {
	case <-c.parsed:
	case <-time.After(lingerTime):
	}
	c.SubmitNow(door.Request{Op: door.OpDetach, Parting: &door.Parting{Cause: errLost}})
}

// finish sends the last words, and closes the sending side.
func (c *Conn) finish(out *Output, receipt string, cause error) {
	c.server.countEnd(endingOf(cause))
	c.server.release(c)
	c.writer.stopPinging()
	if !errors.Is(cause, errLost) {
		c.protocol.Farewell(out, receipt, cause)
		out.endFrame()
	}
	out.flush(nil)
	if c.stream != nil && !c.writer.broken {
		c.limitWrite()
		c.account.Writing.Begin()
		c.writer.broken = c.stream.Finish() != nil
		c.account.Writing.End(0, 0)
	}
	c.closeWrite()
	linger := lingerTime
	if c.writer.broken {
		c.discardUnsent()
	} else if c.attachment == nil && c.eviction.Load() != nil {
		linger = 0 // another connection waits for its place
	}
	c.writer.done, c.writer.linger = true, time.AfterFunc(linger, c.close)
	defer close(c.written)
	if c.attachment == nil && c.audited {
		return
	}
	event := c.describe(c.server.options.Log.Debug())
	if cause != nil && !errors.Is(cause, errLost) && door.CauseOf(cause) != door.ShuttingDown {
		event = c.Warn()
	}
	event.AnErr("reason", cause).Msg("a connection ended")
}
