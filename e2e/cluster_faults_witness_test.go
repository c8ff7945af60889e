package e2e

import (
	"bufio"
	"crypto/rand"
	"os"
	"sync"
)

// faultsWitnesses show that no two nodes serve one member. Each is a client of a suspect node that sends Direct
// messages to itself, which takes an engine but no journal. Once any node has admitted another connection with its
// client id, it may hear nothing more: an echo would come from a second engine.
type faultsWitnesses struct {
	*faultsLoad
	clients   map[string]*mqttClient
	replacing sync.WaitGroup
}

// witness leaves a client of each member on a node.
func (l *faultsLoad) witness(suspect *clusterNode) *faultsWitnesses {
	c, w := l.cluster, &faultsWitnesses{faultsLoad: l, clients: map[string]*mqttClient{}}
	for member := range c.options.members {
		id := c.nameOn(member, "witness-"+rand.Text()[:6]+"-%d")
		w.clients[id] = mqttConnect(c.t, suspect.gateway, mqttHello{id: id})
		w.clients[id].subscribe(id, 0)
		w.clients[id].send(id, 0, "echo")
		w.clients[id].receive("echo")
	}
	return w
}

// replace starts to connect with each id through the nodes that are offered. As soon as that succeeds, the witness calls.
func (w *faultsWitnesses) replace() {
	for id, witness := range w.clients {
		w.replacing.Go(func() {
			for w.rest() && !w.isAdmitted(id) {
			}
			_ = witness.tryWrite(mqttMessage{topic: id, body: "echo"}.encode(mqtt5))
		})
	}
}

func (w *faultsWitnesses) isAdmitted(id string) bool {
	line := w.dial("mqtt")
	if line == nil {
		return false
	}
	defer func() { _ = line.Close() }()
	c := &mqttClient{conn: line.TCPConn, input: bufio.NewReader(line), version: mqtt5}
	_ = c.tryWrite(mqttHello{version: mqtt5, id: id}.encode())
	p, err := c.read()
	return err == nil && p.kind == mqttCONNACK && p.code == 0
}

// hear checks that the suspect, which must be running, ends each witness's connection without an echo.
func (w *faultsWitnesses) hear() {
	t := w.cluster.t
	t.Helper()
	for id, witness := range w.clients {
		p, err := witness.read()
		if os.IsTimeout(err) || err == nil && p.kind != mqttDISCONNECT {
			t.Fatalf("two nodes serve the member of %s, which was taken over and then got %v and error %v", id, p, err)
		}
	}
}
