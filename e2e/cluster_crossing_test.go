package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const crossingConfig = `
topics:
  - {topic: "#", redelivery_delay: 0s}
  - {topic: full, max_messages: 2, usedlq: false}
  - {topic: split, forwarding: partitioned}
  - {topic: split/round_robin, load_balancing: round_robin}
  - {topic: split/random, load_balancing: random}
  - {topic: split/unit, load_balancing: round_robin}
`

// Each part has names of its own, and leaves the members where they are.
func TestClusterActsAsOneAcrossMembers(t *testing.T) {
	t.Parallel()
	c := startCluster(t, clusterOptions{config: crossingConfig})
	for name, test := range map[string]func(*testing.T, *cluster){
		"every node takes a session over":                     crossingTakeover,
		"QoS 2 from other members resumes at each step":       crossingQoS2,
		"Receive Maximum counts the deliveries of all":        crossingReceiveMaximum,
		"a session that ends gives up its parts elsewhere":    crossingSessionEnd,
		"a transaction with ACKs on one member commits":       crossingTransaction,
		"a transaction with ACKs on two members is refused":   crossingSplitTransaction,
		"the latest retained value or clear wins everywhere":  crossingRetained,
		"rival retained values end as one":                    crossingRetainedRivals,
		"a full subscription refuses publishes everywhere":    crossingFull,
		"one consumer gets the dead letters of all":           crossingDeadLetters,
		"a reply reaches a temporary destination":             crossingReplies,
		"a dedup-id is known on every member":                 crossingDedup,
		"a partitioned message reaches one member":            crossingBalancing,
		"a partitioned unit of order stays on one member":     crossingUnits,
		"a group on a partitioned topic draws from all parts": crossingSpreadGroup,
	} {
		t.Run(name, func(t *testing.T) { test(t, c) })
	}
}

func (c *mqttClient) holdAll(count int) (held []mqttPacket) {
	c.t.Helper()
	for range count {
		held = append(held, c.delivery())
	}
	return held
}

func (c *mqttClient) settleAll(held []mqttPacket) {
	c.t.Helper()
	for _, p := range held {
		c.settle(p)
	}
}

func bodiesByID(packets []mqttPacket) map[int]string {
	bodies := map[int]string{}
	for _, p := range packets {
		bodies[p.id] = p.body
	}
	return bodies
}

// joinAll subscribes a client of member 0 to a topic, to a queue of member 1 and to a group of member 2.
// It returns where to send for each.
func joinAll(c *cluster, worker *mqttClient, name string, qos int) (targets []string) {
	worker.t.Helper()
	queue := c.nameOn(1, "$queue/"+name+"%d")
	for _, source := range []string{name + "/own", queue, c.nameOn(2, "$share/g%d/"+name+"/group")} {
		worker.subscribe(source, qos)
	}
	return []string{name + "/own", queue, name + "/group"}
}

func crossingTakeover(t *testing.T, c *cluster) {
	hello := mqttLasting(mqtt5, c.nameOn(0, "takeover%d"))
	old, sender := mqttConnect(t, c.gateway, hello), c.deviceOn(t, 1, "takeover")
	for _, target := range joinAll(c, old, "takeover", 2) {
		sender.send(target, 2, target)
	}
	open := old.holdAll(3)
	for _, n := range c.nodes {
		successor := mqttConnect(t, n.gateway, hello)
		old.dismissed(0x8E, "taken over")
		mqttWantPresent(successor, true)
		mqttEqual(t, "the bodies by packet id", bodiesByID(successor.holdAll(3)), bodiesByID(open))
		old = successor
	}
	old.settleAll(open)
	old.nothingMore(1)
}

func crossingQoS2(t *testing.T, c *cluster) {
	hello := mqttLasting(mqtt5, c.nameOn(0, "qos2-%d"))
	worker, sender := mqttConnect(t, c.gateway, hello), c.deviceOn(t, 2, "qos2")
	for _, target := range joinAll(c, worker, "qos2", 2) {
		sender.send(target, 2, target)
	}
	open := bodiesByID(worker.holdAll(3))
	mqttEqual(t, "the number of packet ids", len(open), 3)
	worker.vanish()

	worker = mqttConnect(t, c.gateway, hello)
	mqttEqual(t, "the bodies by packet id", bodiesByID(worker.holdAll(3)), open)
	for id := range open {
		worker.ack(mqttPUBREC, id)
		worker.await(mqttPUBREL, id)
	}
	worker.vanish()

	worker = mqttConnect(t, c.gateway, hello)
	for range 3 {
		id := worker.next(mqttPUBREL).id
		delete(open, id)
		worker.ack(mqttPUBCOMP, id)
	}
	mqttEqual(t, "what was not released again", open, map[int]string{})
	worker.disconnect()
	mqttConnect(t, c.gateway, hello).nothingMore(1)
}

func crossingReceiveMaximum(t *testing.T, c *cluster) {
	const window, each = 2, 4
	hello := mqttLasting(mqtt5, c.nameOn(0, "window%d"), mqttProperty{mqttReceiveMaximum, window})
	worker, sender := mqttConnect(t, c.gateway, hello), c.deviceOn(t, 1, "window")
	targets := joinAll(c, worker, "window", 1)
	worker.disconnect()
	for _, target := range targets {
		sender.send(target, 1, numbered(1, each)...)
	}
	worker = mqttConnect(t, c.gateway, hello)
	worker.holdAll(window)
	worker.nothingMore(0)
	worker.vanish()

	worker = mqttConnect(t, c.gateway, hello)
	got := map[string][]string{}
	for range len(targets) * each / window {
		held := worker.holdAll(window)
		worker.nothingMore(0)
		for _, p := range held {
			got[p.topic] = append(got[p.topic], p.body)
		}
		worker.settleAll(held)
	}
	for _, target := range targets {
		wantList(t, target, got[target], numbered(1, each)...)
	}
}

func crossingSessionEnd(t *testing.T, c *cluster) {
	for name, end := range map[string]func(*mqttClient, string){
		"clean": func(worker *mqttClient, id string) {
			worker.vanish()
			mqttConnect(t, c.gateway, mqttHello{id: id}).nothingMore(1)
		},
		"expired": func(worker *mqttClient, _ string) { worker.disconnectWith(0, mqttProperty{mqttSessionExpiry, 1}) },
	} {
		id := c.nameOn(0, name+"%d")
		worker, sender := mqttResume(t, c.gateway, id), c.deviceOn(t, 2, name)
		targets := joinAll(c, worker, name, 2)
		sender.send(targets[1], 2, "held")
		worker.hold("held") // at QoS 2 it can be nobody else's while the session lasts
		heir := c.deviceOn(t, 1, name)
		heir.subscribe(targets[1], 2)
		heir.subscribe(c.nameOn(2, "$share/g%d/"+name+"/group"), 2)
		end(worker, id)
		heir.receive("held")

		worker = mqttResume(t, c.gateway, id)
		mqttWantPresent(worker, false)
		for _, target := range targets[1:] {
			sender.send(target, 1, "1", "2", "3")
			heir.receive("1", "2", "3")
		}
		worker.nothingMore(1)
	}
}

func crossingTransaction(t *testing.T, c *cluster) {
	in, out := stompName(c.nameOn(1, "$queue/tx-in%d")), stompName(c.nameOn(2, "$queue/tx-out%d"))
	watcher, app := c.deviceOn(t, 0, "tx"), c.appOn(t, 0, "tx")
	watcher.subscribe("tx", 1)
	app.subscribe("s", in, "ack:client-individual").send(in, "job")
	for _, end := range []string{"ABORT", "COMMIT"} {
		tx := stompBegin(app, "t")
		app.answer("ACK", app.message("job"), tx)
		app.send(out, end, tx)
		app.send("/topic/tx", end, tx)
		app.call(end, "", tx)
	}
	app.disconnect()
	watcher.receive("COMMIT")
	watcher.nothingMore(1)
	stompDrain(t, c.gateway, in)
	stompDrain(t, c.gateway, out, "COMMIT")
}

func crossingSplitTransaction(t *testing.T, c *cluster) {
	app := c.appOn(t, 0, "split-tx")
	var queues, frames []string
	for member := 1; member <= 2; member++ {
		queue := stompName(c.nameOn(member, "$queue/split-tx%d"))
		app.subscribe(queue, queue, "ack:client-individual").send(queue, "job")
		queues, frames = append(queues, queue), append(frames, stompEncode("ACK", "", "id:"+app.message("job").get("ack"), "transaction:t"))
	}
	tx := stompBegin(app, "t")
	app.send("/queue/split-tx-out", "result", tx)
	app.raw(strings.Join(frames, "") + stompEncode("COMMIT", "", tx, "receipt:commit"))
	app.refused("member")
	for _, queue := range queues {
		stompDrain(t, c.gateway, queue, "job")
	}
	stompDrain(t, c.gateway, "/queue/split-tx-out")
}

// devices connects a client of each member.
func (c *cluster) devices(t *testing.T, name string) (devices []*mqttClient) {
	t.Helper()
	for member := range c.options.members {
		devices = append(devices, c.deviceOn(t, member, name))
	}
	return devices
}

func crossingRetained(t *testing.T, c *cluster) {
	devices := c.devices(t, "retained")
	for i, value := range []string{"1", "2", "3", "", "5", "", "7"} {
		devices[2-i%3].retain("retained", 1, value)
		for _, device := range devices {
			if device.subscribe("retained", 1); value != "" {
				mqttEqual(t, "RETAIN", device.receive(value).retain, true)
			}
			device.nothingMore(1)
			device.unsubscribe("retained")
		}
	}
}

func crossingRetainedRivals(t *testing.T, c *cluster) {
	const topics = 50
	devices := c.devices(t, "rivals")
	for i := range topics {
		for member, device := range devices {
			device.write(mqttMessage{topic: fmt.Sprint("rivals/", i), body: fmt.Sprint(i, " from ", member), qos: 1, id: i + 1, retain: true}.encode(mqtt5))
		}
	}
	for _, device := range devices {
		for i := range topics {
			device.await(mqttPUBACK, i+1)
		}
	}
	var seen [][]string
	for _, device := range devices {
		device.subscribe("rivals/#", 1)
		seen = append(seen, device.gatherBodies(topics))
		wantList(t, "the values", seen[len(seen)-1], seen[0]...)
	}
}

func crossingFull(t *testing.T, c *cluster) {
	hello := mqttLasting(mqtt5, c.nameOn(0, "slow%d"))
	mqttLeaveSubscribed(t, c.gateway, hello, "full", 1)
	devices := c.devices(t, "full")
	devices[0].subscribe("not-full", 1)
	var accepted []string
	for _, sender := range slices.Backward(devices) {
		// The subscription may pass its limit until the sender's member has heard that it is full.
		eventually(t, "a publish is refused", func() bool {
			body := strconv.Itoa(len(accepted))
			answer := sender.tryPublish(mqttMessage{topic: "full", qos: 1, body: body})
			if answer.code < 0x80 {
				accepted = append(accepted, body)
				return false
			}
			mqttWantReason(t, answer, 0x97, "max_messages")
			return true
		})
		sender.send("not-full", 1, "passes")
		devices[0].receive("passes")
	}
	slow := mqttConnect(t, c.gateway, hello)
	slices.Sort(accepted)
	wantList(t, "the bodies", slow.gatherBodies(len(accepted)), accepted...)
	for _, sender := range devices {
		eventually(t, "a publish is accepted", func() bool { return sender.tryPublish(mqttMessage{topic: "full", qos: 1, body: "room"}).code < 0x80 })
		slow.receive("room")
	}
	slow.nothingMore(1)
}

func crossingDeadLetters(t *testing.T, c *cluster) {
	app := c.appOn(t, 0, "letters")
	for member := range 3 {
		queue := stompName(c.nameOn(member, "$queue/letters%d"))
		app.subscribe(queue, queue, "ack:client-individual").send(queue, strconv.Itoa(member))
		app.answer("NACK", app.message(strconv.Itoa(member)), "requeue:false")
	}
	handler := c.deviceOn(t, 1, "letters")
	handler.subscribe("$queue/DLQ", 1)
	wantList(t, "the dead letters", handler.gatherBodies(3), "0", "1", "2")
	handler.disconnect()
	stompDrain(t, c.gateway, "/queue/DLQ")
}

func crossingReplies(t *testing.T, c *cluster) {
	responder := c.deviceOn(t, 1, "replies")
	responder.subscribe("ask", 1)
	for member := range 3 {
		app := c.appOn(t, member, "replies")
		for qos, temporary := range stompTemporaries {
			app.send("/topic/ask", "request", "reply-to:"+temporary)
			replyTo, _ := responder.receive("request").properties.get(mqttResponseTopic).(string)
			responder.send(replyTo, qos, "reply")
			app.message("reply", "destination:"+temporary)
		}
		app.quiet()
	}
}

func crossingDedup(t *testing.T, c *cluster) {
	devices := c.devices(t, "dedup")
	for _, target := range []string{"dedup", "$queue/dedup"} {
		for first, watcher := range devices {
			watcher.subscribe(target, 1)
			for i := range devices {
				devices[(first+1+i)%3].publish(mqttOnce(target, "once", strconv.Itoa(first)))
			}
			watcher.receive("once")
			watcher.nothingMore(1)
			watcher.unsubscribe(target)
		}
	}
}
