package e2e

import (
	"slices"
	"strconv"
	"testing"
)

// groupShare has each member, which has a window of one, hold a message while the next takes its own.
// It returns the bodies, sorted.
func groupShare(members ...consumer) (bodies []string) {
	var held []taken
	for _, member := range members {
		held = append(held, member.next())
	}
	for _, m := range held {
		m.settle()
		bodies = append(bodies, m.body)
	}
	slices.Sort(bodies)
	return bodies
}

func TestConsumersOfBothProtocolsCompeteForOneBacklog(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	for source, target := range map[string]string{"$share/g/a/#": "a/b", "$queue/q": "$queue/q"} {
		t.Run(source, func(t *testing.T) {
			var members []consumer
			for _, kind := range guaranteedConsumers {
				members = append(members, kind.subscribe(t, g, target+kind.name, source))
			}
			for range 3 {
				mqttConnect(t, g, mqttHello{}).send(target, 1, "1", "2")
				stompConnect(t, g).sendEach(stompName(target), "3", "4")
				wantList(t, "the bodies", groupShare(members...), "1", "2", "3", "4")
			}
			for _, member := range members {
				member.nothingMore()
			}
		})
	}
}

func TestEachGroupGetsItsOwnCopyAndNoRetainedValue(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	c := mqttConnect(t, g, mqttHello{})
	c.retain("a/b", 1, "retained")
	var groups []consumer
	for i, source := range []string{"$share/g/a/#", "$share/h/a/#", "$share/g/a/+", "$share/i/a/b"} {
		groups = append(groups, guaranteedConsumers[i].subscribe(t, g, strconv.Itoa(i), source))
	}
	c.send("a/b", 1, "live")
	for _, group := range groups {
		group.receive(t, "live")
		group.nothingMore()
	}
}

func TestTheOthersGetTheShareOfAMemberThatGoes(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: "#", redelivery_delay: 0s}]`)
	for _, kind := range guaranteedConsumers {
		for how, end := range map[string]func(consumer){"leaves": consumer.leave, "dies": consumer.vanish} {
			topic := kind.name + "-" + how
			t.Run(topic, func(t *testing.T) {
				source, c := "$share/g/"+topic, mqttConnect(t, g, mqttHello{})
				goes := kind.subscribe(t, g, topic, source)
				c.send(topic, 1, "1")
				goes.hold(t, "1")
				others := []consumer{
					guaranteedConsumers[1].subscribe(t, g, topic+"-2", source),
					guaranteedConsumers[2].subscribe(t, g, topic+"-3", source),
				}
				end(goes)
				c.send(topic, 1, "2")
				wantList(t, "the bodies", groupShare(others...), "1", "2")
				for range 3 {
					c.send(topic, 1, "3", "4")
					wantList(t, "the bodies", groupShare(others...), "3", "4")
				}
				if kind.durable {
					kind.subscribe(t, g, topic, source).nothingMore()
				}
			})
		}
	}
}

func TestAGroupIsDurableIfAnyMemberAsked(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	for _, kind := range guaranteedConsumers {
		source, c := "$share/g/"+kind.name, mqttConnect(t, g, mqttHello{})
		passing := guaranteedConsumers[mqttBit(!kind.isSTOMP, 2)].subscribe(t, g, "passing", source) // of the other protocol
		kind.subscribe(t, g, kind.name, source).leave()
		g.admin(t).get("/subscriptions/group.g."+kind.name).has(t, "shared:true", "consumers:1", "durable:"+strconv.FormatBool(kind.durable))
		c.send(kind.name, 1, "settled", "in flight", "waiting")
		passing.receive(t, "settled")
		passing.hold(t, "in flight")
		passing.leave()
		mqttEqual(t, "the PUBACK's code", c.tryPublish(mqttMessage{topic: kind.name, body: "later", qos: 1}).code, mqttBit(!kind.durable, 0x10))
	}
	g.crash()
	for _, kind := range guaranteedConsumers {
		c := guaranteedConsumers[mqttBit(!kind.isSTOMP, 2)].subscribe(t, g, "new-"+kind.name, "$share/g/"+kind.name)
		if kind.durable {
			c.receive(t, "in flight", "waiting", "later")
		}
		c.nothingMore()
	}
}

func TestAGroupEndsWithItsLastDurableMember(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	const source, route = "$share/g/t", "/subscriptions/group.g.t"
	session, durable := guaranteedConsumers[1].subscribe(t, g, "m", source), guaranteedConsumers[3].subscribe(t, g, "s", source)
	durable.leave()
	session.mqtt.unsubscribe(source)
	mqttConnect(t, g, mqttHello{}).send("t", 1, "kept")
	g.crash()
	durable = guaranteedConsumers[3].subscribe(t, g, "s", source)
	durable.hold(t, "kept")
	durable.stomp.call("UNSUBSCRIBE", "", "id:"+source, "durable-subscription-name:"+source)
	for range 2 {
		mqttEqual(t, "whether the group exists", g.admin(t).exists(route), false)
		g.crash()
	}
}

func TestQoS2InFlightNeverMovesToAnotherMember(t *testing.T) {
	t.Parallel()
	for source, target := range map[string]string{"$share/g/t": "t", "$queue/q": "$queue/q"} {
		for _, killed := range []bool{false, true} {
			t.Run(source+" killed "+strconv.FormatBool(killed), func(t *testing.T) {
				t.Parallel()
				g := startGateway(t, `topics: [{topic: "#", redelivery_delay: 0s}]`)
				owner := mqttResume(t, g, "owner")
				owner.subscribe(source, 2)
				mqttConnect(t, g, mqttHello{}).send(target, 2, "received", "unanswered")
				received, unanswered := owner.hold("received"), owner.hold("unanswered")
				owner.ack(mqttPUBREC, received.id)
				owner.await(mqttPUBREL, received.id)
				if killed {
					g.crash()
				} else {
					owner.vanish()
				}
				other := mqttWatch(t, g, source, 2)
				other.send(target, 2, "new")
				other.receive("new")
				other.nothingMore(1)

				owner = mqttResume(t, g, "owner")
				owner.await(mqttPUBREL, received.id)
				owner.ack(mqttPUBCOMP, received.id)
				again := owner.receive("unanswered")
				mqttEqual(t, "the id and DUP", []any{again.id, again.dup}, []any{unanswered.id, true})
				owner.nothingMore(1)
				other.nothingMore(1)
			})
		}
	}
}

// [MQTT-4.8.2-5]
func TestQoS2InFlightDoesNotMoveWhenItsSessionEnds(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: "#", redelivery_delay: 0s}]`)
	owner := mqttWatch(t, g, "$share/g/t", 2)
	owner.send("t", 2, "unanswered")
	owner.hold("unanswered")
	other := mqttWatch(t, g, "$share/g/t", 2)
	owner.vanish()
	other.send("t", 2, "new")
	other.receive("new")
	other.nothingMore(1)
	g.admin(t).get("/subscriptions/group.g.t").has(t, "buffered:0")
}

func TestAFullGroupIsCoveredByAlldurOnlyIfDurable(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: "#", max_messages: 1, usedlq: false}]`)
	c := mqttConnect(t, g, mqttHello{})
	for _, kind := range guaranteedConsumers {
		kind.subscribe(t, g, kind.name, "$share/g/"+kind.name)
		c.send(kind.name, 1, "fits")
		mqttEqual(t, "the PUBACK's code", c.tryPublish(mqttMessage{topic: kind.name, qos: 1}).code, mqttBit(kind.durable, 0x97))
		g.admin(t).get("/subscriptions/group.g."+kind.name).has(t, "buffered:1", "rejected:1")
	}
}
