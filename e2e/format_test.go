package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// startOnFixture runs a gateway with no configuration on a copy of a store.
func startOnFixture(t *testing.T, name string) *gateway {
	t.Helper()
	g := &gateway{t: t, dataDir: filepath.Join(t.TempDir(), "data")}
	if err := os.CopyFS(g.dataDir, os.DirFS(filepath.Join("testdata", name))); err != nil {
		t.Fatal(err)
	}
	g.start()
	return g
}

// eitherWay runs a test on a store as it is, and on what export and import make of it.
func eitherWay(t *testing.T, name string, test func(*testing.T, *gateway)) {
	t.Parallel()
	t.Run("as it is", func(t *testing.T) { test(t, startOnFixture(t, name)) })
	t.Run("through a backup", func(t *testing.T) {
		dir, file := filepath.Join(t.TempDir(), "data"), filepath.Join(t.TempDir(), "backup")
		opsCheck(t, os.CopyFS(dir, os.DirFS(filepath.Join("testdata", name))))
		opsRun(t, opsPontoon("store", "export", "--data", dir, file), 0)
		test(t, opsRestore(t, file))
	})
}

// The fixture is a store of format version 1 after kill -9, and must never be regenerated. It has
// been compacted once and has every kind of entry. Its session was connected, so it does not age.
func TestAStoreOfFormat1OpensWhole(t *testing.T) { eitherWay(t, "format-1", checkFormat1) }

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
	g := startOnFixture(t, "format-1")
	mqttConnect(t, g, mqttHello{}).send("commands/2", 1, "new")
	g.crash()
	device := mqttConnect(t, g, mqttLasting(mqtt5, "device"))
	device.await(mqttPUBREL, 2)
	device.ack(mqttPUBCOMP, 2)
	device.receive("in flight", "new")
}

// The fixture is a store of format version 2 after kill -9, and must never be regenerated. It has queues,
// groups, a loan, a selector and dead letters, and its delay and dedup-id last until after 2100.
func TestAStoreOfFormat2OpensWhole(t *testing.T) { eitherWay(t, "format-2", checkFormat2) }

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
