// Package remote calls the admin API of a running gateway, for the commands. Its errors are one
// line that tells an operator what to do.
package remote

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"pontoon/internal/admin"
	"pontoon/internal/manage"
)

const (
	// readTimeout bounds a GET. A change has no bound, because a replay may take minutes.
	readTimeout = time.Minute
	// pageItems is the most that every list allows.
	pageItems      = 1000
	maxErrorBytes  = 16 << 10
	maxReasonBytes = 200
	dialTimeout    = 30 * time.Second
)

// Client calls one gateway.
type Client struct {
	base  *url.URL
	token string
	http  *http.Client
}

// New returns a client of the admin port at a URL. The token may be empty, and config nil.
func New(baseURL, token string, config *tls.Config) (*Client, error) {
	base, err := url.Parse(baseURL)
	if err != nil || base.Scheme != "http" && base.Scheme != "https" || base.Host == "" || base.RawQuery != "" || base.Fragment != "" ||
		strings.Contains(base.Path, "@") { // a password with a slash, which would be shown as the path
		return nil, errors.New("--admin must be a URL like http://127.0.0.1:8161")
	}
	if token = strings.TrimSpace(token); strings.ContainsFunc(token, unicode.IsControl) {
		return nil, errors.New("the token holds a control character")
	}
	return &Client{base: base, token: token, http: &http.Client{
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, TLSHandshakeTimeout: dialTimeout,
			DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext},
		// The API makes no redirect, and one would turn a change into a GET.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Probe asks a health route, such as /healthz.
func (c *Client) Probe(ctx context.Context, route string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.base.String()+route, nil)
	if err != nil {
		return err
	}
	response, err := c.roundTrip(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, maxReasonBytes)) // the status alone will do
		return fmt.Errorf("%s%s answers %d: %q", c.base.Redacted(), route, response.StatusCode, strings.TrimSpace(string(reason)))
	}
	return nil
}

// roundTrip tells a port whose TLS fails from one where nothing answers.
func (c *Client) roundTrip(request *http.Request) (*http.Response, error) {
	response, err := c.http.Do(request)
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	failure, _ := errors.AsType[*net.OpError](err)
	switch {
	case err == nil:
		return response, nil
	case untrusted || errors.Is(err, http.ErrSchemeMismatch) || failure != nil && failure.Op == "remote error":
		return nil, fmt.Errorf("TLS with %s failed: %w", c.base.Redacted(), err)
	}
	return nil, fmt.Errorf("no gateway answers at %s (%w); start one with `pontoon serve`, or give its admin port with --admin", c.base.Redacted(), err)
}

// Request is one call.
type Request struct {
	Method string
	// Path has the segments after /api/v1, unescaped.
	Path  []string
	Query url.Values
	// Body is sent as JSON, unless it is nil.
	Body any
}

// Do returns the reply as the gateway wrote it.
func (c *Client) Do(ctx context.Context, r Request) (json.RawMessage, error) {
	if r.Method == http.MethodGet {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, readTimeout)
		defer cancel()
	}
	response, err := c.send(ctx, r)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, fmt.Errorf("the gateway's reply broke off: %w", err)
	} else if !json.Valid(reply) {
		return nil, c.foreign(response)
	}
	return reply, nil
}

// Download returns the body of a GET that may take any time. The caller closes it.
func (c *Client) Download(ctx context.Context, path ...string) (io.ReadCloser, error) {
	response, err := c.send(ctx, Request{Method: http.MethodGet, Path: path})
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// send returns a response whose status is 200.
func (c *Client) send(ctx context.Context, r Request) (*http.Response, error) {
	request, err := c.newRequest(ctx, r)
	if err != nil {
		return nil, err
	}
	response, err := c.roundTrip(request)
	if err != nil {
		return nil, err
	} else if response.StatusCode != http.StatusOK {
		defer func() { _ = response.Body.Close() }()
		return nil, c.refusal(response)
	}
	return response, nil
}

func (c *Client) newRequest(ctx context.Context, r Request) (*http.Request, error) {
	target := c.base.String() + admin.Prefix
	for _, segment := range r.Path {
		if segment == "" {
			return nil, errors.New("the id is empty")
		}
		target += "/" + url.PathEscape(segment)
	}
	var body bytes.Buffer
	if r.Body != nil {
		if err := json.NewEncoder(&body).Encode(r.Body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, target, &body)
	if err != nil {
		return nil, err
	}
	request.URL.RawQuery = strings.ReplaceAll(r.Query.Encode(), "+", "%20") // the API takes a lone + for a wildcard
	if r.Body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	return request, nil
}

func (c *Client) refusal(response *http.Response) error {
	problem := &admin.Error{Status: response.StatusCode}
	switch err := json.NewDecoder(io.LimitReader(response.Body, maxErrorBytes)).Decode(problem); {
	case err != nil || problem.Text == "":
		return c.foreign(response)
	case problem.Status == http.StatusUnauthorized && c.token == "":
		problem.Text = "the gateway needs a token; give its admin.token with --token or PONTOON_TOKEN"
	case problem.Status == http.StatusUnauthorized:
		problem.Text = "the token is wrong; give the gateway's admin.token with --token or PONTOON_TOKEN"
	}
	return problem
}

func (c *Client) foreign(response *http.Response) error {
	if c.base.Scheme == "http" && response.StatusCode == http.StatusBadRequest {
		return fmt.Errorf("%s answers 400, and not as the admin API does; if the port has TLS, give --admin with https://", c.base.Redacted())
	}
	return fmt.Errorf("%s answers %d, and not as the admin API does; check --admin", c.base.Redacted(), response.StatusCode)
}

// List follows the pages of a list to its end, or until it has limit items if that is not zero.
func (c *Client) List(ctx context.Context, path []string, filters url.Values, limit int) (manage.List[json.RawMessage], error) {
	all := manage.List[json.RawMessage]{Items: []json.RawMessage{}}
	query := url.Values{}
	maps.Copy(query, filters)
	for {
		wanted := pageItems
		if limit > 0 {
			wanted = min(wanted, limit-len(all.Items))
		}
		query.Set("limit", strconv.Itoa(wanted))
		reply, err := c.Do(ctx, Request{Method: http.MethodGet, Path: path, Query: query})
		if err != nil {
			return all, err
		}
		var page manage.List[json.RawMessage]
		if err := json.Unmarshal(reply, &page); err != nil {
			return all, fmt.Errorf("the gateway's reply is not a list: %w", err)
		}
		all.Items, all.Next = append(all.Items, page.Items...), page.Next
		if all.Next == "" || limit > 0 && len(all.Items) >= limit {
			return all, nil
		}
		query.Set("cursor", all.Next)
	}
}
