package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
)

func TestReplayReachesOnlyWhatMissedAMessageOldestFirstAsFarAsItFits(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		kind   consumerKind
		source string
	}{
		"MQTT session":  {guaranteedConsumers[1], "a/t"},
		"STOMP durable": {guaranteedConsumers[3], "a/t"},
		"group":         {guaranteedConsumers[1], "$share/g/a/t"},
		"queue":         {guaranteedConsumers[2], "$queue/q"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := "topics: [{topic: a/t, max_messages: 2}]\nsubscriptions: [{client_id: bystander, topic: +/t}]\n"
			if name == "queue" {
				config += "queues: [{name: q, topics: [a/t], max_messages: 2}]"
			}
			g := startGateway(t, config)
			admin, attach := g.admin(t), func() consumer { return test.kind.subscribe(t, g, "slow", test.source) }
			replay := func(replayed, remaining int) {
				t.Helper()
				admin.post("/dead-letters/replay", `{"all": true}`).has(t, fmt.Sprint("replayed:", replayed), fmt.Sprint("remaining:", remaining))
			}
			attach().leave()
			mqttConnect(t, g, mqttHello{}).send("a/t", 1, numbered(1, 5)...)
			replay(0, 3)
			g.crash()
			c := attach()
			c.receive(t, "1", "2")
			c.leave()
			replay(2, 1)
			g.crash()
			admin.deadLetters("a/t", "5")
			c = attach()
			c.receive(t, "3", "4")
			replay(1, 0)
			m := c.hold(t, "5")
			mqttEqual(t, "dlq-reason", m.properties("dlq-reason"), "")
			m.settle()
			c.nothingMore()
			replay(0, 0)
			admin.holds("/subscriptions/bystander", numbered(1, 5)...)
		})
	}
}

func TestAReplayedMessageIsItsOldSelfWithAFreshCount(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "topics: [{topic: t, redelivery_limit: 1, redelivery_delay: 0s}]")
	c := stompDurable(stompConnect(t, g), "s", "/topic/t", "ack:client")
	c.send("/topic/t", "1", "colour:red", "persistent:true", "dedup-id:once")
	id := g.admin(t).list(g.admin(t).subscription("t") + "/messages")[0].text("message_id")
	for range 2 {
		for range 2 {
			c.answer("NACK", c.message("1", "destination:/topic/t", "colour:red", "persistent:true", "message-id:"+id, "dlq-reason"))
		}
		g.admin(t).deadLetters("t", "1")[0].has(t, "attempts:2")
		g.admin(t).post("/dead-letters/replay", `{"ids": ["`+id+`"]}`).has(t, "replayed:1")
	}
}

func TestADeadLetterWithNoTakerRemains(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "topics: [{topic: t, max_messages: 1}, {topic: nobody, no_subscribers: dead_letter}]")
	mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, "gone"), "t", 1)
	c := mqttConnect(t, g, mqttHello{id: "c"})
	c.send("t", 1, "fits", "orphan")
	c.send("nobody", 1, "unheard")
	mqttConnect(t, g, mqttHello{id: "gone"}).disconnect()
	stranger := mqttWatch(t, g, "t", 1)
	g.admin(t).post("/dead-letters/replay", `{"all": true}`).has(t, "replayed:0", "remaining:2")
	c.subscribe("nobody", 1)
	g.admin(t).post("/dead-letters/replay", `{"all": true}`).has(t, "replayed:1", "remaining:1")
	c.receive("unheard")
	stranger.nothingMore(1)
}

func TestReplayIsAtomicThroughAKill(t *testing.T) {
	t.Parallel()
	const total = 3000
	g := startGateway(t, "queues: [{name: q, topics: [t], max_messages: 1}]")
	mqttConnect(t, g, mqttHello{}).pour(total, func(i int) mqttMessage { return mqttMessage{topic: "t", body: strconv.Itoa(i + 1), qos: 1} })
	g.config = "queues: [{name: q, topics: [t]}]"
	g.crash()
	const body = `{"all": true}`
	_, err := fmt.Fprintf(g.dial(t, "admin"), "POST /api/v1/dead-letters/replay HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	opsCheck(t, err)
	eventually(t, "the replay has begun", func() bool { return g.admin(t).get("/queues/q").number("buffered") > 1 })
	g.crash()
	g.admin(t).post("/dead-letters/replay", body).has(t, "remaining:0")
	stompDrain(t, g, "/queue/q", numbered(1, total)...)
}

func TestDeadLettersAreSelectedByAllThatIsSet(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: plant, max_messages: 1}, {topic: nobody, no_subscribers: dead_letter}]
subscriptions: [{client_id: erp, name: alarms, topic: plant/#}]`)
	admin, c := g.admin(t), mqttConnect(t, g, mqttHello{})
	c.send("plant/1", 1, "fits", "p1")
	c.send("plant/2", 1, "p2")
	c.send("nobody", 1, "n")
	deadReject(t, g, "q", "q1", "q2", "q3")
	for query, want := range map[string]string{
		"":                             "p1 p2 n q1 q2 q3",
		"limit=1":                      "p1 p2 n q1 q2 q3",
		"reason=rejected&limit=2":      "q1 q2 q3",
		"topic=plant/+":                "p1 p2",
		"topic=/topic/plant/2":         "p2",
		"topic=/queue/q":               "q1 q2 q3",
		"topic=$queue/q":               "q1 q2 q3",
		"subscription=alarms":          "p1 p2",
		"subscription=erp":             "p1 p2",
		"subscription=queue.q":         "q1 q2 q3",
		"reason=full&topic=plant/1":    "p1",
		"reason=expired&topic=plant/1": "",
	} {
		wantList(t, query, column(admin.list("/dead-letters?"+query), "body"), strings.Fields(want)...)
	}
	for _, body := range []string{``, `{}`, `{"ids": []}`, `{"all": false}`, `{"reasn": "full"}`, `{"reason": "ful"}`, `{"topic": "a/#/b"}`} {
		for _, route := range []string{"/dead-letters/purge", "/dead-letters/replay"} {
			if status, reply := admin.try(http.MethodPost, route, body); status != http.StatusBadRequest {
				t.Errorf("%s %s answers %d %v", route, body, status, reply)
			}
		}
	}
	letters := admin.list("/dead-letters")
	admin.post("/dead-letters/replay", `{"ids": ["`+letters[4].text("id")+`"]}`).has(t, "replayed:1", "remaining:0")
	admin.post("/dead-letters/purge", `{"reason": "full", "topic": "plant/2"}`).has(t, "purged:1")
	admin.post("/dead-letters/replay", `{"subscription": "q"}`).has(t, "replayed:2", "remaining:0")
	g.crash()
	admin.holds("/queues/q", "q2", "q1", "q3")
	admin.holds("/queues/DLQ", "p1", "n")
	admin.post("/dead-letters/purge", `{"all": true}`).has(t, "purged:2")
}

func TestAConsumerThatHoldsTwoLettersOfOneMessageSettlesEachByItself(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"1.0", "1.1", "1.2"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			g := startGateway(t, `
topics: [{topic: a, max_messages: 1}]
subscriptions: [{client_id: x, name: n, topic: a}, {client_id: y, name: n, topic: a}]`)
			c := stompDial(t, g, "stomp").connect(version)
			c.sendEach("/topic/a", "fits", "missed")
			letters := c.subscribe("1", "/queue/DLQ", "ack:client-individual").messages("missed", "missed")
			mqttEqual(t, "whether their ids are the same", letters[0].get("message-id") == letters[1].get("message-id"), version == "1.2")
			c.answer("ACK", letters[1])
			c.disconnect()
			wantList(t, "the letters left", column(g.admin(t).list("/dead-letters"), "subscription"), letters[0].get("dlq-subscription"))
		})
	}
}
