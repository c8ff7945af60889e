// Package oauth checks OAuth 2 access tokens: JWTs by their signature, and others by introspection.
package oauth

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/tidwall/gjson"

	"pontoon/configs"
	"pontoon/internal/auth/source"
)

// Provider checks the tokens of one authorization server.
type Provider struct {
	settings configs.OAuth
	skew     time.Duration
	client   *http.Client
	// At most one of fileKeys and published is set. With neither, every token is introspected.
	fileKeys  []jose.JSONWebKey
	published *publishedKeys

	signatures, calls source.Slots
}

// Open reads the files of config.Auth.OAuth, and does not connect. previous, which may be nil, hands
// on the keys that it has fetched. signatures bounds computing, and calls introspection.
func Open(config *configs.Config, previous *Provider, signatures, calls source.Slots) (*Provider, error) {
	s := config.Auth.OAuth
	trust, err := source.Trust(s.CA)
	if err != nil {
		return nil, config.Problem("auth.oauth.ca", err)
	}
	p := &Provider{settings: s, skew: config.Auth.ClockSkew, client: newClient(trust), signatures: signatures, calls: calls}
	switch {
	case s.JWKSFile != "":
		if p.fileKeys, err = readKeys(s.JWKSFile); err != nil {
			return nil, config.Problem("auth.oauth.jwks_file", err)
		}
	case s.Issuer == "" || s.Audience == "":
	case previous != nil && previous.published != nil && previous.settings.Issuer == s.Issuer && previous.settings.CA == s.CA:
		p.published = previous.published
	default:
		p.published = newPublishedKeys(s.Issuer)
	}
	return p, nil
}

// Close lets go of idle connections.
func (p *Provider) Close() { p.client.CloseIdleConnections() }

func bare(token string) string { return strings.TrimPrefix(strings.TrimSpace(token), "Bearer ") }

// IsJWT reports whether a password has the shape of a JWT.
func IsJWT(password string) bool {
	if strings.Count(password, ".") != 2 {
		return false
	}
	first, _, _ := strings.Cut(bare(password), ".")
	header, err := base64.RawURLEncoding.DecodeString(first)
	return err == nil && gjson.GetBytes(header, "alg").Exists()
}

// Check says whose a token is.
func (p *Provider) Check(ctx context.Context, token string) (source.Identity, error) {
	hasKeys := p.fileKeys != nil || p.published != nil
	switch token = bare(token); {
	case token == "":
		return source.Identity{}, source.Reject("the token is empty")
	case hasKeys && (IsJWT(token) || p.settings.IntrospectionURL == ""):
		return p.checkJWT(ctx, token)
	}
	return p.introspect(ctx, token)
}

// algorithms has neither "none" nor an HMAC, whose secret could be a public key.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

var (
	errUnknownKey   = source.Reject("the token is not signed with a key of the issuer")
	errBadSignature = source.Reject("the token's signature is wrong")
)

func (p *Provider) checkJWT(ctx context.Context, token string) (source.Identity, error) {
	signed, err := jose.ParseSignedCompact(token, algorithms)
	if err != nil {
		return source.Identity{}, source.Reject("the token is not a JWT with an RSA, ECDSA or EdDSA signature")
	}
	payload, err := p.signedPayload(ctx, signed)
	if err != nil {
		return source.Identity{}, err
	}
	c, err := parseClaims(payload)
	if err != nil {
		return source.Identity{}, source.Reject("the token's claims are not a JSON object")
	}
	return p.identify(c, true)
}

func (p *Provider) signedPayload(ctx context.Context, signed *jose.JSONWebSignature) ([]byte, error) {
	if p.published == nil {
		return p.verify(ctx, signed, p.fileKeys)
	}
	seen := p.published.current(ctx, p.client)
	payload, refusal := p.verify(ctx, signed, seen.keys)
	if refusal == nil || errors.Is(refusal, source.ErrBusy) {
		return payload, refusal
	}
	// The issuer may have a new key, even under an old id.
	switch fresh := p.published.after(ctx, p.client, seen); {
	case fresh.err == nil:
		return p.verify(ctx, signed, fresh.keys)
	case errors.Is(refusal, errUnknownKey):
		return nil, fmt.Errorf("fetching the issuer's keys: %w", fresh.err)
	}
	return nil, refusal
}

func (p *Provider) verify(ctx context.Context, signed *jose.JSONWebSignature, keys []jose.JSONWebKey) ([]byte, error) {
	if err := p.signatures.Take(ctx); err != nil {
		return nil, err
	}
	defer p.signatures.Release()
	header, refusal := signed.Signatures[0].Header, errUnknownKey
	for _, key := range keys {
		if header.KeyID != "" && key.KeyID != "" && key.KeyID != header.KeyID {
			continue
		}
		refusal = errBadSignature
		if key.Algorithm != "" && key.Algorithm != header.Algorithm {
			continue
		}
		if payload, err := signed.Verify(key.Key); err == nil {
			return payload, nil
		}
	}
	return nil, refusal
}
