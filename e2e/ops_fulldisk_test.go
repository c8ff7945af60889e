package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// opsSmallDisk returns the path of an empty tmpfs. It is mounted in a namespace of its own and reached
// through the process that keeps that alive, so it cannot outlast the test.
func opsSmallDisk(t *testing.T, sizeBytes int) string {
	t.Helper()
	dir := t.TempDir()
	need(t, "unshare", "--mount", "mount", "-t", "tmpfs", "tmpfs", dir)
	script := fmt.Sprintf(`mount -t tmpfs -o size=%d tmpfs "$0" && echo mounted && exec sleep 1200`, sizeBytes)
	keeper := spawn(t, exec.Command("unshare", "--mount", "sh", "-c", script, dir))
	keeper.awaitOutput(t, "mounted\n")
	return fmt.Sprintf("/proc/%d/root%s", keeper.Process.Pid, dir)
}

// opsFillDisk takes all but some bytes of a disk with one file, and returns how to free them.
func opsFillDisk(t *testing.T, disk string, sizeBytes, spareBytes int) (free func()) {
	t.Helper()
	file := filepath.Join(disk, "filler")
	if err := os.WriteFile(file, make([]byte, sizeBytes+1), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk did not fill: %v", err)
	}
	info, err := os.Stat(file)
	opsCheck(t, err)
	opsCheck(t, os.Truncate(file, info.Size()-int64(spareBytes)))
	return func() { opsCheck(t, os.Remove(file)) }
}

// opsOffer publishes to "a" on a new connection, and reports whether the gateway acknowledged it.
func opsOffer(t *testing.T, g *gateway, body string) bool {
	t.Helper()
	c := mqttDial(t, g, mqtt5)
	defer func() { _ = c.conn.Close() }()
	for _, request := range []string{mqttHello{version: mqtt5}.encode(), mqttMessage{topic: "a", qos: 1, id: 1, body: body}.encode(mqtt5)} {
		_ = c.tryWrite(request) // the read fails too
		p, err := c.read()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			t.Fatal("the gateway neither answered nor ended the connection")
		} else if err != nil || p.code != 0 || p.kind == mqttDISCONNECT {
			return false
		}
	}
	return true
}

func TestFullDiskLosesNothingAndRecoversByItself(t *testing.T) {
	t.Parallel()
	const diskBytes, size, before = 32 << 20, 20_000, 5
	for _, test := range []struct {
		name       string
		spareBytes int
		crash      bool
	}{
		{"at once", 0, false},
		{"after some more messages", 10 * size, false},
		{"and a kill before there is space", 10 * size, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			disk := opsSmallDisk(t, diskBytes)
			g := &gateway{t: t, dataDir: filepath.Join(disk, "data")}
			g.start()
			opsFill(g, before, size)
			free := opsFillDisk(t, disk, diskBytes, test.spareBytes)
			acknowledged := before
			for opsOffer(t, g, opsBody(acknowledged, size)) {
				if acknowledged++; (acknowledged-before)*size > test.spareBytes {
					t.Fatal("the gateway acknowledged more than the disk had room for")
				}
			}
			// It may be ready between failures, so each look follows a message that cannot fit.
			eventually(t, "/readyz fails", func() bool {
				if opsOffer(t, g, opsBody(-1, 2*size)) {
					t.Fatal("the gateway acknowledged a message on a full disk")
				}
				status, _ := opsGet(g, "/readyz")
				return status == http.StatusServiceUnavailable
			})
			opsAnswers(g, "/healthz", http.StatusOK)
			eventually(t, "the log names the cause", func() bool {
				for line := range strings.Lines(g.output.String()) {
					if strings.Contains(line, "the store has failed") && strings.Contains(line, g.dataDir+" is full") {
						return true
					}
				}
				return false
			})
			if test.crash {
				g.kill()
			}
			if free(); test.crash {
				g.start()
			}
			eventually(t, "the gateway is ready again", func() bool {
				status, _ := opsGet(g, "/readyz")
				return status == http.StatusOK
			})
			// The message that failed first may have been kept, though nobody was told so.
			if kept := opsBacklog(g, "reader", "a", size); kept != acknowledged && kept != acknowledged+1 {
				t.Errorf("%d messages were acknowledged, and %d kept", acknowledged, kept)
			}
			g.stop()
			opsRun(t, opsPontoon("store", "verify", "--data", g.dataDir), 0, "ok")
		})
	}
}

func TestDefaultStoreSizeRefusesBeforeTheDiskIsFull(t *testing.T) {
	t.Parallel()
	const size = 64 << 10
	for _, diskBytes := range []int{16 << 20, 64 << 20} {
		t.Run(fmt.Sprintf("%d MiB", diskBytes>>20), func(t *testing.T) {
			t.Parallel()
			disk := opsSmallDisk(t, diskBytes)
			g := &gateway{t: t, dataDir: filepath.Join(disk, "data")}
			g.start()
			opsFill(g, 0, 0)
			neverFailed := func() {
				t.Helper()
				if opsAnswers(g, "/readyz", http.StatusOK); strings.Contains(g.output.String(), syscall.ENOSPC.Error()) {
					t.Fatal("the disk has been full")
				}
			}
			// Later rounds show that what was drained has left the disk too.
			for round := range 3 {
				accepted := opsPublishUntilRefused(t, g, size)
				if accepted*size < diskBytes/3 {
					t.Fatalf("in round %d the store took only %d messages", round, accepted)
				}
				if neverFailed(); round == 0 {
					g.crash()
					mqttWantReason(t, mqttConnect(t, g, mqttHello{}).tryPublish(mqttMessage{topic: "a", qos: 1, body: opsBody(-1, 8*size)}),
						0x97, "store.max_size")
				}
				reader := mqttResume(t, g, "reader")
				for n := range accepted {
					reader.receive(opsBody(n, size))
				}
				again := opsBody(accepted, size)
				eventually(t, "the store accepts again", func() bool { return opsOffer(t, g, again) })
				reader.receive(again)
				reader.disconnect()
				neverFailed()
			}
		})
	}
}

// opsPublishUntilRefused returns how many numbered messages the store took.
func opsPublishUntilRefused(t *testing.T, g *gateway, size int) (accepted int) {
	t.Helper()
	for c := mqttConnect(t, g, mqttHello{}); ; accepted++ {
		if answer := c.tryPublish(mqttMessage{topic: "a", qos: 1, body: opsBody(accepted, size)}); answer.code != 0 {
			mqttWantReason(t, answer, 0x97, "store.max_size")
			return accepted
		}
	}
}
