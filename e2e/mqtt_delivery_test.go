package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

// mqttEveryProperty has each property that travels with a message, other than its expiry.
var mqttEveryProperty = mqttProperties{
	{mqttPayloadFormat, 1}, {mqttContentType, "text/plain"}, {mqttResponseTopic, "reply/😀"}, {mqttCorrelationData, "\x00\xff"},
	{mqttUser, mqttPair{"b", "1"}}, {mqttUser, mqttPair{"destination", ""}}, {mqttUser, mqttPair{"b", "2"}}, {mqttUser, mqttPair{"", "x"}},
}

// mqttWantProperties ignores the order of different properties, but not of repeats.
func mqttWantProperties(t *testing.T, got, want mqttProperties) {
	t.Helper()
	sorted := func(ps mqttProperties) mqttProperties {
		return slices.SortedStableFunc(slices.Values(ps), func(a, b mqttProperty) int { return int(a.id) - int(b.id) })
	}
	mqttEqual(t, "the properties", sorted(got), sorted(want))
}

func TestMQTTDeliversAtTheLowerQoSBetweenAllVersions(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	mqttEachVersion(t, func(t *testing.T, version byte, name string) {
		var subscribers []*mqttClient // the index gives version and QoS
		for i := range 9 {
			c := mqttConnect(t, g, mqttHello{version: byte(mqtt31 + i/3), id: fmt.Sprint(name, "-", i)})
			c.subscribe(name+"/+", i%3)
			subscribers = append(subscribers, c)
		}
		publisher := mqttConnect(t, g, mqttHello{version: version, id: name})
		for qos := range 3 {
			body := fmt.Sprint("\x00\xff", qos)
			publisher.send(name+"/t", qos, body)
			for i, c := range subscribers {
				if p := c.receive(body); p.topic != name+"/t" || p.qos != min(qos, i%3) || p.dup || p.retain || p.qos > 0 && p.id == 0 {
					t.Fatalf("sent at QoS %d, subscribed at QoS %d: got %v", qos, i%3, p)
				}
			}
		}
		for _, c := range subscribers {
			c.nothingMore(1)
		}
	})
}

func TestMQTTCarriesBodiesOfEveryLengthWidth(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	mqttEachVersion(t, func(t *testing.T, version byte, name string) {
		c := mqttConnect(t, g, mqttHello{version: version, id: name})
		c.subscribe(name, 1)
		for _, size := range []int{0, 1, 127, 128, 16384, 70000, 2 << 20} {
			body := strings.Repeat("0123456", size/7+1)[:size]
			c.send(name, 1, body)
			c.receive(body)
		}
	})
}

func TestMQTTParsesPacketsHoweverTheyAreWritten(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	stream := mqttHello{version: mqtt5}.encode() + mqttFrame(mqttSUBSCRIBE, "\x00\x01\x00"+mqttFilter("t", 0)) +
		mqttMessage{topic: "t", body: "x", properties: mqttEveryProperty}.encode(mqtt5)
	for _, size := range []int{1, 7, len(stream)} {
		c := mqttDial(t, g, mqtt5)
		for piece := range slices.Chunk([]byte(stream), size) {
			c.write(string(piece))
		}
		c.next(mqttCONNACK)
		c.next(mqttSUBACK)
		c.receive("x")
		c.disconnect()
	}
}

func TestMQTTPassesPropertiesUnaltered(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	first, second := mqttWatch(t, g, "t", 1), mqttWatch(t, g, "t", 0)
	old := mqttConnect(t, g, mqttHello{version: mqtt311})
	old.subscribe("t", 1)
	for _, properties := range []mqttProperties{
		mqttEveryProperty, nil, {{mqttPayloadFormat, 0}}, {{mqttContentType, ""}, {mqttCorrelationData, ""}},
		{{mqttUser, mqttPair{"long", strings.Repeat("v", 65535)}}},
	} {
		first.publish(mqttMessage{topic: "t", body: "x", qos: 1, properties: properties})
		mqttWantProperties(t, first.receive("x").properties, properties)
		mqttWantProperties(t, second.receive("x").properties, properties)
		old.receive("x")
	}
}

func TestMQTTMapsNamesByteForByte(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	live, publisher := mqttWatch(t, g, "a.b/+", 1), mqttConnect(t, g, mqttHello{})
	for _, topic := range []string{"a.b/c.d", "a/b/c", "a.b/x,y"} {
		publisher.publish(mqttMessage{topic: topic, body: topic, qos: 1, retain: true})
	}
	for _, c := range []*mqttClient{live, mqttWatch(t, g, "a.b/+", 1)} {
		got := []string{c.delivery().topic, c.delivery().topic}
		slices.Sort(got)
		mqttEqual(t, "the topics", got, []string{"a.b/c.d", "a.b/x,y"})
		c.nothingMore(1)
	}
}

func TestMQTTMatchesFiltersAsTheSpecificationDoes(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	topics := []string{"sport", "sport/", "sport/tennis", "sport/tennis/p1", "/finance", "Sport", "a b//c", "$app/x"}
	filters := map[string][]string{
		"#":        topics[:7],
		"sport/#":  topics[:4],
		"sport/+":  {"sport/", "sport/tennis"},
		"+":        {"sport", "Sport"},
		"+/+":      {"sport/", "sport/tennis", "/finance"},
		"/+":       {"/finance"},
		"a b/+/c":  {"a b//c"},
		"$app/#":   {"$app/x"},
		"+/x":      nil,
		"sport/te": nil,
	}
	clients := map[string]*mqttClient{}
	for filter := range filters {
		clients[filter] = mqttWatch(t, g, filter, 0)
	}
	publisher := mqttConnect(t, g, mqttHello{})
	for _, topic := range topics {
		publisher.send(topic, 0, topic)
	}
	for filter, c := range clients {
		c.receive(filters[filter]...)
		c.nothingMore(0)
	}
}

func TestMQTTSubscribingAgainReplacesAndUnsubscribingEnds(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	mqttEachVersion(t, func(t *testing.T, version byte, name string) {
		c := mqttConnect(t, g, mqttHello{version: version, id: name})
		granted := c.trySubscribe(mqttFilter(name, 2), mqttFilter("b", 0), mqttFilter("c", 1))
		mqttEqual(t, "the granted QoS", granted.codes, "\x02\x00\x01")
		c.subscribe(name, 1)
		c.send(name, 2, "once")
		mqttEqual(t, "the QoS", c.receive("once").qos, 1)

		answer := c.ask(mqttUNSUBSCRIBE, mqttUNSUBACK, mqttString(name)+mqttString("+"), nil)
		mqttEqual(t, "the UNSUBACK's codes", answer.codes, map[byte]string{mqtt5: "\x00\x11"}[version])
		c.send(name, 1, "unwanted")
		c.send("c", 1, "wanted")
		c.receive("wanted")
		c.disconnect()
	})
}

func TestMQTTNoLocalLeavesOutOnlyTheClientsOwnMessages(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	quiet, other := mqttWatch(t, g, "t", 1|mqttNoLocal), mqttWatch(t, g, "t", 1)
	for qos := range 2 {
		quiet.send("t", qos, "own")
		other.receive("own")
		other.send("t", qos, "other")
		quiet.receive("other")
		other.receive("other")
	}
	quiet.subscribe("+", 0)
	quiet.send("t", 1, "by the other filter")
	mqttEqual(t, "the QoS", quiet.receive("by the other filter").qos, 0)
}

func TestMQTTOverlappingFiltersGiveOneCopyWithEveryIdentifier(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	c := mqttConnect(t, g, mqttHello{})
	c.subscribe("a/#", 0, mqttProperty{mqttSubscriptionID, 1})
	c.subscribe("a/+", 2, mqttProperty{mqttSubscriptionID, 268435455})
	c.subscribe("+/b", 1)
	want := func(topic string, qos int, ids ...any) {
		t.Helper()
		c.send(topic, 2, topic)
		p := c.receive(topic)
		got := p.properties.all(mqttSubscriptionID)
		slices.SortFunc(got, func(a, b any) int { return a.(int) - b.(int) })
		mqttEqual(t, "the identifiers", got, ids)
		mqttEqual(t, "the QoS", p.qos, qos)
	}
	want("a/b", 2, 1, 268435455)
	want("a/b/c", 0, 1)
	want("x/b", 1)
	c.subscribe("a/+", 1)
	c.subscribe("a/#", 0, mqttProperty{mqttSubscriptionID, 200})
	want("a/b", 1, 200)
	c.nothingMore(1)
}

func TestMQTTMessagesExpireWhileTheyWait(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	away := mqttLasting(mqtt5, "away")
	mqttLeaveSubscribed(t, g, away, "t/#", 1)
	live := mqttWatch(t, g, "t/#", 1)
	started := time.Now()
	for _, seconds := range []int{1000, 1} {
		body := strconv.Itoa(seconds)
		live.publish(mqttMessage{topic: "t/" + body, body: body, qos: 1, retain: true, properties: mqttProperties{{mqttMessageExpiry, seconds}}})
	}
	g.admin(t).await("/subscriptions/away", "expired:1") // so the other has waited a second too

	for _, c := range []*mqttClient{mqttConnect(t, g, away), mqttWatch(t, g, "t/#", 1)} {
		left, _ := c.receive("1000").properties.get(mqttMessageExpiry).(int)
		if least := 999 - int(time.Since(started).Seconds()); left > 999 || left < least {
			t.Fatalf("%d seconds are left, want %d to 999", left, least)
		}
		c.nothingMore(1)
	}
}

func TestMQTTResolvesAClientsTopicAliases(t *testing.T) {
	t.Parallel()
	g := startGateway(t, mqttListener("topic_alias_maximum: 2"))
	watcher, hello := mqttWatch(t, g, "#", 1), mqttLasting(mqtt5, "aliaser")
	aliased := func(topic string, alias int) mqttMessage {
		return mqttMessage{topic: topic, body: "x", qos: 1, id: 1, properties: mqttProperties{{mqttAlias, alias}}}
	}
	c := mqttConnect(t, g, hello)
	mqttEqual(t, "the Topic Alias Maximum", c.connack.properties.get(mqttAliasMaximum), 2)
	for _, step := range []struct {
		topic string
		alias int
		want  string
	}{{"a", 1, "a"}, {"b", 2, "b"}, {"", 1, "a"}, {"", 2, "b"}, {"c", 1, "c"}, {"", 1, "c"}} {
		c.publish(aliased(step.topic, step.alias))
		if p := watcher.receive("x"); p.topic != step.want || p.properties != nil {
			t.Fatalf("after %v: got %v", step, p)
		}
	}
	c.write(aliased("d", 3).encode(mqtt5))
	c.dismissed(0x94, "alias")

	c = mqttConnect(t, g, hello) // aliases belong to the connection, not to the session
	c.write(aliased("", 1).encode(mqtt5))
	c.dismissed(0x82, "alias")
	watcher.nothingMore(1)
}

func TestMQTTAliasesTopicsWithinTheClientsMaximum(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	hello := mqttLasting(mqtt5, "aliased", mqttProperty{mqttAliasMaximum, 2}, mqttProperty{mqttMaximumSize, 100})
	c, publisher := mqttConnect(t, g, hello), mqttConnect(t, g, mqttHello{})
	c.subscribe("#", 1)
	publisher.send("a", 1, strings.Repeat("too large to set an alias", 4))
	known, saved := map[any]string{}, 0
	for _, topic := range []string{"a", "b", "c", "a", "b", "c", "a"} {
		publisher.send(topic, 1, topic)
		p := c.receive(topic)
		if alias := p.properties.get(mqttAlias); alias != nil && alias != 1 && alias != 2 {
			t.Fatalf("got the alias %v", alias)
		} else if alias != nil && p.topic != "" {
			known[alias] = p.topic
		} else if p.topic == "" {
			p.topic, saved = known[alias], saved+1
		}
		mqttEqual(t, "the topic", p.topic, topic)
	}
	if saved == 0 {
		t.Fatal("no alias was used")
	}
	publisher.send("a", 1, "again")
	c.hold("again")
	c.vanish()
	mqttEqual(t, "the topic on a new connection", mqttConnect(t, g, hello).receive("again").topic, "a")
}

func TestMQTTAnswersWithReasonCodesAndStrings(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	c := mqttWatch(t, g, "heard", 0)
	tooDeep := strings.Repeat("a/", 32) + "a"
	for qos := 1; qos <= 2; qos++ {
		publish := func(topic string) mqttPacket { return c.tryPublish(mqttMessage{topic: topic, qos: qos}) }
		mqttEqual(t, "the code with a subscriber", publish("heard").code, 0)
		mqttEqual(t, "the code with no subscriber", publish(tooDeep[2:]).code, 0x10)
		mqttWantReason(t, publish(tooDeep), 0x90, "32 levels")
		mqttWantReason(t, publish("a/${ClientID}"), 0x90, "${ClientID}")
		mqttEqual(t, "the code from a queue", publish("$queue/orders").code, 0)
	}
	c.ack(mqttPUBREL, 999)
	mqttEqual(t, "the code for an unknown PUBREL", c.await(mqttPUBCOMP, 999).code, 0x92)
	c.ack(mqttPUBREC, 999)
	mqttEqual(t, "the code for an unknown PUBREC", c.await(mqttPUBREL, 999).code, 0x92)

	filters := []string{mqttFilter("a/#/b", 1), mqttFilter("good", 1), mqttFilter("a+", 1), mqttFilter(tooDeep, 1), mqttFilter("$share/g", 1)}
	answer := c.trySubscribe(filters...)
	mqttEqual(t, "the SUBACK's codes", answer.codes, "\x8f\x01\x8f\x8f\x8f")
	mqttWantReason(t, answer, 0x8F, "shared")
	c.subscribe("$share/g/t", 1)
	c.subscribe("$queue/empty", 1)
	mqttWantReason(t, c.unsubscribe("a/#/b"), 0x8F, "last level")
	mqttEqual(t, "Shared Subscription Available", c.connack.properties.get(mqttSharedAvailable), nil)
	mqttEqual(t, "the codes of MQTT 3.1.1", mqttConnect(t, g, mqttHello{version: mqtt311}).trySubscribe(filters...).codes, "\x80\x01\x80\x80\x80")

	oldest := mqttConnect(t, g, mqttHello{version: mqtt31, id: "oldest"})
	oldest.write(mqttFrame(mqttSUBSCRIBE, "\x00\x01"+filters[0]))
	oldest.closed() // MQTT 3.1 has no code for failure

	terse := mqttConnect(t, g, mqttHello{properties: mqttProperties{{mqttProblemInfo, 0}}})
	for _, p := range []mqttPacket{terse.tryPublish(mqttMessage{topic: tooDeep, qos: 1}), terse.trySubscribe(filters[0])} {
		if p.code != 0x90 && p.codes != "\x8f" || p.properties != nil {
			t.Fatalf("got %v, want a refusal with no reason string", p)
		}
	}
}

func TestMQTTDoesNotRepeatADeliveryThatWasRejected(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	hello := mqttLasting(mqtt5, "picky", mqttProperty{mqttReceiveMaximum, 1})
	c, publisher := mqttConnect(t, g, hello), mqttConnect(t, g, mqttHello{})
	c.subscribe("t", 2)
	for i, kind := range []int{mqttPUBACK, mqttPUBREC} {
		publisher.send("t", i+1, "bad")
		c.write(mqttFrame(kind, mqttInt(c.hold("bad").id, 2)+"\x80"))
		c.nothingMore(1) // no PUBREL either, and the window is free
	}
	c.vanish()
	mqttConnect(t, g, hello).nothingMore(1)
}
