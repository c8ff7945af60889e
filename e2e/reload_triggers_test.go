package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func reloadLimit(count int) string {
	return fmt.Sprintf("queues: [{name: q, max_messages: %d}]\n", count)
}

func TestEachTriggerReloads(t *testing.T) {
	t.Parallel()
	g := startGateway(t, reloadLimit(1))
	admin, c := g.admin(t), mqttWatch(t, g, "a", 1)
	g.reload(reloadLimit(2))
	admin.get("/queues/q").has(t, "max_messages:2")
	g.logged(t, "reloaded", "audit:true", "trigger:SIGHUP")

	g.writeConfig(reloadLimit(3))
	admin.post("/reload", "").has(t, "reloaded:true", "restart_required:[]")
	admin.get("/queues/q").has(t, "max_messages:3")
	g.logged(t, "reloaded", "audit:true", "trigger:api", "token:none")

	g.writeConfig(reloadLimit(4))
	opsRun(t, opsPontoon("reload", "--admin", g.addresses["admin"]), 0, "reloaded")
	admin.get("/queues/q").has(t, "max_messages:4")

	g.writeConfig(reloadLimit(5))
	admin.await("/queues/q", "max_messages:5")
	g.logged(t, "reloaded", "audit:true", "trigger:file")
	mqttConnect(t, g, mqttHello{}).send("a", 1, "still here")
	c.receive("still here")
	g.stop()
}

func TestAnInvalidFileChangesNothing(t *testing.T) {
	t.Parallel()
	g := startGateway(t, reloadLimit(1))
	admin := g.admin(t)
	g.writeConfig(reloadLimit(2) + "topcs: []")
	g.logged(t, "the reload failed", "level:error", "trigger:file")
	for config, problem := range map[string]string{
		"topcs: []":                      "pontoon.yaml:2: topcs: unknown key",
		"topics: [":                      "not valid YAML",
		"auth: {users_file: absent.txt}": "pontoon.yaml:2: auth.users_file: ",
		"admin: {token: t, tls: {cert: absent.pem, key: absent.pem}}": "pontoon.yaml:2: admin.tls.",
	} {
		g.writeConfig(reloadLimit(2) + config)
		if status, reply := admin.try(http.MethodPost, "/reload", ""); status != http.StatusBadRequest || !strings.Contains(reply.text("problems"), problem) {
			t.Errorf("%s gives %d %v", config, status, reply)
		}
		admin.get("/queues/q").has(t, "max_messages:1")
	}
	opsCheck(t, os.WriteFile(g.configFile(), []byte("# to be written\n"), 0o600))
	opsRun(t, opsPontoon("reload", "--admin", g.addresses["admin"]), 1, "has become empty")
	admin.get("/queues/q").has(t, "max_messages:1")
	g.writeConfig(reloadLimit(3))
	admin.await("/queues/q", "max_messages:3")
}

func TestChangesThatNeedARestartAreNamedAndTheRestApply(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	// The flag and the variable of the harness still override store.dir and admin.address.
	g.writeConfig(reloadLimit(2) + `
store: {dir: elsewhere, max_size: 1GiB, cache: 1MiB}
admin: {address: "127.0.0.1:1"}
dead_letter: {queue: morgue, max_messages: 9}
auth: {anonymous: false}
listeners: [{protocol: mqtt, address: "127.0.0.1:0", anonymous: true}]`)
	const keys = "restart_required:[dead_letter.queue store.max_size listeners[stomp]]"
	admin := g.admin(t)
	admin.post("/reload", "").has(t, keys)
	g.logged(t, "need a restart", "level:warn", keys)
	opsRun(t, opsPontoon("reload", "--admin", g.addresses["admin"]), 0, "restart required: store.max_size")
	admin.get("/queues/q").has(t, "max_messages:2")
	admin.get("/queues/DLQ").has(t, "max_messages:9")
	mqttConnect(t, g, mqttHello{})
	removed := stompDial(t, g, "stomp")
	removed.write("CONNECT", "", "accept-version:1.2", "host:h")
	removed.expect("ERROR")
	g.writeConfig(reloadLimit(2))
	admin.post("/reload", "").has(t, "restart_required:[]")
	stompConnect(t, g)
}

// Kubernetes gives each version of a secret a directory, and swaps a link to it.
func TestASecretBehindASwappedLinkIsReloaded(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	publish := func(count string) {
		opsCheck(t, os.Mkdir(filepath.Join(dir, count), 0o700))
		opsCheck(t, os.WriteFile(filepath.Join(dir, count, "limit"), []byte(count), 0o600))
		opsCheck(t, os.Symlink(count, filepath.Join(dir, "next")))
		opsCheck(t, os.Rename(filepath.Join(dir, "next"), filepath.Join(dir, "data")))
	}
	publish("1")
	g := startGateway(t, fmt.Sprintf(`queues: [{name: q, max_messages: "${file:%s/data/limit}"}]`, dir))
	publish("2")
	g.admin(t).await("/queues/q", "max_messages:2")
}

func TestTheLogLevelIsReloaded(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	g.reload("log: {level: warn}\nqueues: [{name: q}]")
	g.admin(t).post("/queues/q/purge", "")
	g.logged(t, "an operator made a change", "audit:true", "level:warn")
	g.stop()
	if strings.Contains(g.output.String(), `"message":"stopping"`) {
		t.Error("the log still has info lines")
	}
}
