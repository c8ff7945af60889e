package dial

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
)

// Dial connects. config is for a target with TLS, where nil trusts the system's roots. ctx bounds
// the handshakes, and has no hold on the connection afterwards.
//
// Under TLS 1.3 a server refuses a client's certificate after the handshake, so that error comes
// from the first Read.
func (t Target) Dial(ctx context.Context, config *tls.Config) (net.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", t.Address)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the server: %w", err)
	}
	conn := socket
	if t.TLS {
		conn, err = t.secure(ctx, conn, config)
	}
	if err == nil && t.WebSocket {
		conn, err = t.upgrade(ctx, conn)
	}
	if err != nil {
		_ = socket.Close() // the first error is the one to act on
		return nil, err
	}
	return conn, nil
}

func (t Target) secure(ctx context.Context, socket net.Conn, config *tls.Config) (net.Conn, error) {
	if config = config.Clone(); config == nil {
		config = new(tls.Config)
	}
	if config.ServerName == "" {
		config.ServerName, _, _ = net.SplitHostPort(t.Address) // it has just been dialled
	}
	conn := tls.Client(socket, config)
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, fmt.Errorf("the TLS handshake with %s failed: %w", t.Address, err)
	}
	return conn, nil
}
