package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// startOnFixture runs a gateway on a copy of a store.
func startOnFixture(t *testing.T, name, config string) *gateway {
	t.Helper()
	g := onFixture(t, name, config)
	g.start()
	return g
}

func onFixture(t *testing.T, name, config string) *gateway {
	t.Helper()
	g := &gateway{t: t, config: config, dataDir: filepath.Join(t.TempDir(), "data")}
	opsCheck(t, os.CopyFS(g.dataDir, os.DirFS(filepath.Join("testdata", name))))
	return g
}

// eitherWay runs a test on a store as it is, and on what export and import make of it.
func eitherWay(t *testing.T, name, config string, test func(*testing.T, *gateway)) {
	t.Parallel()
	t.Run("as it is", func(t *testing.T) { test(t, startOnFixture(t, name, config)) })
	t.Run("through a backup", func(t *testing.T) {
		g, file := onFixture(t, name, config), filepath.Join(t.TempDir(), "backup")
		opsRun(t, opsPontoon("store", "export", "--data", g.dataDir, file), 0)
		g.dataDir += "-restored"
		opsRun(t, opsPontoon("store", "import", "--data", g.dataDir, file), 0, "imported")
		g.start()
		test(t, g)
	})
}

// The fixture is a store of format version 1 after kill -9, and must never be regenerated. It has
// been compacted once and has every kind of entry. Its session was connected, so it does not age.
func TestAStoreOfFormat1OpensWhole(t *testing.T) { eitherWay(t, "format-1", "", checkFormat1) }

func checkFormat1(t *testing.T, g *gateway) {
	device := mqttConnect(t, g, mqttLasting(mqtt5, "device"))
	device.await(mqttPUBREL, 2)
	device.ack(mqttPUBCOMP, 2)
	if p := device.receive("in flight"); !p.dup || p.id != 3 || p.properties.get(mqttSubscriptionID) != 7 {
		t.Errorf("got %v", p)
	}
	device.publish(mqttMessage{topic: "commands/2", body: "still subscribed", qos: 1})
	device.receive("still subscribed")
	mqttEqual(t, "the code for a removed filter", device.tryPublish(mqttMessage{topic: "removed", qos: 1}).code, 0x10)
	device.write(mqttMessage{topic: "readings/2", body: "once", qos: 2, id: 900, dup: true}.encode(mqtt5))
	device.await(mqttPUBREC, 900)
	mqttWantPresent(mqttConnect(t, g, mqttLasting(mqtt5, "deleted")), false)

	app := stompConnect(t, g, "client-id:erp").subscribe("1", "/topic/readings/+", "durable-subscription-name:readings")
	app.message("unacknowledged", "message-id:pfuf84-1", "redelivered:true")
	app.message("once", "redelivered:false")
	app.message(`{"map":{"entry":{"string":"n","int":7}}}`, "persistent:true", "transformation:jms-map-json",
		"content-type:application/json", "reply-to:/topic/replies", "correlation-id:base64,AP8=", "expires:32503680000000", "colour:red")
	app.quiet()

	retained := mqttWatch(t, g, "#", 1)
	retained.receive("kept", "gone") // the second is the will of the session that the crash cut off
	retained.nothingMore(1)
}

func TestAStoreWithRecordsOfBothFormatsOpensWhole(t *testing.T) {
	t.Parallel()
	g := startOnFixture(t, "format-1", "")
	mqttConnect(t, g, mqttHello{}).send("commands/2", 1, "new")
	g.crash()
	device := mqttConnect(t, g, mqttLasting(mqtt5, "device"))
	device.await(mqttPUBREL, 2)
	device.ack(mqttPUBCOMP, 2)
	device.receive("in flight", "new")
}

// The fixture is a store of format version 2 after kill -9, and must never be regenerated. It has queues,
// groups, a loan, a selector and dead letters, and its delay and dedup-id last until after 2100.
func TestAStoreOfFormat2OpensWhole(t *testing.T) { eitherWay(t, "format-2", "", checkFormat2) }

// The fixture is an export of format-2, and must never be regenerated.
func TestABackupOfVersion1ImportsWhole(t *testing.T) {
	t.Parallel()
	checkFormat2(t, opsRestore(t, filepath.Join("testdata", "backup-1")))
}

func checkFormat2(t *testing.T, g *gateway) {
	c, admin := stompConnect(t, g), g.admin(t)
	c.send("/queue/orders", "a repeat", "dedup-id:1")
	c.subscribe("1", "/queue/orders").message("sent", "persistent:true")
	c.message("collected", "destination:/queue/orders", "topic:shop/1/orders")
	c.message("last")
	c.subscribe("2", "/queue/later").quiet()
	admin.holds("/queues/later", "later")

	device := mqttConnect(t, g, mqttLasting(mqtt5, "device"))
	if p := device.receive("lent"); !p.dup || p.qos != 2 {
		t.Errorf("got %v", p)
	}
	c.send("/topic/readings", "unwanted", "n:1")
	c.send("/topic/readings", "selected", "n:2")
	device.receive("selected")

	letters := admin.list("/dead-letters")
	wantList(t, "the reasons", column(letters, "reason"), "full", "no-subscribers")
	admin.post("/dead-letters/replay", `{"reason": "full"}`).has(t, "replayed:1")
	erp := stompConnect(t, g, "client-id:erp")
	erp.subscribe("1", "/topic/tight", "durable-subscription-name:tight").messages("fits", "missed")
	erp.subscribe("2", "/topic/lossy", "durable-subscription-name:lossy").message("newest", "discard-indication:true")
	erp.subscribe("3", "/topic/errors", "durable-subscription-name:errors").message("failing", "dlq-reason:rejected", "dlq-destination:/queue/failing")
	erp.subscribe("4", "/topic/$share/h/tasks", "durable-subscription-name:tasks").message("task")
}

// format3Config is what the fixture was made under, but for its link.
func format3Config(t *testing.T) string {
	return fmt.Sprintf(`
auth: {anonymous: true, users: [{name: ada, password_hash: %q}]}
quotas: [{name: shared, max_messages: 2}]
queues:
  - {name: sorted, sort: [{key: JMSPriority, type: int, order: descending}, {key: name, type: string}]}
  - {name: left, quota: shared}
  - {name: right, quota: shared}
  - {name: joined, unit_of_work: single_message}
policies:
  messaging:
    - {match: {user: ada}, topic: "own/${UserID}", allow: [publish, subscribe], max_messages: 2}
    - {topic: "#", allow: [publish, subscribe]}
    - {queue: "#", allow: [send, receive]}
`, reloadHash(t, "secret"))
}

func format3Link(address string) string {
	return fmt.Sprintf(`links: [{name: far, url: "stomp://%s", dialect: standard, out: [{from: out/+, to: "/queue/{1}"}]}]`, address)
}

// The fixture is a store of format version 3 after kill -9, and must never be regenerated. It has a unit
// of order, a sorted backlog, a full quota, an incomplete unit of work, an operator's pause, a link's
// outbox, and a user's session under a policy, which was connected and so does not age.
func TestAStoreOfFormat3OpensWhole(t *testing.T) {
	eitherWay(t, "format-3", format3Config(t), func(t *testing.T, g *gateway) { checkFormat3(t, g, "out 1", "out 2", "out 3") })
}

func TestSalvageKeepsControlsAndNamesWhatUnitsAndLinksHaveLost(t *testing.T) {
	t.Parallel()
	g := onFixture(t, "format-3", format3Config(t))
	verify := []string{"store", "verify", "--data", g.dataDir}
	const counts = "sessions: 1, durable subscriptions: 0, queues and groups: 7, retained topics: 0, outboxes of links: 1, incomplete units of work: 1, paused destinations: 1"
	opsRun(t, opsPontoon(verify...), 0, "ok")
	opsRewrite(t, opsBlocks(g)[0], func(block []byte) []byte {
		return []byte(strings.NewReplacer("out 2", "out ?", "part 2", "part ?").Replace(string(block)))
	})
	report := opsRun(t, opsPontoon(append(verify, "--salvage")...), 0, counts,
		`1 message of the outbox of link "far"`, `1 message of the incomplete unit of work "u" for "/queue/joined"`)
	if regexp.MustCompile(`[A-Z2-7]{26}|\\x00|Moved`).MatchString(report) {
		t.Errorf("the report has the link's secret or an inner name, or has moved messages:\n%s", report)
	}
	g.start()
	stompConnect(t, g).send("/queue/joined", "part 2", controlsPart("u", "2")...)
	checkFormat3(t, g, "out 1", "out 3")
}

func checkFormat3(t *testing.T, g *gateway, outbox ...string) {
	c := stompConnect(t, g)
	c.send("/queue/ordered", "a3", "unit-of-order:a")
	head := c.subscribe("1", "/queue/ordered", "ack:client-individual").message("a1", "redelivered:true", "JMSXUserID:ada")
	c.message("b1")
	c.quiet()
	c.answer("ACK", head)
	c.answer("ACK", c.message("a2"))
	c.message("a3")

	c.send("/queue/sorted", "9 b", "priority:9", "name:b")
	c.subscribe("2", "/queue/sorted").messages("9 a", "9 b", "9 c", "1 a")

	mqttWantReason(t, mqttConnect(t, g, mqttHello{}).tryPublish(mqttMessage{topic: "$queue/left", qos: 1}), 0x97, "quota")
	c.subscribe("3", "/queue/right").message("right")
	g.admin(t).await("/queues/right", "buffered:0")
	c.send("/queue/left", "fits")

	c.subscribe("4", "/queue/joined").send("/queue/joined", "part 3", controlsPart("u", "3")...)
	controlsWantWhole(t, c.expect("MESSAGE").body, "part 1", "part 2", "part 3", "part 4")

	c.subscribe("5", "/queue/paused").quiet()
	g.admin(t).post("/resume", `{"destination": "/queue/paused", "what": "consumption"}`)
	c.message("held")

	c.sendEach("/topic/own/ada", "second", "over the policy's limit")
	g.admin(t).holds("/queues/DLQ", "over the policy's limit")
	hello := mqttLasting(mqtt5, "device")
	mqttEqual(t, "the code for a stranger", mqttRefused(t, g, hello).code, 0x87)
	hello.user, hello.password = "ada", "secret"
	mqttConnect(t, g, hello).receive("first", "second")

	peer := startGateway(t, "")
	g.reload(g.config + format3Link(peer.addresses["stomp"]))
	stompConnect(t, peer).subscribe("1", "/queue/x").messages(outbox...)
}
