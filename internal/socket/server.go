// Package socket runs client connections for any protocol: it accepts them, reads and writes in
// batches, keeps their time limits, and carries requests and events to and from the engine.
package socket

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"pontoon/internal/budget"
	"pontoon/internal/door"
	"pontoon/internal/logging"
	"pontoon/internal/transport"
)

const (
	// maxTurnedAway is how many connections over the limit may be waiting to be told so. Any more
	// are closed without a word.
	maxTurnedAway = 64
	// acceptRetryDelay is the pause after a failed accept, as when descriptors have run out.
	acceptRetryDelay = 50 * time.Millisecond
)

// Protocol is the wire side of one connection. Read and Unfinished run on the connection's reader
// and the other methods on its writer, so the two sides may run at once.
type Protocol interface {
	// Read handles the first frame of data and returns its size, or 0 if it is not complete. It
	// must not keep data. An error ends the connection, and comes back as Farewell's cause.
	Read(data []byte) (int, error)
	// Unfinished returns the size of the frame that Read last found incomplete, or 0 if it does not say.
	Unfinished() int
	// Write encodes a delivery or a reply.
	Write(out *Output, event *door.Event)
	// Ping returns what Conn.QueuePing and Conn.PingEvery send.
	Ping() []byte
	// Farewell encodes the last words, if the protocol has any. A nil cause is an orderly end.
	Farewell(out *Output, receipt string, cause error)
}

// Options configure a server.
type Options struct {
	// Settings are those to begin with.
	Settings
	Engine door.Engine
	Budget *budget.Budget
	Log    zerolog.Logger
	// Tally may be nil.
	Tally *Tally
	// NewProtocol returns the wire side of a new connection.
	NewProtocol func(*Conn) Protocol
}

// Server serves one listener.
type Server struct {
	options  Options
	listener net.Listener
	sampled  zerolog.Logger // for warnings that clients can cause at will
	running  sync.WaitGroup
	loopback bool
	settings atomic.Pointer[Settings] // changed under mu

	mu       sync.Mutex
	conns    map[*Conn]struct{}
	admitted int
	closed   bool
}

// Serve starts to accept connections. The server owns the listener from then on.
func Serve(listener net.Listener, options Options) *Server {
	options.Log = options.Log.With().Str("listener", options.Listener.Name).Logger()
	settings := options.Settings
	options.Tally = cmp.Or(options.Tally, new(Tally))
	options.Settings = Settings{} // so that they can be collected after a reload
	s := &Server{
		options:  options,
		listener: listener,
		sampled:  logging.Sampled(options.Log),
		conns:    map[*Conn]struct{}{},
	}
	if address, ok := listener.Addr().(*net.TCPAddr); ok {
		s.loopback = address.IP.IsLoopback()
	}
	s.settings.Store(&settings)
	s.warnOfFiles(&settings)
	s.running.Go(s.accept)
	return s
}

func (s *Server) accept() {
	for {
		socket, err := s.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			s.sampled.Error().Err(err).Msg("cannot accept a connection")
			time.Sleep(acceptRetryDelay)
		default:
			s.start(socket)
		}
	}
}

func (s *Server) start(socket net.Conn) {
	c := &Conn{server: s, settings: s.settings.Load(), socket: socket, parsed: make(chan struct{}), written: make(chan struct{})}
	c.account = s.options.Budget.Open(c)
	c.input.account = c.account
	if !s.add(c) {
		s.countEnd(endBusy)
		c.account.Close()
		_ = socket.Close() // it has been told nothing, so there is nothing to lose
		s.sampled.Warn().Stringer("remote", socket.RemoteAddr()).Msg("closed a connection over max_connections")
		return
	}
	layers := transport.Layers{Listener: c.Listener(), TLS: c.settings.TLS, Loopback: s.loopback}
	// Meanwhile other clients wait in the listener's queue, where they cost no goroutine or descriptor.
	if !c.account.Await(budget.Greetings, budget.ConnectionBytes+layers.OpeningBytes()) {
		s.remove(c) // only a close interrupts the wait
		return
	}
	c.protocol = s.options.NewProtocol(c)
	c.deadline = time.Now().Add(c.Limits().ConnectTimeout)
	if !layers.Any() {
		s.startReader(c)
		return
	}
	// A goroutine of its own, so that an idle connection does not keep the stack of a handshake.
	s.running.Go(func() {
		if c.open(layers) {
			s.startReader(c)
		} else {
			s.remove(c)
		}
	})
}

func (s *Server) startReader(c *Conn) {
	s.running.Go(func() {
		defer s.remove(c)
		c.serve()
	})
}

func (s *Server) add(c *Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.turnedAway = s.admitted >= c.Listener().MaxConnections
	if s.closed || c.turnedAway && len(s.conns)-s.admitted >= maxTurnedAway {
		return false
	}
	s.conns[c] = struct{}{}
	if !c.turnedAway {
		s.admitted++
	}
	return true
}

// release frees a connection's place as soon as it ends, so that its client can come straight back.
func (s *Server) release(c *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !c.turnedAway {
		c.turnedAway = true
		s.admitted--
	}
}

func (s *Server) isTurnedAway(c *Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return c.turnedAway
}

func (s *Server) remove(c *Conn) {
	c.account.Close()
	s.release(c)
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.conns, c)
}

// StopAccepting closes the listener, and leaves the connections alone.
func (s *Server) StopAccepting() {
	_ = s.listener.Close() // the only error is that it is closed already
}

// Close lets connections that are ending finish until ctx ends, closes all others, and waits for
// every goroutine. The engine must still be running.
func (s *Server) Close(ctx context.Context) {
	s.StopAccepting()
	s.closeConns(func(c *Conn) bool { return !c.ending.Load() })
	stop := context.AfterFunc(ctx, func() { s.closeConns(func(*Conn) bool { return true }) })
	defer stop()
	s.running.Wait()
}

func (s *Server) closeConns(which func(*Conn) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for c := range s.conns {
		if which(c) {
			c.close()
		}
	}
}
