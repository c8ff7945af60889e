package e2e

import (
	"strconv"
	"testing"
)

// The patient topics wait for longer than any test does.
const timeoutTopics = `topics:
  - {topic: "#", max_messages: 1, pmsgdlv: all, npmsgdlv: all, usedlq: false}
  - {topic: patient, send_timeout: 1h}
  - {topic: patient/lenient, pmsgdlv: allavail}
  - {topic: patient/dlq, usedlq: true}
  - {topic: brief, send_timeout: 50ms}
queues: [{name: patient, send_timeout: 1h}]
`

// timeoutWait leaves QoS 1 publishes unanswered, with ids from 1. The ping's answer shows that the
// gateway has read them.
func timeoutWait(c *mqttClient, topic string, bodies ...string) {
	c.t.Helper()
	for i, body := range bodies {
		c.write(mqttMessage{topic: topic, body: body, qos: 1, id: i + 1}.encode(c.version))
	}
	c.write(mqttFrame(mqttPINGREQ, ""))
	c.await(mqttPINGRESP, 0)
}

func TestAWaitingPublishGetsInOnceThereIsRoom(t *testing.T) {
	t.Parallel()
	g := startGateway(t, timeoutTopics)
	for _, version := range []byte{mqtt311, mqtt5} {
		for _, topic := range []string{"patient/" + strconv.Itoa(int(version)), "$queue/patient"} {
			slow, c := mqttWatch(t, g, topic, 1), mqttConnect(t, g, mqttHello{version: version})
			c.send(topic, 1, "0")
			timeoutWait(c, topic, "1", "2", "3")
			mqttConnect(t, g, mqttHello{}).send("elsewhere", 1, "others do not wait")
			slow.receive("0", "1", "2", "3")
			for id := 1; id <= 3; id++ {
				mqttEqual(t, "the PUBACK's code", c.await(mqttPUBACK, id).code, 0)
			}
			slow.disconnect()
		}
	}
}

func TestAWaitingPublishIsLetInByItsOwnConnectionsAck(t *testing.T) {
	t.Parallel()
	g := startGateway(t, timeoutTopics)
	for qos := 1; qos <= 2; qos++ {
		t.Run("MQTT QoS "+strconv.Itoa(qos), func(t *testing.T) {
			topic := "patient/" + t.Name()
			c := mqttWatch(t, g, topic, qos)
			c.send(topic, qos, "0")
			first := c.hold("0")
			timeoutWait(c, topic, "1")
			if qos == 1 {
				c.ack(mqttPUBACK, first.id)
			} else {
				c.ack(mqttPUBREC, first.id)
			}
			for answered := false; !answered; {
				p, err := c.read()
				opsCheck(t, err)
				switch p.kind {
				case mqttPUBREL:
					c.ack(mqttPUBCOMP, p.id)
				case mqttPUBLISH:
					c.inbox = append(c.inbox, p)
				default:
					mqttEqual(t, "the answer", []int{p.kind, p.id, p.code}, []int{mqttPUBACK, 1, 0})
					answered = true
				}
			}
			c.hold("1")
		})
	}
	for name, wire := range map[string]func(to string) string{
		"SEND": func(to string) string { return stompEncode("SEND", "1", to, "receipt:r") },
		"COMMIT": func(to string) string {
			return stompEncode("BEGIN", "", "transaction:t") + stompEncode("SEND", "1", to, "transaction:t") + stompEncode("COMMIT", "", "transaction:t", "receipt:r")
		},
	} {
		t.Run("STOMP "+name, func(t *testing.T) {
			topic := "/topic/patient/" + name
			c := stompConnect(t, g).subscribe("s", topic, "ack:client")
			c.send(topic, "0")
			c.raw(wire("destination:"+topic) + stompEncode("ACK", "", "id:"+c.message("0").get("ack")))
			got := map[string]stompFrame{}
			for range 2 {
				f := c.next()
				if got[f.command] = f; f.command == "ERROR" {
					t.Fatal(f)
				}
			}
			got["RECEIPT"].has(t, "receipt-id:r")
			mqttEqual(t, "the body", got["MESSAGE"].body, "1")
		})
	}
}

func TestAWaitingPublishIsLetInByAnyKindOfRoom(t *testing.T) {
	t.Parallel()
	g := startGateway(t, timeoutTopics)
	for name, makeRoom := range map[string]func(t *testing.T, id string){
		"purge":       func(t *testing.T, id string) { g.admin(t).post("/subscriptions/"+id+"/purge", "") },
		"delete":      func(t *testing.T, id string) { g.admin(t).delete("/subscriptions/" + id) },
		"clean-start": func(t *testing.T, id string) { mqttConnect(t, g, mqttHello{id: id}) },
	} {
		t.Run(name, func(t *testing.T) {
			topic := "patient/" + name
			mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, name), topic, 1)
			watcher, c := mqttWatch(t, g, topic, 0), mqttConnect(t, g, mqttHello{})
			c.send(topic, 1, "0")
			timeoutWait(c, topic, "1")
			watcher.receive("0")
			watcher.nothingMore(0)
			makeRoom(t, name)
			mqttEqual(t, "the PUBACK's code", c.await(mqttPUBACK, 1).code, 0)
			watcher.receive("1")
		})
	}
}

func TestAPublishIsRefusedAfterSendTimeout(t *testing.T) {
	t.Parallel()
	g := startGateway(t, timeoutTopics)
	slow := mqttWatch(t, g, "brief", 1)
	stompConnect(t, g).send("/topic/brief", "0")
	for _, s := range senders {
		s.publish(t, g, "brief", s.name, true)
	}
	g.admin(t).await(g.admin(t).subscription("brief"), "rejected:"+strconv.Itoa(len(senders)))
	slow.receive("0")
	slow.nothingMore(1)
}

func TestOnlyARefusablePublishWaits(t *testing.T) {
	t.Parallel()
	g := startGateway(t, timeoutTopics)
	for _, topic := range []string{"patient/lenient", "patient/dlq"} {
		mqttWatch(t, g, topic, 1)
		mqttConnect(t, g, mqttHello{}).send(topic, 1, "0", "1")
	}
	g.admin(t).deadLetters("#", "1")
}

func TestAWaitingPublishHoldsUpNeitherATakeoverNorAStop(t *testing.T) {
	t.Parallel()
	g := startGateway(t, timeoutTopics+"limits: {drain_timeout: 1h}")
	c := mqttResume(t, g, "device")
	c.send("$queue/patient", 1, "0")
	timeoutWait(c, "$queue/patient", "1")
	timeoutWait(mqttResume(t, g, "device"), "$queue/patient", "1")
	g.stop()
	g.start()
	g.admin(t).holds("/queues/patient", "0")
}
