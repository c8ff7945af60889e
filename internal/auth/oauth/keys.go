package oauth

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"golang.org/x/time/rate"

	"pontoon/internal/auth/source"
)

const (
	maxKeys = 100
	// Tokens that no key verifies cause fetchBurst fetches, and then one in each fetchInterval.
	fetchInterval = time.Second
	fetchBurst    = 3
	// keysMaxAge is how long a key that the issuer has withdrawn is still trusted.
	keysMaxAge = 5 * time.Minute
	// A login that the old keys may serve waits only refreshTimeout for new ones.
	refreshTimeout = 2 * time.Second
	refreshRetry   = 30 * time.Second
)

func readKeys(path string) ([]jose.JSONWebKey, error) {
	data, err := source.ReadFile(path, source.MaxKeyFileBytes)
	if err != nil {
		return nil, err
	}
	keys, err := parseKeys(data)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return keys, nil
}

// parseKeys returns the public halves of a set's signing keys. RFC 7517, 5: others are ignored.
func parseKeys(data []byte) (keys []jose.JSONWebKey, err error) {
	var set struct{ Keys []json.RawMessage }
	if json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &set) != nil {
		return nil, errors.New(`is not a JSON Web Key Set, {"keys": [...]}`)
	}
	if len(set.Keys) > maxKeys {
		return nil, fmt.Errorf("holds more than %d keys", maxKeys)
	}
	for _, text := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) != nil || key.Use != "" && key.Use != "sig" {
			continue
		}
		if public := key.Public(); public.Valid() {
			keys = append(keys, public)
		}
	}
	if keys == nil {
		return nil, errors.New(`holds no RSA, EC or Ed25519 signing key under "keys"`)
	}
	return keys, nil
}

// publishedKeys are an issuer's keys, fetched by the logins that need them. oidc.RemoteKeySet would
// fetch for every bad token, never drop a withdrawn key by itself, and not tell an outage from a forgery.
type publishedKeys struct {
	issuer   string
	latest   atomic.Pointer[fetched]
	fetching source.Slots // one, whose holder owns what follows
	pace     *rate.Limiter
	url      string // empty until discovery, and again after a failure
}

// fetched is the outcome of a fetch. One that failed keeps the keys of the one before.
type fetched struct {
	keys       []jose.JSONWebKey
	err        error
	staleAfter time.Time
}

func newPublishedKeys(issuer string) *publishedKeys {
	k := &publishedKeys{issuer: issuer, fetching: make(source.Slots, 1), pace: rate.NewLimiter(rate.Every(fetchInterval), fetchBurst)}
	k.latest.Store(new(fetched))
	return k
}

// current returns the keys, which one caller refreshes if they are old while the others go on.
func (k *publishedKeys) current(ctx context.Context, client *http.Client) *fetched {
	seen := k.latest.Load()
	if seen.keys == nil || time.Now().Before(seen.staleAfter) {
		return seen
	}
	select {
	case k.fetching <- struct{}{}:
		defer k.fetching.Release()
		if k.latest.Load() == seen {
			ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
			defer cancel()
			k.fetch(ctx, client)
		}
	default:
	}
	return k.latest.Load()
}

var errNoAnswer = errors.New("no answer within auth.timeout")

// after returns the outcome of a later fetch than seen. It waits for its turn instead of refusing,
// so that forged tokens cannot keep a new key out.
func (k *publishedKeys) after(ctx context.Context, client *http.Client, seen *fetched) *fetched {
	if k.fetching.Take(ctx) != nil {
		return &fetched{err: errNoAnswer}
	}
	defer k.fetching.Release()
	if k.latest.Load() == seen {
		if k.pace.Wait(ctx) != nil {
			return &fetched{err: source.ErrBusy}
		}
		k.fetch(ctx, client)
	}
	return k.latest.Load()
}

func (k *publishedKeys) fetch(ctx context.Context, client *http.Client) {
	keys, err := k.download(ctx, client)
	if err != nil {
		k.url = ""
		k.latest.Store(&fetched{k.latest.Load().keys, err, time.Now().Add(refreshRetry)})
		return
	}
	k.latest.Store(&fetched{keys, nil, time.Now().Add(keysMaxAge)})
}

func (k *publishedKeys) download(ctx context.Context, client *http.Client) (keys []jose.JSONWebKey, err error) {
	if k.url == "" {
		if k.url, err = discover(ctx, client, k.issuer); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, k.url, nil)
	if err != nil {
		return nil, err
	}
	body, err := call(client, request)
	if err != nil {
		return nil, err
	}
	if keys, err = parseKeys(body); err != nil {
		return nil, fmt.Errorf("the answer from jwks_uri %w", err)
	}
	return keys, nil
}

func discover(ctx context.Context, client *http.Client, issuer string) (keysURL string, err error) {
	// The issuer is compared below, where a slash at its end makes no difference.
	provider, err := oidc.NewProvider(oidc.InsecureIssuerURLContext(oidc.ClientContext(ctx, client), issuer), issuer)
	var document struct {
		Issuer  string `json:"issuer"`
		KeysURL string `json:"jwks_uri"`
	}
	if err == nil {
		err = provider.Claims(&document)
	}
	switch {
	case err != nil:
		return "", fmt.Errorf("discovery: %.300s", err.Error()) // it may hold a whole page
	case !sameIssuer(document.Issuer, issuer):
		return "", fmt.Errorf("discovery names another issuer, %.200q", document.Issuer)
	case document.KeysURL == "":
		return "", errors.New("discovery names no jwks_uri")
	case isHTTPS(issuer) && !isHTTPS(document.KeysURL):
		return "", errors.New("discovery names a jwks_uri without TLS")
	}
	return document.KeysURL, nil
}

func isHTTPS(url string) bool { return strings.HasPrefix(strings.ToLower(url), "https:") }

func sameIssuer(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }
