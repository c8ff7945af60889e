package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"testing"
)

// These are the parts of TestClusterActsAsOneAcrossMembers about forwarding: partitioned.

// splitAmong sends messages to a topic that a client of each member subscribes to, and returns the
// member that got each. None may be lost or come twice, and each member's come in order.
func splitAmong(t *testing.T, c *cluster, sender *mqttClient, topic string, count int, properties func(i int) mqttProperties) []int {
	t.Helper()
	watchers := c.devices(t, "split")
	for _, watcher := range watchers {
		watcher.subscribe(topic, 1)
	}
	sender.pour(count, func(i int) mqttMessage {
		return mqttMessage{topic: topic, qos: 1, body: strconv.Itoa(i), properties: properties(i)}
	})
	members := slices.Repeat([]int{-1}, count)
	for member, watcher := range watchers {
		end := fmt.Sprint("end/", member)
		watcher.subscribe(end, 1)
		sender.send(end, 1, "end") // it crosses behind them
		last := -1
		for p := watcher.delivery(); p.topic != end; p = watcher.delivery() {
			i, _ := strconv.Atoi(p.body)
			if members[i] >= 0 || i <= last {
				t.Fatalf("member %d got %d after %d, with %v so far", member, i, last, members)
			}
			members[i], last = member, i
			watcher.settle(p)
		}
		watcher.disconnect()
	}
	if slices.Contains(members, -1) {
		t.Fatalf("a message reached no member: %v", members)
	}
	return members
}

func distinct(members []int) int { return len(slices.Compact(slices.Sorted(slices.Values(members)))) }

func crossingBalancing(t *testing.T, c *cluster) {
	none := func(int) mqttProperties { return nil }
	var chosen []int
	for _, sender := range c.devices(t, "balancing") {
		members := splitAmong(t, c, sender, "split/publisher", 6, none)
		mqttEqual(t, "the number of members for one publisher", distinct(members), 1)
		chosen = append(chosen, members[0])
	}
	mqttEqual(t, "the number of members for three publishers", distinct(chosen), 3)
	sender := c.deviceOn(t, 0, "balancing")
	for turn := range slices.Chunk(splitAmong(t, c, sender, "split/round_robin", 12, none), 3) {
		mqttEqual(t, "the number of members in one turn", distinct(turn), 3)
	}
	mqttEqual(t, "the number of random members", distinct(splitAmong(t, c, sender, "split/random", 90, none)), 3)
}

func crossingUnits(t *testing.T, c *cluster) {
	const units = 20
	unit := func(i int) mqttProperties {
		return mqttProperties{mqttUserProperty("unit-of-order", strconv.Itoa(i%units))}
	}
	devices := c.devices(t, "units")
	members := splitAmong(t, c, devices[0], "split/unit", units, unit)
	mqttEqual(t, "the number of members", distinct(members), 3)
	for _, sender := range devices[1:] {
		mqttEqual(t, "the members of the units", splitAmong(t, c, sender, "split/unit", units, unit), members)
	}
}

func crossingSpreadGroup(t *testing.T, c *cluster) {
	const topic, group = "split/round_robin/work", "$share/g/split/round_robin/work"
	hello := mqttLasting(mqtt5, c.nameOn(0, "spread%d"))
	mqttLeaveSubscribed(t, c.gateway, hello, group, 1)
	c.deviceOn(t, 1, "spread").send(topic, 1, numbered(1, 9)...)
	worker := c.deviceOn(t, 2, "spread")
	worker.subscribe(group, 1)
	wantList(t, "the bodies", worker.gatherBodies(9), numbered(1, 9)...)
	worker.disconnect()
	mqttConnect(t, c.gateway, hello).nothingMore(1)

	wide := c.deviceOn(t, 0, "wide")
	wide.subscribe("$share/wide/+/round_robin/#", 1)
	sender := c.deviceOn(t, 1, "wide")
	sender.send("split/round_robin/wide", 1, numbered(1, 6)...)
	sender.send("whole/round_robin", 1, numbered(7, 9)...)
	wantList(t, "the bodies for a group with other topics too", wide.gatherBodies(9), numbered(1, 9)...)
	wide.nothingMore(1)
}
