package auth

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"pontoon/internal/auth/authtest"
	"pontoon/internal/certtest"
)

func TestKindsOfKeysWithAndWithoutNames(t *testing.T) {
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		t.Fatal(err)
	}
	edKey, issuer := ed25519.NewKeyFromSeed([]byte(rand.Text() + rand.Text())[:ed25519.SeedSize]), authtest.StartIssuer(t)
	for algorithm, key := range map[string]any{"RS256": rsaKey, "RS512": rsaKey, "PS256": rsaKey, "EdDSA": edKey} {
		for _, c := range []struct{ tokenID, setID, setAlgorithm, want string }{
			{"a", "a", algorithm, "alice"}, {"a", "a", "", "alice"}, {"", "a", "", "alice"}, {"a", "", "", "alice"}, {"", "", "", "alice"},
			{"a", "b", "", "bad"}, {"a", "a", "RS384", "bad"},
		} {
			published := jose.JSONWebKey{Key: key, KeyID: c.setID, Algorithm: c.setAlgorithm}
			set, _ := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{authtest.NewKey(t, "").Public(), published.Public()}})
			l := open(t, nil, "oauth: {jwks_file: %q, audience: pontoon}", certtest.File(t, set))
			expect(t, l, "", issuer.SignedWith(&jose.JSONWebKey{Key: key, KeyID: c.tokenID, Algorithm: algorithm}, nil), c.want)
		}
	}
}

func TestProviderNeedsATrustedCertificateAndBoundedAnswers(t *testing.T) {
	ca, issuer := certtest.NewCA(t, "provider"), authtest.StartIssuer(t)
	var padded atomic.Value // the path whose answer is too large
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if padded.Load() == r.URL.Path {
			_, _ = fmt.Fprint(w, strings.Repeat(" ", 1<<20))
		}
		switch r.URL.Path {
		case "/keys":
			_, _ = w.Write(issuer.KeySet())
		case "/introspect":
			_, _ = fmt.Fprint(w, `{"active":true,"sub":"alice"}`)
		default:
			_ = json.NewEncoder(w).Encode(authtest.Claims{"issuer": "https://" + r.Host, "jwks_uri": "https://" + r.Host + "/keys"})
		}
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{ca.Server().TLS()}}
	server.StartTLS()
	defer server.Close()
	token, other := issuer.Token(authtest.Claims{"iss": server.URL}), certtest.NewCA(t, "other")
	for _, c := range []struct {
		ca                  *certtest.Cert
		padded, token, want string
	}{
		{ca, "", token, "alice"}, {ca, "", "opaque", "alice"}, {other, "", token, "down"}, {other, "", "opaque", "down"},
		{ca, "/.well-known/openid-configuration", token, "down"}, {ca, "/keys", token, "down"}, {ca, "/introspect", "opaque", "down"},
	} {
		padded.Store(c.padded)
		l := open(t, nil, `oauth: {issuer: %q, introspection_url: "%[1]s/introspect", audience: pontoon, ca: %q}`, server.URL, c.ca.CertFile())
		expect(t, l, oauthUser, c.token, c.want)
	}
}

func TestChangedKeyFilesTakeEffect(t *testing.T) {
	const keys, body = "oauth: {jwks_file: %q, audience: pontoon}, ltpa: {keys_file: %q, password: %s}", "u:user:realm/alice"
	issuer, first, second := authtest.StartIssuer(t), authtest.NewWebSphere(t), authtest.NewWebSphere(t)
	set, oldToken, later := certtest.File(t, issuer.KeySet()), issuer.Token(nil), time.Now().Add(time.Hour)
	before := open(t, nil, keys, set, first.KeysFile, authtest.LTPAPassword)
	issuer.Rotate()
	certtest.Replace(t, set, issuer.KeySet())
	if err := os.Rename(second.KeysFile, first.KeysFile); err != nil {
		t.Fatal(err)
	}
	after := open(t, before, keys, set, first.KeysFile, authtest.LTPAPassword)
	for l, want := range map[*Logins][2]string{before: {"alice", "bad"}, after: {"bad", "alice"}} {
		expect(t, l, oauthUser, oldToken, want[0])
		expect(t, l, ltpaUser, first.Token(body, later), want[0])
		expect(t, l, oauthUser, issuer.Token(nil), want[1])
		expect(t, l, ltpaUser, second.Token(body, later), want[1])
	}
}
