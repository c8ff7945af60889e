package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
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

// transcript collects a process's output.
type transcript struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (o *transcript) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.Write(p)
}

func (o *transcript) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.String()
}

// process is a program that a test has started. It is killed when the test ends.
type process struct {
	*exec.Cmd
	output *transcript // standard output and error
	exited chan struct{}
}

func spawn(t testing.TB, command *exec.Cmd) *process {
	t.Helper()
	p := &process{command, new(transcript), make(chan struct{})}
	p.Stdout, p.Stderr = p.output, p.output
	p.Env = append(p.Environ(), "GORACE=atexit_sleep_ms=0")
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.kill()
		if text := p.output.String(); strings.Contains(text, "DATA RACE") || strings.Contains(text, "\ngoroutine ") {
			t.Errorf("%s raced or panicked", p.Path)
		}
		if t.Failed() {
			t.Logf("output of %q:\n%s", p.Args, p.output)
		}
	})
	return p
}

// kill is kill -9.
func (p *process) kill() {
	_ = p.Process.Kill()
	<-p.exited
}

// wait returns the exit status.
func (p *process) wait(t *testing.T) int {
	t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		t.Fatalf("%q did not exit", p.Args)
	}
	return p.ProcessState.ExitCode()
}

// awaitOutput waits until the process has printed text.
func (p *process) awaitOutput(t testing.TB, text string) {
	t.Helper()
	eventually(t, fmt.Sprintf("%s prints %q", p.Path, text), func() bool {
		select {
		case <-p.exited:
			if !strings.Contains(p.output.String(), text) {
				t.Fatalf("%q exited without printing %q", p.Args, text)
			}
		default:
		}
		return strings.Contains(p.output.String(), text)
	})
}

// defaultListeners serve a configuration that names none. Every port is one that the system picks.
const defaultListeners = `
listeners:
  - {name: mqtt, protocol: mqtt, address: "127.0.0.1:0"}
  - {name: stomp, protocol: stomp, address: "127.0.0.1:0"}
`

// gateway is a running gateway with a data directory of its own.
type gateway struct {
	*process
	t       *testing.T
	config  string // YAML, which a test may change before a restart
	dataDir string
	// addresses are by listener name, and "admin". They change with each start.
	addresses map[string]string
}

// startGateway runs a gateway on a YAML configuration, and returns once it is ready.
func startGateway(t *testing.T, config string) *gateway {
	t.Helper()
	g := &gateway{t: t, config: config, dataDir: filepath.Join(t.TempDir(), "data")}
	g.start()
	return g
}

func (g *gateway) configFile() string { return filepath.Join(filepath.Dir(g.dataDir), "pontoon.yaml") }

// writeConfig replaces the configuration file in one step. A running gateway soon notices.
func (g *gateway) writeConfig(config string) {
	g.t.Helper()
	if g.config = config; !strings.Contains(config, "listeners:") {
		config += defaultListeners
	}
	if err := os.WriteFile(g.configFile()+".new", []byte(config), 0o600); err != nil {
		g.t.Fatal(err)
	}
	if err := os.Rename(g.configFile()+".new", g.configFile()); err != nil {
		g.t.Fatal(err)
	}
}

// reload gives the gateway another configuration, or the same with other files, and returns once it is in force.
func (g *gateway) reload(config string) {
	g.t.Helper()
	g.writeConfig(config)
	before := len(g.output.String())
	if err := g.Process.Signal(syscall.SIGHUP); err != nil {
		g.t.Fatal(err)
	}
	var outcome string
	eventually(g.t, "the gateway has reloaded", func() bool {
		for outcome = range strings.Lines(g.output.String()[before:]) {
			if strings.Contains(outcome, `"trigger":"SIGHUP"`) {
				return true
			}
		}
		return false
	})
	if strings.Contains(outcome, `"level":"error"`) {
		g.t.Fatalf("the reload failed: %s", outcome)
	}
}

// launch starts the process, and does not wait for it.
func (g *gateway) launch() {
	g.t.Helper()
	g.writeConfig(g.config)
	command := exec.Command(binary, "serve", "--config", g.configFile(), "--data", g.dataDir)
	command.Env = append(os.Environ(), "PONTOON_ADMIN__ADDRESS=127.0.0.1:0")
	g.process = spawn(g.t, command)
}

func (g *gateway) start() {
	g.t.Helper()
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

// dial connects to a listener until the test ends, and sends nothing.
func (g *gateway) dial(t *testing.T, listener string) *net.TCPConn {
	t.Helper()
	conn, err := net.DialTimeout("tcp", g.addresses[listener], patience)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return conn.(*net.TCPConn)
}

// crash kills the gateway with kill -9, and starts it again on the same data.
func (g *gateway) crash() {
	g.t.Helper()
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
