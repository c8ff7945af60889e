package e2e

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

const mqttThreeMessages = `topics: [{topic: "#", max_messages: 3, usedlq: false}]`

func mqttShowsDiscards(p mqttPacket) bool {
	return slices.Contains(p.properties.all(mqttUser), any(mqttPair{"discard-indication", "true"}))
}

func TestMQTTKeepsWithinAClientsWindow(t *testing.T) {
	t.Parallel()
	g := startGateway(t, mqttListener("receive_maximum: 2"))
	mqttEachVersion(t, func(t *testing.T, version byte, name string) {
		// Before MQTT 5 the listener's setting is the window.
		c := mqttConnect(t, g, mqttHello{version: version, id: name, properties: mqttProperties{{mqttReceiveMaximum, 2}}})
		c.subscribe(name, 2)
		publisher := mqttConnect(t, g, mqttHello{})
		publisher.send(name, 2, "1")
		publisher.send(name, 1, "2", "3", "4")
		first, second := c.hold("1"), c.hold("2")
		c.ack(mqttPUBREC, first.id)
		c.await(mqttPUBREL, first.id)
		c.ack(mqttPUBACK, 999) // answers nothing
		c.nothingMore(0)
		c.ack(mqttPUBCOMP, first.id)
		c.hold("3")
		c.nothingMore(0)
		c.settle(second)
		c.hold("4")
	})
}

func TestMQTTResumesWithinASmallerWindow(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	c := mqttConnect(t, g, mqttLasting(mqtt5, "c"))
	c.subscribe("t", 1)
	c.send("t", 1, "1", "2", "3", "4")
	open := []mqttPacket{c.hold("1"), c.hold("2"), c.hold("3"), c.hold("4")}
	c.vanish()

	c = mqttConnect(t, g, mqttLasting(mqtt5, "c", mqttProperty{mqttReceiveMaximum, 1}))
	c.settle(open[2]) // before it has been sent again
	for _, first := range slices.Delete(open, 2, 3) {
		p := c.hold(first.body)
		if !p.dup || p.id != first.id {
			t.Fatalf("got %v after %v", p, first)
		}
		c.nothingMore(0)
		c.settle(p)
	}
	c.nothingMore(1)
}

func TestMQTTEnforcesItsOwnReceiveMaximum(t *testing.T) {
	t.Parallel()
	g := startGateway(t, mqttListener("receive_maximum: 2"))
	begin := func(c *mqttClient, id int) {
		c.t.Helper()
		c.write(mqttMessage{topic: "t", qos: 2, id: id}.encode(c.version))
		c.await(mqttPUBREC, id)
	}
	wantFull := func(c *mqttClient) {
		c.t.Helper()
		c.send("t", 0, "QoS 0 is not counted")
		c.write(mqttMessage{topic: "t", qos: 1, id: 999}.encode(mqtt5))
		c.dismissed(0x93, "2")
	}
	t.Run("answered and refused publishes give their place back", func(t *testing.T) {
		c := mqttConnect(t, g, mqttHello{})
		mqttEqual(t, "the Receive Maximum", c.connack.properties.get(mqttReceiveMaximum), 2)
		begin(c, 101)
		for qos := 1; qos <= 2; qos++ {
			c.send("t", qos, "1", "2")
			mqttWantReason(t, c.tryPublish(mqttMessage{topic: "${UserID}", qos: qos}), 0x90, "")
		}
		begin(c, 102)
		wantFull(c)
	})
	t.Run("a repeated publish takes one place", func(t *testing.T) {
		c := mqttConnect(t, g, mqttHello{})
		for _, id := range []int{101, 101, 101, 102, 102} {
			begin(c, id)
		}
		wantFull(c)
	})
	t.Run("a stray PUBREL frees no place", func(t *testing.T) {
		c := mqttConnect(t, g, mqttHello{})
		begin(c, 101)
		begin(c, 102)
		c.ack(mqttPUBREL, 103)
		c.await(mqttPUBCOMP, 103)
		wantFull(c)
	})
	t.Run("MQTT 3.1.1 cannot know it", func(t *testing.T) {
		c := mqttConnect(t, g, mqttHello{version: mqtt311})
		for id := range 5 {
			begin(c, id+1)
		}
	})
}

// The client itself fails a test that sends it too large a packet.
func TestMQTTKeepsWithinAClientsMaximumPacketSize(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	small := func(size int) mqttHello {
		return mqttLasting(mqtt5, "small", mqttProperty{mqttMaximumSize, size}, mqttProperty{mqttReceiveMaximum, 1})
	}
	t.Run("a delivery is left out", func(t *testing.T) {
		c, other := mqttConnect(t, g, small(40)), mqttWatch(t, g, "t", 2)
		c.subscribe("t", 2)
		for qos := range 3 {
			fits := strings.Repeat("x", 40-len(mqttMessage{topic: "t", qos: qos}.encode(mqtt5)))
			other.send("t", qos, fits+"x", fits)
			other.receive(fits+"x", fits)
			mqttEqual(t, "the size", c.receive(fits).size, 40)
		}
		c.disconnect()
		mqttConnect(t, g, small(1000)).nothingMore(1)
	})
	t.Run("a reason string is left out", func(t *testing.T) {
		c := mqttConnect(t, g, small(30))
		mqttEqual(t, "the PUBACK's code", c.tryPublish(mqttMessage{topic: "${UserID}", qos: 1}).code, 0x90)
		mqttEqual(t, "the SUBACK's codes", c.trySubscribe(mqttFilter("#/", 0)).codes, "\x8f")
		c.write("\x00\x00")
		mqttEqual(t, "the DISCONNECT's code", c.next(mqttDISCONNECT).code, 0x81)
	})
	t.Run("no room for the SUBACK", func(t *testing.T) {
		c := mqttConnect(t, g, small(30))
		mqttEqual(t, "the size", c.trySubscribe(strings.Repeat(mqttFilter("a", 0), 25)).size, 30)
		c.write(mqttFrame(mqttSUBSCRIBE, "\x00\x09\x00"+strings.Repeat(mqttFilter("a", 0), 26)))
		mqttEqual(t, "the DISCONNECT's code", c.next(mqttDISCONNECT).code, 0x95)
	})
	t.Run("no room for the CONNACK", func(t *testing.T) {
		c := mqttConnect(t, g, small(1000))
		mqttEqual(t, "the code", mqttRefused(t, g, small(10)).code, 0x83)
		mqttKnock(t, g, small(4)).closed()
		c.sync() // a refused client takes nothing over
	})
}

func TestMQTTFullBacklogRefusesAPublishWithoutATrace(t *testing.T) {
	t.Parallel()
	g := startGateway(t, mqttThreeMessages)
	hello, publisher := mqttLasting(mqtt5, "laggard"), mqttConnect(t, g, mqttHello{})
	mqttLeaveSubscribed(t, g, hello, "t", 1)
	others := []*mqttClient{mqttWatch(t, g, "t", 0), mqttWatch(t, g, "t", 1)}
	for _, body := range []string{"1", "2", "3"} {
		publisher.retain("t", 1, body)
		for _, c := range others {
			c.receive(body)
			c.sync()
		}
	}
	wantRefused := func() {
		t.Helper()
		for qos := 1; qos <= 2; qos++ {
			mqttWantReason(t, publisher.tryPublish(mqttMessage{topic: "t", body: "refused", qos: qos, retain: true}), 0x97, "laggard")
		}
	}
	wantRefused()
	g.awaitOutput(t, "max_messages")
	publisher.send("elsewhere", 1, "accepted")
	publisher.send("t", 0, "direct")
	for _, c := range others {
		mqttEqual(t, "the discard indication", mqttShowsDiscards(c.receive("direct")), false)
		c.nothingMore(1)
	}
	mqttWatch(t, g, "t", 0).receive("3")

	c := mqttConnect(t, g, hello)
	first := c.hold("1")
	wantRefused() // unacknowledged messages count
	c.settle(first)
	c.receive("2", "3")
	c.sync()
	publisher.lastID-- // the id of a refused QoS 2 publish is free for a new message
	publisher.send("t", 2, "4")
	c.receive("4")
	c.nothingMore(1)
}

func TestMQTTFullBacklogClosesAnOlderClientAfterItsAcks(t *testing.T) {
	t.Parallel()
	g := startGateway(t, mqttThreeMessages)
	for _, version := range []byte{mqtt31, mqtt311} {
		topic := strconv.Itoa(int(version))
		hello := mqttLasting(mqtt5, topic)
		mqttLeaveSubscribed(t, g, hello, topic, 1)
		other, publisher := mqttWatch(t, g, "later", 1), mqttConnect(t, g, mqttHello{version: version, id: "old"})
		var packets []string
		for i, to := range []string{topic, topic, topic, topic, "later"} {
			packets = append(packets, mqttMessage{topic: to, body: strconv.Itoa(i + 1), qos: 1, id: i + 1}.encode(version))
		}
		publisher.write(packets...)
		for id := 1; id <= 3; id++ {
			publisher.await(mqttPUBACK, id)
		}
		publisher.closed()
		other.nothingMore(1)

		c := mqttConnect(t, g, hello)
		c.receive("1", "2", "3")
		c.nothingMore(1)
		mqttConnect(t, g, mqttHello{version: version, id: "old"}).send(topic, 1, "4")
		c.receive("4")
	}
}

func TestMQTTWillIsNeverRefused(t *testing.T) {
	t.Parallel()
	g := startGateway(t, mqttThreeMessages)
	full, c := mqttWatch(t, g, "t", 1), mqttConnect(t, g, mqttWithWill(mqttHello{id: "will"}, "t"))
	c.send("t", 1, "1", "2", "3")
	c.vanish()
	full.receive("1", "2", "3", "will")
}

func TestMQTTDirectSubscriptionLearnsWhatItMissedWhileAway(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	hello, publisher := mqttLasting(mqtt5, "direct"), mqttConnect(t, g, mqttHello{})
	mqttLeaveSubscribed(t, g, hello, "t", 0)
	publisher.send("t", 1, "missed")
	c := mqttConnect(t, g, hello)
	publisher.send("t", 1, "next", "later")
	mqttEqual(t, "the indication on the next message", mqttShowsDiscards(c.receive("next")), true)
	mqttEqual(t, "the indication on a later message", mqttShowsDiscards(c.receive("later")), false)
}

func TestMQTTSlowReaderMissesMessagesButNoControlPacket(t *testing.T) {
	t.Parallel()
	g := startGateway(t, mqttListener("max_direct_bytes: 256KiB"))
	slow, prompt, publisher := mqttWatch(t, g, "t", 0), mqttWatch(t, g, "t", 0), mqttConnect(t, g, mqttHello{})
	slow.subscribe("unwanted", 0)
	padding, sent := strings.Repeat(" ", 128<<10), 0
	// How much the sockets hold differs between systems, so the log tells when they are full.
	for ; !strings.Contains(g.output.String(), "missed a message"); sent++ {
		if sent == 2000 {
			t.Fatal("the gateway holds all that a stalled reader is sent")
		}
		publisher.send("t", sent%2, strconv.Itoa(sent)+padding)
		mqttEqual(t, "the prompt reader's indication", mqttShowsDiscards(prompt.receive(strconv.Itoa(sent)+padding)), false)
	}
	slow.write(mqttFrame(mqttPINGREQ, ""), mqttFrame(mqttUNSUBSCRIBE, "\x00\x09\x00"+mqttString("unwanted")))
	slow.await(mqttPINGRESP, 0)
	slow.await(mqttUNSUBACK, 9)
	arrived := len(slow.inbox)
	publisher.send("t", 0, strconv.Itoa(sent), "later")
	if arrived >= sent {
		t.Fatalf("%d of %d arrived, want some missed", arrived, sent)
	}
	for next := 0; next <= sent; {
		p := slow.delivery()
		n, err := strconv.Atoi(strings.TrimSpace(p.body))
		if err != nil || n < next || mqttShowsDiscards(p) != (n > next) {
			t.Fatalf("got %v, want %d, or a later one with the indication", p, next)
		}
		next = n + 1
	}
	mqttEqual(t, "the indication on a later message", mqttShowsDiscards(slow.receive("later")), false)
}
