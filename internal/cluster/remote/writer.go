package remote

import (
	"encoding/binary"
	"net"
	"sync"
	"time"

	"pontoon/internal/fields"
)

const (
	// congestedBytes is how much may wait for the conn before no more messages are added.
	congestedBytes = 2 << 20
	// lastReadTime is how long a conn is still read after a write has failed. The other end may have closed
	// it in good order, and its last frames count.
	lastReadTime = 5 * time.Second
)

// writer gathers frames from any goroutine, and writes all that has gathered in one call. Adding never waits.
type writer struct {
	conn net.Conn
	kick chan struct{}
	done chan struct{} // closed when run has returned

	mu       sync.Mutex
	pending  *[]byte       // nil if there is nothing
	start    int           // of the frame that has been begun
	relief   chan struct{} // closed when pending has been taken, if anybody waits for that
	isClosed bool          // frames are thrown away
}

func newWriter(conn net.Conn) *writer {
	return &writer{conn: conn, kick: make(chan struct{}, 1), done: make(chan struct{})}
}

// begin returns the buffer with the head of a frame. The caller holds mu until it has passed that to end.
func (w *writer) begin(kind frameKind, id uint64) []byte {
	if w.pending == nil {
		w.pending = buffers.Get().(*[]byte)
	}
	w.start = len(*w.pending)
	return fields.AppendUint(append(*w.pending, 0, 0, 0, 0, byte(kind)), id)
}

func (w *writer) end(buffer []byte) {
	if w.isClosed {
		return
	}
	binary.LittleEndian.PutUint32(buffer[w.start:], uint32(len(buffer)-w.start-lengthBytes))
	if *w.pending = buffer; w.start == 0 {
		w.wake()
	}
}

// send adds a frame that has only numbers.
func (w *writer) send(kind frameKind, id uint64, numbers ...uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	frame := w.begin(kind, id)
	for _, n := range numbers {
		frame = fields.AppendUint(frame, n)
	}
	w.end(frame)
}

func (w *writer) wake() {
	select {
	case w.kick <- struct{}{}:
	default:
	}
}

// congestion returns what to wait for before adding messages, if anything. The caller holds mu.
func (w *writer) congestion() <-chan struct{} {
	if w.isClosed || w.pending == nil || len(*w.pending) < congestedBytes {
		return nil
	}
	if w.relief == nil {
		w.relief = make(chan struct{})
	}
	return w.relief
}

func (w *writer) awaitRoom() {
	for {
		w.mu.Lock()
		relief := w.congestion()
		w.mu.Unlock()
		if relief == nil {
			return
		}
		<-relief
	}
}

func (w *writer) relieve() {
	if w.relief != nil {
		close(w.relief)
		w.relief = nil
	}
}

// close has run write what has gathered, and return.
func (w *writer) close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.isClosed = true
	w.relieve()
	w.wake()
}

func (w *writer) run() {
	defer close(w.done)
	for isLast := false; !isLast; {
		<-w.kick
		w.mu.Lock()
		buffer := w.pending
		w.pending, isLast = nil, w.isClosed
		w.relieve()
		w.mu.Unlock()
		if buffer == nil || len(*buffer) == 0 {
			continue
		}
		_, err := w.conn.Write(*buffer)
		if freeBuffer(buffer); err != nil {
			w.close()
			_ = w.conn.SetReadDeadline(time.Now().Add(lastReadTime)) // if this fails, so does the read
			return
		}
	}
}
