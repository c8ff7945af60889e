package configs

import (
	"testing"
	"time"
)

func TestQueuesAreRead(t *testing.T) {
	config := mustLoad(t, `
queues:
  - {name: 1.10, topics: [a/+, "#", 010]}
  - {name: one, topics: a/#}
  - {name: spaced, topics: "a, b"}
  - {name: jobs/+, topics: [], persist_retained: always, queue_qos0: true, no_subscribers: refuse}
`, Source{})
	wantEqual(t, config.Queues[:3], []Queue{
		{Name: "1.10", Topics: []string{"a/+", "#", "010"}},
		{Name: "one", Topics: []string{"a/#"}},
		{Name: "spaced", Topics: []string{"a, b"}},
	})
	wantEqual(t, []bool{config.Queues[1].IsPattern(), config.Queues[3].IsPattern()}, []bool{false, true})
}

func TestAQueueTakesItsEntryElseItsTemplateElseThePatternsElseTheRoot(t *testing.T) {
	config := mustLoad(t, `
templates: [{name: t, max_messages: 2}]
topics:
  - {topic: "#", max_messages: 9}
  - {topic: $queue, max_messages: 99}
  - {topic: jobs, max_messages: 99}
queues:
  - {name: jobs/own, template: t, max_messages: 1}
  - {name: jobs/templated, template: t}
  - {name: jobs/parent, template: t, max_messages: asparent}
  - {name: jobs/+, max_messages: 3}
  - {name: jobs/+/#, max_messages: 4}
  - {name: +/x, max_messages: 5}
  - {name: jobs/#, max_messages: 6}
  - {name: "#", max_messages: 7}
`, Source{})
	for name, want := range map[string]int{
		"jobs/own": 1, "jobs/templated": 2, "jobs/parent": 3, "jobs/x": 3, "jobs/own/y": 4, "a/x": 5, "jobs": 6,
		"a/x/y": 7, "$own": 9, "$temp/1/queue/x": 9,
	} {
		if got := config.AttributesFor("$queue/" + name).MaxMessages; got != want {
			t.Errorf("%s: got entry %d, want %d", name, got, want)
		}
	}
	wantEqual(t, config.AttributesFor("jobs/own").MaxMessages, 99)
}

func TestADeclaredQueueStaysUnlessItSaysOtherwise(t *testing.T) {
	config := mustLoad(t, `
templates: [{name: t, idle_expiry: 3m}]
topics: [{topic: "#", idle_expiry: 1m}, {topic: a, template: t}]
queues:
  - {name: p/#, idle_expiry: 2m}
  - {name: p/declared}
  - {name: p/parent, idle_expiry: asparent}
  - {name: templated, template: t}
  - {name: own, idle_expiry: 4m}
  - {name: collects, template: t, topics: a, idle_expiry: 0s}
`, Source{})
	for name, minutes := range map[string]int{"x": 1, "p/x": 2, "p/declared": 0, "p/parent": 0, "templated": 3, "own": 4, "collects": 0} {
		if got := config.AttributesFor("$queue/" + name).IdleExpiry; got != time.Duration(minutes)*time.Minute {
			t.Errorf("%s: got %v, want %d minutes", name, got, minutes)
		}
	}
	wantEqual(t, config.AttributesFor("a").IdleExpiry, time.Minute)
}

func TestWhatAQueueSetsGovernsItsCopy(t *testing.T) {
	config := mustLoad(t, `
templates: [{name: t, redelivery_limit: 1}]
topics:
  - {topic: "#", pmsgdlv: allavail}
  - {topic: shop, pmsgdlv: all, usedlq: true, extract: {a: topic.1}}
queues:
  - {name: plain, topics: shop/#}
  - {name: q/orders, topics: shop/#, template: t, usedlq: false}
  - {name: q/+, send_timeout: 1s}
`, Source{})
	want := config.AttributesFor("shop/1")
	wantEqual(t, config.CopyAttributes("shop/1", "$queue/plain") == want, true)
	want.UseDLQ, want.RedeliveryLimit, want.SendTimeout = false, 1, time.Second
	wantEqual(t, config.CopyAttributes("shop/1", "$queue/q/orders"), want)
	wantEqual(t, testing.AllocsPerRun(10, func() {
		config.CopyAttributes("shop/1", "$queue/q/orders")
		config.AttributesFor("$queue/q/orders")
	}), 0)
}

func TestBadQueuesAreExplained(t *testing.T) {
	wantEachProblem(t, map[string]string{
		"queues: [{topics: a}]":                            "queues[0].name: is required",
		"queues: [{name: /queue/x}]":                       `queues[0].name: "/queue/x" has a prefix; write only the name, as in "x"`,
		"queues: [{name: $queue/x}]":                       `queues[0].name: …as in "x"`,
		"queues: [{name: $temp/x}]":                        "queues[0].name: …is temporary…",
		"queues: [{name: a#}]":                             "queues[0].name: …must each fill a whole level",
		"queues: [{name: a}, {name: a}]":                   `queues[1].name: "a" is also the name of queues[0]…`,
		"queues: [{name: a, template: t}]":                 `queues[0].template: "t" is not the name of a template`,
		"queues: [{name: a, topic: b}]":                    "queues[0].topic: unknown key here; did you mean topics?…",
		"queues: [{name: a/+, topics: b}]":                 `queues[0].topics: "a/+" is a pattern…`,
		"queues: [{name: a, topics: [/topic/b]}]":          "queues[0].topics[0]: …has a prefix; write only the topic, as in \"b\"",
		"queues: [{name: a, topics: [b, $queue/c]}]":       "queues[0].topics[1]: …names a queue, not a topic",
		"queues: [{name: a, topics: $share/g/c}]":          "queues[0].topics: …names a shared subscription…",
		"queues: [{name: a, topics: [b, b]}]":              "queues[0].topics[1]: repeats queues[0].topics[0]…",
		"queues: [{name: a, topics: ['']}]":                "queues[0].topics[0]: …a topic cannot be empty",
		"queues: [{name: a, topics: [[b]]}]":               "queues[0].topics[0]: must be a single value, not a list",
		"queues: [{name: a, topics: b c}]":                 `queues[0].topics: "b c" could be one value or several…`,
		"queues: [{name: a, topics: b, idle_expiry: 1h}]":  "queues[0].idle_expiry: a queue that collects from topics must stay…",
		"queues: [{name: DLQ, idle_expiry: 1h}]":           "queues[0].idle_expiry: the dead-letter queue always stays…",
		"queues: [{name: a, error_destination: /queue/a}]": "queues[0].error_destination: is this queue itself…",

		"{templates: [{name: t, idle_expiry: 1h}], queues: [{name: a, topics: b, template: t}]}": "queues[0].template: …add idle_expiry: 0s to this entry",
	})
}
