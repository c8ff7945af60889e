package e2e

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// controlsPart returns the headers of a part. The last has an exclamation mark after its number.
func controlsPart(unit, number string) []string {
	number, isEnd := strings.CutSuffix(number, "!")
	headers := []string{"JMS_BEA_UnitOfWork:" + unit, "JMS_BEA_UnitOfWorkSequenceNumber:" + number}
	if isEnd {
		headers = append(headers, "JMS_BEA_IsUnitOfWorkEnd:true")
	}
	return headers
}

// controlsWantWhole checks the parts in a body. One of bytes is written "base64 …".
func controlsWantWhole(t *testing.T, body string, want ...string) {
	t.Helper()
	var parts []object
	opsCheck(t, json.Unmarshal([]byte(body), &parts))
	var got []string
	for i, part := range parts {
		part.child("headers").has(t, fmt.Sprint("JMS_BEA_UnitOfWorkSequenceNumber:", i+1))
		if text, isText := part["body"].(string); isText {
			got = append(got, text)
		} else {
			got = append(got, "base64 "+part.text("body_base64"))
		}
	}
	wantList(t, "the parts", got, want...)
}

func TestControlsAUnitOfWorkArrivesWholeAndInSequence(t *testing.T) {
	g := controlsStart(t, "unit_of_work: single_message", "limits: {max_transaction_messages: 10, max_transaction_bytes: 4KiB}")
	controlsEach(g, "incomplete", func(_ *testing.T, p controlsPlace) {
		p.send("\xff\x01", controlsPart("u", "3!")...)
		p.send("one", controlsPart("u", "1")...)
		p.send("five", controlsPart("open", "5")...)
		p.send("plain")
		p.drain("plain")
	})
	g.crash()
	controlsEach(g, "refusals", func(_ *testing.T, p controlsPlace) {
		p.refuses(0x83, "SequenceNumber", "no number", "JMS_BEA_UnitOfWork:u")
		for _, number := range []string{"0", "-1", "two", "11", "99999999999999999999"} {
			p.refuses(0x83, "SequenceNumber", "bad number", controlsPart("u", number)...)
		}
		p.refuses(0x83, "already", "repeated", controlsPart("u", "1")...)
		p.refuses(0x83, "out of range", "past the end", controlsPart("u", "4")...)
		p.refuses(0x83, "unit of work", "a second end", controlsPart("u", "2!")...)
		p.refuses(0x83, "unit of work", "an early end", controlsPart("open", "4!")...)
		p.refuses(0x83, "max_transaction_bytes", strings.Repeat("x", 4096), controlsPart("u", "2")...)
	})
	controlsEach(g, "complete", func(t *testing.T, p controlsPlace) {
		other := p
		other.protocol = map[string]string{"mqtt": "stomp", "stomp": "mqtt"}[p.protocol]
		other.sendTo(p.name(), `"two"`, controlsPart("u", "2")...)
	})
	g.crash()
	controlsEach(g, "delivered once", func(t *testing.T, p controlsPlace) {
		c := p.consume()
		whole := c.next()
		controlsWantWhole(t, whole.body, "one", `"two"`, "base64 /wE=")
		whole.settle()
		c.nothingMore()
		p.send("alone", controlsPart("u", "1!")...)
		whole = c.next()
		controlsWantWhole(t, whole.body, "alone")
		whole.settle()
		c.leave()
	})
	g.reload(controlsConfig("unit_of_work: pass_through"))
	controlsEach(g, "passed through", func(_ *testing.T, p controlsPlace) {
		p.send("2", controlsPart("v", "2")...)
		p.send("2 again", controlsPart("v", "2")...)
		p.drain("2", "2 again")
	})
}

func TestControlsAnIncompleteUnitFollowsTheExpirationPolicy(t *testing.T) {
	const joins = "unit_of_work: single_message, expiration_policy: redirect, incomplete_work_expiry: "
	g := controlsStart(t, joins+"1h")
	controlsEach(g, "begun", func(_ *testing.T, p controlsPlace) { p.send(p.name(), controlsPart("u", "1")...) })
	g.kill()
	g.config = controlsConfig(joins + "1ms")
	g.start()
	g.admin(t).await("/queues/DLQ", "buffered:6")
	g.reload(controlsConfig(joins + "1h"))
	controlsEach(g, "expired", func(t *testing.T, p controlsPlace) {
		g.admin(t).deadLetters(strings.Replace(p.name(), "$queue/", "/queue/", 1), p.name())[0].has(t, "reason:incomplete-unit")
		p.send("too late", controlsPart("u", "2!")...)
		p.drain()
	})
	g.reload(controlsConfig("unit_of_work: single_message, expiration_policy: log, incomplete_work_expiry: 1ms"))
	g.logged(t, "stayed incomplete")
	g.admin(t).await("/queues/DLQ", "buffered:6")
}

func TestControlsPartsFollowTheirTransactionIntoACollectingQueue(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "queues: [{name: joined, topics: [a/+], unit_of_work: single_message}]")
	watcher, reader := mqttWatch(t, g, "a/+", 1), stompConnect(t, g).subscribe("1", "/queue/joined")
	c := stompConnect(t, g)
	for _, end := range []string{"ABORT", "COMMIT"} {
		c.call("BEGIN", "", "transaction:t")
		c.send("/topic/a/1", end+" 2", append(controlsPart("u", "2!"), "transaction:t")...)
		c.send("/topic/a/2", end+" 1", append(controlsPart("u", "1"), "transaction:t")...)
		c.call(end, "", "transaction:t")
	}
	watcher.receive("COMMIT 2", "COMMIT 1")
	controlsWantWhole(t, reader.expect("MESSAGE").has(t, "destination:/queue/joined").body, "COMMIT 1", "COMMIT 2")
	reader.quiet()
}
