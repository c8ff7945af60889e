package e2e

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/coder/websocket"
)

// websocketStream makes a stream of a WebSocket. Each write is one message. Deadlines are the socket's.
type websocketStream struct {
	net.Conn
	socket *websocket.Conn
	unread []byte
}

// websocketOpen upgrades a connection, and returns nil with the HTTP status if that is refused.
func websocketOpen(conn net.Conn, url string, options websocket.DialOptions) (*websocketStream, int) {
	options.HTTPClient = &http.Client{Transport: &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
	}}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	socket, response, err := websocket.Dial(ctx, url, &options) //nolint:bodyclose // the library does
	if response == nil {
		return nil, 0
	} else if err != nil {
		return nil, response.StatusCode
	}
	socket.SetReadLimit(-1)
	return &websocketStream{Conn: conn, socket: socket}, response.StatusCode
}

// websocketWrap returns a layer for a raw client, on TLS unless config is nil.
func websocketWrap(t *testing.T, config *tls.Config, subprotocols ...string) func(net.Conn) net.Conn {
	return func(conn net.Conn) net.Conn {
		t.Helper()
		if config != nil {
			conn = tls.Client(conn, config)
		}
		stream, status := websocketOpen(conn, "ws://localhost/any/path", websocket.DialOptions{Subprotocols: subprotocols})
		if stream == nil {
			t.Fatalf("the upgrade was refused with %d", status)
		}
		return stream
	}
}

func (s *websocketStream) Read(p []byte) (n int, err error) {
	if len(s.unread) == 0 {
		if _, s.unread, err = s.socket.Read(context.Background()); websocket.CloseStatus(err) == websocket.StatusNormalClosure {
			return 0, io.EOF
		}
	}
	n = copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, err
}

func (s *websocketStream) Write(p []byte) (int, error) {
	return len(p), s.socket.Write(context.Background(), websocket.MessageBinary, p)
}
