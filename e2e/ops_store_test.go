package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// opsBlocks returns the files that hold the store's records, oldest first.
func opsBlocks(g *gateway) []string {
	g.t.Helper()
	blocks, err := filepath.Glob(filepath.Join(g.dataDir, "jetstream", "*", "streams", "*", "msgs", "*.blk"))
	if err != nil || len(blocks) == 0 {
		g.t.Fatalf("found no blocks: %v", err)
	}
	slices.SortFunc(blocks, func(a, b string) int { return cmp.Or(len(a)-len(b), strings.Compare(a, b)) })
	return blocks
}

func opsRewrite(t *testing.T, file string, change func([]byte) []byte) {
	t.Helper()
	content, err := os.ReadFile(file)
	opsCheck(t, err)
	opsCheck(t, os.WriteFile(file, change(content), 0o600))
}

func TestFullStoreRefusesUntilItIsDrained(t *testing.T) {
	t.Parallel()
	const size, maxSize = 16 << 10, 2 << 20
	g := startGateway(t, "store: {max_size: 2MiB}")
	opsFill(g, 0, 0)
	publisher := mqttConnect(t, g, mqttHello{})
	accepted := 0
	for publisher.tryPublish(mqttMessage{topic: "a", qos: 1, body: opsBody(accepted, size)}).code == 0 {
		if accepted++; accepted*size > maxSize {
			t.Fatal("the store has taken more than its size")
		}
	}
	if accepted*size < maxSize/2 {
		t.Fatalf("the store took only %d messages", accepted)
	}
	for _, restart := range []func(){g.crash, func() { g.stop(); g.start() }, func() {}} {
		ack := mqttConnect(t, g, mqttHello{}).tryPublish(mqttMessage{topic: "a", qos: 1, body: opsBody(-1, 4*size)})
		mqttWantReason(t, ack, 0x97, "store.max_size")
		opsAnswers(g, "/readyz", http.StatusOK)
		restart()
	}
	reader := mqttResume(t, g, "reader")
	for n := range accepted {
		reader.receive(opsBody(n, size))
	}
	publisher = mqttConnect(t, g, mqttHello{})
	again := opsBody(accepted, 4*size)
	eventually(t, "the store accepts again", func() bool { return publisher.tryPublish(mqttMessage{topic: "a", qos: 1, body: again}).code == 0 })
	reader.receive(again)
}

func TestTornLastWriteIsDropped(t *testing.T) {
	t.Parallel()
	const messages, size = 20, 200
	for _, cut := range []int{1, 11, size} {
		t.Run(fmt.Sprintf("by %d bytes", cut), func(t *testing.T) {
			t.Parallel()
			g := startGateway(t, "")
			opsFill(g, messages, size)
			g.kill()
			blocks := opsBlocks(g)
			opsRewrite(t, blocks[len(blocks)-1], func(content []byte) []byte { return content[:len(content)-cut] })
			g.start()
			g.crash() // what was written after the tear must be readable too
			if kept := opsBacklog(g, "reader", "a", size); kept != messages-1 {
				t.Errorf("%d of %d messages were kept", kept, messages)
			}
			g.stop()
			opsRun(t, opsPontoon("store", "verify", "--data", g.dataDir), 0, "ok")
		})
	}
}

// opsSurvivors drains the session of opsFill, and returns the numbers of its messages.
func opsSurvivors(g *gateway, size int) (numbers []int) {
	g.t.Helper()
	mqttConnect(g.t, g, mqttHello{}).send("a", 1, "end")
	c := mqttResume(g.t, g, "reader")
	for p := c.delivery(); p.body != "end"; p = c.delivery() {
		digits, _, _ := strings.Cut(p.body, " ")
		n, _ := strconv.Atoi(digits)
		if c.settle(p); p.body != opsBody(n, size) {
			g.t.Fatalf("got %.20q, of %d bytes", p.body, len(p.body))
		}
		numbers = append(numbers, n)
	}
	return numbers
}

func TestDamageStopsStartUpUntilItIsSalvaged(t *testing.T) {
	t.Parallel()
	const messages = 24
	for _, test := range []struct {
		name                string
		size, block, blocks int
	}{
		{"only block", 200, 0, 1},
		{"first of two blocks", 450_000, 0, 2},
		{"last of two blocks", 450_000, 1, 2},
	} {
		for how, end := range map[string]func(*gateway){"kill": func(g *gateway) { g.kill() }, "stop": (*gateway).stop} {
			t.Run(test.name+" after "+how, func(t *testing.T) {
				t.Parallel()
				g := startGateway(t, "")
				opsFill(g, messages, test.size)
				end(g)
				blocks := opsBlocks(g)
				if len(blocks) != test.blocks {
					t.Fatalf("the store has %d blocks", len(blocks))
				}
				opsRewrite(t, blocks[test.block], func(content []byte) []byte {
					middle := len(content) / 2
					content[middle+strings.Index(string(content[middle:]), "xxxxxxxx")+4] ^= 0x10
					return content
				})
				refuses := func() {
					g.launch()
					opsExits(t, g.process, 1, "damaged", "pontoon store verify --data "+g.dataDir)
				}
				refuses()
				refuses()
				verify := []string{"store", "verify", "--data", g.dataDir}
				opsRun(t, opsPontoon(verify...), 1, "Unreadable: ", "written after 20", "Whole: messages: ", "add --salvage")
				refuses()
				opsRun(t, opsPontoon("store", "export", "--data", g.dataDir, filepath.Join(t.TempDir(), "backup")), 1, "pontoon store verify")
				report := opsRun(t, opsPontoon(append(verify, "--salvage")...), 0, "salvaged", filepath.Join(g.dataDir, "damaged-"))
				opsRun(t, opsPontoon(verify...), 0, "ok")
				g.start()
				kept := opsSurvivors(g, test.size)
				if !slices.IsSorted(kept) || len(kept) != messages-1 || !strings.Contains(report, `Lost: about 1 message of MQTT session "reader"`) {
					t.Errorf("%v are left after the report\n%s", kept, report)
				}
			})
		}
	}
}

func TestDamageAtEitherEndOfAStoppedStoreIsReported(t *testing.T) {
	t.Parallel()
	for name, offset := range map[string]func(block string) int{
		"first commit": func(block string) int {
			first := strings.Index(block, "PNTN") + 4
			return first + strings.Index(block[first:], "PNTN") + 8
		},
		"last message": func(block string) int { return strings.LastIndex(block, "xxxxxxxx") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := startGateway(t, "")
			opsFill(g, 5, 40)
			g.stop()
			opsRewrite(t, opsBlocks(g)[0], func(block []byte) []byte {
				block[offset(string(block))] ^= 0x10
				return block
			})
			g.launch()
			opsExits(t, g.process, 1, "pontoon store verify")
			opsRun(t, opsPontoon("store", "verify", "--salvage", "--data", g.dataDir), 0, "salvaged")
			g.start()
			if kept, want := opsBacklog(g, "reader", "a", 40), map[bool]int{true: 4, false: 5}[name == "last message"]; kept != want {
				t.Errorf("%d messages were kept, not %d", kept, want)
			}
		})
	}
}

func TestCopyOfAStoppedStoreIsABackup(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	opsFill(g, 10, 100)
	opsRun(t, opsPontoon("store", "verify", "--data", g.dataDir), 1, "in use")
	g.stop()
	restored := &gateway{t: t, dataDir: filepath.Join(t.TempDir(), "data")}
	opsCheck(t, os.CopyFS(restored.dataDir, os.DirFS(g.dataDir)))
	restored.start()
	if kept := opsBacklog(restored, "reader", "a", 100); kept != 10 {
		t.Errorf("the copy holds %d messages", kept)
	}
}
