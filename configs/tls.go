package configs

import (
	"errors"
	"path"
	"regexp"
	"slices"
	"strings"

	"pontoon/configs/internal/schema"
)

// TLS is a port's certificate, and whose certificates it trusts. Without Cert the port is plain.
type TLS struct {
	// Cert, Key, ClientCA and CRL are paths of files.
	Cert string `koanf:"cert" check:"text"`
	Key  string `koanf:"key" check:"text"`
	// ClientCA makes every client show a certificate, which on a listener is its login.
	ClientCA string `koanf:"client_ca" check:"text"`
	CRL      string `koanf:"crl" check:"text"`
	UserFrom string `koanf:"user_from" default:"common_name" enum:"common_name,san" alias:"cn=common_name"`
	// Groups are those of every client that logs in with a certificate.
	Groups *List[string] `koanf:"groups" check:"text"`
}

// checkTLS reports the keys of each port's TLS and WebSocket that do not go together.
func (c *Config) checkTLS(report *schema.Report) {
	for i := range c.Listeners {
		listener, key := &c.Listeners[i], entryKey("listeners", i)
		listener.TLS.check(report, key+".tls")
		for _, name := range []string{"user_from", "groups"} {
			listener.TLS.checkNeedsClientCA(report, key+".tls", name)
		}
		listener.checkOrigins(report, key)
	}
	c.Admin.TLS.check(report, "admin.tls")
	for _, key := range []string{"admin.tls.user_from", "admin.tls.groups"} {
		if _, written := report.Origin(key); written && !report.Failed(key) {
			blame(report, key, "applies only to listeners: the admin port has tokens, and no users")
		}
	}
}

func (t *TLS) check(report *schema.Report, key string) {
	switch {
	case report.Failed(key+".cert", key+".key"):
	case t.Cert != "" && t.Key == "":
		blame(report, key+".cert", "needs key, the file of its private key, which may be the same file")
	case t.Cert == "" && t.Key != "":
		blame(report, key+".key", "needs cert, the file of its certificate")
	case t.Cert == "" && t.ClientCA != "":
		blame(report, key+".client_ca", "needs cert and key: without them the port has no TLS")
	}
	if t.CRL != "" {
		t.checkNeedsClientCA(report, key, "crl")
	}
}

func (t *TLS) checkNeedsClientCA(report *schema.Report, key, name string) {
	if _, written := report.Origin(key + "." + name); written && t.ClientCA == "" && !report.Failed(key+"."+name, key+".client_ca") {
		blame(report, key+"."+name, "needs client_ca: without it clients show no certificate")
	}
}

func (l *Listener) checkOrigins(report *schema.Report, key string) {
	list := key + ".allowed_origins"
	if len(l.AllowedOrigins.Items()) > 0 && !l.WebSocket && !report.Failed(key+".websocket") {
		blame(report, list, "needs websocket: true")
	}
	for i, text := range l.AllowedOrigins.Items() {
		if _, ok := parseOrigin(text); !ok && !report.Failed(entryKey(list, i)) {
			at, _ := report.Origin(entryKey(list, i), list)
			report.Add(at, entryKey(list, i), errors.New(schema.Quote(text)+
				` is not an origin such as https://app.example.com, a host such as "*.example.com", or "*"`))
		}
	}
}

// webOrigin is an origin, or a pattern of them. An empty scheme or port is any.
type webOrigin struct{ scheme, host, port string }

var (
	originForm = regexp.MustCompile(`^(?:([a-z][a-z0-9+.-]*)://)?([a-z0-9_.*-]*|\[[0-9a-f:.]+\])(?::([0-9]{1,5}|\*))?/?$`)
	webPorts   = map[string]string{"http": "80", "https": "443"}
)

func parseOrigin(text string) (webOrigin, bool) {
	parts := originForm.FindStringSubmatch(strings.ToLower(text))
	if parts == nil || parts[2] == "" && parts[1] != "file" {
		return webOrigin{}, false
	}
	o := webOrigin{parts[1], strings.Trim(parts[2], "[]"), parts[3]}
	switch o.port {
	case "":
		o.port = webPorts[o.scheme]
	case "*":
		o.port = ""
	}
	return o, true
}

// AllowsOrigin reports whether an entry of AllowedOrigins matches the value of an Origin header.
func (l *Listener) AllowsOrigin(origin string) bool {
	page, valid := parseOrigin(origin)
	return slices.ContainsFunc(l.AllowedOrigins.Items(), func(entry string) bool {
		pattern, ok := parseOrigin(entry)
		sameHost, _ := path.Match(pattern.host, page.host) // its only special character is *
		return entry == "*" || valid && ok && sameHost &&
			(pattern.scheme == "" || pattern.scheme == page.scheme) && (pattern.port == "" || pattern.port == page.port)
	})
}
