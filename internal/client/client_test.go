package client

import (
	"fmt"
	"net"
	"testing"

	"github.com/eclipse/paho.golang/packets"

	"pontoon/internal/dial"
	"pontoon/internal/stomp/frame"
)

// The fake servers accept a connection, describe its first subscription, and hang up.

func fakeMQTT(conn net.Conn) string {
	first, err := packets.ReadPacket(conn)
	if err != nil {
		return err.Error()
	}
	var window uint16
	if maximum := first.Content.(*packets.Connect).Properties.ReceiveMaximum; maximum != nil {
		window = *maximum
	}
	_, _ = (&packets.Connack{Properties: &packets.Properties{}}).WriteTo(conn) // if it fails, so does the next read
	for {
		packet, err := packets.ReadPacket(conn)
		if err != nil {
			return err.Error()
		} else if s, ok := packet.Content.(*packets.Subscribe); ok {
			return fmt.Sprintf("%s qos %d window %d %v", s.Subscriptions[0].Topic, s.Subscriptions[0].QoS, window, s.Properties.User)
		}
	}
}

func fakeSTOMP(conn net.Conn) string {
	peer := stompClient{conn: conn, parser: frame.Parser{Version: frame.V12, MaxHeaders: 100, MaxHeaderBytes: 1000}}
	for {
		f, err := peer.next()
		if err != nil {
			return err.Error()
		} else if f.Command == "SUBSCRIBE" {
			return fmt.Sprintf("%s ack=%s window=%s durable=%s selector=%s",
				f.Get("destination"), f.Get("ack"), f.Get("prefetch-count"), f.Get("durable-subscription-name"), f.Get("selector"))
		}
		_ = peer.write(&frame.Frame{Command: "CONNECTED"}) // if it fails, so does the next read
	}
}

func TestSubscribeOnTheWire(t *testing.T) {
	for _, test := range []struct {
		name, destination string
		options           Options
		count             uint
		mqtt, stomp       string
	}{
		{"a topic keeps its QoS", "a/+", Options{Selector: "n > 1"}, 5,
			"a/+ qos 0 window 0 [{selector n > 1}]", "/topic/a/+ ack= window= durable= selector=n > 1"},
		{"a queue with a count is acknowledged", "$queue/q", Options{}, 5,
			"$queue/q qos 1 window 5 []", "/queue/q ack=client-individual window=5 durable= selector="},
		{"a queue has no durable name", "$queue/q", Options{QoS: 2, ClientID: "c"}, 0,
			"$queue/q qos 2 window 0 []", "/queue/q ack=client-individual window= durable= selector="},
		{"a group with a count is not bound to the session", "$share/g/a", Options{QoS: 2}, 70_000,
			"$share/g/a qos 1 window 1000 []", "/topic/$share/g/a ack=client-individual window=1000 durable= selector="},
	} {
		for _, server := range []struct {
			scheme, want string
			serve        func(net.Conn) string
		}{{"mqtt", test.mqtt, fakeMQTT}, {"stomp", test.stomp, fakeSTOMP}} {
			t.Run(test.name+" on "+server.scheme, func(t *testing.T) {
				listener, err := net.Listen("tcp", "127.0.0.1:0")
				if err != nil {
					t.Fatal(err)
				}
				defer func() { _ = listener.Close() }()
				seen := make(chan string, 1)
				go func() {
					if conn, err := listener.Accept(); err == nil {
						seen <- server.serve(conn)
						_ = conn.Close()
					}
				}()
				options := test.options
				options.Target = dial.Target{Protocol: dial.Protocol(server.scheme), Address: listener.Addr().String()}
				options.TakeOnly(test.count, test.destination)
				c, err := Dial(t.Context(), options, true)
				if err != nil {
					t.Fatal(err)
				}
				defer c.Close()
				_ = c.Subscribe(t.Context(), test.destination, func() {}, nil) // it fails when the server hangs up
				if got := <-seen; got != server.want {
					t.Errorf("got %s, want %s", got, server.want)
				}
			})
		}
	}
}
