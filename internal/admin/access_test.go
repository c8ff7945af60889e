package admin_test

import (
	"net/http"
	"strings"
	"testing"

	"pontoon/internal/admin"
)

var (
	reads = []string{"GET /subscriptions", "GET /subscriptions/s", "GET /subscriptions/s/messages", "GET /queues", "GET /queues/q",
		"GET /queues/q/messages", "GET /clients", "GET /retained", "GET /dead-letters", "GET /dead-letters/d", `POST /explain {"topic":"a"}`,
		`POST /preview {"topic":"a"}`}
	changes = []string{"DELETE /subscriptions/s", "POST /subscriptions/s/purge", "DELETE /subscriptions/s/messages",
		"DELETE /queues/q", "POST /queues/q/purge", "DELETE /queues/q/messages", "DELETE /clients/c", "POST /clients/c/disconnect",
		"DELETE /retained?topic=a", "DELETE /retained/a", `POST /dead-letters/replay {"all":true}`, `POST /dead-letters/purge {"all":true}`,
		`POST /pause {"destination":"a","what":"production"}`, `POST /resume {"destination":"a"}`}
)

func TestAccess(t *testing.T) {
	const full, readOnly = "Authorization: Bearer full-secret", "Authorization: Bearer read-secret"
	local := admin.Access{Loopback: true, Host: "gateway.test"}
	localTokens := admin.Access{Loopback: true, Token: "full-secret", ReadToken: "read-secret"}
	tokens := admin.Access{Token: "full-secret", ReadToken: "read-secret"}
	r := newRig()
	r.access = tokens
	wantError(t, r.do(`POST /publish {"topic":"a"}`, readOnly), http.StatusForbidden, "read-only")
	for _, test := range []struct {
		name         string
		access       admin.Access
		headers      []string
		read, change int
		phrase       string
	}{
		{"loopback is open", local, nil, 200, 200, ""},
		{"localhost through a tunnel", local, []string{"Host: LocalHost:9000"}, 200, 200, ""},
		{"IPv6 loopback", local, []string{"Host: [::1]:8161"}, 200, 200, ""},
		{"the configured name", local, []string{"Host: gateway.test:8161"}, 200, 200, ""},
		{"its own page", local, []string{"Origin: http://127.0.0.1:8161", "Sec-Fetch-Site: same-origin"}, 200, 200, ""},
		{"the address bar", local, []string{"Sec-Fetch-Site: none"}, 200, 200, ""},
		{"a rebound name", local, []string{"Host: other.test:8161", "Origin: http://other.test:8161"}, 403, 403, "Host"},
		{"a name that starts like loopback", local, []string{"Host: 127.0.0.1.other.test"}, 403, 403, "Host"},
		{"another site", local, []string{"Origin: http://other.test"}, 403, 403, "Origin"},
		{"another local port", local, []string{"Origin: http://127.0.0.1:3000"}, 403, 403, "Origin"},
		{"a sandboxed page", local, []string{"Origin: null"}, 403, 403, "Origin"},
		{"an image on another site", local, []string{"Sec-Fetch-Site: cross-site"}, 403, 403, "another origin"},
		{"an image on another port", local, []string{"Sec-Fetch-Site: same-site"}, 403, 403, "another origin"},
		{"loopback needs a token that is set", localTokens, nil, 401, 401, "Bearer"},
		{"loopback with its token", localTokens, []string{full}, 200, 200, ""},
		{"a token does not excuse a page", localTokens, []string{full, "Origin: http://other.test"}, 403, 403, "Origin"},
		{"off loopback with none set", admin.Access{}, nil, 403, 403, "set admin.token"},
		{"off loopback no token fits none", admin.Access{}, []string{full}, 403, 403, "set admin.token"},
		{"off loopback under any name", tokens, []string{full, "Host: gateway.test"}, 200, 200, ""},
		{"any case of the scheme", tokens, []string{"Authorization: bearer full-secret"}, 200, 200, ""},
		{"another scheme", tokens, []string{"Authorization: Basic full-secret"}, 401, 401, "Bearer"},
		{"part of the token", tokens, []string{"Authorization: Bearer full-secre"}, 401, 401, "wrong"},
		{"an empty token is not the unset one", admin.Access{Token: "full-secret"}, []string{"Authorization: Bearer "}, 401, 401, "Bearer"},
		{"read token", tokens, []string{readOnly}, 200, 403, "read-only"},
		{"a read token alone", admin.Access{Loopback: true, ReadToken: "read-secret"}, []string{readOnly}, 200, 403, "admin.token"},
		{"a read token alone closes loopback", admin.Access{Loopback: true, ReadToken: "read-secret"}, nil, 401, 401, "Bearer"},
	} {
		t.Run(test.name, func(t *testing.T) {
			try := func(requests []string, status, logLines int) {
				for _, request := range requests {
					r := newRig()
					r.access, r.engine.Held = test.access, held("x")
					reply := r.do(request, test.headers...)
					if status != http.StatusOK {
						wantError(t, reply, status, test.phrase)
						logLines = 1
					}
					if reply.Code != status || (r.engine.Calls() != "") != (status == http.StatusOK) {
						t.Errorf("%s gives %d and calls %q", request, reply.Code, r.engine.Calls())
					}
					if strings.Count(r.log.String(), `"audit":true`) != logLines || strings.Contains(r.log.String()+reply.Body.String(), "-secre") {
						t.Errorf("%s answers %s and logs %s", request, reply.Body, &r.log)
					}
				}
			}
			try(reads, test.read, 0)
			try(changes, test.change, 1)
			r := newRig()
			r.access = test.access
			wantBody(t, r.do("GET /healthz", test.headers...), "ok")
			wantBody(t, r.do("GET /readyz", test.headers...), "ok")
		})
	}
}
