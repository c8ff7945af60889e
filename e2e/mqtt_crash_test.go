package e2e

import (
	"testing"
	"time"
)

func TestMQTTSubscriptionsSurviveACrashWithTheirOptions(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	hello := mqttLasting(mqtt5, "c")
	c := mqttConnect(t, g, hello)
	c.subscribe("options", 1)
	c.subscribe("options", 2|mqttNoLocal|mqttRetainAsPublished, mqttProperty{mqttSubscriptionID, 300})
	c.subscribe("direct", 0)
	c.subscribe("removed", 1)
	c.unsubscribe("removed")
	mqttLeaveSubscribed(t, g, mqttLasting(mqtt311, "cleaned"), "removed", 1)
	mqttConnect(t, g, mqttHello{version: mqtt311, id: "cleaned"}).subscribe("removed", 1)
	g.crash()

	c, publisher := mqttConnect(t, g, hello), mqttConnect(t, g, mqttHello{})
	mqttWantPresent(c, true)
	mqttWantPresent(mqttConnect(t, g, mqttLasting(mqtt311, "cleaned")), false)
	mqttEqual(t, "the code for a topic with no subscriber left", publisher.tryPublish(mqttMessage{topic: "removed", qos: 1}).code, 0x10)
	c.send("options", 2, "own")
	publisher.retain("options", 2, "other")
	if p := c.receive("other"); p.qos != 2 || !p.retain || p.properties.get(mqttSubscriptionID) != 300 {
		t.Fatalf("got %v", p)
	}
	publisher.send("direct", 1, "demoted")
	mqttEqual(t, "the QoS", c.receive("demoted").qos, 0)
	c.subscribe("options", 2|mqttRetainedIfNew)
	c.nothingMore(1)
}

func TestMQTTDeliveriesResumeAtTheirStageAfterACrash(t *testing.T) {
	t.Parallel()
	mqttEachVersion(t, func(t *testing.T, version byte, _ string) {
		t.Parallel()
		g := startGateway(t, mqttListener("receive_maximum: 3"))
		hello, id := mqttLasting(version, "c", mqttProperty{mqttReceiveMaximum, 3}), mqttProperty{mqttSubscriptionID, 9}
		c, publisher := mqttConnect(t, g, hello), mqttConnect(t, g, mqttHello{})
		c.subscribe("t", 2, id)
		for qos := 1; qos <= 2; qos++ {
			publisher.send("t", qos, "settled")
			c.receive("settled")
		}
		publisher.send("t", 2, "released", "unreceived")
		publisher.send("t", 1, "unacknowledged")
		publisher.publish(mqttMessage{topic: "t", body: "unsent", qos: 1, properties: mqttEveryProperty})
		released, open := c.hold("released"), []mqttPacket{c.hold("unreceived"), c.hold("unacknowledged")}
		c.ack(mqttPUBREC, released.id)
		c.await(mqttPUBREL, released.id)
		g.crash()

		c = mqttConnect(t, g, hello)
		c.await(mqttPUBREL, released.id)
		c.ack(mqttPUBCOMP, released.id)
		for _, first := range open {
			if p := c.receive(first.body); !p.dup || p.id != first.id || p.qos != first.qos {
				t.Fatalf("got %v after %v", p, first)
			}
		}
		p := c.receive("unsent")
		mqttEqual(t, "DUP of a first delivery", p.dup, false)
		if version == mqtt5 {
			mqttWantProperties(t, p.properties, append(mqttProperties{id}, mqttEveryProperty...))
		}
		c.nothingMore(1)
	})
}

func TestMQTTQoS2PublishRepeatedAcrossCrashesIsDeliveredOnce(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	subscriber := mqttLasting(mqtt5, "subscriber")
	mqttLeaveSubscribed(t, g, subscriber, "t", 2)
	publishers := []mqttHello{mqttLasting(mqtt31, "3.1"), mqttLasting(mqtt311, "3.1.1"), mqttLasting(mqtt5, "5.0")}
	for attempt := range 3 {
		if attempt > 0 {
			g.crash()
		}
		for _, hello := range publishers {
			c := mqttConnect(t, g, hello)
			c.write(mqttMessage{topic: "t", body: hello.id, qos: 2, id: 1, dup: attempt > 0}.encode(c.version))
			mqttEqual(t, "the PUBREC's code", c.await(mqttPUBREC, 1).code, 0)
			if attempt == 2 {
				c.ack(mqttPUBREL, 1)
				mqttEqual(t, "the PUBCOMP's code", c.await(mqttPUBCOMP, 1).code, 0)
			}
		}
	}
	g.crash()
	for _, hello := range publishers {
		mqttConnect(t, g, hello).send("t", 2, "same id, new message")
	}
	c := mqttConnect(t, g, subscriber)
	c.receive("3.1", "3.1.1", "5.0", "same id, new message", "same id, new message", "same id, new message")
	c.nothingMore(1)
}

func TestMQTTExpiryClocksRunWhileTheGatewayIsDown(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	lasting := mqttLasting(mqtt5, "lasting")
	mqttLeaveSubscribed(t, g, lasting, "t", 1)
	mqttLeaveSubscribed(t, g, mqttHello{id: "brief", properties: mqttProperties{{mqttSessionExpiry, 1}}}, "t", 1)
	mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, "shortened"), "other", 1)
	c := mqttConnect(t, g, mqttHello{id: "shortened", resume: true}) // now it ends with its connection
	c.publish(mqttMessage{topic: "t", body: "expired", qos: 1, retain: true, properties: mqttProperties{{mqttMessageExpiry, 1}}})
	c.send("t", 1, "kept")
	g.kill()
	time.Sleep(1100 * time.Millisecond) // the intervals count whole seconds
	g.start()

	for _, id := range []string{"brief", "shortened"} {
		mqttWantPresent(mqttConnect(t, g, mqttLasting(mqtt5, id)), false)
	}
	c = mqttConnect(t, g, lasting)
	c.receive("kept")
	c.subscribe("t", 1)
	c.nothingMore(1)
}
