package stomp

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/socket"
	"pontoon/internal/stomp/frame"
	"pontoon/qos"
)

// Read implements socket.Protocol.
func (c *client) Read(data []byte) (int, error) {
	f, size, err := c.parser.Parse(data)
	if f == nil {
		return size, err
	}
	receipt := strings.Clone(c.header(f, "receipt")) // a reply that waits must not keep the whole head
	if err == nil {
		err = c.handle(f, receipt)
	}
	// The parser would otherwise keep the read buffer and the frame's head alive.
	clear(f.Headers)
	f.Command, f.Body = "", nil
	if err != nil {
		c.conn.Part(door.Parting{Cause: err}, receipt)
	}
	return size, nil
}

// Unfinished implements socket.Protocol.
func (c *client) Unfinished() int { return c.parser.Unfinished() }

func (c *client) handle(f *frame.Frame, receipt string) error {
	isConnect := f.Command == "CONNECT" || f.Command == "STOMP"
	switch {
	case c.version == "" && !isConnect:
		return fmt.Errorf("the first frame must be CONNECT, not %s", f.Command)
	case f.Command != "SEND" && len(bytes.TrimSpace(f.Body)) > 0:
		return fmt.Errorf("%s cannot have a body", f.Command)
	case c.version == "":
		return c.connect(f)
	}
	request := door.Request{Reply: receipt != "", Receipt: receipt}
	var err error
	switch f.Command {
	case "SEND":
		err = c.send(f, &request)
	case "ACK", "NACK":
		err = c.acknowledge(f, &request)
	case "SUBSCRIBE":
		err = c.subscribe(f, &request)
	case "UNSUBSCRIBE":
		err = c.unsubscribe(f, &request)
	case "DISCONNECT":
		c.conn.Part(door.Parting{}, receipt)
		return nil
	case "BEGIN":
		err = c.begin(f, &request)
	case "COMMIT":
		err = c.conclude(f, door.OpCommit, &request)
	case "ABORT":
		err = c.conclude(f, door.OpAbort, &request)
	case "CONNECT", "STOMP":
		err = errors.New("the client is already connected")
	default:
		err = fmt.Errorf("%s is not a command that a client can send", f.Command)
	}
	if err == nil {
		c.conn.Queue(request)
	}
	return err
}

func (c *client) send(f *frame.Frame, request *door.Request) error {
	if err := c.enlist(f, request); err != nil {
		return err
	}
	m, persistent, err := c.peer.FromSTOMP(f.Headers, bytes.Clone(f.Body), time.Now().UnixMilli())
	if err != nil {
		return err
	}
	if c.traits.SeveralSockets {
		c.findSiblings(m)
	}
	name := c.lastTopic // messages to one topic share its name, and none keeps its frame alive
	if m.Topic != name {
		if name = strings.Clone(m.Topic); len(name) <= socket.RememberedNameBytes {
			c.lastTopic = name
		}
	}
	transport := c.transport
	if c.alwaysGuaranteed(m.Topic) {
		transport = qos.TransportGuaranteed
	}
	m.Topic, m.Publisher, m.Level = name, c.id, transport.Send(persistent, request.Reply || request.Transaction != 0)
	request.Op, request.Message = door.OpPublish, m
	if p := m.Properties; p != nil && !c.traits.SeveralSockets && c.peer.Owns(p.ReplyTo) {
		return c.awaitReplies(p.ReplyTo, request.Receipt)
	}
	return nil
}
