package e2e

import (
	"flag"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"

	"pontoon/internal/certtest"
)

var layersConnections = flag.Int("layers.connections", 0, "measure the idle memory of each layer with so many connections")

// The figure is the growth of resident memory from a quarter of the connections to all of them.
func TestIdleMemoryOfEachLayer(t *testing.T) {
	if *layersConnections == 0 {
		t.Skip("it measures, and needs -layers.connections")
	}
	t.Setenv("GOGC", "10") // so that garbage is not taken for what connections keep
	ca := certtest.NewCA(t, "root")
	keys, client := tlsKeys(ca.Server()), ca.ClientConfig(ca.Client("meter"))
	for _, layers := range []struct {
		name, keys string
		wrap       func(net.Conn) net.Conn
		sentBytes  int
	}{
		{"plain", "websocket: false", nil, 1},
		{"WebSocket", "websocket: true", websocketWrap(t, nil), 1},
		{"TLS", "tls: {" + keys + "}", tlsWrap(client), 1},
		{"TLS after 200 kB", "tls: {" + keys + "}", tlsWrap(client), 200_000},
		{"client_ca", fmt.Sprintf("tls: {%s, client_ca: %q}", keys, ca.CertFile()), tlsWrap(client), 1},
		{"both", "websocket: true, tls: {" + keys + "}", websocketWrap(t, client), 1},
	} {
		t.Run(layers.name, func(t *testing.T) {
			g := startGateway(t, tlsListeners(layers.keys))
			residentAfter := func(connections int) (kib int) {
				for range connections {
					mqttConnect(t, g, mqttHello{wrap: layers.wrap}).send("t", 0, strings.Repeat("x", layers.sentBytes))
				}
				status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", g.Process.Pid))
				_, line, _ := strings.Cut(string(status), "VmRSS:")
				if _, err := fmt.Sscan(line, &kib); err != nil {
					t.Fatal(err)
				}
				return kib
			}
			quarter := *layersConnections / 4
			before := residentAfter(quarter)
			t.Logf("%.1f KiB for each connection", float64(residentAfter(3*quarter)-before)/float64(3*quarter))
		})
	}
}
