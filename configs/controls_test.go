package configs

import (
	"encoding/json"
	"testing"
	"time"
)

const controlled = `
quotas: [{name: shared, max_bytes: 1GiB}]
templates:
  - {name: held, paused: insertion, notes: of the template}
topics:
  - topic: a
    overrides: {persistent: true, priority: 0, ttl: 1h, delay: 5s}
    paused: Consumption
    sort: [{key: JMSPriority, order: descending}, {key: region}, {key: weight, type: double}]
    thresholds: {messages_high: 100, bytes_high: 1MiB, bytes_low: 0}
    quota: shared
    max_ttl: 1d
    notes: the plant
  - {topic: a/cleared, overrides: {}, paused: [], sort: [], thresholds: {}, quota: none, max_ttl: 0s}
  - {topic: a/same, template: held, overrides: asparent, paused: asparent, sort: AsParent, thresholds: asparent, quota: asparent}
  - {topic: a/whole, overrides: {ttl: 0s}, thresholds: {messages_high: 1}}
queues:
  - {name: jobs/#, template: held, sort: [{key: n, type: long}]}
policies:
  messaging:
    - {topic: "#", allow: [subscribe], max_ttl: 1m, sort: [], thresholds: {messages_high: 8}}
links:
  - {name: l, url: "mqtt://127.0.0.1:1", out: [{from: a}], thresholds: {bytes_high: 10}}
`

func TestControlsAreReadAndInheritedWhole(t *testing.T) {
	config := mustLoad(t, controlled, Source{})
	want := builtInAttributes
	want.Overrides = Overrides{Persistent: true, TTL: time.Hour, Delay: 5 * time.Second, HasPersistent: true, HasPriority: true, HasTTL: true, HasDelay: true}
	want.Sort = &Sorting{[]SortKey{{"JMSPriority", "int", true}, {"region", "string", false}, {"weight", "double", false}}}
	want.Thresholds = Thresholds{MessagesHigh: 100, MessagesLow: 50, BytesHigh: 1 << 20}
	want.Paused, want.Quota, want.MaxTTL = Consumption, "shared", 24*time.Hour
	wantEqual(t, config.AttributesFor("a/b"), want)
	wantEqual(t, config.AttributesFor("a/same") == config.AttributesFor("a/b"), true)
	wantEqual(t, config.AttributesFor("a/cleared"), builtInAttributes)
	wantEqual(t, config.AttributesFor("a").Notes, "the plant")
	want.Overrides, want.Thresholds = Overrides{HasTTL: true}, Thresholds{MessagesHigh: 1}
	wantEqual(t, config.AttributesFor("a/whole"), want)

	job := config.AttributesFor("$queue/jobs/1")
	wantEqual(t, []any{job.Paused, job.Sort.Keys, job.Notes}, []any{Insertion, []SortKey{{"n", "long", false}}, ""})
	wantEqual(t, config.Paused(), Insertion|Consumption)
	wantEqual(t, testing.AllocsPerRun(10, func() { config.AttributesFor("a"); config.CopyAttributes("a", "$queue/jobs/1") }), 0.0)

	policy := &config.Policies.Messaging[0]
	wantEqual(t, policy.MaxTTL, time.Minute)
	want.Sort, want.Thresholds = nil, Thresholds{MessagesHigh: 8, MessagesLow: 4}
	wantEqual(t, policy.Apply(config.AttributesFor("a/whole")), want)
	wantEqual(t, config.Links[0].Apply(want).Thresholds, Thresholds{BytesHigh: 10, BytesLow: 5})
}

func TestExplainedControlsCanBeWrittenBack(t *testing.T) {
	config := mustLoad(t, controlled, Source{})
	entry := map[string]any{"topic": "a"}
	for _, setting := range config.ExplainAttributes("a") {
		if setting.Source != defaultSource {
			entry[setting.Key] = setting.Value
		}
	}
	text, err := json.Marshal(map[string]any{"topics": []any{entry}, "quotas": []any{map[string]any{"name": "shared", "max_messages": 1}}})
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, mustLoad(t, string(text), Source{}).AttributesFor("a"), config.AttributesFor("a"))
}

func TestFailedMessagesAreNotJoinedOrHeldUpByInheritance(t *testing.T) {
	config := mustLoad(t, `
topics:
  - {topic: "#", unit_of_work: single_message, error_destination: /topic/failed, paused: production, overrides: {ttl: 1s}, max_ttl: 1s}
queues: [{name: q, error_destination: /queue/errors}]`, Source{})
	for name, want := range map[string]string{"a": singleMessage, "$queue/q": singleMessage, "failed": "pass_through", "$queue/errors": "pass_through", "$queue/DLQ": "pass_through"} {
		wantEqual(t, config.AttributesFor(name).UnitOfWork, want)
	}
	wantEqual(t, config.CopyAttributes("a", "$queue/errors").UnitOfWork, "pass_through")
	dead := config.AttributesFor("$queue/DLQ")
	wantEqual(t, []any{dead.Paused, dead.Overrides, dead.MaxTTL}, []any{Pauses(0), Overrides{}, time.Duration(0)})
}

func TestAnAliasStandsForItsEntry(t *testing.T) {
	config := mustLoad(t, `
topics: [{topic: plant/alarms, aliases: [old, /topic/older, /queue/alarms], error_destination: /queue/jms/Orders}]
queues: [{name: orders, aliases: [jms/Orders, $queue/o, /topic/orders], topics: [old, plant/alarms]}]
subscriptions: [{topic: $share/g/old}]
dead_letter: {rules: [{match: {topic: old}, action: forward, to: /queue/o}]}`, Source{})
	for name, want := range map[string]string{
		"old": "plant/alarms", "older": "plant/alarms", "$queue/alarms": "plant/alarms", "$share/old/old": "$share/old/plant/alarms",
		"$queue/jms/Orders": "$queue/orders", "$queue/o": "$queue/orders", "orders": "$queue/orders", "$share/g/orders": "$queue/orders",
		"old/below": "old/below", "jms/Orders": "jms/Orders", "$queue/old": "$queue/old", "$share/old": "$share/old", "$share/g/x": "$share/g/x",
	} {
		wantEqual(t, config.Resolve(name), want)
	}
	rule := config.DeadLetter.Rules[0]
	wantEqual(t, []any{config.AttributesFor("plant/alarms").ErrorDestination, config.Queues[0].Topics, config.Subscriptions[0].Topic, rule.Match.Topic, rule.To},
		[]any{"$queue/orders", []string{"plant/alarms"}, "$share/g/plant/alarms", "plant/alarms", "$queue/orders"})
}

func TestAControlThatCannotWorkIsOneProblem(t *testing.T) {
	on := func(keys string) string { return "topics: [{topic: a, " + keys + "}]" }
	const link = `links: [{name: l, url: "mqtt://127.0.0.1:1", `
	for text, want := range map[string]string{
		on("overrides: {priority: 10}"):                       "topics[0].overrides.priority: …the most is 9",
		on("overrides: {delay: 366d}"):                        "topics[0].overrides.delay: …too large…",
		on("overrides: {persisten: true}"):                    "…did you mean persistent?",
		on("overrides: true"):                                 "topics[0].overrides: must hold keys and values…",
		on("paused: consumtion"):                              "topics[0].paused: …did you mean consumption?",
		on("paused: {a: b}"):                                  "topics[0].paused: must be a single value…",
		on("sort: [{type: int}]"):                             "topics[0].sort[0].key: is required",
		on("sort: [{key: a, type: date}]"):                    "topics[0].sort[0].type: …",
		on("sort: [{key: JMSpriority}]"):                      "…is not one of the JMS headers that sort…",
		on("sort: [price]"):                                   "topics[0].sort[0]: must hold keys and values…",
		on("sort: [&k {key: a},*k,*k,*k,*k,*k,*k,*k,*k]"):     "topics[0].sort: has 9 keys; the most is 8",
		on("thresholds: {bytes_low: 1}"):                      "…bytes_low: has no effect without bytes_high…",
		on("thresholds: {messages_high: 1, messages_low: 2}"): "…messages_low: is over messages_high…",
		on("thresholds: {messages_high: x, messages_low: 2}"): "topics[0].thresholds.messages_high: …",

		on("quota: shard") + "\nquotas: [{name: shared, max_messages: 1}]": "topics[0].quota: …did you mean shared?",
		"quotas: [{name: a}]":                                        "quotas[0]: has no limit…",
		"quotas: [{name: a, max_bytes: x}]":                          "quotas[0].max_bytes: …",
		"quotas: [{name: none, max_bytes: 1}]":                       "…is a reserved word…",
		"quotas: [{name: a, max_bytes: 1}, {name: a, max_bytes: 1}]": "…is also the name of quotas[0]",

		on("unit_of_work: single_message") + "\nstore: {enabled: false}":  "…single_message needs the store…",
		on("overrides: {persistent: true}") + "\nstore: {enabled: false}": "topics[0].overrides.persistent: …needs the store…",
		on("unit_of_work: single_message, error_destination: /topic/a"):   "…is an error destination…",
		"queues: [{name: DLQ, unit_of_work: single_message}]":             "…is the dead-letter queue…",

		"templates: [{name: t, aliases: b}]":                                  "templates[0].aliases: unknown key here…",
		"queues: [{name: a/+, aliases: b}]":                                   "…an alias stands for one name…",
		"queues: [{name: a, aliases: DLQ}]":                                   "…is already the dead-letter queue",
		"queues: [{name: a, aliases: b}, {name: b}]":                          "…is already the name of queues[1]",
		"queues: [{name: a, aliases: b, error_destination: /queue/b}]":        "…is this queue itself…",
		"queues: [{name: a, aliases: /topic/b, topics: b}]":                   "queues[0].topics: …a topic is needed here",
		on("aliases: [b, /topic/b]"):                                          "…is already an alias of topics[0]",
		on("aliases: b/+"):                                                    "…holds a wildcard…",
		on("aliases: $SYS/b"):                                                 "…starts with $…",
		on("aliases: /temp-queue/b"):                                          "…is temporary…",
		on("aliases: b") + "\n" + link + "out: [{from: b}]}]":                 "links[0].out[0].from: is an alias of…",
		on("aliases: b") + "\n" + link + "in: [{from: x, to: b}]}]":           "links[0].in[0].to: is an alias of…",
		on("aliases: b") + "\npolicies: {messaging: [{topic: b, allow: []}]}": "policies.messaging[0].topic: is an alias of…",
	} {
		t.Run(text, func(t *testing.T) {
			_, err := loadText(t, text, Source{})
			wantProblems(t, err, "p.yaml:…"+want)
		})
	}
}
