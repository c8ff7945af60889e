//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// opsBuildah keeps its images in a directory of its own, and runs on a host with no network.
type opsBuildah struct {
	t    *testing.T
	host opsHost
	dir  string
}

// command runs buildah as the first process of a namespace, so that killing it ends all it started.
func (b opsBuildah) command(args ...string) *exec.Cmd {
	return opsWithEnv(b.host.command(slices.Concat([]string{"unshare", "--pid", "--kill-child", "--mount-proc",
		"buildah", "--storage-driver", "vfs", "--root", b.dir + "/root", "--runroot", b.dir + "/run"}, args)...),
		"BUILDAH_ISOLATION=chroot", "BUILDAH_FORMAT=docker", "TMPDIR="+b.dir)
}

// opsOutput has no time limit but the test's, since a build with a cold cache is slow.
func opsOutput(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	var problems strings.Builder
	command.Stderr = &problems
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%q: %v\n%s%s", command.Args, err, output, &problems)
	}
	return strings.TrimSpace(string(output))
}

func (b opsBuildah) output(args ...string) string {
	b.t.Helper()
	return opsOutput(b.t, b.command(args...))
}

// build builds the real Dockerfile. Its builder image holds only CA roots: this machine's Go, shell
// and caches are mounted into it.
func (b opsBuildah) build() {
	opsOutput(b.t, exec.Command("go", "mod", "download"))
	paths := strings.Split(opsOutput(b.t, exec.Command("go", "env", "GOROOT", "GOMODCACHE", "GOCACHE")), "\n")
	builder := b.output("from", "scratch")
	b.output("copy", builder, opsRoots, opsRoots)
	b.output("config", "--env", "PATH=/go/root/bin:/usr/bin:/bin", "--env", "GOMODCACHE=/go/modules", "--env", "GOCACHE=/go/cache",
		"--env", "GOPROXY=off", "--env", "GOTMPDIR=/go", builder)
	b.output("commit", builder, "localhost/builder")
	args := []string{"build", "--pull-never", "--build-arg", "BUILDER=localhost/builder", "--tag", "localhost/pontoon",
		"-v", paths[0] + ":/go/root:ro", "-v", paths[1] + ":/go/modules", "-v", paths[2] + ":/go/cache"}
	for _, dir := range []string{"/usr", "/bin", "/lib", "/lib64"} {
		if _, err := os.Stat(dir); err == nil {
			args = append(args, "-v", dir+":"+dir+":ro")
		}
	}
	b.output(append(args, "..")...)
}

const opsRoots = "/etc/ssl/certs/ca-certificates.crt"

func TestImage(t *testing.T) {
	t.Parallel()
	need(t, "buildah", "--version")
	need(t, "test", "-s", opsRoots)
	b := opsBuildah{t, opsNewHost(t), t.TempDir()}
	opsAwaitStaticBuild(t)
	b.build()

	var image struct {
		Docker struct {
			Config struct {
				User                  string
				Entrypoint, Cmd       []string
				Volumes, ExposedPorts map[string]struct{}
				Healthcheck           struct{ Test []string }
			}
		}
	}
	opsCheck(t, json.Unmarshal([]byte(b.output("inspect", "--type", "image", "localhost/pontoon")), &image))
	config := image.Docker.Config
	if got, want := fmt.Sprint(config.User, config.Volumes, config.ExposedPorts), "65532:65532map[/data:{}] map[1883/tcp:{} 61613/tcp:{} 8161/tcp:{}]"; got != want {
		t.Errorf("the user, volumes and ports are %s", got)
	}
	if len(config.Healthcheck.Test) < 2 || config.Healthcheck.Test[0] != "CMD" {
		t.Fatalf("the health check is %q, and the image has no shell", config.Healthcheck.Test)
	}
	container := b.output("from", "--pull-never", "localhost/pontoon")
	root := b.output("mount", container)
	opsOwnedByImageUser(t, filepath.Join(root, "data"))
	if info, err := os.Stat(filepath.Join(root, opsRoots)); err != nil || info.Size() == 0 {
		t.Errorf("the image has no CA roots: %v", err)
	}

	// run is `docker run`, and health is the check that Docker makes.
	run := func(options []string, args ...string) *exec.Cmd {
		return b.command(slices.Concat([]string{"run"}, options, []string{container, "--"}, config.Entrypoint, args)...)
	}
	health := func(options ...string) *exec.Cmd {
		return b.command(slices.Concat([]string{"run"}, options, []string{container, "--"}, config.Healthcheck.Test[1:])...)
	}
	opsRun(t, health(), 1, "no gateway answers")
	_, advice, _ := strings.Cut(opsRun(t, run(nil, config.Cmd...), 1, imageRunLine+"\n"), ":/data pontoon ")
	advice, _, _ = strings.Cut(advice, "\n")

	serve := spawn(t, run(nil, strings.Fields(advice)...))
	serve.awaitOutput(t, `"ready"`)
	b.host.exchange(t, "127.0.0.2") // which a listener on 127.0.0.1 would not answer
	opsRun(t, health(), 0, "ok")
	stores, err := filepath.Glob(filepath.Join(b.dir, "root", "*", "*", "userdata", "buildah-volumes", "*", "jetstream"))
	if len(stores) != 1 {
		t.Fatalf("the volume holds the stores %q, %v", stores, err)
	}
	opsOwnedByImageUser(t, stores[0])

	// The first still has the default ports, so only the file's can work.
	container = b.output("from", "--pull-never", "localhost/pontoon")
	mount := []string{"-v", opsFile(t, "listeners: [{protocol: mqtt, address: ':2883'}]\nadmin: {address: ':9161'}") + ":/etc/pontoon/pontoon.yaml:ro"}
	opsRun(t, health(mount...), 1, "9161")
	spawn(t, run(mount, "--allow-anonymous")).awaitOutput(t, `"ready"`)
	opsRun(t, health(mount...), 0, "ok")
	opsRun(t, b.host.command(binary, "pub", "mqtt://127.0.0.1:2883", "a", "b"), 0)
}

func opsOwnedByImageUser(t *testing.T, path string) {
	t.Helper()
	info, err := os.Stat(path)
	opsCheck(t, err)
	if owner := info.Sys().(*syscall.Stat_t).Uid; owner != 65532 {
		t.Errorf("%s belongs to user %d", path, owner)
	}
}
