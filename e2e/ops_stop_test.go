package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"
)

func TestStopTellsClientsAndRepeatsNothingAcknowledged(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	device := opsConnectMQTT(g, "device").subscribe("a", 1)
	app := opsConnectSTOMP(g, "app").subscribe("a")
	app.expect("RECEIPT")
	publisher := opsConnectMQTT(g, "")
	for n := range 20 {
		publisher.publish("a", opsBody(n, 0))
	}
	for range 19 {
		device.take()
		app.acknowledge(app.expect("MESSAGE"))
	}
	lastPacket, lastFrame := opsExpect[*packets.Publish](device), app.expect("MESSAGE")

	// The idle publisher's DISCONNECT shows that the drain has begun. It waits for the other two.
	opsCheck(t, g.Process.Signal(syscall.SIGTERM))
	farewell := opsExpect[*packets.Disconnect](publisher)
	device.acknowledge(lastPacket)
	app.acknowledge(lastFrame)
	for _, d := range []*packets.Disconnect{farewell, opsExpect[*packets.Disconnect](device)} {
		if d.ReasonCode != 0x8B {
			t.Errorf("DISCONNECT has reason code %#x", d.ReasonCode)
		}
	}
	if reason := app.expect("ERROR").headers["message"]; !strings.Contains(reason, "stopping") {
		t.Errorf("ERROR says %q", reason)
	}
	opsExits(t, g.process, 0, `"stopped"`)

	g.start()
	if repeated := opsBacklog(g, "device", "a", 0); repeated != 0 {
		t.Errorf("MQTT got %d messages again", repeated)
	}
	app = opsConnectSTOMP(g, "app").subscribe("a")
	app.expect("RECEIPT")
	if body := app.expect("MESSAGE").body; body != "end" {
		t.Errorf("STOMP got %q again", body)
	}
}

// opsDawdle connects a client that keeps a drain busy for far longer than a test's patience.
func opsDawdle(g *gateway) {
	g.t.Helper()
	const pace = 100 * time.Millisecond
	c := opsConnectMQTT(g, "").subscribe("slow", 1)
	publisher := opsConnectMQTT(g, "")
	for range 2 * patience / pace {
		publisher.publish("slow", "work")
	}
	var working sync.WaitGroup
	g.t.Cleanup(working.Wait)
	working.Go(func() {
		for ticks := time.Tick(pace); g.t.Context().Err() == nil; <-ticks {
			p, _ := c.next()
			delivery, ok := p.(*packets.Publish)
			if !ok {
				return
			}
			c.acknowledge(delivery)
		}
	})
}

func TestSlowClientsCannotHoldTheStopPastDrainTimeout(t *testing.T) {
	t.Parallel()
	const messages, size = 12, 1 << 20 // more than the sockets hold
	g := startGateway(t, "limits: {drain_timeout: 500ms, connect_timeout: 1h}")
	opsDial(g, "stomp") // it never says CONNECT
	opsDial(g, "admin")
	opsConnectMQTT(g, "never reads").subscribe("a", 1)
	publisher := opsConnectMQTT(g, "")
	for n := range messages {
		publisher.publish("a", opsBody(n, size))
	}
	opsDawdle(g)
	g.stop()
	g.start()
	if kept := opsBacklog(g, "never reads", "a", size); kept != messages {
		t.Errorf("%d of %d messages were kept", kept, messages)
	}
}

func TestDrainingGatewayIsAliveButNotReadyUntilASecondSignal(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "limits: {drain_timeout: 1h}")
	opsDawdle(g)
	opsCheck(t, g.Process.Signal(syscall.SIGTERM))
	eventually(t, "/readyz fails", func() bool {
		status, reason := opsGet(g, "/readyz")
		return status == http.StatusServiceUnavailable && strings.Contains(reason, "stopping")
	})
	opsRun(t, opsPontoon("health", "--admin", g.addresses["admin"]), 0, "ok")
	opsRun(t, opsPontoon("health", "--ready", "--admin", g.addresses["admin"]), 1, "503", "stopping")
	opsCheck(t, g.Process.Signal(syscall.SIGTERM))
	opsExits(t, g.process, -1)
}

func TestHangUpSignalDropsNoConnection(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	c := opsConnectMQTT(g, "").subscribe("a", 1)
	opsCheck(t, g.Process.Signal(syscall.SIGHUP))
	g.awaitOutput(t, "SIGHUP")
	opsConnectMQTT(g, "").publish("a", "still here")
	if body := c.take(); body != "still here" {
		t.Errorf("got %q", body)
	}
	g.stop()
}

func TestRecoveringGatewayIsAliveAndCanBeStopped(t *testing.T) {
	t.Parallel()
	host := opsNewHost(t)
	g := startGateway(t, "")
	g.stop()
	// To open a pipe that nobody writes to is like a disk that never answers.
	file := filepath.Join(filepath.Dir(opsBlocks(g)[0]), "..", "meta.inf")
	opsCheck(t, os.Remove(file))
	opsRun(t, exec.Command("mkfifo", file), 0)

	serve := spawn(t, opsWithEnv(host.command(binary, "serve", "--data", g.dataDir), "PONTOON_LIMITS__DRAIN_TIMEOUT=1ms"))
	eventually(t, "/healthz passes", func() bool { return host.command(binary, "health").Run() == nil })
	opsRun(t, host.command(binary, "health", "--ready"), 1, "503", "recovering")
	opsCheck(t, serve.Process.Signal(syscall.SIGTERM))
	opsExits(t, serve, 1, "before its store had opened")
}
