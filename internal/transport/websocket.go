package transport

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"iter"
	"math"
	"net"
	"sync"
	"unicode/utf8"

	"github.com/coder/websocket"
)

// The first bytes of whole, unfragmented frames (RFC 6455 section 5.2).
const (
	textFrame   = 0x81
	binaryFrame = 0x82
	closeFrame  = 0x88
)

const (
	// MaxHeaderBytes is the most that AppendHeader appends.
	MaxHeaderBytes  = 10
	maxControlBytes = 2 + 125
	maxPongBytes    = 1024
	// chunkBytes is how much of a message the library is asked for at a time. It gives nothing until it
	// has that much, or the end of a frame.
	chunkBytes   = 512
	maxReadBytes = 64 << 10
)

var (
	normalClosure = []byte{closeFrame, 2, 1000 >> 8, 1000 & 0xff}
	decoded       = sync.Pool{New: func() any { return new([maxReadBytes + 2*chunkBytes]byte) }}
)

// WebSocket turns a client's messages into a stream of bytes, and frames what is sent to it.
//
// The library never touches the socket. It cannot resume a read that was interrupted, so it decodes
// in a coroutine, which is suspended whenever it has used up what has been read. And it would send each
// message by itself, from one buffer, so the writer puts the header before its own bytes.
type WebSocket struct {
	// OnPing, if set, is called on the reader when AppendPongs has something to give.
	OnPing func()

	stream    *Stream
	library   *websocket.Conn
	sendsText bool

	// The reader's own, and the coroutine's while the reader waits for it.
	resume        func() (struct{}, bool)
	suspend       func(struct{}) bool
	stop          func()
	input, output []byte
	spill         []byte // decoded, and not yet read
	wasFull       bool
	pinged        bool
	err           error

	mu      sync.Mutex
	pong    []byte // the answers that wait
	closing []byte // the library's close frame, which must follow the last words
}

// start begins to decode, with what came in the same read as the request.
func (w *WebSocket) start(early []byte) {
	w.library.SetReadLimit(-1) // no message is held whole, and the protocol has its own limits
	w.resume, w.stop = iter.Pull(func(suspend func(struct{}) bool) {
		w.suspend = suspend
		w.err = w.decodeMessages()
		_ = w.library.CloseNow() // it only lets go of the library's state
	})
	w.decode(early, nil)
}

func (w *WebSocket) decodeMessages() error {
	chunk := make([]byte, chunkBytes)
	for {
		_, message, err := w.library.Reader(context.Background())
		for err == nil {
			var n int
			if n, err = message.Read(chunk); err == nil || errors.Is(err, io.EOF) {
				w.output = append(w.output, chunk[:n]...)
			}
		}
		if !errors.Is(err, io.EOF) { // which librarySide never returns, so it is the end of a message
			return err
		}
	}
}

// decode passes input through the library, and puts as much of the result as fits into p.
func (w *WebSocket) decode(input, p []byte) int {
	buffer := decoded.Get().(*[maxReadBytes + 2*chunkBytes]byte)
	defer decoded.Put(buffer)
	w.input, w.output = input, buffer[:0]
	w.resume()
	n := copy(p, w.output)
	if n < len(w.output) {
		w.spill = bytes.Clone(w.output[n:])
	}
	w.input, w.output = nil, nil
	return n
}

func (w *WebSocket) read(p []byte) (int, error) {
	if len(w.spill) > 0 {
		n := copy(p, w.spill)
		if w.spill = w.spill[n:]; len(w.spill) == 0 {
			w.spill = nil
		}
		return n, nil
	}
	for p = p[:min(len(p), maxReadBytes)]; w.err == nil; {
		w.announcePings()
		n, err := w.stream.readBelowWebSocket(p)
		if n == 0 {
			return 0, err
		}
		w.wasFull = n == len(p)
		if n = w.decode(p[:n], p); n > 0 {
			w.announcePings()
			return n, nil
		}
	}
	return 0, w.err
}

// WasFull reports whether the last read filled its buffer before the frames' headers were taken out.
func (w *WebSocket) WasFull() bool { return w.wasFull }

// AppendHeader appends what must precede a message that is made of parts. No part may end within a character.
func (w *WebSocket) AppendHeader(dst []byte, parts ...[]byte) []byte {
	size, kind, isText := 0, byte(binaryFrame), w.sendsText
	for _, part := range parts {
		size, isText = size+len(part), isText && utf8.Valid(part)
	}
	if isText {
		kind = textFrame
	}
	switch {
	case size < 126:
		return append(dst, kind, byte(size))
	case size <= math.MaxUint16:
		return binary.BigEndian.AppendUint16(append(dst, kind, 126), uint16(size))
	}
	return binary.BigEndian.AppendUint64(append(dst, kind, 127), uint64(size))
}

func (w *WebSocket) announcePings() {
	if w.pinged && w.OnPing != nil {
		w.pinged = false
		w.OnPing()
	}
}

// AppendPongs appends, between messages, the answers that wait. They go out with the writer's other
// bytes, so that a client which does not read them is treated like any that does not read.
func (w *WebSocket) AppendPongs(dst []byte) []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	dst, w.pong = append(dst, w.pong...), nil
	return dst
}

func (w *WebSocket) finish() error {
	w.mu.Lock()
	frame := w.closing
	w.mu.Unlock()
	if frame == nil {
		frame = normalClosure
	}
	_, err := w.stream.Write(append(w.AppendPongs(nil), frame...))
	return err
}

// librarySide is the connection that the library sees. It uses only these three methods.
type librarySide struct {
	net.Conn
	*WebSocket
}

func (s librarySide) Read(p []byte) (int, error) {
	for len(s.input) == 0 {
		if !s.suspend(struct{}{}) {
			return 0, net.ErrClosed
		}
	}
	n := copy(p, s.input)
	s.input = s.input[n:]
	return n, nil
}

// Write takes one control frame.
func (s librarySide) Write(frame []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case frame[0] == closeFrame:
		s.closing = bytes.Clone(frame)
	case len(s.pong) < maxPongBytes:
		s.pong = append(s.pong, frame...)
	default: // only the latest ping needs an answer (RFC 6455 section 5.5.3)
		s.pong = bytes.Clone(frame)
	}
	s.pinged = s.pong != nil
	return len(frame), nil
}

func (librarySide) Close() error { return nil }
