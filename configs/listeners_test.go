package configs

import (
	"errors"
	"testing"
	"time"
)

func addresses(config *Config) []string {
	var all []string
	for _, l := range config.Listeners {
		all = append(all, l.Name+" "+l.Address)
	}
	return append(all, "admin "+config.Admin.Address)
}

func TestBindIsTheHostOfDefaultAddresses(t *testing.T) {
	for bind, host := range map[string]string{
		"": "127.0.0.1", "0.0.0.0": "0.0.0.0", "::": "[::]", "[::1]": "[::1]", "localhost": "localhost", "gw-1.example": "gw-1.example",
	} {
		t.Run(bind, func(t *testing.T) {
			source := Source{Bind: bind, AllowAnonymous: true}
			wantEqual(t, addresses(mustLoad(t, "", source)), []string{"mqtt " + host + ":1883", "stomp " + host + ":61613", "admin " + host + ":8161"})
			const text = "listeners: [{protocol: stomp}, {protocol: mqtt, address: ':1'}]\nadmin: {address: 'localhost:2'}"
			wantEqual(t, addresses(mustLoad(t, text, source)), []string{"stomp " + host + ":61613", "mqtt :1", "admin localhost:2"})
		})
	}
}

func TestBindMustBeAHost(t *testing.T) {
	for _, bind := range []string{"0.0.0.0:1883", "[::1]:1", "1883", "300.0.0.1", "tcp://a", "a b", "[]", "*"} {
		_, err := Load(Source{Bind: bind})
		wantProblems(t, err, `--bind: "`+bind+`" is not a host…`)
	}
}

func TestUnnamedListenersGetUniqueNames(t *testing.T) {
	config := mustLoad(t, `
listeners:
  - {protocol: mqtt, address: "127.0.0.1:0"}
  - {protocol: mqtt, address: "127.0.0.1:0"}
  - {protocol: stomp, address: "127.0.0.1:0", name: mqtt-2}
  - {protocol: stomp, address: "127.0.0.1:0", name: ""}
admin: {address: "127.0.0.1:0"}
`, Source{})
	wantEqual(t, addresses(config), []string{"mqtt 127.0.0.1:0", "mqtt-3 127.0.0.1:0", "mqtt-2 127.0.0.1:0", "stomp 127.0.0.1:0", "admin 127.0.0.1:0"})
}

func TestListenersTakeTheEndsOfTheirRanges(t *testing.T) {
	l := mustLoad(t, `listeners:
  - {protocol: mqtt, max_message_size: 268435455, receive_maximum: 65535, max_keepalive: 65535s, topic_alias_maximum: 0}
`, Source{}).Listeners[0]
	wantEqual(t, []any{l.MaxMessageSize, l.ReceiveMaximum, l.MaxKeepalive, l.TopicAliasMaximum}, []any{Size(256<<20 - 1), 65535, 65535 * time.Second, 0})
}

func TestOnePortMayServeSeveralHosts(t *testing.T) {
	mustLoad(t, "listeners: [{protocol: mqtt}, {protocol: mqtt, address: '[::1]:1883'}, {protocol: mqtt, address: '127.0.0.2:1883'}]", Source{})
}

func TestBadListenersAreExplained(t *testing.T) {
	for listeners, want := range map[string]string{
		"":                "listeners: is empty…",
		"[]":              "listeners: is empty…",
		"[{name: alone}]": "listeners[0].protocol: is required: mqtt or stomp",

		"[{protocol: mqtt, name: a}, {protocol: stomp, name: a}]":           `listeners[1].name: "a" is also the name of listeners[0]`,
		"[{protocol: mqtt}, {protocol: mqtt}]":                              `listeners[1].address: 127.0.0.1:1883 is already taken by the listener "mqtt"…`,
		"[{protocol: mqtt}, {protocol: stomp, address: 'LocalHost:01883'}]": "listeners[1].address: …already taken…",
		"[{protocol: mqtt}, {protocol: stomp, address: '[::]:1883'}]":       "listeners[1].address: …already taken…",
		"[{protocol: stomp, address: ':1883'}, {protocol: mqtt}]":           "listeners[1].address: …already taken…",
		"[{protocol: mqtt, address: '0.0.0.0:8161'}]":                       "listeners[0].address: …already taken by the default admin.address…",
		"[{protocol: mqtt}, {protocol: mqtt, address: x}]":                  "listeners[1].address: …is not host:port…",
		"[{protocol: mqtt, dialect: standard}]":                             "listeners[0].dialect: applies only to protocol stomp, and this is mqtt",
		"[{max_keepalive: 0s, protocol: stomp}]":                            "listeners[0].max_keepalive: applies only to protocol mqtt, and this is stomp",
		"[{protocol: stomp, transport: guaranteed}]":                        "listeners[0].transport: guaranteed needs the store…",
		`[{protocol: stomp, server_name: "a\nb:c"}]`:                        `listeners[0].server_name: "a\nb:c" holds a control character`,
		"[{protocol: mqtt, max_message_size: 256MiB}]":                      "listeners[0].max_message_size: …the most is 268435455 B",
		"[{protocol: mqtt, max_keepalive: 1500ms}]":                         "listeners[0].max_keepalive: …is not a multiple of 1s",
		"[{protocol: mqtt, max_keepalive: 1d}]":                             "listeners[0].max_keepalive: …the most is 65535s",
		"[{protocol: mqtt, receive_maximum: 0}]":                            "listeners[0].receive_maximum: …the least is 1",
		"[{protocol: mqtt, topic_alias_maximum: 65536}]":                    "listeners[0].topic_alias_maximum: …the most is 65535",
	} {
		t.Run(listeners, func(t *testing.T) {
			_, err := loadText(t, "store: {enabled: false}\nlisteners: "+listeners, Source{AllowAnonymous: true})
			wantProblems(t, err, "p.yaml:2: "+want)
			if errors.Is(err, ErrNoLogin) {
				t.Error("the error is ErrNoLogin")
			}
		})
	}
}

func TestAnonymousClientsAreAdmittedOnLoopback(t *testing.T) {
	for host, loopback := range map[string]bool{
		"127.0.0.1": true, "127.1.2.3": true, "localhost": true, "[::1]": true, "[::ffff:127.0.0.1]": true,
		"": false, "0.0.0.0": false, "[::]": false, "192.0.2.1": false, "localhost.example": false,
	} {
		_, err := loadText(t, "listeners: [{protocol: mqtt, address: '"+host+":1'}]", Source{})
		if (err == nil) != loopback || errors.Is(err, ErrNoLogin) == loopback {
			t.Errorf("host %q: %v", host, err)
		}
	}
}

func TestALoginMakesAListenerUsable(t *testing.T) {
	const closed = "listeners: [{protocol: mqtt, address: ':1', anonymous: false"
	for text, usable := range map[string]bool{
		closed + "}]\nauth: {users_file: u}":                                   true,
		closed + ", tls: {cert: c, key: k, client_ca: a}}]":                    true,
		closed + ", tls: {cert: c, key: k}}]":                                  false,
		closed + "}]\nauth: {users: [{name: a, groups: g}]}":                   false,
		closed + "}, {protocol: stomp, tls: {cert: c, key: k, client_ca: a}}]": false,
	} {
		if _, err := loadText(t, text, Source{}); (err == nil) != usable || errors.Is(err, ErrNoLogin) == usable {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestAListenerThatNobodyCouldUseNamesTheWaysOut(t *testing.T) {
	const ways = ": nobody could use this listener…auth.users…tls.client_ca…bind it to loopback…--allow-anonymous or auth.anonymous: true"
	for name, test := range map[string]struct {
		text   string
		source Source
		want   []string
	}{
		"bind": {"", Source{Bind: "0.0.0.0"},
			[]string{"--bind: listeners[0].address" + ways, "--bind: listeners[1].address" + ways}},
		"address": {"listeners:\n  - protocol: mqtt\n    address: :1883", Source{},
			[]string{"p.yaml:3: listeners[0].address" + ways}},
		"auth": {"listeners: [{protocol: mqtt}, {protocol: stomp, anonymous: true}]\nauth: {anonymous: no}", Source{},
			[]string{"p.yaml:2: auth.anonymous" + ways}},
		"variable": {"listeners: [{protocol: mqtt}]", Source{Environ: []string{"PONTOON_AUTH__ANONYMOUS=false"}},
			[]string{"PONTOON_AUTH__ANONYMOUS: auth.anonymous" + ways}},
		"a listener overrides the flag": {"listeners: [{protocol: mqtt, anonymous: false}]", Source{AllowAnonymous: true},
			[]string{"p.yaml:1: listeners[0].anonymous" + ways + " and remove the listener's own anonymous…"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := loadText(t, test.text, test.source)
			wantProblems(t, err, test.want...)
			if !errors.Is(err, ErrNoLogin) {
				t.Error("the error is not ErrNoLogin")
			}
		})
	}
}
