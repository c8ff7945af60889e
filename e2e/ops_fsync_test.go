package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
)

func TestMessageIsSyncedBeforeItsPuback(t *testing.T) {
	t.Parallel()
	need(t, "strace", "-o", os.DevNull, "true")
	g := startGateway(t, "")
	opsFill(g, 0, 0)
	publisher := mqttConnect(t, g, mqttHello{})
	file := filepath.Join(t.TempDir(), "trace")
	strace := spawn(t, exec.Command("strace", "-f", "-y", "-s", "1000", "-o", file,
		"-e", "trace=read,write,writev,pwrite64,fsync,fdatasync", "-p", strconv.Itoa(g.Process.Pid)))
	strace.awaitOutput(t, "attached")
	publisher.send("a", 1, "the-traced-body")
	g.stop()
	strace.wait(t)
	content, err := os.ReadFile(file)
	opsCheck(t, err)

	// A call that another thread interrupts takes two lines, and only the second has its result.
	const puback = `writev?\(\d+<(socket|TCP)[^"]*"@`
	trace := string(content)
	before := regexp.MustCompile(puback).Split(trace, 2)
	if len(before) != 2 {
		t.Fatalf("the trace has no PUBACK:\n%s", trace)
	}
	rest := before[0]
	for _, step := range []struct{ what, pattern string }{
		{"read of the PUBLISH", `(read\(|read resumed>).*the-traced-body`},
		{"write to the store", `write(64)?\(\d+<.*\.blk>.*the-traced-body`},
		{"finished fsync", `sync\(\d+<.*\.blk>(\)| <unfinished(?s:.*?)sync resumed>\)) += 0`},
	} {
		found := regexp.MustCompile(step.pattern).FindStringIndex(rest)
		if found == nil {
			t.Fatalf("the PUBACK follows no %s:\n%s", step.what, trace)
		}
		rest = rest[found[1]:]
	}
}
