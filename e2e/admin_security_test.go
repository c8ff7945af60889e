package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"pontoon/internal/certtest"
)

// adminAsk returns a status and a body, or 0 and the error. It uses TLS if it is given a configuration.
func adminAsk(t *testing.T, g *gateway, config *tls.Config, token, method, route string) (int, string) {
	t.Helper()
	scheme := "https://"
	if config == nil {
		scheme = "http://"
	}
	request, err := http.NewRequestWithContext(t.Context(), method, scheme+g.addresses["admin"]+"/api/v1"+route, nil)
	opsCheck(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	client := http.Client{Timeout: patience, Transport: &http.Transport{TLSClientConfig: config, ForceAttemptHTTP2: true, DisableKeepAlives: true}}
	response, err := client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body)
	mqttEqual(t, "the version of HTTP", response.ProtoMajor, 1)
	return response.StatusCode, string(body)
}

func TestAdminTokensAreReloadedAndAuditedButNeverShown(t *testing.T) {
	t.Parallel()
	hash := reloadHash(t, "hush-password")
	secrets := fmt.Sprintf(`
auth:
  users: [{name: a, password_hash: %q}]
  ldap: {url: "ldap://127.0.0.1:1", user_base: o=x, bind_dn: cn=a, bind_password: hush-ldap}
  oauth: {introspection_url: "http://127.0.0.1:1", client_id: a, client_secret: hush-oauth, audience: a}
log: {level: trace}
`, hash)
	g := startGateway(t, secrets+"admin: {token: hush-one, read_token: hush-read}")
	var replies string
	want := func(status int, token, method, route string) {
		t.Helper()
		got, body := adminAsk(t, g, nil, token, method, route)
		replies += body
		mqttEqual(t, body, got, status)
	}
	want(403, "hush-read", "POST", "/reload")
	g.logged(t, "refused an admin request", "audit:true", "token:admin.read_token", "request:POST /api/v1/reload")
	want(200, "hush-one", "POST", "/queues/DLQ/purge")
	if line := g.logged(t, "an operator made a change", "audit:true", "token:admin.token"); !strings.HasPrefix(line.text("remote"), "127.0.0.1:") {
		t.Errorf("the audit line is %v", line)
	}
	for _, broken := range []string{"admin: {token: *hush-two}", `admin: {token: "hush-two}`, "  ltpa: {keys_file: absent, password: hush-ltpa}"} {
		g.writeConfig(strings.Replace(secrets, "log:", broken+"\nlog:", 1))
		want(400, "hush-one", "POST", "/reload")
	}
	g.reload(secrets + "admin: {token: hush-two}")
	want(401, "hush-one", "GET", "/clients?token=hush-two")
	g.logged(t, "refused an admin request", "token:wrong")
	want(401, "hush-read", "GET", "/clients")
	want(200, "hush-two", "GET", "/clients")
	g.stop()
	if all := replies + g.output.String(); strings.Contains(all, "hush") || strings.Contains(all, hash) {
		t.Errorf("a secret is in the log or in %s", replies)
	}
}

func TestTheAdminPortRotatesItsCertificateAndRevokesCallers(t *testing.T) {
	t.Parallel()
	ca, renewed := certtest.NewCA(t, "ca"), certtest.NewCA(t, "renewed")
	server, ann, bob := ca.Server(), ca.Client("ann"), ca.Client("bob")
	pair, crl := certtest.File(t, server.PEM(), server.KeyPEM()), certtest.File(t, ca.CRL())
	g := startGateway(t, fmt.Sprintf("admin: {token: t, tls: {cert: %q, key: %[1]q, client_ca: %q, crl: %q}}", pair, ca.CertFile(), crl))
	want := func(status int, config *tls.Config, token string) {
		t.Helper()
		got, body := adminAsk(t, g, config, token, "GET", "/clients")
		mqttEqual(t, body, got, status)
	}
	for range 100 { // more than the port keeps, all stalled before their handshakes
		g.dial(t, "admin")
	}
	want(200, ca.ClientConfig(bob), "t")
	want(401, ca.ClientConfig(bob), "")
	g.logged(t, "refused an admin request", "common_name:bob")
	want(0, ca.ClientConfig(nil), "t")
	server = renewed.Server()
	certtest.Replace(t, pair, server.PEM(), server.KeyPEM())
	certtest.Replace(t, crl, ca.CRL(bob))
	g.reload(g.config)
	want(200, renewed.ClientConfig(ann), "t")
	want(0, renewed.ClientConfig(bob), "t")
	g.stop()
}

func TestExplainNamesThePoliciesThatDecideForASender(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `policies:
  connection: [{name: far, match: {address: 10.0.0.0/8}, allow_persistent: false}, {name: near}]
  messaging:
    - {name: apps, match: {protocol: stomp, listener: stomp, group: apps}, topic: "#", allow: [publish]}
    - {name: meters, match: {user: "${CommonName}"}, topic: "a/${CommonName}", allow: [publish]}
    - {name: own, topic: "a/${UserID}", allow: [publish]}
    - {name: devices, topic: "a/${ClientID}", allow: [publish, subscribe]}`)
	admin := g.admin(t)
	for sender, want := range map[string][]string{
		`"retain": false`:                    {"outcome:accepted", "policy:<nil>"},
		`"anonymous": true`:                  {"outcome:refused", "connection_policy:near"},
		`"user": "x"`:                        {"outcome:accepted", "policy:own", "connection_policy:near"},
		`"user": "y"`:                        {"outcome:refused"},
		`"client_id": "x"`:                   {"outcome:accepted", "policy:devices"},
		`"common_name": "x"`:                 {"policy:meters"},
		`"user": "x", "address": "10.1.1.1"`: {"outcome:refused", "connection_policy:far"},
		`"user": "y", "groups": ["apps"], "protocol": "STOMP"`: {"policy:apps"},
		`"user": "y", "groups": ["apps"], "listener": "stomp"`: {"policy:apps"},
	} {
		admin.post("/explain", `{"topic": "a/x", `+sender+"}").has(t, want...)
	}
	for _, sender := range []string{
		`"anonymous": true, "user": "x"`, `"groups": ["apps"]`, `"address": "x"`, `"protocol": "x"`, `"listener": "x"`, `"listener": "mqtt", "protocol": "stomp"`,
	} {
		status, _ := admin.try(http.MethodPost, "/explain", `{"topic": "a", `+sender+"}")
		mqttEqual(t, sender, status, http.StatusBadRequest)
	}
	run := func(args ...string) string {
		return opsRun(t, opsPontoon(append(args, "--admin", g.addresses["admin"])...), 0)
	}
	mqttResume(t, g, "x").subscribe("a/x", 1)
	all := run("explain", "a/x", "--user", "y", "--group", "apps", "--protocol", "stomp") + run("subs") + run("clients")
	for _, phrase := range []string{"connection_policy: near\npolicy: apps\n", " devices ", " near\n"} {
		if !strings.Contains(all, phrase) {
			t.Errorf("want %q in\n%s", phrase, all)
		}
	}
}

func TestCheckReadsTheFilesThatAConfigurationNames(t *testing.T) {
	t.Parallel()
	server := certtest.NewCA(t, "ca").Server()
	config := "listeners:\n  - protocol: mqtt\n    tls:\n      cert: %q\n      key: %q\n"
	opsRun(t, opsPontoon("check", opsFile(t, fmt.Sprintf(config, server.CertFile(), server.KeyFile()))), 0, "ok")
	file := opsFile(t, fmt.Sprintf(config, server.CertFile(), "absent")+"auth: {users_file: absent}")
	opsRun(t, opsPontoon("check", file), 1, file+":5: listeners[0].tls.key: ", file+":6: auth.users_file: ")
}
