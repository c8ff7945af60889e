package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
)

// controlsLifeMs returns the time to live of a message, or zero if it has none.
func controlsLifeMs(f stompFrame) int {
	expires, _ := strconv.Atoi(f.get("expires"))
	sent, _ := strconv.Atoi(f.get("timestamp"))
	return max(expires-sent, 0)
}

func TestControlsOverridesReplaceWhatTheSenderAsked(t *testing.T) {
	g := controlsStart(t, "overrides: {priority: 9, delay: 0s}")
	controlsEach(g, "sent", func(_ *testing.T, p controlsPlace) { p.delay(3600000, "now", "priority:1") })
	g.crash()
	controlsEach(g, "priority and no delay", func(t *testing.T, p controlsPlace) {
		c := p.consume()
		controlsWant(t, c.hold(t, "now"), "priority:9").settle()
		c.leave()
	})
	g.reload(controlsConfig("overrides: {delay: 1h}"))
	controlsEach(g, "a delay", func(t *testing.T, p controlsPlace) {
		p.send("later")
		p.drain()
		g.admin(t).holds(p.route(), "later")
	})
	for _, test := range []struct {
		attributes, persistent string
		qos                    int
		// askedSeconds and wantSeconds are times to live, where zero is for ever.
		askedSeconds, wantSeconds int
	}{
		{"overrides: {persistent: true, ttl: 1h}", "true", 0, 60, 3600},
		{"overrides: {persistent: false, ttl: 0s}", "false", 1, 60, 0},
		{"max_ttl: 1h", "true", 1, 0, 3600},
		{"max_ttl: 1h", "true", 1, 7200, 3600},
		{"max_ttl: 1h", "true", 1, 60, 60},
		{"max_ttl: 1m, overrides: {ttl: 1h}", "true", 1, 10, 60},
	} {
		g.reload(controlsConfig(test.attributes))
		controlsEachShared(g, test.attributes, func(t *testing.T, p controlsPlace) {
			reader := stompConnect(t, g).subscribe("1", stompName(p.filter()), "ack:client-individual")
			if p.protocol == "stomp" {
				headers := []string{fmt.Sprint("persistent:", test.qos > 0)}
				if test.askedSeconds > 0 {
					headers = append(headers, fmt.Sprint("expiration:", test.askedSeconds*1000))
				}
				stompConnect(t, g).send(stompName(p.name()), "m", headers...)
			} else {
				m := mqttMessage{topic: p.name(), body: "m", qos: test.qos}
				if test.askedSeconds > 0 {
					m.properties = mqttProperties{{mqttMessageExpiry, test.askedSeconds}}
				}
				mqttConnect(t, g, mqttHello{}).publish(m)
			}
			f := reader.message("m", "persistent:"+test.persistent)
			mqttEqual(t, "the time to live", (controlsLifeMs(f)+5000)/10000*10, test.wantSeconds)
			reader.answer("ACK", f)
			reader.disconnect()
		})
	}
}

func TestControlsADestinationLimitsBodyAndProperties(t *testing.T) {
	g := controlsStart(t, "max_message_size: 1000")
	fits := strings.Repeat("x", 1000)
	controlsEach(g, "at the first send", func(_ *testing.T, p controlsPlace) {
		p.send(fits)
		p.refuses(0x83, "max_message_size", fits+"x")
		p.refuses(0x83, "max_message_size", fits[:600], "k:"+fits[:600])
	})
	g.reload(controlsConfig("max_message_size: 10"))
	controlsEach(g, "and not later", func(_ *testing.T, p controlsPlace) {
		p.refuses(0x83, "max_message_size", fits)
		p.drain(fits)
	})
}

func TestControlsTheSenderIsAttachedFromTheLogin(t *testing.T) {
	users := fmt.Sprintf("auth: {anonymous: true, users: [{name: ada, password_hash: %q}]}", reloadHash(t, "secret"))
	g := controlsStart(t, "notes: default", users)
	for _, test := range []struct{ attribute, asked, unasked string }{{"supports", "ada", ""}, {"always", "ada", "ada"}, {"never", "", ""}} {
		g.reload(controlsConfig("attach_sender: "+test.attribute) + users)
		controlsEach(g, test.attribute+" sent", func(_ *testing.T, p controlsPlace) {
			p.user = "ada"
			p.send("unasked")
			p.hello = []string{"attach-sender:true"}
			p.send("asked")
			p.user = ""
			p.send("anonymous")
		})
		if test.attribute == "supports" {
			g.crash()
		}
		controlsEach(g, test.attribute, func(t *testing.T, p controlsPlace) {
			c := p.consume()
			controlsWant(t, c.hold(t, "unasked"), "JMSXUserID:"+test.unasked).settle()
			controlsWant(t, c.hold(t, "asked"), "JMSXUserID:"+test.asked).settle()
			controlsWant(t, c.hold(t, "anonymous"), "JMSXUserID:").settle()
			c.leave()
		})
	}
	for _, protocol := range controlsProtocols {
		t.Run("nobody can claim it over "+protocol, func(t *testing.T) {
			const selector = "selector:JMSXUserID IS NOT NULL"
			all, chosen := stompConnect(t, g).subscribe("1", "/topic/free"), stompConnect(t, g).subscribe("1", "/topic/free", selector)
			device := mqttConnect(t, g, mqttHello{})
			device.subscribe("free", 1, controlsProperties([]string{selector})...)
			p := controlsPlace{t: t, g: g, protocol: protocol, hello: []string{"attach-sender:true"}}
			p.sendTo("free", "claimed", "JMSXUserID:boss")
			p.user = "ada"
			p.sendTo("free", "true", "JMSXUserID:boss")
			all.message("claimed", "JMSXUserID", "user.JMSXUserID:boss")
			chosen.message("true", "JMSXUserID:ada", "user.JMSXUserID:boss")
			mqttEqual(t, "the properties", device.receive("true").properties.all(mqttUser),
				[]any{mqttPair{"JMSXUserID", "ada"}, mqttPair{"user.JMSXUserID", "boss"}})
		})
	}
	t.Run("a value that is neither true nor false", func(t *testing.T) {
		mqttWantReason(t, mqttRefused(t, g, mqttHello{properties: controlsProperties([]string{"attach-sender:please"})}), 0x83, "attach-sender")
		c := stompDial(t, g, "stomp")
		c.write("CONNECT", "", "attach-sender:please")
		c.refused("attach-sender")
	})
}

func TestControlsAnAliasIsAnotherName(t *testing.T) {
	t.Parallel()
	const config = "topics: [{topic: plant/alarms, aliases: [%s], max_message_size: 10}]\nqueues: [{name: orders, aliases: [jms/Orders]}]"
	g := startGateway(t, fmt.Sprintf(config, "jms/Alarms"))
	for real, alias := range map[string]string{"plant/alarms": "jms/Alarms", "$queue/orders": "$queue/jms/Orders"} {
		for _, protocol := range controlsProtocols {
			t.Run(alias+" over "+protocol, func(t *testing.T) {
				p := controlsPlace{t: t, g: g, protocol: protocol}
				for _, filter := range []string{real, alias} {
					c := consumerKind{isSTOMP: protocol == "stomp"}.subscribe(t, g, "c", filter)
					p.sendTo(real, "1")
					p.sendTo(alias, "2")
					c.receive(t, "1", "2")
					c.leave()
				}
			})
		}
	}
	c := mqttWatch(t, g, "plant/#", 1)
	mqttWantReason(t, c.tryPublish(mqttMessage{topic: "jms/Alarms", body: "far too large", qos: 1}), 0x83, "max_message_size")
	g.reload(fmt.Sprintf(config, "jms/New"))
	c.send("jms/Alarms", 1, "old")
	c.send("jms/New", 1, "new")
	mqttEqual(t, "the topic", c.receive("new").topic, "plant/alarms")
}

func TestControlsLogMessagesTellsALifeWithoutItsBody(t *testing.T) {
	g := controlsStart(t, "log_messages: true")
	controlsEach(g, "sent", func(_ *testing.T, p controlsPlace) { p.send("confidential") })
	var ids []string
	controlsEach(g, "accepted", func(t *testing.T, p controlsPlace) {
		ids = append(ids, g.logged(t, "life", "step:accepted", "topic:"+p.name()).text("message_id"))
	})
	before := g.output.String()
	g.crash()
	controlsEach(g, "consumed", func(_ *testing.T, p controlsPlace) { p.drain("confidential") })
	for _, id := range ids {
		g.logged(t, "life", "step:delivered", "message_id:"+id)
		g.logged(t, "life", "step:acknowledged", "message_id:"+id)
	}
	if log := before + g.output.String(); strings.Contains(log, "confidential") || strings.Contains(log, "$sentinel") {
		t.Error("the log has a body, or another topic's message")
	}
}

func TestControlsBatchWaitLosesAndReordersNothing(t *testing.T) {
	g := controlsStart(t, "batch_wait: 20ms")
	controlsEach(g, "", func(t *testing.T, p controlsPlace) {
		c, bodies := p.consume(), []string{"1", "2", strings.Repeat("large", 20_000), "4"}
		for _, body := range bodies {
			p.send(body)
		}
		c.receive(t, bodies...)
		p.send("before the end")
		if c.stomp != nil {
			c.stomp.write("DISCONNECT", "", "receipt:bye")
			c.hold(t, "before the end")
			c.stomp.expect("RECEIPT")
		} else {
			c.receive(t, "before the end")
		}
	})
}

func TestControlsABatchKeepsItsWebSocketMessagesApart(t *testing.T) {
	t.Parallel()
	g := startGateway(t, websocketListeners+"topics: [{topic: a, batch_wait: 200ms}]")
	c := stompDial(t, g, "stomp").through(websocketWrap(t, nil, "v12.stomp")).connect("1.2").subscribe("1", "/topic/a")
	sender, bodies := stompDial(t, g, "plain").connect("1.2"), []string{"1", "2", strings.Repeat("large", 20_000), "4"}
	sender.sendEach("/topic/a", bodies[:2]...)
	pinged := make(chan error, 1)
	go func() { pinged <- c.socket.(*websocketStream).socket.Ping(t.Context()) }()
	sender.sendEach("/topic/a", bodies[2:]...)
	c.messages(bodies...)
	eventually(t, "the ping is answered", func() bool { c.quiet(); return len(pinged) > 0 })
	opsCheck(t, <-pinged)
}
