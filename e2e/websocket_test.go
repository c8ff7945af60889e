package e2e

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
)

const websocketListeners = `
listeners:
  - {name: mqtt, protocol: mqtt, address: "127.0.0.1:0", websocket: true, allowed_origins: ["https://app.example.com", "*.example.org"]}
  - {name: stomp, protocol: stomp, address: "127.0.0.1:0", websocket: true}
  - {name: narrow, protocol: stomp, address: "127.0.0.1:0", websocket: true, allowed_origins: ["http://localhost:3000"]}
  - {name: plain, protocol: stomp, address: "127.0.0.1:0"}
`

func TestWebSocketUpgrades(t *testing.T) {
	t.Parallel()
	g := startGateway(t, websocketListeners)
	for _, test := range []struct{ listener, offered, want string }{
		{"mqtt", "mqtt", "mqtt"}, {"mqtt", "mqttv3.1", "mqttv3.1"}, {"mqtt", "", ""},
		{"stomp", "v10.stomp v11.stomp v12.stomp", "v12.stomp"}, {"stomp", "v10.stomp v11.stomp", "v11.stomp"}, {"stomp", "v10.stomp", "v10.stomp"},
	} {
		options := websocket.DialOptions{Subprotocols: strings.Fields(test.offered), CompressionMode: websocket.CompressionContextTakeover}
		if s, status := websocketOpen(g.dial(t, test.listener), "ws://localhost/", options); s == nil || s.socket.Subprotocol() != test.want {
			t.Errorf("%+v got status %d, or another subprotocol", test, status)
		}
	}
	for _, test := range []struct {
		host, origin string
		admitted     bool
	}{
		{"localhost:8083", "http://localhost:3000", true},
		{"127.0.0.1:8083", "http://localhost", true},
		{"localhost", "https://app.example.com", true},
		{"localhost", "https://a.example.org:8443", true},
		{"localhost", "http://app.example.com", false},
		{"localhost", "https://app.example.com.other.test", false},
		{"localhost", "null", false},
		{"rebound.test:8083", "http://rebound.test:8083", false},
	} {
		options := websocket.DialOptions{HTTPHeader: http.Header{"Origin": {test.origin}}}
		if s, status := websocketOpen(g.dial(t, "mqtt"), "ws://"+test.host, options); (s != nil) != test.admitted || s == nil && status != http.StatusForbidden {
			t.Errorf("%+v got status %d", test, status)
		}
	}
	for origin, admitted := range map[string]bool{
		"http://localhost:3000": true, "https://localhost:8083": true, "http://localhost:3001": false, "http://127.0.0.1": false,
	} {
		options := websocket.DialOptions{HTTPHeader: http.Header{"Origin": {origin}}}
		if s, status := websocketOpen(g.dial(t, "narrow"), "ws://localhost:8083", options); (s != nil) != admitted {
			t.Errorf("with one port of the host listed, %s got status %d", origin, status)
		}
	}
	for request, want := range map[string]int{
		"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n":                http.StatusUpgradeRequired,
		"GET / HTTP/1.1\r\nAuthorization hunter2\r\n\r\n":          http.StatusBadRequest,
		"GET / HTTP/1.1\r\nCookie: " + strings.Repeat("c", 64<<10): http.StatusRequestHeaderFieldsTooLarge,
	} {
		c := stompDial(t, g, "stomp")
		c.raw(request)
		_ = c.socket.SetReadDeadline(time.Now().Add(patience))
		response, err := http.ReadResponse(c.reader, nil)
		if err != nil || response.StatusCode != want {
			t.Fatalf("%.40q got %v and error %v", request, response, err)
		}
		_ = response.Body.Close()
	}
	if strings.Contains(g.output.String(), "hunter2") {
		t.Error("the log quotes a request")
	}
}

func TestWebSocketCarriesOneWholeSTOMPFrameInEachMessage(t *testing.T) {
	t.Parallel()
	g := startGateway(t, websocketListeners)
	c := stompDial(t, g, "stomp").through(websocketWrap(t, nil, "v12.stomp")).connect("1.2", "heart-beat:0,100").subscribe("s", "/topic/t")
	socket := c.socket.(*websocketStream).socket
	bodies := []string{"split", "first of two", "é", "\xff\xfe", strings.Repeat("é", 200_000), strings.Repeat("\xff", 70_000), "last"}
	frames := make([]string, len(bodies))
	for i, body := range bodies {
		frames[i] = stompEncode("SEND", body, "destination:/topic/t", "persistent:true")
	}
	for i := range len(frames[0]) {
		if err := socket.Write(t.Context(), websocket.MessageType(1+i%2), []byte{frames[0][i]}); err != nil {
			t.Fatal(err)
		}
	}
	c.raw("")
	c.raw(strings.Join(frames[1:], ""))
	_ = c.socket.SetReadDeadline(time.Now().Add(patience))
	for beats := 0; len(bodies) > 0 || beats == 0; {
		kind, message, err := socket.Read(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if string(message) == "\n" && kind == websocket.MessageText {
			beats++
			continue
		}
		inner := stompClient{socket: c.socket, reader: bufio.NewReader(bytes.NewReader(message))}
		f, err := inner.read()
		rest, _ := io.ReadAll(inner.reader)
		if err != nil || f.body != bodies[0] || len(rest) > 0 || (kind == websocket.MessageBinary) != (f.body[0] == 0xff) {
			t.Fatalf("got %v as %v with error %v and then %.40q, want the body %.40q", f, kind, err, rest, bodies[0])
		}
		bodies = bodies[1:]
	}
}

func TestWebSocketAnswersPingsAndCloses(t *testing.T) {
	t.Parallel()
	g := startGateway(t, websocketListeners)
	c := stompDial(t, g, "stomp").through(websocketWrap(t, nil)).connect("1.2")
	socket := c.socket.(*websocketStream).socket
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	socket.CloseRead(ctx)
	for range 3 {
		if err := socket.Ping(ctx); err != nil {
			t.Fatal(err)
		}
	}
	if err := socket.Close(websocket.StatusGoingAway, "bye"); err != nil {
		t.Errorf("the close handshake failed: %v", err)
	}
}

func TestWebSocketPongsThatAreNotReadDoNotStopTheReader(t *testing.T) {
	t.Parallel()
	g := startGateway(t, websocketListeners)
	witness := stompDial(t, g, "plain").connect("1.2").subscribe("s", "/topic/t")
	c := stompDial(t, g, "stomp")
	raw := c.socket
	c.through(websocketWrap(t, nil))
	_ = raw.(*net.TCPConn).SetReadBuffer(4096)                  // or the kernel would take them all
	const ping, pong = "\x89\x81\x00\x00\x00\x00p", "\x8a\x01p" // a mask of zeros
	_ = raw.SetDeadline(time.Now().Add(patience))
	_, _ = io.WriteString(raw, ping) // if it fails, so does the read
	answer := make([]byte, len(pong))
	if _, err := io.ReadFull(raw, answer); string(answer) != pong {
		t.Fatalf("a ping before CONNECT got %q and error %v", answer, err)
	}
	c.connect("1.2")
	// In rounds, since only the last of many pings in one read is answered.
	burst := strings.Repeat("\x89\xfd\x00\x00\x00\x00"+strings.Repeat("p", 125), 8)
	for range 3000 {
		_, _ = io.WriteString(raw, burst) // if it fails, the witness gets nothing
		c.raw(stompEncode("SEND", "heard", "destination:/topic/t"))
		witness.message("heard")
	}
}

// The gateway wakes its own read to shrink a buffer, which must not disturb a message that is half there.
func TestWebSocketSurvivesAPauseWithinAFrame(t *testing.T) {
	t.Parallel()
	g := startGateway(t, websocketListeners)
	c := stompDial(t, g, "stomp")
	raw := c.socket
	c.through(websocketWrap(t, nil)).connect("1.2", "heart-beat:0,1000").subscribe("s", "/topic/t")
	c.send("/topic/unheard", strings.Repeat("x", 100_000))
	send := stompEncode("SEND", "whole", "destination:/topic/t")
	frame := fmt.Sprintf("\x82%s\x00\x00\x00\x00%s", []byte{0x80 | byte(len(send))}, send) // a mask of zeros
	for _, part := range []string{frame[:3], frame[3:20]} {
		if _, err := io.WriteString(raw, part); err != nil {
			t.Fatal(err)
		}
		if beat, err := c.reader.ReadByte(); beat != '\n' {
			t.Fatalf("got %q and error %v, want a heart-beat", beat, err)
		}
	}
	if _, err := io.WriteString(raw, frame[20:]); err != nil {
		t.Fatal(err)
	}
	c.message("whole")
}

// websocketAwaitEnd reads until the gateway closes a connection.
func websocketAwaitEnd(t *testing.T, conn net.Conn) {
	t.Helper()
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	if _, err := io.Copy(io.Discard, conn); err != nil && strings.Contains(err.Error(), "timeout") {
		t.Fatal("the connection is still open")
	}
}
