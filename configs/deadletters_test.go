package configs

import (
	"testing"
	"time"
)

func TestDeadLetterRulesAreRead(t *testing.T) {
	config := mustLoad(t, `
dead_letter:
  rules:
    - {match: {reason: Redelivery-Limit, topic: a/#, subscription: s}, action: Retry, attempts: 3, every: 10ms}
    - {match: {topic: /queue/jobs/+}, action: forward, to: /topic/late, every: 1s}
    - {match: {topic: $queue/q}, action: forward, to: /queue/late}
    - {action: discard}
`, Source{Environ: []string{"PONTOON_DEAD_LETTER__MAX_AGE=1d"}})
	wantEqual(t, config.DeadLetter.MaxAge, 24*time.Hour)
	wantEqual(t, config.DeadLetter.Rules, []DeadLetterRule{
		{DeadLetterMatch{"redelivery-limit", "a/#", "s"}, "retry", 3, 10 * time.Millisecond, ""},
		{DeadLetterMatch{Topic: "$queue/jobs/+"}, "forward", 10, time.Second, "late"},
		{DeadLetterMatch{Topic: "$queue/q"}, "forward", 10, 30 * time.Second, "$queue/late"},
		{DeadLetterMatch{}, "discard", 10, 30 * time.Second, ""},
	})
}

func TestSettingsForAllQueuesCannotLoseDeadLetters(t *testing.T) {
	const forAll = `
topics:
  - {topic: "#", max_messages: 1, max_messages_behavior: discard_old, strict_order: true, extract: {a: topic.1}}
queues:
  - {name: "#", max_bytes: 1, error_destination: /queue/e, expiration_policy: redirect, idle_expiry: 1s, redelivery_limit: 2}
`
	const section = "dead_letter: {queue: dead, max_messages: 7}\n"
	want := builtInAttributes
	want.MaxMessages, want.MaxBytes, want.IdleExpiry, want.RedeliveryLimit = 7, 4<<30, 0, 2
	config := mustLoad(t, forAll+section, Source{})
	wantEqual(t, config.AttributesFor("$queue/dead"), want)
	wantEqual(t, config.CopyAttributes("a", "$queue/dead"), want)
	wantEqual(t, config.AttributesFor("$queue/DLQ"), config.AttributesFor("$queue/other"))

	own := "  - {name: dead, template: t, max_messages: 8}\ntemplates: [{name: t, max_messages_behavior: discard_old, idle_expiry: 1s}]\n"
	want.MaxMessages, want.MaxMessagesBehavior = 8, "discard_old"
	wantEqual(t, mustLoad(t, forAll+own+section, Source{}).AttributesFor("$queue/dead"), want)

	config = mustLoad(t, forAll+"dead_letter: {enabled: false}", Source{})
	wantEqual(t, config.AttributesFor("$queue/DLQ"), config.AttributesFor("$queue/other"))
}

func TestBadDeadLetterSettingsAreExplained(t *testing.T) {
	problems := map[string]string{
		"dead_letter: {queue: /queue/dead}": `dead_letter.queue: …write only the name, as in "dead"`,
		"dead_letter: {queue: a/+}":         "dead_letter.queue: …holds a wildcard; name one queue",
		"dead_letter: {queue: ''}":          `dead_letter.queue: "" is empty`,
		"dead_letter: false":                `dead_letter: must hold keys and values, as in "enabled: ..."…`,
	}
	for rule, want := range map[string]string{
		"{match: {}}":                                      "action: is required: retry, forward, discard or ignore",
		"{action: retyr, to: /queue/a}":                    "action: …did you mean retry?",
		"{action: forward}":                                "action: forward needs a destination…",
		"{action: forward, to: a}":                         `to: "a" is not a destination; write /queue/NAME or /topic/NAME`,
		"{action: forward, to: none}":                      `to: "none" is not a destination…`,
		"{action: forward, to: $queue/DLQ}":                "to: is the dead-letter queue itself…",
		"{action: retry, to: /queue/a}":                    "to: applies only to forward, and the action is retry; remove it",
		"{action: discard, attempts: 2}":                   "attempts: applies only to retry…",
		"{action: ignore, every: 1s}":                      "every: applies only to retry and forward…",
		"{action: retry, every: 1ms}":                      "every: …the least is 10ms",
		"{action: retry, reason: full}":                    "reason: unknown key here…belongs under dead_letter.rules.match",
		"{action: retry, match: {reason: no_subscribers}}": "match.reason: …did you mean no-subscribers?",
		"{action: retry, match: {topic: a/#/b}}":           "match.topic: …is not a topic…",
		"{action: retry, match: {topic: /queue/}}":         "match.topic: …has no name after its prefix",
		"{action: discard, match: {topic: ''}}":            "match.topic: …a topic cannot be empty",
		"{action: discard, match: {subscription: ''}}":     `match.subscription: "" is empty…`,
	} {
		problems["dead_letter: {rules: ["+rule+"]}"] = "dead_letter.rules[0]." + want
	}
	wantEachProblem(t, problems)
}
