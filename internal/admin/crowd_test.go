package admin

import (
	"net"
	"net/http"
	"testing"
)

type closeRecorder struct {
	net.Conn
	closed bool
}

func (c *closeRecorder) Close() error {
	c.closed = true
	return nil
}

func TestANewcomerDisplacesTheLongestSilentConnection(t *testing.T) {
	var c crowd
	conns := make([]closeRecorder, maxConnections+1)
	for i := range conns {
		if c.track(&conns[i], http.StateNew); i == 0 {
			c.track(&conns[i], http.StateActive)
		}
	}
	for i := range conns {
		if conns[i].closed != (i == 1) {
			t.Errorf("connection %d: closed is %t", i, conns[i].closed)
		}
	}
}
