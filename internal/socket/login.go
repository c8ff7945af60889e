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

const (
	// maxAuditedBytes bounds each text of the client's in an audit line.
	maxAuditedBytes = 128
	// maxReasonBytes bounds the reason, which may quote a certificate.
	maxReasonBytes = 512
	// A claimed user name may be a token if it is longer than these, with a password and without.
	maxNameBytes, maxLoneNameBytes = 64, 15
)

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
	} else if mayBeToken(user, password) {
		user = "(withheld: it may be a token)"
	}
	c.audit(user, err)
	return "", err
}

// mayBeToken is for clients that send their token as the user name, as other brokers ask, or that
// have the two the wrong way round. Such a token is refused here, and is still good elsewhere.
func mayBeToken(user, password string) bool {
	const reserved, jwtStart = "IMA_", "eyJ"
	if strings.HasPrefix(user, reserved) && len(user) <= maxNameBytes {
		return false
	}
	isLone := password == "" || password == user || strings.HasPrefix(password, reserved)
	return len(user) > maxNameBytes || isLone && len(user) > maxLoneNameBytes || strings.HasPrefix(user, jwtStart)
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
	c.server.options.Tally.refusedLogins.Add(1)
	cut := func(text string, bytes int) string { return strings.ToValidUTF8(text[:min(len(text), bytes)], "") }
	c.server.options.Log.Warn().Bool("audit", true).Stringer("remote", c.remote()).
		Str("user", cut(user, maxAuditedBytes)).Str("client_id", cut(c.clientID, maxAuditedBytes)).
		Str("reason", cut(reason.Error(), maxReasonBytes)).Msg("refused a login")
}

func isDenial(err error) bool {
	refusal, ok := errors.AsType[*door.Refusal](err)
	return ok && (refusal.Cause == door.NotAuthorized || refusal.Cause == door.BadLogin)
}
