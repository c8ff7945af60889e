package auth

import (
	"encoding/base64"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"pontoon/internal/auth/authtest"
	"pontoon/internal/certtest"
)

func TestLDAP(t *testing.T) {
	const odd = `o*(d)\,{dn}`
	server := authtest.StartSlapd(t,
		authtest.Person{UID: "Bob Lee", Unit: "people", Groups: []string{"ops", "apps"}},
		authtest.Person{UID: odd, Unit: "people", Groups: []string{"odd"}},
		authtest.Person{UID: "ann", Unit: "people"},
		authtest.Person{UID: "twin", Unit: "people"}, authtest.Person{UID: "twin", Unit: "guests"})
	const bob, secret, down = "Bob Lee [apps ops]", "secret-of-Bob Lee", "down: the LDAP login source is unavailable"
	l := open(t, nil, "%s, ldap: {url: %q, %s}", annWith("local"), server.URL, server.Keys())
	for _, c := range [][3]string{
		{"Bob Lee", secret, bob}, {" bob   LEE ", secret, bob}, {odd, "secret-of-" + odd, odd + " [odd]"},
		{"Bob Lee", "other", wrong}, {"Bob Lee", "", wrong}, {"nobody", secret, wrong},
		{"Bob*", secret, wrong}, {"Bob Lee)(uid=*", secret, wrong}, {`Bob\20Lee`, secret, wrong},
		{"twin", "secret-of-twin", wrong},
		{"ann", "local", "ann []"}, {"ann", "secret-of-ann", wrong}, {"ANN", "secret-of-ann", wrong},
	} {
		expect(t, l, c[0], c[1], c[2])
	}
	plain := fmt.Sprintf("url: %q, ", server.URL)
	for _, c := range [][3]string{
		{fmt.Sprintf("url: %q, ca: %q, %s", server.SecureURL, server.CA, server.Keys()), "bob lee", bob},
		{fmt.Sprintf("url: %q, %s", server.SecureURL, server.Keys()), "bob lee", down},
		{plain + "start_tls: true, ca: " + server.CA + ", " + server.Keys(), "bob lee", bob},
		{plain + "start_tls: true, " + server.Keys(), "bob lee", down},
		{plain + "user_base: dc=test", "bob lee", "Bob Lee []"},
		{plain + strings.Replace(server.Keys(), authtest.BindPassword, "other", 1), "bob lee", down},
		{plain + `user_filter: "(|(userid={user})(mail={user}))", ` + server.Keys(), "person0@example.com", bob},
		{plain + `user_filter: "mail={user}@example.com", ` + server.Keys(), "PERSON0", "person0 [apps ops]"},
	} {
		expect(t, open(t, nil, "ldap: {%s}", c[0]), c[1], secret, c[2])
	}
	server.Stop()
	expect(t, l, "Bob Lee", secret, down)
	expect(t, l, "ann", "local", "ann []")
	server.Start()
	expect(t, l, "Bob Lee", secret, bob)
}

func TestSilentSourcesTimeOut(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = silent.Close() }()
	token := authtest.StartIssuer(t).Token(nil)
	for _, keys := range []string{
		`ldap: {url: "ldap://%s", user_base: dc=a}`, `ldap: {url: "ldap://%s", user_base: dc=a, start_tls: true}`,
		`ldap: {url: "ldaps://%s", user_base: dc=a}`,
		`oauth: {issuer: "http://%s", audience: a}`, `oauth: {introspection_url: "http://%s"}`,
	} {
		l := open(t, nil, "timeout: 100ms, "+keys, silent.Addr())
		if got := outcome(l.Check(t.Context(), attempt(1, "ann", token))); !strings.HasPrefix(got, "down") && !strings.HasPrefix(got, "busy") {
			t.Errorf("%s: got %q", keys, got)
		}
		// Every slot comes back.
		for range maxCallsPerSource {
			l.ldapCalls <- struct{}{}
			l.oauthCalls <- struct{}{}
		}
	}
}

func TestMalformedLDAPAnswerIsAnOutage(t *testing.T) {
	server, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	defer serving.Wait()
	defer func() { _ = server.Close() }()
	serving.Go(func() {
		if conn, err := server.Accept(); err == nil {
			_, _ = conn.Read(make([]byte, 1024))
			_, _ = conn.Write([]byte{0x30, 5, 2, 1, 1, 0x64, 0}) // a search result with no parts
			_ = conn.Close()
		}
	})
	expect(t, open(t, nil, `ldap: {url: "ldap://%s", user_base: dc=a}`, server.Addr()), "ann", "x", "down")
}

func TestJWTs(t *testing.T) {
	type claims = authtest.Claims
	issuer, now := authtest.StartIssuer(t), time.Now().Unix()
	keys := certtest.File(t, issuer.KeySet())
	l := open(t, nil, "clock_skew: 10m, oauth: {issuer: %q, jwks_file: %q, audience: pontoon}", issuer.URL, keys)
	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(issuer.Token(nil), ".")[1] + "."
	for token, want := range map[string]string{
		issuer.Token(claims{"groups": []string{"a", "b"}, "aud": []string{"x", "pontoon"}}): "alice [a b]",
		issuer.Token(claims{"groups": "a b", "exp": now - 60, "nbf": now + 60}):             "alice [a b]",
		issuer.Token(claims{"exp": now - 601}):                                              "bad: the token has expired",
		issuer.Token(claims{"nbf": now + 3600}):                                             "bad: the token is not valid yet",
		issuer.Token(claims{"exp": nil}):                                                    "bad: the token has no valid exp",
		issuer.Token(claims{"iss": "other"}):                                                "bad: the token is from another",
		issuer.Token(claims{"iss": nil}):                                                    "bad: the token is from another",
		issuer.Token(claims{"aud": "other"}):                                                "bad: the token is for another",
		issuer.Token(claims{"aud": nil}):                                                    "bad: the token is for another",
		issuer.Token(claims{"sub": nil}):                                                    "bad: the token has no sub",
		issuer.Token(claims{"sub": "a\nb"}):                                                 "bad: the user's name holds",
		issuer.Token(claims{"groups": claims{}}):                                            "bad: the token's groups",
		issuer.Token(claims{"groups": slices.Repeat([]string{"g"}, 1001)}):                  "bad: the user is in more",
		issuer.Token(claims{"pad": strings.Repeat("x", 70_000)}):                            "bad: the password or token is longer",
		issuer.SignedWith(authtest.NewKey(t, issuer.KeyID()), nil):                          "bad: the token's signature",
		issuer.SignedWith(authtest.NewKey(t, "other"), nil):                                 "bad: the token is not signed",
		issuer.SignedWith(&jose.JSONWebKey{Key: issuer.KeySet(), Algorithm: "HS256"}, nil):  "bad: the token is not a JWT",
		unsigned: "bad: the token is not a JWT",
		"opaque": "bad: the token is not a JWT",
	} {
		expect(t, l, oauthUser, token, want)
	}
	for _, user := range []string{"", "anybody"} {
		if login := expect(t, l, user, issuer.Token(claims{"exp": now}), "alice []"); login.Expires.Unix() != now+600 {
			t.Errorf("it expires at %v", login.Expires)
		}
	}
	if login := expect(t, l, "", issuer.Token(claims{"exp": now + 300}), "alice []"); login.Expires.Unix() != now+300 {
		t.Errorf("the skew prolongs a login that was made in time, to %v", login.Expires)
	}
	nested := open(t, nil, `oauth: {jwks_file: %q, audience: pontoon, user_claim: "a.example/id", groups_claim: realm.roles}`, keys)
	expect(t, nested, "", issuer.Token(claims{"a.example/id": 12345678901234567, "realm": claims{"roles": []string{"r"}}}), "12345678901234567 [r]")
}

func TestDiscoveryOutageAndRotation(t *testing.T) {
	issuer := authtest.StartIssuer(t)
	issuer.Down.Store(true)
	const keys = "oauth: {issuer: %q, audience: pontoon}"
	l, old := open(t, nil, keys, issuer.URL), issuer.Token(nil)
	expect(t, l, "", old, "down: the OAuth login source is unavailable")
	issuer.Down.Store(false)
	expect(t, l, "", old, "alice")
	issuer.Rotate()
	expect(t, l, "", issuer.Token(nil), "alice")

	before, start := issuer.Fetches.Load(), time.Now()
	var all sync.WaitGroup
	for host := range 50 {
		forged := issuer.SignedWith(authtest.NewKey(t, fmt.Sprint(host)), nil)
		all.Go(func() {
			if _, err := l.Check(t.Context(), attempt(host, "", forged)); err == nil {
				t.Error("a forged token logs in")
			}
		})
	}
	all.Wait()
	if fetches := issuer.Fetches.Load() - before; float64(fetches) > 3+time.Since(start).Seconds() {
		t.Errorf("forged tokens caused %d fetches", fetches)
	}
	expect(t, l, "", old, "bad")
	issuer.Down.Store(true)
	expect(t, open(t, l, keys, issuer.URL), "", issuer.Token(nil), "alice")
}

func TestIntrospection(t *testing.T) {
	issuer := authtest.StartIssuer(t)
	const keys = "oauth: {introspection_url: %q, audience: pontoon, client_id: gateway, client_secret: %s}"
	l := open(t, nil, keys, issuer.URL+"/introspect", authtest.ClientSecret)
	for answer, want := range map[string]string{
		`{"active":true,"sub":"a&b","groups":["g"],"aud":"pontoon"}`: "a&b [g]",
		`{"active":true,"username":"ann"}`:                           "ann []",
		`{"active":false,"sub":"ann"}`:                               "bad: the token is not active",
		`{"active":true,"sub":"ann","exp":1}`:                        "bad: the token has expired",
		`{"active":true,"sub":"ann","aud":"other"}`:                  "bad: the token is for another",
		`{"active":true,"sub":"ann","token_type":"Refresh"}`:         "bad: the token is not an access",
		`{"active":true}`:                                            "bad: the token has no sub",
		`{"sub":"ann"}`:                                              "down",
		`<html>`:                                                     "down",
	} {
		expect(t, l, oauthUser, answer, want)
	}
	expect(t, l, "ann", `{"active":true,"sub":"ann"}`, wrong)
	expect(t, open(t, nil, keys, issuer.URL+"/introspect", "other"), oauthUser, `{"active":true,"sub":"ann"}`, "down")
}

func TestLTPA(t *testing.T) {
	const keys, invalid = "ltpa: {keys_file: %q, password: %s}", "bad: the token is not a valid LTPA2 token"
	server, later, earlier := authtest.NewWebSphere(t), time.Now().Add(time.Hour), time.Now().Add(-time.Hour)
	l := open(t, nil, keys, server.KeysFile, authtest.LTPAPassword)
	body := func(expiry time.Time) string {
		return fmt.Sprintf(`expire:%d$u:user\:ldap.example\:389/uid=ann,o=x`, expiry.UnixMilli())
	}
	good, forger := server.Token(body(later), earlier), *server
	forger.Signer = authtest.NewWebSphere(t).Signer
	for token, want := range map[string]string{
		good: "ann []", url.QueryEscape(good): "ann []",
		server.Token(`u:user:realm/CN=Lee\, B\$b\%,o=x`, later): "Lee, B$b% []",
		server.Token(`u:user:realm/bob`, later):                 "bob []",
		server.Token(`u:user:realm/bob`, earlier):               "bad: the token has expired",
		server.Token(body(earlier), later):                      "bad: the token has expired",
		server.Token(`u:server:realm/node`, later):              "bad: the token names no user",
		forger.Token(body(later), later):                        invalid,
		good[:len(good)-64]:                                     invalid, "": invalid, "not base64": invalid,
	} {
		expect(t, l, ltpaUser, token, want)
	}
	expect(t, l, ltpaAuthUser, good, "ann []")
	data, _ := base64.StdEncoding.DecodeString(good)
	for i := range data {
		changed := slices.Clone(data)
		changed[i] ^= 1
		if got := outcome(l.Check(t.Context(), attempt(i, ltpaUser, base64.StdEncoding.EncodeToString(changed)))); got != invalid {
			t.Errorf("with byte %d changed: %s", i, got)
		}
	}
	if _, err := tryOpen(t, nil, keys, server.KeysFile, "other"); err == nil || !strings.Contains(err.Error(), "auth.ltpa.password") {
		t.Errorf("with another password: %v", err)
	}
}
