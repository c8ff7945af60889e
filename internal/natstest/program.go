package natstest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
)

// Program returns the path of a nats-server of the version that go.mod names. It is kept in the user's
// cache, where the Go tool leaves it alone while it is up to date.
var Program = sync.OnceValues(func() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		cache = os.TempDir()
	}
	folder := filepath.Join(cache, "pontoon-test")
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(folder, "lock")) // the tests of several packages run at once
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer func() { _ = lock.Unlock() }() // the end of the process would release it too
	path := filepath.Join(folder, "nats-server")
	build := exec.CommandContext(context.Background(), "go", "build", "-buildvcs=false", "-trimpath", "-o", path, "github.com/nats-io/nats-server/v2")
	build.Env = append(build.Environ(), "CGO_ENABLED=0") // as for a release, whose packages may be compiled already
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build nats-server: %w\n%s", err, output)
	}
	return path, nil
})
