package configs

import (
	"encoding/json"
	"slices"
	"testing"
)

const explained = `
templates:
  - {name: critical, pmsgdlv: all, redelivery_limit: unlimited}
topics:
  - {topic: "#", max_bytes: 1 MB, error_destination: /topic/failed, send_timeout: 1500ms}
  - {topic: plant/+/alarms, template: critical, usedlq: false, error_destination: $queue/e, extract: {line: topic.2}}
queues:
  - {name: orders, max_messages: 5}
  - {name: "#", template: critical}
`

func TestExplainSaysWhereEachAttributeComesFrom(t *testing.T) {
	config := mustLoad(t, explained, Source{})
	for name, settings := range map[string][]Setting{
		"plant/1/alarms": {
			{"pmsgdlv", "all", "topics: plant/+/alarms (template critical)"},
			{"redelivery_limit", "unlimited", "topics: plant/+/alarms (template critical)"},
			{"usedlq", false, "topics: plant/+/alarms"},
			{"error_destination", "/queue/e", "topics: plant/+/alarms"},
			{"extract", map[string]string{"line": "topic.2"}, "topics: plant/+/alarms"},
			{"send_timeout", "1.5s", "topics: #"},
			{"npmsgdlv", nil, "default"},
			{"dedup_window", "2m", "default"},
			{"idle_expiry", "1h", "default"},
		},
		"$queue/orders": {
			{"max_messages", 5, "queues: orders"},
			{"idle_expiry", "0s", "queues: orders"},
			{"pmsgdlv", "all", "queues: # (template critical)"},
			{"error_destination", "/topic/failed", "topics: #"},
		},
		"$queue/DLQ": {
			{"max_bytes", "4GiB", "dead_letter"},
			{"error_destination", "none", "default"},
			{"extract", map[string]string{}, "default"},
		},
	} {
		got := config.ExplainAttributes(name)
		for _, want := range settings {
			wantEqual(t, got[slices.IndexFunc(got, func(s Setting) bool { return s.Key == want.Key })], want)
		}
	}
}

func TestExplainedValuesCanBeWrittenBack(t *testing.T) {
	config := mustLoad(t, explained, Source{})
	for _, name := range []string{"a", "plant/1/alarms", "$queue/orders", "$queue/other", "$queue/DLQ"} {
		root := map[string]any{"topic": "#"}
		for _, setting := range config.ExplainAttributes(name) {
			if setting.Value != nil {
				root[setting.Key] = setting.Value
			}
		}
		text, err := json.Marshal(map[string]any{"topics": []any{root}})
		if err != nil {
			t.Fatal(err)
		}
		wantEqual(t, mustLoad(t, string(text), Source{}).AttributesFor("a"), config.AttributesFor(name))
	}
}
