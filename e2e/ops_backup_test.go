package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// opsRestore starts a gateway on a backup.
func opsRestore(t *testing.T, file string) *gateway {
	t.Helper()
	g := &gateway{t: t, dataDir: filepath.Join(t.TempDir(), "data")}
	opsRun(t, opsPontoon("store", "import", "--data", g.dataDir, file), 0, "imported")
	g.start()
	return g
}

func opsExport(g *gateway, file string, flags ...string) *exec.Cmd {
	return opsPontoon(append([]string{"store", "export", "--admin", g.addresses["admin"], file}, flags...)...)
}

func TestExportOfABusyGatewayHoldsAllThatWasAcknowledgedBefore(t *testing.T) {
	t.Parallel()
	const waiting, size = 300, 2000
	g := startGateway(t, "store: {max_size: 16MiB, cache: 64KiB}\nlog: {level: debug}")
	opsFill(g, waiting, size)
	load := spawn(t, opsPontoon("bench", opsURL(g, "mqtt"), "--publishers", "1", "--size", "4000", "--window", "4", "--rate", "500", "--duration", "1m"))
	g.awaitOutput(t, "compacted the journal")
	publisher, file := mqttConnect(t, g, mqttHello{}), filepath.Join(t.TempDir(), "backup")
	for round := range 3 { // each replaces the one before
		publisher.send("a", 1, opsBody(waiting+round, size))
		opsRun(t, opsExport(g, file, "--data", g.dataDir), 0, "exported messages: ")
	}
	opsCheck(t, load.Process.Signal(os.Interrupt))
	opsExits(t, load, 0)
	g.awaitOutput(t, "an operator exported the store")

	if info, err := os.Stat(file); err != nil || info.Size() > 2*waiting*size || info.Mode().Perm() != 0o600 {
		t.Errorf("the backup is %+v, %v", info, err)
	}
	opsRun(t, opsPontoon("store", "verify", file), 0, "ok, taken 20")
	restored := opsRestore(t, file)
	restored.crash()
	if kept := opsBacklog(restored, "reader", "a", size); kept != waiting+3 {
		t.Errorf("the backup holds %d messages", kept)
	}
}

func TestABackupGoesThroughPipes(t *testing.T) {
	t.Parallel()
	const size = 3 << 20 // of several records
	g := startGateway(t, "")
	opsFill(g, 3, size)
	g.stop()
	restored := &gateway{t: t, dataDir: filepath.Join(t.TempDir(), "data")}
	opsRun(t, exec.Command("sh", "-c", `"$0" store export --data "$1" - | "$0" store import --data "$2" -`, binary, g.dataDir, restored.dataDir),
		0, "exported messages: 3 ", "imported messages: 3 ")
	restored.start()
	if kept := opsBacklog(restored, "reader", "a", size); kept != 3 {
		t.Errorf("the backup holds %d messages", kept)
	}
}

func TestExportAndImportHarmNothing(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "admin: {token: full-access-token, read_token: read-only-token}")
	other, direct := startGateway(t, ""), startGateway(t, "store: {enabled: false}")
	opsFill(g, 5, 10)
	dir := t.TempDir()
	file, notes, cut, empty := filepath.Join(dir, "backup"), filepath.Join(dir, "notes"), filepath.Join(dir, "cut"), filepath.Join(t.TempDir(), "data")
	opsRun(t, opsExport(g, file, "--token", "full-access-token"), 0)
	whole, err := os.ReadFile(file)
	opsCheck(t, err)
	opsCheck(t, os.WriteFile(cut, whole[:len(whole)-1], 0o600))
	opsCheck(t, os.WriteFile(notes, []byte("precious"), 0o600))

	for phrase, command := range map[string]*exec.Cmd{
		"needs a token":               opsExport(g, file),
		"read-only":                   opsExport(g, file, "--token", "read-only-token"),
		"not by the gateway":          opsExport(other, file, "--data", g.dataDir),
		"store.enabled: false":        opsExport(direct, file),
		"exists and is not a backup":  opsExport(other, notes),
		"is a directory":              opsExport(other, dir),
		"no such file or directory":   opsExport(other, filepath.Join(dir, "missing", "backup")),
		"holds no store":              opsPontoon("store", "export", "--data", empty, file),
		"in use":                      opsPontoon("store", "import", "--data", other.dataDir, file),
		"cut short":                   opsPontoon("store", "import", "--data", empty, cut),
		"export` did not write it":    opsPontoon("store", "import", "--data", empty, notes),
		"cut: not a whole backup":     opsPontoon("store", "verify", cut),
		"name a data directory with ": opsPontoon("store", "verify", filepath.Dir(empty)),
	} {
		opsRun(t, command, 1, phrase)
	}
	other.stop()
	opsRun(t, opsPontoon("store", "import", "--data", other.dataDir, file), 1, "holds a store already")

	for name, want := range map[string]string{file: string(whole), notes: "precious"} {
		if got, err := os.ReadFile(name); err != nil || string(got) != want {
			t.Errorf("%s has changed: %v", name, err)
		}
	}
	for folder, want := range map[string]string{dir: "backup cut notes", empty: "lock witness"} {
		entries, _ := os.ReadDir(folder)
		var names []string
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
		if slices.Sort(names); strings.Join(names, " ") != want {
			t.Errorf("%s holds %v", folder, names)
		}
	}
	opsRun(t, opsPontoon("store", "import", "--data", empty, file), 0, fmt.Sprintf("%s: imported messages: 5 ", empty))
}

func TestAnImportThatIsKilledLeavesNoEmptyStore(t *testing.T) {
	t.Parallel()
	g, file := startGateway(t, ""), filepath.Join(t.TempDir(), "backup")
	opsFill(g, 3, 10)
	opsRun(t, opsExport(g, file), 0)
	whole, err := os.ReadFile(file)
	opsCheck(t, err)
	restored := &gateway{t: t, dataDir: filepath.Join(t.TempDir(), "data")}
	command := opsPontoon("store", "import", "--data", restored.dataDir, "-")
	input, err := command.StdinPipe()
	opsCheck(t, err)
	importing := spawn(t, command)
	_, err = input.Write(whole[:len(whole)-1])
	opsCheck(t, err)
	eventually(t, "the import has begun", func() bool {
		_, err := os.Stat(filepath.Join(restored.dataDir, "incoming", "jetstream"))
		return err == nil
	})
	importing.kill()
	opsRefusesToStart(restored, "an import did not finish")
	opsRun(t, opsPontoon("store", "import", "--data", restored.dataDir, file), 0)
	restored.start()
	if kept := opsBacklog(restored, "reader", "a", 10); kept != 3 {
		t.Errorf("the backup holds %d messages", kept)
	}
}
