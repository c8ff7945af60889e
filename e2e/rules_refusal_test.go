package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestRiverGauges(t *testing.T) {
	t.Parallel()
	const mississippi, ohio = "RiverGauges/Mississippi", "RiverGauges/Ohio"
	for _, behavior := range matrixBehaviors {
		for _, kind := range guaranteedConsumers {
			t.Run(behavior+" "+kind.name, func(t *testing.T) {
				t.Parallel()
				g := startGateway(t, `topics:
  - {topic: RiverGauges, pmsgdlv: all, usedlq: false}
  - {topic: RiverGauges/Mississippi, max_messages: 3, max_messages_behavior: `+behavior+"}")
				var everyRiver, prompt []consumer
				for _, k := range guaranteedConsumers {
					everyRiver = append(everyRiver, k.subscribe(t, g, "all-"+k.name, "RiverGauges/#"))
					prompt = append(prompt, k.subscribe(t, g, "one-"+k.name, mississippi))
				}
				prompt = append(prompt, everyRiver...)
				slow, gauge := kind.subscribe(t, g, "slow", mississippi), mqttConnect(t, g, mqttHello{})
				flows := func(topic string, qos int, body string, to []consumer) {
					t.Helper()
					gauge.send(topic, qos, body)
					for _, c := range to {
						c.receive(t, body)
					}
				}
				for _, body := range []string{"1", "2", "3"} {
					flows(mississippi, 1, body, prompt)
				}
				first := slow.hold(t, "1")
				if behavior == "discard_old" {
					flows(mississippi, 1, "4", prompt)
					flows(ohio, 1, "another river", everyRiver)
					first.settle()
					slow.receive(t, "3", "4")
				} else {
					for range 2 {
						mqttWantReason(t, gauge.tryPublish(mqttMessage{topic: mississippi, body: "refused", qos: 1}), 0x97, "slow")
						flows(ohio, 1, "another river", everyRiver)
						flows(mississippi, 0, "QoS 0", prompt)
					}
					first.settle()
					slow.receive(t, "2", "3")
				}
				flows(mississippi, 1, "resumed", append(prompt, slow))
				g.admin(t).deadLetters("#")
			})
		}
	}
}

func TestARefusalLeavesNoTraceAmongConcurrentPublishers(t *testing.T) {
	t.Parallel()
	const publishers, each, room = 6, 100, 20
	g := startGateway(t, fmt.Sprintf(`topics: [{topic: a/t, max_messages: %d, usedlq: false}]
queues:
  - {name: all, topics: [a/t], max_messages: 1000}
  - {name: newest, topics: [a/t], max_messages: 1, max_messages_behavior: discard_old}
  - {name: oldest, topics: [a/t], max_messages: 1, usedlq: true}`, room))
	slow := mqttResume(t, g, "slow")
	slow.subscribe("a/t", 1)
	direct := mqttWatch(t, g, "+/t", 0)
	var clients []*mqttClient
	for range publishers {
		clients = append(clients, mqttConnect(t, g, mqttHello{}))
	}
	var accepted, arrived []string
	for round := range 3 {
		body := func(p, id int) string { return fmt.Sprint(round, "-", p, "-", id) }
		for p, c := range clients {
			var packets []string
			for id := 1; id <= each; id++ {
				packets = append(packets, mqttMessage{topic: "a/t", body: body(p, id), qos: 1, id: id, retain: true}.encode(mqtt5))
			}
			c.write(packets...)
		}
		for range room / 2 { // room appears while they publish
			p := slow.delivery()
			slow.settle(p)
			arrived = append(arrived, p.body)
		}
		for p, c := range clients {
			for id := 1; id <= each; id++ {
				if answer := c.await(mqttPUBACK, id); answer.code == 0 {
					accepted = append(accepted, body(p, id))
				} else {
					mqttWantReason(t, answer, 0x97, "slow")
				}
			}
		}
		for len(arrived) < len(accepted) {
			p := slow.delivery()
			slow.settle(p)
			arrived = append(arrived, p.body)
		}
		slow.sync()
	}
	slow.nothingMore(1)
	wantList(t, "the deliveries", slices.Sorted(slices.Values(arrived)), slices.Sorted(slices.Values(accepted))...)
	direct.receive(arrived...)
	direct.nothingMore(0)
	admin, last := g.admin(t), arrived[len(arrived)-1]
	admin.get("/subscriptions/slow").has(t, fmt.Sprint("high_water:", room), fmt.Sprint("rejected:", 3*publishers*each-len(accepted)))
	admin.get("/queues/newest").has(t, fmt.Sprint("discarded:", len(accepted)-1))
	for range 2 {
		admin.holds("/queues/all", arrived...)
		admin.holds("/queues/newest", last)
		admin.holds("/queues/oldest", arrived[0])
		admin.deadLetters("a/t", arrived[1:]...)
		wantList(t, "the retained values", column(admin.list("/retained"), "body"), last)
		g.crash()
	}
}

func TestTheLogNamesTheSubscriptionToBlame(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: plant, max_messages: 10, usedlq: false}]
subscriptions: [{client_id: erp, name: alarms, topic: plant/#}]`)
	const blamed = "subscription_id:durable.erp.alarms"
	c := mqttConnect(t, g, mqttHello{id: "sensor"})
	for n := range 10 {
		c.send("plant/1", 1, "secret "+strconv.Itoa(n))
	}
	if warning := g.logged(t, "80%", "level:warn", blamed); warning.number("messages") != 8 && warning.number("messages") != 9 {
		t.Errorf("the warning did not come at 80%%: %v", warning)
	}
	stomp := stompConnect(t, g, "client-id:app")
	stomp.write("SEND", "secret", "destination:/topic/plant/2", "receipt:r")
	stomp.refused("alarms")
	g.logged(t, "refused", "client_id:app", "topic:plant/2", "rule:npmsgdlv: alldur", blamed)
	const flood = 300
	for range flood {
		mqttWantReason(t, c.tryPublish(mqttMessage{topic: "plant/1", body: "secret", qos: 1}), 0x97, "alarms")
	}
	g.logged(t, "refused", "level:warn", "client_id:sensor", "topic:plant/1", "rule:pmsgdlv: alldur", blamed)
	g.stop()
	log := g.output.String()
	mqttEqual(t, "the number of warnings", strings.Count(log, "80%"), 1)
	if strings.Count(log, "\n") > flood/2 || strings.Contains(log, "secret") {
		t.Error("the log has a body, or a line for each refusal")
	}
}

func TestNothingIsAcceptedAfterARefusalThatCloses(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: +/full, max_messages: 1, usedlq: false}, {topic: "5", strict_order: true}]`)
	for _, version := range []byte{mqtt311, mqtt5} {
		root := strconv.Itoa(int(version))
		mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, "absent"+root), root+"/full", 1)
		watcher, c := mqttWatch(t, g, root+"/#", 1), mqttConnect(t, g, mqttHello{version: version})
		var packets []string
		for i, leaf := range []string{"full", "other", "full", "other"} {
			packets = append(packets, mqttMessage{topic: root + "/" + leaf, body: strconv.Itoa(i + 1), qos: 1, id: i + 1}.encode(version))
		}
		c.write(packets...)
		c.await(mqttPUBACK, 1)
		c.await(mqttPUBACK, 2)
		if version == mqtt5 {
			p, err := c.read()
			if err == nil && p.kind == mqttPUBACK { // it may answer the publish first
				mqttWantReason(t, p, 0x97, "absent")
				p, err = c.read()
			}
			opsCheck(t, err)
			mqttEqual(t, "the packet", p.kind, mqttDISCONNECT)
			mqttWantReason(t, p, 0x97, "absent")
		}
		c.closed()
		watcher.receive("1", "2")
		watcher.nothingMore(1)
	}
}

func TestOnPermanentRefusal(t *testing.T) {
	t.Parallel()
	const topics = `topics: [{topic: full, max_messages: 1, usedlq: false}]
queues: [{name: "#", auto_create: false}]
subscriptions: [{client_id: absent, topic: full}]
`
	for _, setting := range []string{"close", "dead_letter"} {
		t.Run(setting, func(t *testing.T) {
			t.Parallel()
			g := startGateway(t, topics+mqttListener("on_permanent_refusal: "+setting))
			var dead []string
			for _, topic := range []string{strings.Repeat("level/", 32) + "33", "a/${UserID}", "a/+", "$queue/undeclared"} {
				m := mqttMessage{topic: topic, body: topic, qos: 1, id: 1}
				device := mqttConnect(t, g, mqttHello{version: mqtt311, id: "device"})
				if setting == "close" {
					device.write(m.encode(mqtt311))
					device.closed()
				} else {
					device.publish(m)
					m.qos = 2
					device.publish(m)
					dead = append(dead, topic, topic)
				}
				modern := mqttConnect(t, g, mqttHello{})
				modern.write(m.encode(mqtt5))
				if answer, err := modern.read(); err != nil || answer.code < 0x80 {
					t.Errorf("MQTT 5, which can be told, got %v and error %v for %s", answer, err, topic)
				}
			}
			device := mqttConnect(t, g, mqttHello{version: mqtt311, id: "device"})
			device.send("full", 1, "fits")
			device.write(mqttMessage{topic: "full", body: "may fit later", qos: 1, id: 9}.encode(mqtt311))
			device.closed()
			letters := g.admin(t).list("/dead-letters")
			wantList(t, "the dead letters", column(letters, "body"), dead...)
			for _, letter := range letters {
				letter.child("headers").has(t, "dlq-reason:refused", "dlq-publisher:device", "dlq-destination:"+stompName(letter.text("body")))
			}
		})
	}
}
