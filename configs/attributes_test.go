package configs

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "pontoon/internal/seeded"
)

var builtInAttributes = Attributes{
	MaxMessages: 100000, MaxBytes: 1 << 30, RedeliveryDelay: time.Second, BodyType: "automatic", PersistRetained: "persistent",
	PMsgDlv: "alldur", UseDLQ: true, MaxMessagesBehavior: "reject_new", RedeliveryLimit: 6, ExpirationPolicy: "discard",
	DedupWindow: 2 * time.Minute, NoSubscribers: "accept", AutoCreate: true, IdleExpiry: time.Hour,
	DefaultUnitOfOrder: "none", UnitOfWork: "pass_through", AttachSender: "supports", AcceptFromLinks: true,
	Forwarding: "replicated", LoadBalancing: "publisher",
}

func TestAttributesWithoutEntriesAreTheDefaults(t *testing.T) {
	wantEqual(t, new(Config).AttributesFor("a/b"), builtInAttributes)
	wantEqual(t, mustLoad(t, `topics: [{topic: "#", max_messages: asparent}]`, Source{}).AttributesFor("#"), builtInAttributes)
}

func TestTheDeepestEntryThatCoversTheWholeFilterWins(t *testing.T) {
	config := mustLoad(t, `
topics:
  - {topic: a/b/+, max_messages: 5}
  - {topic: a/+/c, max_messages: 4}
  - {topic: a/b, max_messages: 3}
  - {topic: a/#, max_messages: 2}
  - {topic: "#", max_messages: 1}
  - {topic: +/+/+/d, max_messages: 6}
  - {topic: /, max_messages: 7}
`, Source{})
	for name, want := range map[string]int{
		"z": 1, "ab": 1, "A": 1, "a": 2, "a/": 2, "a/x": 2, "a/b": 3, "a/x/c": 4, "a//c/y": 4, "a/b/c": 5, "a/b/c/d": 6,
		"/": 7, "//x": 7, "/x": 1, "$SYS/b/c/d": 1,
		"#": 1, "+/b": 1, "a/#": 2, "a/+": 2, "a/b/#": 3, "a/+/c/#": 4, "a/+/+": 2, "a/b/+": 5, "+/+/+/d": 6,
	} {
		if got := config.AttributesFor(name).MaxMessages; got != want {
			t.Errorf("%s: got entry %d, want %d", name, got, want)
		}
	}
}

func TestAnAttributeComesFromTheEntryElseItsTemplateElseTheParent(t *testing.T) {
	config := mustLoad(t, `
templates:
  - {name: t, max_messages: 20, max_bytes: 2KiB, body_type: bytes, persist_retained: asparent}
topics:
  - {topic: a, max_messages: 10, body_type: text, queue_qos0: yes, persist_retained: Always}
  - {topic: a/b, template: t, max_messages: 30, body_type: AsParent, redelivery_delay: 0s}
  - {topic: a/b/c, queue_qos0: no}
`, Source{})
	want := builtInAttributes
	want.MaxMessages, want.MaxBytes, want.RedeliveryDelay = 30, 2048, 0
	want.BodyType, want.QueueQoS0, want.PersistRetained = "text", true, "always"
	wantEqual(t, config.AttributesFor("a/b"), want)
	want.QueueQoS0 = false
	wantEqual(t, config.AttributesFor("a/b/c"), want)
}

func TestBadTopicEntriesAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		"topics: [{max_messages: 1}]":           "topics[0].topic: is required",
		"topics: [{topic: ''}]":                 `topics[0].topic: "" is empty`,
		"topics: [{topic: a/#/b}]":              `topics[0].topic: "a/#/b" is not a topic: …`,
		"topics: [{topic: $share/g/a}]":         "topics[0].topic: …names a shared subscription…",
		"topics: [{topic: $queue/a}]":           "topics[0].topic: …names a queue, not a topic",
		"topics: [{topic: a}, {topic: a/#}]":    `topics[1].topic: "a/#" covers the same topics as topics[0]…`,
		"topics: [{topic: a, body_type: txt}]":  `topics[0].body_type: "txt" is not automatic, text, bytes or asparent; did you mean text?`,
		"topics: [{topic: a, max_messages: 0}]": "topics[0].max_messages: …the least is 1",
		"templates: [{name: a}, {name: a}]":     `templates[1].name: "a" is also the name of templates[0]`,

		"{templates: [{name: critical}], topics: [{topic: a, template: critcal}]}": `topics[0].template: "critcal" is not the name of a template; did you mean critical?`,
		"{templates: [{max_messages: 1}], topics: [{topic: a, template: t}]}":      "templates[0].name: is required",
	} {
		t.Run(text, func(t *testing.T) {
			_, err := loadText(t, text, Source{})
			wantProblems(t, err, "p.yaml:1: "+want)
		})
	}
}

func TestDeliveryAttributesAreRead(t *testing.T) {
	config := mustLoad(t, `
topics:
  - {topic: a, pmsgdlv: ALL, npmsgdlv: AllAvail, usedlq: no, max_messages_behavior: discard_old, send_timeout: 2s,
     redelivery_limit: Unlimited, expiration_policy: redirect, dedup_window: 0s, no_subscribers: refuse,
     strict_order: yes, auto_create: no}
  - {topic: a/b, redelivery_limit: 0}
`, Source{})
	want := builtInAttributes
	want.PMsgDlv, want.NPMsgDlv, want.UseDLQ, want.MaxMessagesBehavior = "all", "allavail", false, "discard_old"
	want.SendTimeout, want.RedeliveryLimit, want.ExpirationPolicy, want.DedupWindow = 2*time.Second, Unlimited, "redirect", 0
	want.NoSubscribers, want.StrictOrder, want.AutoCreate = "refuse", true, false
	wantEqual(t, config.AttributesFor("a") == want, true)
	want.RedeliveryLimit = 0
	wantEqual(t, config.AttributesFor("a/b"), want)
}

func TestEveryAttributeTakesAsParent(t *testing.T) {
	text := "topics:\n  - {topic: '#', extract: {a: topic.1}, error_destination: /queue/e, usedlq: no}\nqueues:\n  - name: q\n"
	for _, field := range attributeSchema.Fields {
		text += "    " + field.Key + ": asparent\n"
	}
	config := mustLoad(t, text, Source{})
	want := config.AttributesFor("#")
	want.IdleExpiry = 0
	wantEqual(t, config.AttributesFor("$queue/q") == want, true)
}

func TestBadAttributesAreExplained(t *testing.T) {
	wantEachProblem(t, map[string]string{
		"topics: [{topic: a, redelivery_limit: -1}]":        `topics[0].redelivery_limit: "-1" is negative; the least is 0, or unlimited`,
		"topics: [{topic: a, redelivery_limit: never}]":     `topics[0].redelivery_limit: "never" is not a whole number…, or unlimited`,
		"topics: [{topic: a, npmsgdlv: ''}]":                `topics[0].npmsgdlv: "" is not all, alldur, allavail or asparent`,
		"topics: [{topic: a, no_subscribers: dead-letter}]": "topics[0].no_subscribers: …did you mean dead_letter?",
		"topics: [{topic: a, idle_expiry: 1h}]":             "topics[0].idle_expiry: concerns queues, not topics; write it on an entry of queues…",
	})
}

// namesUpTo returns every name over a, b and x with at most depth levels.
func namesUpTo(depth int) [][]string {
	names := [][]string{nil}
	for i := 0; len(names[i]) < depth; i++ {
		for _, level := range []string{"a", "b", "x"} {
			names = append(names, append(slices.Clone(names[i]), level))
		}
	}
	return names[1:]
}

func naiveMatch(filter, name []string) bool {
	switch {
	case len(filter) > 0 && filter[0] == "#":
		return true
	case len(filter) == 0 || len(name) == 0:
		return len(filter) == len(name)
	default:
		return (filter[0] == "+" || filter[0] == name[0]) && naiveMatch(filter[1:], name[1:])
	}
}

func TestAttributesAgreeWithTryingEveryName(t *testing.T) {
	names := namesUpTo(4)
	levels := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "+"}), 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		nodes := rapid.SliceOfDistinct(levels, func(node []string) string { return strings.Join(node, "/") }).Draw(t, "nodes")
		filter := levels.Draw(t, "filter")
		if len(filter) == 0 || rapid.Bool().Draw(t, "hash") {
			filter = append(slices.Clone(filter), "#")
		}
		var config Config
		want, wantRank := builtInAttributes.MaxMessages, ""
		for i, node := range nodes {
			entry := append(slices.Clone(node), "#")
			config.Topics = append(config.Topics, Topic{Topic: strings.Join(entry, "/"), Settings: map[string]any{"max_messages": i}})
			escapes := slices.ContainsFunc(names, func(name []string) bool { return naiveMatch(filter, name) && !naiveMatch(entry, name) })
			// In ASCII, + is below the letters.
			if rank := fmt.Sprint(len(node), node); !escapes && rank > wantRank {
				want, wantRank = i, rank
			}
		}
		config.rules = config.compileRules()
		if got := config.AttributesFor(strings.Join(filter, "/")).MaxMessages; got != want {
			t.Fatalf("got entry %d, want %d", got, want)
		}
	})
}

// pontoon.yaml sets every attribute, so this also shows that each has a type that apply handles.
func TestAttributesForAllocatesNothing(t *testing.T) {
	for _, name := range exampleFiles(t) {
		config, err := Load(Source{File: name})
		if err != nil {
			t.Fatal(err)
		}
		if n := testing.AllocsPerRun(100, func() {
			config.AttributesFor("plant/1/alarms/fire")
			config.AttributesFor("$queue/DLQ")
			config.CopyAttributes("shop/1/orders", "$queue/orders")
		}); n != 0 {
			t.Errorf("%s: %v allocations a call", name, n)
		}
	}
}

func BenchmarkAttributesFor(b *testing.B) {
	for _, entries := range []int{0, 10, 1000} {
		var config Config
		for i := range entries {
			config.Topics = append(config.Topics, Topic{Topic: fmt.Sprintf("plant/%d/+", i), Settings: map[string]any{"max_messages": i}})
		}
		config.rules = config.compileRules()
		b.Run(fmt.Sprint(entries, "-entries"), func(b *testing.B) {
			for b.Loop() {
				config.AttributesFor("plant/7/alarms/fire")
			}
		})
	}
}
