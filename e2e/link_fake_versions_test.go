package e2e

import (
	"strings"
	"testing"
)

// acceptAs welcomes a connection for each direction with some headers, and returns the one that sends.
func (f *linkSTOMPFake) acceptAs(version string, headers ...string) (out *stompClient) {
	f.t.Helper()
	for range 2 {
		c, hello := f.next()
		hello.has(f.t, "accept-version:1.0,1.1,1.2")
		c.write("CONNECTED", "", headers...)
		if c.version = version; hello.get("client-id") == "" {
			out = c
		} else {
			f.stompClient = c
		}
	}
	return out
}

func TestALinkSpeaksSTOMP10(t *testing.T) {
	t.Parallel()
	for name, welcome := range map[string][]string{"no version": {"session: 1"}, "1.0": {"version:1.0", "heart-beat:1,1"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := linkNewSTOMPFake(t, linkUpAndDown, "")
			device, out := mqttWatch(t, f.g, "down/#", 1), f.acceptAs("1.0", welcome...)
			id := artemisConfirm(f.stompClient, f.expect("SUBSCRIBE")).has(t, "ack:client").get("id")
			f.write("MESSAGE", "in", "subscription: "+id, "destination: /topic/down/1", "message-id: ID:1", `path:c:\new`)
			f.expect("ACK").has(t, "message-id:ID:1", "id", "subscription")
			mqttEqual(t, "the path", device.receive("in").user("path"), `c:\new`)

			device.send("up/1 ", 1, "padded")
			device.publish(mqttMessage{topic: "up/a:b", qos: 1, body: "out", properties: mqttProperties{
				mqttUserProperty("path", `c:\new`), mqttUserProperty("a", "1\ntransaction:t\r\n\n"), mqttUserProperty("b\ntransaction", "t"),
				mqttUserProperty("transaction:t", ""), mqttUserProperty(" transaction", "t"), mqttUserProperty("transaction\t", "t"),
			}})
			sent := out.expect("SEND").has(t, "destination:/topic/up/a:b", `path:c:\new`)
			for _, line := range sent.lines {
				if name, _, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == "transaction" || sent.body != "out" {
					t.Errorf("a property has forged a part of %v", sent)
				}
			}
			out.write("RECEIPT", "", "receipt-id: "+sent.get("receipt"))
			linkAwait(f.g, "state:connected", "backlog:0", "sent:1")
			f.g.admin(t).deadLetters("#", "padded")[0].has(t, "reason:unconvertible")
		})
	}
}

func TestNoACKOfSTOMP10PassesAHeldMessage(t *testing.T) {
	t.Parallel()
	f := linkNewSTOMPFake(t, linkUpAndDown, `topics: [{topic: down/full, max_messages: 1, usedlq: false}]`)
	mqttLeaveSubscribed(t, f.g, mqttLasting(mqtt5, "slow"), "down/full", 1)
	other := mqttWatch(t, f.g, "down/other", 1)
	f.acceptAs("1.0")
	artemisConfirm(f.stompClient, f.expect("SUBSCRIBE"))
	ids := numbered(1, 4)
	for i, name := range []string{"down/full", "down/full", "unwanted", "down/other"} {
		f.write("MESSAGE", ids[i], "destination:/topic/"+name, "message-id:"+ids[i], "persistent:true")
	}
	other.receive("4")
	linkAwait(f.g, "held:1")
	mqttResume(t, f.g, "slow").receive("1", "2")
	for _, id := range ids {
		f.expect("ACK").has(t, "message-id:"+id)
	}
}

func TestAnACKOfSTOMP11NamesTheSubscriptionThatItsMessageDidNot(t *testing.T) {
	t.Parallel()
	f := linkNewSTOMPFake(t, `in: [{from: "~a/#"}, {from: "~b/#"}]`, "")
	f.acceptAs("1.1", "version:1.1")
	a, b := artemisConfirm(f.stompClient, f.expect("SUBSCRIBE")).get("id"), artemisConfirm(f.stompClient, f.expect("SUBSCRIBE")).get("id")
	for _, test := range []struct{ name, said, want string }{
		{"a/1", "other:", "subscription:" + a}, {"b/1", "other:", "subscription:" + b},
		{"b/2", "subscription:its own", "subscription:its own"}, {"c", "other:", "subscription"},
	} {
		f.write("MESSAGE", "", "destination:/topic/"+test.name, "message-id:"+test.name, test.said)
		f.expect("ACK").has(t, "message-id:"+test.name, test.want)
	}
}
