package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// Access says who may use the API.
type Access struct {
	// Token allows everything, and ReadToken what changes nothing. Empty is none.
	Token, ReadToken string
	// Loopback says that the port is bound to a loopback address.
	Loopback bool
	// Host is the host in the port's configured address, which requests may use for it.
	Host string
	// TLS is nil for a plain port.
	TLS *tls.Config
}

// right is what a route needs, or what a request has. Each includes those before it.
type right uint8

const (
	public right = iota
	// page is for the console's files, which must load before a token can be given, and from a link on any site.
	page
	read
	change
)

// credential says which token a request shows. The log has this, and never the token.
type credential string

const (
	noToken    credential = "none"
	wrongToken credential = "wrong"
	fullToken  credential = "admin.token"
	readToken  credential = "admin.read_token" //nolint:gosec // It names a key.
)

func (a Access) credentialOf(r *http.Request) credential {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); token == "" || !strings.EqualFold(scheme, "Bearer") {
		return noToken
	}
	switch full, readOnly := same(token, a.Token), same(token, a.ReadToken); {
	case full:
		return fullToken
	case readOnly:
		return readToken
	}
	return wrongToken
}

// check returns why a request may not use a route that needs a right.
func (a Access) check(r *http.Request, shown credential, needed right) error {
	if needed == public {
		return nil
	}
	if a.Loopback {
		if err := a.checkBrowser(r, needed); err != nil {
			return err
		}
	}
	if a.Token == "" && a.ReadToken == "" {
		if a.Loopback {
			return nil
		}
		return fail(http.StatusForbidden, "the admin port is not on loopback, so it serves only /healthz and /readyz; set admin.token to use the API")
	}
	switch {
	case needed == page:
		return nil
	case shown == noToken:
		return fail(http.StatusUnauthorized, "the admin API needs a token, in the header Authorization: Bearer")
	case shown == fullToken, shown == readToken && needed == read:
		return nil
	case shown == readToken:
		return fail(http.StatusForbidden, "this token is read-only; a change or an export needs admin.token")
	}
	return fail(http.StatusUnauthorized, "the token is wrong")
}

// allowsChange is for a request that has been let in.
func (a Access) allowsChange(r *http.Request) bool {
	return a.check(r, a.credentialOf(r), change) == nil
}

// same compares digests, so that its time tells nothing of the secret's length either.
func same(token, secret string) bool {
	a, b := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1
}

// checkBrowser keeps out the web pages that an operator has open. Host gives away a page that has
// pointed its own name at loopback, and the other two headers one that calls across sites.
func (a Access) checkBrowser(r *http.Request, needed right) error {
	if !a.isOwnHost((&url.URL{Host: r.Host}).Hostname()) {
		return fail(http.StatusForbidden, "the Host %.100q is not this machine; use localhost or 127.0.0.1", r.Host)
	} else if needed == page {
		return nil
	}
	for _, origin := range r.Header.Values("Origin") {
		if !strings.EqualFold(origin, "http://"+r.Host) && !strings.EqualFold(origin, "https://"+r.Host) {
			return fail(http.StatusForbidden, "a page from the Origin %.100q may not use the admin API", origin)
		}
	}
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" && site != "none" {
		return fail(http.StatusForbidden, "a page from another origin may not use the admin API")
	}
	return nil
}

// isOwnHost ignores the port, which a tunnel changes. No browser leaves the host out.
func (a Access) isOwnHost(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback()
	}
	return host == "" || strings.EqualFold(host, "localhost") || strings.EqualFold(host, a.Host)
}
