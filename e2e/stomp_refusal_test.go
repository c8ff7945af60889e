package e2e

import (
	"slices"
	"strings"
	"testing"
)

// stompCheckRefusal sends a frame between two good ones, in one write. The first must be stored and
// answered before the ERROR, and the last must reach nobody.
func stompCheckRefusal(t *testing.T, g *gateway, listener, wire, cause string) {
	t.Helper()
	watcher := stompConnect(t, g)
	stompDurable(watcher, watcher.welcome.get("session"), "/topic/#")
	c := stompDial(t, g, listener).connect("1.2").subscribe("taken", "/topic/unused")
	c.raw(stompEncode("SEND", "before", "destination:/topic/a", "persistent:true", "receipt:before") + wire +
		stompEncode("SEND", "after", "destination:/topic/a", "receipt:after"))
	c.expect("RECEIPT").has(t, "receipt-id:before")
	c.refused(cause).has(t, "receipt-id:bad")
	watcher.send("/topic/a", "sentinel")
	watcher.messages("before", "sentinel")
	watcher.disconnect()
}

func TestSTOMPRefusalComesAfterEarlierReceiptsAndEndsTheConnection(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	const to = "destination:/topic/a"
	for _, c := range []struct {
		cause string
		frame []string
	}{
		{"wildcards", []string{"SUBSCRIBE", "id:1", "destination:/temp-topic/#"}},
		{"wildcards", []string{"SEND", to, "reply-to:/temp-queue/+"}},
		{"$share/GROUP/FILTER", []string{"SUBSCRIBE", "id:1", "destination:/topic/$share/g"}},
		{"needs a queue", []string{"SUBSCRIBE", "id:1", to, "browser:true"}},
		{"needs a queue", []string{"SUBSCRIBE", "id:1", "destination:/temp-topic/t", "browser:true"}},
		{"exclusive", []string{"SUBSCRIBE", "id:1", "destination:/queue/q", "exclusive:1"}},
		{"selector", []string{"SUBSCRIBE", "id:1", to, "selector:a ="}},
		{"header transaction", []string{"BEGIN"}},
		{"header transaction", []string{"COMMIT"}},
		{"not open", []string{"ABORT", "transaction:x"}},
		{"not open", []string{"SEND", to, "transaction:x"}},
		{"not open", []string{"ACK", "id:1-1", "transaction:x"}},
		{"milliseconds", []string{"SEND", to, "delay:soon"}},
		{"a year", []string{"SEND", to, "AMQ_SCHEDULED_DELAY:31536000001"}},
		{"retain", []string{"SEND", to, "delay:100", "retain:true"}},
		{"no schedules", []string{"SEND", to, "AMQ_SCHEDULED_CRON:0 * * * *"}},

		{"destination", []string{"SEND"}},
		{"/topic/", []string{"SEND", "destination:a"}},
		{"wildcards", []string{"SEND", "destination:/topic/a/+"}},
		{"32 levels", []string{"SEND", "destination:/topic/" + strings.Repeat("a/", 32)}},
		{"${ClientID}", []string{"SEND", "destination:/topic/${ClientID}"}},
		{"last level", []string{"SUBSCRIBE", "id:1", "destination:/topic/#/a"}},
		{"persistent", []string{"SEND", to, "persistent:perhaps"}},
		{"expires", []string{"SEND", to, "expires:soon"}},
		{"jms-map-json", []string{"SEND", to, "transformation:jms-map-json"}},
		{"escape", []string{"SEND", to, `k:\t`}},
		{"name:value", []string{"SEND", to, "nonsense"}},

		{"header id", []string{"SUBSCRIBE", to}},
		{"header destination", []string{"SUBSCRIBE", "id:1"}},
		{"in use", []string{"SUBSCRIBE", "id:taken", to}},
		{"client-individual", []string{"SUBSCRIBE", "id:1", to, "ack:sometimes"}},
		{"prefetch-count", []string{"SUBSCRIBE", "id:1", to, "prefetch-count:-1"}},
		{"no-local", []string{"SUBSCRIBE", "id:1", to, "no-local:1"}},
		{"client-id", []string{"SUBSCRIBE", "id:1", to, "durable-subscription-name:d"}},
		{"no such subscription", []string{"UNSUBSCRIBE", "id:1"}},
		{"header id", []string{"ACK"}},
		{"not the id of a message", []string{"NACK", "id:?"}},
		{"already connected", []string{"CONNECT"}},
		{"not a command", []string{"MESSAGE"}},
	} {
		t.Run(strings.Join(c.frame, " "), func(t *testing.T) {
			stompCheckRefusal(t, g, "stomp", stompEncode(c.frame[0], "", append(c.frame[1:], "receipt:bad")...), c.cause)
		})
	}
	stompCheckRefusal(t, g, "stomp", stompEncode("SUBSCRIBE", "body", "id:1", to, "receipt:bad"), "cannot have a body")
}

func TestSTOMPRefusesALengthInCharactersAndStoresNothing(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	wire := stompEncode("SEND", "é", "destination:/topic/a", "content-length:1", "retain:true", "persistent:true", "receipt:bad")
	stompCheckRefusal(t, g, "stomp", wire, "content-length")
	stompConnect(t, g).subscribe("s", "/topic/a").quiet()
}

func TestSTOMPLimitsAreExactAndNamed(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "limits: {max_headers: 10, max_header_bytes: 1KiB, max_subscriptions: 2}"+
		stompListeners("name: small, max_message_size: 100", "name: single, max_connections: 1"))
	const to, receipt = "destination:/topic/a", "receipt:bad"
	filler := slices.Repeat([]string{"k:v"}, 9)
	for _, c := range [][2]string{
		{"max_message_size", stompEncode("SEND", strings.Repeat("x", 101), to, receipt)},
		{"max_message_size", stompEncode("SEND", "", to, receipt, "content-length:1000000000")},
		{"max_headers", stompEncode("SEND", "", append(filler, to, receipt)...)},
		{"max_header_bytes", stompEncode("SEND", "", to, receipt, "k:"+strings.Repeat("v", 1100))},
		{"max_subscriptions", stompEncode("SUBSCRIBE", "", "id:2", "destination:/topic/b") + stompEncode("SUBSCRIBE", "", "id:3", to, receipt)},
	} {
		stompCheckRefusal(t, g, "small", c[1], c[0])
	}
	stompDial(t, g, "small").connect("1.2").send("/topic/a", strings.Repeat("x", 100), filler[1:]...)

	first, second := stompDial(t, g, "single").connect("1.2"), stompDial(t, g, "single")
	second.write("CONNECT", "")
	second.refused("max_connections")
	first.disconnect()
	stompDial(t, g, "single").connect("1.2")
}
