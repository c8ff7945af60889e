package configs

import "testing"

func TestSettingsThatNeedWhatIsOffAreRefused(t *testing.T) {
	for _, test := range []struct {
		text, key       string
		deadLetterQueue bool
	}{
		{"queues: [{name: a}, {name: b}]", "queues", false},
		{"subscriptions: [{client_id: c, topic: a}]", "subscriptions", false},
		{"topics: [{topic: a, error_destination: /topic/e}]", "topics[0].error_destination", false},
		{"dead_letter: {rules: [{action: ignore}]}", "dead_letter.rules", true},
		{"listeners: [{protocol: mqtt, on_permanent_refusal: dead_letter}]", "listeners[0].on_permanent_refusal", true},
		{"topics: [{topic: a, no_subscribers: dead_letter}]", "topics[0].no_subscribers", true},
		{"templates: [{name: t, no_subscribers: dead_letter}]\ntopics: [{topic: a, template: t}, {topic: b, template: t}]", "templates[0].no_subscribers", true},
	} {
		t.Run(test.key, func(t *testing.T) {
			mustLoad(t, test.text, Source{})
			_, err := loadText(t, test.text, Source{Environ: []string{"PONTOON_STORE__ENABLED=no"}})
			wantProblems(t, err, "p.yaml:1: "+test.key+": …needs the store, but store.enabled is false; enable it, or …")
			_, err = loadText(t, test.text, Source{Environ: []string{"PONTOON_DEAD_LETTER__ENABLED=no"}})
			if test.deadLetterQueue {
				wantProblems(t, err, "p.yaml:1: "+test.key+": …but dead_letter.enabled is false; enable it, or …")
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

func TestSettingsThatCanDoWithoutAreAccepted(t *testing.T) {
	const text = `
queues: []
templates:
  - {name: unused, no_subscribers: dead_letter, error_destination: /queue/e}
topics:
  - {topic: a, usedlq: true, expiration_policy: redirect, error_destination: none}
`
	mustLoad(t, text+"store: {enabled: false}\ndead_letter: {enabled: true}", Source{})
	mustLoad(t, text+"dead_letter: {enabled: false}", Source{})
}
