package link_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"pontoon/bridge"
	"pontoon/configs"
)

func startGateway(t *testing.T, yaml string, log zerolog.Logger) *bridge.Gateway {
	t.Helper()
	dir := t.TempDir()
	file := filepath.Join(dir, "pontoon.yaml")
	yaml += fmt.Sprintf(`
store: {dir: %q}
admin: {address: "127.0.0.1:0"}
listeners: [{name: mqtt, protocol: mqtt, address: "127.0.0.1:0"}, {name: stomp, protocol: stomp, address: "127.0.0.1:0"}]
`, filepath.Join(dir, "data"))
	if err := os.WriteFile(file, []byte(yaml), 0o600); err != nil {
		t.Fatal(err)
	}
	config, err := configs.Load(configs.Source{File: file})
	if err != nil {
		t.Fatal(err)
	}
	g, err := bridge.Start(config, log)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Close() })
	return g
}

// awaitLog takes messages of the log until so many have had a text.
func awaitLog(t *testing.T, messages <-chan string, text string, count int) {
	t.Helper()
	for patience := time.After(30 * time.Second); count > 0; {
		select {
		case message := <-messages:
			if strings.HasPrefix(message, text) {
				count--
			}
		case <-patience:
			t.Fatalf("the log lacks %d of %q", count, text)
		}
	}
}

func TestLinksLeaveNoGoroutineInAnyState(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = silent.Close() }()
	staying, leaving := startGateway(t, "", zerolog.Nop()), startGateway(t, "", zerolog.Nop())
	config := "links:\n"
	for _, protocol := range []string{"mqtt", "stomp"} {
		from := map[string]string{"mqtt": "down", "stomp": "/topic/down"}[protocol]
		for i, address := range []net.Addr{staying.Address(protocol), leaving.Address(protocol), silent.Addr()} {
			config += fmt.Sprintf("  - {name: %[1]s%d, url: \"%[1]s://%[3]v\", out: [{from: up}], in: [{from: %s}]}\n", protocol, i, address, from)
		}
	}
	messages := make(chan string, 1000)
	g := startGateway(t, config, zerolog.New(io.Discard).Hook(zerolog.HookFunc(func(_ *zerolog.Event, _ zerolog.Level, text string) { messages <- text })))
	awaitLog(t, messages, "a link is up", 6) // STOMP has two connections
	if err := leaving.Close(); err != nil {
		t.Error(err)
	}
	awaitLog(t, messages, "a link is down", 3)
	for _, g := range []*bridge.Gateway{g, staying} {
		if err := g.Close(); err != nil {
			t.Error(err)
		}
	}
}
