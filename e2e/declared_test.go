package e2e

import "testing"

const declaredSubscriptions = `subscriptions:
  - {client_id: erp, name: alarms, topic: plant/+/alarms}
  - {client_id: picky, name: severe, topic: plant/#, selector: "severity > 2"}
  - {client_id: historian, topic: plant/#, qos: 2}
  - {client_id: old, topic: plant/#}
  - {topic: $share/workers/plant/#}
`

func TestADeclaredSubscriptionMissesNothingBeforeItsFirstConnection(t *testing.T) {
	t.Parallel()
	g := startGateway(t, declaredSubscriptions)
	c := stompConnect(t, g)
	c.send("/topic/plant/1/alarms", "1", "persistent:true", "severity:1")
	c.send("/topic/plant/1/alarms", "2", "persistent:true", "severity:3")
	g.crash()

	erp := stompConnect(t, g, "client-id:erp").subscribe("s", "/topic/plant/+/alarms", "durable-subscription-name:alarms")
	erp.messages("1", "2")
	picky := stompConnect(t, g, "client-id:picky").subscribe("s", "/topic/plant/#", "durable-subscription-name:severe", "selector:severity > 2")
	picky.message("2")
	historian := mqttResume(t, g, "historian")
	mqttWantPresent(historian, true)
	mqttEqual(t, "the QoS", historian.receive("1", "2").qos, 2)
	old := mqttConnect(t, g, mqttLasting(mqtt311, "old"))
	old.subscribe("plant/#", 1)
	old.receive("1", "2")
	old.nothingMore(1)
	worker := guaranteedConsumers[0].subscribe(t, g, "worker", "$share/workers/plant/#")
	worker.receive(t, "1")
	worker.hold(t, "2")
	worker.leave()
	guaranteedConsumers[2].subscribe(t, g, "worker", "$share/workers/plant/#").receive(t, "2")
}

func TestADeclaredSubscriptionOutlastsWhatWouldEndAnother(t *testing.T) {
	t.Parallel()
	g := startGateway(t, declaredSubscriptions)
	mqttConnect(t, g, mqttHello{id: "historian"}).disconnect()
	old := mqttResume(t, g, "old")
	old.unsubscribe("plant/#")
	old.disconnect()
	erp := stompConnect(t, g, "client-id:erp").subscribe("s", "/topic/plant/+/alarms", "durable-subscription-name:alarms")
	erp.call("UNSUBSCRIBE", "", "id:s", "durable-subscription-name:alarms")
	g.admin(t).delete("/subscriptions/workers")
	stompConnect(t, g).send("/topic/plant/1/alarms", "kept", "severity:3")
	for range 2 {
		for _, name := range []string{"erp", "historian", "workers"} {
			g.admin(t).get("/subscriptions/"+name).has(t, "declared:true", "durable:true")
			g.admin(t).holds("/subscriptions/"+name, "kept")
		}
		g.crash()
	}
	g.admin(t).get("/subscriptions/old").has(t, "declared:true")
}

func TestADeclaredSessionDoesNotExpire(t *testing.T) {
	t.Parallel()
	g := startGateway(t, declaredSubscriptions+"limits: {max_session_expiry: 1s}")
	mqttResume(t, g, "old").disconnect()
	mqttConnect(t, g, mqttHello{}).send("plant/1", 1, "kept")
	mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, "undeclared"), "t", 1)
	eventually(t, "a younger session has expired", func() bool { return !g.admin(t).exists("/subscriptions/undeclared") })
	mqttResume(t, g, "historian").receive("kept")
	mqttResume(t, g, "old").receive("kept")
}

func TestRemovingADeclarationLosesNoMessage(t *testing.T) {
	t.Parallel()
	g := startGateway(t, declaredSubscriptions+"queues: [{name: q, topics: [plant/#]}]")
	stompConnect(t, g).send("/topic/plant/1/alarms", "kept")
	g.config = ""
	g.crash()
	stompConnect(t, g).send("/topic/plant/2", "no longer collected")
	g.admin(t).holds("/subscriptions/erp", "kept")
	stompDrain(t, g, "/queue/q", "kept")
}
