package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"pontoon/internal/door"
)

// maxAttachments bounds those on one conn, with those that are waiting for their answer.
const maxAttachments = 4 << 20

var (
	// errLost is not a refusal, so the engine takes it for a connection that has failed.
	errLost         = errors.New("the connection's node was lost")
	errShuttingDown = door.Refuse(door.ShuttingDown, "the node that serves this connection is handing its work over; connect again")
	errCrowded      = door.Refuse(door.Busy, "one node has %d connections to another, which is the most", maxAttachments)
)

// Server offers an engine to the Client at the other end of a conn.
type Server struct {
	conn   net.Conn
	engine door.Engine
	log    zerolog.Logger
	out    *writer
	lost   chan struct{}  // closed when nothing more is read
	helps  sync.WaitGroup // the goroutines that attach, or wait for a pause

	// Under the writer's lock.
	shared     sentMessages
	forgetting *time.Timer

	mu             sync.Mutex
	proxies        map[uint64]*proxy
	emptied        chan struct{} // closed when there are no proxies, if Shutdown waits for that
	isShuttingDown bool
	isLost         bool
	unreadBytes    int64 // the sum of the proxies' windows
	takers         takers

	// The reader's own.
	isGreeted bool
	batch     lane
}

// NewServer takes over a conn. Serve must be called, once.
func NewServer(conn net.Conn, engine door.Engine, log zerolog.Logger) *Server {
	s := &Server{conn: conn, engine: engine, log: log, out: newWriter(conn), lost: make(chan struct{}), proxies: map[uint64]*proxy{}}
	s.takers.idle.L = &s.mu
	return s
}

// Serve returns when the conn has ended, and its attachments are detached, as lost.
func (s *Server) Serve() {
	go s.out.run()
	err := readFrames(s.conn, s.handle)
	s.mu.Lock()
	s.isLost = true
	s.mu.Unlock()
	close(s.lost)
	s.out.close()
	_ = s.conn.Close() // Shutdown may have closed it
	s.helps.Wait()

	s.mu.Lock()
	proxies := maps.Clone(s.proxies)
	s.mu.Unlock()
	s.logEnd(err, len(proxies))
	for _, id := range slices.Sorted(maps.Keys(proxies)) {
		proxies[id].abandon()
	}
	s.awaitTakers()
	s.forgetShared()
	<-s.out.done
}

func (s *Server) logEnd(err error, attachments int) {
	event := s.log.Debug()
	if errors.Is(err, errMalformed) {
		event = s.log.Error()
	} else if attachments > 0 && !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) {
		event = s.log.Warn()
	}
	event.Err(err).Int("connections", attachments).Msg("lost touch with another node, and ended the connections that came through it")
}

// Shutdown refuses new attachments, and closes the conn when the last event of each that it has is written. It is for
// the engine to end them. If ctx ends first it closes the conn at once, and returns the context's error.
func (s *Server) Shutdown(ctx context.Context) error {
	defer func() { _ = s.conn.Close() }() // Serve closes it too
	s.mu.Lock()
	if !s.isShuttingDown {
		s.isShuttingDown, s.emptied = true, make(chan struct{})
		if len(s.proxies) == 0 {
			close(s.emptied)
		}
	}
	for _, p := range s.proxies {
		s.schedule(p)
	}
	s.mu.Unlock()
	select {
	case <-s.emptied:
		s.out.close()
	case <-s.lost:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-s.out.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Server) handle(kind frameKind, id uint64, d *decoder) error {
	if !s.isGreeted {
		if s.isGreeted = true; kind != frameVersion || id != formatVersion {
			return fmt.Errorf("it has format %d, and this node has %d", id, formatVersion)
		}
		return nil
	}
	s.mu.Lock()
	p := s.proxies[id]
	isEarly := p != nil && (p.attachment == nil || kind == frameAttach)
	s.mu.Unlock()
	switch {
	case isEarly:
		return errUnexpected
	case kind == frameAttach:
		if hello := d.hello(); d.err() == nil {
			s.admit(id, hello)
		}
	case kind != frameRequests && kind != frameCredit:
		return errUnexpected
	case p == nil: // it has ended, and the client has yet to hear that
	case kind == frameCredit:
		p.credit(d.weight())
	default:
		s.handleRequests(p, d)
	}
	return d.err()
}

func (s *Server) handleRequests(p *proxy, d *decoder) {
	batch := lane{s.batch.requests[:0], s.batch.weights[:0]}
	for d.hasMore() {
		batch.weights = append(batch.weights, d.weight())
		batch.requests = append(batch.requests, d.request(p.id))
	}
	if d.err() == nil && len(batch.requests) > 0 {
		p.submit(batch)
	}
	clear(batch.requests)
	if s.batch = batch; cap(batch.requests) > maxKeptItems {
		s.batch = lane{}
	}
}

// admit starts to attach, on a goroutine of its own, since an engine may keep that waiting.
func (s *Server) admit(id uint64, hello door.Hello) {
	p := &proxy{server: s, id: id, window: newWindow(&hello, &s.unreadBytes)}
	var refusal error
	s.mu.Lock()
	switch {
	case s.isShuttingDown:
		refusal = errShuttingDown
	case len(s.proxies) >= maxAttachments:
		refusal = errCrowded
	default:
		s.proxies[id] = p
	}
	s.mu.Unlock()
	if refusal != nil {
		s.refuse(id, refusal)
		return
	}
	s.helps.Go(func() { p.attach(hello) })
}

func (s *Server) refuse(id uint64, refusal error) {
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	s.out.end(appendError(s.out.begin(frameRefused, id), refusal, 0))
}

// forget lets go of a proxy whose last frame has been added. The caller holds mu.
func (s *Server) forget(p *proxy) {
	p.isOver = true
	p.window.credit(p.window.usedBytes)
	if delete(s.proxies, p.id); s.isShuttingDown && len(s.proxies) == 0 {
		close(s.emptied)
	}
}
