package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTheAPIDescribesEachKindOfSubscription(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: plant, max_messages: 3, max_bytes: 1MiB, pmsgdlv: allavail, usedlq: false}]
queues: [{name: orders, topics: [plant/#], max_messages: 2, max_messages_behavior: discard_old}]`)
	admin := g.admin(t)
	erp := stompConnect(t, g, "client-id:erp").subscribe("s", "/topic/plant/+/alarms", "durable-subscription-name:alarms", "ack:client-individual", "prefetch-count:2")
	mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, "dev1"), "plant/+/temp", 2)
	for _, kind := range []consumerKind{guaranteedConsumers[0], guaranteedConsumers[2]} {
		kind.subscribe(t, g, kind.name, "$share/g/plant/#")
	}
	stompConnect(t, g).subscribe("s", "/topic/live", "selector:a = 1")
	c := mqttConnect(t, g, mqttHello{})
	c.send("plant/1/alarms", 1, numbered(1, 4)...)
	frames := erp.messages("1", "2")
	admin.get("/subscriptions/alarms").has(t, "full:true", "buffered:3", "in_flight:2")
	erp.answer("ACK", frames[0])
	erp.answer("NACK", frames[1], "requeue:false")
	erp.message("3")

	for route, fields := range map[string][]string{
		"/subscriptions/durable.erp.alarms": {
			"kind:subscription", "name:alarms", "client_id:erp", "filter:plant/+/alarms", "durable:true", "shared:false", "declared:false",
			"consumers:1", "buffered:1", "high_water:3", "in_flight:1", "full:false", "published:3", "rejected:1", "discarded:0", "expired:0",
			"dead_lettered:1", "max_messages:3", "max_messages_behavior:reject_new", "policy:",
		},
		"/subscriptions/session.dev1.plant,+,temp": {"kind:session", "client_id:dev1", "filter:plant/+/temp", "qos:2", "durable:true", "consumers:0", "buffered:0", "published:0"},
		"/subscriptions/group.g.plant,~23":         {"kind:group", "name:g", "filter:plant/#", "shared:true", "durable:false", "consumers:2", "buffered:3", "in_flight:2", "rejected:1"},
		admin.subscription("live"):                 {"selector:a = 1", "durable:false", "consumers:1", "max_messages:100000"},
		"/queues/queue.orders": {
			"kind:queue", "name:orders", "filter:$queue/orders", "topics:[plant/#]", "declared:true", "durable:true",
			"buffered:2", "high_water:2", "published:4", "discarded:2", "max_messages:2", "max_messages_behavior:discard_old",
		},
	} {
		one := admin.await(route, fields...)
		list := admin.list(route[:strings.LastIndex(route, "/")] + "?search=" + strings.ReplaceAll(one.text("id"), "+", "%2B"))
		mqttEqual(t, "the list", list, []object{one})
	}
	mqttEqual(t, "max_bytes", admin.get("/subscriptions/erp").number("max_bytes"), 1<<20)
	mqttEqual(t, "the number of subscriptions", len(admin.list("/subscriptions")), 4)
	wantList(t, "the queues", column(admin.list("/queues"), "name"), "DLQ", "orders")
	for _, route := range []string{"/subscriptions/orders", "/queues/alarms", "/queues/none/messages", "/dead-letters/none"} {
		mqttEqual(t, "whether there is "+route, admin.exists(route), false)
	}
	g.crash()
	admin.get("/subscriptions/alarms").has(t, "buffered:1", "consumers:0", "published:0", "high_water:1")
}

func TestEveryListPagesWithoutGapsOrRepeats(t *testing.T) {
	t.Parallel()
	const count = 7
	g := startGateway(t, "topics: [{topic: nobody, no_subscribers: dead_letter}]")
	admin, c := g.admin(t), stompConnect(t, g)
	for _, n := range numbered(1, count) {
		session := mqttResume(t, g, "device "+n)
		session.subscribe("t/#", 1)
		session.subscribe("u/"+n, 1)
		session.disconnect()
		c.send("/topic/t/"+n+"/é &=", n, "retain:true")
		c.send("/queue/q/"+n, n)
		c.send("/queue/all", n)
		c.send("/topic/nobody", n)
	}
	for route, want := range map[string]int{
		"/subscriptions": 2 * count, "/queues": count + 2, "/clients": count + 1, "/retained": count, "/dead-letters": count,
		"/queues/all/messages": count, "/subscriptions/session.device~201.t,~23/messages": count,
	} {
		whole := admin.get(route).has(t, "next:").children("items")
		mqttEqual(t, "the length of "+route, len(whole), want)
		for _, limit := range []int{1, 3, want} {
			paged := fmt.Sprint(route, "?limit=", limit)
			wantList(t, paged, column(admin.list(paged), "id"), column(whole, "id")...)
			if page := admin.get(paged).children("items"); len(page) > limit {
				t.Errorf("%s has %d items", paged, len(page))
			}
		}
	}
	first := admin.get("/queues/all/messages?limit=2")
	guaranteedConsumers[2].subscribe(t, g, "app", "$queue/all").receive(t, "1", "2", "3")
	wantList(t, "the page after some have gone", column(admin.get("/queues/all/messages?limit=2&cursor="+first.text("next")).children("items"), "body"), "4", "5")
}

func TestBrowsingShowsMessagesAndPurgingSparesThoseInFlight(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	admin, large := g.admin(t), strings.Repeat("x", 5000)
	for route, destination := range map[string]string{"/queues/q": "/queue/q", "/subscriptions/d": "/topic/t"} {
		c := stompConnect(t, g, "client-id:app").subscribe("s", destination, "durable-subscription-name:d", "ack:client", "prefetch-count:1")
		c.send(destination, "text", "colour:red", "persistent:true")
		c.send(destination, "\x00\xff")
		c.send(destination, large, "delay:"+delayOfAnHour)
		f := c.message("text")
		messages := admin.list(route + "/messages")
		mqttEqual(t, "the number of messages", len(messages), 3)
		messages[0].has(t, "body:text", "message_id:"+f.get("message-id"), "destination:"+destination, "publisher:app", "persistent:true",
			"state:in_flight", "deliveries:1", "size:4").child("headers").has(t, "colour:red")
		messages[1].has(t, "body_base64:"+base64.StdEncoding.EncodeToString([]byte("\x00\xff")), "state:waiting", "deliveries:0", "persistent:false")
		messages[2].has(t, "body:"+large[:4096], "truncated:true", "size:5000", "state:delayed")
		_, err := time.Parse(time.RFC3339, messages[0].text("timestamp"))
		opsCheck(t, err)

		admin.post(route+"/purge", "").has(t, "purged:2")
		admin.get(route).has(t, "buffered:1", "discarded:2")
		g.crash()
		admin.holds(route, "text")
		admin.delete(route+"/messages").has(t, "purged:1")
		admin.get(route).has(t, "buffered:0", "buffered_bytes:0")
	}
	g.logged(t, "an operator made a change", "count:1")
}

func TestOneFilterOfASessionIsPurgedOrDeletedAlone(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	admin, c := g.admin(t), mqttResume(t, g, "dev")
	for _, topic := range []string{"purged", "deleted", "kept"} {
		c.subscribe(topic, 1)
	}
	c.disconnect()
	for _, topic := range []string{"purged", "deleted", "kept"} {
		stompConnect(t, g).send("/topic/"+topic, topic)
		admin.get("/subscriptions/session.dev."+topic).has(t, "buffered:1", "published:1")
	}
	admin.post("/subscriptions/session.dev.purged/purge", "").has(t, "purged:1")
	admin.delete("/subscriptions/session.dev.deleted")
	g.crash()
	wantList(t, "the filters", column(admin.list("/subscriptions"), "filter"), "kept", "purged")
	c = mqttResume(t, g, "dev")
	c.receive("kept")
	c.nothingMore(1)
}

func TestDeletingEndsABacklogAndItsConsumersConnections(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	admin := g.admin(t)
	for _, kind := range guaranteedConsumers {
		for source, target := range map[string]string{"t": "t", "$share/g/s": "s", "$queue/q": "$queue/q"} {
			c := kind.subscribe(t, g, kind.name+source, source)
			stompConnect(t, g).sendEach(stompName(target), "in flight", "waiting")
			c.hold(t, "in flight")
			route := "/queues/q"
			if source != "$queue/q" {
				route = admin.subscription(target)
			}
			admin.delete(route).has(t, "deleted:1")
			if kind.isSTOMP {
				c.stomp.refused("")
			} else {
				c.mqtt.dismissed(0x98, "")
			}
			mqttEqual(t, "whether there is "+route, admin.exists(route), false)
		}
	}
	g.crash()
	wantList(t, "the subscriptions", column(admin.list("/subscriptions"), "id"))
	wantList(t, "the queues", column(admin.list("/queues"), "name"), "DLQ")
	for _, source := range []string{"t", "$share/g/s", "$queue/q"} {
		mqttResume(t, g, "mqtt-durable"+source).nothingMore(1)
	}
}

func TestClientsAreListedAndDisconnected(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	admin, watcher := g.admin(t), mqttWatch(t, g, "wills", 1)
	device := mqttConnect(t, g, mqttWithWill(mqttLasting(mqtt5, "device", mqttProperty{mqttReceiveMaximum, 1}), "wills"))
	device.subscribe("t", 1)
	device.send("t", 1, "1", "2")
	device.hold("1")
	old := mqttConnect(t, g, mqttHello{version: mqtt311, id: "old"})
	apps := []*stompClient{stompConnect(t, g, "client-id:app"), stompConnect(t, g, "client-id:app")}
	find := func(id string) []object {
		return slices.DeleteFunc(admin.list("/clients"), func(o object) bool { return o["client_id"] != id })
	}
	find("device")[0].has(t, "listener:mqtt", "address:"+device.conn.LocalAddr().String(), "connected:true", "durable:true", "subscriptions:1", "buffered:2", "in_flight:1")
	for id, protocol := range map[string]string{"device": "MQTT", "old": "MQTT", "app": "STOMP"} {
		if got := find(id)[0].text("protocol"); !strings.HasPrefix(got, protocol) {
			t.Errorf("the protocol of %s is %s", id, got)
		}
	}

	admin.post("/clients/device/disconnect", "").has(t, "disconnected:1")
	device.dismissed(0x98, "")
	watcher.receive("device")
	find("device")[0].has(t, "connected:false", "buffered:2")
	admin.delete("/clients/"+find("old")[0].has(t, "durable:false").text("id")).has(t, "disconnected:1")
	old.closed()
	admin.delete("/clients/app").has(t, "disconnected:2")
	for _, app := range apps {
		app.refused("")
	}
	admin.delete("/clients/device?session=true")
	eventually(t, "only the watcher is left", func() bool { return len(admin.list("/clients")) == 1 })
	if status, reply := admin.try(http.MethodDelete, "/clients/device", ""); status != http.StatusNotFound {
		t.Errorf("a client that has gone answers %d %v", status, reply)
	}
	g.crash()
	mqttWantPresent(mqttResume(t, g, "device"), false)
}

func TestRetainedValuesAreListedAndCleared(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	admin, c := g.admin(t), mqttConnect(t, g, mqttHello{id: "sensor"})
	for _, topic := range []string{"a/1/temp", "a/2/temp", "a//../b", "$own/x"} {
		c.retain(topic, 1, topic)
	}
	wantRetained := func(query string, want ...string) {
		t.Helper()
		wantList(t, "the retained values", slices.Sorted(slices.Values(column(admin.list("/retained"+query), "topic"))), want...)
	}
	wantRetained("", "$own/x", "a//../b", "a/1/temp", "a/2/temp")
	wantRetained("?filter=a/+/temp", "a/1/temp", "a/2/temp")
	admin.list("/retained?topic=a/1/%23")[0].has(t, "body:a/1/temp", "publisher:sensor", "persistent:true", "state:")
	watcher := mqttWatch(t, g, "#", 1|mqttRetainedNever)
	admin.delete("/retained?topic=a/1/temp").has(t, "deleted:1")
	admin.delete("/retained/a//../b").has(t, "deleted:1")
	watcher.nothingMore(1)
	if status, reply := admin.try(http.MethodDelete, "/retained?topic=a/1/temp", ""); status != http.StatusNotFound {
		t.Errorf("clearing twice answers %d %v", status, reply)
	}
	g.crash()
	wantRetained("", "$own/x", "a/2/temp")
}

func TestADeadLetterIsShownWhole(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	large := strings.Repeat("x", 5000)
	deadReject(t, g, "q", large)
	listed := g.admin(t).deadLetters("/queue/q", large[:4096])[0].has(t, "truncated:true")
	letter := g.admin(t).get("/dead-letters/"+listed.text("id")).has(t, "body:"+large, "size:5000", "reason:rejected", "subscription:queue.q", "attempts:1")
	_, err := time.Parse(time.RFC3339, letter.text("time"))
	opsCheck(t, err)
	stompConnect(t, g).subscribe("s", "/queue/DLQ", "ack:client").message(large)
	g.admin(t).post("/dead-letters/purge", `{"all": true}`).has(t, "purged:0")
	g.admin(t).post("/dead-letters/replay", `{"all": true}`).has(t, "replayed:0", "remaining:1")
}
