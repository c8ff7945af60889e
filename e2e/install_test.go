//go:build unix

package e2e

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
)

// These lines of the README are run here.
const (
	installLine = "go install ./cmd/pontoon"
	distLine    = "make dist"
)

// staticBuild is the flavour of `make build`. Its packages are compiled once, wherever a test has put the source.
var staticBuild = []string{"CGO_ENABLED=0", "GOFLAGS=-trimpath"}

var compileStatic = sync.OnceValues(func() ([]byte, error) {
	return opsWithEnv(exec.Command("go", "list", "-export", "../cmd/pontoon"), staticBuild...).CombinedOutput()
})

// opsAwaitStaticBuild keeps tests from compiling the same packages side by side.
func opsAwaitStaticBuild(t *testing.T) {
	t.Helper()
	if output, err := compileStatic(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// inShell returns a command line that is typed in a directory, by someone who has no git settings.
func inShell(dir, line string, variables ...string) *exec.Cmd {
	command := exec.Command("sh", "-ec", line)
	command.Dir = dir
	return opsWithEnv(opsWithEnv(opsWithEnv(command, "GIT_CONFIG_GLOBAL=/dev/null", "MAKEFLAGS=", "VERSION="), staticBuild...), variables...)
}

// publishSource commits the working tree to a repository of its own, and returns that one's URL.
func publishSource(t *testing.T) string {
	t.Helper()
	need(t, "git", "-C", "..", "rev-parse", "HEAD")
	opsAwaitStaticBuild(t)
	origin := t.TempDir()
	opsOutput(t, inShell("..", `git init -q --bare -b main "$ORIGIN"
		export GIT_DIR="$ORIGIN" GIT_WORK_TREE=.
		git add -A
		git -c user.name=test -c user.email=test@localhost commit -q -m Source`, "ORIGIN="+origin))
	return "file://" + origin
}

func cloneSource(t *testing.T, url string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	opsOutput(t, inShell(dir, `git clone -q "$URL" .`, "URL="+url))
	return dir
}

// doesTheMainJob has a durable STOMP subscriber get an MQTT publish across kill -9. The words of serve start the gateway.
func doesTheMainJob(t *testing.T, dir string, serve ...string) {
	t.Helper()
	run := func(args ...string) *process {
		command := opsWithEnv(exec.Command(serve[0], args...), "PONTOON_ADMIN__ADDRESS=127.0.0.1:0")
		command.Dir = dir
		return spawn(t, command)
	}
	gateway := run(serve[1:]...)
	at := gateway.awaitReady(t)
	sub := run("sub", "stomp://"+at["stomp"], "/topic/plant/#", "--client-id", "erp")
	sub.awaitOutput(t, "subscribed")
	opsCheck(t, sub.Process.Signal(os.Interrupt))
	opsExits(t, sub, 0)
	opsExits(t, run("pub", "mqtt://"+at["mqtt"], "plant/1/temp", "21 degrees"), 0)
	gateway.kill()
	at = run(serve[1:]...).awaitReady(t)
	opsExits(t, run("sub", "stomp://"+at["stomp"], "/topic/plant/#", "--client-id", "erp", "--count", "1"), 0, "21 degrees\n")
}

func TestGoInstallFromACloneDoesTheMainJob(t *testing.T) {
	t.Parallel()
	clone, bin := cloneSource(t, publishSource(t)), t.TempDir()
	commit := opsOutput(t, inShell(clone, "git tag v1.2.3 && git rev-parse --short=12 HEAD"))
	opsOutput(t, inShell(clone, installLine, "GOBIN="+bin))
	opsCheck(t, os.RemoveAll(clone))
	program := filepath.Join(bin, "pontoon")
	opsRun(t, exec.Command(program, "version"), 0, "pontoon 1.2.3 (", "commit "+commit+")")
	doesTheMainJob(t, t.TempDir(), program, "serve", "--config", opsFile(t, defaultListeners))
}

func TestAReleaseIsReproducibleAndDoesTheMainJob(t *testing.T) {
	t.Parallel()
	need(t, "make", "--version")
	need(t, "sha256sum", "--version")
	url, platform := publishSource(t), runtime.GOOS+"/"+runtime.GOARCH
	var clone string
	sums := map[string]bool{}
	for _, zone := range []string{"UTC", "Asia/Tokyo"} {
		clone = cloneSource(t, url)
		opsOutput(t, inShell(clone, distLine, "PLATFORMS="+platform, "VERSION=4.5.6", "TZ="+zone))
		sums[opsOutput(t, inShell(clone, "cd dist && sha256sum -c SHA256SUMS && cat SHA256SUMS"))] = true
	}
	mqttEqual(t, "the number of different builds", len(sums), 1)

	name, elsewhere := "pontoon-4.5.6-"+strings.ReplaceAll(platform, "/", "-"), t.TempDir()
	opsOutput(t, exec.Command("tar", "-xzf", filepath.Join(clone, "dist", name+".tar.gz"), "-C", elsewhere))
	opsCheck(t, os.RemoveAll(clone))
	dir := filepath.Join(elsewhere, name)
	program := filepath.Join(dir, "pontoon")
	if version := opsRun(t, exec.Command(program, "--version"), 0, "pontoon 4.5.6 (", platform); strings.Contains(version, "dirty") {
		t.Errorf("the build has changed its source: %s", version)
	}
	if executable, err := elf.Open(program); err == nil {
		mqttEqual(t, "whether it needs a dynamic linker", executable.Section(".interp") != nil, false)
		opsCheck(t, executable.Close())
	}
	opsOutput(t, inShell(dir, `./pontoon schema | cmp - configs/pontoon.schema.json
		./pontoon check configs/pontoon.yaml
		grep -q 'nats-server/v2 .*LICENSE' THIRD-PARTY-NOTICES.txt
		grep -q "Go's runtime" THIRD-PARTY-NOTICES.txt
		ls LICENSE deploy/pontoon.service deploy/compose-lone.yaml`))
	for _, link := range regexp.MustCompile(`\]\(([\w./-]+)[#)]`).FindAllStringSubmatch(opsOutput(t, inShell(dir, "cat README.md")), -1) {
		if _, err := os.Stat(filepath.Join(dir, link[1])); err != nil {
			t.Errorf("the README links to what the release lacks: %v", err)
		}
	}
	doesTheMainJob(t, dir, program, "serve", "--config", opsFile(t, defaultListeners))
}

func TestTheCommandsOfTheSystemdUnitWork(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile("../deploy/pontoon.service")
	opsCheck(t, err)
	// Under DynamicUser, the state directory is a link.
	root := t.TempDir()
	opsOutput(t, inShell(root, "mkdir etc private && ln -s private state"))
	moved := strings.NewReplacer("/usr/local/bin/pontoon", binary, "/etc/pontoon", root+"/etc", "/var/lib/pontoon", root+"/state")
	unit := map[string][]string{}
	for line := range strings.Lines(moved.Replace(string(text))) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		unit[key] = append(unit[key], value)
	}
	wantList(t, "StateDirectory", unit["StateDirectory"], "pontoon")
	config, dir, start := root+"/etc/pontoon.yaml", unit["WorkingDirectory"][0], strings.Fields(unit["ExecStart"][0])
	replaceFile(t, config, defaultListeners)
	t.Run("start", func(t *testing.T) { doesTheMainJob(t, dir, start...) })
	opsOutput(t, inShell(root, "ls private/jetstream"))

	gateway := spawn(t, opsWithEnv(exec.Command(start[0], start[1:]...), "PONTOON_ADMIN__ADDRESS=127.0.0.1:0"))
	gateway.awaitReady(t)
	reload := func() *exec.Cmd {
		return inShell(dir, strings.ReplaceAll(strings.Join(unit["ExecReload"], "\n"), "/bin/kill", "kill"), fmt.Sprint("MAINPID=", gateway.Process.Pid))
	}
	opsRun(t, reload(), 0)
	gateway.awaitOutput(t, `"trigger":"SIGHUP"`)
	replaceFile(t, config, "lisenters: []")
	opsRun(t, reload(), 1, "did you mean listeners")
}
