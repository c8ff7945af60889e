package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestExplainChangesNothingAndAgreesWithThePublishThatFollows(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `templates: [{name: critical, usedlq: false}]
topics: [{topic: plant, extract: {temp: body.temp}}, {topic: plant/+/alarms, template: critical}]
queues:
  - {name: roomy, topics: [plant/#]}
  - {name: newest, topics: [plant/#], max_messages: 1, max_messages_behavior: discard_old}
  - {name: full, topics: [plant/#], max_messages: 1}
  - {name: lenient, topics: [plant/#], max_messages: 1, pmsgdlv: allavail, usedlq: false}
subscriptions: [{client_id: cold, name: d, topic: plant/#, selector: "temp < 0 OR colour = 'blue'"}]`)
	admin, live, c := g.admin(t), stompConnect(t, g, "client-id:live").subscribe("s", "/topic/plant/#"), mqttConnect(t, g, mqttHello{})
	c.send("plant/1/temp", 1, "first")
	live.message("first")
	state := func() (all [][]object) {
		for _, route := range []string{"/subscriptions", "/queues", "/retained", "/dead-letters"} {
			all = append(all, admin.list(route))
		}
		return all
	}
	explain := func(request string) (object, object) {
		t.Helper()
		before, reply, fates := state(), admin.post("/explain", request), object{}
		mqttEqual(t, "the state after explain", state(), before)
		for _, s := range reply.children("subscriptions") {
			fates[s.text("client_id")+strings.TrimPrefix(s.text("filter"), "plant/#")] = s["fate"]
		}
		return reply, fates
	}

	reply, fates := explain(`{"topic": "plant/1/alarms", "persistent": true, "retain": true}`)
	reply.has(t, "outcome:refused", "rule:pmsgdlv: alldur")
	fates.has(t, "$queue/full:refuses", "$queue/roomy:withheld", "$queue/newest:withheld", "live:withheld", "cold:not_selected")
	reply.child("attributes").child("usedlq").has(t, "value:false", "source:topics: plant/+/alarms (template critical)")
	reply.child("attributes").child("pmsgdlv").has(t, "value:alldur", "source:default")
	mqttWantReason(t, c.tryPublish(mqttMessage{topic: "plant/1/alarms", qos: 1}), 0x97, reply.text("reason"))

	for request, want := range map[string]string{`"body": "{\"temp\": -1}"`: "buffered", `"headers": {"colour": "blue"}`: "buffered", `"body": "{\"temp\": 1}"`: "not_selected"} {
		_, fates = explain(`{"topic": "/topic/plant/1/temp", ` + request + "}")
		fates.has(t, "cold:"+want)
	}
	reply, fates = explain(`{"topic": "plant/1/temp", "retain": true, "headers": {"dedup-id": "once"}}`)
	reply.has(t, "outcome:accepted")
	fates.has(t, "$queue/full:dead_lettered", "$queue/roomy:buffered", "$queue/newest:discards_old", "$queue/lenient:missed", "live:delivered")
	c.publish(mqttMessage{topic: "plant/1/temp", body: "second", qos: 1, properties: mqttProperties{mqttUserProperty("dedup-id", "once")}})
	live.message("second")
	admin.holds("/queues/roomy", "first", "second")
	admin.holds("/queues/newest", "second")
	admin.holds("/queues/lenient", "first")
	admin.holds("/subscriptions/cold")
	admin.deadLetters("#", "second")

	_, fates = explain(`{"topic": "plant/1/temp", "headers": {"dedup-id": "once"}}`)
	if fates["$queue/roomy"] == "buffered" {
		t.Error("explain has a repeated dedup-id delivered")
	}
	reply, _ = explain(`{"topic": "/queue/new"}`) // and it is not created
	reply.has(t, "outcome:accepted")
}

func TestExplainAgreesOnTheOutcomeWhereNoSubscriberDecides(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: refuse, no_subscribers: refuse}, {topic: dead, no_subscribers: dead_letter}]
queues: [{name: full, max_messages: 1}, {name: closed/#, auto_create: false}]
dead_letter: {max_messages: 1}
limits: {max_retained: 1, max_queues: 1}`)
	for _, topic := range []string{
		"accept", "refuse", "dead", "dead", "$queue/full", "$queue/full", "$queue/closed/q", "$queue/1", "$queue/2", "$queue/", "$share/g/t",
		"a/${ClientID}", strings.Repeat("a/", 32) + "a", "retained/1", "retained/2",
	} {
		retain := strings.HasPrefix(topic, "retained")
		reply := g.admin(t).post("/explain", fmt.Sprintf(`{"topic": %q, "retain": %t, "body": "x"}`, topic, retain))
		answer := mqttConnect(t, g, mqttHello{}).tryPublish(mqttMessage{topic: topic, body: "x", qos: 1, retain: retain})
		if refused := answer.code >= 0x80; refused != (reply["outcome"] == "refused") || refused && reply["reason"] == nil {
			t.Errorf("%s was answered %v, and explained as %v: %v", topic, answer, reply["outcome"], reply["reason"])
		}
	}
}
