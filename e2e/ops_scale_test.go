package e2e

import (
	"strconv"
	"testing"
)

// opsReconnectAll resumes every session before it reads any answer. Each client subscribes again
// at once, as most do, and present says whether the gateway must know it.
func opsReconnectAll(g *gateway, count int, present bool) []*mqttClient {
	clients := make([]*mqttClient, count)
	for i := range clients {
		clients[i] = mqttKnock(g.t, g, mqttLasting(byte(mqtt311+i%2), "device-"+strconv.Itoa(i)))
	}
	for _, c := range clients {
		if p := c.next(mqttCONNACK); p.code != 0 || p.present != present {
			g.t.Fatalf("got %v with session present %t", p, p.present)
		}
	}
	for i, c := range clients {
		filters := mqttFilter("to/"+strconv.Itoa(i)+"/#", 1) + mqttFilter("all/+", 1)
		c.write(mqttFrame(mqttSUBSCRIBE, mqttInt(1, 2)+mqttProperties{}.encode(c.version)+filters))
	}
	for _, c := range clients {
		mqttEqual(g.t, "the SUBACK", c.await(mqttSUBACK, 1).codes, "\x01\x01")
	}
	return clients
}

func TestThousandsOfPersistentClientsReconnectAtOnce(t *testing.T) {
	t.Parallel()
	const count = 3000
	g := startGateway(t, "")
	opsReconnectAll(g, count, false)
	g.crash()
	publisher := mqttConnect(t, g, mqttHello{})
	publisher.send("all/news", 1, "news")
	publisher.pour(count, func(i int) mqttMessage {
		return mqttMessage{topic: "to/" + strconv.Itoa(i), qos: 1, body: strconv.Itoa(i)}
	})
	for i, c := range opsReconnectAll(g, count, true) {
		c.receive("news", strconv.Itoa(i))
	}
}

func TestBacklogFarBeyondMemoryDrainsInOrderBesideALiveSubscriber(t *testing.T) {
	t.Parallel()
	const batches, batch, size = 30, 100, 8 << 10 // 23 MiB
	g := startGateway(t, "store: {cache: 1MiB}\nlimits: {max_memory: 2MiB}")
	opsFill(g, 0, 0)
	live, publisher := mqttWatch(t, g, "a", 1), mqttConnect(t, g, mqttHello{})
	sent := 0
	publishBatch := func() {
		publisher.pour(batch, func(i int) mqttMessage { return mqttMessage{topic: "a", qos: 1, body: opsBody(sent+i, size)} })
		for range batch {
			live.receive(opsBody(sent, size))
			sent++
		}
	}
	for range batches {
		publishBatch()
	}
	reader := mqttResume(t, g, "reader")
	for n := 0; n < sent; n++ {
		if reader.receive(opsBody(n, size)); n%(10*batch) == 0 {
			publishBatch() // new messages go behind the backlog, and are not held up by it
		}
	}
	reader.nothingMore(1)
	live.nothingMore(1)
}
