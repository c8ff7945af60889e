package e2e

import (
	"strings"
	"testing"
)

const stompPromptQueues = `
queues:
  - {name: in, redelivery_delay: 0s}
  - {name: small, max_messages: 1, usedlq: false}
`

// stompBegin opens a transaction, and returns the header that names it.
func stompBegin(c *stompClient, name string) string {
	c.t.Helper()
	c.call("BEGIN", "", "transaction:"+name)
	return "transaction:" + name
}

// stompDrain proves that a queue holds just these bodies, and takes them.
func stompDrain(t *testing.T, g *gateway, queue string, bodies ...string) {
	t.Helper()
	c := stompConnect(t, g).subscribe("drain", queue)
	c.messages(bodies...)
	c.send(queue, "sentinel")
	c.message("sentinel")
	c.disconnect()
}

func TestSTOMPCommitPublishesAndAbortDoesNot(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	stompInEachVersion(t, g, func(t *testing.T, c *stompClient, topic string) {
		watcher := stompConnect(t, g).subscribe("s", topic, "ack:client")
		tx := stompBegin(c, "t")
		c.send(topic, "aborted", tx)
		c.call("ABORT", "", tx)
		stompBegin(c, "t") // the name is free again
		c.send(topic, "1", tx)
		c.send(topic, "outside")
		c.send(topic, "2", tx)
		watcher.message("outside")
		watcher.quiet()
		c.call("COMMIT", "", tx)
		watcher.message("1", "transaction")
		watcher.message("2")
		c.call("COMMIT", "", stompBegin(c, "empty"))
		watcher.quiet()
	})
}

func TestSTOMPOpenTransactionsAreIndependent(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	c, other := stompConnect(t, g), stompConnect(t, g)
	for _, name := range []string{"a", "b", "c", "left open"} {
		c.send("/queue/q", name, stompBegin(c, name))
	}
	other.send("/queue/q", "another's", stompBegin(other, "b"))
	c.call("COMMIT", "", "transaction:c")
	c.call("ABORT", "", "transaction:b")
	c.call("COMMIT", "", "transaction:a")
	c.disconnect()
	other.call("COMMIT", "", "transaction:b")
	stompDrain(t, g, "/queue/q", "c", "a", "another's")
}

func TestSTOMPTransactionSpansDestinationsAndIsGuaranteed(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	device, c := mqttWatch(t, g, "a", 2), stompConnect(t, g)
	tx := stompBegin(c, "t")
	c.write("SEND", "to the topic", "destination:/topic/a", tx)
	c.write("SEND", "to one queue", "destination:/queue/1", tx)
	c.write("SEND", "to another", "destination:/queue/2", tx)
	c.call("COMMIT", "", tx)
	mqttEqual(t, "the QoS", device.receive("to the topic").qos, 1)
	stompDrain(t, g, "/queue/1", "to one queue")
	stompDrain(t, g, "/queue/2", "to another")
}

func TestSTOMPAnswersInATransactionWaitForItsEnd(t *testing.T) {
	t.Parallel()
	g := startGateway(t, stompPromptQueues)
	stompInEachVersion(t, g, func(t *testing.T, c *stompClient, _ string) {
		c.subscribe("s", "/queue/in", "ack:client-individual").send("/queue/in", "job")
		f, tx := c.message("job"), stompBegin(c, "t")
		c.answer("ACK", f, tx)
		c.call("ABORT", "", tx)
		f = c.message("job", "redelivered:true", "JMSXDeliveryCount:2", "message-id:"+f.get("message-id"))

		c.answer("NACK", f, stompBegin(c, "t"))
		c.quiet()
		c.call("COMMIT", "", tx)
		f = c.message("job", "JMSXDeliveryCount:3")

		c.answer("ACK", f, stompBegin(c, "t"))
		c.call("COMMIT", "", tx)
		c.disconnect()
		stompDrain(t, g, "/queue/in")
	})
}

func TestSTOMPRefusedCommitLeavesNothing(t *testing.T) {
	t.Parallel()
	g := startGateway(t, stompPromptQueues)
	watcher := stompConnect(t, g).subscribe("s", "/topic/a")
	c := stompConnect(t, g).subscribe("s", "/queue/in", "ack:client")
	c.send("/queue/in", "job")
	tx := stompBegin(c, "t")
	c.answer("ACK", c.message("job"), tx)
	c.send("/topic/a", "news", tx, "retain:true")
	c.send("/queue/out", "result", tx)
	c.send("/queue/small", "too late", tx)
	watcher.send("/queue/small", "fills it")
	c.write("COMMIT", "", tx, "receipt:commit")
	c.refused("max_messages").has(t, "receipt-id:commit")

	watcher.subscribe("retained", "/topic/a").quiet()
	stompDrain(t, g, "/queue/out")
	stompDrain(t, g, "/queue/in", "job")
	watcher.subscribe("small", "/queue/small").message("fills it")
	watcher.quiet()
}

func TestSTOMPTransactionIsAllOrNothingThroughAKill(t *testing.T) {
	t.Parallel()
	for name, commits := range map[string]bool{"before COMMIT": false, "after COMMIT": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startGateway(t, stompPromptQueues)
			mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, "device"), "a", 1)
			c := stompConnect(t, g).subscribe("s", "/queue/in", "ack:client")
			c.send("/queue/in", "job", "persistent:true")
			tx := stompBegin(c, "t")
			c.answer("ACK", c.message("job"), tx)
			c.send("/queue/out", "result", tx, "persistent:true")
			c.send("/topic/a", "result", tx)
			in, out := []string{"job"}, []string(nil)
			if commits {
				c.call("COMMIT", "", tx)
				in, out = out, []string{"result"}
			}
			g.crash()
			stompDrain(t, g, "/queue/in", in...)
			stompDrain(t, g, "/queue/out", out...)
			device := mqttResume(t, g, "device")
			device.receive(out...)
			device.nothingMore(1)
		})
	}
}

func TestSTOMPTransactionLimitsAreExactAndNamed(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "limits: {max_transactions: 2, max_transaction_messages: 2, max_transaction_bytes: 1KiB}")
	for limit, excess := range map[string]string{
		"max_transactions":         stompEncode("BEGIN", "", "transaction:c", "receipt:bad"),
		"already open":             stompEncode("BEGIN", "", "transaction:a", "receipt:bad"),
		"max_transaction_messages": stompEncode("SEND", "3", "destination:/queue/q", "transaction:a", "receipt:bad"),
		"max_transaction_bytes":    stompEncode("SEND", strings.Repeat("x", 1025), "destination:/queue/q", "transaction:b", "receipt:bad"),
	} {
		c := stompConnect(t, g)
		c.call("COMMIT", "", stompBegin(c, "ended"))
		tx := stompBegin(c, "a")
		stompBegin(c, "b")
		c.send("/queue/q", "1", tx)
		c.send("/queue/q", "2", tx)
		c.raw(excess + stompEncode("COMMIT", "", tx))
		c.refused(limit).has(t, "receipt-id:bad")
	}
	stompDrain(t, g, "/queue/q")
}
