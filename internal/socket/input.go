package socket

import (
	"errors"
	"os"
	"sync"
	"time"

	"pontoon/internal/budget"
)

const (
	idleBufferBytes = 256
	busyBufferBytes = 64 << 10
	// quietTime is how long a connection keeps a large buffer without using it.
	quietTime = 500 * time.Millisecond
	// unknownGrowth is how far ahead a frame that does not state its size reserves memory. Few steps
	// mean that few readers wait for more while they hold some.
	unknownGrowth = 16
)

var busyBuffers = sync.Pool{New: func() any { return new([busyBufferBytes]byte) }}

// input is a connection's read buffer. It grows with the bytes that arrive, never with a length
// that they claim, and an idle connection holds only a small one.
type input struct {
	account    *budget.Account
	buffer     []byte
	start, end int
	wasFull    bool // the last read filled it, so more is probably waiting
	small      [idleBufferBytes]byte
}

// fill reads once, and returns all that is not yet consumed.
func (c *Conn) fill() ([]byte, error) {
	in := &c.input
	if !c.makeRoom() {
		return nil, errLost
	}
	for {
		wait := c.deadline
		canShrink := len(in.buffer) > idleBufferBytes && len(in.buffer) > 4*in.end
		if canShrink {
			if quiet := time.Now().Add(quietTime); wait.IsZero() || quiet.Before(wait) {
				wait = quiet
			}
		}
		if err := c.socket.SetReadDeadline(wait); err != nil {
			return nil, err
		} else if c.eviction.Load() != nil { // its deadline has just been overwritten
			return nil, errLost
		}
		n, err := c.read()
		if n > 0 {
			in.end += n
			in.wasFull = in.end == len(in.buffer) || c.webSocket() != nil && c.webSocket().WasFull()
			return in.buffer[:in.end], nil
		}
		if err != nil && (wait.Equal(c.deadline) || !errors.Is(err, os.ErrDeadlineExceeded)) {
			return nil, err
		}
		if canShrink {
			in.shrink()
		}
	}
}

// read holds the wait against the client only if it owes the rest of a frame, or its CONNECT.
func (c *Conn) read() (int, error) {
	in, progress := &c.input, &c.account.Reading
	if in.end == 0 && c.attachment != nil {
		return c.receive(in.buffer)
	}
	progress.Begin()
	n, err := c.receive(in.buffer[in.end:])
	if c.attachment == nil {
		progress.End(0, 0) // a CONNECT is not to be drawn out
	} else {
		progress.End(n, max(int64(len(in.buffer)), c.account.Held(budget.LargeFrames)))
	}
	return n, err
}

func (in *input) consume(n int) { in.start += n }

// makeRoom puts what is left at the start of a buffer that has room after it. It returns false if
// the connection ends while it waits for memory.
func (c *Conn) makeRoom() bool {
	in := &c.input
	left := in.end - in.start
	switch {
	case in.buffer == nil:
		in.buffer = in.small[:]
	case in.wasFull && len(in.buffer) < busyBufferBytes && !in.account.IsTight(budget.Frames):
		in.resize(busyBufferBytes)
	case left == len(in.buffer):
		return c.grow()
	case in.start > 0 && len(in.buffer) > max(2*left, budget.SmallBytes) && in.account.IsTight(in.pool()):
		in.shrink()
	case in.wasFull && len(in.buffer) < budget.SmallBytes:
		in.resize(budget.SmallBytes)
	case in.start > 0:
		in.start, in.end = 0, copy(in.buffer, in.buffer[in.start:in.end])
	}
	return true
}

func (in *input) pool() budget.Pool {
	if in.account.Held(budget.LargeFrames) > 0 {
		return budget.LargeFrames
	}
	return budget.Frames
}

// grow enlarges a buffer that one frame has filled. The whole frame is reserved at once, so that a
// reader which has begun can finish, but memory is still spent only as the bytes come.
func (c *Conn) grow() bool {
	in := &c.input
	has := len(in.buffer)
	if has < budget.SmallBytes {
		in.resize(budget.SmallBytes)
		return true
	}
	needs, reserved := c.protocol.Unfinished(), int(in.account.Held(budget.LargeFrames))
	if needs <= has {
		if needs = reserved; needs <= has {
			largest := int(c.Listener().MaxMessageSize+max(c.Limits().MaxHeaderBytes, c.Limits().MaxConnectSize)) + budget.SmallBytes
			needs = max(min(unknownGrowth*has, largest), has+budget.SmallBytes)
		}
	}
	pool, size := budget.LargeFrames, min(needs, max(4*has, busyBufferBytes))
	if needs <= busyBufferBytes && reserved == 0 {
		pool = budget.Frames
	}
	began := time.Now()
	if !in.account.Await(pool, int64(needs)) {
		return false
	}
	if c.attachment != nil && !c.deadline.IsZero() { // the wait was not the client's silence
		c.deadline = c.deadline.Add(time.Since(began))
	}
	if needs > reserved {
		in.account.Reading.Reset()
	}
	if in.moveTo(size); pool == budget.LargeFrames {
		in.account.Set(budget.Frames, 0)
	}
	return true
}

// shrink leaves room for about as much again as is there.
func (in *input) shrink() {
	if left := in.end - in.start; left < idleBufferBytes {
		in.resize(idleBufferBytes)
	} else {
		in.resize(min(2*left, len(in.buffer)))
	}
	in.wasFull = false
}

// resize is for a size that need not be waited for.
func (in *input) resize(size int) {
	in.moveTo(size)
	var ordinary, large int64
	if size > busyBufferBytes {
		large = int64(size)
	} else if size > idleBufferBytes {
		ordinary = int64(size)
	}
	in.account.Set(budget.Frames, ordinary)
	in.account.Set(budget.LargeFrames, large)
}

func (in *input) moveTo(size int) {
	var buffer []byte
	switch size {
	case idleBufferBytes:
		buffer = in.small[:]
	case busyBufferBytes:
		buffer = busyBuffers.Get().(*[busyBufferBytes]byte)[:]
	default:
		buffer = make([]byte, size)
	}
	n := copy(buffer, in.buffer[in.start:in.end])
	if len(in.buffer) == busyBufferBytes {
		busyBuffers.Put((*[busyBufferBytes]byte)(in.buffer))
	}
	in.buffer, in.start, in.end = buffer, 0, n
}

func (in *input) free() {
	in.start = in.end
	in.resize(idleBufferBytes)
}
