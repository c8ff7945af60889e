package configs

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"pontoon/configs/internal/schema"
)

const manual = "../docs/configuration.md"

func exampleFiles(tb testing.TB) []string {
	tb.Helper()
	names, err := filepath.Glob("*.yaml")
	if err != nil || len(names) == 0 {
		tb.Fatalf("no example files: %v", err)
	}
	return names
}

func readText(tb testing.TB, name string) string {
	tb.Helper()
	data, err := os.ReadFile(filepath.Clean(name))
	if err != nil {
		tb.Fatal(err)
	}
	return string(data)
}

func leaves(field *schema.Field) []*schema.Field {
	if field.Fields == nil {
		return []*schema.Field{field}
	}
	var all []*schema.Field
	for _, child := range field.Fields {
		all = append(all, leaves(child)...)
	}
	return all
}

func TestExampleFilesLoad(t *testing.T) {
	for _, name := range exampleFiles(t) {
		if _, err := Load(Source{File: name}); err != nil {
			t.Error(err)
		}
	}
}

func TestExamplesInTheManualLoad(t *testing.T) {
	for _, block := range regexp.MustCompile("(?s)```yaml\r?\n(.*?)```").FindAllStringSubmatch(readText(t, manual), -1) {
		mustLoad(t, block[1], Source{})
	}
}

func TestTheFullExampleShowsTheDefaults(t *testing.T) {
	config := mustLoad(t, readText(t, "pontoon.yaml"), Source{})
	wantEqual(t, len(config.Templates[0].Settings), len(attributeSchema.Fields))
	wantEqual(t, config.AttributesFor("a"), defaultAttributes)
	config.Templates, config.Topics, config.rules = nil, nil, nil
	wantEqual(t, config, mustLoad(t, "", Source{}))
}

func TestTheFullExampleLoadsWithoutTheStore(t *testing.T) {
	mustLoad(t, readText(t, "pontoon.yaml"), Source{Environ: []string{"PONTOON_STORE__ENABLED=false"}})
}

func TestTheCommentedEntriesOfTheFullExampleLoad(t *testing.T) {
	text := regexp.MustCompile(`(?m)^ *\w+: \[\].*\n`).ReplaceAllString(readText(t, "pontoon.yaml"), "")
	head, tail, _ := strings.Cut(text, "\ndead_letter:")
	config := mustLoad(t, head+"\ndead_letter:"+regexp.MustCompile(`(?m)^( *)# `).ReplaceAllString(tail, "$1"), Source{})
	wantEqual(t, []int{len(config.DeadLetter.Rules), len(config.Queues), len(config.Subscriptions), len(config.Policies.Messaging)}, []int{2, 2, 3, 3})
}

func TestTheTwoExtremesSayWhatTheyClaim(t *testing.T) {
	const listener = "listeners: [{protocol: mqtt, address: '127.0.0.1:0'}]\n"
	stringent, lenient := readText(t, "most-stringent.yaml"), readText(t, "best-effort.yaml")
	a := mustLoad(t, stringent+listener, Source{}).AttributesFor("a/b")
	wantEqual(t, []any{a.PMsgDlv, a.NPMsgDlv, a.UseDLQ, a.StrictOrder, a.NoSubscribers, a.RedeliveryLimit},
		[]any{"all", "all", false, true, "refuse", Unlimited})
	config := mustLoad(t, lenient+listener, Source{})
	a = config.AttributesFor("a/b")
	wantEqual(t, []any{a.PMsgDlv, a.NPMsgDlv, a.MaxMessagesBehavior, config.DeadLetter.Enabled},
		[]any{"allavail", "allavail", "discard_old", false})
}

const everySection = `
listeners:
  - {name: devices, protocol: mqtt, on_permanent_refusal: dead_letter}
admin: {token: one, read_token: two}
templates:
  - {name: critical, pmsgdlv: all, usedlq: false}
topics:
  - topic: plant/+/alarms
    template: critical
    pmsgdlv: asparent
    npmsgdlv: asparent
    usedlq: asparent
    max_messages_behavior: reject_new
    send_timeout: 0s
    redelivery_limit: 6
    expiration_policy: discard
    dedup_window: 2m
    no_subscribers: accept
    strict_order: false
    auto_create: true
    extract: {temp: body.temp, line: topic.2}
    error_destination: /queue/alarm-errors
queues:
  - {name: orders, topics: [shop/+/orders]}
subscriptions:
  - {client_id: erp, name: alarms, topic: plant/+/alarms}
dead_letter:
  enabled: true
  queue: DLQ
  max_messages: 1000000
  max_per_source: 100000
  rules:
    - {match: {reason: full, topic: plant/#}, action: retry, attempts: 10, every: 30s}
    - {match: {reason: expired}, action: forward, to: /queue/late}
`

func TestAFileWithEverySectionLoads(t *testing.T) {
	config := mustLoad(t, everySection, Source{})
	want := builtInAttributes
	want.ErrorDestination = "$queue/alarm-errors"
	want.Extract = &Extraction{Fields: []ExtractedField{{"temp", "body.temp"}, {"line", "topic.2"}}}
	wantEqual(t, config.AttributesFor("plant/1/alarms"), want)
	wantEqual(t, config.Listeners[0].OnPermanentRefusal, "dead_letter")
	wantEqual(t, config.Queues, []Queue{{Name: "orders", Topics: []string{"shop/+/orders"}}})
}

func TestEveryKeyIsInTheFullExampleAndTheManual(t *testing.T) {
	example, text := readText(t, "pontoon.yaml"), readText(t, manual)
	for _, field := range leaves(rootSchema) {
		if !strings.Contains(example, " "+field.Key+": ") && !strings.Contains(example, "{"+field.Key+": ") {
			t.Errorf("pontoon.yaml lacks %s", field.Path)
		}
		cell := ""
		if field.Default != "" {
			cell = "`" + field.Default + "` |"
		}
		if !strings.Contains(text, "| `"+field.Key+"` | "+cell) && !strings.Contains(text, "| `"+field.Path+"` | "+cell) {
			t.Errorf("%s lacks a row for %s with its default %q", manual, field.Path, field.Default)
		}
	}
}
