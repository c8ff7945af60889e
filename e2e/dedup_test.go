package e2e

import "testing"

func mqttOnce(topic, body, id string) mqttMessage {
	return mqttMessage{topic: topic, qos: 1, body: body, properties: mqttProperties{mqttUserProperty("dedup-id", id)}}
}

func TestARepeatedDedupIDIsAcknowledgedAndDropped(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	device, app := mqttWatch(t, g, "+", 1), stompConnect(t, g)
	app.send("/topic/a", "from STOMP", "dedup-id:1")
	app.send("/topic/a", "repeat", "dedup-id:1")
	device.publish(mqttOnce("a", "repeat", "1"))
	device.publish(mqttOnce("a", "from MQTT", "2"))
	device.publish(mqttOnce("a", "repeat", "2"))
	app.send("/topic/a", "repeat", "dedup-id:2")
	app.send("/topic/b", "elsewhere", "dedup-id:1")
	mqttEqual(t, "dedup-id", device.receive("from STOMP", "from MQTT", "elsewhere").user("dedup-id"), "1")
	device.nothingMore(1)
}

func TestDedupIDOutlastsItsMessageAndAKill(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "queues: [{name: q, dedup_window: 1h}]")
	for _, want := range [][]string{{"from STOMP", "from MQTT"}, nil, nil} {
		stompConnect(t, g).send("/queue/q", "from STOMP", "dedup-id:1", "persistent:true")
		mqttConnect(t, g, mqttHello{}).publish(mqttOnce("$queue/q", "from MQTT", "2"))
		stompDrain(t, g, "/queue/q", want...)
		g.crash()
	}
}

func TestOnlyAnAcceptedMessageUsesUpItsDedupID(t *testing.T) {
	t.Parallel()
	g := startGateway(t, stompPromptQueues)
	device, app := mqttConnect(t, g, mqttHello{}), stompConnect(t, g)
	tx := stompBegin(app, "t")
	app.send("/queue/small", "aborted", "dedup-id:1", tx)
	app.call("ABORT", "", tx)
	app.send("/queue/small", "fills it")
	mqttWantReason(t, device.tryPublish(mqttOnce("$queue/small", "refused", "1")), 0x97, "max_messages")
	app.subscribe("s", "/queue/small", "ack:client").answer("ACK", app.message("fills it"))
	device.publish(mqttOnce("$queue/small", "accepted", "1"))
	app.message("accepted")
}

func TestDedupIDIsForgottenAfterItsWindow(t *testing.T) {
	t.Parallel()
	c := mqttWatch(t, startGateway(t, "topics: [{topic: a, dedup_window: 50ms}]"), "a", 1)
	eventually(t, "the id is accepted again", func() bool {
		c.publish(mqttOnce("a", "same", "1"))
		return len(c.inbox) >= 2
	})
}
