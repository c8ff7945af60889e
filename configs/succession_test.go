package configs

import (
	"errors"
	"testing"
)

func succeed(t *testing.T, before, after string) (*Config, []string, error) {
	t.Helper()
	running := mustLoad(t, before, Source{})
	written, err := loadText(t, after, Source{})
	if err != nil {
		t.Fatal(err)
	}
	return written.Succeed(running, 32<<20)
}

func TestKeysThatNeedARestartKeepTheirValues(t *testing.T) {
	const stomp = ", {protocol: stomp}]"
	for after, key := range map[string]string{
		"store: {enabled: false}":         "store.enabled",
		"store: {dir: other}":             "store.dir",
		"store: {max_size: 1GiB}":         "store.max_size",
		"limits: {max_memory: 1GiB}":      "limits.max_memory",
		"log: {format: text}":             "log.format",
		"dead_letter: {enabled: false}":   "dead_letter.enabled",
		"dead_letter: {queue: morgue}":    "dead_letter.queue",
		"admin: {address: '127.0.0.1:1'}": "admin.address",
		"admin: {tls: {cert: c, key: k}}": "admin.tls",
		"listeners: [{protocol: mqtt}]":   "listeners[stomp]",

		"listeners: [{name: new, protocol: mqtt, address: '127.0.0.1:1'}, {protocol: mqtt}" + stomp: "listeners[new]",
		"listeners: [{protocol: mqtt, address: '127.0.0.1:1'}" + stomp:                              "listeners[mqtt].address",
		"listeners: [{name: mqtt, protocol: stomp, address: '127.0.0.1:1883'}" + stomp:              "listeners[mqtt].protocol",
		"listeners: [{protocol: mqtt, websocket: true, allowed_origins: '*'}" + stomp:               "listeners[mqtt].websocket",
		"listeners: [{protocol: mqtt, proxy_protocol: true}" + stomp:                                "listeners[mqtt].proxy_protocol",
		"listeners: [{protocol: mqtt, tls: {cert: c, key: k}}" + stomp:                              "listeners[mqtt].tls",
		"listeners: [{protocol: mqtt, max_message_size: 33MiB}" + stomp:                             "listeners[mqtt].max_message_size",
	} {
		t.Run(after, func(t *testing.T) {
			next, restart, err := succeed(t, "", after)
			if err != nil {
				t.Fatal(err)
			}
			wantEqual(t, restart, []string{key})
			next.written = nil
			wantEqual(t, next, mustLoad(t, "", Source{}))
		})
	}
}

func TestTheRestOfAFileAppliesBesideAKeyThatIsKept(t *testing.T) {
	next, _, _ := succeed(t, "", "dead_letter: {queue: morgue, max_messages: 7}\nlisteners: [{protocol: stomp}, {protocol: mqtt, max_message_size: 32MiB}]")
	wantEqual(t, next.AttributesFor("$queue/DLQ").MaxMessages, 7)
	wantEqual(t, next.AttributesFor("$queue/morgue"), defaultAttributes)
	wantEqual(t, next.Listeners[0].MaxMessageSize, Size(32<<20))
}

func TestAFileThatNeedsWhatOnlyARestartBringsIsRefused(t *testing.T) {
	_, _, err := succeed(t, "store: {enabled: false}", "queues: [{name: q}]")
	wantProblems(t, err, "p.yaml:1: queues: a queue needs the store…", "that is so until a restart changes store.enabled")
}

func TestAnEmptiedTokenDoesNotOpenTheAdminPort(t *testing.T) {
	_, _, err := succeed(t, "admin: {token: secret}", "admin: {token: ''}")
	wantProblems(t, err, "p.yaml:1: admin.token: has become empty…")
	if _, _, err := succeed(t, "admin: {token: secret}", "{}"); err != nil {
		t.Errorf("with the key removed: %v", err)
	}
}

func TestAListenerThatWaitsForARestartIsNotOpened(t *testing.T) {
	const public = "listeners: [{name: a, protocol: mqtt, address: ':1', tls: {cert: c, key: k, client_ca: ca}}]"
	next, _, _ := succeed(t, public, "listeners: [{name: a, protocol: mqtt, anonymous: true, tls: {cert: c, key: k}}]")
	wantEqual(t, []string{next.Listeners[0].Anonymous, next.Listeners[0].TLS.ClientCA}, []string{"loopback", "ca"})
	next, _, _ = succeed(t, "auth: {anonymous: true}", "auth: {anonymous: false, users_file: u}\nlisteners: [{protocol: mqtt}]")
	wantEqual(t, next.Listeners[1].Anonymous, "false")
}

func TestFilesAreListedEvenIfTheConfigurationIsInvalid(t *testing.T) {
	_, _ = loadText(t, `oops: 1
listeners: [{protocol: mqtt, tls: {cert: a, key: a, client_ca: b, crl: c}}]
admin: {token: "${file:d}", tls: {cert: e, key: f}}
auth: {ldap: {ca: h}, oauth: {jwks_file: i, ca: j}, ltpa: {keys_file: k}}`, Source{})
	source := Source{File: "p.yaml", Environ: []string{"PONTOON_AUTH__USERS_FILE=g"}}
	wantEqual(t, source.Files(), []string{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k"})
}

func TestAProblemPointsAtItsKeyOrTheSectionAroundIt(t *testing.T) {
	config, _ := loadText(t, "admin:\n  tls:\n    cert: c\n    key: k", Source{})
	cause := errors.New("x")
	wantProblems(t, errors.Join(config.Problem("admin.tls.key", cause), config.Problem("admin.tls.crl", cause), config.Problem("auth", cause)),
		"p.yaml:4: admin.tls.key: x", "p.yaml:2: admin.tls.crl: x", "auth: x")
}
