package e2e

import (
	"bufio"
	encoding "encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"
)

// linkFake is an MQTT server that says only what a test tells it to.
type linkFake struct {
	*mqttClient
	listener *net.TCPListener
	g        *gateway
}

// linkNewFake also starts a gateway with a link to it, which never pings within a test.
func linkNewFake(t *testing.T, kind linkKind, keys string) *linkFake {
	t.Helper()
	f := &linkFake{mqttClient: &mqttClient{t: t, version: mqtt5}, listener: linkListen(t).(*net.TCPListener)}
	if kind == linkMQTT311 {
		f.version = mqtt311
	}
	f.g = startGateway(t, kind.config(f.listener.Addr().String(), "heartbeat: 1h, "+keys))
	return f
}

// accept cuts the last connection, and welcomes the next.
func (f *linkFake) accept(properties ...mqttProperty) {
	f.t.Helper()
	isResumed := f.conn != nil
	if isResumed {
		_ = f.conn.Close()
	}
	opsCheck(f.t, f.listener.SetDeadline(time.Now().Add(patience)))
	conn, err := f.listener.AcceptTCP()
	opsCheck(f.t, err)
	f.t.Cleanup(func() { _ = conn.Close() })
	f.conn, f.input = conn, bufio.NewReader(conn)
	f.request(mqttCONNECT)
	f.write(mqttFrame(mqttCONNACK, mqttInt(mqttBit(isResumed, 1), 1)+"\x00"+mqttProperties(properties).encode(f.version)))
}

// request returns the body of a packet that only a client sends.
func (f *linkFake) request(kind int) string {
	f.t.Helper()
	opsCheck(f.t, f.conn.SetReadDeadline(time.Now().Add(patience)))
	first, err := f.input.ReadByte()
	opsCheck(f.t, err)
	mqttEqual(f.t, "the kind of packet", int(first), kind)
	length, err := encoding.ReadUvarint(f.input)
	opsCheck(f.t, err)
	body := make([]byte, length)
	_, err = io.ReadFull(f.input, body)
	opsCheck(f.t, err)
	return string(body)
}

func (f *linkFake) grant(filter string, code int) {
	f.t.Helper()
	body := f.request(mqttSUBSCRIBE)
	if !strings.Contains(body, mqttString(filter)) {
		f.t.Fatalf("got %q, want a subscription to %s", body, filter)
	}
	f.write(mqttFrame(mqttSUBACK, body[:2]+mqttProperties{}.encode(f.version)+mqttInt(code, 1)))
}

func (f *linkFake) answer(kind, id, code int) {
	f.t.Helper()
	f.write(mqttFrame(kind, mqttInt(id, 2)+mqttInt(code, 1)))
}

// isQuiet proves that the link has sent nothing more, by a PUBREL that it must answer.
func (f *linkFake) isQuiet() {
	f.t.Helper()
	f.ack(mqttPUBREL, 9999)
	f.next(mqttPUBCOMP)
}

func (f *linkFake) holdEach(bodies ...string) (held []mqttPacket) {
	f.t.Helper()
	for _, body := range bodies {
		held = append(held, f.hold(body))
	}
	return held
}

func (f *linkFake) device() *mqttClient { return mqttConnect(f.t, f.g, mqttHello{}) }

const linkOnlyUp = `out: [{from: "up/#"}]`

func TestALinkThatIsCutWithTwentyInFlightGoesOnInOrder(t *testing.T) {
	t.Parallel()
	for qos := 1; qos <= 2; qos++ {
		t.Run(fmt.Sprint("QoS ", qos), func(t *testing.T) {
			t.Parallel()
			f, bodies := linkNewFake(t, linkMQTT5, linkOnlyUp), numbered(1, 20)
			f.accept()
			f.device().send("up/1", qos, bodies...)
			first, released := f.holdEach(bodies...), 5*(qos-1)
			for _, p := range first[:released] {
				f.ack(mqttPUBREC, p.id)
				f.await(mqttPUBREL, p.id)
			}
			for _, fault := range []func(){func() {}, f.g.crash} {
				fault()
				f.accept()
				for _, p := range first[:released] {
					mqttEqual(t, "the id of the PUBREL", f.next(mqttPUBREL).id, p.id)
				}
				for _, p := range first[released:] {
					again := f.hold(p.body)
					mqttEqual(t, "the id, DUP and dedup-id", []any{again.id, again.dup, again.user("dedup-id")}, []any{p.id, true, p.user("dedup-id")})
				}
			}
			for _, p := range first[:released] {
				f.ack(mqttPUBCOMP, p.id)
			}
			for i, p := range first[released:] {
				if qos == 1 || i > 0 {
					f.settle(p)
					continue
				}
				f.answer(mqttPUBREC, p.id, 0x91) // as some servers answer a repeat
				f.ack(mqttPUBCOMP, f.next(mqttPUBREL).id)
			}
			linkAwait(f.g, "backlog:0", "refused:0")
			f.accept()
			f.isQuiet()
		})
	}
}

func TestALinkKeepsToThePeersLimitOnPublishes(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		kind       linkKind
		qos, limit int
	}{
		"Receive Maximum at QoS 1": {linkMQTT5, 1, 10},
		"Receive Maximum at QoS 2": {linkMQTT5, 2, 10},
		"3.1.1 at QoS 2":           {linkMQTT311, 2, 20},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, bodies := linkNewFake(t, test.kind, linkOnlyUp), numbered(1, 30)
			f.device().send("up/1", test.qos, bodies...)
			f.accept(mqttProperty{mqttReceiveMaximum, 10})
			held := f.holdEach(bodies[:test.limit]...)
			for i, body := range bodies[test.limit:] {
				f.isQuiet()
				f.settle(held[i])
				held = append(held, f.hold(body))
			}
		})
	}
}

func TestALinkLetsNoMessageOvertakeOneAtQoS2(t *testing.T) {
	t.Parallel()
	f := linkNewFake(t, linkMQTT5, linkOnlyUp)
	f.device().send("up/1", 2, "1")
	f.device().send("up/1", 1, "2")
	f.accept()
	first := f.hold("1")
	f.isQuiet()
	f.settle(first)
	f.receive("2")
	f.device().send("up/1", 2, "3")
	f.ack(mqttPUBACK, f.hold("3").id) // as a server does that has no QoS 2
	linkAwait(f.g, "backlog:0", "sent:3")
}

func TestALinkSendsSinglyToAPeerThatIsFull(t *testing.T) {
	t.Parallel()
	f := linkNewFake(t, linkMQTT5, "redelivery_limit: 0, "+linkOnlyUp)
	f.device().send("up/1", 1, "1", "2", "3", "4")
	f.accept()
	for _, p := range f.holdEach("1", "2", "3", "4") {
		f.answer(mqttPUBACK, p.id, 0x97)
	}
	f.answer(mqttPUBACK, f.hold("1").id, 0x97)
	f.hold("1")
	f.isQuiet()
	f.disconnectWith(0x97)
	f.accept()
	f.receive("1", "2", "3", "4")
	linkAwait(f.g, "backlog:0", "refused:0", "last_error:0x97")
	f.g.admin(t).deadLetters("#")
}

func TestAMessageThatExpiresWhileThePeerIsFullIsNotSent(t *testing.T) {
	t.Parallel()
	f := linkNewFake(t, linkMQTT5, "window: 1, redelivery_delay: 0s, "+linkOnlyUp)
	f.accept()
	f.device().publish(mqttMessage{topic: "up/1", qos: 1, body: "brief", properties: mqttProperties{{mqttMessageExpiry, 1}}})
	f.device().send("up/1", 1, "lasting")
	var p mqttPacket
	eventually(t, "the next message comes", func() bool {
		if p = f.delivery(); p.body == "brief" {
			f.answer(mqttPUBACK, p.id, 0x97)
		}
		return p.body == "lasting"
	})
	f.settle(p)
	linkAwait(f.g, "backlog:0", "sent:1", "refused:0")
	for _, letter := range f.g.admin(t).list("/dead-letters") {
		letter.has(t, "reason:expired")
	}
}

func TestAMessageOverMaxInboundSizeStaysWithThePeerAndStopsNoOther(t *testing.T) {
	t.Parallel()
	f := linkNewFake(t, linkMQTT5, "max_inbound_size: 1KiB, "+linkUpAndDown)
	reader := mqttWatch(t, f.g, "down/#", 1)
	f.accept()
	f.grant("down/#", 2)
	f.write(mqttMessage{topic: "down/1", qos: 1, id: 500, body: strings.Repeat("0", 300_000)}.encode(mqtt5))
	f.send("down/1", 1, "small")
	reader.receive("small")
	linkAwait(f.g, "state:connected", "last_error:max_inbound_size")
}

func TestADisconnectIsBlamedOnAMessageThatIsAloneInFlight(t *testing.T) {
	t.Parallel()
	f := linkNewFake(t, linkMQTT5, "redelivery_limit: 0, "+linkOnlyUp)
	f.device().send("up/1", 1, "good", "0x87", "0x90", "0x95", "0x9a", "last")
	f.accept()
	f.holdEach("good", "0x87", "0x90", "0x95", "0x9a", "last")
	f.disconnectWith(0x87)
	for _, outage := range []int{0x80, 0x8B, 0x8E} {
		f.accept()
		f.hold("good")
		f.disconnectWith(outage)
	}
	f.accept()
	f.receive("good")
	f.holdEach("0x87", "0x90")
	f.disconnectWith(0x87)
	for _, code := range []int{0x87, 0x90, 0x95, 0x9A} {
		f.accept()
		f.hold(fmt.Sprintf("%#x", code))
		f.disconnectWith(code)
	}
	f.accept()
	f.receive("last")
	for _, letter := range f.g.admin(t).deadLetters("#", "0x87", "0x90", "0x95", "0x9a") {
		if text := fmt.Sprint(letter); !strings.Contains(text, "link-refused") || !strings.Contains(text, "("+letter.text("body")+")") {
			t.Errorf("the letter does not give the reason: %v", letter)
		}
	}
}

func TestAnOlderPeerThatHangsUpIsNamedAndBlamesNoMessage(t *testing.T) {
	t.Parallel()
	f := linkNewFake(t, linkMQTT311, "redelivery_limit: 0, "+linkOnlyUp)
	f.device().send("up/odd", 1, "1", "2")
	for _, sent := range [][]string{{"1", "2"}, {"1", "2"}, {"1", "2"}, {"1"}} {
		f.accept()
		f.holdEach(sent...)
	}
	f.accept()
	linkAwait(f.g, `last_error:"up/odd"`, "backlog:2", "refused:0")
	f.receive("1", "2")
}

func TestASubscriptionThatIsRefusedIsTriedAgainAndBlamesNoMessage(t *testing.T) {
	t.Parallel()
	f := linkNewFake(t, linkMQTT5, "redelivery_limit: 0, "+linkUpAndDown)
	f.device().send("up/1", 1, "1")
	f.accept()
	f.request(mqttSUBSCRIBE)
	f.hold("1")
	linkAwait(f.g, "state:connecting")
	f.disconnectWith(0x87)
	f.accept()
	linkAwait(f.g, `last_error:cannot subscribe to "down/#"`)
	for range 2 { // in either order
		if first, _ := f.input.Peek(1); string(first) == mqttInt(mqttSUBSCRIBE, 1) {
			f.grant("down/#", 0x97)
		} else {
			f.receive("1")
		}
	}
	f.grant("down/#", 2)
	linkAwait(f.g, "state:connected", "last_error:0x97", "sent:1", "refused:0")
}

func TestWhatAPeerSendsBadlyBecomesADeadLetter(t *testing.T) {
	t.Parallel()
	f := linkNewFake(t, linkMQTT5, linkUpAndDown)
	reader := mqttWatch(t, f.g, "down/#", 2)
	f.accept()
	f.grant("down/#", 2)
	var many mqttProperties
	for range 2000 {
		many = append(many, mqttUserProperty("n", "v"))
	}
	f.publish(mqttMessage{topic: "down/1", qos: 1, body: "many", properties: many})
	f.publish(mqttMessage{topic: "down/1", qos: 2, body: "wild", properties: mqttProperties{{mqttResponseTopic, "a/#"}}})
	f.send("elsewhere", 1, "unwanted")
	f.send("down/1", 1, "fine")
	reader.receive("fine")
	f.g.admin(t).deadLetters("#", "many", "wild")
	linkAwait(f.g, "ignored:1")
}

func TestALinkDropsARepeatAtQoS2UnlessThePeerHasLostItsSession(t *testing.T) {
	t.Parallel()
	f := linkNewFake(t, linkMQTT5, linkUpAndDown)
	mqttLeaveSubscribed(t, f.g, mqttLasting(mqtt5, "reader"), "down/#", 2)
	for _, m := range []mqttMessage{{body: "1"}, {body: "1", dup: true}, {body: "1"}, {body: "2"}} {
		if m.body == "2" {
			f.conn = nil
		}
		f.accept()
		f.grant("down/#", 2)
		m.topic, m.qos, m.id = "down/1", 2, 7
		f.write(m.encode(mqtt5), m.encode(mqtt5))
		f.await(mqttPUBREC, 7)
		f.await(mqttPUBREC, 7)
		f.g.crash()
	}
	f.g.admin(t).holds("/subscriptions/reader", "1", "2")
}
