package e2e

import (
	"testing"
	"time"
)

func mqttWithWill(hello mqttHello, topic string, properties ...mqttProperty) mqttHello {
	hello.will = &mqttMessage{topic: topic, body: hello.id, qos: 1, properties: properties}
	return hello
}

func TestMQTTWillFollowsEveryEndButANormalDisconnect(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	mqttEachVersion(t, func(t *testing.T, version byte, name string) {
		watcher := mqttWatch(t, g, name, 2)
		hello := mqttWithWill(mqttHello{version: version, id: name}, name)
		mqttConnect(t, g, hello).disconnect()
		watcher.nothingMore(1)

		c := mqttConnect(t, g, hello)
		c.write(mqttMessage{topic: name, body: "last words", qos: 0}.encode(version))
		c.vanish()
		if p := watcher.receive("last words", name); p.qos != 1 || p.retain {
			t.Fatalf("got %v", p)
		}

		c = mqttConnect(t, g, hello)
		c.write("\xE1\x00") // a DISCONNECT that is not valid
		if version != mqtt31 {
			c.dismissed(0x81, "flags")
			watcher.receive(name)
		} else {
			c.closed() // MQTT 3.1 does not use these flags
		}

		c = mqttConnect(t, g, hello)
		mqttConnect(t, g, mqttHello{id: name})
		c.dismissed(0x8E, "")
		watcher.receive(name)
		watcher.nothingMore(1)
	})
}

func TestMQTTDisconnectCanAskForTheWill(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	watcher := mqttWatch(t, g, "will", 1)
	for _, code := range []int{0x04, 0x80} {
		c := mqttConnect(t, g, mqttWithWill(mqttHello{id: "c"}, "will"))
		c.disconnectWith(code)
		c.closed()
		watcher.receive("c")
	}
}

func TestMQTTWillKeepsItsPropertiesAndCanBeRetained(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	live := mqttWatch(t, g, "will", 2)
	properties := append(mqttProperties{{mqttWillDelay, 0}}, mqttEveryProperty...)
	mqttConnect(t, g, mqttHello{will: &mqttMessage{topic: "will", body: "gone", qos: 2, retain: true, properties: properties}}).vanish()
	for _, retained := range []bool{false, true} {
		if retained {
			live = mqttWatch(t, g, "will", 2)
		}
		p := live.receive("gone")
		if p.qos != 2 || p.retain != retained {
			t.Fatalf("got %v", p)
		}
		mqttWantProperties(t, p.properties, mqttEveryProperty)
	}
}

func TestMQTTWillDelayLetsAClientReturn(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	watcher := mqttWatch(t, g, "will", 1)
	delay := mqttProperty{mqttWillDelay, 2}

	// These wills would be due before the one that the watcher waits for.
	returns := mqttConnect(t, g, mqttWithWill(mqttLasting(mqtt5, "returns"), "will", delay))
	returns.vanish()
	mqttConnect(t, g, mqttLasting(mqtt5, "returns"))
	mqttConnect(t, g, mqttWithWill(mqttLasting(mqtt5, "taken over"), "will", delay))
	mqttConnect(t, g, mqttLasting(mqtt5, "taken over"))

	// The will's expiry counts from its publication, so a delay that is longer does not use it up.
	c := mqttConnect(t, g, mqttWithWill(mqttLasting(mqtt5, "stays away"), "will", delay, mqttProperty{mqttMessageExpiry, 2}))
	left := time.Now()
	c.vanish()
	if p := watcher.receive("stays away"); time.Since(left) < 1990*time.Millisecond || p.properties.get(mqttMessageExpiry) == nil {
		t.Fatalf("got %v after %v", p, time.Since(left))
	}
	watcher.nothingMore(1)
	mqttWantPresent(mqttConnect(t, g, mqttLasting(mqtt5, "stays away")), true)
}

func TestMQTTWillDelayEndsWithTheSession(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	watcher := mqttWatch(t, g, "will", 1)
	delay := mqttProperty{mqttWillDelay, 3600}
	mqttConnect(t, g, mqttWithWill(mqttHello{id: "no session"}, "will", delay)).vanish()
	watcher.receive("no session")

	mqttConnect(t, g, mqttWithWill(mqttLasting(mqtt5, "cleaned"), "will", delay)).vanish()
	watcher.nothingMore(1)
	mqttConnect(t, g, mqttHello{id: "cleaned"})
	watcher.receive("cleaned")
}

func TestMQTTWillsArePublishedOnceAtTheNextStart(t *testing.T) {
	t.Parallel()
	for _, end := range []string{"kill", "stop"} {
		t.Run(end, func(t *testing.T) {
			t.Parallel()
			g := startGateway(t, "")
			hello := mqttLasting(mqtt5, "watcher")
			mqttLeaveSubscribed(t, g, hello, "will", 1)
			mqttConnect(t, g, mqttWithWill(mqttHello{id: "polite"}, "will")).disconnect()
			mqttConnect(t, g, mqttWithWill(mqttLasting(mqtt5, "delayed"), "will", mqttProperty{mqttWillDelay, 3600}))
			c := mqttConnect(t, g, mqttWithWill(mqttHello{id: "cut off"}, "will", mqttEveryProperty...))
			if end == "kill" {
				g.crash()
			} else {
				g.stop()
				c.dismissed(0x8B, "stopping")
				g.start()
			}
			watcher := mqttConnect(t, g, hello)
			mqttWantProperties(t, watcher.receive("cut off").properties, mqttEveryProperty)
			watcher.nothingMore(1)

			g.crash()
			watcher = mqttConnect(t, g, hello)
			watcher.nothingMore(1)
			mqttConnect(t, g, mqttHello{id: "delayed"}) // ends the session, whose will has waited all along
			watcher.receive("delayed")
		})
	}
}
