package dial

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/coder/websocket"
)

const (
	pumpBytes      = 32 << 10
	chunkBytes     = 4 << 10
	maxReasonBytes = 200
	// maxHeaderBytes bounds the answer to an upgrade.
	maxHeaderBytes = 64 << 10
)

var subprotocols = map[Protocol][]string{MQTT: {"mqtt"}, STOMP: {"v12.stomp", "v11.stomp", "v10.stomp"}}

// upgrade opens a WebSocket on a connection, which has had its TLS handshake if it needs one.
func (t Target) upgrade(ctx context.Context, conn net.Conn) (net.Conn, error) {
	below := &carrier{Conn: conn, input: bufio.NewReaderSize(conn, pumpBytes)}
	client := &http.Client{
		Transport: &http.Transport{
			DialContext:            func(context.Context, string, string) (net.Conn, error) { return below, nil },
			MaxResponseHeaderBytes: maxHeaderBytes,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	address := (&url.URL{Scheme: "ws", Host: t.Address}).String() + t.Resource
	ws, response, err := websocket.Dial(ctx, address, //nolint:bodyclose // the library closes it
		&websocket.DialOptions{HTTPClient: client, Subprotocols: subprotocols[t.Protocol]})
	if err != nil && response != nil && response.StatusCode != http.StatusSwitchingProtocols {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, maxReasonBytes)) // the status alone will do
		return nil, fmt.Errorf("the server refused the WebSocket with status %d: %q", response.StatusCode, strings.TrimSpace(string(reason)))
	} else if err != nil {
		if wrapper, ok := errors.AsType[*url.Error](err); ok {
			err = wrapper.Err // the wrapper quotes the query, which may hold a token
		}
		return nil, fmt.Errorf("the WebSocket handshake with %s failed: %w", t.Address, err)
	}
	ws.SetReadLimit(-1) // a message is passed on in pieces, and the protocol on top has its own limit
	s := &stream{Conn: conn, ws: ws, text: t.Protocol == STOMP, pumped: make(chan struct{})}
	var feed net.Conn
	s.input, feed = net.Pipe()
	below.decoded = bufio.NewWriterSize(feed, pumpBytes)
	go s.pump(below.decoded, feed)
	return s, nil
}

// carrier is the connection as the library sees it. It holds messages back until the library has
// decoded all that has arrived, so that a Read gets a batch, as on a bare socket, and can answer it in one write.
type carrier struct {
	net.Conn
	input   *bufio.Reader
	decoded *bufio.Writer // nil during the handshake
}

func (c *carrier) Read(into []byte) (int, error) {
	if c.decoded != nil && c.input.Buffered() == 0 {
		if err := c.decoded.Flush(); err != nil {
			return 0, err
		}
	}
	return c.input.Read(into)
}

// stream is a WebSocket as a net.Conn. The library's own adapter does not serve: it takes only one
// type of message, where STOMP has two, and a read deadline ends its connection.
type stream struct {
	net.Conn // what carries the WebSocket
	ws       *websocket.Conn
	text     bool

	// input is a pipe, which gives reads their deadlines.
	input net.Conn
	// pumped is closed once the pump has stopped, for the reason in cause.
	pumped chan struct{}
	cause  error

	// The write deadline is on the carrier only during a Write, or else it would fail a later pong.
	mu            sync.Mutex
	writers       int
	writeDeadline time.Time
}

// pump runs until the WebSocket ends or Close is called.
func (s *stream) pump(decoded *bufio.Writer, feed net.Conn) {
	defer func() { _ = feed.Close() }() // closing a pipe cannot fail
	defer close(s.pumped)
	buffer := make([]byte, chunkBytes)
	var sink io.Writer = struct{ io.Writer }{decoded} // its ReadFrom could not bear a Flush within a read
	for s.cause == nil {
		var message io.Reader
		if _, message, s.cause = s.ws.Reader(context.Background()); s.cause == nil {
			_, s.cause = io.CopyBuffer(sink, message, buffer)
		}
	}
	_ = decoded.Flush() // it fails only after Close
	if status := websocket.CloseStatus(s.cause); status == websocket.StatusNormalClosure || status == websocket.StatusGoingAway ||
		status == websocket.StatusNoStatusRcvd || errors.Is(s.cause, io.EOF) {
		s.cause = io.EOF
	}
}

func (s *stream) Read(into []byte) (int, error) {
	n, err := s.input.Read(into)
	if errors.Is(err, io.EOF) {
		<-s.pumped
		err = s.cause
	} else if errors.Is(err, io.ErrClosedPipe) {
		err = net.ErrClosed
	}
	return n, err
}

// Write sends one message. For STOMP it is text if it can be, since some servers take nothing else.
func (s *stream) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	kind := websocket.MessageBinary
	if s.text && utf8.Valid(data) {
		kind = websocket.MessageText
	}
	s.adjust(func() { s.writers++ })
	defer s.adjust(func() { s.writers-- })
	if err := s.ws.Write(context.Background(), kind, data); err != nil {
		return 0, err
	}
	return len(data), nil
}

// adjust makes a change, and gives the carrier the write deadline that follows from it.
func (s *stream) adjust(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var deadline time.Time
	if change(); s.writers > 0 {
		deadline = s.writeDeadline
	}
	_ = s.Conn.SetWriteDeadline(deadline) // if the socket is broken, its next use says so
}

func (s *stream) SetWriteDeadline(t time.Time) error {
	s.adjust(func() { s.writeDeadline = t })
	return nil
}

func (s *stream) SetReadDeadline(t time.Time) error { return s.input.SetReadDeadline(t) }

func (s *stream) SetDeadline(t time.Time) error {
	return errors.Join(s.SetWriteDeadline(t), s.SetReadDeadline(t))
}

// Close waits for no answer from the server, as on a bare socket. Both protocols have their own farewell.
func (s *stream) Close() error {
	_ = s.input.Close() // closing a pipe cannot fail
	err := s.ws.CloseNow()
	<-s.pumped
	return err
}
