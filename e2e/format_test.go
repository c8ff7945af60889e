package e2e

import (
	"os"
	"path/filepath"
	"testing"
)

// The fixture is a store of format version 1 after kill -9, and must never be regenerated. It has
// been compacted once and has every kind of entry. Its session was connected, so it does not age.
func TestAStoreOfFormat1OpensWhole(t *testing.T) {
	t.Parallel()
	g := &gateway{t: t, dataDir: filepath.Join(t.TempDir(), "data")}
	if err := os.CopyFS(g.dataDir, os.DirFS("testdata/format-1")); err != nil {
		t.Fatal(err)
	}
	g.start()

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
