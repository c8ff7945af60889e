package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"pontoon/internal/stomp/frame"
)

// Limits on a server's frames, which are as wide as a gateway's own can be set.
const (
	maxFrameHeaders = 1 << 20
	maxFrameBytes   = 1 << 28
	readBytes       = 64 << 10
)

type stompClient struct {
	conn     net.Conn
	parser   frame.Parser
	input    []byte
	consumed int // of input, by the frame that next returned last
	options  Options
	durable  bool
}

func headers(pairs ...string) []frame.Header {
	var list []frame.Header
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			list = append(list, frame.Header{Name: pair[0], Value: pair[1]})
		}
	}
	return list
}

func connectSTOMP(ctx context.Context, conn net.Conn, options Options, durable bool) (Client, error) {
	c := &stompClient{conn: conn, options: options, durable: durable,
		parser: frame.Parser{MaxHeaders: maxFrameHeaders, MaxHeaderBytes: maxFrameBytes, MaxBodyBytes: maxFrameBytes}}
	password, _ := options.Target.User.Password()
	err := c.call(ctx, "CONNECTED", &frame.Frame{Command: "CONNECT", Headers: headers(
		"accept-version", string(frame.V12), "host", options.Target.VirtualHost,
		"client-id", options.ClientID, "login", options.Target.User.Username(), "passcode", password)})
	c.parser.Version = frame.V12
	return c, err
}

func (c *stompClient) write(f *frame.Frame) error {
	_, err := c.conn.Write(frame.V12.Append(nil, f))
	return err
}

// next returns the next frame, which is valid until the next call. An ERROR frame is an error.
func (c *stompClient) next() (*frame.Frame, error) {
	for {
		c.input, c.consumed = c.input[c.consumed:], 0
		f, size, err := c.parser.Parse(c.input)
		switch c.consumed = size; {
		case err != nil:
			return nil, fmt.Errorf("the server does not speak STOMP: %w", err)
		case f != nil && f.Command == "ERROR":
			return nil, fmt.Errorf("the server refused: %q", f.Get("message"))
		case f != nil:
			return f, nil
		case size == 0:
			c.input = slices.Grow(c.input, readBytes)
			n, err := c.conn.Read(c.input[len(c.input):cap(c.input)])
			if c.input = c.input[:len(c.input)+n]; n == 0 && err != nil {
				return nil, fmt.Errorf("%w: %w", errConnection, err)
			}
		}
	}
}

// interruptOn makes reads fail once ctx ends, until the result is called.
func (c *stompClient) interruptOn(ctx context.Context) (stop func() bool) {
	_ = c.conn.SetDeadline(time.Time{}) // if the socket is broken, its next use says so
	return context.AfterFunc(ctx, func() { _ = c.conn.SetDeadline(time.Now()) })
}

// call sends a frame, and skips all frames up to its answer.
func (c *stompClient) call(ctx context.Context, answer string, request *frame.Frame) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	defer c.interruptOn(ctx)()
	writeErr := c.write(request) // if it fails, an ERROR frame may still say why
	for {
		if f, err := c.next(); err != nil || f.Command == answer {
			return cmp.Or(err, writeErr)
		}
	}
}

func (c *stompClient) Publish(ctx context.Context, m Message) error {
	f := &frame.Frame{Command: "SEND", Body: m.Body, Headers: headers(
		"destination", stompDestination(m.Destination), "content-length", strconv.Itoa(len(m.Body)), "content-type", m.ContentType)}
	if m.Retain {
		f.Headers = append(f.Headers, headers("retain", "true")...)
	}
	if c.options.QoS > 0 {
		f.Headers = slices.Concat(f.Headers, headers("receipt", "sent"), m.Headers, headers("persistent", "true"))
		return c.call(ctx, "RECEIPT", f)
	}
	// A receipt would make it Guaranteed, so the one for DISCONNECT shows that it has arrived.
	f.Headers = append(f.Headers, m.Headers...)
	if err := c.write(f); err != nil || c.options.Stays {
		return err
	}
	return c.disconnect(ctx)
}

func (c *stompClient) disconnect(ctx context.Context) error {
	return c.call(ctx, "RECEIPT", &frame.Frame{Command: "DISCONNECT", Headers: headers("receipt", "bye")})
}

func (c *stompClient) Subscribe(ctx context.Context, name string, ready func(), handle func(Message) (bool, error)) error {
	request := &frame.Frame{Command: "SUBSCRIBE", Headers: headers(
		"id", "1", "destination", stompDestination(name), "receipt", "subscribed", "selector", c.options.Selector)}
	if c.options.Window > 0 {
		request.Headers = append(request.Headers, headers("prefetch-count", strconv.Itoa(int(c.options.Window)))...)
	}
	if c.options.QoS > 0 {
		request.Headers = append(request.Headers, headers("ack", "client-individual")...)
	}
	if c.durable && !strings.HasPrefix(stompDestination(name), queuePrefix) { // a queue outlives its consumers anyway
		durable := cmp.Or(c.options.Name, name)
		request.Headers = append(request.Headers, headers("durable-subscription-name", durable, "activemq.subscriptionName", durable)...)
	}
	stop := c.interruptOn(ctx)
	err := c.write(request)
	for more := true; more && err == nil; {
		var f *frame.Frame
		if f, err = c.next(); err == nil && f.Command == "RECEIPT" {
			ready()
		} else if err == nil {
			more, err = c.receive(f, handle)
		}
	}
	if stop(); ctx.Err() != nil {
		farewell, cancel := context.WithTimeout(context.Background(), farewellTimeout)
		defer cancel()
		_ = c.disconnect(farewell) // if it fails, the last messages at worst come again
		return nil
	} else if err != nil {
		return err
	}
	return c.disconnect(ctx) // its receipt shows that the last ACK is stored
}

func (c *stompClient) receive(f *frame.Frame, handle func(Message) (bool, error)) (more bool, err error) {
	m := Message{Destination: f.Get("destination"), Body: f.Body}
	for _, h := range f.Headers {
		if h.Name != "destination" {
			m.Headers = append(m.Headers, h)
		}
	}
	answer := "ACK"
	if more, err = handle(m); errors.Is(err, ErrNack) {
		answer, err = "NACK", nil
	}
	if err == nil && c.options.QoS > 0 {
		err = c.write(&frame.Frame{Command: answer, Headers: headers("id", f.Get("ack"))})
	}
	return more, err
}

func (c *stompClient) Close() {
	_ = c.conn.Close() // all that matters has had its receipt
}
