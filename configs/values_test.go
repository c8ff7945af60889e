package configs

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestSizes(t *testing.T) {
	for text, want := range map[string]Size{
		"4096": 4096, `"4096"`: 4096, "1_000": 1000, "010": 10, "12 B": 12, "64KiB": 65536, "64kib": 65536,
		"1 MB": 1000000, "1\u00a0MB": 1000000, "512Mi": 512 << 20, "2G": 2000000000, "1.5GiB": 3 << 29, "1EiB": 1 << 60,
	} {
		t.Run(text, func(t *testing.T) {
			wantEqual(t, mustLoad(t, "store:\n  cache: "+text, Source{}).Store.Cache, want)
		})
	}
}

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0s": 0, "500ms": 500 * time.Millisecond, "1.5s": 1500 * time.Millisecond, "30 s": 30 * time.Second,
		"1h30m": 90 * time.Minute, "7d": 168 * time.Hour, "1d12h": 36 * time.Hour, "1d 12h": 36 * time.Hour, "0.5d": 12 * time.Hour,
	} {
		t.Run(text, func(t *testing.T) {
			wantEqual(t, mustLoad(t, "limits:\n  drain_timeout: "+text, Source{}).Limits.DrainTimeout, want)
		})
	}
}

func TestWordsTakeAnyCaseAndOtherSpellings(t *testing.T) {
	config := mustLoad(t, `
log: {level: WARNING, format: Console}
store: {enabled: No, max_size: AUTO}
limits: {max_memory: 1MiB, max_headers: "1_0"}
auth: {anonymous: YES}
listeners: [{protocol: STOMP, dialect: ActiveMQ, anonymous: LoopBack}]
`, Source{})
	wantEqual(t, config.Log, Log{Level: "warn", Format: "text"})
	wantEqual(t, config.Store, Store{Dir: "./data", Cache: 64 << 20})
	wantEqual(t, config.Limits.MaxMemory, 1<<20)
	wantEqual(t, config.Limits.MaxHeaders, 10)
	l := config.Listeners[0]
	wantEqual(t, []string{config.Auth.Anonymous, l.Protocol, l.Dialect, l.Anonymous}, []string{"true", "stomp", "activemq", "loopback"})
}

func TestTextIsKeptAsWritten(t *testing.T) {
	for _, text := range []string{"1.10", "010", "0x1F", "No", "2024-01-02", "Ünïcode", "a#b", `C:\data`} {
		t.Run(text, func(t *testing.T) {
			wantEqual(t, mustLoad(t, "store:\n  dir: "+text, Source{}).Store.Dir, text)
		})
	}
}

func TestBadValuesAreExplained(t *testing.T) {
	for _, test := range []struct{ section, key, value, want string }{
		{"store", "cache", "1,5 MB", `"1,5 MB" is not a size…`},
		{"store", "cache", "1.5", `"1.5" is not a size…`},
		{"store", "cache", "auto", `"auto" is not a size…`},
		{"store", "cache", "-1", `"-1" is negative; the least is 1 B`},
		{"store", "cache", "9EiB", `"9EiB" is too large; the most is 1EiB`},
		{"store", "cache", "99999999999999999999999", "…is too large; the most is 1EiB"},
		{"store", "max_size", "0", `"0" is too small; the least is 1MiB, or auto`},
		{"store", "enabled", "maybe", `"maybe" is not true or false`},
		{"store", "dir", `""`, `"" is empty`},
		{"store", "dir", "", "has no value; give one or remove the key"},
		{"store", "dir", "[a]", "must be a single value, not a list"},
		{"store", "dir", "“data”", "…typographic quotes…"},
		{"store", "dir", "!env DIR", "the YAML tag !env is not supported"},
		{"store", "dir", "${env:DIR}", "quote a value that holds ${...}…"},
		{"store", "dir", `"${DIR}"`, "…has an unknown reference…"},
		{"store", "dir", `"${env:DIR"`, "…has a ${ without its }"},
		{"store", "dir", `"${env:DIR}"`, "…needs the environment variable DIR, which is not set"},
		{"store", "dir", `"${file:absent}"`, "…needs the file absent, which cannot be read…"},
		{"store", "dir", `"${file:.}"`, "…needs ., which is not a regular file"},
		{"limits", "max_memory", "1MB", `"1MB" is too small; the least is 1MiB, or auto`},
		{"limits", "drain_timeout", "20", `"20" has no unit…`},
		{"limits", "drain_timeout", "0", `"0" has no unit…`},
		{"limits", "drain_timeout", "1h30", `"1h30" is not a duration…`},
		{"limits", "drain_timeout", "1M", `"1M" is not a duration…`},
		{"limits", "drain_timeout", "-1s", `"-1s" is negative; the least is 0s`},
		{"limits", "drain_timeout", "200000d", "…is too large; the most is 36500d"},
		{"limits", "drain_timeout", "100000d100000d100000d", "…is too large; the most is 36500d"},
		{"limits", "connect_timeout", "0s", `"0s" is too small; the least is 1ms`},
		{"limits", "max_sessions", "1,000", `"1,000" is not a whole number…`},
		{"limits", "max_sessions", "1.000", `"1.000" is not a whole number…`},
		{"limits", "max_sessions", "asparent", `"asparent" is not a whole number…`},
		{"limits", "max_sessions", "0", `"0" is too small; the least is 1`},
		{"limits", "max_sessions", "18446744073709551617", "…is too large; the most is 2147483647"},
		{"log", "level", "debgu", `"debgu" is not trace, debug, info, warn or error; did you mean debug?`},
		{"log", "level", "ｉｎｆｏ", "…; it holds characters that are not ASCII"},
		{"admin", "address", "8161", `"8161" is not host:port…`},
		{"admin", "address", "http://localhost:8161", "…is a URL…"},
		{"admin", "address", "localhost:65536", "…needs a port from 0 to 65535"},
		{"admin", "address", "127.0.0.256:80", "…neither an IP address nor a name"},
	} {
		t.Run(test.key+" "+test.value, func(t *testing.T) {
			_, err := loadText(t, test.section+":\n  "+test.key+": "+test.value+"\n", Source{})
			wantProblems(t, err, "p.yaml:2: "+test.section+"."+test.key+": "+test.want)
		})
	}
}

func TestReferencesAreExpandedOnce(t *testing.T) {
	secret := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secret, []byte("\uFEFFfrom-file\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	source := Source{Environ: []string{"A=one", "B=${env:A}", "N=7"}}
	for name, test := range map[string]struct{ text, want string }{
		"variable":  {"${env:A}", "one"},
		"file":      {"${file:" + secret + "}", "from-file"},
		"in text":   {"/${env:A}/${env:N}/x", "/one/7/x"},
		"not twice": {"${env:B}", "${env:A}"},
		"escaped":   {"a$${env:A}$b", "a${env:A}$b"},
	} {
		t.Run(name, func(t *testing.T) {
			config := mustLoad(t, "store: {dir: '"+test.text+"', cache: '${env:N}KiB'}", source)
			wantEqual(t, config.Store, Store{Enabled: true, Dir: test.want, Cache: 7 << 10})
		})
	}
}

func TestABadReferencedValueIsNotShown(t *testing.T) {
	_, err := loadText(t, `log: {level: "${env:S}"}`, Source{Environ: []string{"S=hunter2"}})
	wantProblems(t, err, `p.yaml:1: log.level: "${env:S}" is not trace, debug, info, warn or error`)
}
