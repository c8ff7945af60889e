package cluster

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"pontoon/internal/cluster/pipe"
	"pontoon/internal/cluster/remote"
	"pontoon/internal/cluster/survey"
)

// farewellTime is what other nodes' clients get for their last events.
const farewellTime = time.Second

// host offers a member to the other nodes.
type host struct {
	listeners []net.Listener
	accepting sync.WaitGroup
	// closing ends what has been accepted.
	closing  context.Context
	closeAll context.CancelFunc
	serving  sync.WaitGroup
}

// listen returns a host that must be closed, even with an error.
func (m *member) listen() (*host, error) {
	h := new(host)
	h.closing, h.closeAll = context.WithCancel(context.Background())
	return h, errors.Join(
		h.listen(m, serviceDoor, func(conn net.Conn) (serve, stop func()) {
			server := remote.NewServer(conn, m, m.log)
			return server.Serve, func() {
				ctx, cancel := context.WithTimeout(context.Background(), farewellTime)
				defer cancel()
				_ = server.Shutdown(ctx) // a client that has not had its last event is told that the member has gone
			}
		}),
		h.listen(m, serviceAdmin, func(conn net.Conn) (serve, stop func()) {
			return func() { survey.Serve(conn, m.forSurvey()) }, func() { _ = conn.Close() }
		}))
}

func (h *host) listen(m *member, service string, accept func(net.Conn) (serve, stop func())) error {
	listener, err := pipe.Listen(m.node.conn, m.node.subject(m.number, service), m.node.silence)
	if err != nil {
		return err
	}
	h.listeners = append(h.listeners, listener)
	h.accepting.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serve, stop := accept(conn)
			h.serving.Go(func() {
				defer context.AfterFunc(h.closing, stop)()
				serve()
			})
		}
	})
	return nil
}

func (h *host) stopListening() {
	for _, listener := range h.listeners {
		_ = listener.Close() // it only unsubscribes
	}
	h.accepting.Wait()
}

func (h *host) close() {
	h.closeAll()
	h.serving.Wait()
}
