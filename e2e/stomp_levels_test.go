package e2e

import (
	"strconv"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/paho"
)

// stompInEachTransport runs a subtest for each way of choosing a transport.
func stompInEachTransport(t *testing.T, test func(t *testing.T, c *stompClient, transport string)) {
	g := startGateway(t, `topics: [{topic: "#", redelivery_delay: 0s}]`+
		stompListeners("name: direct, transport: direct", "name: guaranteed, transport: guaranteed"))
	for _, c := range []struct{ listener, header, transport string }{
		{"stomp", "unrelated:header", "auto"},
		{"direct", "unrelated:header", "direct"},
		{"guaranteed", "unrelated:header", "guaranteed"},
		{"direct", "transport:auto", "auto"},
		{"guaranteed", "transport:direct", "direct"},
		{"stomp", "transport:Guaranteed", "guaranteed"},
	} {
		t.Run(c.listener+" "+c.header, func(t *testing.T) {
			test(t, stompDial(t, g, c.listener).connect("1.2", c.header), c.transport)
		})
	}
}

func TestSTOMPTransportSetsTheLevelOfASend(t *testing.T) {
	t.Parallel()
	stompInEachTransport(t, func(t *testing.T, c *stompClient, transport string) {
		device := pahoConnect(t, c.gateway, "").subscribe("a", 2)
		for header, want := range map[string]map[string]byte{
			"persistent:false": {"auto": 0, "direct": 0, "guaranteed": 1},
			"receipt:r":        {"auto": 1, "direct": 0, "guaranteed": 1},
			"persistent:true":  {"auto": 2, "direct": 2, "guaranteed": 2},
		} {
			c.write("SEND", header, "destination:/topic/a", header)
			if got := device.message(header).QoS; got != want[transport] {
				t.Errorf("a SEND with %s arrives at QoS %d, want %d", header, got, want[transport])
			}
		}
		c.expect("RECEIPT")
	})
}

func TestSTOMPTransportSetsTheLevelOfASubscription(t *testing.T) {
	t.Parallel()
	stompInEachTransport(t, func(t *testing.T, c *stompClient, transport string) {
		c.subscribe("auto", "/topic/auto").subscribe("client", "/topic/client", "ack:client")
		stompDurable(c, c.welcome.get("session"), "/topic/durable")
		for name, guaranteed := range map[string]bool{"auto": transport == "guaranteed", "client": transport != "direct", "durable": true} {
			c.send("/topic/"+name, name, "persistent:true")
			f := c.message(name, "persistent:"+strconv.FormatBool(guaranteed))
			if name == "client" {
				if c.answer("NACK", f); guaranteed {
					c.message(name, "redelivered:true")
				}
				c.quiet()
			}
		}
	})
}

func TestSTOMPPromotesADirectMessage(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	stompDurable(stompConnect(t, g), "s", "/topic/a").disconnect()
	device := pahoConnect(t, g, "")
	device.publish(&paho.Publish{Topic: "a", Payload: []byte("QoS 0")})
	device.send("a", "QoS 1", nil)
	for _, again := range []string{"redelivered:false", "redelivered:true"} {
		c := stompDurable(stompConnect(t, g), "s", "/topic/a", "ack:client")
		c.message("QoS 0", "persistent:false", again)
		c.message("QoS 1", "persistent:true", again)
		g.crash()
	}
}

func TestSTOMPPersistentSendWaitsForAnOfflineSession(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	if err := pahoConnect(t, g, "device").subscribe("a", 1).client.Disconnect(&paho.Disconnect{}); err != nil {
		t.Fatal(err)
	}
	c := stompConnect(t, g)
	c.send("/topic/a", "persistent", "persistent:true")
	c.send("/topic/a", "guaranteed")
	g.crash()
	stompConnect(t, g, "transport:direct").send("/topic/a", "direct, so it is not kept")
	device := pahoConnect(t, g, "device")
	stompConnect(t, g).send("/topic/a", "sentinel")
	for _, body := range []string{"persistent", "guaranteed", "sentinel"} {
		if got := device.message(body).QoS; got != 1 {
			t.Errorf("%s came at QoS %d", body, got)
		}
	}
}

func TestSTOMPFullBacklogRefusesOnlyAGuaranteedSend(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: full, max_messages: 2, usedlq: false}]`)
	stompConnect(t, g, "client-id:app").subscribe("s", "/topic/full", "durable-subscription-name:abandoned").disconnect()
	watcher := stompConnect(t, g).subscribe("s", "/topic/#")
	c := stompConnect(t, g)
	send := func(topic, name string) string {
		return stompEncode("SEND", name, "destination:/topic/"+topic, "receipt:"+name)
	}
	c.raw(send("full", "1") + send("full", "2") + stompEncode("SEND", "direct", "destination:/topic/full") + send("other", "3") +
		send("full", "refused") + send("other", "later"))
	for _, name := range []string{"1", "2", "3"} {
		c.expect("RECEIPT").has(t, "receipt-id:"+name)
	}
	c.refused("abandoned").has(t, "receipt-id:refused")
	watcher.messages("1", "2", "direct", "3")
	watcher.quiet()

	c = stompConnect(t, g, "client-id:app").subscribe("s", "/topic/full", "durable-subscription-name:abandoned", "ack:client")
	c.answer("ACK", c.messages("1", "2")[1])
	c.send("/topic/full", "room again")
	c.message("room again")
}

func TestSTOMPSlowDirectSubscriberAloneMissesMessagesAndIsTold(t *testing.T) {
	t.Parallel()
	g := startGateway(t, stompListeners("name: small, max_direct_bytes: 64KiB"))
	slow := stompDial(t, g, "small").connect("1.2").subscribe("s", "/topic/a")
	c := stompConnect(t, g).subscribe("s", "/topic/a")
	padding := strings.Repeat("x", 256<<10)
	sent := 0
	for ; !strings.Contains(g.output.String(), "missed a message"); sent++ { // the socket's buffers fill first
		if sent == 1000 {
			t.Fatal("the subscriber that does not read has missed nothing")
		}
		c.send("/topic/a", padding, "n:"+strconv.Itoa(sent))
		c.message(padding, "discard-indication")
	}
	slow.call("SUBSCRIBE", "", "id:drain", "destination:/topic/other")
	c.send("/topic/a", "next", "n:"+strconv.Itoa(sent))
	c.send("/topic/a", "last", "n:"+strconv.Itoa(sent+1))
	gaps := 0
	for previous := -1; previous <= sent; {
		f := slow.expect("MESSAGE")
		n, _ := strconv.Atoi(f.get("n"))
		if n == previous+1 {
			f.has(t, "discard-indication")
		} else {
			f.has(t, "discard-indication:true")
			gaps++
		}
		previous = n
	}
	if gaps == 0 {
		t.Error("no message was missing")
	}
}

func TestSTOMPWithoutAStoreServesOnlyDirectTraffic(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "store: {enabled: false}")
	watcher := stompConnect(t, g).subscribe("s", "/topic/a")
	for _, f := range [][]string{
		{"SEND", "persistent:true"},
		{"SEND", "receipt:r"},
		{"SUBSCRIBE", "id:s", "ack:client"},
		{"SUBSCRIBE", "id:s", "durable-subscription-name:d"},
	} {
		c := stompConnect(t, g, "client-id:app")
		c.write(f[0], "", append(f[1:], "destination:/topic/a")...)
		c.refused("store.enabled")
	}
	c := stompDial(t, g, "stomp")
	c.write("CONNECT", "", "transport:guaranteed")
	c.refused("store.enabled")

	c = stompConnect(t, g, "transport:direct")
	c.send("/topic/a", "live", "retain:true")
	watcher.message("live")
	c.subscribe("s", "/topic/a", "ack:client").answer("ACK", c.message("live", "retain:true"))
}
