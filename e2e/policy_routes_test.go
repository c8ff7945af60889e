package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// Under either list eve may use the names that start with open, and not those that start with secret.
var policyLists = map[string]string{
	"a denial before a wide grant": `
    - {name: no-topic, topic: "secret/#", allow: []}
    - {name: no-queue, queue: "secret/#", allow: []}
    - {name: no-temporaries, queue: "$temp/#", allow: []}
    - {name: no-letters, queue: DLQ, allow: []}
    - {name: no-group, subscription: "secret*", allow: []}
    - {topic: "#", allow: [publish, subscribe]}
    - {queue: "#", allow: [send, receive, browse]}
    - {subscription: "*", allow: [control, receive]}`,
	"no entry": `
    - {topic: "open/#", allow: [publish, subscribe]}
    - {queue: "open/#", allow: [send, receive, browse]}
    - {subscription: "open*", allow: [control, receive]}`,
}

func policyConfig(t *testing.T, entries string) string {
	hash := reloadHash(t, "password")
	return stompDialectListeners + fmt.Sprintf(`
auth:
  users: [{name: boss, password_hash: %[1]q}, {name: eve, password_hash: %[1]q}]
topics: [{topic: "+/unheard", no_subscribers: dead_letter}]
policies:
  messaging:
    - {match: {user: boss}, topic: "#", allow: [publish, subscribe]}
    - {match: {user: boss}, queue: "#", allow: [send, receive]}
    - {match: {user: boss}, subscription: "#", allow: [control, receive]}%s
`, hash, entries)
}

func policyHello(user string, hello mqttHello) mqttHello {
	hello.user, hello.password = user, "password"
	return hello
}

// policyScene is a gateway on which eve tries one route.
type policyScene struct {
	*testing.T
	g    *gateway
	boss *mqttClient
}

func (s policyScene) mqtt() *mqttClient {
	return mqttConnect(s.T, s.g, policyHello("eve", mqttHello{}))
}

func (s policyScene) stomp(listener, user string, headers ...string) *stompClient {
	return stompDial(s.T, s.g, listener).connect("1.2", append(headers, "login:"+user, "passcode:password")...)
}

// policyEachRoute tries each route to an open name, where it must work, and to a secret one.
func policyEachRoute(t *testing.T, routes map[string]func(s policyScene, name string) bool) {
	for list, entries := range policyLists {
		t.Run(list, func(t *testing.T) {
			t.Parallel()
			g, n := startGateway(t, policyConfig(t, entries)), 0
			for route, succeeds := range routes {
				t.Run(route, func(t *testing.T) {
					for _, root := range []string{"open", "secret"} {
						n++
						s := policyScene{t, g, mqttConnect(t, g, policyHello("boss", mqttHello{}))}
						if got := succeeds(s, fmt.Sprintf("%s/n%d", root, n)); got != (root == "open") {
							t.Errorf("on %s, success is %t", root, got)
						}
					}
				})
			}
		})
	}
}

// policyMQTTTries sends packets, and returns once the gateway has dealt with them or hung up.
func policyMQTTTries(c *mqttClient, packets ...string) {
	_ = c.tryWrite(append(packets, mqttFrame(mqttDISCONNECT, ""))...)
	for err := error(nil); err == nil; {
		_, err = c.read()
	}
}

// policySTOMPTries reports whether frames are accepted. Any refusal must be for want of authority.
func policySTOMPTries(c *stompClient, frames ...string) bool {
	c.raw(strings.Join(frames, "") + stompEncode("BEGIN", "", "transaction:last", "receipt:last"))
	for {
		switch f, err := c.read(); {
		case err != nil:
			c.t.Fatal(err)
		case f.command == "MESSAGE":
			c.early = append(c.early, f)
		case f.command == "RECEIPT":
			return true
		case !strings.Contains(f.get("message"), "not authorized") && !strings.Contains(f.get("message"), "another user"):
			c.t.Fatalf("got %v", f)
		default:
			return false
		}
	}
}

func TestNoRouteSendsPastAPolicy(t *testing.T) {
	reaches := func(prefix string, send func(s policyScene, name string)) func(policyScene, string) bool {
		return func(s policyScene, name string) bool {
			s.boss.subscribe(prefix+name, 1)
			send(s, name)
			s.boss.send(prefix+name, 1, "sentinel")
			return s.boss.delivery().body == "eve's"
		}
	}
	publishes := func(version byte, prefix string, m mqttMessage) func(policyScene, string) bool {
		return reaches(prefix, func(s policyScene, name string) {
			m := m
			m.topic, m.body, m.id = prefix+name, "eve's", 1
			policyMQTTTries(mqttConnect(s.T, s.g, policyHello("eve", mqttHello{version: version})), m.encode(version))
		})
	}
	sends := func(listener, prefix, destination, separator string, headers ...string) func(policyScene, string) bool {
		return reaches(prefix, func(s policyScene, name string) {
			policySTOMPTries(s.stomp(listener, "eve"), stompEncode("SEND", "eve's", append([]string{"destination:" + destination + strings.ReplaceAll(name, "/", separator)}, headers...)...))
		})
	}
	wills := func(prefix string) func(policyScene, string) bool {
		return reaches(prefix, func(s policyScene, name string) {
			c := mqttKnock(s.T, s.g, policyHello("eve", mqttHello{will: &mqttMessage{topic: prefix + name, body: "eve's", qos: 1}}))
			if code := c.next(mqttCONNACK).code; code == 0 {
				policyMQTTTries(c, mqttFrame(mqttDISCONNECT, "\x04"))
			} else {
				mqttEqual(s.T, "the CONNACK's code", code, 0x87)
			}
		})
	}
	policyEachRoute(t, map[string]func(policyScene, string) bool{
		"QoS 0":               publishes(mqtt5, "", mqttMessage{}),
		"QoS 1":               publishes(mqtt5, "", mqttMessage{qos: 1}),
		"QoS 2":               publishes(mqtt5, "", mqttMessage{qos: 2}),
		"MQTT 3.1.1":          publishes(mqtt311, "", mqttMessage{qos: 1}),
		"a queue from MQTT":   publishes(mqtt5, "$queue/", mqttMessage{qos: 1}),
		"SEND":                sends("stomp", "", "/topic/", "/"),
		"SEND to a queue":     sends("stomp", "$queue/", "/queue/", "/"),
		"ActiveMQ's topic":    sends("activemq", "", "/topic/", "."),
		"ActiveMQ's queue":    sends("activemq", "$queue/", "/queue/", "."),
		"RabbitMQ's exchange": sends("rabbitmq", "", "/exchange/amq.topic/", "."),
		"RabbitMQ's queue":    sends("rabbitmq", "$queue/", "/amq/queue/", "."),
		"a will":              wills(""),
		"a will for a queue":  wills("$queue/"),
		"a topic alias": reaches("", func(s policyScene, name string) {
			alias := mqttProperties{{mqttAlias, 1}}
			c := s.mqtt()
			c.publish(mqttMessage{topic: "open/other", qos: 1, properties: alias})
			c.tryPublish(mqttMessage{topic: name, qos: 1, body: "eve's", properties: alias})
			c.tryPublish(mqttMessage{qos: 1, body: "eve's", properties: alias})
		}),
		"a transaction": func(s policyScene, name string) bool {
			return reaches("", func(s policyScene, open string) { // not even its allowed part
				policySTOMPTries(s.stomp("stomp", "eve"), stompEncode("BEGIN", "", "transaction:t"),
					stompEncode("SEND", "eve's", "destination:/topic/"+open, "transaction:t"),
					stompEncode("SEND", "eve's", "destination:/topic/"+name, "transaction:t"), stompEncode("COMMIT", "", "transaction:t"))
			})(s, "open/beside/"+name)
		},
		"a reply to a named queue": reaches("$queue/", func(s policyScene, name string) {
			c := s.stomp("stomp", "eve").subscribe("s", "/topic/open/requests")
			s.stomp("stomp", "boss").send("/topic/open/requests", "request", "reply-to:/queue/"+name)
			policySTOMPTries(c, stompEncode("SEND", "eve's", "destination:"+c.message("request").get("reply-to")))
		}),
		"a reply to a temporary queue, whose name is known": func(s policyScene, name string) bool {
			s.boss.subscribe(name, 1)
			c := s.stomp("stomp", "eve").subscribe("s", "/topic/open/#")
			s.stomp("stomp", "boss").send("/topic/"+name, "request", "reply-to:/temp-queue/r")
			if strings.HasPrefix(name, "open") {
				c.message("request")
			}
			// Only the member that passed her the request knows of it, and this id has the home of her login.
			eve := mqttConnect(s.T, s.g, policyHello("eve", mqttHello{id: "eve"}))
			return eve.tryPublish(mqttMessage{topic: s.boss.delivery().properties.get(mqttResponseTopic).(string), qos: 1}).code == 0
		},
		"clearing a retained message": func(s policyScene, name string) bool {
			s.boss.publish(mqttMessage{topic: name, qos: 1, retain: true, body: "kept"})
			s.mqtt().tryPublish(mqttMessage{topic: name, qos: 1, retain: true})
			s.boss.subscribe(name, 1)
			s.boss.send(name, 1, "sentinel")
			return s.boss.delivery().body != "kept"
		},
		"the dead-letter queue": func(s policyScene, name string) bool {
			s.boss.subscribe("$queue/DLQ", 1)
			root, _, _ := strings.Cut(name, "/")
			c := s.mqtt()
			c.tryPublish(mqttMessage{topic: root + "/unheard", qos: 1, body: "eve's"})
			mqttWantReason(s.T, c.tryPublish(mqttMessage{topic: "$queue/DLQ", qos: 1, body: "eve's"}), 0x87, "not authorized")
			s.boss.send("$queue/DLQ", 1, "sentinel")
			first := s.boss.delivery()
			for p := first; ; p = s.boss.delivery() {
				if s.boss.settle(p); p.body == "sentinel" {
					s.boss.disconnect()
					return first.body == "eve's"
				}
			}
		},
	})
}

func TestNoRouteReceivesPastAPolicy(t *testing.T) {
	// A sentinel, published later at the same level, shows that nothing more is coming.
	subscribes := func(prefix string, retain bool, filters func(name string) []string) func(policyScene, string) bool {
		return func(s policyScene, name string) bool {
			c, m := s.mqtt(), mqttMessage{topic: prefix + name, qos: 1, retain: retain, body: name}
			if retain {
				s.boss.publish(m)
			}
			for _, filter := range append(filters(name), "open/sentinel") {
				if code := c.trySubscribe(mqttFilter(filter, 1)).codes[0]; code != 1 && code != 0x87 {
					s.Fatalf("%s got %#x", filter, code)
				}
			}
			if !retain {
				s.boss.publish(m)
			}
			s.boss.send("open/sentinel", 1, "sentinel")
			var got []string
			for !slices.Contains(got, "sentinel") {
				got = append(got, c.delivery().body)
			}
			policyMQTTTries(c)
			return slices.Contains(got, name)
		}
	}
	exactly := func(prefix string) func(string) []string {
		return func(name string) []string { return []string{prefix + name} }
	}
	widely := func(prefix string) func(string) []string {
		return func(name string) []string {
			_, last, _ := strings.Cut(name, "/")
			return []string{prefix + "#", prefix + "+/" + last, prefix + "+/#", prefix + "open/#", prefix + "secret/#"}
		}
	}
	consumes := func(listener, prefix string, destination func(name string) string, headers ...string) func(policyScene, string) bool {
		return func(s policyScene, name string) bool {
			s.boss.publish(mqttMessage{topic: prefix + name, qos: 1, retain: true, body: name})
			c := s.stomp(listener, "eve", "client-id:"+name)
			if !policySTOMPTries(c, stompEncode("SUBSCRIBE", "", append([]string{"id:s", "destination:" + destination(name)}, headers...)...)) {
				return false
			}
			c.subscribe("sentinel", "/topic/open").send("/topic/open", "sentinel")
			for f := c.next(); f.body != name; f = c.next() {
				if f.body == "sentinel" {
					return false
				}
			}
			return true
		}
	}
	under := func(prefix, separator string) func(string) string {
		return func(name string) string { return prefix + strings.ReplaceAll(name, "/", separator) }
	}
	policyEachRoute(t, map[string]func(policyScene, string) bool{
		"its name":               subscribes("", false, exactly("")),
		"wildcards":              subscribes("", false, widely("")),
		"retained, by name":      subscribes("", true, exactly("")),
		"retained, by wildcards": subscribes("", true, widely("")),
		"a group, by name":       subscribes("", false, exactly("$share/open/")),
		"a group, by wildcards":  subscribes("", false, widely("$share/open/")),
		"a queue from MQTT":      subscribes("$queue/", false, exactly("$queue/")),
		"SUBSCRIBE":              consumes("stomp", "", under("/topic/", "/")),
		"a durable subscription": consumes("stomp", "", under("/topic/", "/"), "durable-subscription-name:n"),
		"a queue":                consumes("stomp", "$queue/", under("/queue/", "/")),
		"a browser":              consumes("stomp", "$queue/", under("/queue/", "/"), "browser:true"),
		"ActiveMQ's topic":       consumes("activemq", "", under("/topic/", ".")),
		"RabbitMQ's exchange":    consumes("rabbitmq", "", under("/exchange/amq.topic/", ".")),
		"ActiveMQ's wildcard": consumes("activemq", "", func(name string) string {
			return map[bool]string{true: "/topic/open.>", false: "/topic/>"}[strings.HasPrefix(name, "open")]
		}),
		"another's group on an open topic": func(s policyScene, name string) bool {
			group := "$share/" + strings.ReplaceAll(name, "/", "-") + "/open/x"
			s.boss.subscribe(group, 1)
			return s.mqtt().trySubscribe(mqttFilter(group, 1)).codes[0] == 1
		},
		"the dead-letter queue": func(s policyScene, name string) bool {
			queue := map[bool]string{true: "/queue/" + name, false: "/queue/DLQ"}[strings.HasPrefix(name, "open")]
			return policySTOMPTries(s.stomp("stomp", "eve"), stompEncode("SUBSCRIBE", "", "id:s", "destination:"+queue)) ||
				policySTOMPTries(s.stomp("stomp", "eve"), stompEncode("SUBSCRIBE", "", "id:s", "destination:"+queue, "browser:true"))
		},
		"a taken-over client id": func(s policyScene, name string) bool {
			owner := map[bool]string{true: "eve", false: "boss"}[strings.HasPrefix(name, "open")]
			mqttLeaveSubscribed(s.T, s.g, policyHello(owner, mqttLasting(mqtt5, name)), name, 1)
			s.boss.send(name, 1, name)
			c := mqttKnock(s.T, s.g, policyHello("eve", mqttLasting(mqtt5, name)))
			if c.next(mqttCONNACK).code != 0 {
				mqttWantReason(s.T, mqttRefused(s.T, s.g, policyHello("eve", mqttHello{id: name})), 0x87, "another user")
				mqttConnect(s.T, s.g, policyHello(owner, mqttLasting(mqtt5, name))).receive(name)
				return false
			}
			return c.delivery().body == name
		},
		"a taken-over durable subscription": func(s policyScene, name string) bool {
			owner := map[bool]string{true: "eve", false: "boss"}[strings.HasPrefix(name, "open")]
			s.stomp("stomp", owner, "client-id:"+name).subscribe("s", "/topic/open/x", "durable-subscription-name:n").disconnect()
			tries := func(command string) bool {
				return policySTOMPTries(s.stomp("stomp", "eve", "client-id:"+name), stompEncode(command, "", "id:s", "destination:/topic/open/x", "durable-subscription-name:n"))
			}
			return tries("SUBSCRIBE") || tries("UNSUBSCRIBE")
		},
	})
}

func TestAWideGroupKeepsFromEachMemberWhatItIsDenied(t *testing.T) {
	t.Parallel()
	g := startGateway(t, policyConfig(t, policyLists["a denial before a wide grant"]))
	mqttLeaveSubscribed(t, g, policyHello("boss", mqttLasting(mqtt5, "boss")), "$share/open/#", 1)
	sender := mqttConnect(t, g, policyHello("boss", mqttHello{}))
	sender.send("secret/x", 1, "secret")
	sender.send("open/x", 1, "open")
	g.crash()
	eve := mqttConnect(t, g, policyHello("eve", mqttHello{}))
	eve.subscribe("$share/open/#", 1)
	eve.receive("open")
	mqttConnect(t, g, policyHello("boss", mqttLasting(mqtt5, "boss"))).receive("secret")
}
