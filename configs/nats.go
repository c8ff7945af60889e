package configs

import (
	"errors"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"pontoon/configs/internal/schema"
)

const keyNATS = "store.nats"

// NATS names the servers that hold the journals, in place of the embedded one.
type NATS struct {
	// URLs each have a scheme, and may hold a login.
	URLs     []string `koanf:"urls" secret:"true" empty:"give a URL such as nats://127.0.0.1:4222"`
	Replicas int      `koanf:"replicas" default:"3" min:"1" max:"5"`
	// Credentials is the path of a creds file or of an NKey's seed, or else the text of one.
	Credentials string  `koanf:"credentials" secret:"true"`
	User        string  `koanf:"user" check:"text"`
	Password    string  `koanf:"password" secret:"true"`
	Token       string  `koanf:"token" secret:"true"`
	TLS         LinkTLS `koanf:"tls" empty:"add ca, or remove the key and write tls:// in the URLs to trust the system's authorities"`
}

// UsesNATS reports whether the store is on NATS servers, and so whether Store.NATS is set.
func (c *Config) UsesNATS() bool { return c.Store.NATS != nil }

// completeNATS leaves Store.NATS nil unless the file or a variable has set something in it.
func (c *Config) completeNATS(report *schema.Report) {
	written := firstWritten(report, keyNATS, rootSchema.Child("store").Child("nats"))
	if written == "" {
		c.Store.NATS = nil
		return
	}
	n := c.Store.NATS
	if !c.Store.Enabled {
		blame(report, written, "NATS holds the store, but store.enabled is false; enable it, or remove store.nats")
	} else if len(n.URLs) == 0 && !report.HasProblemAt(keyNATS) {
		blame(report, written, "needs store.nats.urls, as in [nats://127.0.0.1:4222]")
	}
	n.checkLogin(report, n.completeURLs(report))
	if key := keyNATS + ".tls"; n.TLS.Key != "" && n.TLS.Cert == "" && !report.Failed(key+".cert") {
		blame(report, key+".key", "needs cert, the file of its certificate")
	} else if _, written := report.Origin(key); written && n.TLS == (LinkTLS{}) && !report.HasProblemAt(key) {
		blame(report, key, "sets nothing; add ca, or remove the key and write tls:// in the URLs to trust the system's authorities")
	}
}

// firstWritten returns a section's key or, since a variable sets no section, that of something in it.
func firstWritten(report *schema.Report, key string, field *schema.Field) string {
	if _, written := report.Origin(key); written {
		return key
	}
	for _, child := range field.Fields {
		if found := firstWritten(report, key+"."+child.Key, child); found != "" {
			return found
		}
	}
	return ""
}

// completeURLs quotes none, since a URL may hold a password. Like NATS's own tools, it takes commas
// between them, and an address with no scheme.
func (n *NATS) completeURLs(report *schema.Report) (haveLogin bool) {
	if len(n.URLs) == 0 {
		return false
	}
	n.URLs = strings.Split(strings.Join(n.URLs, ","), ",")
	webSockets := 0
	for i, text := range n.URLs {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		parsed, err := parseNATSURL(text)
		if err != nil {
			blame(report, keyNATS+".urls", "URL %d %v", i+1, err)
			return haveLogin
		}
		n.URLs[i], haveLogin = parsed.String(), haveLogin || parsed.User != nil
		if strings.HasPrefix(parsed.Scheme, "ws") {
			webSockets++
		}
	}
	if webSockets > 0 && webSockets < len(n.URLs) {
		blame(report, keyNATS+".urls", "mixes WebSocket URLs with others; use one kind")
	}
	return haveLogin
}

func parseNATSURL(text string) (*url.URL, error) {
	const escape = "; write / ? # % and a comma in a password as %2F %3F %23 %25 and %2C"
	parsed, err := url.Parse(text)
	switch {
	case err != nil:
		return nil, errors.New("is not like nats://HOST:PORT or nats://USER:PASSWORD@HOST:PORT" + escape)
	case !slices.Contains([]string{"nats", "tls", "ws", "wss"}, parsed.Scheme):
		return nil, errors.New("does not start with nats://, tls://, ws:// or wss://")
	case parsed.Hostname() == "":
		return nil, errors.New("has no host")
	case parsed.RawQuery != "" || parsed.Fragment != "" || len(parsed.Path) > 1:
		return nil, errors.New("has something after its port" + escape)
	}
	if port, err := strconv.ParseUint(parsed.Port(), 10, 16); parsed.Port() != "" && (err != nil || port == 0) {
		return nil, errors.New("has a port that is not 1 to 65535")
	}
	parsed.Path = ""
	return parsed, nil
}

// checkLogin refuses a second login, which the server would ignore.
func (n *NATS) checkLogin(report *schema.Report, inURL bool) {
	first := ""
	if inURL {
		first = "a URL"
	}
	for _, login := range [][2]string{{"credentials", n.Credentials}, {"user", n.User}, {"token", n.Token}} {
		if login[1] != "" && first != "" {
			blame(report, keyNATS+"."+login[0], "is a second login, since %s has one; keep one of them", first)
		} else if login[1] != "" {
			first = login[0]
		}
	}
	if n.Password != "" && n.User == "" && !report.Failed(keyNATS+".user") {
		blame(report, keyNATS+".password", "needs user")
	}
}
