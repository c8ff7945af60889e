package e2e

import (
	"strconv"
	"testing"
	"time"
)

func mqttWantPresent(c *mqttClient, present bool) {
	c.t.Helper()
	mqttEqual(c.t, "Session Present", c.connack.present, present && c.version != mqtt31) // MQTT 3.1 has no such flag
}

func TestMQTTSessionKeepsMessagesUntilACleanStart(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	mqttEachVersion(t, func(t *testing.T, version byte, name string) {
		hello, publisher := mqttLasting(version, name), mqttConnect(t, g, mqttHello{})
		c := mqttConnect(t, g, hello)
		mqttWantPresent(c, false)
		c.subscribe(name, 2)
		c.disconnect()
		for qos := range 3 {
			publisher.send(name, qos, strconv.Itoa(qos))
		}
		c = mqttConnect(t, g, hello)
		mqttWantPresent(c, true)
		for qos := 1; qos <= 2; qos++ {
			if p := c.receive(strconv.Itoa(qos)); p.qos != qos || p.dup {
				t.Fatalf("got %v, want a first delivery at QoS %d", p, qos)
			}
		}
		c.nothingMore(1)
		c.vanish()

		publisher.send(name, 1, "discarded")
		for _, hello := range []mqttHello{{version: version, id: name}, hello} { // the clean one leaves no session either
			c = mqttConnect(t, g, hello)
			mqttWantPresent(c, false)
			publisher.send(name, 1, "not subscribed")
			c.nothingMore(1)
			c.disconnect()
		}
	})
}

// A will that is delayed for longer than its session lasts announces the session's end.
func TestMQTTSessionsExpire(t *testing.T) {
	t.Parallel()
	lateWill := &mqttMessage{topic: "ended", body: "x", properties: mqttProperties{{mqttWillDelay, 3600}}}
	for name, test := range map[string]struct {
		config           string
		connect, granted any
		disconnect       mqttProperties
	}{
		"as CONNECT asks":       {connect: 1},
		"as DISCONNECT asks":    {connect: 3600, disconnect: mqttProperties{{mqttSessionExpiry, 1}}},
		"at max_session_expiry": {config: "limits: {max_session_expiry: 1s}", connect: 1<<32 - 1, granted: 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startGateway(t, test.config)
			watcher := mqttWatch(t, g, "ended", 0)
			old := mqttLasting(mqtt311, "old")
			mqttLeaveSubscribed(t, g, old, "t", 1)
			c := mqttConnect(t, g, mqttHello{id: "brief", properties: mqttProperties{{mqttSessionExpiry, test.connect}}, will: lateWill})
			mqttEqual(t, "the granted expiry", c.connack.properties.get(mqttSessionExpiry), test.granted)
			c.subscribe("t", 1)
			left := time.Now()
			c.disconnectWith(0x04, test.disconnect...)
			c.closed()
			watcher.send("t", 1, "lost")
			watcher.receive("x")
			if lasted := time.Since(left); lasted < 990*time.Millisecond {
				t.Fatalf("the session lasted only %v", lasted)
			}
			c = mqttConnect(t, g, mqttLasting(mqtt5, "brief"))
			mqttWantPresent(c, false)
			c.nothingMore(1)
			mqttWantPresent(mqttConnect(t, g, old), test.config == "")
		})
	}
}

func TestMQTTDisconnectCanEndASessionButNotCreateOne(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	c := mqttConnect(t, g, mqttLasting(mqtt5, "c"))
	c.disconnectWith(0, mqttProperty{mqttSessionExpiry, 0})
	c.closed()

	c = mqttConnect(t, g, mqttHello{id: "c", resume: true})
	mqttWantPresent(c, false)
	c.disconnectWith(0, mqttProperty{mqttSessionExpiry, 60})
	c.dismissed(0x82, "expiry")
	mqttWantPresent(mqttConnect(t, g, mqttLasting(mqtt5, "c")), false)
}

func TestMQTTTakeoverClosesTheOldConnectionAndKeepsTheSession(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	mqttEachVersion(t, func(t *testing.T, version byte, name string) {
		old := mqttConnect(t, g, mqttLasting(version, name))
		old.subscribe(name, 1)
		old.send(name, 1, "open")
		first := old.hold("open")
		c := mqttConnect(t, g, mqttLasting(mqtt5, name))
		old.dismissed(0x8E, "taken over")
		mqttWantPresent(c, true)
		if p := c.receive("open"); !p.dup || p.id != first.id {
			t.Fatalf("got %v after %v", p, first)
		}
	})
}

func TestMQTTTakeoverUnderLoadLeavesNoGap(t *testing.T) {
	t.Parallel()
	const rounds, each = 5, 400
	g := startGateway(t, "")
	hello := mqttLasting(mqtt5, "busy", mqttProperty{mqttReceiveMaximum, 50})
	c, publisher := mqttConnect(t, g, hello), mqttConnect(t, g, mqttHello{})
	c.subscribe("t", 1)
	next := 0
	readUpTo := func(end int) {
		for next < end {
			p := c.delivery()
			if n, err := strconv.Atoi(p.body); err != nil || n > next || n < next && !p.dup {
				t.Fatalf("got %v, want %d or a marked repeat", p, next)
			} else if n == next {
				next++
			}
			c.settle(p)
		}
	}
	for round := range rounds {
		for i := range each { // publishes, deliveries and acknowledgements are all under way at the takeover
			publisher.write(mqttMessage{topic: "t", body: strconv.Itoa(round*each + i), qos: 1, id: i + 1}.encode(mqtt5))
		}
		readUpTo(round*each + each/4)
		old := c
		c = mqttConnect(t, g, hello)
		old.dismissed(0x8E, "taken over")
		for i := range each {
			mqttEqual(t, "the PUBACK's code", publisher.await(mqttPUBACK, i+1).code, 0)
		}
	}
	readUpTo(rounds * each)
	c.nothingMore(1)
}

func TestMQTTResendsUnacknowledgedMessagesFirstWithTheirIDs(t *testing.T) {
	t.Parallel()
	const count = 1000
	g := startGateway(t, "")
	mqttEachVersion(t, func(t *testing.T, version byte, name string) {
		hello := mqttLasting(version, name)
		c, publisher := mqttConnect(t, g, hello), mqttConnect(t, g, mqttHello{})
		c.subscribe(name, 1)
		publisher.pour(count, func(i int) mqttMessage { return mqttMessage{topic: name, body: strconv.Itoa(i), qos: 1} })
		var open []mqttPacket
		for i := range count {
			open = append(open, c.hold(strconv.Itoa(i)))
		}
		c.settle(open[500])
		c.vanish()
		publisher.send(name, 1, "newer")

		c = mqttConnect(t, g, hello)
		for _, first := range append(open[:500], open[501:]...) {
			if p := c.receive(first.body); !p.dup || first.dup || p.id != first.id {
				t.Fatalf("got %v after %v", p, first)
			}
		}
		mqttEqual(t, "DUP of a newer message", c.receive("newer").dup, false)
	})
}

func TestMQTTAssignsClientIDs(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	first, second := mqttConnect(t, g, mqttLasting(mqtt5, "")), mqttConnect(t, g, mqttHello{})
	id, _ := first.connack.properties.get(mqttAssignedID).(string)
	if other := second.connack.properties.get(mqttAssignedID); id == "" || other == nil || other == id {
		t.Fatalf("the ids are %q and %q", id, other)
	}
	first.disconnect()
	back := mqttConnect(t, g, mqttLasting(mqtt5, id))
	mqttWantPresent(back, true)
	mqttEqual(t, "the id assigned to a client that has one", back.connack.properties.get(mqttAssignedID), nil)

	for _, c := range []*mqttClient{mqttConnect(t, g, mqttHello{version: mqtt311}), mqttConnect(t, g, mqttHello{version: mqtt311})} {
		c.sync() // neither has taken the other over
	}
	mqttEqual(t, "the code for a lasting 3.1.1 session", mqttRefused(t, g, mqttLasting(mqtt311, "")).code, 2)
	mqttEqual(t, "the code for MQTT 3.1", mqttRefused(t, g, mqttHello{version: mqtt31}).code, 2)
}

func TestMQTTKeepaliveDropsOnlySilentClients(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	idle := mqttWatch(t, g, "will", 0) // its keepalive is 0
	pinger := mqttConnect(t, g, mqttHello{keepalive: 2})
	started := time.Now()
	silent := []*mqttClient{
		mqttConnect(t, g, mqttHello{keepalive: 1, will: &mqttMessage{topic: "will", body: "timed out"}}),
		mqttConnect(t, g, mqttHello{version: mqtt311, keepalive: 2}),
	}
	ticker, done := time.NewTicker(100*time.Millisecond), make(chan struct{})
	defer ticker.Stop()
	stop := make(chan struct{}, 1)
	defer close(stop)
	pings := 0
	go func() {
		defer close(done)
		for ; ; pings++ {
			select {
			case <-ticker.C:
				_, _ = pinger.conn.Write([]byte{mqttPINGREQ, 0}) // a failure shows as a missing PINGRESP
			case <-stop:
				return
			}
		}
	}()
	for i, c := range silent {
		c.dismissed(0x8D, "")
		if waited := time.Since(started); waited < time.Duration(i+1)*1500*time.Millisecond {
			t.Fatalf("a keepalive of %d s ended after %v", i+1, waited)
		}
	}
	stop <- struct{}{}
	<-done
	for range pings {
		pinger.next(mqttPINGRESP)
	}
	pinger.sync()
	idle.receive("timed out")
}

func TestMQTTMaxKeepaliveCapsWhatClientsAskFor(t *testing.T) {
	t.Parallel()
	g := startGateway(t, mqttListener("max_keepalive: 1s"))
	var clients []*mqttClient
	for asked, told := range map[int]any{0: 1, 1: nil, 3600: 1} {
		c := mqttConnect(t, g, mqttHello{keepalive: asked})
		mqttEqual(t, "the Server Keep Alive", c.connack.properties.get(mqttServerKeepAlive), told)
		clients = append(clients, c)
	}
	clients = append(clients, mqttConnect(t, g, mqttHello{version: mqtt311, keepalive: 1}))
	mqttRefused(t, g, mqttHello{version: mqtt311, keepalive: 0})
	mqttRefused(t, g, mqttHello{version: mqtt311, keepalive: 2})
	for _, c := range clients {
		c.dismissed(0x8D, "")
	}
}

func TestMQTTQueuesQoS0OnlyWhereConfigured(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "topics: [{topic: kept, queue_qos0: true}]")
	hello, publisher := mqttLasting(mqtt311, "away"), mqttConnect(t, g, mqttHello{})
	mqttLeaveSubscribed(t, g, hello, "+", 1)
	publisher.send("other", 0, "lost")
	publisher.send("kept", 0, "1", "2")
	c := mqttConnect(t, g, hello)
	publisher.send("kept", 0, "3")
	mqttEqual(t, "the QoS", c.receive("1").qos, 0)
	c.receive("2", "3")
	c.vanish()
	mqttConnect(t, g, hello).nothingMore(1)
}
