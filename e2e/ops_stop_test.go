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
)

func TestStopTellsClientsAndRepeatsNothingAcknowledged(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	device, app, publisher := mqttResume(t, g, "device"), opsApp(g, "a"), mqttConnect(t, g, mqttHello{})
	device.subscribe("a", 1)
	for n := range 20 {
		publisher.send("a", 1, opsBody(n, 0))
	}
	for n := range 19 {
		device.receive(opsBody(n, 0))
		app.write("ACK", "", "id:"+app.expect("MESSAGE").get("ack"))
	}
	lastPacket, lastFrame := device.delivery(), app.expect("MESSAGE")

	// The idle publisher's DISCONNECT shows that the drain has begun. It waits for the other two.
	opsCheck(t, g.Process.Signal(syscall.SIGTERM))
	publisher.dismissed(0x8B, "stopping")
	device.settle(lastPacket)
	app.write("ACK", "", "id:"+lastFrame.get("ack"))
	device.dismissed(0x8B, "stopping")
	app.refused("stopping")
	opsExits(t, g.process, 0, `"stopped"`)

	g.start()
	if repeated := opsBacklog(g, "device", "a", 0); repeated != 0 {
		t.Errorf("MQTT got %d messages again", repeated)
	}
	opsApp(g, "a").message("end")
}

// opsDawdle connects a client that keeps a drain busy for far longer than a test's patience.
func opsDawdle(g *gateway) {
	g.t.Helper()
	const pace = 100 * time.Millisecond
	c := mqttWatch(g.t, g, "slow", 1)
	publisher := mqttConnect(g.t, g, mqttHello{})
	for range 2 * patience / pace {
		publisher.send("slow", 1, "work")
	}
	var working sync.WaitGroup
	g.t.Cleanup(working.Wait)
	working.Go(func() {
		for ticks := time.Tick(pace); g.t.Context().Err() == nil; <-ticks {
			p, err := c.read()
			if err != nil || p.kind != mqttPUBLISH {
				return
			}
			c.tryAck(mqttPUBACK, p.id)
		}
	})
}

func TestSlowClientsCannotHoldTheStopPastDrainTimeout(t *testing.T) {
	t.Parallel()
	const messages, size = 12, 1 << 20 // more than the sockets hold
	g := startGateway(t, "limits: {drain_timeout: 500ms, connect_timeout: 1h}")
	g.dial(t, "stomp") // it never says CONNECT
	g.dial(t, "admin")
	mqttResume(t, g, "never reads").subscribe("a", 1)
	publisher := mqttConnect(t, g, mqttHello{})
	for n := range messages {
		publisher.send("a", 1, opsBody(n, size))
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
	c := mqttWatch(t, g, "a", 1)
	opsCheck(t, g.Process.Signal(syscall.SIGHUP))
	g.awaitOutput(t, "SIGHUP")
	mqttConnect(t, g, mqttHello{}).send("a", 1, "still here")
	c.receive("still here")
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
