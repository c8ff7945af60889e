package oauth

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"pontoon/internal/auth/source"
)

const (
	maxAnswerBytes = 1 << 20
	maxHeaderBytes = 64 << 10
	maxRedirects   = 3
	maxIdle        = 16
	idleTimeout    = 30 * time.Second
)

// boundedTransport limits every answer, also those that a library reads.
type boundedTransport struct{ *http.Transport }

func (t boundedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.Transport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswerBytes)
	}
	return response, err
}

func newClient(trust *tls.Config) *http.Client {
	return &http.Client{
		Transport: boundedTransport{&http.Transport{
			Proxy: http.ProxyFromEnvironment, TLSClientConfig: trust, TLSHandshakeTimeout: idleTimeout,
			MaxResponseHeaderBytes: maxHeaderBytes, MaxIdleConnsPerHost: maxIdle, MaxConnsPerHost: 2 * maxIdle, IdleConnTimeout: idleTimeout,
		}},
		// A token goes only where the configuration says, and keys never come with less protection.
		CheckRedirect: func(next *http.Request, via []*http.Request) error {
			if via[0].Method != http.MethodGet || len(via) > maxRedirects || via[0].URL.Scheme == "https" && next.URL.Scheme != "https" {
				return http.ErrUseLastResponse
			}
			return nil
		},
	}
}

// call returns the body of a 200. Its error has nothing of the body or the URL's query, where a secret may be.
func call(client *http.Client, request *http.Request) ([]byte, error) {
	request.Header.Set("Accept", "application/json")
	where := request.URL.Host + request.URL.Path
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", where, err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered with status %d", where, response.StatusCode)
	}
	body, err := io.ReadAll(response.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, fmt.Errorf("%s answered with more than %d bytes", where, maxAnswerBytes)
	}
	return body, err
}

// introspect asks the provider, as in RFC 7662.
func (p *Provider) introspect(ctx context.Context, token string) (id source.Identity, err error) {
	if err := p.calls.Take(ctx); err != nil {
		return id, err
	}
	defer p.calls.Release()
	form := url.Values{"token": {token}, "token_type_hint": {"access_token"}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.settings.IntrospectionURL, strings.NewReader(form.Encode()))
	if err != nil {
		return id, errors.New("introspection_url is not a URL")
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.Header["Idempotency-Key"] = nil // not sent; lets net/http retry on a connection that was closed while idle
	if p.settings.ClientID != "" {
		request.SetBasicAuth(url.QueryEscape(p.settings.ClientID), url.QueryEscape(p.settings.ClientSecret)) // RFC 6749, 2.3.1
	}
	body, err := call(p.client, request)
	if err != nil {
		return id, fmt.Errorf("introspection: %w", err)
	}
	c, err := parseClaims(body)
	active, answered := c["active"].(bool)
	kind, _ := c["token_type"].(string)
	switch {
	case err != nil || !answered:
		return id, errors.New(`introspection: the answer is not a JSON object with "active"`)
	case !active:
		return id, source.Reject("the token is not active")
	case strings.Contains(strings.ToLower(kind), "refresh"):
		return id, source.Reject("the token is not an access token")
	}
	return p.identify(c, false)
}
