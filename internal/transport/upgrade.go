package transport

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/coder/websocket"
)

// maxRequestBytes has room for a browser's cookies.
const maxRequestBytes = 32 << 10

// subprotocols has each protocol's names, best first.
var subprotocols = map[string][]string{
	"mqtt":  {"mqtt", "mqttv3.1", "mqttv3.1.1", "mqttv5"},
	"stomp": {"v12.stomp", "v11.stomp", "v10.stomp", "stomp"},
}

// upgrade answers the one HTTP request of a connection.
func (s *Stream) upgrade(l Layers) error {
	limited := &io.LimitedReader{R: readerFunc(s.readBelowWebSocket), N: maxRequestBytes}
	reader := bufio.NewReaderSize(limited, 1024)
	if _, err := reader.Peek(1); err != nil {
		return err
	}
	// These would leave the parser waiting for the end of a line or of the headers.
	if start, _ := reader.Peek(reader.Buffered()); start[0] < 'A' || slices.ContainsFunc([]string{"CONNECT", "STOMP", "PROXY"},
		func(word string) bool { return bytes.HasPrefix(start, []byte(word)) }) {
		return mismatch("WebSocket", start)
	}
	w := &WebSocket{stream: s, sendsText: l.Listener.Protocol == "stomp"}
	reply := &response{header: http.Header{}, socket: w}
	request, err := http.ReadRequest(reader)
	if _, isNetwork := errors.AsType[*net.OpError](err); isNetwork {
		return err
	}
	switch {
	case err != nil && limited.N == 0:
		err = reply.refuse(http.StatusRequestHeaderFieldsTooLarge, fmt.Errorf("the HTTP request is over %d KiB", maxRequestBytes>>10))
	case err != nil: // the parser's words quote the request, which may have a secret
		err = reply.refuse(http.StatusBadRequest, errors.New("the listener expects WebSocket, and the request is not valid HTTP"))
	case !l.allowsOrigin(request):
		err = reply.refuse(http.StatusForbidden, fmt.Errorf("the origin %.100q is not in the listener's allowed_origins", request.Header.Get("Origin")))
	default:
		w.library, err = websocket.Accept(reply, request, &websocket.AcceptOptions{
			Subprotocols:       subprotocols[l.Listener.Protocol],
			InsecureSkipVerify: true, // the origin is checked above
			CompressionMode:    websocket.CompressionDisabled,
		})
	}
	if _, writeErr := s.Write(reply.encode()); err != nil {
		return err
	} else if writeErr != nil {
		return writeErr
	}
	w.start(buffered(reader))
	s.WebSocket = w
	return nil
}

// allowsOrigin keeps a web page from using the network position, or the certificate, of its visitor.
func (l Layers) allowsOrigin(request *http.Request) bool {
	origin := request.Header.Get("Origin")
	if origin == "" || l.Listener.AllowsOrigin(origin) {
		return true
	}
	page, err := url.Parse(origin)
	if err != nil || page.Hostname() == "" {
		return false
	}
	own := &url.URL{Host: request.Host}
	// Anybody can point a name of theirs at 127.0.0.1, but cannot get our certificate to have it.
	if !isSameHost(page.Hostname(), own.Hostname()) || l.Loopback && l.TLS == nil && !isLoopback(own.Hostname()) {
		return false
	}
	// Whoever lists a port of this host means no other. No page is on our own port: libraries such as Paho name it.
	return strings.EqualFold(page.Host, own.Host) || !slices.ContainsFunc(l.Listener.AllowedOrigins.Items(), func(entry string) bool {
		return isSameHost(hostOf(entry), own.Hostname())
	})
}

// hostOf returns the host in an entry of allowed_origins.
func hostOf(entry string) string {
	if _, rest, hasScheme := strings.Cut(entry, "://"); hasScheme {
		entry = rest
	}
	return (&url.URL{Host: strings.TrimRight(entry, "*/")}).Hostname()
}

func isSameHost(a, b string) bool { return strings.EqualFold(a, b) || isLoopback(a) && isLoopback(b) }

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}

// response gathers the answer to the request, for the library that expects an HTTP server.
type response struct {
	header http.Header
	status int
	body   []byte
	socket *WebSocket
}

func (r *response) Header() http.Header    { return r.header }
func (r *response) WriteHeader(status int) { r.status = status }

func (r *response) Write(p []byte) (int, error) {
	r.body = append(r.body, p...)
	return len(p), nil
}

// Hijack gives the library the smallest buffers that serve: one write holds a whole control frame.
func (r *response) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	side := librarySide{WebSocket: r.socket}
	return side, bufio.NewReadWriter(bufio.NewReaderSize(side, 16), bufio.NewWriterSize(side, maxControlBytes)), nil
}

func (r *response) refuse(status int, err error) error {
	http.Error(r, err.Error(), status)
	return err
}

func (r *response) encode() []byte {
	if r.status != http.StatusSwitchingProtocols {
		r.header.Add("Connection", "close")
		r.header.Set("Content-Length", strconv.Itoa(len(r.body)))
	}
	var text bytes.Buffer
	fmt.Fprintf(&text, "HTTP/1.1 %d %s\r\n", r.status, http.StatusText(r.status))
	_ = r.header.Write(&text) // a buffer does not fail
	// Some small clients look for these names as RFC 6455 spells them.
	head := bytes.ReplaceAll(text.Bytes(), []byte("\nSec-Websocket-"), []byte("\nSec-WebSocket-"))
	return slices.Concat(head, []byte("\r\n"), r.body)
}
