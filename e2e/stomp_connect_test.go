package e2e

import (
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestSTOMPAgreesOnTheHighestCommonVersion(t *testing.T) {
	t.Parallel()
	g := startGateway(t, stompListeners("name: renamed, server_name: ActiveMQ/5.17.0"))
	for _, c := range []struct{ command, offer, want string }{
		{"CONNECT", "login:ignored", "1.0"},
		{"CONNECT", "accept-version:1.0", "1.0"},
		{"CONNECT", "accept-version:1.0,1.1,2.0", "1.1"},
		{"CONNECT", "accept-version:1.2, 1.0", "1.2"},
		{"STOMP", "accept-version:1.1,1.2", "1.2"},
	} {
		client := stompDial(t, g, "stomp")
		client.write(c.command, "", c.offer)
		f := client.expect("CONNECTED").has(t, "version:"+c.want, "heart-beat:0,0")
		if !strings.HasPrefix(strings.ToLower(f.get("server")), "pontoon/") || f.get("session") == "" {
			t.Errorf("want a server and a session in %v", f)
		}
	}
	client := stompDial(t, g, "stomp")
	client.write("CONNECT", "", "accept-version:2.0")
	client.refused("accept-version").has(t, "version:1.0,1.1,1.2")
	stompDial(t, g, "renamed").connect("1.1").welcome.has(t, "server:ActiveMQ/5.17.0")
}

func TestSTOMPRefusesABadStart(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "limits: {max_connect_size: 1KiB}")
	for wire, cause := range map[string]string{
		stompEncode("SEND", "x", "destination:/topic/a"):                  "must be CONNECT",
		stompEncode("CONNECT", "", "accept-version:1.2", "heart-beat:10"): "heart-beat",
		stompEncode("CONNECT", "", "transport:fast"):                      "direct, guaranteed or auto",
		"CONNECT\npasscode:" + strings.Repeat("x", 2000):                  "max_connect_size",
		"GET / HTTP/1.1\r\n": "STOMP command",
	} {
		c := stompDial(t, g, "stomp")
		c.raw(wire)
		c.refused(cause)
	}
}

func TestSTOMPDropsAClientThatNeverConnects(t *testing.T) {
	t.Parallel()
	c := stompDial(t, startGateway(t, "limits: {connect_timeout: 200ms}"), "stomp")
	c.raw("\nCONNECT\n")
	c.refused("connect_timeout")
}

func TestSTOMPTakesFramesHoweverTheyArrive(t *testing.T) {
	t.Parallel()
	c := stompDial(t, startGateway(t, ""), "stomp")
	c.raw("CONNECT\r\naccept-version:1.2\r\npasscode:a\\b\r\n\r\n\x00\r\nSUBSCRIBE\r\nid:s\\c1\r\ndestination:/topic/a\r\n\r\n\x00\n")
	c.expect("CONNECTED")
	c.version = "1.2"
	for _, b := range []byte("\r\n" + stompEncode("SEND", "é\x00\n", "destination:/topic/a", "destination:/topic/b", "content-length:4")) {
		c.raw(string([]byte{b}))
	}
	c.message("é\x00\n", "subscription:s:1", "destination:/topic/a")
}

func TestSTOMPAnswersEveryReceiptInOrder(t *testing.T) {
	t.Parallel()
	stompInEachVersion(t, startGateway(t, ""), func(t *testing.T, c *stompClient, topic string) {
		stompConnect(t, c.gateway, "client-id:away").subscribe("s", topic, "durable-subscription-name:d").disconnect()
		frames := [][]string{
			{"SEND", "destination:" + topic, "persistent:true"}, // it waits for the disk, and the next does not
			{"SEND", "destination:/topic/nobody"},
			{"SUBSCRIBE", "destination:/topic/other", "id:1"},
			{"SEND", "destination:" + topic},
			{"UNSUBSCRIBE", "id:1"},
			{"SEND", "destination:" + topic, "persistent:true"},
			{"DISCONNECT"},
		}
		var wire string
		for i, f := range frames {
			wire += stompEncode(f[0], "", append(f[1:], "receipt:r:"+strconv.Itoa(i))...)
		}
		c.raw(wire)
		for i := range frames {
			c.expect("RECEIPT").has(t, "receipt-id:r:"+strconv.Itoa(i))
		}
		c.closed()
	})
}

func TestSTOMPBeatsAndKeepsAClientWhoseBeatsAreLate(t *testing.T) {
	t.Parallel()
	c := stompConnect(t, startGateway(t, ""), "heart-beat:1000,1000")
	c.welcome.has(t, "heart-beat:1000,1000")
	ticker := time.NewTicker(1300 * time.Millisecond)
	defer ticker.Stop()
	for range 3 { // longer than a silent client would be kept
		<-ticker.C
		c.raw("\n")
	}
	// A beat that was due before the SUBSCRIBE comes before its receipt.
	c.write("SUBSCRIBE", "", "id:1", "destination:/topic/a", "receipt:r")
	if beats, err := c.reader.Peek(3); string(beats) != "\n\n\n" {
		t.Errorf("after nearly four intervals, got %q, %v", beats, err)
	}
	c.expect("RECEIPT")
}

func TestSTOMPDropsOnlyTheSilentClientThatPromisedBeats(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "limits: {connect_timeout: 2s}"+stompListeners("name: strict, heartbeat_grace: 500ms"))
	idle := []*stompClient{
		stompDial(t, g, "strict").connect("1.2", "heart-beat:0,0"),
		stompDial(t, g, "strict").connect("1.1"),
		stompDial(t, g, "strict").connect("1.0", "heart-beat:100,100"), // 1.0 has none
	}
	listening := stompDial(t, g, "strict").connect("1.2", "heart-beat:0,1")
	listening.welcome.has(t, "heart-beat:100,0")

	start := time.Now()
	silent := stompDial(t, g, "strict").connect("1.2", "heart-beat:1000,0")
	silent.welcome.has(t, "heart-beat:0,1000")
	silent.refused("nothing came")
	if kept := time.Since(start); kept < 2500*time.Millisecond {
		t.Errorf("it was dropped after %v, before twice its interval and the grace", kept)
	}
	for _, c := range idle {
		c.write("DISCONNECT", "", "receipt:r")
		if first, err := c.reader.Peek(7); string(first) != "RECEIPT" {
			t.Errorf("an idle %s client got %q, %v", c.version, first, err)
		}
	}
	listening.quiet()
}
