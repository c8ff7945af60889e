package e2e

import (
	"strconv"
	"testing"
)

// springConnect opens a connection as the relay does: with its default login, and no host.
func springConnect(t *testing.T, g *gateway, listener, versions, heartBeat string) *stompClient {
	t.Helper()
	c := stompDial(t, g, listener)
	c.write("CONNECT", "", "accept-version:"+versions, "login:guest", "passcode:guest", "heart-beat:"+heartBeat)
	c.welcome = c.expect("CONNECTED").has(t, "heart-beat:"+heartBeat)
	c.version = c.welcome.get("version")
	return c
}

func springSystem(t *testing.T, g *gateway, listener string) *stompClient {
	t.Helper()
	return springConnect(t, g, listener, "1.1,1.2", "10000,10000")
}

func springSend(c *stompClient, destination, body string, headers ...string) {
	c.t.Helper()
	c.raw(stompEncode("SEND", body, append(headers, "destination:"+destination, "content-length:"+strconv.Itoa(len(body)))...))
}

func TestSpringRelayTalksToDevices(t *testing.T) {
	t.Parallel()
	g := startGateway(t, stompDialectListeners)
	for _, c := range []struct{ listener, destination, filter, topic string }{
		{"stomp", "/topic/prices/v1.2", "/topic/prices/+", "prices/v1.2"},
		{"activemq", "/topic/price.stock.ACME", "/topic/price.>", "price/stock/ACME"},
		{"rabbitmq", "/topic/rate.fx.EUR", "/topic/rate.*.EUR", "rate/fx/EUR"},
	} {
		t.Run(c.listener, func(t *testing.T) {
			system, device := springSystem(t, g, c.listener), mqttWatch(t, g, c.topic, 1|mqttNoLocal)
			browser := springConnect(t, g, c.listener, "1.1,1.0", "0,0").subscribe("sub-0", c.filter)

			springSend(system, c.destination, `{"é":1}`, "content-type:application/json;charset=UTF-8")
			got := device.receive(`{"é":1}`).properties
			mqttEqual(t, "the format", got.get(mqttPayloadFormat), 1)
			mqttEqual(t, "the content type", got.get(mqttContentType), "application/json;charset=UTF-8")
			browser.message(`{"é":1}`, "subscription:sub-0", "destination:"+c.destination)

			device.send(c.topic, 1, "\x00\xff")
			browser.message("\x00\xff", "content-length:2", "content-type")
			browser.disconnect()
		})
	}
}

func TestSpringSystemSessionExchangesHeartBeats(t *testing.T) {
	t.Parallel()
	system := springConnect(t, startGateway(t, ""), "stomp", "1.1,1.2", "100,100")
	for range 3 {
		system.raw("\n")
		if beat, err := system.reader.ReadByte(); beat != '\n' || err != nil {
			t.Fatalf("got %q, %v; want a heart-beat", beat, err)
		}
	}
	system.disconnect()
}

func TestSpringUserQueueGoesAfterItsSession(t *testing.T) {
	t.Parallel()
	g := startGateway(t, defaultListeners+`queues: [{name: "#", idle_expiry: 200ms}]`)
	const queue, original = "/queue/errors-user4kq_x1ab", "simpOrigDestination:/user/queue/errors"
	system, device := springSystem(t, g, "stomp"), mqttConnect(t, g, mqttHello{})
	browser := springConnect(t, g, "stomp", "1.2,1.1,1.0", "0,0").subscribe("sub-0", queue, original)
	springSend(system, queue, "from the server", original, "content-type:text/plain;charset=UTF-8")
	browser.message("from the server", "subscription:sub-0", original)
	device.send("$queue/errors-user4kq_x1ab", 1, "from a device")
	browser.message("from a device")

	const route = "/queues/errors-user4kq_x1ab"
	admin := g.admin(t)
	admin.get(route)
	browser.write("DISCONNECT", "") // as when the WebSocket is lost
	browser.closed()
	system.send(queue, "too late", "expiration:50")
	eventually(t, "the queue has gone", func() bool { return !admin.exists(route) })
}

func TestSpringServersPassOnAMessageForAnotherServersUser(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	const broadcast = "/topic/unresolved-user"
	first, second := springSystem(t, g, "stomp"), springSystem(t, g, "stomp").subscribe("0", broadcast)
	browser := springConnect(t, g, "stomp", "1.2,1.1,1.0", "0,0").subscribe("sub-0", "/queue/news-user7")
	springSend(first, broadcast, "hello", "simpOrigDestination:/user/ann/queue/news")
	f := second.message("hello", "destination:"+broadcast, "simpOrigDestination:/user/ann/queue/news")

	// The second server sends it on with the gateway's own headers.
	headers := []string{"simpOrigDestination:/user/queue/news"}
	for _, name := range []string{"persistent", "redelivered", "timestamp", "amq-msg-type"} {
		headers = append(headers, name+":"+f.get(name))
	}
	springSend(second, "/queue/news-user7", f.body, headers...)
	browser.message("hello", "simpOrigDestination:/user/queue/news", "redelivered:false")
}
