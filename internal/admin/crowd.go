package admin

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
)

// maxConnections bounds the memory and descriptors that the port's clients can take.
const maxConnections = 64

// crowd keeps the port to maxConnections. A newcomer displaces the connection that has gone longest
// without sending a whole request, so that silent or stalled ones cannot lock a health check out.
type crowd struct {
	mu      sync.Mutex
	waiting []net.Conn // for their clients, longest first
	busy    []net.Conn
}

type connKey struct{}

// withConn is a ConnContext hook.
func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// track is a ConnState hook.
func (c *crowd) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isIt := func(other net.Conn) bool { return other == conn }
	c.waiting, c.busy = slices.DeleteFunc(c.waiting, isIt), slices.DeleteFunc(c.busy, isIt)
	if state == http.StateHijacked || state == http.StateClosed {
		return
	}
	if state == http.StateNew && len(c.waiting)+len(c.busy) >= maxConnections {
		list, i := &c.waiting, 0
		if len(c.waiting) == 0 {
			list, i = &c.busy, len(c.busy)-1 // the one that loses the least work
		}
		_ = socketOf((*list)[i]).Close() // it cannot be told why
		*list = slices.Delete(*list, i, i+1)
	}
	c.waiting = append(c.waiting, conn)
}

// watch returns a request whose connection becomes busy once all of it has come.
func (c *crowd) watch(r *http.Request) *http.Request {
	conn, _ := r.Context().Value(connKey{}).(net.Conn)
	if r.ContentLength == 0 {
		c.promote(conn)
		return r
	}
	watched := *r // the server looks at the type of the original's body
	watched.Body = watchedBody{r.Body, func() { c.promote(conn) }}
	return &watched
}

func (c *crowd) promote(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.Index(c.waiting, conn); i >= 0 {
		c.waiting, c.busy = slices.Delete(c.waiting, i, i+1), append(c.busy, conn)
	}
}

type watchedBody struct {
	io.ReadCloser
	atEnd func()
}

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if errors.Is(err, io.EOF) {
		b.atEnd()
	}
	return n, err
}
