package admin

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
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

func TestWhomANewcomerDisplaces(t *testing.T) {
	for name, test := range map[string]struct {
		body  string
		read  bool
		whole int // how many send a request, of which all but the first have the body
		want  int
	}{
		"the longest silent":          {whole: 1, want: 1},
		"the longest without a body":  {body: "x", whole: maxConnections, want: 1},
		"the latest, if all are busy": {body: "x", read: true, whole: maxConnections, want: maxConnections - 1},
	} {
		t.Run(name, func(t *testing.T) {
			var c crowd
			conns := make([]closeRecorder, maxConnections+1)
			for i := range conns {
				if c.track(&conns[i], http.StateNew); i >= test.whole {
					continue
				}
				c.track(&conns[i], http.StateActive)
				body := strings.NewReader(test.body[:min(i, len(test.body))])
				r := c.watch(httptest.NewRequestWithContext(withConn(t.Context(), &conns[i]), http.MethodPost, "/", body))
				if test.read {
					_, _ = io.ReadAll(r.Body)
				}
			}
			for i := range conns {
				if conns[i].closed != (i == test.want) {
					t.Errorf("connection %d: closed is %t", i, conns[i].closed)
				}
			}
		})
	}
}
