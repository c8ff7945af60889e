package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var stompVersions = []string{"1.0", "1.1", "1.2"}

// stompFrame is a frame as it came. Its headers are "name:value" lines with their escapes.
type stompFrame struct {
	command string
	lines   []string
	body    string
	version string
}

func (f stompFrame) String() string {
	return fmt.Sprintf("%s %.200q %.200q", f.command, f.lines, f.body)
}

var stompUnescaper = strings.NewReplacer(`\\`, `\`, `\c`, ":", `\n`, "\n", `\r`, "\r")

// all returns every value of a header.
func (f stompFrame) all(name string) (values []string) {
	for _, line := range f.lines {
		if value, found := strings.CutPrefix(line, name+":"); found && f.version > "1.0" {
			values = append(values, stompUnescaper.Replace(value))
		} else if found {
			values = append(values, value)
		}
	}
	return values
}

func (f stompFrame) get(name string) string { return append(f.all(name), "")[0] }

// has checks headers: "name:value" must be that header's only value, and a bare name must be absent.
func (f stompFrame) has(t *testing.T, headers ...string) stompFrame {
	t.Helper()
	for _, header := range headers {
		name, value, wanted := strings.Cut(header, ":")
		if got := f.all(name); wanted && !slices.Equal(got, []string{value}) {
			t.Errorf("want %q in %v", header, f)
		} else if !wanted && got != nil {
			t.Errorf("want no %s in %v", name, f)
		}
	}
	return f
}

// stompClient speaks STOMP on a bare socket, with none of the gateway's code. It writes header lines
// as they are given.
type stompClient struct {
	t        *testing.T
	gateway  *gateway
	socket   net.Conn
	reader   *bufio.Reader
	version  string
	welcome  stompFrame
	early    []stompFrame // messages that came while it waited for a receipt
	receipts int
}

// stompDial connects to a listener, and sends nothing.
func stompDial(t *testing.T, g *gateway, listener string) *stompClient {
	t.Helper()
	socket := g.dial(t, listener)
	return &stompClient{t: t, gateway: g, socket: socket, reader: bufio.NewReader(socket)}
}

// through puts layers, such as TLS, on a client that has sent nothing.
func (c *stompClient) through(wrap func(net.Conn) net.Conn) *stompClient {
	c.socket = wrap(c.socket)
	c.reader = bufio.NewReader(c.socket)
	return c
}

// stompConnect opens a STOMP 1.2 session on the listener named stomp.
func stompConnect(t *testing.T, g *gateway, headers ...string) *stompClient {
	t.Helper()
	return stompDial(t, g, "stomp").connect("1.2", headers...)
}

// stompListeners is a configuration with the usual two listeners, and a further STOMP one for each
// argument, which holds its keys.
func stompListeners(keys ...string) string {
	config := defaultListeners
	for _, k := range keys {
		config += `  - {protocol: stomp, address: "127.0.0.1:0", ` + k + "}\n"
	}
	return config
}

// stompInEachVersion runs a subtest for each version, with a client and a topic of its own.
func stompInEachVersion(t *testing.T, g *gateway, test func(t *testing.T, c *stompClient, topic string)) {
	for _, version := range stompVersions {
		t.Run(version, func(t *testing.T) { test(t, stompDial(t, g, "stomp").connect(version), "/topic/"+t.Name()) })
	}
}

func (c *stompClient) connect(version string, headers ...string) *stompClient {
	c.t.Helper()
	if version != "1.0" {
		headers = append([]string{"accept-version:" + version, "host:localhost"}, headers...)
	}
	c.write("CONNECT", "", headers...)
	c.welcome, c.version = c.expect("CONNECTED").has(c.t, "version:"+version), version
	return c
}

func stompEncode(command, body string, headers ...string) string {
	return strings.Join(slices.Concat([]string{command}, headers, []string{"", body}), "\n") + "\x00"
}

func (c *stompClient) raw(data string) {
	c.t.Helper()
	c.gateway.step()
	if err := c.tryRaw(data); err != nil {
		c.t.Fatal(err)
	}
}

// tryRaw and read are for any goroutine, and for a gateway that may be killed.
func (c *stompClient) tryRaw(data string) error {
	_ = c.socket.SetWriteDeadline(time.Now().Add(patience))
	_, err := io.WriteString(c.socket, data)
	return err
}

func (c *stompClient) write(command, body string, headers ...string) {
	c.t.Helper()
	if strings.Contains(body, "\x00") {
		headers = append(slices.Clip(headers), "content-length:"+strconv.Itoa(len(body)))
	}
	c.raw(stompEncode(command, body, headers...))
}

// read returns the next frame on the socket.
func (c *stompClient) read() (f stompFrame, err error) {
	_ = c.socket.SetReadDeadline(time.Now().Add(patience))
	for f.version = c.version; ; {
		line, err := c.reader.ReadString('\n')
		if err != nil {
			return f, err
		}
		if line = strings.TrimSuffix(line, "\n"); f.command == "" {
			f.command = line
		} else if line == "" {
			break
		} else {
			f.lines = append(f.lines, line)
		}
	}
	length, lengthErr := strconv.Atoi(f.get("content-length"))
	counted := make([]byte, length)
	if _, err := io.ReadFull(c.reader, counted); err != nil {
		return f, err
	}
	rest, err := c.reader.ReadString(0)
	if err == nil && lengthErr == nil && len(rest) > 1 {
		err = errors.New("the body is longer than its content-length")
	}
	f.body = string(counted) + strings.TrimSuffix(rest, "\x00")
	return f, err
}

func (c *stompClient) next() stompFrame {
	c.t.Helper()
	if len(c.early) > 0 {
		f := c.early[0]
		c.early = c.early[1:]
		return f
	}
	f, err := c.read()
	if err != nil {
		c.t.Fatalf("%v, after %v", err, f)
	}
	return f
}

func (c *stompClient) expect(command string) stompFrame {
	c.t.Helper()
	f := c.next()
	if f.command != command {
		c.t.Fatalf("got %v, want %s", f, command)
	}
	return f
}

// call sends a frame, and waits for its receipt.
func (c *stompClient) call(command, body string, headers ...string) {
	c.t.Helper()
	c.receipts++
	receipt := "call-" + strconv.Itoa(c.receipts)
	c.write(command, body, append(slices.Clip(headers), "receipt:"+receipt)...)
	for {
		switch f, err := c.read(); {
		case err == nil && f.command == "MESSAGE":
			c.early = append(c.early, f)
		case err == nil && f.command == "RECEIPT" && f.get("receipt-id") == receipt:
			return
		default:
			c.t.Fatalf("%s %q got %v, %v", command, headers, f, err)
		}
	}
}

func (c *stompClient) subscribe(id, destination string, headers ...string) *stompClient {
	c.t.Helper()
	c.call("SUBSCRIBE", "", append([]string{"id:" + id, "destination:" + destination}, headers...)...)
	return c
}

// send publishes with a receipt.
func (c *stompClient) send(destination, body string, headers ...string) {
	c.t.Helper()
	c.call("SEND", body, append([]string{"destination:" + destination}, headers...)...)
}

func (c *stompClient) sendEach(destination string, bodies ...string) {
	c.t.Helper()
	for _, body := range bodies {
		c.send(destination, body)
	}
}

// message returns the next frame, which must be a MESSAGE with this body and these headers.
func (c *stompClient) message(body string, headers ...string) stompFrame {
	c.t.Helper()
	f := c.expect("MESSAGE")
	if f.body != body {
		c.t.Fatalf("got %v, want the body %.200q", f, body)
	}
	return f.has(c.t, headers...)
}

func (c *stompClient) messages(bodies ...string) (frames []stompFrame) {
	c.t.Helper()
	for _, body := range bodies {
		frames = append(frames, c.message(body))
	}
	return frames
}

// answer sends ACK or NACK as the client's version writes it, and waits for the receipt.
func (c *stompClient) answer(command string, f stompFrame, headers ...string) {
	c.t.Helper()
	naming := map[string][]string{
		"1.0": {"message-id:" + f.get("message-id")},
		"1.1": {"message-id:" + f.get("message-id"), "subscription:" + f.get("subscription")},
		"1.2": {"id:" + f.get("ack")},
	}
	c.call(command, "", append(naming[c.version], headers...)...)
}

// quiet proves that nothing is on its way to the client, by passing a sentinel through a new
// subscription.
func (c *stompClient) quiet() {
	c.t.Helper()
	topic := fmt.Sprintf("/topic/$sentinel/%s/%d", c.welcome.get("session"), c.receipts)
	c.subscribe("sentinel", topic).write("SEND", "sentinel", "destination:"+topic)
	c.message("sentinel")
	c.call("UNSUBSCRIBE", "", "id:sentinel")
}

func (c *stompClient) disconnect() {
	c.t.Helper()
	c.call("DISCONNECT", "")
	c.closed()
}

func (c *stompClient) closed() {
	c.t.Helper()
	if f, err := c.read(); !errors.Is(err, io.EOF) || f.command != "" {
		c.t.Fatalf("got %v, %v; want the end of the connection", f, err)
	}
}

// refused expects an ERROR whose message holds cause, and then the end of the connection.
func (c *stompClient) refused(cause string) stompFrame {
	c.t.Helper()
	f := c.expect("ERROR")
	if !strings.Contains(f.get("message"), cause) {
		c.t.Errorf("want the cause %q in %v", cause, f)
	}
	c.closed()
	return f
}
