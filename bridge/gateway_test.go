package bridge_test

import (
	"context"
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
	"pontoon/internal/client"
	"pontoon/internal/dial"
)

// These tests count the process's goroutines, so they do not run in parallel.

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, dataDir, more string) (*bridge.Gateway, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "pontoon.yaml")
	check(t, os.WriteFile(file, []byte(`
listeners: [{protocol: mqtt, address: "127.0.0.1:0"}, {protocol: stomp, address: "127.0.0.1:0"}]
admin: {address: "127.0.0.1:0"}
`+more), 0o600))
	config, err := configs.Load(configs.Source{File: file, DataDir: dataDir})
	check(t, err)
	return bridge.Start(config, zerolog.Nop())
}

// exchange passes a message from MQTT to STOMP, and returns the publisher still connected.
func exchange(t *testing.T, g *bridge.Gateway, qos uint8) client.Client {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	target := func(protocol string) dial.Target {
		parsed, err := dial.Parse(protocol + "://" + g.Address(protocol).String())
		check(t, err)
		return parsed
	}
	publisher, err := client.Dial(ctx, client.Options{Target: target("mqtt"), QoS: qos}, false)
	check(t, err)
	options := client.Options{Target: target("stomp"), QoS: qos}
	if qos > 0 {
		options.ClientID = "durable"
	}
	subscriber, err := client.Dial(ctx, options, true)
	check(t, err)
	defer subscriber.Close()
	var got string
	check(t, subscriber.Subscribe(ctx, "a",
		func() { check(t, publisher.Publish(ctx, client.Message{Destination: "a", Body: []byte("hello")})) },
		func(m client.Message) (bool, error) {
			got = string(m.Body)
			return false, nil
		}))
	if got != "hello" {
		t.Fatalf("got %q", got)
	}
	return publisher
}

func TestCloseLeavesNoGoroutine(t *testing.T) {
	for _, test := range []struct {
		name, config string
		qos          uint8
	}{
		{"with a store", "", 1},
		{"without a store", "store: {enabled: false}", 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			defer goleak.VerifyNone(t)
			dataDir := t.TempDir()
			for range 2 { // the second start needs the first to have released the directory
				g, err := start(t, dataDir, test.config)
				check(t, err)
				silent, err := net.Dial("tcp", g.Address("stomp").String())
				check(t, err)
				publisher := exchange(t, g, test.qos)
				check(t, g.Close())
				check(t, g.Close())
				publisher.Close()
				check(t, silent.Close())
			}
		})
	}
}

func TestFailedStartLeavesNoGoroutine(t *testing.T) {
	defer goleak.VerifyNone(t)
	dataDir := t.TempDir()
	first, err := start(t, dataDir, "")
	check(t, err)
	defer func() { check(t, first.Close()) }()
	if _, err := start(t, dataDir, ""); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("a second gateway on the directory gives %v", err)
	}
}
