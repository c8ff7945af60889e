package configs

import (
	"strings"
	"testing"
	"time"
)

func TestPoliciesKeepTheirVariablesAndLowerTheirWords(t *testing.T) {
	config := mustLoad(t, `
policies:
  connection:
    - {name: devices, match: {group: devices, client_id: "${UserID}"}, allow_durable: no, max_byte_rate: 1KiB}
  messaging:
    - name: devices
      match:
        common_name: Meter 1
        user: ${CommonName}
        protocol: [MQTT, Stomp]
        address: [10.0.0.0/8, "::1", "192.168.*"]
        listener: [mqtt, "x*"]
      topic: devices/${ClientID}/#
      allow: [Publish, SUBSCRIBE]
      max_messages: 5000
      max_ttl: 1m
    - {queue: "${env:SITE}.${GroupID}.*", allow: send}
    - {subscription: "#", match: {}, allow: []}
`, Source{Environ: []string{"SITE=north"}})
	wantEqual(t, config.Policies, Policies{
		Connection: []ConnectionPolicy{{Name: "devices", Match: Match{Group: []string{"devices"}, ClientID: []string{"${UserID}"}}, AllowPersistent: true, MaxByteRate: 1024}},
		Messaging: []MessagingPolicy{
			{
				Name: "devices", Topic: "devices/${ClientID}/#", Allow: []string{"publish", "subscribe"}, MaxTTL: time.Minute,
				Settings: map[string]any{"max_messages": 5000},
				Match: Match{
					CommonName: []string{"Meter 1"}, User: []string{"${CommonName}"}, Protocol: []string{"mqtt", "stomp"},
					Address: []string{"10.0.0.0/8", "::1", "192.168.*"}, Listener: []string{"mqtt", "x*"},
				},
			},
			{Queue: "north.${GroupID}.*", Allow: []string{"send"}},
			{Subscription: "#"},
		},
	})
}

func TestAnEmptyListOfPoliciesIsNotAnAbsentOne(t *testing.T) {
	wantEqual(t, mustLoad(t, "policies: {connection: []}", Source{}).Policies, Policies{Connection: []ConnectionPolicy{}})
	wantEqual(t, mustLoad(t, "policies: {messaging: []}", Source{}).Policies, Policies{Messaging: []MessagingPolicy{}})
	wantEqual(t, mustLoad(t, "policies: {}", Source{}).Policies, Policies{})
}

func TestNothingIsOpenedByBeingLeftEmpty(t *testing.T) {
	const secured = "listeners: [{protocol: mqtt, tls: {cert: c, key: k, "
	wantEachProblem(t, map[string]string{
		"policies:":                                          "policies: is empty…",
		"policies: {connection: }":                           "policies.connection: is empty; add an entry, write [] to admit nobody…",
		"policies: {messaging: }":                            "policies.messaging: is empty; add an entry, write [] to deny everything…",
		"policies: {connection: [~]}":                        "policies.connection[0]: must hold keys and values…",
		"policies: {connection: [{match: }]}":                "policies.connection[0].match: is empty…",
		"policies: {connection: [{match: {user: }}]}":        "policies.connection[0].match.user: has no value…",
		"policies: {connection: [{match: {user: ''}}]}":      `policies.connection[0].match.user: "" is empty…`,
		"policies: {connection: [{match: {group: []}}]}":     "policies.connection[0].match.group: is empty…",
		"policies: {connection: [{match: {address: ['']}}]}": `policies.connection[0].match.address[0]: "" is empty…`,
		"listeners: [{protocol: mqtt, tls: }]":               "listeners[0].tls: is empty…",
		"listeners: [{protocol: mqtt, tls: {}}]":             "listeners[0].tls…",
		"admin: {tls: {cert: '', key: ''}}":                  "admin.tls…",
		secured + "client_ca: ''}}]":                         "listeners[0].tls.client_ca: …empty…",
		secured + "client_ca: a, crl: ''}}]":                 "listeners[0].tls.crl: …empty…",
		"auth: {users_file: ''}":                             "auth.users_file: …empty…",
		"auth: {ldap: }":                                     "auth.ldap…",
		"auth: {oauth: {}}":                                  "auth.oauth…",
		"auth: {ltpa: {}}":                                   "auth.ltpa…",
	})
}

func TestBadPoliciesAreExplained(t *testing.T) {
	problems := map[string]string{
		"policies: {connection: [{name: a}, {name: a}]}": `policies.connection[1].name: "a" is also the name of policies.connection[0]`,
	}
	for match, want := range map[string]string{
		`user: "${UserId}"`:       "user: …unknown variable; did you mean ${UserID}?",
		`user: "${HOME}"`:         "user: …the variables are ${UserID}, ${GroupID}, ${ClientID}, ${CommonName}",
		"protocol: amqp":          `protocol: "amqp" is not mqtt…`,
		"listener: mqt":           `listener: "mqt" is not the name of a listener; did you mean mqtt?`,
		"address: 10.0.0.0/33":    "address: …is not an IP address…",
		"address: localhost":      "address: …is not an IP address…",
		"address: 'fe80::1%eth0'": "address: …would match no client…",
	} {
		problems["policies: {connection: [{match: {"+match+"}}]}"] = "policies.connection[0].match." + want
	}
	for entry, want := range map[string]string{
		"allow: []":                               ": needs one of topic, queue and subscription…",
		"topic: a, queue: b, allow: []":           ": has both topic and queue…",
		"topic: a":                                ".allow: is required…",
		"topc: a, allow: []":                      ".topc: unknown key; did you mean topic?",
		"topic: '', allow: []":                    `.topic: "" is not a topic…`,
		"queue: '', allow: []":                    `.queue: "" is empty…`,
		"topic: a/*, allow: []":                   ".topic: …use + for one level, or # for all below",
		"topic: a/#/b, allow: []":                 ".topic: …is not a topic…",
		"topic: $queue/a, allow: []":              ".topic: …names a queue…",
		"topic: $share/g/a, allow: []":            ".topic: …names a shared group…",
		"queue: /queue/a, allow: []":              ".queue: …has a prefix…",
		"queue: a*/#, allow: []":                  ".queue: …mixes * with + or #…",
		"subscription: g/a, allow: []":            ".subscription: …holds a /…",
		"topic: a, allow: [publsh]":               ".allow[0]: …did you mean publish?",
		"topic: a, allow: [send]":                 ".allow: send is not for a topic, which takes publish, subscribe",
		"queue: a, allow: [], max_bytes: 1":       ".max_bytes: …set it on an entry of queues",
		"topic: a, allow: [], usedlq: no":         ".usedlq: unknown key here; it belongs under templates…",
		"subscription: g, allow: [], max_ttl: 1s": ".max_ttl: …topic or queue",
	} {
		problems["policies: {messaging: [{"+entry+"}]}"] = "policies.messaging[0]" + want
	}
	wantEachProblem(t, problems)
}

func TestNoProblemRepeatsASecret(t *testing.T) {
	const secret = "Zq7hush"
	places := []string{
		"admin:\n  token%", "admin:\n  read_token%", "admin: {token%}",
		"auth:\n  users:\n  - name: a\n    password_hash%", "auth: {users: [{name: a, password_hash%}]}",
		"auth:\n  ldap:\n    bind_password%", "auth: {ldap: {url: x, bind_password%}}",
		"auth:\n  oauth:\n    client_secret%", "auth:\n  ltpa:\n    password%", "auth:\n  ltpa: {password%}",
	}
	forms := []string{
		": S", ":S", " S", "=S", ": *S", ":\n      *S", ": &S", ": !S", ": !!S x", ": @S", ": %S", ": |S", ": >S", `: "S`, ": 'S", `: "\qS"`, `: " S\n"`,
		": [S]", ": {S}", ": [S", ": a,S", ": S: x", ": ${S}", `: "${S}"`, `: "${S"`, ": “S”", ":\u00a0S", ":\tS\x01", ": S\n S: [",
	}
	texts := []string{"auth: {users: 'erp:" + secret + "'}", "auth: {users: ['erp:" + secret + "']}", "auth: erp:" + secret}
	for _, place := range places {
		for _, form := range forms {
			texts = append(texts, strings.Replace(place, "%", strings.ReplaceAll(form, "S", secret), 1))
		}
	}
	for _, text := range texts {
		if _, err := loadText(t, text, Source{}); err != nil && strings.Contains(err.Error(), secret) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}
