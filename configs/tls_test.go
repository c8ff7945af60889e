package configs

import "testing"

func TestAllowedOriginsMatchSchemeHostAndPort(t *testing.T) {
	for _, test := range []struct {
		entry, origin string
		want          bool
	}{
		{"*", "null", true},
		{"null", "null", true},
		{"*.example.com", "null", false},
		{"file://", "file://", true},
		{"https://App.Example.com/", "https://app.example.com", true},
		{"https://app.example.com:443", "https://app.example.com", true},
		{"https://app.example.com", "https://app.example.com:8443", false},
		{"https://app.example.com:*", "https://app.example.com:8443", true},
		{"https://app.example.com", "http://app.example.com", false},
		{"app.example.com", "http://app.example.com:3000", true},
		{"app.example.com:3000", "http://app.example.com", false},
		{"*.example.com", "https://a.b.example.com", true},
		{"*.example.com", "https://badexample.com", false},
		{"*.example.com", "https://other.test/.example.com", false},
		{"http://[::1]:3000", "http://[::1]:3000", true},
	} {
		if got := (&Listener{AllowedOrigins: &List[string]{test.entry}}).AllowsOrigin(test.origin); got != test.want {
			t.Errorf("%+v gives %t", test, got)
		}
	}
}

func TestKeysOfTLSAndWebSocketMustGoTogether(t *testing.T) {
	listener := func(keys string) string { return "listeners: [{protocol: mqtt, " + keys + "}]" }
	wantEachProblem(t, map[string]string{
		listener("tls: {cert: c}"):                                       "listeners[0].tls.cert: needs key…",
		listener("tls: {key: k}"):                                        "listeners[0].tls.key: needs cert…",
		listener("tls: {client_ca: a}"):                                  "listeners[0].tls.client_ca: needs cert and key…",
		listener("tls: {cert: c, key: k, crl: r}"):                       "listeners[0].tls.crl: needs client_ca…",
		listener("tls: {cert: c, key: k, groups: [g]}"):                  "listeners[0].tls.groups: needs client_ca…",
		listener("tls: {cert: c, key: k, user_from: san}"):               "listeners[0].tls.user_from: needs client_ca…",
		listener("allowed_origins: [a.example]"):                         "listeners[0].allowed_origins: needs websocket: true",
		listener(`websocket: true, allowed_origins: ["https://a/path"]`): "listeners[0].allowed_origins[0]: …is not an origin…",
		"admin: {tls: {cert: c, key: k, client_ca: a, groups: [g]}}":     "admin.tls.groups: applies only to listeners…",
	})
}
