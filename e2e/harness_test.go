package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait for something that must happen. It is long, so that a busy machine
// fails no test.
const patience = 30 * time.Second

// binary is the gateway under test. It has the race detector if the tests do.
var binary string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "pontoon-e2e")
	if err != nil {
		panic(err)
	}
	binary = filepath.Join(dir, "pontoon")
	args := []string{"build", "-o", binary}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	status := 1
	if output, err := exec.Command("go", append(args, "../cmd/pontoon")...).CombinedOutput(); err != nil {
		fmt.Printf("cannot build the gateway: %v\n%s", err, output)
	} else {
		status = m.Run()
		clusterStopNATS()
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

// need skips a test for a user who lacks an outside program, and fails it in CI. probe is a command
// that succeeds if the program is there.
func need(t *testing.T, probe ...string) {
	t.Helper()
	if err := exec.Command(probe[0], probe[1:]...).Run(); err == nil {
		return
	} else if os.Getenv("CI") != "" {
		t.Fatalf("%q fails: %v", probe, err)
	}
	t.Skipf("%q fails, so its program is missing", probe)
}

// eventually waits for a condition that nothing announces.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	ticker := time.NewTicker(5 * time.Millisecond)
	defer ticker.Stop()
	for deadline := time.Now().Add(patience); !holds(); <-ticker.C {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// defaultListeners serve a configuration that names none. Every port is one that the system picks.
const defaultListeners = `
listeners:
  - {name: mqtt, protocol: mqtt, address: "127.0.0.1:0"}
  - {name: stomp, protocol: stomp, address: "127.0.0.1:0"}
`

// gateway is a running gateway with a data directory of its own, or all the nodes of a cluster.
type gateway struct {
	*process
	t       *testing.T
	config  string // YAML, which a test may change before a restart
	dataDir string
	// addresses are by listener name, and "admin". They change with each start.
	addresses map[string]string
	cluster   *cluster // nil for a single process
}

// startGateway runs a gateway on a YAML configuration, and returns once it is ready. Under the flag
// -cluster it runs three.
func startGateway(t *testing.T, config string) *gateway {
	t.Helper()
	if skipIfLoneOnly(t); *clusterMode {
		return startInPlaceOfLone(t, config)
	}
	return startLone(t, config)
}

// startLone is startGateway for one process with a data directory, whatever the flags.
func startLone(t *testing.T, config string) *gateway {
	t.Helper()
	g := &gateway{t: t, config: config, dataDir: filepath.Join(t.TempDir(), "data")}
	g.start()
	return g
}

func (g *gateway) configFile() string { return filepath.Join(filepath.Dir(g.dataDir), "pontoon.yaml") }

// writeConfig replaces the configuration file in one step. A running gateway soon notices.
func (g *gateway) writeConfig(config string) {
	g.t.Helper()
	if g.config = config; g.cluster != nil {
		g.cluster.writeFiles(withListeners(config))
	} else {
		replaceFile(g.t, g.configFile(), withListeners(config))
	}
}

func withListeners(config string) string {
	if strings.Contains(config, "listeners:") {
		return config
	}
	return config + defaultListeners
}

func replaceFile(t testing.TB, file, content string) {
	t.Helper()
	if err := os.WriteFile(file+".new", []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(file+".new", file); err != nil {
		t.Fatal(err)
	}
}

// reload gives the gateway another configuration, or the same with other files, and returns once it is in force.
func (g *gateway) reload(config string) {
	g.t.Helper()
	g.writeConfig(config)
	for _, p := range g.Process.all {
		p.hangUp(g.t)
	}
}

// hangUp sends SIGHUP, and waits for the reload, which must succeed.
func (p *process) hangUp(t *testing.T) {
	t.Helper()
	before := len(p.output.String())
	if err := p.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	var outcome string
	eventually(t, "the gateway has reloaded", func() bool {
		for outcome = range strings.Lines(p.output.String()[before:]) {
			if strings.Contains(outcome, `"trigger":"SIGHUP"`) {
				return true
			}
		}
		return false
	})
	if strings.Contains(outcome, `"level":"error"`) {
		t.Fatalf("the reload failed: %s", outcome)
	}
}

// launch starts the process, and does not wait for it.
func (g *gateway) launch() {
	g.t.Helper()
	if g.cluster != nil {
		g.cluster.launch()
		return
	}
	skipIfLoneOnly(g.t)
	g.writeConfig(g.config)
	command := exec.Command(binary, "serve", "--config", g.configFile(), "--data", g.dataDir)
	command.Env = append(os.Environ(), "PONTOON_ADMIN__ADDRESS=127.0.0.1:0")
	g.process = spawn(g.t, command)
}

func (g *gateway) start() {
	g.t.Helper()
	if g.cluster != nil {
		g.cluster.start()
		return
	}
	g.launch()
	g.addresses = g.awaitReady(g.t)
}

// awaitReady returns a gateway's addresses.
func (p *process) awaitReady(t testing.TB) map[string]string {
	t.Helper()
	p.awaitOutput(t, `"message":"ready"`)
	addresses := map[string]string{}
	for line := range strings.Lines(p.output.String()) {
		var fields struct{ Listener, Protocol, Address, Message string }
		if json.Unmarshal([]byte(line), &fields) != nil || fields.Message != "listening" {
			continue
		}
		if fields.Protocol == "admin" {
			fields.Listener = "admin"
		}
		addresses[fields.Listener] = fields.Address
	}
	return addresses
}

// address returns where a listener is. In a cluster it names each node in turn.
func (g *gateway) address(listener string) string {
	if g.cluster != nil {
		return g.cluster.next().addresses[listener]
	}
	return g.addresses[listener]
}

// dial connects to a listener until the test ends, and sends nothing.
func (g *gateway) dial(t *testing.T, listener string) *net.TCPConn {
	t.Helper()
	conn, err := net.DialTimeout("tcp", g.address(listener), patience)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn.(*net.TCPConn)
}

// crash kills the gateway with kill -9, and starts it again on the same data.
func (g *gateway) crash() {
	g.t.Helper()
	g.step()
	g.kill()
	g.start()
}

// stop ends the gateway with SIGTERM, which must succeed.
func (g *gateway) stop() {
	g.t.Helper()
	if err := g.Process.Signal(syscall.SIGTERM); err != nil {
		g.t.Fatal(err)
	}
	if status := g.wait(g.t); status != 0 {
		g.t.Fatalf("the gateway exited with %d", status)
	}
}
