package socket

import (
	"time"

	"pontoon/internal/budget"
	"pontoon/internal/door"
)

const (
	// RememberedNameBytes is the longest name that a protocol may keep without KeepName.
	RememberedNameBytes = 512
	// evictedWordsTime bounds each write to a client whose memory others are waiting for.
	evictedWordsTime = 100 * time.Millisecond
	// requestBytes is about what a parsed request costs, with a message but not its body.
	requestBytes = 256
	// nameOverheadBytes is about what a name costs in a map, beyond its text.
	nameOverheadBytes = 48
)

var errTooManyNames = door.Refuse(door.Full, "%s", budget.Reason("keeps too many long names or topic aliases"))

// Evict implements budget.Holder.
func (c *Conn) Evict(reason string) {
	cause := door.Refuse(door.Full, "%s", reason)
	c.eviction.Store(cause)
	c.interrupt(cause)
}

// end ends a connection from any goroutine, and reports whether it was not ending already.
func (c *Conn) end(cause *door.Refusal) bool {
	if c.ending.Load() || !c.eviction.CompareAndSwap(nil, cause) {
		return false
	}
	c.interrupt(cause)
	return true
}

func (c *Conn) interrupt(cause *door.Refusal) {
	_ = c.socket.SetReadDeadline(time.Now()) // if the socket is broken, the read fails too
	c.stopWaiting()
	c.limitWrite()
	if c.attached.Load() {
		// Its reader may be paused.
		c.SubmitNow(door.Request{Op: door.OpDetach, Parting: &door.Parting{Cause: cause}})
	} else if c.ending.Load() {
		c.close()
	}
}

// stopWaiting makes the reader give up any wait for memory, a handshake or a login.
func (c *Conn) stopWaiting() {
	c.account.Interrupt(budget.Greetings, budget.Frames, budget.LargeFrames)
	c.interrupted.Store(true)
	if cancel := c.cancelWait.Load(); cancel != nil {
		(*cancel)()
	}
}

// KeepName counts, on any goroutine, a name that the protocol keeps for as long as the client likes.
// If there is no room it returns the refusal.
func (c *Conn) KeepName(name string) error {
	if name != "" && !c.account.KeepNames(int64(len(name))+nameOverheadBytes) {
		return errTooManyNames
	}
	return nil
}

// ForgetName undoes KeepName.
func (c *Conn) ForgetName(name string) {
	if name != "" {
		c.account.KeepNames(-int64(len(name)) - nameOverheadBytes)
	}
}

// awaitCounted is await, with the requests that the reader has yet to submit on its account.
func (c *Conn) awaitCounted(pause <-chan struct{}, rest []door.Request) {
	// A wait for the store is short, and the buffer that it keeps is all that bounds uncommitted frames.
	if c.attachment.WaitsForClients(pause) {
		c.input.shrink()
	}
	clear((*c.batch)[:len(*c.batch)-len(rest)])
	before := c.account.Held(budget.Frames)
	bytes := before + requestBytes*int64(len(*c.batch))
	for i := range rest {
		if m := rest[i].Message; m != nil {
			bytes += int64(m.Size())
		}
	}
	c.account.Set(budget.Frames, bytes)
	c.await(pause)
	c.account.Set(budget.Frames, before)
}

// discardUnsent makes the close drop what the kernel has for a client that does not read. It would
// otherwise keep that for minutes.
func (c *Conn) discardUnsent() {
	if tcp, ok := c.socket.(interface{ SetLinger(seconds int) error }); ok {
		_ = tcp.SetLinger(0) // the close is then only less thorough
	}
}
