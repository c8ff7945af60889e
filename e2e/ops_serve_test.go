package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestServeNeedsNoConfiguration(t *testing.T) {
	t.Parallel()
	host := opsNewHost(t)
	command := host.command(binary, "serve")
	command.Dir = t.TempDir()
	serve := spawn(t, command)
	serve.awaitOutput(t, `"ready"`)
	host.exchange(t, "127.0.0.1")
	opsRun(t, host.command(binary, "health", "--ready"), 0, "ok")
	opsRun(t, host.command(binary, "pub", "mqtt://127.0.0.2", "a", "b"), 1, "cannot reach the server")
	opsCheck(t, serve.Process.Signal(os.Interrupt))
	opsExits(t, serve, 0, `"mqtt","address":"127.0.0.1:1883"`, `"stomp","address":"127.0.0.1:61613"`, `"admin","address":"127.0.0.1:8161"`)
	opsRun(t, opsPontoon("store", "verify", "--data", filepath.Join(command.Dir, "data")), 0, "ok")
}

func TestStartUpFailureIsOneClearLine(t *testing.T) {
	t.Parallel()
	first := startGateway(t, "")
	taken := first.addresses["mqtt"]
	underFile := filepath.Join(opsFile(t, ""), "data")
	for _, test := range []struct {
		name, config, dataDir string
		phrases               []string
	}{
		{"port in use", "listeners: [{name: devices, protocol: mqtt, address: '" + taken + "'}]", filepath.Join(t.TempDir(), "data"),
			[]string{`"devices"`, taken, "address already in use"}},
		{"directory in use", "", first.dataDir, []string{first.dataDir, "in use by another gateway"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			opsRefusesToStart(&gateway{t: t, config: test.config, dataDir: test.dataDir}, test.phrases...)
		})
	}
	for name, test := range map[string]struct{ admin, phrase string }{
		"admin port in use":    {taken, "the admin port cannot listen on " + taken},
		"unwritable directory": {"127.0.0.1:0", "cannot write to the data directory " + underFile},
	} {
		t.Run(name, func(t *testing.T) {
			command := opsPontoon("serve", "--config", opsFile(t, defaultListeners), "--data", underFile)
			if output := opsRun(t, opsWithEnv(command, "PONTOON_ADMIN__ADDRESS="+test.admin), 1, test.phrase); strings.Count(output, "\n") != 1 {
				t.Error("the output is not one line")
			}
		})
	}
	// None of that has harmed the first.
	mqttResume(t, first, "after").subscribe("a", 1)
	first.stop()
}

func TestAnonymousClientsNeedLoopbackOrPermission(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, config, flags, env string
		admitsAt                 string // empty if it must not start
	}{
		{name: "off loopback", flags: "--bind 0.0.0.0"},
		{name: "forbidden on loopback", config: "auth: {anonymous: false}"},
		{name: "a listener forbids what the flag allows", config: "listeners: [{protocol: mqtt, anonymous: false}]", flags: "--allow-anonymous"},
		{name: "another loopback address", flags: "--bind 127.0.0.3", admitsAt: "127.0.0.3"},
		{name: "allowed by the flag", config: "auth: {anonymous: false}", flags: "--bind 0.0.0.0 --allow-anonymous", admitsAt: "127.0.0.2"},
		{name: "allowed by the file", config: "auth: {anonymous: true}", flags: "--bind 0.0.0.0", admitsAt: "127.0.0.2"},
		{name: "allowed by the environment", env: "PONTOON_AUTH__ANONYMOUS=yes", flags: "--bind 0.0.0.0", admitsAt: "127.0.0.2"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			host := opsNewHost(t)
			args := append([]string{binary, "serve", "--config", opsFile(t, test.config), "--data", t.TempDir()}, strings.Fields(test.flags)...)
			serve := spawn(t, opsWithEnv(host.command(args...), strings.Fields(test.env)...))
			if test.admitsAt == "" {
				opsExits(t, serve, 1, "nobody could use this listener", "anonymous")
				return
			}
			serve.awaitOutput(t, `"ready"`)
			host.exchange(t, test.admitsAt)
		})
	}
}

func TestFlagsBeatTheEnvironmentWhichBeatsTheFile(t *testing.T) {
	t.Parallel()
	for _, winner := range []string{"file", "environment", "flag"} {
		t.Run(winner, func(t *testing.T) {
			t.Parallel()
			command := opsPontoon("serve", "--config", opsFile(t, "store: {dir: file}"+defaultListeners))
			command.Dir = t.TempDir()
			opsWithEnv(command, "PONTOON_ADMIN__ADDRESS=127.0.0.1:0", "PONTOON_PORT=set by Kubernetes")
			if winner != "file" {
				opsWithEnv(command, "PONTOON_STORE__DIR=environment")
			}
			if winner == "flag" {
				command.Args = append(command.Args, "--data", "flag")
			}
			spawn(t, command).awaitOutput(t, `"ready"`)
			if made, err := os.ReadDir(command.Dir); err != nil || len(made) != 1 || made[0].Name() != winner {
				t.Errorf("the gateway made %v, %v", made, err)
			}
		})
	}
	opsRun(t, opsWithEnv(opsPontoon("check", opsFile(t, "")), "PONTOON_STORE__DIRR=x"), 1, "PONTOON_STORE__DIRR", "did you mean")
}

func TestLogLevelAndFormat(t *testing.T) {
	t.Parallel()
	t.Run("JSON off a terminal, with no bodies", func(t *testing.T) {
		t.Parallel()
		g := startGateway(t, "log: {level: debug}")
		mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, "reader"), "a", 1)
		mqttConnect(t, g, mqttHello{}).send("a", 1, "a private body")
		g.stop()
		for line := range strings.Lines(opsExits(t, g.process, 0, `"level":"debug"`)) {
			var fields struct{ Level, Time, Message string }
			if json.Unmarshal([]byte(line), &fields) != nil || fields.Level == "" || fields.Time == "" || fields.Message == "" || strings.Contains(line, "private") {
				t.Errorf("bad line: %s", line)
			}
		}
	})
	t.Run("text", func(t *testing.T) {
		t.Parallel()
		g := &gateway{t: t, config: "log: {format: text}", dataDir: filepath.Join(t.TempDir(), "data")}
		g.launch()
		g.awaitOutput(t, "INF ready")
		g.stop()
		if output := opsExits(t, g.process, 0, "INF listening address=127.0.0.1:"); strings.ContainsAny(output, "{\x1b") || strings.Contains(output, "DBG") {
			t.Error("the log has JSON, colours or debug lines")
		}
	})
	t.Run("warnings only", func(t *testing.T) {
		t.Parallel()
		g := &gateway{t: t, config: "log: {level: warn}", dataDir: filepath.Join(t.TempDir(), "data")}
		g.launch()
		eventually(t, "the gateway has taken its directory", func() bool {
			_, err := os.Stat(g.dataDir)
			return err == nil
		})
		opsCheck(t, g.Process.Signal(syscall.SIGHUP))
		g.awaitOutput(t, `"level":"warn","audit":true`)
		g.stop()
		if strings.Contains(g.output.String(), `"level":"info"`) {
			t.Error("the log has info lines")
		}
	})
}

func TestHealthRoutesAndCommand(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	opsAnswers(g, "/healthz", http.StatusOK)
	opsAnswers(g, "/readyz", http.StatusOK)
	opsAnswers(g, "/nothing", http.StatusNotFound)
	admin := g.addresses["admin"]
	opsRun(t, opsPontoon("health", "--admin", admin), 0, "ok")
	opsRun(t, opsPontoon("health", "--ready", "--admin", "http://"+admin+"/"), 0, "ok")
	opsRun(t, opsPontoon("health", "--config", opsFile(t, "admin: {address: '"+admin+"'}")), 0, "ok")
	opsRun(t, opsPontoon("health", "--config", opsFile(t, "admin: {address: '"+admin+"'}\noops: 1")), 0, "ok")
	opsRun(t, opsWithEnv(opsPontoon("health", "--config", opsFile(t, "topics: [")), "PONTOON_ADMIN__ADDRESS="+admin), 0, "ok")
	opsRun(t, opsPontoon("health", "--config", opsFile(t, "admin: {address: '"+opsRudeServer(t)+"'}\noops: 1")), 1, "no gateway answers", "oops")
	opsRun(t, opsPontoon("health", "--admin", admin+"/elsewhere"), 1, "404")
	opsRun(t, opsPontoon("health", "--admin", opsRudeServer(t)), 1, "no gateway answers")
}

// opsRudeServer returns the address of a server that closes every connection at once.
func opsRudeServer(t *testing.T) string {
	t.Helper()
	listener := linkListen(t)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	return listener.Addr().String()
}
