package auth

import (
	"crypto/sha1"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"pontoon/configs"
	"pontoon/internal/certtest"
	"pontoon/internal/door"
)

func tryOpen(t *testing.T, previous *Logins, keys string, args ...any) (*Logins, error) {
	config, err := configs.Load(configs.Source{File: certtest.File(t, fmt.Appendf(nil, "auth: {"+keys+"}", args...))})
	if err != nil {
		return nil, err
	}
	return Open(config, previous, zerolog.New(zerolog.NewTestWriter(t)))
}

// open takes the keys of auth, as in a YAML flow mapping.
func open(t *testing.T, previous *Logins, keys string, args ...any) *Logins {
	t.Helper()
	l, err := tryOpen(t, previous, keys, args...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Close)
	return l
}

func hashOf(secret string) string {
	sum := sha1.Sum([]byte(secret))
	return "{SHA}" + base64.StdEncoding.EncodeToString(sum[:])
}

func annWith(secret string) string {
	return fmt.Sprintf("users: [{name: ann, password_hash: %q}]", hashOf(secret))
}

func attempt(host int, user, secret string) Attempt {
	return Attempt{User: user, Password: secret, Address: netip.AddrFrom4([4]byte{192, 0, 2, byte(host)}), Listener: &configs.Listener{}}
}

var causeNames = map[door.Cause]string{door.BadLogin: "bad", door.NotAuthorized: "needed", door.Unavailable: "down", door.Busy: "busy"}

// outcome is "user [groups]" or "cause: reason".
func outcome(login Login, err error) string {
	if err != nil {
		return causeNames[door.CauseOf(err)] + ": " + err.Error()
	}
	return fmt.Sprint(login.User, " ", login.Groups)
}

const wrong = "bad: the user name or password is wrong"

func expect(t *testing.T, l *Logins, user, secret, want string) Login {
	t.Helper()
	login, err := l.Check(t.Context(), attempt(1, user, secret))
	if got := outcome(login, err); !strings.HasPrefix(got, want) {
		t.Errorf("%q with %.60q: got %q, want %q", user, secret, got, want)
	}
	return login
}

func TestWhoIsAdmitted(t *testing.T) {
	const groupsOnly, anonymous = "users: [{name: ann, groups: [a]}]", " []"
	emptyFile := fmt.Sprintf("users_file: %q", certtest.File(t))
	for _, c := range []struct {
		keys, rule         string
		loopback           bool
		user, secret, want string
	}{
		{groupsOnly, "loopback", true, "ann", "ignored", anonymous},
		{groupsOnly, "loopback", false, "", "", "needed"},
		{groupsOnly, "false", true, "ann", "ignored", "needed"},
		{groupsOnly, "true", false, "", "", anonymous},
		{emptyFile, "loopback", true, "", "", "needed"},
		{emptyFile, "loopback", true, "ann", "x", wrong},
		{annWith("right"), "loopback", true, "", "", "needed"},
		{annWith("right"), "true", false, "", "", anonymous},
		{annWith("right"), "true", true, "ann", "other", wrong},
		{annWith("right"), "true", true, "bob", "right", wrong},
		{annWith("right"), "true", true, "", "right", wrong},
		{annWith(""), "true", true, "ann", "", wrong},
		{annWith("right"), "false", false, "ann", "right", "ann []"},
	} {
		a := attempt(1, c.user, c.secret)
		a.Listener.Anonymous, a.Loopback = c.rule, c.loopback
		if got := outcome(open(t, nil, "%s", c.keys).Check(t.Context(), a)); !strings.HasPrefix(got, c.want) {
			t.Errorf("%v: got %q", c, got)
		}
	}
}

func TestCertificateIsTheLogin(t *testing.T) {
	l, meter, uri := open(t, nil, "%s", annWith("right")), pkix.Name{CommonName: "meter"}, []*url.URL{{Scheme: "urn", Opaque: "m:1"}}
	for _, c := range []struct {
		from        string
		certificate *x509.Certificate
		want        string
	}{
		{"common_name", &x509.Certificate{Subject: meter, DNSNames: []string{"a"}, NotAfter: time.Unix(9e9, 0)}, "meter []"},
		{"common_name", &x509.Certificate{DNSNames: []string{"a"}}, "bad"},
		{"common_name", &x509.Certificate{Subject: pkix.Name{CommonName: "a\x00b"}}, "bad"},
		{"common_name", nil, "needed"},
		{"san", &x509.Certificate{DNSNames: []string{"a", "b"}, URIs: uri}, "a []"},
		{"san", &x509.Certificate{Subject: meter, URIs: uri}, "urn:m:1 []"},
		{"san", &x509.Certificate{Subject: meter}, "bad"},
	} {
		a := attempt(1, "ann", "right")
		a.Certificate, a.Listener.TLS = c.certificate, configs.TLS{ClientCA: "ca", UserFrom: c.from}
		login, err := l.Check(t.Context(), a)
		if got := outcome(login, err); !strings.HasPrefix(got, c.want) ||
			err == nil && (!login.Certified || !login.Expires.Equal(c.certificate.NotAfter) || login.CommonName != c.certificate.Subject.CommonName) {
			t.Errorf("want %q, got %q: %+v", c.want, got, login)
		}
	}
}

func TestReviewEndsOnlyWhatNoLongerHolds(t *testing.T) {
	const directory = `ldap: {url: "ldap://127.0.0.1:1", user_base: "dc=test"}`
	first := open(t, nil, "%s", annWith("right"))
	ann, fromLDAP := expect(t, first, "ann", "right", "ann"), Login{User: "ann", method: byLDAP}
	for _, c := range []struct {
		login          Login
		keys, clientCA string
		holds          bool
	}{
		{ann, annWith("right"), "", true},
		{ann, fmt.Sprintf("users_file: %q", certtest.File(t, []byte("ann:"+hashOf("right")))), "", true},
		{ann, annWith("new"), "", false},
		{ann, "anonymous: true", "", false},
		{ann, annWith("right"), "ca", false},
		{Login{}, "anonymous: loopback", "", true},
		{Login{}, annWith("right"), "", false},
		{fromLDAP, directory, "", true},
		{fromLDAP, directory + ", " + annWith("right"), "", false},
		{fromLDAP, "anonymous: true", "", false},
		{Login{method: byOAuth}, directory, "", false},
		{Login{method: byLTPA}, directory, "", false},
		{Login{method: byCertificate}, directory, "ca", true},
		{Login{method: byCertificate}, "anonymous: true", "", false},
	} {
		err := open(t, first, "%s", c.keys).Review(c.login, &configs.Listener{TLS: configs.TLS{ClientCA: c.clientCA}}, true)
		if (err == nil) != c.holds || err != nil && door.CauseOf(err) != door.NotAuthorized {
			t.Errorf("%v: got %v", c, err)
		}
	}
}

func TestVerifiedPasswordNeedsNoSecondHashUntilItChanges(t *testing.T) {
	first := open(t, nil, "%s", annWith("right"))
	expect(t, first, "ann", "right", "ann")
	expect(t, open(t, first, "%s", annWith("new")), "ann", "right", wrong)
	for range cap(first.hashing) {
		first.hashing <- struct{}{}
	}
	expect(t, open(t, first, "%s", annWith("right")), "ann", "right", "ann")
	hurried := open(t, first, "timeout: 1ms, %s", annWith("right"))
	expect(t, hurried, "ann", "other", "busy")
	expect(t, hurried, "nobody", "right", "busy")
}

func TestOpenNamesTheKeyAtFault(t *testing.T) {
	junk, taken := certtest.File(t, []byte("ann:hunter2")), certtest.File(t, []byte("ann:"+hashOf("x")))
	const directory = `ldap: {url: "ldaps://127.0.0.1:1", user_base: `
	for keys, want := range map[string]string{
		"users_file: /no/such/file":                       ":1: auth.users_file: open",
		"users_file: " + junk:                             junk + ":1: the password is not a hash",
		"users_file: " + taken + ", " + annWith("x"):      "also has a password_hash",
		"oauth: {audience: a, jwks_file: " + junk + "}":   "auth.oauth.jwks_file",
		"ltpa: {password: a, keys_file: " + junk + "}":    "auth.ltpa.keys_file",
		directory + "people}":                             "auth.ldap.user_base",
		directory + "dc=a, ca: " + junk + "}":             "auth.ldap.ca",
		directory + `dc=a, user_filter: "(uid={user}"}`:   "auth.ldap.user_filter",
		directory + `dc=a, user_filter: "(uid={user}*)"}`: "auth.ldap.user_filter",
	} {
		if _, err := tryOpen(t, nil, "%s", keys); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}
