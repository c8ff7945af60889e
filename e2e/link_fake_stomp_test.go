package e2e

import (
	"bufio"
	"net"
	"strings"
	"testing"
	"time"
)

// linkSTOMPFake is a STOMP server without heartbeats, which says only what a test tells it to.
type linkSTOMPFake struct {
	*stompClient
	listener *net.TCPListener
	g        *gateway
}

func linkNewSTOMPFake(t *testing.T, keys, more string) *linkSTOMPFake {
	t.Helper()
	f := &linkSTOMPFake{stompClient: &stompClient{t: t}, listener: linkListen(t).(*net.TCPListener)}
	f.g = startGateway(t, linkSTOMP.config(f.listener.Addr().String(), keys)+more)
	return f
}

// stompAccept returns the server's side of a listener's next connection.
func stompAccept(t *testing.T, listener *net.TCPListener) *stompClient {
	t.Helper()
	opsCheck(t, listener.SetDeadline(time.Now().Add(patience)))
	socket, err := listener.Accept()
	opsCheck(t, err)
	t.Cleanup(func() { _ = socket.Close() })
	return &stompClient{t: t, socket: socket, reader: bufio.NewReader(socket)}
}

// next returns the next connection and its CONNECT, which it leaves unanswered.
func (f *linkSTOMPFake) next() (*stompClient, stompFrame) {
	f.t.Helper()
	c := stompAccept(f.t, f.listener)
	return c, c.expect("CONNECT")
}

func linkWelcome(c *stompClient) *stompClient {
	c.write("CONNECTED", "", "version:1.2")
	c.version = "1.2"
	return c
}

// acceptBoth welcomes both connections, and speaks on the one that receives.
func (f *linkSTOMPFake) acceptBoth() {
	f.t.Helper()
	f.acceptAs("1.2", "version:1.2")
}

func TestALinkMakesDoWithOneConnection(t *testing.T) {
	t.Parallel()
	f := linkNewSTOMPFake(t, "redelivery_limit: 0, "+linkUpAndDown, "")
	device := mqttWatch(t, f.g, "down/#", 1)
	first, _ := f.next()
	linkWelcome(first)
	f.next()
	c, _ := f.next()
	subscription := linkWelcome(c).expect("SUBSCRIBE")
	device.send("up/1", 1, "out")
	c.expect("SEND")
	c.write("ERROR", "", "receipt-id:"+subscription.get("receipt"), "message:not allowed")

	c, _ = f.next()
	linkWelcome(c)
	for range 2 { // in either order
		frame := c.next()
		if artemisConfirm(c, frame); frame.get("id") != "" {
			subscription = frame
		}
	}
	c.write("MESSAGE", "in", "subscription:"+subscription.get("id"), "destination:/topic/down/1", "message-id:1", "ack:1")
	c.expect("ACK")
	device.receive("in")
	linkAwait(f.g, "state:connected", "sent:1", "refused:0")
}

func TestAHangUpIsNotBlamedOnAnUnconfirmedSubscriptionThatWorks(t *testing.T) {
	t.Parallel()
	f := linkNewSTOMPFake(t, `in: [{from: "~down/#"}]`, "")
	device := mqttWatch(t, f.g, "down/#", 1)
	f.acceptBoth()
	for _, id := range []string{"1", "1", "2"} {
		f.expect("SUBSCRIBE")
		f.write("MESSAGE", id, "destination:/topic/down/1", "message-id:"+id)
		f.expect("ACK").has(t, "id:"+id)
		opsCheck(t, f.socket.Close())
		c, _ := f.next()
		f.stompClient = linkWelcome(c)
	}
	device.receive("1", "2")
	if text := linkAwait(f.g, "state:connected").text("last_error"); strings.Contains(text, "subscribe") {
		t.Errorf("the last error is %q", text)
	}
}

func TestARequestGoesToAPeerThatConfirmsNoSubscription(t *testing.T) {
	t.Parallel()
	f := linkNewSTOMPFake(t, linkOnlyUp, "")
	out, _ := f.next()
	linkWelcome(out)
	mqttConnect(t, f.g, mqttHello{}).publish(mqttMessage{topic: "up/1", qos: 1, properties: mqttProperties{{mqttResponseTopic, "back"}}})
	in, _ := f.next()
	linkWelcome(in).expect("SUBSCRIBE")
	out.expect("SEND")
	if log := f.g.output.String(); strings.Contains(log, "has not confirmed") {
		t.Errorf("the request has waited as for a peer that is slow: %s", log)
	}
}

func TestAMessageThatItsRuleCannotNameIsNotLost(t *testing.T) {
	t.Parallel()
	f := linkNewSTOMPFake(t, `dialect: activemq, in: [{from: "/queue/jobs.>", to: "down/{1}"}]`, "")
	f.acceptBoth()
	id := artemisConfirm(f.stompClient, f.expect("SUBSCRIBE")).get("id")
	for _, name := range []string{"/topic/VirtualTopic.jobs", "/topic/ActiveMQ.Advisory.Queue", ""} {
		f.write("MESSAGE", "for "+name, "subscription:"+id, "destination:"+name, "message-id:m"+name, "ack:1", "persistent:true")
		f.expect("ACK")
	}
	f.g.admin(t).deadLetters("#", "for /topic/VirtualTopic.jobs", "for ")
}

func TestALinkKeepsToALimitThatIsLowerAfterAReconnect(t *testing.T) {
	t.Parallel()
	for qos := 1; qos <= 2; qos++ {
		f, bodies := linkNewFake(t, linkMQTT5, linkOnlyUp), numbered(1, 20)
		f.device().send("up/1", qos, bodies...)
		f.accept()
		first, released := f.holdEach(bodies...), 4*(qos-1)
		for _, p := range first[:released] {
			f.ack(mqttPUBREC, p.id)
			f.await(mqttPUBREL, p.id)
		}
		f.accept(mqttProperty{mqttReceiveMaximum, 10})
		for _, p := range first[:released] {
			f.await(mqttPUBREL, p.id)
		}
		held := f.holdEach(bodies[released:10]...)
		f.isQuiet()
		f.settle(held[0])
		f.hold(bodies[10])
		f.isQuiet()
	}
}
