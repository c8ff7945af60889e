package socket

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

const (
	idleBufferBytes = 256
	busyBufferBytes = 64 << 10
	// quietTime is how long a connection keeps a large buffer without using it.
	quietTime = 500 * time.Millisecond
)

var busyBuffers = sync.Pool{New: func() any { return new([busyBufferBytes]byte) }}

// input is a connection's read buffer. It grows with the bytes that arrive, never with a length
// that they claim, and an idle connection holds only a small one.
type input struct {
	buffer     []byte
	start, end int
	wasFull    bool // the last read filled it, so more is probably waiting
	small      [idleBufferBytes]byte
}

// fill reads once, and returns all that is not yet consumed.
func (in *input) fill(socket net.Conn, deadline time.Time) ([]byte, error) {
	in.makeRoom()
	for {
		wait := deadline
		canShrink := len(in.buffer) > idleBufferBytes && in.end < idleBufferBytes
		if canShrink {
			if quiet := time.Now().Add(quietTime); deadline.IsZero() || quiet.Before(deadline) {
				wait = quiet
			}
		}
		if err := socket.SetReadDeadline(wait); err != nil {
			return nil, err
		}
		n, err := socket.Read(in.buffer[in.end:])
		if n > 0 {
			in.end += n
			in.wasFull = in.end == len(in.buffer)
			return in.buffer[:in.end], nil
		}
		if err != nil && (wait.Equal(deadline) || !errors.Is(err, os.ErrDeadlineExceeded)) {
			return nil, err
		}
		if canShrink {
			in.moveTo(in.small[:])
		}
	}
}

func (in *input) consume(n int) { in.start += n }

// makeRoom puts what is left at the start of a buffer that has room after it.
func (in *input) makeRoom() {
	switch {
	case in.buffer == nil:
		in.buffer = in.small[:]
	case in.wasFull && len(in.buffer) == idleBufferBytes:
		in.moveTo(busyBuffers.Get().(*[busyBufferBytes]byte)[:])
	case in.end-in.start == len(in.buffer):
		in.moveTo(make([]byte, 2*len(in.buffer)))
	case in.start > 0:
		in.start, in.end = 0, copy(in.buffer, in.buffer[in.start:in.end])
	}
}

func (in *input) moveTo(buffer []byte) {
	n := copy(buffer, in.buffer[in.start:in.end])
	in.free()
	in.buffer, in.start, in.end = buffer, 0, n
}

func (in *input) free() {
	if len(in.buffer) == busyBufferBytes {
		busyBuffers.Put((*[busyBufferBytes]byte)(in.buffer))
	}
	in.buffer = nil
}
