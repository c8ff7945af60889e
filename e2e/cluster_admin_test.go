package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestALoneGatewayIsAClusterOfOne(t *testing.T) {
	t.Parallel()
	admin := startGateway(t, "").admin(t)
	if *clusterMode {
		t.Skip("only for a lone gateway")
	}
	view := admin.get("/cluster").has(t, "name:pontoon", "outboxes:[]")
	mqttEqual(t, "the nodes and members", []int{len(view.children("nodes")), len(view.children("members"))}, []int{1, 1})
	view.children("members")[0].has(t, "id:0", "state:up", "node:"+view.text("node"))
	admin.run("status", 0, "1 of 1 up")
}

func TestClusterIsManagedFromAnyNode(t *testing.T) {
	t.Parallel()
	// The lease is long, so that a member whose node is killed stays down.
	c := startCluster(t, clusterOptions{lease: time.Minute, config: "topics: [{topic: nobody, no_subscribers: dead_letter}]"})
	admin := c.admin(t) // which asks the nodes in turn
	var devices []*mqttClient
	var ids []string
	for member := range 3 {
		ids = append(ids, c.nameOn(member, "device%d"))
		devices = append(devices, mqttResume(t, c.gateway, ids[member]))
		devices[member].subscribe("plant/#", 1)
	}

	t.Run("status", func(t *testing.T) {
		for _, n := range c.nodes {
			view := n.admin(t).get("/cluster").has(t, "name:"+c.name, "node:"+n.name)
			wantList(t, "the nodes", slices.Sorted(slices.Values(column(view.children("nodes"), "name"))), "node0", "node1", "node2")
			wantList(t, "the members", column(view.children("members"), "state"), "up", "up", "up")
			wantList(t, "the outboxes", column(view.children("outboxes"), "to"), "1", "2", "0", "2", "0", "1")
		}
		c.admin(t).run("status", 0, "3 of 3 up", "node2", "2->1")
	})
	t.Run("lists", func(t *testing.T) {
		admin := c.admin(t)
		wantList(t, "the clients", column(admin.list("/clients?limit=1"), "client_id"), ids...)
		wantList(t, "the members", slices.Sorted(slices.Values(column(admin.list("/subscriptions?limit=1"), "member"))), "0", "1", "2")
		admin.run("subs", 0, "MEMBER")
		fates := admin.post("/explain", `{"topic": "plant/1"}`).has(t, "outcome:accepted").children("subscriptions")
		wantList(t, "the fates", column(fates, "fate"), "delivered", "delivered", "delivered")
		for route, want := range map[string]int{"/subscriptions/plant%2F%23": http.StatusBadRequest, "/subscriptions/outbox.1": http.StatusNotFound} {
			status, _ := admin.try(http.MethodDelete, route, "")
			mqttEqual(t, "the status of deleting "+route, status, want)
		}
	})
	t.Run("dead letters", func(t *testing.T) {
		admin := c.admin(t)
		for i := range 6 {
			devices[i%3].send("nobody", 1, fmt.Sprint(i))
		}
		admin.get("/queues/DLQ").has(t, "buffered:6", "parts:3")
		letters := admin.list("/dead-letters?limit=2")
		wantList(t, "the dead letters", column(letters, "body"), "0", "1", "2", "3", "4", "5")
		wantList(t, "their members", column(letters, "member"), "0", "1", "2", "0", "1", "2")
		admin.get("/dead-letters/"+letters[4].text("id")).has(t, "body:4")
		admin.post("/dead-letters/purge", `{"ids": ["`+letters[1].text("id")+`"]}`).has(t, "purged:1")
		watcher := mqttWatch(t, c.gateway, "nobody", 1)
		admin.post("/dead-letters/replay", `{"all": true}`).has(t, "replayed:5", "remaining:0")
		for range 5 {
			watcher.delivery()
		}
	})
	t.Run("disconnect", func(t *testing.T) {
		admin := c.admin(t)
		id := admin.list("/clients?search=" + ids[2])[0].text("id")
		admin.delete("/clients/"+id).has(t, "disconnected:1")
		devices[2].dismissed(0x98, "")
		admin.delete("/clients/session." + ids[2] + "?session=true")
		mqttWantPresent(mqttResume(t, c.gateway, ids[2]), false)
	})

	queue := c.nameOn(0, "$queue/q%d")
	devices[0].send(queue, 1, "kept")
	c.holder(1).kill()
	admin.await("/queues/"+strings.TrimPrefix(queue, "$queue/"), "buffered:1", "member:0")
	wantList(t, "the members", column(admin.get("/cluster").children("members"), "state"), "up", "down", "up")
	status, reply := admin.try(http.MethodPost, "/pause", `{"destination": "/topic/plant", "what": "production"}`)
	if status != http.StatusServiceUnavailable || !strings.Contains(reply.text("error"), "repeat it for member 1") {
		t.Errorf("a pause answers %d %v", status, reply)
	}
}
