package configs

import (
	"strings"
	"testing"

	"pontoon/internal/link/mapping"
)

func TestALinkLoadsAsTheManualWritesIt(t *testing.T) {
	config := mustLoad(t, `
links:
  - name: erp
    url: stomp://127.0.0.1:61613
    dialect: ActiveMQ
    password: "${env:ERP_PASSWORD}"
    max_messages: 3
    out:
      - {from: plant/+/orders, to: "/queue/orders.{1}"}
    in:
      - {from: /topic/commands.>, to: "commands/{1}"}
  - {name: cloud, url: [mqtt://a, "mqtts://b:8883"], version: 3.1.1, out: [{from: "up/#"}], in: [{from: "down/#"}]}
`, Source{Environ: []string{"ERP_PASSWORD=secret"}})
	erp, cloud := &config.Links[0], &config.Links[1]
	wantEqual(t, []any{erp.Naming(), erp.Password, erp.Apply(Attributes{}).MaxMessages, cloud.Naming(), cloud.Version}, []any{mapping.ActiveMQ, "secret", 3, mapping.MQTT, "3.1.1"})
}

func TestAFaultyLinkIsExplained(t *testing.T) {
	const stomp, amq, mqtt = "url: stomp://h, ", "url: stomp://h, dialect: activemq, ", "url: mqtt://h, "
	const rule = "out: [{from: a}]"
	for keys, want := range map[string]string{
		"url: 'http://u:secret@h', " + rule:                                                  ".url: the URL must be like…",
		"url: [stomp://h, mqtt://h], " + rule:                                                ".url: mixes STOMP and MQTT…",
		"url: stomp://h":                                                                     ": has no rule…",
		stomp + "version: 5, " + rule:                                                        ".version: is only for a link over MQTT",
		mqtt + "dialect: activemq, " + rule:                                                  ".dialect: is only for a link over STOMP",
		stomp + "tls: {ca: f}, " + rule:                                                      ".tls: has no effect…",
		stomp + "out: [{from: 'a/#/b'}]":                                                     `.out[0].from: "a/#/b" is not a filter…`,
		stomp + "out: [{from: /queue/+}]":                                                    `.out[0].from: "/queue/+" is a queue…`,
		stomp + "out: [{from: a/+, to: '/topic/{2}'}]":                                       `.out[0].to: "/topic/{2}" has {2}, and from has 1 wildcards…`,
		stomp + "out: [{from: a/+, to: /topic/+}]":                                           `.out[0].to: "/topic/+" holds a wildcard…`,
		stomp + "out: [{from: a, selector: 'a ='}]":                                          ".out[0].selector: …",
		stomp + "out: [{from: a}, {from: /topic/a}]":                                         ".out[1]: cannot be told from links[0].out[0]…",
		stomp + "out: [{from: /queue/q}, {from: /queue/q, to: x}]":                           ".out[1].from: is also the queue of…",
		amq + "out: [{from: a, to: orders}]":                                                 `.out[0].to: "orders" does not start with /topic/ or /queue/`,
		amq + "out: [{from: a, to: '/queue/a,b'}]":                                           `.out[0].to: "/queue/a,b" cannot be sent to…`,
		amq + "out: [{from: a, to: /queue/q}], in: [{from: /queue/>}]":                       ".in[0].from: takes from a queue that links[0].out[0] sends to…",
		mqtt + "in: [{from: a, selector: x = 1}]":                                            ".in[0].selector: would be ignored…",
		mqtt + "out: [{from: a, transformation: jms-map-json}]":                              ".out[0].transformation: is only for a link over STOMP",
		mqtt + "version: 3.1.1, out: [{from: '#'}], in: [{from: a/+}]":                       ".in[0].from: overlaps what links[0].out[0] sends…",
		mqtt + "version: 3.1.1, out: [{from: a/+, to: 'b/x{1}'}], in: [{from: b/x1, to: c}]": ".in[0].from: overlaps…",
	} {
		t.Run(keys, func(t *testing.T) {
			_, err := loadText(t, "links: [{name: l, "+keys+"}]", Source{})
			if wantProblems(t, err, "p.yaml:1: links[0]"+want); strings.Contains(err.Error(), "secret") {
				t.Error("the password shows")
			}
		})
	}
}
