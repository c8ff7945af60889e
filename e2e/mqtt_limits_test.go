package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestMQTTRefusesBadPacketsAndCarriesOn(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	watcher := mqttWatch(t, g, "#", 1)
	mqttEachVersion(t, func(t *testing.T, version byte, name string) {
		none := mqttProperties{}.encode(version)
		type fault struct {
			packet string
			code   int
		}
		faults := map[string]fault{
			"type 0":             {"\x00\x00", 0x81},
			"five-byte length":   {"\x30\xff\xff\xff\xff\x01", 0x81},
			"second CONNECT":     {mqttHello{version: version, id: "again"}.encode(), 0x82},
			"a server's packet":  {"\xD0\x00", 0x82},
			"AUTH":               {"\xF0\x00", 0x82},
			"QoS 3":              {mqttMessage{topic: "t", qos: 3, id: 1}.encode(version), 0x81},
			"packet id 0":        {mqttMessage{topic: "t", qos: 1}.encode(version), 0x82},
			"wildcard in a name": {mqttMessage{topic: "t/+"}.encode(version), 0x90},
			"too many levels":    {mqttMessage{topic: strings.Repeat("/", 32)}.encode(version), 0x90},
			"not UTF-8":          {mqttMessage{topic: "\xed\xa0\x80"}.encode(version), 0x81},
			"topic cut short":    {"\x30\x03\x00\x09t", 0x81},
			"SUBSCRIBE flags":    {mqttFrame(0x80, "\x00\x01"+none+mqttFilter("t", 0)), 0x81},
			"no filter":          {mqttFrame(mqttSUBSCRIBE, "\x00\x01"+none), 0x82},
		}
		if version == mqtt5 {
			with := func(ps ...mqttProperty) string { return mqttMessage{topic: "t", properties: ps}.encode(mqtt5) }
			faults["alias 0"] = fault{with(mqttProperty{mqttAlias, 0}), 0x94}
			faults["foreign property"] = fault{with(mqttProperty{mqttSessionExpiry, 1}), 0x81}
			faults["repeated property"] = fault{with(mqttProperty{mqttContentType, "a"}, mqttProperty{mqttContentType, "a"}), 0x82}
		}
		for what, fault := range faults {
			t.Run(what, func(t *testing.T) {
				c := mqttConnect(t, g, mqttHello{version: version, id: name})
				c.write(mqttMessage{topic: "t", body: "before", qos: 1, id: 1}.encode(version), fault.packet,
					mqttMessage{topic: "t", body: "after", qos: 1, id: 2}.encode(version))
				c.await(mqttPUBACK, 1)
				c.dismissed(fault.code, "")
			})
			watcher.receive("before")
		}
	})
	watcher.nothingMore(1)
}

func TestMQTTRefusesBadConnects(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	watcher := mqttWatch(t, g, "#", 1)
	publish := mqttMessage{topic: "t"}
	for _, opening := range []string{
		"GET / HTTP/1.1\r\n\r\n",
		publish.encode(mqtt311),
		mqttFrame(mqttCONNECT, mqttString("MQTX")+"\x04\x02\x00\x00"+mqttString("c")),
		mqttFrame(mqttCONNECT, mqttString("MQTT")+"\x04\x03\x00\x00"+mqttString("c")),
		mqttHello{version: mqtt311, will: &mqttMessage{topic: "#"}}.encode(),
	} {
		c := mqttDial(t, g, mqtt311)
		c.write(opening, publish.encode(mqtt311))
		c.closed()
	}
	c := mqttDial(t, g, mqtt311)
	c.write(mqttHello{version: 6, id: "c"}.encode(), publish.encode(mqtt311))
	mqttEqual(t, "the code for an unknown level", c.next(mqttCONNACK).code, 1)
	c.closed()

	will := &mqttMessage{topic: "never published"}
	for code, hello := range map[int]mqttHello{
		0x81: {id: "\xff", will: will},
		0x82: {properties: mqttProperties{{mqttReceiveMaximum, 0}}, will: will},
		0x8C: {properties: mqttProperties{{mqttAuthMethod, "SCRAM-SHA-1"}}, will: will},
		0x90: {will: &mqttMessage{topic: "a/+"}},
	} {
		mqttWantReason(t, mqttRefused(t, g, hello), code, "")
	}
	watcher.nothingMore(1)
}

func TestMQTTLimitsConnections(t *testing.T) {
	t.Parallel()
	g := startGateway(t, mqttListener("max_connections: 2"))
	first, second := mqttConnect(t, g, mqttHello{}), mqttConnect(t, g, mqttHello{})
	mqttWantReason(t, mqttRefused(t, g, mqttHello{}), 0x89, "max_connections")
	mqttEqual(t, "the code of MQTT 3.1.1", mqttRefused(t, g, mqttHello{version: mqtt311}).code, 3)
	first.disconnect()
	mqttConnect(t, g, mqttHello{})
	second.sync()
}

func TestMQTTLimitsSessions(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "limits: {max_sessions: 2}")
	mqttConnect(t, g, mqttLasting(mqtt5, "away")).disconnect()
	brief := mqttConnect(t, g, mqttHello{})
	mqttWantReason(t, mqttRefused(t, g, mqttLasting(mqtt5, "third")), 0x97, "max_sessions")
	mqttEqual(t, "the code of MQTT 3.1.1", mqttRefused(t, g, mqttLasting(mqtt311, "third")).code, 3)
	mqttWantPresent(mqttConnect(t, g, mqttLasting(mqtt5, "away")), true)
	brief.disconnect()
	mqttConnect(t, g, mqttLasting(mqtt5, "third"))
}

func TestMQTTLimitsSubscriptions(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "limits: {max_subscriptions: 2}")
	filters := []string{mqttFilter("a", 1), mqttFilter("b", 1), mqttFilter("c", 1), mqttFilter("a", 0), mqttFilter("d", 1)}
	mqttEqual(t, "the codes of MQTT 3.1.1", mqttConnect(t, g, mqttHello{version: mqtt311}).trySubscribe(filters...).codes, "\x01\x01\x80\x00\x80")
	c := mqttConnect(t, g, mqttHello{})
	answer := c.trySubscribe(filters...)
	mqttEqual(t, "the codes", answer.codes, "\x01\x01\x97\x00\x97")
	mqttWantReason(t, answer, 0x97, "max_subscriptions")
	c.send("c", 1, "not subscribed")
	c.unsubscribe("b")
	c.subscribe("c", 1)
	c.send("c", 1, "subscribed")
	c.receive("subscribed")

	c.write(mqttFrame(mqttSUBSCRIBE, "\x00\x09\x00"+strings.Repeat(filters[0], 5000)))
	c.dismissed(0x97, "filters")
}

func TestMQTTLimitsRetainedTopics(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "limits: {max_retained: 2}")
	c, watcher := mqttConnect(t, g, mqttHello{}), mqttWatch(t, g, "c", 1)
	c.retain("a", 1, "x")
	c.retain("b", 0, "x")
	mqttWantReason(t, c.tryPublish(mqttMessage{topic: "c", body: "refused", qos: 1, retain: true}), 0x97, "max_retained")
	c.retain("c", 0, "dropped, with the connection left open")
	c.retain("a", 1, "replaced")
	c.retain("b", 1, "")
	c.retain("c", 1, "accepted")
	watcher.receive("accepted")
	mqttWatch(t, g, "a", 1).receive("replaced")
}

func TestMQTTLimitsSizes(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "limits: {max_headers: 3, max_header_bytes: 100, max_connect_size: 500}\n"+mqttListener("max_message_size: 1000"))
	t.Run("user properties", func(t *testing.T) {
		with := func(count, size int) mqttMessage {
			return mqttMessage{topic: "t", qos: 1, id: 1, properties: slices.Repeat(mqttProperties{{mqttUser, mqttPair{"k", strings.Repeat("v", size-1)}}}, count)}
		}
		for key, pair := range map[string][2]mqttMessage{"max_headers": {with(3, 1), with(4, 1)}, "max_header_bytes": {with(2, 50), with(1, 101)}} {
			c := mqttConnect(t, g, mqttHello{})
			c.publish(pair[0])
			c.write(pair[1].encode(mqtt5))
			c.dismissed(0x95, key)
			mqttWantReason(t, mqttRefused(t, g, mqttWithWill(mqttHello{}, "t", pair[1].properties...)), 0x95, key)
		}
	})
	mqttEachVersion(t, func(t *testing.T, version byte, name string) {
		// Each large packet is refused on its first bytes, before the rest is sent.
		hello := mqttHello{version: version, id: strings.Repeat("c", 200)}
		hello.id += strings.Repeat("c", 500-len(hello.encode()))
		c := mqttConnect(t, g, hello)
		m := mqttMessage{topic: "t", qos: 1, body: strings.Repeat("x", 200)}
		m.body += strings.Repeat("x", 1000-len(m.encode(version)))
		c.publish(m)
		m.body += "x"
		c.write(m.encode(version)[:3])
		c.dismissed(0x95, "max_message_size")

		hello.id += "c"
		large := mqttDial(t, g, version)
		large.write(hello.encode()[:20])
		if version == mqtt5 {
			mqttEqual(t, "the Maximum Packet Size", c.connack.properties.get(mqttMaximumSize), 1000)
			mqttWantReason(t, large.next(mqttCONNACK), 0x95, "max_connect_size")
		}
		large.closed()
	})
}

func TestMQTTLimitsTheTimeToConnect(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "limits: {connect_timeout: 1s}")
	connected, started := mqttConnect(t, g, mqttHello{}), time.Now()
	silent, dribbler := mqttDial(t, g, mqtt5), mqttDial(t, g, mqtt5)
	dribbler.write("\x10\xff\x7f")
	done := make(chan struct{})
	go func() { // bytes that keep coming do not renew the time
		defer close(done)
		for range time.Tick(50 * time.Millisecond) {
			if _, err := dribbler.conn.Write([]byte{0}); err != nil {
				return
			}
		}
	}()
	silent.closed()
	if waited := time.Since(started); waited < time.Second {
		t.Fatalf("closed after only %v", waited)
	}
	dribbler.closed()
	<-done
	connected.sync()
}

func TestMQTTWithoutAStoreOffersOnlyQoS0(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "store: {enabled: false}")
	c := mqttConnect(t, g, mqttLasting(mqtt5, "c"))
	mqttEqual(t, "the Maximum QoS", c.connack.properties.get(mqttMaximumQoS), 0)
	mqttEqual(t, "the granted expiry", c.connack.properties.get(mqttSessionExpiry), 0)
	mqttEqual(t, "the granted QoS", c.trySubscribe(mqttFilter("t", 2)).codes, "\x00")
	mqttEachVersion(t, func(t *testing.T, version byte, name string) {
		publisher := mqttConnect(t, g, mqttHello{version: version, id: name, will: &mqttMessage{topic: "t", body: "will"}})
		publisher.retain("t", 0, name)
		publisher.write(mqttMessage{topic: "t", body: "refused", qos: 1, id: 1}.encode(version))
		publisher.dismissed(0x9B, "store.enabled")
	})
	c.receive("3.1", "will", "3.1.1", "will", "5.0", "will")
	mqttWatch(t, g, "t", 0).receive("5.0")
	mqttWantReason(t, mqttRefused(t, g, mqttWithWill(mqttHello{}, "t")), 0x9B, "store.enabled")
	mqttEqual(t, "the code for a durable subscription", mqttConnect(t, g, mqttLasting(mqtt311, "old")).trySubscribe(mqttFilter("t", 0)).codes, "\x80")
	c.disconnect()
	mqttWantPresent(mqttConnect(t, g, mqttLasting(mqtt5, "c")), false)
}
