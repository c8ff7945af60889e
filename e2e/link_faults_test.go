package e2e

import (
	"fmt"
	"math"
	"strings"
	"syscall"
	"testing"
)

const linkLoadCount = 1500

// linkLoad is a link with a backlog in each direction, which its proxy has yet to let through.
type linkLoad struct {
	t     *testing.T
	g     *gateway
	peer  linkPeer
	proxy *linkProxy
	kind  linkKind
	qos   int
}

func linkNewLoad(t *testing.T, peer linkPeer, kind linkKind, qos int) *linkLoad {
	t.Helper()
	proxy := linkNewProxy(t, peer.addresses[kind.protocol])
	g := startGateway(t, kind.config(proxy.address, "window: 100, heartbeat: 1m, "+linkUpAndDown))
	linkAwait(g, "state:connected")
	proxy.allow(0)
	mqttLeaveSubscribed(t, peer.gateway, mqttLasting(mqtt5, "reader"), "up/#", 1)
	mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, "reader"), "down/#", 1)
	linkPour(mqttConnect(t, g, mqttHello{}), "up/1", qos, linkLoadCount)
	linkPour(mqttConnect(t, peer.gateway, mqttHello{}), "down/1", qos, linkLoadCount)
	return &linkLoad{t, g, peer, proxy, kind, qos}
}

// advance lets part of the load through, and returns with more of it in flight.
func (l *linkLoad) advance() {
	l.t.Helper()
	l.proxy.allow(linkLoadCount * 30)
	eventually(l.t, "part of the load has crossed", l.proxy.isSpent)
}

func (l *linkLoad) cut() { l.proxy.point(l.peer.addresses[l.kind.protocol]) }

// finish returns the repeats in each direction.
func (l *linkLoad) finish() (out, in int) {
	l.t.Helper()
	l.proxy.allow(math.MaxInt)
	mqttConnect(l.t, l.g, mqttHello{}).send("up/1", l.qos, "end")
	mqttConnect(l.t, l.peer.gateway, mqttHello{}).send("down/1", l.qos, "end")
	out, in = linkCheck(mqttResume(l.t, l.peer.gateway, "reader"), linkLoadCount), linkCheck(mqttResume(l.t, l.g, "reader"), linkLoadCount)
	linkAwait(l.g, "backlog:0", "held:0", "refused:0")
	l.g.admin(l.t).deadLetters("#")
	return out, in
}

func TestALinkLosesNothingThroughCutsAndKills(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		peer                  string
		kind                  linkKind
		qos                   int
		repeatsOut, repeatsIn bool
	}{
		{"Pontoon", linkSTOMP, 1, false, false},
		{"Pontoon", linkMQTT5, 1, false, false},
		{"Pontoon", linkMQTT5, 2, false, false},
		{"Pontoon", linkMQTT311, 1, true, true},
		{"Pontoon", linkMQTT311, 2, false, false},
		{"Mosquitto", linkMQTT5, 1, true, true},
		{"Mosquitto", linkMQTT5, 2, false, false},
		{"Mosquitto", linkMQTT311, 1, true, true},
		{"Mosquitto", linkMQTT311, 2, false, false},
	} {
		t.Run(fmt.Sprintf("%s %v QoS %d", test.peer, test.kind, test.qos), func(t *testing.T) {
			t.Parallel()
			var peer linkPeer
			if test.peer == "Pontoon" {
				peer = linkPontoon(t, "")
			} else {
				peer = linkMosquitto(t, "max_inflight_messages 1000")
			}
			l := linkNewLoad(t, peer, test.kind, test.qos)
			for _, fault := range []func(){func() {}, l.g.crash, peer.restart, func() {}, peer.restart, l.g.crash} {
				l.advance()
				fault()
				l.cut()
			}
			out, in := l.finish()
			if t.Logf("%d repeats went out, and %d came in", out, in); out > 0 && !test.repeatsOut || in > 0 && !test.repeatsIn {
				t.Fail()
			}
		})
	}
}

func TestALinkRepeatsNothingThroughAStopOrAReload(t *testing.T) {
	t.Parallel()
	for name, interrupt := range map[string]func(*linkLoad){
		"stop": func(l *linkLoad) {
			opsCheck(l.t, l.g.Process.Signal(syscall.SIGTERM))
			l.proxy.allow(math.MaxInt)
			mqttEqual(l.t, "the exit status", l.g.wait(l.t), 0)
			l.g.start()
		},
		"change": func(l *linkLoad) {
			l.proxy.allow(math.MaxInt)
			l.g.reload(strings.Replace(l.g.config, "window: 100", "window: 50", 1))
		},
		"removal and return": func(l *linkLoad) {
			config := l.g.config
			l.proxy.allow(math.MaxInt)
			l.g.reload("links: []\n")
			mqttEqual(l.t, "the number of links", len(l.g.admin(l.t).list("/links")), 0)
			l.g.reload(config)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := linkNewLoad(t, linkMosquitto(t), linkMQTT5, 1) // where nothing would drop a repeat
			l.advance()
			interrupt(l)
			if out, in := l.finish(); out+in > 0 {
				t.Errorf("%d repeats went out, and %d came in", out, in)
			}
		})
	}
}

// Mosquitto saves its state only now and then, so what it had is lost, the link's session included.
func TestALinkStartsAfreshWithAMosquittoThatWasKilled(t *testing.T) {
	t.Parallel()
	l := linkNewLoad(t, linkMosquitto(t), linkMQTT5, 2)
	l.advance()
	l.peer.kill()
	linkStartMosquitto(l.peer.gateway)
	l.cut()
	l.proxy.allow(math.MaxInt)
	linkAwait(l.g, "state:connected", "backlog:0", "refused:0")
	reader, writer := mqttWatch(t, l.g, "down/2", 1), mqttConnect(t, l.peer.gateway, mqttHello{})
	linkPour(writer, "down/2", 2, 500) // with the packet ids of exchanges that never ended
	writer.send("down/2", 2, "end")
	mqttEqual(t, "the number of repeats", linkCheck(reader, 500), 0)
}
