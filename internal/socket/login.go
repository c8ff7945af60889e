package socket

import (
	"errors"
	"net"
	"net/netip"
	"strings"
	"time"

	"pontoon/internal/auth"
	"pontoon/internal/door"
	"pontoon/internal/policy"
)

// maxAuditedBytes bounds each text of the client's in an audit line.
const maxAuditedBytes = 128

var (
	errExpired   = door.Refuse(door.NotAuthorized, "the login has expired; connect again with a new token or certificate")
	errLoginWait = door.Refuse(door.Busy, "too many logins are waiting; try again later")
)

// LogIn checks the credentials of a CONNECT, and must succeed before Attach. It returns the user that they
// prove, which is empty for an anonymous client.
func (c *Conn) LogIn(clientID, user, password string) (string, error) {
	c.clientID = clientID
	if c.server.isTurnedAway(c) {
		return "", door.Refuse(door.Busy, "the listener has its %d connections (max_connections)", c.Listener().MaxConnections)
	}
	// A connection may have waited through a reload, and must not log in by what that has withdrawn.
	settings := c.server.settings.Load()
	login, err := c.check(settings, user, password)
	if err == nil {
		err = c.server.enrol(c, &login, settings)
	}
	if err == nil {
		return login.User, nil
	} else if c.interrupted.Load() && c.eviction.Load() == nil {
		return "", errLost
	}
	if certificate := c.stream.Certificate(); certificate != nil {
		user = certificate.Subject.CommonName
	}
	c.audit(user, err)
	return "", err
}

func (c *Conn) check(settings *Settings, user, password string) (auth.Login, error) {
	if settings != c.settings {
		if err := settings.TLS.Review(c.stream); err != nil {
			return auth.Login{}, door.Refuse(door.NotAuthorized, "%v", err)
		}
	}
	ctx, cancel := c.interruptible()
	defer cancel()
	// A slow login gives up its place among the greetings like a slow client, if others need it.
	progress := &c.account.Reading
	progress.Reset()
	progress.Begin()
	defer progress.End(0, 0)
	login, err := settings.Logins.Check(ctx, auth.Attempt{
		User: user, Password: password, Certificate: c.stream.Certificate(),
		Address: c.address(), Listener: settings.Listener, Loopback: c.server.loopback,
	})
	if c.eviction.Load() != nil {
		err = errLoginWait
	}
	return login, err
}

func (c *Conn) remote() net.Addr {
	if c.stream != nil {
		return c.stream.Remote
	}
	return c.socket.RemoteAddr()
}

func (c *Conn) address() netip.Addr {
	tcp, _ := c.remote().(*net.TCPAddr)
	return tcp.AddrPort().Addr().Unmap().WithZone("")
}

func (c *Conn) client() *policy.Client {
	return &policy.Client{
		User: c.login.User, Groups: c.login.Groups, Certified: c.login.Certified, CommonName: c.login.CommonName,
		ClientID: c.clientID, Address: c.address(), Protocol: c.Listener().Protocol, Listener: c.Listener().Name,
	}
}

// watchLogin ends a connection that has just attached once its login ceases to hold.
func (c *Conn) watchLogin() {
	if cause := c.eviction.Load(); cause != nil { // end could not yet reach the engine
		c.Part(door.Parting{Cause: cause}, "")
	} else if !c.login.Expires.IsZero() {
		c.expiry = time.AfterFunc(time.Until(c.login.Expires), func() { c.end(errExpired) })
	}
}

// audit writes the one line of a refused login. It is not sampled.
func (c *Conn) audit(user string, reason error) {
	c.audited = true
	bounded := func(text string) string { return strings.ToValidUTF8(text[:min(len(text), maxAuditedBytes)], "") }
	c.server.options.Log.Warn().Bool("audit", true).Stringer("remote", c.remote()).
		Str("user", bounded(user)).Str("client_id", bounded(c.clientID)).Str("reason", reason.Error()).Msg("refused a login")
}

func isDenial(err error) bool {
	refusal, ok := errors.AsType[*door.Refusal](err)
	return ok && (refusal.Cause == door.NotAuthorized || refusal.Cause == door.BadLogin)
}
