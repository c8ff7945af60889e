// Package directory checks passwords and finds groups in an LDAP directory.
package directory

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"

	"github.com/go-ldap/ldap/v3"

	"pontoon/configs"
	"pontoon/internal/auth/source"
)

// maxReplyBytes bounds all that the server sends during one login.
const maxReplyBytes = 4 << 20

// Directory opens a connection for each login, so none is ever stale or bound as somebody else.
type Directory struct {
	settings configs.LDAP
	address  string
	ldaps    bool
	tls      *tls.Config
	naming   naming
	calls    source.Slots
	reserved func(user string) bool
}

// Open checks config.Auth.LDAP, and does not connect. calls bounds the connections. A name that is
// reserved belongs to another source, and the directory's entry of that name cannot log in.
func Open(config *configs.Config, calls source.Slots, reserved func(user string) bool) (*Directory, error) {
	d := &Directory{settings: config.Auth.LDAP, calls: calls, reserved: reserved}
	server, err := url.Parse(d.settings.URL)
	if err != nil {
		return nil, config.Problem("auth.ldap.url", errors.New("is not a URL"))
	}
	port := ldap.DefaultLdapPort
	if d.ldaps = server.Scheme == "ldaps"; d.ldaps {
		port = ldap.DefaultLdapsPort
	}
	d.address = net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), port))
	var problems []error
	note := func(key string, err error) {
		if err != nil {
			problems = append(problems, config.Problem("auth.ldap."+key, err))
		}
	}
	if d.tls, err = source.Trust(d.settings.CA); err == nil {
		d.tls.ServerName = server.Hostname()
	}
	note("ca", err)
	note("user_base", checkDN(d.settings.UserBase))
	note("group_base", checkDN(d.settings.GroupBase))
	d.settings.UserFilter, d.settings.GroupFilter = enclosed(d.settings.UserFilter), enclosed(d.settings.GroupFilter)
	d.naming, err = namingOf(d.settings.UserFilter)
	note("user_filter", cmp.Or(checkFilter(d.settings.UserFilter), err))
	note("group_filter", checkFilter(d.settings.GroupFilter))
	return d, errors.Join(problems...)
}

// Check finds the one entry that the name matches, and binds as it.
func (d *Directory) Check(ctx context.Context, user, password string) (id source.Identity, err error) {
	// The library trusts the shape of a server's answers, and panics at some that are malformed.
	defer func() {
		if failure := recover(); failure != nil {
			id, err = source.Identity{}, fmt.Errorf("%s sent an answer that is not LDAP: %v", d.address, failure)
		}
	}()
	// RFC 4513, 5.1.2: a bind with no password is anonymous, and succeeds.
	if password == "" {
		return source.Identity{}, source.ErrWrongPassword
	}
	if err := d.calls.Take(ctx); err != nil {
		return source.Identity{}, err
	}
	defer d.calls.Release()
	conn, hangUp, err := d.connect(ctx)
	if err != nil {
		return source.Identity{}, fmt.Errorf("connecting to %s: %w", d.address, err)
	}
	defer hangUp()
	id, err = d.logIn(conn, user, password)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("%s did not answer within auth.timeout", d.address)
	}
	return id, err
}

type limitedConn struct {
	net.Conn
	limited io.Reader
}

func (c limitedConn) Read(p []byte) (int, error) { return c.limited.Read(p) }

func (d *Directory) connect(ctx context.Context) (conn *ldap.Conn, hangUp func(), err error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", d.address)
	if err != nil {
		return nil, nil, err
	}
	// The library's calls take no context, but all end when the socket does.
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	var stream net.Conn = limitedConn{socket, io.LimitReader(socket, maxReplyBytes)}
	if d.ldaps {
		secured := tls.Client(stream, d.tls)
		stream, err = secured, secured.HandshakeContext(ctx)
	}
	conn = ldap.NewConn(stream, d.ldaps)
	conn.Start()
	hangUp = func() { _ = conn.Close(); stop() }
	if err == nil && d.settings.StartTLS {
		err = conn.StartTLS(d.tls)
	}
	if err != nil {
		hangUp()
		return nil, nil, err
	}
	return conn, hangUp, nil
}

func (d *Directory) logIn(conn *ldap.Conn, user, password string) (id source.Identity, err error) {
	if err := d.bindAsGateway(conn); err != nil {
		return id, err
	}
	entries, err := search(conn, d.settings.UserBase, fill(d.settings.UserFilter, user, ""), d.naming.attribute, 1)
	if err != nil && !errors.Is(err, errTooMany) {
		return id, fmt.Errorf("searching user_base: %w", err)
	}
	if len(entries) == 1 {
		id.User = d.naming.nameOf(entries[0])
	}
	if len(entries) != 1 || entries[0].DN == "" || d.reserved(id.User) {
		// A bind that must fail makes this take about as long as a wrong password.
		_ = conn.Bind("cn="+rand.Text()+","+d.settings.UserBase, rand.Text())
		return id, source.ErrWrongPassword
	}
	dn := entries[0].DN
	switch err := conn.Bind(dn, password); {
	// Servers differ in how they refuse an entry that is locked, disabled or has no password.
	case ldap.IsErrorAnyOf(err, ldap.LDAPResultInvalidCredentials, ldap.LDAPResultInappropriateAuthentication,
		ldap.LDAPResultInsufficientAccessRights, ldap.LDAPResultUnwillingToPerform,
		ldap.LDAPResultConstraintViolation, ldap.LDAPResultNoSuchObject):
		return id, source.ErrWrongPassword
	case err != nil:
		return id, fmt.Errorf("binding as the user: %w", err)
	case id.User == "":
		return id, fmt.Errorf("the entry %q shows no %s, which user_filter makes the user's name", dn, d.naming.attribute)
	}
	id.Groups, err = d.groupsOf(conn, id.User, dn)
	return id, err
}

func (d *Directory) bindAsGateway(conn *ldap.Conn) error {
	if d.settings.BindDN == "" {
		return nil
	}
	if err := conn.Bind(d.settings.BindDN, d.settings.BindPassword); err != nil {
		return fmt.Errorf("binding as bind_dn: %w", err)
	}
	return nil
}

// groupsOf searches as bind_dn or, without one, as the user.
func (d *Directory) groupsOf(conn *ldap.Conn, user, dn string) (groups []string, err error) {
	if d.settings.GroupBase == "" {
		return nil, nil
	}
	if err := d.bindAsGateway(conn); err != nil {
		return nil, err
	}
	entries, err := search(conn, d.settings.GroupBase, fill(d.settings.GroupFilter, user, dn), d.settings.GroupAttribute, source.MaxGroups)
	if errors.Is(err, errTooMany) {
		return nil, source.Reject("the user is in more than %d groups, or more than the directory will list", source.MaxGroups)
	} else if err != nil {
		return nil, fmt.Errorf("searching group_base: %w", err)
	}
	for _, entry := range entries {
		groups = append(groups, valuesOf(entry, d.settings.GroupAttribute)...)
	}
	slices.Sort(groups)
	return slices.Compact(groups), nil
}

var errTooMany = errors.New("too many entries match")

// search asks for one attribute, and follows no referral.
func search(conn *ldap.Conn, base, filter, attribute string, most int) ([]*ldap.Entry, error) {
	result, err := conn.Search(&ldap.SearchRequest{
		BaseDN: base, Scope: ldap.ScopeWholeSubtree, SizeLimit: most + 1, Filter: filter, Attributes: []string{attribute},
	})
	switch {
	case ldap.IsErrorWithCode(err, ldap.LDAPResultSizeLimitExceeded), err == nil && len(result.Entries) > most:
		return nil, errTooMany
	case err != nil:
		return nil, err
	}
	return result.Entries, nil
}
