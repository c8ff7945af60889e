package configs

import "testing"

func TestTheThreeKindsOfSubscriptionAreRead(t *testing.T) {
	config := mustLoad(t, `
subscriptions:
  - {client_id: 007, name: a, topic: /plant/a, selector: "b IN ('x', 'y')"}
  - {client_id: 007, name: b, topic: /plant/a}
  - {client_id: 007, topic: /plant/a, qos: 2}
  - {client_id: 007, topic: b/#}
  - {topic: $share/g/a/+, selector: b > 1}
`, Source{})
	wantEqual(t, config.Subscriptions, []Subscription{
		{"007", "a", "/plant/a", "b IN ('x', 'y')", 1},
		{"007", "b", "/plant/a", "", 1},
		{"007", "", "/plant/a", "", 2},
		{"007", "", "b/#", "", 1},
		{"", "", "$share/g/a/+", "b > 1", 1},
	})
}

func TestBadSubscriptionsAreExplained(t *testing.T) {
	problems := map[string]string{
		"{limits: {max_selector_length: 4}, subscriptions: [{client_id: c, topic: a, selector: a = 1}]}":      "subscriptions[0].selector: …",
		"{limits: {max_selector_depth: 2}, subscriptions: [{client_id: c, topic: a, selector: (((a = 1)))}]}": "subscriptions[0].selector: …",
	}
	for entries, want := range map[string]string{
		"{client_id: c}":                            "[0].topic: is required",
		"{topic: a}":                                "[0]: needs client_id…",
		"{name: n, topic: a}":                       "[0]: needs client_id…",
		"{clientid: c, topic: a}":                   "[0].clientid: unknown key; did you mean client_id?",
		`{client_id: "a\nb", topic: a}`:             "[0].client_id: …holds a control character",
		"{client_id: c, name: '', topic: a}":        `[0].name: "" is empty…`,
		"{client_id: c, topic: $queue/a}":           "[0].topic: …names a queue…declare it under queues",
		"{client_id: c, topic: /queue/a}":           "[0].topic: …names a queue…",
		"{topic: $share/g}":                         "[0].topic: …is written $share/GROUP/FILTER",
		"{client_id: c, topic: $share/g/a}":         "[0].client_id: a shared group belongs to no one client…",
		"{name: n, topic: $share/g/a}":              "[0].name: a shared group belongs to no one client…",
		"{client_id: c, topic: a, qos: 0}":          "[0].qos: …the least is 1",
		"{client_id: c, name: n, topic: a, qos: 1}": "[0].qos: applies only to an MQTT session…",
		"{topic: $share/g/a, qos: 2}":               "[0].qos: applies only to an MQTT session…",
		"{client_id: c, topic: a, selector: a =}":   "[0].selector: …",
		"{topic: $share/g/a}, {topic: $share/g/a}":  "[1]: is the same subscription as subscriptions[0]…",

		"{client_id: c, topic: a}, {client_id: c, topic: a, qos: 2}":           "[1]: is the same subscription as subscriptions[0]…",
		"{client_id: c, name: n, topic: a}, {client_id: c, name: n, topic: b}": "[1]: is the same subscription as subscriptions[0]…",
	} {
		problems["subscriptions: ["+entries+"]"] = "subscriptions" + want
	}
	wantEachProblem(t, problems)
}
