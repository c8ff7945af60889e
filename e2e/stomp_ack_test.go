package e2e

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

// stompDurable subscribes with RabbitMQ's headers, which need no client id.
func stompDurable(c *stompClient, id, topic string, headers ...string) *stompClient {
	c.t.Helper()
	return c.subscribe(id, topic, append([]string{"durable:true", "auto-delete:false"}, headers...)...)
}

func TestSTOMPAckModesSettleWhatTheySay(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	for mode, unsettled := range map[string][]string{"auto": nil, "client": {"3"}, "client-individual": {"1", "3"}} {
		t.Run(mode, func(t *testing.T) {
			stompInEachVersion(t, g, func(t *testing.T, c *stompClient, topic string) {
				stompDurable(c, "s", topic, "ack:"+mode).sendEach(topic, "1", "2", "3")
				second := c.messages("1", "2", "3")[1].has(t, "subscription:s", "redelivered:false", "JMSXDeliveryCount")
				if wanted := mode != "auto" && c.version == "1.2"; wanted != (second.get("ack") != "") {
					t.Errorf("the header ack is wanted: %v, in %v", wanted, second)
				}
				if mode != "auto" {
					c.answer("ACK", second)
					c.answer("ACK", second) // a repeat does no harm
				}
				c.disconnect()

				c = stompDurable(stompDial(t, g, "stomp").connect(c.version), "s", topic, "ack:"+mode)
				c.send(topic, "sentinel")
				for _, body := range unsettled {
					c.message(body, "redelivered:true", "JMSXDeliveryCount:2")
				}
				c.message("sentinel", "redelivered:false")
			})
		})
	}
}

func TestSTOMPAckSettlesOnlyItsOwnSubscriptionsCopy(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	for _, version := range []string{"1.1", "1.2"} {
		for _, late := range []bool{false, true} {
			t.Run(version+" after UNSUBSCRIBE "+strconv.FormatBool(late), func(t *testing.T) {
				c, topic := stompDial(t, g, "stomp").connect(version), "/topic/"+t.Name()
				stompDurable(c, "kept", topic, "ack:client").subscribe("other", topic, "ack:client").send(topic, "1")
				copies := map[string]stompFrame{}
				for _, f := range c.messages("1", "1") {
					copies[f.get("subscription")] = f
				}
				if late {
					c.call("UNSUBSCRIBE", "", "id:other")
				}
				c.answer("ACK", copies["other"])
				c.disconnect()
				c = stompDurable(stompConnect(t, g), "kept", topic)
				c.send(topic, "sentinel")
				c.messages("1", "sentinel")
			})
		}
	}
}

func TestSTOMPAckIsReadByItsVersionsHeader(t *testing.T) {
	t.Parallel()
	stompInEachVersion(t, startGateway(t, ""), func(t *testing.T, c *stompClient, topic string) {
		c.subscribe("s", topic, "ack:client", "prefetch-count:1").sendEach(topic, "1", "2", "3")
		own, foreign := "message-id:", "id:"
		if c.version == "1.2" {
			own, foreign = foreign, own
		}
		c.answer("ACK", c.message("1"), foreign+"s")
		c.call("ACK", "", foreign+c.message("2").get("message-id")) // clients mix the versions up
		c.call("ACK", "", own+c.message("3").get("message-id"))
	})
}

func TestSTOMPNackRedeliversAfterADelayThatDoubles(t *testing.T) {
	t.Parallel()
	const delay = 50 * time.Millisecond
	stompInEachVersion(t, startGateway(t, `topics: [{topic: "#", redelivery_delay: 50ms}]`), func(t *testing.T, c *stompClient, topic string) {
		c.subscribe("s", topic, "ack:client-individual").send(topic, "1")
		f := c.message("1")
		for round := range 3 {
			start := time.Now()
			c.answer("NACK", f)
			f = c.message("1", "redelivered:true", "JMSXDeliveryCount:"+strconv.Itoa(round+2), "message-id:"+f.get("message-id"))
			if waited := time.Since(start); waited < delay<<round-2*time.Millisecond { // the gateway counts whole milliseconds
				t.Errorf("redelivery %d came after %v", round+1, waited)
			}
		}
	})
}

func TestSTOMPNackCoversWhatAnAckWould(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: "#", redelivery_delay: 1ms}]`)
	for mode, again := range map[string][]string{"client": {"1", "2"}, "client-individual": {"2"}} {
		c, topic := stompConnect(t, g), "/topic/"+mode
		c.subscribe("s", topic, "ack:"+mode).sendEach(topic, "1", "2", "3")
		c.answer("NACK", c.messages("1", "2", "3")[1])
		c.messages(again...)
		c.quiet()
	}
}

func TestSTOMPNackLetsLaterMessagesPass(t *testing.T) {
	t.Parallel()
	c := stompConnect(t, startGateway(t, `topics: [{topic: "#", redelivery_delay: 1m}]`))
	c.subscribe("s", "/topic/a", "ack:client", "prefetch-count:1").sendEach("/topic/a", "1", "2")
	c.answer("NACK", c.message("1"))
	c.message("2")
}

func TestSTOMPNackWithoutRequeueDropsAndLogsIfThereIsNoDeadLetterQueue(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "dead_letter: {enabled: false}\n"+`topics: [{topic: "#", redelivery_delay: 0s}]`)
	c := stompDurable(stompConnect(t, g), "s", "/topic/a", "ack:client-individual")
	c.send("/topic/a", "poison")
	f := c.message("poison")
	c.answer("NACK", f, "requeue:false")
	g.awaitOutput(t, f.get("message-id"))
	g.crash()
	c = stompDurable(stompConnect(t, g), "s", "/topic/a")
	c.send("/topic/a", "sentinel")
	c.message("sentinel")
}

func TestSTOMPWindowHoldsBackUntilAnAck(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	body := strings.Repeat("x", 1000)
	for header, window := range map[string]int{
		"prefetch-count:2": 2, "activemq.prefetchSize:3": 3, "activemq.prefetchSize:0": 1,
		"consumer-window-size:1500": 2, "consumer-window-size:0": 1, "window:default": 1000,
	} {
		t.Run(header, func(t *testing.T) {
			topic := "/topic/" + strings.ReplaceAll(header, ":", "")
			c := stompConnect(t, g).subscribe("s", topic, "ack:client-individual", header)
			sender := stompConnect(t, g)
			sender.raw(strings.Repeat(stompEncode("SEND", body, "destination:"+topic), window+2))
			sender.disconnect()
			var last stompFrame
			for range window {
				last = c.message(body)
			}
			c.quiet()
			c.answer("ACK", last)
			c.message(body)
			c.quiet()
		})
	}
}

func TestSTOMPWindowDoesNotHoldBackAutoAck(t *testing.T) {
	t.Parallel()
	c := stompDurable(stompConnect(t, startGateway(t, "")), "s", "/topic/a", "prefetch-count:1")
	c.sendEach("/topic/a", "1", "2", "3")
	c.messages("1", "2", "3")
}

func TestSTOMPUnsubscribeEndsOneSubscription(t *testing.T) {
	t.Parallel()
	stompInEachVersion(t, startGateway(t, ""), func(t *testing.T, c *stompClient, topic string) {
		c.subscribe("first", topic).subscribe("second", topic).call("UNSUBSCRIBE", "", "id:first")
		c.send(topic, "1")
		c.message("1", "subscription:second")
		c.quiet()
		c.call("UNSUBSCRIBE", "", "id:second")
		c.subscribe("first", topic) // its id is free again
		if c.version != "1.0" {
			return
		}
		c.call("UNSUBSCRIBE", "", "destination:"+topic)
		c.call("SUBSCRIBE", "", "destination: "+topic, "ack: client") // as its specification writes them
		c.send(topic, "2")
		c.answer("ACK", c.message("2", "subscription"))
		c.call("UNSUBSCRIBE", "", "destination:"+topic)
		c.send(topic, "3")
		c.quiet()
	})
}

func TestSTOMPSendsNoMessageAfterTheReceiptOfUnsubscribe(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	for _, mode := range []string{"auto", "client"} {
		c := stompConnect(t, g).subscribe("s", "/topic/a", "ack:"+mode)
		burst := strings.Repeat(stompEncode("SEND", "x", "destination:/topic/a"), 200)
		c.raw(burst + stompEncode("UNSUBSCRIBE", "", "id:s", "receipt:r") + burst)
		for c.next().command != "RECEIPT" {
			continue
		}
		c.quiet()
	}
}

func TestSTOMPNoLocalLeavesOutOwnMessages(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	for _, header := range []string{"no-local", "activemq.noLocal"} {
		topic := "/topic/" + header
		c, other := stompConnect(t, g).subscribe("s", topic, header+":true"), stompConnect(t, g).subscribe("s", topic, header+":false")
		c.send(topic, "own")
		other.send(topic, "foreign")
		c.message("foreign")
		other.messages("own", "foreign")
	}
}

func TestSTOMPAckFromAnotherStoreSettlesNothing(t *testing.T) {
	t.Parallel()
	earlier := stompConnect(t, startGateway(t, "")).subscribe("s", "/topic/t", "ack:client")
	earlier.send("/topic/t", "old")
	g := startGateway(t, "")
	c := stompDurable(stompConnect(t, g), "s", "/topic/t", "ack:client")
	c.send("/topic/t", "new")
	c.message("new")
	c.answer("ACK", earlier.message("old"))
	c.disconnect()
	stompDurable(stompConnect(t, g), "s", "/topic/t", "ack:client").message("new", "redelivered:true")
}
