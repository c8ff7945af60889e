// Package transport puts the layers between a TCP socket and a protocol: the PROXY header, TLS and
// WebSocket, in that order. Deadlines and closing stay with the socket, and a read that meets its
// deadline does no harm to any layer.
package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"strings"

	"pontoon/configs"
	"pontoon/internal/budget"
)

// What the layers add to budget.ConnectionBytes. docs/listeners.md has the measurements.
const (
	tlsBytes         = 4 << 10 // without what depends on the client
	certificateBytes = 2 << 10
	webSocketBytes   = 8 << 10
	// openingBytes is for the state of a handshake, or an HTTP request, and the stack that they need.
	openingBytes = 64 << 10
)

// Layers are those of one listener.
type Layers struct {
	Listener *configs.Listener
	TLS      *TLS // nil is none
	// Loopback says that the listener is bound to loopback.
	Loopback bool
}

// Any reports whether there is anything between the socket and the protocol.
func (l Layers) Any() bool { return l.TLS != nil || l.Listener.WebSocket || l.Listener.ProxyProtocol }

// OpeningBytes returns the memory to reserve for Open.
func (l Layers) OpeningBytes() int64 {
	if l.TLS == nil && !l.Listener.WebSocket {
		return 0
	}
	return openingBytes
}

// Stream is a connection's bytes above its layers. One goroutine may read while another writes.
type Stream struct {
	// Remote is the client's address, which a PROXY header may have given.
	Remote net.Addr
	// WebSocket is nil unless there is one. What is written must then be its frames.
	WebSocket *WebSocket

	wire   wire
	tls    *tls.Conn
	chains [][]*x509.Certificate // the client's, as verified
}

// Open goes through the layers' handshakes, until the socket's deadline or the end of ctx. It notes in
// progress when it waits for the client. Even with an error, the stream has the best known Remote.
// The error is io.EOF if the client left without a word, as a health check does.
func (l Layers) Open(ctx context.Context, socket net.Conn, progress *budget.Progress) (*Stream, error) {
	s := &Stream{Remote: socket.RemoteAddr(), wire: wire{Conn: socket, progress: progress}}
	defer func() { s.wire.progress = nil }()
	if l.Listener.ProxyProtocol {
		if err := s.readProxyHeader(); err != nil {
			return s, err
		}
	}
	if l.TLS != nil {
		if err := s.shakeHands(ctx, l.TLS); err != nil {
			return s, err
		}
	}
	if l.Listener.WebSocket {
		return s, s.upgrade(l)
	}
	return s, nil
}

func (s *Stream) shakeHands(ctx context.Context, t *TLS) error {
	s.tls, s.wire.turn = tls.Server(&s.wire, t.config), &turn{ctx: ctx}
	err := s.tls.Handshake() //nolint:noctx // the socket's deadline ends it, and leaves the socket open
	s.wire.turn.give()
	if s.wire.turn = nil; err == nil {
		s.chains = s.tls.ConnectionState().VerifiedChains
		return nil
	}
	if header, ok := errors.AsType[tls.RecordHeaderError](err); ok && header.Conn != nil {
		return mismatch("TLS", header.RecordHeader[:])
	}
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return &CertificateError{failure.UnverifiedCertificates[0].Subject.CommonName, "the client's certificate is not trusted: " + failure.Err.Error()}
	}
	switch text := err.Error(); { // crypto/tls has no types for these
	case strings.Contains(text, "didn't provide a certificate"):
		return &CertificateError{Reason: "the client showed no certificate, and the listener has client_ca"}
	case strings.Contains(text, "client certificate"):
		return &CertificateError{Reason: text}
	}
	return err
}

// Certificate returns the client's verified certificate, or nil. The stream may be nil.
func (s *Stream) Certificate() *x509.Certificate {
	if s == nil || s.chains == nil {
		return nil
	}
	return s.chains[0][0]
}

// KeptBytes returns, to the reader, the memory that the layers hold. It only grows: TLS keeps what the
// client's handshake said, and a buffer for the most that it has ever read at once.
func (s *Stream) KeptBytes() (bytes int64) {
	if s.tls != nil {
		bytes = int64(tlsBytes + 2*s.wire.handshakeBytes + s.wire.bufferBytes)
	}
	if s.chains != nil {
		bytes += certificateBytes
	}
	if s.WebSocket != nil {
		bytes += webSocketBytes
	}
	return bytes
}

func (s *Stream) Read(p []byte) (int, error) {
	if s.WebSocket != nil {
		return s.WebSocket.read(p)
	}
	return s.readBelowWebSocket(p)
}

// readBelowWebSocket takes all the TLS records that have arrived, so that they make one batch.
func (s *Stream) readBelowWebSocket(p []byte) (int, error) {
	if s.tls == nil {
		return s.wire.Read(p)
	}
	n, err := s.tls.Read(p)
	s.wire.dry = true
	for more := 0; err == nil && n < len(p); n += more {
		more, err = s.tls.Read(p[n:])
	}
	if s.wire.dry = false; n > 0 {
		return n, nil // TLS repeats any error that lasts
	}
	return 0, err
}

func (s *Stream) Write(p []byte) (int, error) {
	if s.tls != nil {
		return s.tls.Write(p)
	}
	return s.wire.Conn.Write(p)
}

// WritePair writes head and then tail, either of which may be empty.
func (s *Stream) WritePair(head, tail []byte) (err error) {
	if s.tls == nil && len(head) > 0 && len(tail) > 0 {
		_, err = (&net.Buffers{head, tail}).WriteTo(s.wire.Conn)
		return err
	}
	for _, part := range [...][]byte{head, tail} {
		if len(part) > 0 && err == nil {
			_, err = s.Write(part)
		}
	}
	return err
}

// Finish tells the client, in each layer's way, that nothing more will be written.
func (s *Stream) Finish() (err error) {
	if s.WebSocket != nil {
		err = s.WebSocket.finish()
	}
	if s.tls != nil && err == nil {
		err = s.tls.CloseWrite()
	}
	return err
}

// StopReading must follow the last Read of a stream that Open has returned without an error.
func (s *Stream) StopReading() {
	if s.WebSocket != nil {
		s.WebSocket.stop()
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }
