// Package dial reaches an MQTT or STOMP server over TCP, TLS or WebSocket. It yields a stream of
// bytes, and leaves both protocols to its callers. None of its errors holds a password.
package dial

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strings"
)

// Protocol is what is spoken on a connection.
type Protocol string

// The protocols.
const (
	MQTT  Protocol = "mqtt"
	STOMP Protocol = "stomp"
)

type scheme struct {
	protocol       Protocol
	tls, webSocket bool
	port           string
}

// schemes has the spellings of Paho, MQTT.js, Mosquitto and ActiveMQ.
var schemes = func() map[string]scheme {
	all := map[string]scheme{}
	for names, s := range map[string]scheme{
		"mqtt tcp mqtt+tcp":               {MQTT, false, false, "1883"},
		"mqtts ssl tls mqtt+ssl mqtt+tls": {MQTT, true, false, "8883"},
		"ws mqtt+ws":                      {MQTT, false, true, "80"},
		"wss mqtt+wss":                    {MQTT, true, true, "443"},
		"stomp stomp+tcp":                 {STOMP, false, false, "61613"},
		"stomp+ssl stomp+tls stomps":      {STOMP, true, false, "61614"},
		"stomp+ws":                        {STOMP, false, true, "80"},
		"stomp+wss":                       {STOMP, true, true, "443"},
	} {
		for name := range strings.FieldsSeq(names) {
			all[name] = s
		}
	}
	return all
}()

var (
	errURL = errors.New("the URL must be like mqtt://127.0.0.1:1883 or stomp://user:password@127.0.0.1:61613; " +
		"the other schemes are mqtts, ws, wss, stomp+ssl, stomp+ws and stomp+wss")
	errUnescaped = errors.New("the URL has an @ after its host; in a user name or a password, write / ? # @ as %2F %3F %23 %40")
)

// Target is where to connect, and as whom.
type Target struct {
	Protocol       Protocol
	TLS, WebSocket bool
	// Address is a host and a port.
	Address string
	// Resource is the path and query that a WebSocket asks for.
	Resource string
	// VirtualHost is for STOMP's host header. It is the URL's path, unless a WebSocket needs that.
	VirtualHost string
	// User is nil without a login.
	User *url.Userinfo
}

// Parse reads a URL, which may hold a user and a password. Its errors therefore do not quote it.
func Parse(text string) (Target, error) {
	_, rest, _ := strings.Cut(text, "://")
	if end := strings.IndexAny(rest, "/?#"); end >= 0 && strings.Contains(rest[end:], "@") {
		return Target{}, errUnescaped // else a part of the password would be taken for the host, and shown
	}
	u, err := url.Parse(text)
	if err != nil {
		return Target{}, errURL
	}
	s, known := schemes[u.Scheme]
	if !known || u.Hostname() == "" {
		return Target{}, errURL
	}
	t := Target{Protocol: s.protocol, TLS: s.tls, WebSocket: s.webSocket, VirtualHost: "/", User: u.User,
		Address: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), s.port))}
	if t.WebSocket {
		u.Path = cmp.Or(u.Path, "/"+string(t.Protocol))
		t.Resource = u.RequestURI()
	} else {
		t.VirtualHost = cmp.Or(strings.TrimPrefix(u.Path, "/"), "/")
	}
	return t, nil
}

// String is a URL that is fit for a log. It has no login, and no query, which may hold a token.
func (t Target) String() string {
	name := string(t.Protocol)
	switch {
	case t.WebSocket && t.TLS:
		name += "+wss"
	case t.WebSocket:
		name += "+ws"
	case t.TLS && t.Protocol == MQTT:
		name += "s"
	case t.TLS:
		name += "+ssl"
	}
	return name + "://" + t.Address
}
