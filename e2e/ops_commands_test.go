package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

var opsProtocols = []string{"mqtt", "stomp"}

// opsSub starts `pontoon sub`, and returns once it has subscribed.
func opsSub(g *gateway, protocol string, args ...string) *process {
	g.t.Helper()
	sub := spawn(g.t, opsPontoon(append([]string{"sub", opsURL(g, protocol)}, args...)...))
	sub.awaitOutput(g.t, "subscribed to ")
	return sub
}

// opsPrinted waits for `pontoon sub` to end, and returns what it printed apart from its status line.
func opsPrinted(t *testing.T, sub *process, destination string) string {
	t.Helper()
	return strings.Replace(opsExits(t, sub, 0), "subscribed to "+destination+"\n", "", 1)
}

func TestCommandLine(t *testing.T) {
	t.Parallel()
	bad := opsFile(t, "listeners:\n  - protocol: mqtt\n    addr3ss: x\nlimits: {drain_timeout: 20}\n")
	open := opsFile(t, "listeners: [{protocol: mqtt, address: '0.0.0.0:1883'}]")
	rude := opsRudeServer(t)
	for _, test := range []struct {
		name    string
		args    []string
		status  int
		phrases []string
	}{
		{"version", []string{"version"}, 0, []string{"pontoon ", "(go1."}},
		{"help", nil, 0, []string{"serve", "check", "health"}},
		{"good file", []string{"check", "../configs/pontoon.yaml"}, 0, []string{"pontoon.yaml: ok"}},
		{"bad file", []string{"check", bad}, 1, []string{bad + ":3: listeners[0].addr3ss", "did you mean address", bad + ":4: limits.drain_timeout"}},
		{"missing file", []string{"check", bad + ".gone"}, 1, []string{bad + ".gone"}},
		{"file that needs a flag", []string{"check", open}, 1, []string{"--allow-anonymous"}},
		{"file with its flag", []string{"check", open, "--allow-anonymous"}, 0, []string{"ok"}},
		{"serving a bad file", []string{"serve", "--config", bad}, 1, []string{bad + ":3:"}},
		{"unknown command", []string{"serv"}, 1, []string{"unknown command", "serve"}},
		{"unknown flag", []string{"version", "--loud"}, 1, []string{"--loud", "pontoon version --help"}},
		{"too few arguments", []string{"pub", "mqtt://" + rude}, 1, []string{"usage: pontoon pub URL DEST BODY"}},
		{"bad URL", []string{"pub", rude, "a", "b"}, 1, []string{"the URL must be like"}},
		{"bad QoS", []string{"sub", "mqtt://" + rude, "a", "-q", "3"}, 1, []string{"QoS 3"}},
		{"bad header", []string{"pub", "stomp://" + rude, "a", "b", "-H", "c"}, 1, []string{"name=value"}},
		{"MQTT server hangs up", []string{"pub", "mqtt://" + rude, "a", "b"}, 1, []string{"the connection failed"}},
		{"STOMP server hangs up", []string{"pub", "stomp://" + rude, "a", "b"}, 1, []string{"the connection failed"}},
		{"no store", []string{"store", "verify", "--data", t.TempDir()}, 1, []string{"holds no store"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			opsRun(t, opsPontoon(test.args...), test.status, test.phrases...)
		})
	}
}

func TestPubReachesSubWithAnyBytes(t *testing.T) {
	t.Parallel()
	body := strings.Repeat("\x00\xff\r\n\n:\\é", 30_000)
	for _, from := range opsProtocols {
		for _, to := range opsProtocols {
			t.Run(from+" to "+to, func(t *testing.T) {
				t.Parallel()
				g := startGateway(t, "")
				for _, qos := range []string{"0", "1", "2"} {
					sub := opsSub(g, to, "plant/+", "--qos", qos, "--count", "1")
					pub := opsPontoon("pub", opsURL(g, from), "plant/"+qos, "-", "--qos", qos)
					pub.Stdin = strings.NewReader(body)
					opsRun(t, pub, 0)
					if got := opsPrinted(t, sub, "plant/+"); got != body+"\n" {
						t.Fatalf("at QoS %s, sub printed %d bytes that are not the body", qos, len(got))
					}
				}
				opsRun(t, opsPontoon("pub", opsURL(g, from), "valve", "open", "--retain", "-H", "shift=night=1", "--content-type", "text/plain"), 0)
				opsRun(t, opsPontoon("sub", opsURL(g, to), "valve", "--verbose", "--count", "1"), 0,
					"valve\n", "  shift: night=1\n", "  content-type: text/plain", "\nopen\n")
			})
		}
	}
}

func TestDurableSubLeavesTheRestOnTheServer(t *testing.T) {
	t.Parallel()
	const rounds, each, size = 8, 25, 4000
	for _, test := range []struct{ protocol, qos string }{{"mqtt", "1"}, {"mqtt", "2"}, {"stomp", "1"}} {
		t.Run(test.protocol+" "+test.qos, func(t *testing.T) {
			t.Parallel()
			g := startGateway(t, "")
			args := []string{"sub", opsURL(g, test.protocol), "jobs", "--client-id", "worker", "--qos", test.qos}
			first := opsSub(g, test.protocol, args[2:]...)
			opsCheck(t, first.Process.Signal(os.Interrupt))
			opsExits(t, first, 0)
			publisher := mqttConnect(t, g, mqttHello{})
			for n := range rounds * each {
				publisher.send("jobs", 2, opsBody(n, size))
			}
			for round := range rounds {
				var want strings.Builder
				for n := range each {
					want.WriteString(opsBody(round*each+n, size) + "\n")
				}
				sub := spawn(t, opsPontoon(append(args, "--count", fmt.Sprint(each))...))
				if got := opsPrinted(t, sub, "jobs"); got != want.String() {
					t.Fatalf("run %d printed %q", round, strings.ReplaceAll(got, "x", ""))
				}
			}
		})
	}
}

func TestPubAndSubExitWithTheServersReason(t *testing.T) {
	t.Parallel()
	for _, protocol := range opsProtocols {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			g := startGateway(t, "topics: [{topic: full, max_messages: 1, usedlq: false}]")
			url := opsURL(g, protocol)
			mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, "absent"), "full", 1)
			opsRun(t, opsPontoon("pub", url, "full", "fits"), 0)
			for _, qos := range []string{"1", "2"} {
				opsRun(t, opsPontoon("pub", url, "full", "does not", "--qos", qos), 1, "refused", "max_messages")
			}
			for _, qos := range []string{"0", "1"} {
				opsRun(t, opsPontoon("pub", url, "a/#", "b", "--qos", qos), 1, "the server")
			}
			opsRun(t, opsPontoon("sub", url, "a/#/b"), 1, "the server", "#")
			sub := opsSub(g, protocol, "quiet")
			g.stop()
			opsExits(t, sub, 1, "stopping")
		})
	}
}
