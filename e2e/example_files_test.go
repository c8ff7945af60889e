package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// examplesThatNeedMore are the files of configs that cannot start alone, with the tests that serve them.
var examplesThatNeedMore = map[string]func(*testing.T){
	"meters.yaml":  TestTheMetersExample,
	"cluster.yaml": TestTheClusterExample,
}

// serveExample runs a file of configs as it is, on a host of its own where no link has a peer.
func serveExample(t *testing.T, name string) (host opsHost, dataDir string) {
	t.Helper()
	host, dataDir = opsNewHost(t), filepath.Join(t.TempDir(), "data")
	spawn(t, host.command(binary, "serve", "--config", "../configs/"+name, "--data", dataDir)).awaitReady(t)
	return host, dataDir
}

// passes sends a message from an MQTT topic to a subscriber's destination.
func (h opsHost) passes(t *testing.T, topic, url, destination, qos string) {
	t.Helper()
	sub := spawn(t, h.command(binary, "sub", url, destination, "--count", "1", "--qos", qos))
	sub.awaitOutput(t, "subscribed")
	opsRun(t, h.command(binary, "pub", "mqtt://127.0.0.1", topic, "21 degrees", "--qos", qos), 0)
	opsExits(t, sub, 0, "\n21 degrees\n")
}

// What is special about each of the others is in the tests of links, of the two extremes and of workers.
func TestEveryExampleFileIsServed(t *testing.T) {
	t.Parallel()
	special := map[string]func(t *testing.T, host opsHost, dataDir string){
		"pontoon.yaml": func(t *testing.T, host opsHost, _ string) { host.exchange(t, "127.0.0.1") },
		"plant.yaml": func(t *testing.T, host opsHost, _ string) {
			host.passes(t, "plant/1/alarms", "stomp://127.0.0.1", "/topic/plant.*.alarms", "1")
			opsRun(t, host.command(binary, "explain", "plant/1/alarms"), 0, " 1000000 ", "critical")
		},
		"in-memory.yaml": func(t *testing.T, host opsHost, dataDir string) {
			opsRun(t, host.command(binary, "pub", "stomp://127.0.0.1", "a", "persistent"), 1, "refused")
			if _, err := os.Stat(dataDir); err == nil {
				t.Error("it has made a data directory")
			}
		},
	}
	files, err := filepath.Glob("../configs/*.y*ml")
	if err != nil || len(files) == 0 {
		t.Fatalf("no example files: %v", err)
	}
	for _, file := range files {
		if name := filepath.Base(file); examplesThatNeedMore[name] == nil {
			t.Run(name, func(t *testing.T) {
				host, dataDir := serveExample(t, name)
				host.passes(t, "plant/1/temp", "mqtt://127.0.0.1", "plant/#", "0")
				if check := special[name]; check != nil {
					check(t, host, dataDir)
				}
			})
		}
	}
}

func TestTheClusterExample(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../configs/cluster.yaml")
	opsCheck(t, err)
	servers := clusterShareNATS(t, "plant")
	node := spawn(t, opsWithEnv(opsPontoon("serve", "--config", opsFile(t, string(text)+defaultListeners)),
		"PONTOON_ADMIN__ADDRESS=127.0.0.1:0", "PONTOON_STORE__NATS__URLS="+strings.Join(servers.URLs(), ","), "PONTOON_STORE__MAX_SIZE=384MiB"))
	g := &gateway{t: t, process: node, addresses: node.awaitReady(t)}
	eventually(t, "all members are up", func() bool {
		return strings.Count(strings.Join(column(g.admin(t).get("/cluster").children("members"), "state"), " "), "up") == 6
	})
	sub := opsSub(g, "stomp", "$share/workers/telemetry/#", "--count", "1")
	opsRun(t, opsPontoon("pub", opsURL(g, "mqtt"), "telemetry/1", "21 degrees"), 0)
	opsExits(t, sub, 0, "\n21 degrees\n")
	g.stop()
}
