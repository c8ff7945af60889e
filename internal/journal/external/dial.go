package external

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
)

// A server that is frozen or cut off is left within about three seconds, which is less than an election takes.
const (
	pingInterval    = time.Second
	unansweredPings = 2
	socketTimeout   = 2 * time.Second
	reconnectWait   = 100 * time.Millisecond
)

// Dial returns another connection, with the same login and TLS, that reconnects for ever. The caller
// must close it. Options are applied last.
func (c *Cluster) Dial(name string, options ...nats.Option) (*nats.Conn, error) {
	urls, own := c.config.Store.NATS.URLs, []nats.Option{
		nats.Name(strings.TrimSpace(c.name + " " + c.config.Cluster.Node + " " + name)),
		nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(), nats.ReconnectWait(reconnectWait), nats.ReconnectJitter(reconnectWait, reconnectWait),
		nats.PingInterval(pingInterval), nats.MaxPingsOutstanding(unansweredPings),
		nats.Timeout(socketTimeout), nats.FlusherTimeout(socketTimeout), nats.ReconnectOnFlusherError(), nats.NoCallbacksAfterClientClose(),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if !strings.Contains(err.Error(), surveySubject) { // a login need not be allowed that
				c.sparse.Warn().Err(err).Str("connection", name).Msg("NATS reports a problem")
			}
		}),
	}
	// A server that is known to answer comes first, since one that is silent costs a timeout.
	// It may be one that the configured ones have told of, and they may all be down.
	if known := c.conn.ConnectedUrl(); known != "" {
		i := slices.Index(urls, known)
		urls, own = slices.Concat([]string{known}, urls[i+1:], urls[:max(i, 0)]), append(own, nats.DontRandomize())
	}
	return nats.Connect(strings.Join(urls, ","), slices.Concat(own, c.login, options)...)
}

// servers returns the URLs without their logins.
func (c *Cluster) servers() string {
	var hosts []string
	for _, text := range c.config.Store.NATS.URLs {
		if parsed, err := url.Parse(text); err == nil {
			hosts = append(hosts, parsed.Host)
		}
	}
	return strings.Join(hosts, ", ")
}

// adviceFor returns what to do about a failure to connect that waiting cannot cure, or else "".
func adviceFor(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch text := strings.ToLower(err.Error()); {
	case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrAuthExpired), errors.Is(err, nats.ErrAuthRevoked),
		errors.Is(err, nats.ErrAccountAuthExpired), errors.Is(err, nats.ErrNkeysNotSupported), strings.Contains(text, "authorization violation"):
		return "check the login: store.nats.credentials, user and password, or token"
	case untrusted:
		return "check store.nats.tls.ca and server_name"
	case errors.Is(err, nats.ErrSecureConnWanted):
		return "give the servers a certificate, or remove store.nats.tls and tls://"
	case strings.Contains(text, "remote error: tls"):
		return "check store.nats.tls.cert and key"
	}
	return ""
}

// sockets dials for one connection, and cuts it when a context ends. The client's own Close would first
// wait for a write to a silent server, or for a try to reconnect.
type sockets struct {
	ctx context.Context

	mu   sync.Mutex
	stop func() bool // for the last socket, which the client has closed if it dials again
}

func (s *sockets) Dial(network, address string) (net.Conn, error) {
	socket, err := (&net.Dialer{Timeout: socketTimeout}).DialContext(s.ctx, network, address)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stop != nil {
		s.stop()
	}
	s.stop = context.AfterFunc(s.ctx, func() { _ = socket.Close() }) // the client may have closed it
	return socket, nil
}
