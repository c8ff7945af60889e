package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"time"
)

const (
	readBytes = 64 << 10
	// keptBytes is the largest buffer that is used again.
	keptBytes = 1 << 20
	// maxUnsentBytes is over any one message with a window's worth of others. Only a peer that sends
	// without ever reading gets there.
	maxUnsentBytes = 320 << 20
	farewellTime   = time.Second
)

var (
	errHungUp = errors.New("the peer closed the connection")
	errClosed = errors.New("the link closed the connection")
)

// protocol is what a line needs beyond Peer.
type protocol interface {
	Peer
	// hello, ping and farewell return the first words, a sign of life, and the last words.
	hello() []byte
	ping() []byte
	farewell() []byte
	// parse handles the first frame of data and returns its size, or 0 if it is not complete. It sets
	// the line's welcome when the login is accepted.
	parse(data []byte) (int, error)
}

// welcome is what a login has settled.
type welcome struct {
	Terms
	// pingEvery and silenceLimit are zero for never.
	pingEvery, silenceLimit time.Duration
	// probeEvery is for a peer that wants no pings. It gets them all the same while it is not read.
	probeEvery time.Duration
}

// line is the part of a peer that both protocols share: a reader and a writer, each with its goroutine.
type line struct {
	conn     net.Conn
	protocol protocol
	running  sync.WaitGroup

	// The reader's own.
	welcome    *welcome
	input      []byte
	newAnswers []Answer
	newcomers  []Arrival
	// dropsArrivals says that a batch has been dropped, which no later one may pass.
	dropsArrivals bool

	answers  chan []Answer
	arrivals chan []Arrival
	flush    chan struct{}
	closing  chan struct{}
	broken   chan struct{} // closed when a write has failed
	done     chan struct{}

	mu     sync.Mutex
	unsent []byte
	err    error
}

func newLine(conn net.Conn) *line {
	return &line{
		conn: conn, answers: make(chan []Answer), arrivals: make(chan []Arrival),
		flush: make(chan struct{}, 1), closing: make(chan struct{}), broken: make(chan struct{}), done: make(chan struct{}),
	}
}

// start logs in, and leaves the goroutines running if that succeeds.
func (l *line) start(ctx context.Context, p protocol) error {
	l.protocol = p
	stop := context.AfterFunc(ctx, func() { l.fail(fmt.Errorf("the peer did not answer the login: %w", ctx.Err())) })
	_, err := l.conn.Write(p.hello())
	for err == nil && l.welcome == nil {
		err = l.readAndParse()
	}
	if !stop() || err != nil {
		l.fail(fmt.Errorf("cannot log in: %w", errors.Join(err, ctx.Err())))
		return l.Err()
	}
	l.running.Go(l.read)
	l.running.Go(l.write)
	return nil
}

func (l *line) Terms() Terms               { return l.welcome.Terms }
func (l *line) Answers() <-chan []Answer   { return l.answers }
func (l *line) Arrivals() <-chan []Arrival { return l.arrivals }
func (l *line) Done() <-chan struct{}      { return l.done }

func (l *line) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

func (l *line) fail(cause error) {
	l.mu.Lock()
	if l.err == nil {
		l.err = cause
	}
	l.mu.Unlock()      // TLS may take seconds to close
	_ = l.conn.Close() // the cause is the error to act on
}

// add lets encode append to what waits for the next Flush.
func (l *line) add(encode func([]byte) []byte) {
	l.mu.Lock()
	l.unsent = encode(l.unsent)
	overflows := len(l.unsent) > maxUnsentBytes
	l.mu.Unlock()
	if overflows {
		l.fail(errors.New("the peer sends, and does not read"))
	}
}

func (l *line) Flush() {
	select {
	case l.flush <- struct{}{}:
	default:
	}
}

func (l *line) addPing() {
	l.add(func(b []byte) []byte { return append(b, l.protocol.ping()...) })
}

func (l *line) write() {
	var beats <-chan time.Time
	if every := l.welcome.pingEvery; every > 0 {
		ticker := time.NewTicker(every)
		defer ticker.Stop()
		beats = ticker.C
	}
	for spare := []byte(nil); ; {
		select {
		case <-l.done:
			return
		case <-beats:
			l.addPing()
		case <-l.flush:
		}
		l.mu.Lock()
		data := l.unsent
		l.unsent = spare
		l.mu.Unlock()
		if len(data) > 0 {
			if _, err := l.conn.Write(data); err != nil {
				// The reader may yet find the peer's reason, and answers that spare a repeat.
				_ = l.conn.SetReadDeadline(time.Now().Add(farewellTime)) // if this fails, so does the read
				close(l.broken)
				return
			}
		}
		if spare = data[:0]; cap(spare) > keptBytes {
			spare = nil
		}
	}
}

func (l *line) read() {
	defer close(l.done)
	for err := error(nil); ; err = l.readAndParse() {
		l.handAnswers()
		l.handArrivals()
		l.newAnswers, l.newcomers = nil, nil
		if err != nil {
			l.fail(err)
			return
		}
	}
}

func (l *line) handAnswers() {
	if len(l.newAnswers) > 0 {
		select {
		case l.answers <- l.newAnswers:
		case <-l.closing:
		}
	}
}

// handArrivals may wait for as long as the receiver has no room. The peer's hang-up is then behind what
// has not been read, so only a write can find it. What is dropped after that has not been acknowledged.
func (l *line) handArrivals() {
	if len(l.newcomers) == 0 || l.dropsArrivals {
		return
	}
	var probe, giveUp <-chan time.Time
	for broken := l.broken; !l.dropsArrivals; {
		if every := l.welcome.probeEvery; every > 0 {
			probe = time.After(every)
		}
		select {
		case l.arrivals <- l.newcomers:
			return
		case <-probe:
			l.addPing()
			l.Flush()
		case <-broken:
			broken, giveUp = nil, time.After(farewellTime)
		case <-giveUp:
			l.dropsArrivals = true
		case <-l.closing:
			l.dropsArrivals = true
		}
	}
}

func (l *line) readAndParse() error {
	if l.welcome != nil && l.welcome.silenceLimit > 0 {
		_ = l.conn.SetReadDeadline(time.Now().Add(l.welcome.silenceLimit)) // if this fails, so does the read
	}
	l.input = slices.Grow(l.input, readBytes)
	n, readErr := l.conn.Read(l.input[len(l.input):cap(l.input)])
	data := l.input[:len(l.input)+n]
	rest := data
	for len(rest) > 0 {
		size, err := l.protocol.parse(rest)
		if err != nil {
			return err
		} else if size == 0 {
			break
		}
		rest = rest[size:]
	}
	switch {
	case len(rest) == len(data):
		l.input = data
	case cap(data) > keptBytes:
		l.input = slices.Clone(rest)
	default:
		l.input = data[:copy(data, rest)]
	}
	switch {
	case errors.Is(readErr, io.EOF):
		return errHungUp
	case errors.Is(readErr, os.ErrDeadlineExceeded):
		return errors.New("the peer has fallen silent (heartbeat)")
	}
	return readErr
}

// Close lets the peer hang up, since to close with input unread can destroy the last acknowledgements.
func (l *line) Close() {
	close(l.closing)
	l.add(func(b []byte) []byte { return append(b, l.protocol.farewell()...) })
	l.Flush()
	select {
	case <-l.done:
	case <-time.After(farewellTime):
	}
	l.fail(errClosed)
	l.running.Wait()
}
