package configs

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"pontoon/configs/internal/schema"
	"pontoon/internal/auth/names"
	"pontoon/internal/auth/password"
)

// Auth says who may connect.
type Auth struct {
	Anonymous string      `koanf:"anonymous" default:"loopback" enum:"true,false,loopback"`
	Users     *List[User] `koanf:"users"`
	UsersFile string      `koanf:"users_file" check:"text"`
	LDAP      LDAP        `koanf:"ldap"`
	OAuth     OAuth       `koanf:"oauth"`
	LTPA      LTPA        `koanf:"ltpa"`
	// ClockSkew is by how much a token may be early or late.
	ClockSkew time.Duration `koanf:"clock_skew" default:"30s"`
	// Timeout bounds one login, with its wait for a turn.
	Timeout time.Duration `koanf:"timeout" default:"5s" min:"1ms"`
}

// User gives a name a password, groups or both. The groups hold however the user logs in.
type User struct {
	Name         string   `koanf:"name" required:"true" check:"text"`
	PasswordHash string   `koanf:"password_hash" secret:"true"`
	Groups       []string `koanf:"groups" check:"text"`
}

// LDAP is a directory that checks passwords. Without URL there is none.
type LDAP struct {
	URL      string `koanf:"url" check:"text"`
	StartTLS bool   `koanf:"start_tls" default:"false"`
	// CA is a file of certificates to trust in place of the system's.
	CA             string `koanf:"ca" check:"text"`
	BindDN         string `koanf:"bind_dn" check:"text"`
	BindPassword   string `koanf:"bind_password" secret:"true"`
	UserBase       string `koanf:"user_base" check:"text"`
	UserFilter     string `koanf:"user_filter" default:"(uid={user})" check:"text"`
	GroupBase      string `koanf:"group_base" check:"text"`
	GroupFilter    string `koanf:"group_filter" default:"(member={dn})" check:"text"`
	GroupAttribute string `koanf:"group_attribute" default:"cn" check:"text"`
}

// OAuth says how access tokens are checked. Without Issuer, JWKSFile or IntrospectionURL they are not.
type OAuth struct {
	Issuer           string `koanf:"issuer" check:"text"`
	JWKSFile         string `koanf:"jwks_file" check:"text"`
	IntrospectionURL string `koanf:"introspection_url" check:"text"`
	// ClientID and ClientSecret are the gateway's own, for IntrospectionURL.
	ClientID     string `koanf:"client_id" check:"text"`
	ClientSecret string `koanf:"client_secret" secret:"true"`
	// CA is as in LDAP.
	CA          string `koanf:"ca" check:"text"`
	Audience    string `koanf:"audience" check:"text"`
	UserClaim   string `koanf:"user_claim" default:"sub" check:"text"`
	GroupsClaim string `koanf:"groups_claim" default:"groups" check:"text"`
}

// LTPA has the keys of WebSphere's LTPA2 tokens. Without KeysFile none is accepted.
type LTPA struct {
	KeysFile string `koanf:"keys_file" check:"text"`
	Password string `koanf:"password" secret:"true"`
}

// hasSource reports whether anything could check a password or a token.
func (a *Auth) hasSource() bool {
	return a.UsersFile != "" || a.LDAP.URL != "" || a.OAuth.isSet() || a.LTPA.KeysFile != "" ||
		slices.ContainsFunc(a.Users.Items(), func(u User) bool { return u.PasswordHash != "" })
}

func (o *OAuth) isSet() bool { return o.Issuer != "" || o.JWKSFile != "" || o.IntrospectionURL != "" }

// checkAuth reports the keys of auth that cannot work, or do not go together. It opens no file.
func (c *Config) checkAuth(report *schema.Report) {
	a := &c.Auth
	keys := map[string]string{}
	for i, user := range a.Users.Items() {
		key := entryKey("auth.users", i)
		user.check(authSection{report, key})
		if first, repeated := keys[user.Name]; repeated {
			authSection{report, key}.refuse("name", true, "%s is also the name of %s", schema.Quote(user.Name), first)
		} else {
			keys[user.Name] = key
		}
	}
	if a.LDAP.URL != "" {
		a.LDAP.check(authSection{report, "auth.ldap"})
	}
	if a.OAuth.isSet() {
		a.OAuth.check(authSection{report, "auth.oauth"})
	}
	authSection{report, "auth.ltpa"}.refuse("password", a.LTPA.KeysFile != "" && a.LTPA.Password == "",
		"is needed to open keys_file")
}

// authSection reports the problems of the keys under one key.
type authSection struct {
	report *schema.Report
	key    string
}

// refuse reports a key's first problem, at its section's line if the key is not written.
func (s authSection) refuse(name string, wrong bool, format string, args ...any) {
	if key := s.key + "." + name; wrong && !s.report.HasProblemAt(key) {
		origin, _ := s.report.Nearest(key)
		s.report.Add(origin, key, fmt.Errorf(format, args...))
	}
}

func (s authSection) written(name string) bool {
	_, written := s.report.Origin(s.key + "." + name)
	return written
}

// checkURL does not repeat the URL, which may hold a password.
func (s authSection) checkURL(name, text, plain string) *url.URL {
	u, err := url.Parse(text)
	if err != nil {
		u = new(url.URL)
	}
	s.refuse(name, text != "" && (u.Scheme != plain && u.Scheme != plain+"s" || u.Hostname() == ""),
		"is not a URL that starts with %s:// or %ss:// and a host", plain, plain)
	s.refuse(name, u.User != nil, "must not hold a user name or password; they have keys of their own")
	return u
}

func (u User) check(s authSection) {
	err := names.Check(u.Name)
	s.refuse("name", err != nil, "%v", err)
	if u.PasswordHash != "" {
		_, err := password.Parse(u.PasswordHash)
		s.refuse("password_hash", err != nil, "%v", err)
	}
	s.refuse("password_hash", u.PasswordHash == "" && s.written("password_hash"), "is empty; make one with `pontoon passwd`, or remove the key")
}

func (l *LDAP) check(s authSection) {
	u := s.checkURL("url", l.URL, "ldap")
	s.refuse("url", strings.Trim(u.Path, "/") != "" || u.RawQuery != "", "must end after the port; the base goes in user_base")
	s.refuse("start_tls", l.StartTLS && u.Scheme == "ldaps", "is for ldap://; ldaps:// has TLS from the start")
	s.refuse("ca", l.CA != "" && !l.StartTLS && u.Scheme == "ldap", "needs ldaps:// or start_tls: true; without them there is no TLS")
	s.refuse("bind_password", l.BindDN != "" && l.BindPassword == "", "is needed with bind_dn")
	s.refuse("bind_dn", l.BindDN == "" && l.BindPassword != "", "is needed with bind_password")
	s.refuse("user_base", l.UserBase == "", "is needed: the entry under which users are, such as ou=people,dc=example,dc=com")
	s.refuse("user_filter", !strings.Contains(l.UserFilter, "{user}"), "must hold {user}, as (uid={user}) does")
	s.refuse("user_filter", strings.Contains(l.UserFilter, "{dn}"), "cannot hold {dn}, which is known only once the user is found")
	s.refuse("group_base", l.GroupBase == "" && (s.written("group_filter") || s.written("group_attribute")),
		"is needed with group_filter or group_attribute: the entry under which groups are")
	s.refuse("group_filter", !strings.Contains(l.GroupFilter, "{dn}") && !strings.Contains(l.GroupFilter, "{user}"),
		"must hold {dn} or {user}, as (member={dn}) does")
	s.refuse("group_attribute", l.GroupAttribute == "", "is empty")
}

func (o *OAuth) check(s authSection) {
	// With a file of keys, the issuer is only a name to compare.
	if o.JWKSFile == "" {
		s.checkURL("issuer", o.Issuer, "http")
	}
	s.checkURL("introspection_url", o.IntrospectionURL, "http")
	s.refuse("audience", o.Audience == "" && (o.JWKSFile != "" || o.IntrospectionURL == ""),
		"is needed: without it a token that was issued for any other service would log in")
	s.refuse("client_id", o.ClientID != "" && o.IntrospectionURL == "", "is used only with introspection_url")
	s.refuse("client_id", o.ClientID == "" && o.ClientSecret != "", "is needed with client_secret")
	s.refuse("user_claim", o.UserClaim == "", "is empty")
}
