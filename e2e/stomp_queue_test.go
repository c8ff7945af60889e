package e2e

import "testing"

func TestSTOMPBrowserSeesAQueueAndTakesNothing(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	stompInEachVersion(t, g, func(t *testing.T, c *stompClient, _ string) {
		const queue = "/queue/q"
		c.subscribe("empty", queue, "browser:true").message("", "browser:end", "subscription:empty", "destination:"+queue)
		c.send(queue, "1", "colour:red")
		c.send(queue, "2", "colour:blue")
		c.subscribe("all", queue, "browser:true", "ack:client")
		for _, f := range append(c.messages("1", "2"), c.message("", "browser:end", "subscription:all")) {
			c.answer("ACK", f)
		}
		c.subscribe("some", queue, "browser:true", "selector:colour = 'blue'").message("2", "subscription:some", "browser")
		c.message("", "browser:end")
		c.call("UNSUBSCRIBE", "", "id:all")
		c.subscribe("taker", queue).message("1", "subscription:taker", "redelivered:false")
		c.message("2", "subscription:taker")
		c.disconnect()
	})
}

func TestSTOMPExclusiveConsumerGetsAllUntilItLeaves(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `queues: [{name: q, redelivery_delay: 0s}]
topics: [{topic: a, redelivery_delay: 0s}]`)
	for source, target := range map[string]string{"/queue/q": "/queue/q", "/topic/$share/g/a": "/topic/a"} {
		plain := stompConnect(t, g).subscribe("s", source, "ack:client")
		first := stompConnect(t, g).subscribe("s", source, "ack:client", "exclusive:true")
		second := stompConnect(t, g).subscribe("s", source, "ack:client", "activemq.exclusive:true")
		plain.sendEach(target, "1", "2", "3")
		first.answer("ACK", first.messages("1", "2", "3")[1])
		second.quiet()
		first.disconnect()
		second.answer("ACK", second.message("3", "redelivered:true"))
		second.disconnect()
		plain.send(target, "4")
		plain.message("4")
	}
}

func TestSTOMPIgnoresExclusiveOnAPlainTopic(t *testing.T) {
	t.Parallel()
	c := stompConnect(t, startGateway(t, ""))
	c.subscribe("1", "/topic/a", "exclusive:true").subscribe("2", "/topic/a", "exclusive:true").send("/topic/a", "both")
	c.messages("both", "both")
}

func TestSTOMPDurableHeadersDoNotDeleteAQueue(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "queues: [{name: q, redelivery_delay: 0s}]")
	c := stompDurable(stompConnect(t, g), "s", "/queue/q", "ack:client")
	c.send("/queue/q", "kept")
	c.message("kept")
	c.call("UNSUBSCRIBE", "", "id:s", "durable:true", "auto-delete:false")
	stompDrain(t, g, "/queue/q", "kept")
}

func TestSTOMPQueueIsGuaranteedOnDirectTransport(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	c := stompConnect(t, g, "transport:direct").subscribe("s", "/queue/q", "ack:client")
	c.send("/queue/q", "kept")
	c.message("kept", "persistent:false")
	g.crash()
	mqttEqual(t, "the QoS", mqttWatch(t, g, "$queue/q", 2).receive("kept").qos, 1)
}

func TestSTOMPGroupIsTheSameInEachSpelling(t *testing.T) {
	t.Parallel()
	g := startGateway(t, stompListeners("name: activemq, dialect: activemq"))
	const durable = "durable-subscription-name:d" // with no client-id
	stompConnect(t, g).subscribe("s", "/topic/$share/g/a/#", durable).disconnect()
	for _, group := range []string{"/topic/$share.g.a.>", "/topic/$share/g/a.>"} {
		stompConnect(t, g).send("/topic/a/b", "waited")
		c := stompDial(t, g, "activemq").connect("1.2").subscribe("s", group, durable)
		c.message("waited", "destination:/topic/a.b")
		c.disconnect()
	}
}
