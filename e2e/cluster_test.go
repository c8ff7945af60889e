package e2e

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"

	"pontoon/internal/natstest"
)

// The tests here move members between nodes. Those that move none share a cluster, in cluster_crossing_test.go.

// deviceOn connects an MQTT client with a home to the next node. name must be the test's own.
func (c *cluster) deviceOn(t *testing.T, member int, name string) *mqttClient {
	t.Helper()
	return mqttConnect(t, c.gateway, mqttHello{id: c.nameOn(member, name+"-device%d")})
}

// appOn is deviceOn for STOMP.
func (c *cluster) appOn(t *testing.T, member int, name string) *stompClient {
	t.Helper()
	return stompConnect(t, c.gateway, "client-id:"+c.nameOn(member, name+"-app%d"))
}

// gatherBodies settles some deliveries that have no order among them, and returns their bodies, sorted.
func (c *mqttClient) gatherBodies(count int) (bodies []string) {
	c.t.Helper()
	for range count {
		p := c.delivery()
		c.settle(p)
		bodies = append(bodies, p.body)
	}
	slices.Sort(bodies)
	return bodies
}

// lost checks that the gateway ends a connection, whatever it says first.
func (c *mqttClient) lost() {
	c.t.Helper()
	for {
		if _, err := c.read(); os.IsTimeout(err) {
			c.t.Fatal("the connection stays open")
		} else if err != nil {
			return
		}
	}
}

func TestClusterStandbyServesThroughTheFirstAndReplacesItWithNoDisk(t *testing.T) {
	t.Parallel()
	c := startCluster(t, clusterOptions{nodes: 2, members: 1, nats: natstest.Start(t, 1), host: func(int) clusterHost {
		return clusterHost{env: []string{"PONTOON_CLUSTER__NAME=", "PONTOON_CLUSTER__MEMBERS="}}
	}})
	first := c.holder(0)
	standby := c.besides(first)
	mqttLeaveSubscribed(t, standby.gateway, mqttLasting(mqtt5, "away"), "t", 2)
	device := mqttConnect(t, first.gateway, mqttHello{})
	device.send("t", 2, "1")
	device.retain("r", 1, "value")
	stompConnect(t, standby.gateway).send("/queue/q", "job")

	first.kill()
	c.awaitSpread()
	back := mqttResume(t, standby.gateway, "away")
	mqttWantPresent(back, true)
	back.receive("1")
	back.nothingMore(1)
	mqttWatch(t, standby.gateway, "r", 1).receive("value")
	stompDrain(t, standby.gateway, "/queue/q", "job")
	if _, err := os.Stat(c.dataDir); !os.IsNotExist(err) {
		t.Errorf("a gateway has made its data directory: %v", err)
	}
}

func TestClusterHandsOverAtSIGTERMWithoutWaitingForTheLease(t *testing.T) {
	t.Parallel()
	c := startCluster(t, clusterOptions{lease: 4 * patience}) // no wait here lasts as long
	leaving := c.holder(0)
	staying := c.holder(1)
	queue, hello := c.nameOn(0, "$queue/q%d"), mqttLasting(mqtt5, c.nameOn(0, "moved%d"))
	bystander := mqttConnect(t, staying.gateway, mqttHello{id: c.nameOn(1, "bystander%d")})
	bystander.subscribe("t", 1)
	moved := mqttConnect(t, staying.gateway, hello)
	moved.subscribe("t", 2)
	bystander.send(queue, 1, "job")
	bystander.send("t", 2, "open")
	bystander.receive("open")
	open := moved.hold("open")

	leaving.signal(syscall.SIGTERM)
	moved.lost()
	bystander.send("t", 2, "meanwhile")
	bystander.receive("meanwhile")
	mqttEqual(t, "the exit status", leaving.wait(t), 0)
	c.awaitSpread()
	moved = mqttConnect(t, c.gateway, hello)
	if p := moved.hold("open"); !p.dup || p.id != open.id {
		t.Fatalf("got %v after %v", p, open)
	}
	moved.hold("meanwhile")
	stompDrain(t, c.gateway, stompName(queue), "job")
}

func TestClusterFiresEachWillOnceWhenANodeDies(t *testing.T) {
	t.Parallel()
	c := startCluster(t, clusterOptions{})
	dying, living := c.holder(0), c.holder(1)
	watcher := mqttConnect(t, living.gateway, mqttHello{id: c.nameOn(1, "watcher%d")})
	watcher.subscribe("wills", 1)
	connect := func(n *clusterNode, home int, name string) (*mqttClient, string) {
		id := c.nameOn(home, name+"%d")
		return mqttConnect(t, n.gateway, mqttWithWill(mqttHello{id: id}, "wills")), id
	}
	_, both := connect(dying, 0, "both")
	cutOff, home := connect(living, 0, "home")
	_, node := connect(dying, 1, "node")
	untouched, _ := connect(living, 2, "untouched")

	dying.kill()
	cutOff.lost()
	wantList(t, "the wills", watcher.gatherBodies(3), both, home, node)
	c.awaitSpread()
	untouched.disconnect()
	watcher.nothingMore(1)
}

func TestClusterRunsALinkOnOneNodeAndMovesItWithItsBacklog(t *testing.T) {
	t.Parallel()
	peer := startLone(t, "")
	proxy := linkNewProxy(t, peer.addresses["mqtt"])
	c := startCluster(t, clusterOptions{config: linkMQTT5.config(proxy.address, linkUpAndDown)})
	linkAwait(c.gateway, "state:connected")
	member := c.placement().OfLink("l")
	other := (member + 1) % 3
	running, living := c.holder(member), c.holder(other)
	far := mqttWatch(t, peer, "up/#", 1)
	near := mqttConnect(t, living.gateway, mqttHello{id: c.nameOn(other, "near%d")})
	near.subscribe("down/#", 1)
	exchange := func(body string) {
		t.Helper()
		connections := proxy.connections()
		near.send("up/t", 1, body)
		far.receive(body)
		far.send("down/t", 1, body)
		near.receive(body)
		linkAwait(living.gateway, "state:connected", "backlog:0")
		// A second node with the link would take the peer's session over, time and again.
		mqttEqual(t, "the number of connections", proxy.connections(), connections)
		mqttEqual(t, "the number of the peer's clients", len(peer.admin(t).list("/clients")), 2)
	}
	exchange("before")

	proxy.point("")
	near.send("up/t", 1, "kept")
	linkAwait(living.gateway, "backlog:1")
	running.kill()
	near.send("up/t", 1, "meanwhile")
	c.awaitSpread()
	proxy.point(peer.addresses["mqtt"])
	far.receive("kept", "meanwhile")
	exchange("after")
}

func TestClusterKeepsASessionsQueueAndGroupWhenEveryNodeIsKilled(t *testing.T) {
	t.Parallel()
	c := startCluster(t, clusterOptions{})
	hello := mqttLasting(mqtt5, c.nameOn(0, "worker%d"))
	queue, group := c.nameOn(1, "$queue/q%d"), c.nameOn(2, "$share/g%d/t")
	worker, sender := mqttConnect(t, c.gateway, hello), c.deviceOn(t, 1, "sender")
	open := map[int]string{}
	for source, target := range map[string]string{queue: queue, group: "t", "own": "own"} {
		worker.subscribe(source, 2)
		sender.send(target, 2, target)
		open[worker.hold(target).id] = target
	}
	sender.retain("r", 1, "old")
	c.deviceOn(t, 2, "sender").retain("cleared", 1, "value")
	worker.sync()
	mqttWatch(t, c.gateway, "cleared", 1).receive("value")
	c.deviceOn(t, 0, "sender").retain("cleared", 1, "")

	c.crash()
	worker = mqttConnect(t, c.gateway, hello)
	again := worker.holdAll(3)
	mqttEqual(t, "the bodies by packet id", bodiesByID(again), open)
	worker.settleAll(again)
	worker.nothingMore(1)
	c.deviceOn(t, 0, "sender").retain("r", 1, "new")
	for member := range 3 {
		watcher := c.deviceOn(t, member, fmt.Sprint("watcher", member))
		watcher.subscribe("+", 1)
		watcher.receive("new")
		watcher.nothingMore(1)
	}
}
