package admin

import (
	"net"
	"net/http"
	"slices"
	"sync"
)

// maxConnections bounds the memory and descriptors that the port's clients can take.
const maxConnections = 64

// crowd keeps the port to maxConnections. A newcomer displaces the connection that has gone longest
// without a request, so that silent ones cannot lock a health check out.
type crowd struct {
	mu   sync.Mutex
	idle []net.Conn // longest first
	busy []net.Conn
}

// track is a ConnState hook.
func (c *crowd) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	isIt := func(other net.Conn) bool { return other == conn }
	c.idle, c.busy = slices.DeleteFunc(c.idle, isIt), slices.DeleteFunc(c.busy, isIt)
	switch state {
	case http.StateNew, http.StateIdle:
		c.idle = append(c.idle, conn)
	case http.StateActive:
		c.busy = append(c.busy, conn)
	case http.StateHijacked, http.StateClosed:
	}
	if state == http.StateNew && len(c.idle)+len(c.busy) > maxConnections {
		_ = c.idle[0].Close() // it is owed no answer
		c.idle = slices.Delete(c.idle, 0, 1)
	}
}
