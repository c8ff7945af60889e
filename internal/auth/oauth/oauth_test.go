package oauth

import (
	"errors"
	"testing"
	"time"

	"pontoon/configs"
	"pontoon/internal/auth/authtest"
	"pontoon/internal/auth/source"
)

func TestOldKeysServeAnOutageAndWithdrawnOnesLapse(t *testing.T) {
	issuer := authtest.StartIssuer(t)
	config := &configs.Config{Auth: configs.Auth{OAuth: configs.OAuth{Issuer: issuer.URL, Audience: "pontoon", UserClaim: "sub"}}}
	p, err := Open(config, nil, source.CoreSlots(), source.CoreSlots())
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	token := issuer.Token(nil)
	checkWhenStale := func(want error) {
		t.Helper()
		p.published.latest.Load().staleAfter = time.Time{}
		if _, err := p.Check(t.Context(), token); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
	checkWhenStale(nil)
	issuer.Down.Store(true)
	checkWhenStale(nil)
	issuer.Down.Store(false)
	issuer.Rotate()
	checkWhenStale(errUnknownKey)
}

func FuzzKeysAndClaims(f *testing.F) {
	f.Add(authtest.StartIssuer(f).KeySet())
	f.Add([]byte(`{"keys":[{"kty":"oct","k":"AAAA"},{"kty":"RSA"},null]}`))
	f.Add([]byte(`{"sub":7,"exp":1e300,"nbf":"x","a":{"b":["c",{}]}}`))
	f.Add([]byte(`null`))
	p := &Provider{settings: configs.OAuth{UserClaim: "sub", GroupsClaim: "a.b"}}
	f.Fuzz(func(t *testing.T, data []byte) {
		keys, _ := parseKeys(data)
		for _, key := range keys {
			if !key.IsPublic() {
				t.Errorf("a %T is trusted", key.Key)
			}
		}
		c, _ := parseClaims(data)
		if id, err := p.identify(c, true); err == nil && (id.User == "" || id.Expires.IsZero()) {
			t.Errorf("accepted as %v", id)
		}
	})
}
