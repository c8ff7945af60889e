package e2e

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func opsCheck(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func opsPontoon(args ...string) *exec.Cmd { return exec.Command(binary, args...) }

func opsWithEnv(command *exec.Cmd, variables ...string) *exec.Cmd {
	command.Env = append(command.Environ(), variables...)
	return command
}

// opsRun runs a command that must exit with a status and print some phrases, and returns its output.
func opsRun(t *testing.T, command *exec.Cmd, status int, phrases ...string) string {
	t.Helper()
	return opsExits(t, spawn(t, command), status, phrases...)
}

func opsExits(t *testing.T, p *process, status int, phrases ...string) string {
	t.Helper()
	if got := p.wait(t); got != status {
		t.Fatalf("%q exited with %d, not %d", p.Args, got, status)
	}
	for _, phrase := range phrases {
		if !strings.Contains(p.output.String(), phrase) {
			t.Fatalf("%q did not print %q", p.Args, phrase)
		}
	}
	return p.output.String()
}

// opsRefusesToStart launches a gateway that must exit with 1 and a single line.
func opsRefusesToStart(g *gateway, phrases ...string) {
	g.t.Helper()
	g.launch()
	if output := opsExits(g.t, g.process, 1, phrases...); strings.Count(output, "\n") != 1 {
		g.t.Fatalf("the output is not one line:\n%s", output)
	}
}

func opsFile(t *testing.T, content string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "pontoon.yaml")
	opsCheck(t, os.WriteFile(file, []byte(content), 0o644))
	return file
}

func opsURL(g *gateway, protocol string) string { return protocol + "://" + g.address(protocol) }

// opsGet returns the status and body of an admin route.
func opsGet(g *gateway, route string) (int, string) {
	g.t.Helper()
	response, err := (&http.Client{Timeout: patience}).Get("http://" + g.address("admin") + route)
	opsCheck(g.t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	opsCheck(g.t, err)
	return response.StatusCode, string(body)
}

func opsAnswers(g *gateway, route string, status int) {
	g.t.Helper()
	if got, body := opsGet(g, route); got != status {
		g.t.Fatalf("%s answers %d %q, not %d", route, got, body, status)
	}
}

// opsHost is a network namespace with only loopback, where fixed ports are free and 0.0.0.0 exposes
// nothing. The process keeps it alive.
type opsHost struct{ keeper *process }

func opsNewHost(t *testing.T) opsHost {
	t.Helper()
	need(t, "unshare", "--net", "ip", "link", "set", "lo", "up")
	keeper := spawn(t, exec.Command("unshare", "--net", "sh", "-c", "ip link set lo up && echo isolated && exec sleep 1200"))
	keeper.awaitOutput(t, "isolated")
	return opsHost{keeper}
}

func (h opsHost) command(args ...string) *exec.Cmd {
	return exec.Command("nsenter", append([]string{"--net", "--target", strconv.Itoa(h.keeper.Process.Pid)}, args...)...)
}

// exchange passes a message from MQTT to STOMP on the default ports of an address.
func (h opsHost) exchange(t *testing.T, address string) {
	t.Helper()
	sub := spawn(t, h.command(binary, "sub", "stomp://"+address, "/topic/plant/#", "--count", "1"))
	sub.awaitOutput(t, "subscribed")
	opsRun(t, h.command(binary, "pub", "mqtt://"+address, "plant/1/temp", "21 degrees"), 0)
	opsExits(t, sub, 0, "\n21 degrees\n")
}
