package admin

import (
	"crypto/tls"
	"net"
	"strings"
	"sync/atomic"

	"github.com/rs/zerolog"
)

// securedListener gives each connection the TLS settings of the moment, if there are any.
type securedListener struct {
	net.Listener
	access *atomic.Pointer[Access]
}

func (l securedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	config := l.access.Load().TLS
	if err != nil || config == nil {
		return conn, err
	}
	config = config.Clone()
	config.NextProtos = []string{"http/1.1"} // crowd counts on one request at a time
	config.SessionTicketsDisabled = true     // no other connection has this copy's keys
	return tls.Server(conn, config), nil
}

// socketOf returns what can be closed at once: closing TLS first waits to write to the peer.
func socketOf(conn net.Conn) net.Conn {
	if secured, ok := conn.(*tls.Conn); ok {
		return secured.NetConn()
	}
	return conn
}

// complaints takes the HTTP server's log, which is mostly of handshakes that failed.
type complaints struct{ log zerolog.Logger }

func (c complaints) Write(line []byte) (int, error) {
	text, level := strings.TrimSpace(string(line)), zerolog.WarnLevel
	if strings.HasSuffix(text, ": EOF") { // a probe that only connects
		level = zerolog.DebugLevel
	}
	c.log.WithLevel(level).Str("reason", text).Msg("a connection to the admin port failed")
	return len(line), nil
}
