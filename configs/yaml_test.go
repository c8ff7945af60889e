package configs

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode/utf16"

	"pontoon/configs/internal/schema"
)

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestFormsOfOneFileGiveOneResult(t *testing.T) {
	const plain = "# größe\nstore:\n  dir: größe\n"
	crlf := strings.ReplaceAll(plain, "\n", "\r\n")
	for name, text := range map[string]string{
		"byte-order mark":     "\uFEFF" + plain,
		"CRLF":                crlf,
		"CR":                  strings.ReplaceAll(plain, "\n", "\r"),
		"UTF-16LE":            inUTF16(binary.LittleEndian, "\uFEFF"+crlf),
		"UTF-16BE":            inUTF16(binary.BigEndian, "\uFEFF"+plain),
		"UTF-16 without mark": inUTF16(binary.LittleEndian, plain),
		"tab after the colon": "store:\n  dir:\tgröße\t\n",
		"JSON with tabs":      "{\n\t\"store\": {\"dir\": \"größe\"}\n}",
		"block scalar":        "store:\n  dir: |\n    größe\n",
		"empty documents":     "---\n---\n" + plain + "---\n# nothing\n",
		"null sections":       plain + "log:\nadmin: ~\nlimits: {}\ntopics:\n  # - topic: a\ntemplates: null\n",
	} {
		t.Run(name, func(t *testing.T) {
			wantEqual(t, mustLoad(t, text, Source{}), mustLoad(t, "", Source{DataDir: "größe"}))
		})
	}
}

func TestAFileWithNoKeysGivesTheDefaults(t *testing.T) {
	want, err := Load(Source{})
	if err != nil {
		t.Fatal(err)
	}
	want.written = nil
	for _, text := range []string{"", "\n", "# comment", "---\n", "{}", "\uFEFF"} {
		wantEqual(t, mustLoad(t, text, Source{}), want)
	}
}

func TestOwnKeysBeatMergedOnesAndEarlierMergesBeatLater(t *testing.T) {
	config := mustLoad(t, `
listeners:
  - &a {protocol: mqtt, address: "127.0.0.1:1", max_connections: &n 5}
  - &b {protocol: mqtt, address: "127.0.0.1:2", max_connections: 6, receive_maximum: *n}
  - &c {<<: [*a, *b, *c], address: "127.0.0.1:3"}
`, Source{})
	l := config.Listeners[2]
	wantEqual(t, []any{l.Address, l.MaxConnections, l.ReceiveMaximum}, []any{"127.0.0.1:3", 5, 5})
}

func TestMalformedFilesNameTheLineAndCause(t *testing.T) {
	for name, test := range map[string]struct{ text, want string }{
		"tab":                  {"log:\n\tlevel: info\n", "2: not valid YAML…indent with spaces, not tabs"},
		"tab in a block":       {"log:\n  level: info\n\tformat: json\n", "3: not valid YAML…indent with spaces, not tabs"},
		"uneven indentation":   {"store: {}\nlog:\n    level: info\n  format: json\nauth: {}\n", "4: not valid YAML…indentation…"},
		"open quote":           {"store: \"a\nlog:\n  level: info\n", "1: not valid YAML…quotes…"},
		"missing comma":        {"log: {\n  level: 'info'\n  format: json\n}\nauth: {}", "2: not valid YAML…"},
		"unknown anchor":       {"log:\n  level: *x\nauth: {}\n", "2: not valid YAML (unknown anchor…"},
		"equals sign":          {"log:\n  level: info\n  format = json\n", "3: not valid YAML…write key: value…"},
		"no-break space":       {"log:\n  level:\u00a0info\n  format: json\n", "2: not valid YAML…no-break space…"},
		"Markdown fence":       {"```yaml\nlog: {}\n```\n", "1: not valid YAML…Markdown fence…"},
		"bare IPv6":            {"admin:\n  address: [::1]:80\n", "2: not valid YAML…quote an IPv6 address…"},
		"Windows path":         {"store:\n  dir: \"C:\\data\"\n", "2: not valid YAML…single quotes…"},
		"bare reference":       {"log: {}\nstore: {dir: ${env:D}}\n", "2: not valid YAML…quote a value that holds ${...}…"},
		"bare hash in braces":  {"topics:\n  - {topic: #}\nlog: {}\n", `2: not valid YAML…quote it: "#"`},
		"bare hash":            {"topics:\n  - topic: #\n", `2: topics[0].topic: has no value…quote it: "#"`},
		"bare hash in a list":  {"queues:\n  - name: a\n    topics: [a, #]\nlog: {}\n", `3: not valid YAML…quote it: "#"`},
		"bare hash as an item": {"queues:\n  - name: a\n    topics:\n      - #\n", `4: queues[0].topics[0]: has no value…quote it: "#"`},
		"Latin-1":              {"log: {}\n# gr\xf6\xdfe\n", "2: this line is not UTF-8…"},
		"binary":               {"\x7fELF\x02\x01", "1: this line holds the control character U+007F…"},
		"lines of UTF-16":      {inUTF16(binary.LittleEndian, "\uFEFFlog:\r\n  x: 1\r\n"), "2: log.x: unknown key…"},
		"two documents":        {"log: {}\n---\nauth: {}\n", "3: a second YAML document starts here…"},
		"a list as root":       {"- a\n", "1: the file must hold keys and values…not a list"},
		"value as section":     {"log: debug\n", `1: log: must hold keys and values…not "debug"`},
		"section as list":      {"listeners:\n  protocol: mqtt\n", "1: listeners: must be a list…"},
		"empty entry":          {"topics:\n  -\n", "2: topics[0]: must hold keys and values…not nothing"},
		"list as key":          {"log:\n  [a]: 1\n", "2: log: a key must be a name, not a list"},
		"merge of a value":     {"log:\n  <<: 1\n", "2: log.<<: can merge only keys and values…"},
		"repeated section":     {"log: {}\nauth: {}\nlog: {}\n", "3: log: repeated key; it is first on line 1"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := loadText(t, test.text, Source{})
			wantProblems(t, err, "p.yaml:"+test.want)
		})
	}
}

func TestUnreadableFilesAreNamed(t *testing.T) {
	_, err := loadText(t, strings.Repeat("#", schema.MaxFileBytes+1), Source{})
	wantProblems(t, err, "p.yaml: is larger than 4MiB")
	_, err = Load(Source{File: "absent.yaml"})
	wantProblems(t, err, "absent.yaml: cannot be read: …")
	_, err = Load(Source{File: "."})
	wantProblems(t, err, ".: is a directory, not a file")
}

func TestAliasesCannotMultiplyWork(t *testing.T) {
	t.Run("merges of merges", func(t *testing.T) {
		text := "templates:\n  - &t0 {name: t0, max_messages: 7}\n"
		for i := 1; i < 64; i++ {
			text += fmt.Sprintf("  - &t%d {name: t%d, <<: [*t%d, *t%d]}\n", i, i, i-1, i-1)
		}
		wantEqual(t, mustLoad(t, text, Source{}).Templates[63].Settings, map[string]any{"max_messages": 7})
	})
	t.Run("a long value many times", func(t *testing.T) {
		text := "templates:\n  - &t {name: " + strings.Repeat("x", 1<<20) + "}\n" + strings.Repeat("  - *t\n", 10000)
		_, err := loadText(t, text, Source{})
		wantProblems(t, err, "p.yaml: its aliases and references expand to more than 64MiB")
	})
}

// FuzzLoad checks that no input panics, and that every problem says where it is.
func FuzzLoad(f *testing.F) {
	for _, name := range exampleFiles(f) {
		f.Add(readText(f, name), "LOG__LEVEL=debug", "::1")
	}
	for _, text := range []string{
		"", "&a {<<: *a}", "log: &a [*a]", "topics: &a [*a]", "a: b\n---\n- c", "topics:\n- topic: #", "\xff\xfel\x00:\x00",
		"store: {dir: \"${env:A}$${\", cache: 1.5 GB}", "listeners: [{protocol: mqtt, address: '[fe80::1%lo]:0'}]",
		"? [a]\n: !!binary x\n", "log:\u2028  level:\u2028", "limits: {drain_timeout: 1d12h}",
		everySection, "queues: [{name: a, topics: &a [*a], extract: &b {<<: *b, c: *b}}]", "admin: {token: *a}",
	} {
		f.Add(text, "STORE__=1", "")
	}
	path := filepath.Join(f.TempDir(), "p.yaml")
	located := regexp.MustCompile(`^(?:` + regexp.QuoteMeta(path) + `(?::[1-9]\d*)?|--bind|"?PONTOON_.*): \S`)
	f.Fuzz(func(t *testing.T, text, variable, bind string) {
		if strings.Contains(text+variable, "file:") {
			t.Skip("would read a file outside the test")
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		config, err := Load(Source{File: path, Environ: []string{"A=a", "PONTOON_" + variable}, Bind: bind})
		if err == nil {
			config.AttributesFor(variable)
			config.ExplainAttributes("$queue/" + variable)
			return
		}
		for line := range strings.SplitSeq(err.Error(), "\n") {
			if !located.MatchString(line) {
				t.Errorf("a problem has no place: %q", line)
			}
		}
	})
}
