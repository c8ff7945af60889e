package configs

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

// editor returns what an editor with the schema says about a file.
func editor(t *testing.T) func(text string) error {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	text, err := JSONSchema()
	must(err)
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(text))
	must(err)
	compiler := jsonschema.NewCompiler()
	must(compiler.AddResource("pontoon.schema.json", document))
	compiled, err := compiler.Compile("pontoon.schema.json")
	must(err)
	return func(text string) error {
		var value any
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			panic(fmt.Sprintf("%q: %v", text, err))
		}
		return compiled.Validate(value)
	}
}

func TestTheCommittedSchemaIsCurrent(t *testing.T) {
	if text, err := JSONSchema(); err != nil {
		t.Fatalf("descriptions.txt: %v", err)
	} else if string(text) != strings.ReplaceAll(readText(t, "pontoon.schema.json"), "\r\n", "\n") {
		t.Error("pontoon.schema.json is out of date; run make schema")
	}
}

func TestTheSchemaAcceptsEveryExample(t *testing.T) {
	judge := editor(t)
	texts := []string{everySection}
	for _, name := range exampleFiles(t) {
		texts = append(texts, readText(t, name))
	}
	for _, block := range regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllStringSubmatch(readText(t, manual), -1) {
		texts = append(texts, block[1])
	}
	for _, text := range texts {
		if err := judge(text); err != nil {
			t.Errorf("%v in\n%s", err, text)
		}
	}
}

func TestTheSchemaFindsTypicalMistakes(t *testing.T) {
	judge := editor(t)
	for text, place := range map[string]string{
		"listener: []":                                                 "'listener'",
		"listeners: [{protocol: mqtt, addr: x}]":                       "'addr'",
		"listeners: [{address: ':1'}]":                                 "missing property 'protocol'",
		"listeners: [{protocol: amqp}]":                                "/listeners/0/protocol",
		"listeners: [{protocol: MQTT, dialect: activemq}]":             "/listeners/0/dialect",
		"listeners: [{protocol: mqtt, receive_maximum: 70000}]":        "/listeners/0/receive_maximum",
		"listeners: [{protocol: mqtt, tls: }]":                         "/listeners/0/tls",
		"listeners: {protocol: mqtt}":                                  "/listeners",
		"limits: {drain_timeout: 20}":                                  "/limits/drain_timeout",
		"store: {dir: }":                                               "/store/dir",
		"topics:\n  - topic: #":                                        "/topics/0/topic",
		"topics: [{topic: a, sort: [{order: desc}]}]":                  "missing property 'key'",
		"policies: {messaging: [{topic: a, allow: [write]}]}":          "/policies/messaging/0/allow/0",
		"policies: {connection: [{match: {user: []}}]}":                "/policies/connection/0/match/user",
		"links: [{name: a, url: 'mqtt://a', extract: {a: body.a}}]":    "'extract'",
		"dead_letter: {rules: [{match: {reason: x}, action: ignore}]}": "/dead_letter/rules/0/match/reason",
	} {
		if _, err := loadText(t, text, Source{}); err == nil {
			t.Errorf("%q is no mistake", text)
		} else if err := judge(text); err == nil || !strings.Contains(err.Error(), place) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

// The loader is the oracle. No spelling here is out of range, which the schema cannot see in a text.
func TestTheSchemaAndTheLoaderAgreeOnSpellings(t *testing.T) {
	judge := editor(t)
	spellings := []string{"", "[]", "{}", "[a]", "true", "True", "yes", "OFF", "maybe", "2000000", "'2000000'", "2_000_000", "'+2000000'", "'2,000,000'", "-1", "1.5",
		"64MiB", "64 mb", "64\u00a0MB", "512Mi", "1.5GB", "2000000 B", "1.5B", "64 megs", "500ms", "7d", "1d 12h", "1.5 h", "5M", "5 minutes", "' 7d '",
		"auto", "AUTO", "unlimited", "asparent", "AsParent", "alldur", "ALLDUR", "all-dur", "warn", "Warning", "loopback", "Consumption", "[production, INSERTION]",
		"5", "3.1.1", "4", "full", "FULL"}
	for _, key := range []string{
		"store: {enabled: %s}", "limits: {max_memory: %s}", "limits: {drain_timeout: %s}", "limits: {max_sessions: %s}", "log: {level: %s}", "log: %s",
		"topics: [{topic: a, pmsgdlv: %s}]", "topics: [{topic: a, usedlq: %s}]", "topics: [{topic: a, max_message_size: %s}]", "topics: [{topic: a, redelivery_limit: %s}]",
		"topics: [{topic: a, paused: %s}]", "topics: [{topic: a, overrides: %s}]", "topics: [{topic: a, sort: %s}]", "topics: [{topic: a, extract: %s}]",
		"topics: [{topic: a, notes: %s}]", "links: [{name: a, url: 'mqtt://a', out: [{from: a}], version: %s}]",
		"dead_letter: {rules: [{action: ignore, match: {reason: %s}}]}",
	} {
		for _, spelling := range spellings {
			text := fmt.Sprintf(key, spelling)
			if _, loaded := loadText(t, text, Source{}); (loaded == nil) != (judge(text) == nil) {
				t.Errorf("%s: the loader says %v, and the schema %v", text, loaded, judge(text))
			}
		}
	}
	for _, text := range []string{"", "links: [{name: a, url: 'mqtt://a', out: [{from: a}], version: 5.0}]",
		`limits: {max_sessions: "${env:N}", drain_timeout: "${env:N}s"}`, "topics: [&a {topic: a, max_messages: 1}, {<<: *a, topic: b}]"} {
		mustLoad(t, text, Source{Environ: []string{"N=5"}})
		if err := judge(text); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
}
