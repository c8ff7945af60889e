package e2e

import (
	"encoding/hex"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// opsCall is a system call on a file or a socket.
type opsCall struct {
	name, file, data string
	// began and ended are lines of the trace. They differ if another thread came between.
	began, ended int
	failed       bool
}

var (
	opsCallStart  = regexp.MustCompile(`^\d+ +(\w+)\(\d+<([^>]*)>`)
	opsCallData   = regexp.MustCompile(`"([\\x0-9a-f]*)"`)
	opsCallResult = regexp.MustCompile(`\) += (\S+)`)
)

func opsUnhex(text string) string {
	data, _ := hex.DecodeString(strings.ReplaceAll(text, `\x`, "")) // what is not text matches no step
	return string(data)
}

// opsTrace returns the gateway's calls while act runs, in the order in which they began. It ends the gateway.
func opsTrace(t *testing.T, g *gateway, act func()) (calls []*opsCall) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "trace")
	strace := spawn(t, exec.Command("strace", "-f", "-y", "-xx", "-s", "65536", "-o", file,
		"-e", "trace=read,write,writev,pwrite64,fsync,fdatasync", "-p", strconv.Itoa(g.Process.Pid)))
	strace.awaitOutput(t, "attached")
	act()
	g.kill()
	strace.wait(t)
	content, err := os.ReadFile(file)
	opsCheck(t, err)

	running := map[string]*opsCall{}
	for number, line := range strings.Split(string(content), "\n") {
		thread, _, _ := strings.Cut(line, " ")
		if start := opsCallStart.FindStringSubmatch(line); start != nil {
			running[thread] = &opsCall{name: start[1], file: opsUnhex(start[2]), began: number, ended: math.MaxInt}
			calls = append(calls, running[thread])
		}
		call := running[thread]
		if call == nil {
			continue
		}
		for _, data := range opsCallData.FindAllStringSubmatch(line, -1) {
			call.data += opsUnhex(data[1])
		}
		if result := opsCallResult.FindStringSubmatch(line); result != nil {
			call.ended, call.failed = number, result[1] == "-1" || result[1] == "?"
			delete(running, thread)
		}
	}
	return calls
}

// opsPromise is what the gateway reads, then stores, and only then sends.
type opsPromise struct {
	// The request and the record are parts of their data, and the answer is the start of its own.
	request, record, answer string
}

// check needs each step to have ended before the next began.
func (p opsPromise) check(t *testing.T, calls []*opsCall) {
	t.Helper()
	first := func(what string, after int, is func(*opsCall) bool) *opsCall {
		t.Helper()
		i := slices.IndexFunc(calls, func(c *opsCall) bool { return c.began > after && is(c) })
		if i < 0 {
			for _, c := range calls {
				t.Logf("lines %d to %d: %s of %s: %.200q", c.began, c.ended, c.name, c.file, c.data)
			}
			t.Fatalf("the trace has no %s", what)
		}
		return calls[i]
	}
	request := first("read of the request", -1, func(c *opsCall) bool {
		return c.name == "read" && strings.HasPrefix(c.file, "socket:") && strings.Contains(c.data, p.request)
	})
	answer := first("answer", -1, func(c *opsCall) bool {
		return c.name != "read" && strings.HasPrefix(c.file, "socket:") && strings.HasPrefix(c.data, p.answer)
	})
	write := first("write to the store between the request and the answer", request.ended, func(c *opsCall) bool {
		return strings.Contains(c.name, "write") && strings.HasSuffix(c.file, ".blk") && strings.Contains(c.data, p.record) &&
			!c.failed && c.ended < answer.began
	})
	first("finished fsync between the write and the answer", write.ended, func(c *opsCall) bool {
		return strings.HasSuffix(c.name, "sync") && c.file == write.file && !c.failed && c.ended < answer.began
	})
}

func TestEveryPromiseFollowsAFinishedFsync(t *testing.T) {
	t.Parallel()
	need(t, "strace", "-o", os.DevNull, "true")
	const traced = "the-traced-text"
	kind := func(first byte) string { return string([]byte{first}) }
	exactlyOnce := mqttMessage{topic: "a", qos: 2, id: 7, body: traced}
	for _, test := range []struct {
		name    string
		promise opsPromise
		// prepare runs before the trace, and returns what is traced. A durable subscription to "a" exists.
		prepare func(t *testing.T, g *gateway) func()
	}{
		{"PUBACK", opsPromise{traced, traced, kind(mqttPUBACK)}, func(t *testing.T, g *gateway) func() {
			c := mqttConnect(t, g, mqttHello{})
			return func() { c.send("a", 1, traced) }
		}},
		{"PUBREC", opsPromise{traced, traced, kind(mqttPUBREC)}, func(t *testing.T, g *gateway) func() {
			c := mqttResume(t, g, "writer")
			return func() { c.publish(exactlyOnce) }
		}},
		// The release has no text to look for. Nothing else is written, as the PUBREC has come.
		{"PUBCOMP", opsPromise{mqttFrame(mqttPUBREL, mqttInt(exactlyOnce.id, 2)), "", kind(mqttPUBCOMP)}, func(t *testing.T, g *gateway) func() {
			c := mqttResume(t, g, "writer")
			c.write(exactlyOnce.encode(mqtt5))
			c.await(mqttPUBREC, exactlyOnce.id)
			return func() {
				c.ack(mqttPUBREL, exactlyOnce.id)
				c.await(mqttPUBCOMP, exactlyOnce.id)
			}
		}},
		{"RECEIPT of a SEND", opsPromise{traced, traced, "RECEIPT"}, func(t *testing.T, g *gateway) func() {
			c := stompConnect(t, g)
			return func() { c.send("/topic/a", traced, "persistent:true") }
		}},
		{"RECEIPT of a COMMIT", opsPromise{"COMMIT", traced, "RECEIPT"}, func(t *testing.T, g *gateway) func() {
			c := stompConnect(t, g)
			c.call("BEGIN", "", "transaction:t")
			c.send("/topic/a", traced, "persistent:true", "transaction:t")
			return func() { c.call("COMMIT", "", "transaction:t") }
		}},
		{"CONNACK of a new persistent session", opsPromise{traced, traced, kind(mqttCONNACK)}, func(t *testing.T, g *gateway) func() {
			return func() { mqttResume(t, g, traced) }
		}},
		{"SUBACK", opsPromise{traced, traced, kind(mqttSUBACK)}, func(t *testing.T, g *gateway) func() {
			c := mqttResume(t, g, "reader")
			return func() { c.subscribe(traced, 1) }
		}},
		{"delivery to a persistent session", opsPromise{traced, traced, kind(mqttPUBLISH | 1<<1)}, func(t *testing.T, g *gateway) func() {
			reader, writer := mqttResume(t, g, "reader"), mqttConnect(t, g, mqttHello{})
			return func() {
				writer.send("a", 1, traced)
				reader.hold(traced)
			}
		}},
		{"delivery to a durable STOMP subscription", opsPromise{traced, traced, "MESSAGE"}, func(t *testing.T, g *gateway) func() {
			reader, writer := opsApp(g, "a"), mqttConnect(t, g, mqttHello{})
			return func() {
				writer.send("a", 1, traced)
				reader.message(traced)
			}
		}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			g := startGateway(t, "")
			opsFill(g, 0, 0)
			test.promise.check(t, opsTrace(t, g, test.prepare(t, g)))
		})
	}
}
