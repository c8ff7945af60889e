package socket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"pontoon/internal/budget"
	"pontoon/internal/transport"
)

// open goes through the handshakes of the listener's layers. If it fails, it has closed the connection.
func (c *Conn) open(layers transport.Layers) bool {
	ctx, cancel := c.interruptible()
	defer cancel()
	ctx, stop := context.WithDeadline(ctx, c.deadline)
	defer stop()
	_ = c.socket.SetDeadline(c.deadline) // if the socket is broken, the read fails too
	// Nothing can be said to a client that is evicted here, and a handshake may be stuck in a write.
	spare := context.AfterFunc(ctx, c.close)
	stream, err := layers.Open(ctx, c.socket, &c.account.Reading)
	c.stream = stream
	if spared := spare(); err == nil && spared {
		if stream.WebSocket != nil {
			stream.WebSocket.OnPing = c.answerPings
		}
		c.account.SetLayerBytes(stream.KeptBytes())
		c.account.Set(budget.Greetings, budget.ConnectionBytes+stream.KeptBytes())
		return true
	} else if err == nil {
		stream.StopReading()
		err = ctx.Err()
	}
	c.server.release(c)
	c.server.countEnd(c.reportOpening(err))
	// As after last words, an alert or an HTTP answer must not be lost to a reset.
	c.closeWrite()
	c.account.Reading.Begin()
	if _ = c.socket.SetReadDeadline(time.Now().Add(lingerTime)); c.eviction.Load() == nil {
		_, _ = io.Copy(io.Discard, c.socket)
	}
	c.close()
	return false
}

func (c *Conn) reportOpening(err error) ending {
	const message = "a connection ended"
	if refused, ok := errors.AsType[*transport.CertificateError](err); ok {
		c.audit(refused.CommonName, err)
		return endDenied
	}
	why := endHandshake
	switch eviction := c.eviction.Load(); {
	case eviction != nil:
		err, why = eviction, endingOf(eviction)
	case errors.Is(err, os.ErrDeadlineExceeded) || !time.Now().Before(c.deadline):
		err, why = fmt.Errorf("the handshake was not done within %v (limits.connect_timeout)", c.Limits().ConnectTimeout), endTimeout
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, net.ErrClosed), errors.Is(err, context.Canceled):
		c.describe(c.server.options.Log.Debug()).AnErr("reason", errLost).Msg(message) // as a health check does
		return endLost
	}
	c.Warn().AnErr("reason", err).Msg(message)
	return why
}

// interruptible returns a context for one wait of the reader, which stopWaiting ends.
func (c *Conn) interruptible() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	if c.cancelWait.Store(&cancel); c.interrupted.Load() {
		cancel()
	}
	return ctx, func() {
		c.cancelWait.Store(nil)
		cancel()
	}
}

func (c *Conn) receive(p []byte) (int, error) {
	if c.stream == nil {
		return c.socket.Read(p)
	}
	n, err := c.stream.Read(p)
	c.account.SetLayerBytes(c.stream.KeptBytes())
	return n, err
}

func (c *Conn) webSocket() *transport.WebSocket {
	if c.stream == nil {
		return nil
	}
	return c.stream.WebSocket
}

// answerPings leaves the pongs to the writer, once there can be one.
func (c *Conn) answerPings() {
	if c.attachment != nil {
		c.Wake()
		return
	}
	out := c.newOutput()
	out.flush(nil)
	out.free()
}

func (c *Conn) closeWrite() {
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite() // it is closed soon in any case
	}
}

// endFrame follows each frame or packet that a protocol has encoded.
func (o *Output) endFrame() {
	if o.webSocket != nil {
		o.makeMessage()
	}
}

// makeMessage makes one WebSocket message of what has gathered since the last.
func (o *Output) makeMessage() {
	frame, body := o.Bytes[o.frameStart:], o.body
	if len(frame) == 0 && body == nil {
		return
	}
	var room [transport.MaxHeaderBytes]byte
	header := o.webSocket.AppendHeader(room[:0], frame, body)
	if o.Bytes = slices.Insert(o.Bytes, o.frameStart, header...); body != nil {
		split := o.bodyStart + len(header)
		rest := bytes.Clone(o.Bytes[split:])
		o.Bytes, o.body = o.Bytes[:split], nil
		o.send(body)
		o.Bytes = append(o.Bytes, rest...)
		o.send(nil)
	}
	o.frameStart = len(o.Bytes)
}
