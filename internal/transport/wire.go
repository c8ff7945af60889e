package transport

import (
	"context"
	"fmt"
	"net"
	"os"
	"runtime"

	"pontoon/internal/budget"
)

// maxHandshakeBytes has room for a client's chain of ten large certificates.
const maxHandshakeBytes = 32 << 10

var errLongHandshake = fmt.Errorf("the client's TLS handshake is over %d KiB", maxHandshakeBytes>>10)

// wire is the socket as the lowest layer sees it. Its fields belong to the goroutine that reads.
type wire struct {
	net.Conn
	unread   []byte           // what came in the same read as a PROXY header
	dry      bool             // a read that would need the socket times out at once
	progress *budget.Progress // while the stream is opened
	turn     *turn            // during a TLS handshake

	handshakeBytes int // that the client sent
	bufferBytes    int // the most that a read has had room for
}

func (w *wire) Read(p []byte) (n int, err error) {
	switch w.bufferBytes = max(w.bufferBytes, len(p)); {
	case w.dry:
		return 0, os.ErrDeadlineExceeded
	case len(w.unread) == 0 && w.progress == nil:
		return w.Conn.Read(p)
	}
	w.turn.give()
	if len(w.unread) > 0 {
		if n = copy(p, w.unread); n == len(w.unread) {
			w.unread = nil
		} else {
			w.unread = w.unread[n:]
		}
	} else {
		w.progress.Begin()
		n, err = w.Conn.Read(p)
		w.progress.End(0, 0) // a handshake is not to be drawn out
	}
	if err != nil {
		return n, err
	}
	if w.turn != nil {
		if w.handshakeBytes += n; w.handshakeBytes > maxHandshakeBytes {
			return 0, errLongHandshake
		}
	}
	return n, w.resume()
}

func (w *wire) Write(p []byte) (int, error) {
	w.turn.give()
	n, err := w.Conn.Write(p)
	if err != nil {
		return n, err
	}
	return n, w.resume()
}

func (w *wire) resume() error {
	if w.turn == nil {
		return nil
	}
	if !w.turn.begun {
		w.progress.Reset() // the long wait is not the client's doing
	}
	return w.turn.take()
}

// Handshakes compute on at most half of the process's cores, whichever listeners they are for. One that
// is new must pass the lobby first, so in a storm those that have begun finish before their time is up.
var (
	turns = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))
	lobby = make(chan struct{}, 1)
)

// turn is a handshake's right to compute. It is never held during a wait for the client.
type turn struct {
	ctx         context.Context
	held, begun bool
}

func (t *turn) take() error {
	if !t.begun {
		if err := t.enter(lobby); err != nil {
			return err
		}
		defer func() { <-lobby }()
	}
	err := t.enter(turns)
	t.begun, t.held = true, err == nil
	return err
}

func (t *turn) enter(places chan<- struct{}) error {
	select {
	case places <- struct{}{}:
		return nil
	case <-t.ctx.Done():
		return t.ctx.Err()
	}
}

func (t *turn) give() {
	if t != nil && t.held {
		t.held = false
		<-turns
	}
}
