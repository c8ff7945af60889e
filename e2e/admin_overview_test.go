package e2e

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

// concerns waits until exactly some problems need attention, and returns their items.
func (a adminClient) concerns(problems ...string) (items []object) {
	a.t.Helper()
	defer func() { a.t.Helper(); wantList(a.t, "the problems", column(items, "problem"), problems...) }()
	eventually(a.t, "they need attention", func() bool {
		items = a.get("/overview").children("attention")
		return slices.Equal(column(items, "problem"), problems)
	})
	return items
}

// apply makes the request of the fix whose label starts with a word.
func (a adminClient) apply(item object, word string) {
	a.t.Helper()
	for _, fix := range item.children("fixes") {
		if body, _ := json.Marshal(fix["body"]); strings.HasPrefix(fix.text("label"), word) {
			a.call(fix.text("method"), strings.TrimPrefix(fix.text("path"), "/api/v1"), strings.TrimPrefix(string(body), "null"))
			return
		}
	}
	a.t.Fatalf("there is no fix %s in %v", word, item)
}

// hangingUp returns the address of a server that closes each connection, for a link that is down.
func hangingUp(t *testing.T) string {
	listener := linkListen(t)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}

func TestEachFixOfTheOverviewEndsItsProblem(t *testing.T) {
	t.Parallel()
	const config = `topics: [{topic: "#", max_messages: 2}, {topic: strict, usedlq: false}]
subscriptions: [{client_id: erp, name: alarms, topic: plant/#}]
`
	g := startGateway(t, config)
	admin, c := g.admin(t), mqttConnect(t, g, mqttHello{id: "sensor"})
	admin.concerns()

	c.send("plant/1", 1, "first", "second", "third")
	items := admin.concerns("dead_lettering", "dead_letters")
	items[0].has(t, `title:The durable subscription "alarms" of "erp" is full, so its messages from plant/# become dead letters`)
	wantList(t, "the fixes", column(items[0].children("fixes"), "label"), "Purge 2 messages")
	admin.apply(items[0], "Purge")
	admin.apply(items[1], "Replay")
	admin.concerns()
	admin.holds("/subscriptions/alarms", "third")

	stuck := mqttResume(t, g, "a/b ?")
	stuck.subscribe("strict/#", 1)
	c.send("strict/1", 1, "first", "second")
	stuck.hold("first")
	stuck.hold("second")
	item := admin.concerns("blocking")[0].has(t, "severity:critical", `title:The session of "a/b ?" is full and blocks strict/#`)
	admin.apply(item, "Disconnect")
	stuck.dismissed(0x98, "")
	admin.apply(item, "Delete")
	admin.concerns()

	admin.post("/pause", `{"destination": "/queue/q", "what": ["production", "consumption"]}`)
	admin.apply(admin.concerns("paused")[0], "Resume")
	admin.concerns()

	overview := admin.get("/overview").has(t, "may_change:true")
	wantList(t, "the listeners", column(overview.children("listeners"), "protocol"), "mqtt", "stomp")
	overview.children("listeners")[0].has(t, "connections:1", "connects:2").child("received").has(t, "guaranteed:5", "direct:0", "bytes:27")

	g.reload(config + linkMQTT5.config(hangingUp(t), linkUpAndDown))
	admin.concerns("link_down")[0].has(t, "link:l")
}
