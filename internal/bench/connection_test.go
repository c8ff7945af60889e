package bench

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"

	"pontoon/internal/dial"
	"pontoon/internal/mqtt/packet"
)

// dialScript connects to an MQTT 5 server that accepts with a keep-alive of 1 s, and then runs a script.
func dialScript(t *testing.T, r *run, script func(net.Conn)) *connection {
	at := dial.Target{Protocol: dial.MQTT, Address: listen(t, func(conn net.Conn) {
		_, _ = conn.Read(make([]byte, 1000))
		_, _ = io.WriteString(conn, "\x20\x06\x00\x00\x03\x13\x00\x01")
		script(conn)
	})}
	conn, err := open(t.Context(), at, r.protocol(client{server: at, id: "c"}, false), r.Options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.close)
	return conn
}

func TestAConnectionPingsBeforeTheLoadStarts(t *testing.T) {
	t.Parallel()
	heard := make(chan []byte, 1)
	dialScript(t, newRun(smallLoad("")), func(conn net.Conn) {
		first := make([]byte, 2)
		_, _ = io.ReadFull(conn, first)
		heard <- first
	})
	if got := <-heard; !bytes.Equal(got, control(packet.TypePingreq, 0, nil)) {
		t.Errorf("got %q", got)
	}
}

func TestADeliveryThatDoesNotBelongFailsTheRun(t *testing.T) {
	options := smallLoad("")
	options.BodyBytes = 100
	r := newRun(options)
	delivering := func(from *flow) *connection {
		return dialScript(t, r, func(conn net.Conn) {
			_, _ = conn.Read(make([]byte, 1)) // what came with the CONNACK would be skipped
			body := append(make([]byte, stampBytes), from.filler...)
			_, _ = conn.Write(control(packet.TypePublish, 0, append([]byte("\x00\x01t\x00"), body...)))
			_, _ = io.Copy(io.Discard, conn)
		})
	}
	f, other := newFlow(r.Options, 0), newFlow(r.Options, 1)
	f.ledger.publish()
	f.subscribers[0] = delivering(other)
	idle := delivering(f)
	if err := f.receive(0); !errors.Is(err, errForeign) {
		t.Errorf("another publisher's message gives %v", err)
	}
	if err := idle.expectNothing(); !errors.Is(err, errUnasked) {
		t.Errorf("a message for an idle connection gives %v", err)
	}
}
