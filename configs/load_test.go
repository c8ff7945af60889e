package configs

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"
)

// loadText loads text as the file p.yaml, in a directory of its own.
func loadText(t *testing.T, text string, source Source) (*Config, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	source.File = "p.yaml"
	if err := os.WriteFile(source.File, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(source)
}

func mustLoad(t *testing.T, text string, source Source) *Config {
	t.Helper()
	config, err := loadText(t, text, source)
	if err != nil {
		t.Fatal(err)
	}
	config.written = nil // so that configurations from different texts can be equal
	return config
}

// wantProblems checks that err has exactly these lines. A want may leave out text as "…".
func wantProblems(t *testing.T, err error, want ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error; want %q", want)
	}
	lines := strings.Split(err.Error(), "\n")
	if len(lines) != len(want) {
		t.Fatalf("got %d problems, want %d:\n%v", len(lines), len(want), err)
	}
	for i, line := range lines {
		if !matchesElided(line, want[i]) {
			t.Errorf("got  %s\nwant %s", line, want[i])
		}
	}
}

// wantEachProblem checks that each one-line file has just the problem given for it.
func wantEachProblem(t *testing.T, problems map[string]string) {
	t.Helper()
	for text, want := range problems {
		t.Run(text, func(t *testing.T) {
			_, err := loadText(t, text, Source{})
			wantProblems(t, err, "p.yaml:1: "+want)
		})
	}
}

func matchesElided(line, want string) bool {
	parts := strings.Split(want, "…")
	rest, ok := strings.CutPrefix(line, parts[0])
	for _, part := range parts[1:] {
		if ok {
			_, rest, ok = strings.Cut(rest, part)
		}
	}
	return ok && (rest == "" || strings.HasSuffix(want, "…"))
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestDefaults(t *testing.T) {
	config, err := Load(Source{})
	if err != nil {
		t.Fatal(err)
	}
	mqtt := Listener{
		Name: "mqtt", Protocol: "mqtt", Address: "127.0.0.1:1883", Anonymous: "loopback", TLS: TLS{UserFrom: "common_name"},
		MaxMessageSize: 16 << 20, MaxConnections: 100000, MaxDirectBytes: 8 << 20,
		ReceiveMaximum: 1024, TopicAliasMaximum: 64, OnPermanentRefusal: "close",
		Transport: "auto", Dialect: "standard", HeartbeatGrace: time.Second,
	}
	stomp := mqtt
	stomp.Name, stomp.Protocol, stomp.Address = "stomp", "stomp", "127.0.0.1:61613"
	config.queueRules, config.written = queueRules{}, nil
	wantEqual(t, *config, Config{
		Listeners: []Listener{mqtt, stomp},
		Cluster:   Cluster{Name: "pontoon", Node: config.Cluster.Node, Members: 1, Lease: 5 * time.Second},
		Admin:     Admin{Address: "127.0.0.1:8161", TLS: TLS{UserFrom: "common_name"}},
		Limits: Limits{
			MaxSessions: 1000000, MaxSessionExpiry: 14 * 24 * time.Hour, DrainTimeout: 20 * time.Second,
			ConnectTimeout: 10 * time.Second, MaxConnectSize: 256 << 10, MaxHeaders: 1000,
			MaxHeaderBytes: 256 << 10, MaxSubscriptions: 10000, MaxRetained: 5000000,
			MaxTransactions: 100, MaxTransactionMessages: 100000, MaxTransactionBytes: 256 << 20,
			MaxSelectorLength: 64 << 10, MaxSelectorDepth: 100, MaxQueues: 100000,
		},
		Log:   Log{Level: "info", Format: "auto"},
		Store: Store{Enabled: true, Dir: "./data", Cache: 64 << 20},
		Auth: Auth{
			Anonymous: "loopback", ClockSkew: 30 * time.Second, Timeout: 5 * time.Second,
			LDAP:  LDAP{UserFilter: "(uid={user})", GroupFilter: "(member={dn})", GroupAttribute: "cn"},
			OAuth: OAuth{UserClaim: "sub", GroupsClaim: "groups"},
		},

		DeadLetter: DeadLetter{Enabled: true, Queue: "DLQ", MaxMessages: 1000000, MaxBytes: 4 << 30, MaxPerSource: 100000},
	})
}

func TestLaterSourcesOverrideEarlierOnes(t *testing.T) {
	const file = "store: {dir: file, cache: 1MiB}\nauth: {anonymous: loopback}"
	environ := []string{"PONTOON_STORE__DIR=env", "PONTOON_AUTH__ANONYMOUS=Yes"}
	for name, test := range map[string]struct {
		source         Source
		dir, anonymous string
	}{
		"file":                     {Source{}, "file", "loopback"},
		"environment":              {Source{Environ: environ}, "env", "true"},
		"flags":                    {Source{Environ: []string{environ[0], "PONTOON_AUTH__ANONYMOUS=no"}, DataDir: "${flag}", AllowAnonymous: true}, "${flag}", "true"},
		"the last of a variable":   {Source{Environ: []string{environ[0], "PONTOON_STORE__DIR=a=b"}}, "a=b", "loopback"},
		"not an empty variable":    {Source{Environ: []string{"PONTOON_STORE__DIR="}}, "file", "loopback"},
		"not Kubernetes variables": {Source{Environ: []string{"PONTOON_PORT=tcp://x", "PONTOON_STORE_DIR=x", "A__B=1", "odd"}}, "file", "loopback"},
	} {
		t.Run(name, func(t *testing.T) {
			config := mustLoad(t, file, test.source)
			wantEqual(t, config.Store, Store{Enabled: true, Dir: test.dir, Cache: 1 << 20})
			wantEqual(t, config.Listeners[0].Anonymous, test.anonymous)
		})
	}
}

func TestVariablesReachNestedSections(t *testing.T) {
	config := mustLoad(t, "auth: {ldap: {url: 'ldap://127.0.0.1', user_base: o=x, bind_dn: cn=a}}", Source{Environ: []string{
		"PONTOON_AUTH__LDAP__BIND_PASSWORD=p", "PONTOON_AUTH__USERS_FILE=u", "PONTOON_ADMIN__TLS__CERT=c", "PONTOON_ADMIN__TLS__KEY=k",
	}})
	wantEqual(t, []string{config.Auth.LDAP.BindDN, config.Auth.LDAP.BindPassword, config.Auth.UsersFile, config.Admin.TLS.Cert, config.Admin.TLS.Key},
		[]string{"cn=a", "p", "u", "c", "k"})
	_, err := Load(Source{Environ: []string{"PONTOON_ADMIN__TLS__GROUPS=a,b"}})
	wantProblems(t, err, "PONTOON_ADMIN__TLS__GROUPS: admin.tls.groups: applies only to listeners…")
}

func TestLoadsShareNothing(t *testing.T) {
	t.Setenv("PONTOON_LOG__LEVEL", "error")
	mustLoad(t, "log: {level: debug}", Source{})
	wantEqual(t, mustLoad(t, "", Source{}).Log.Level, "info")
}

func TestBadVariablesAreNamed(t *testing.T) {
	for variable, want := range map[string]string{
		"PONTOON_STORE__DIRR=x":            "PONTOON_STORE__DIRR: store.dirr: unknown key; did you mean PONTOON_STORE__DIR?",
		"PONTOON_STOR__DIR=x":              "PONTOON_STOR__DIR: stor.dir: unknown key; did you mean PONTOON_STORE__DIR?",
		"PONTOON_LOG__ZZZ=":                "PONTOON_LOG__ZZZ: log.zzz: unknown key; the keys here are level and format",
		"PONTOON_LOG__LEVEL__X=x":          "PONTOON_LOG__LEVEL__X: log.level.x: unknown key; log.level has no keys below it",
		"PONTOON_STORE__NATS=x":            "PONTOON_STORE__NATS: store.nats: is a section; name one of its keys…",
		"PONTOON_LISTENERS__0__NAME=x":     "PONTOON_LISTENERS__0__NAME: listeners.0.name: listeners is a list…",
		"PONTOON_LIMITS__DRAIN_TIMEOUT=5":  `PONTOON_LIMITS__DRAIN_TIMEOUT: limits.drain_timeout: "5" has no unit…`,
		"PONTOON_ADMIN__ADDRESS=:1883":     `PONTOON_ADMIN__ADDRESS: admin.address: :1883 is already taken by the listener "mqtt"…`,
		"PONTOON_AUTH__ANONYMOUS=loopbak":  `PONTOON_AUTH__ANONYMOUS: auth.anonymous: …did you mean loopback?`,
		"PONTOON_STORE__DIR=${env:ABSENT}": `PONTOON_STORE__DIR: store.dir: …ABSENT, which is not set`,
	} {
		t.Run(variable, func(t *testing.T) {
			_, err := Load(Source{Environ: []string{variable}})
			wantProblems(t, err, want)
		})
	}
}

func TestEveryProblemIsListedInFileOrder(t *testing.T) {
	_, err := loadText(t, `topics:
  - {topic: a, template: nope, max_bytes: lots}
log:
  level: info
  level: debug
listeners:
  - protocol: mqtt
    address: 0.0.0.0:1883
  - mqtt
  - protocol: stmp
stor: {}
`, Source{Environ: []string{"PONTOON_LOG__FORMAT=xml", "PONTOON_A__B=1"}, Bind: "a b"})
	wantProblems(t, err,
		"p.yaml:2: topics[0].template: …",
		"p.yaml:2: topics[0].max_bytes: …",
		"p.yaml:5: log.level: repeated key; it is first on line 4",
		"p.yaml:8: listeners[0].address: nobody could use…",
		"p.yaml:9: listeners[1]: must hold keys and values…",
		`p.yaml:10: listeners[2].protocol: "stmp" is not mqtt or stomp; did you mean stomp?`,
		"p.yaml:11: stor: unknown key; did you mean store?",
		"--bind: …",
		"PONTOON_A__B: a.b: unknown key…",
		`PONTOON_LOG__FORMAT: log.format: "xml" is not auto, json or text`,
	)
}

func TestUnknownKeysAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		"store: {maxSize: 1GiB}":              "store.maxSize: unknown key; did you mean max_size?",
		"Log: {level: info}":                  "Log: unknown key; did you mean log?",
		"logging: {level: info}":              "logging: unknown key; did you mean log?",
		"log: {colour: on}":                   "log.colour: unknown key; the keys here are level and format",
		"level: info":                         "level: unknown key here; it belongs under log",
		"log: {store: {}}":                    "log.store: unknown key here; it belongs at the top level",
		"store.dir: x":                        "store.dir: unknown key; write dir on its own line, indented under store",
		`log: {"a\nb": 1}`:                    `log."a\nb": unknown key…`,
		"rules: []":                           "rules: unknown key…",
		"listener: [{protocol: mqtt}]":        "listener: unknown key here; did you mean listeners?…",
		"listeners: [{protocok: mqtt}]":       "listeners[0].protocok: unknown key; did you mean protocol?",
		"topics: [{topic: a, settings: {}}]":  "topics[0].settings: unknown key…",
		"topics: [{topic: a, forwardng: no}]": "topics[0].forwardng: unknown key; did you mean forwarding?",
	} {
		t.Run(text, func(t *testing.T) {
			_, err := loadText(t, text, Source{})
			wantProblems(t, err, "p.yaml:1: "+want)
		})
	}
}
