package e2e

import (
	"fmt"
	"testing"
)

func (c *mqttClient) retain(topic string, qos int, body string) {
	c.t.Helper()
	c.publish(mqttMessage{topic: topic, qos: qos, body: body, retain: true})
}

func TestMQTTRetainsTheLatestValueUntilItIsCleared(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	mqttEachVersion(t, func(t *testing.T, version byte, name string) {
		c := mqttConnect(t, g, mqttHello{version: version, id: name})
		for qos := range 3 {
			c.retain(name, 1, "older")
			c.retain(name, qos, "latest")
			c.send(name, 1, "not retained")
			for granted := range 3 {
				c.subscribe(name, granted)
				if p := c.receive("latest"); !p.retain || p.qos != min(qos, granted) {
					t.Fatalf("retained at QoS %d, subscribed at QoS %d: got %v", qos, granted, p)
				}
			}
			c.unsubscribe(name)
		}
		live := mqttWatch(t, g, name, 1|mqttRetainedNever)
		c.retain(name, 0, "")
		live.receive("")
		c.subscribe(name, 1)
		c.nothingMore(1)
	})
}

func TestMQTTRetainHandlingSaysWhenValuesAreSent(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	mqttConnect(t, g, mqttHello{}).publish(mqttMessage{topic: "t", body: "value", qos: 1, retain: true, properties: mqttEveryProperty})
	id := mqttProperty{mqttSubscriptionID, 7}
	for handling, sent := range map[int][2]bool{0: {true, true}, mqttRetainedIfNew: {true, false}, mqttRetainedNever: {}} {
		c := mqttConnect(t, g, mqttHello{})
		for _, wanted := range sent {
			if c.subscribe("t", 1|handling, id); wanted {
				mqttWantProperties(t, c.receive("value").properties, append(mqttProperties{id}, mqttEveryProperty...))
			}
			c.nothingMore(1)
		}
	}
}

func TestMQTTLiveMessagesKeepRetainOnlyIfAsked(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	plain, asPublished := mqttWatch(t, g, "t", 1), mqttWatch(t, g, "t", 1|mqttRetainAsPublished)
	for qos := range 2 {
		for _, retain := range []bool{true, false} {
			plain.publish(mqttMessage{topic: "t", body: "x", qos: qos, retain: retain})
			mqttEqual(t, "RETAIN", plain.receive("x").retain, false)
			mqttEqual(t, "RETAIN as published", asPublished.receive("x").retain, retain)
		}
	}
}

func TestMQTTRetainedValuesSurviveACrashIfPersistent(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "topics: [{topic: always, persist_retained: always}]")
	c := mqttConnect(t, g, mqttHello{})
	c.retain("direct", 0, "lost")
	c.retain("replaced", 1, "must not come back")
	c.retain("replaced", 0, "lost")
	c.retain("cleared", 1, "must not come back")
	c.retain("cleared", 0, "")
	c.retain("always", 0, "kept by setting")
	c.retain("persistent", 1, "older")
	c.publish(mqttMessage{topic: "persistent", body: "kept", qos: 2, retain: true, properties: mqttEveryProperty})
	g.crash()

	c = mqttWatch(t, g, "persistent", 2)
	p := c.receive("kept")
	mqttEqual(t, "QoS and RETAIN", []any{p.qos, p.retain}, []any{2, true})
	mqttWantProperties(t, p.properties, mqttEveryProperty)
	c.subscribe("always", 2)
	mqttEqual(t, "the QoS", c.receive("kept by setting").qos, 0)
	for _, topic := range []string{"direct", "replaced", "cleared"} {
		if c.subscribe(topic, 1); g.cluster != nil && topic != "cleared" { // a cluster keeps them all
			c.receive("lost")
		}
	}
	c.nothingMore(1)
}

func TestMQTTDeliversEveryOneOfManyRetainedValues(t *testing.T) {
	t.Parallel()
	const count = 20000
	// Retained values are paced outside a subscription's limits.
	g := startGateway(t, `topics: [{topic: "#", max_messages: 100}]`+"\n"+mqttListener("max_direct_bytes: 16KiB"))
	publisher := mqttConnect(t, g, mqttHello{})
	publisher.pour(count, func(i int) mqttMessage {
		topic := fmt.Sprintf("site/%d/%d", i%100, i)
		return mqttMessage{topic: topic, body: topic, qos: 1, retain: true}
	})
	for qos := range 2 {
		c, seen := mqttWatch(t, g, "#", qos), map[string]bool{}
		var acks []string
		for len(seen) < count {
			p := c.delivery()
			if seen[p.topic] || p.body != p.topic || !p.retain || p.qos != qos {
				t.Fatalf("after %d values at QoS %d: got %v", len(seen), qos, p)
			}
			if seen[p.topic] = true; qos > 0 {
				acks = append(acks, mqttFrame(mqttPUBACK, mqttInt(p.id, 2)))
			}
			if len(acks) == 100 {
				c.write(acks...)
				acks = nil
			}
		}
		c.nothingMore(1)
	}
}

func TestMQTTRetainedValueNeverFollowsANewerOne(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	publisher := mqttConnect(t, g, mqttHello{})
	for _, topic := range []string{"a", "b"} {
		publisher.retain(topic, 1, "old")
	}
	c := mqttConnect(t, g, mqttHello{properties: mqttProperties{{mqttReceiveMaximum, 1}}})
	c.subscribe("+", 1)
	first := c.hold("old") // the other value now waits for the window
	publisher.send(map[string]string{"a": "b", "b": "a"}[first.topic], 0, "new")
	c.settle(first)
	c.receive("old", "new")
}
