package e2e

import (
	"strings"
	"testing"
)

// stompDurableForms are the ways to ask for a durable subscription.
var stompDurableForms = map[string]struct{ connect, subscribe []string }{
	"artemis":     {[]string{"client-id:app"}, []string{"durable-subscription-name:a"}},
	"old artemis": {[]string{"client-id:app"}, []string{"durable-subscriber-name:b"}},
	"activemq":    {[]string{"client-id:app"}, []string{"activemq.subscriptionName:c"}},
	"rabbitmq":    {[]string{"login:app"}, []string{"durable:true", "auto-delete:false"}},
}

// stompInEachForm runs a subtest for each form. attach subscribes on a new connection.
func stompInEachForm(t *testing.T, g *gateway, test func(t *testing.T, topic string, attach func() *stompClient)) {
	for name, form := range stompDurableForms {
		t.Run(name, func(t *testing.T) {
			test(t, "/topic/"+name, func() *stompClient {
				t.Helper()
				return stompConnect(t, g, form.connect...).subscribe("s", "/topic/"+name, append([]string{"ack:client-individual"}, form.subscribe...)...)
			})
		})
	}
}

func TestSTOMPDurableKeepsMessagesWhileDetached(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	stompInEachForm(t, g, func(t *testing.T, topic string, attach func() *stompClient) {
		c, sender := attach(), stompConnect(t, g)
		c.call("UNSUBSCRIBE", "", "id:s")
		sender.send(topic, "unsubscribed")
		c.quiet()
		c = attach()
		c.answer("ACK", c.message("unsubscribed", "redelivered:false"))
		c.disconnect()
		sender.send(topic, "disconnected")
		c = attach()
		c.message("disconnected", "redelivered:false")
		_ = c.socket.Close()
		attach().message("disconnected", "redelivered:true")
	})
}

func TestSTOMPDurableIsDeletedByItsOwnHeaders(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	stompInEachForm(t, g, func(t *testing.T, topic string, attach func() *stompClient) {
		form, sender := stompDurableForms[strings.TrimPrefix(topic, "/topic/")], stompConnect(t, g)
		c := attach()
		sender.send(topic, "before")
		c.call("UNSUBSCRIBE", "", append([]string{"id:s"}, form.subscribe...)...)
		sender.send(topic, "after")
		c = attach()
		sender.send(topic, "sentinel")
		c.message("sentinel")
		c.disconnect()

		stompConnect(t, g, form.connect...).call("UNSUBSCRIBE", "", append([]string{"id:s", "destination:" + topic}, form.subscribe...)...)
		c = attach()
		sender.send(topic, "deleted while detached")
		c.message("deleted while detached")
	})
}

func TestSTOMPDurableIsTakenOverWithItsUnacknowledgedMessages(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	stompInEachForm(t, g, func(t *testing.T, topic string, attach func() *stompClient) {
		old, sender := attach(), stompConnect(t, g)
		sender.sendEach(topic, "1", "2")
		frames := old.messages("1", "2")
		old.answer("ACK", frames[0])
		c := attach()
		old.refused("taken over")
		sender.send(topic, "3")
		c.message("2", "redelivered:true", "JMSXDeliveryCount:2", "message-id:"+frames[1].get("message-id"))
		c.message("3", "redelivered:false")
	})
}

func TestSTOMPDurableSurvivesAKill(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	seen := map[string]stompFrame{}
	stompInEachForm(t, g, func(t *testing.T, topic string, attach func() *stompClient) {
		c, sender := attach(), stompConnect(t, g)
		sender.send(topic, "acknowledged", "persistent:true")
		sender.send(topic, "\x00seen", "persistent:true", "k:2", "k:1", "correlation-id:base64,AP8=", "reply-to:/topic/r",
			"content-type:a/b", "amq-msg-type:text", "expires:99999999999999")
		c.answer("ACK", c.message("acknowledged"))
		seen[topic] = c.message("\x00seen")
		c.disconnect()
		sender.send(topic, "waiting")
	})
	for _, count := range []string{"2", "3"} {
		g.crash()
		stompInEachForm(t, g, func(t *testing.T, topic string, attach func() *stompClient) {
			c := attach()
			f := c.message("\x00seen", "redelivered:true", "JMSXDeliveryCount:"+count)
			for _, line := range seen[topic].lines {
				name, _, _ := strings.Cut(line, ":")
				if name != "redelivered" && name != "ack" && strings.Join(f.all(name), "|") != strings.Join(seen[topic].all(name), "|") {
					t.Errorf("%s changed from %v to %v", name, seen[topic], f)
				}
			}
			c.message("waiting", "persistent:false", map[string]string{"2": "redelivered:false", "3": "JMSXDeliveryCount:2"}[count])
			c.quiet()
		})
	}
}

func TestSTOMPDurablesAreKnownByTheirWholeName(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	clients := []*stompClient{
		stompConnect(t, g, "client-id:a").subscribe("s", "/topic/t", "durable-subscription-name:x"),
		stompConnect(t, g, "client-id:a").subscribe("s", "/topic/t", "durable-subscription-name:y"),
		stompConnect(t, g, "client-id:b").subscribe("s", "/topic/t", "durable-subscription-name:x"),
		stompDurable(stompConnect(t, g, "login:a"), "x", "/topic/t"),
		stompDurable(stompConnect(t, g, "login:a"), "y", "/topic/t"),
		stompDurable(stompConnect(t, g, "login:b"), "x", "/topic/t"),
		stompDurable(stompConnect(t, g, "login:a"), "x", "/topic/+"),
	}
	pahoConnect(t, g, "a").send("t", "for all", nil)
	for _, c := range clients {
		c.message("for all")
	}
	stompConnect(t, g, "client-id:a").subscribe("other id", "/topic/t", "activemq.subscriptionName:x")
	clients[0].refused("taken over")
}

func TestSTOMPDurableWithAnotherTopicStartsAfresh(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	stompConnect(t, g, "client-id:a").subscribe("s", "/topic/old", "durable-subscription-name:x").disconnect()
	c := stompConnect(t, g, "client-id:a")
	c.send("/topic/old", "kept for the old terms")
	c.subscribe("s", "/topic/new", "durable-subscription-name:x").send("/topic/old", "late")
	c.send("/topic/new", "sentinel")
	c.message("sentinel")
}

func TestSTOMPDurableNeedsAutoDeleteFalse(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	stompConnect(t, g).subscribe("s", "/topic/a", "durable:true").disconnect()
	c := stompConnect(t, g)
	c.send("/topic/a", "while away")
	c.subscribe("s", "/topic/a", "durable:true").send("/topic/a", "sentinel")
	c.message("sentinel")
}
