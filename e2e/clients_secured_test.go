package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"pontoon/internal/certtest"
)

const securedPassword = "s3cret/p@ss w"

// securedBodies are text, bytes that are no text, and a large one of each.
var securedBodies = []string{"{\"é\": \"😀\"}\r\n\n", "\x00\xff\n\x00", strings.Repeat("é😀.", 40_000), strings.Repeat("\xff\x00a", 400_000)}

// securedFiles are the paths of a CA's certificate, and of two that it has issued.
type securedFiles struct{ ca, serverCert, serverKey, clientCert, clientKey string }

func makeSecuredFiles(t *testing.T) securedFiles {
	ca := certtest.NewCA(t, "authority")
	server, client := ca.Server(), ca.Client("device")
	return securedFiles{ca.CertFile(), server.CertFile(), server.KeyFile(), client.CertFile(), client.KeyFile()}
}

// securedGateway has a listener for each protocol and way in, such as mqtt-wss. A way that starts
// with "mutual" wants a certificate, and the others the password of ada. The listeners mqtt and
// stomp are open.
type securedGateway struct {
	*gateway
	securedFiles
}

func startSecuredGateway(t *testing.T) securedGateway {
	files, config := makeSecuredFiles(t), "listeners:\n"
	server := fmt.Sprintf("cert: %q, key: %q", files.serverCert, files.serverKey)
	mutual := fmt.Sprintf("%s, client_ca: %q", server, files.ca)
	for _, protocol := range opsProtocols {
		for way, keys := range map[string]string{
			"": "anonymous: true", "-tls": "tls: {" + server + "}", "-mutual-tls": "tls: {" + mutual + "}", "-ws": "websocket: true",
			"-wss": "websocket: true, tls: {" + server + "}", "-mutual-wss": "websocket: true, tls: {" + mutual + "}",
		} {
			if protocol == "stomp" {
				keys += ", heartbeat_grace: 20s" // a busy machine must not fail a test
			}
			config += fmt.Sprintf("  - {name: %s, protocol: %s, address: '127.0.0.1:0', %s}\n", protocol+way, protocol, keys)
		}
	}
	hash := reloadHash(t, securedPassword)
	return securedGateway{startGateway(t, config+fmt.Sprintf("auth: {users: [{name: ada, password_hash: %q}]}\n", hash)), files}
}

// securedAccess is what a client is told, as the scripts read it.
type securedAccess struct {
	Library  string `json:"library"`
	URL      string `json:"url"`
	From     string `json:"from"`
	To       string `json:"to"`
	User     string `json:"user,omitempty"`
	Password string `json:"password,omitempty"`
	CA       string `json:"ca,omitempty"`
	Cert     string `json:"cert,omitempty"`
	Key      string `json:"key,omitempty"`
}

func (g securedGateway) access(protocol, way string) securedAccess {
	kind, mutual := strings.CutPrefix(way, "mutual-")
	scheme := map[string]string{"mqtt tls": "mqtts", "mqtt ws": "ws", "mqtt wss": "wss",
		"stomp tls": "stomp+ssl", "stomp ws": "stomp+ws", "stomp wss": "stomp+wss"}[protocol+" "+kind]
	a := securedAccess{URL: scheme + "://" + g.address(protocol+"-"+way)}
	if kind != "ws" {
		a.CA = g.ca
	}
	if mutual {
		a.Cert, a.Key = g.clientCert, g.clientKey
	} else {
		a.User, a.Password = "ada", securedPassword
	}
	return a
}

// flags are for a program whose flag for the CA is given. The others are the same in Mosquitto and Pontoon.
func (a securedAccess) flags(ca string) (flags []string) {
	for flag, value := range map[string]string{ca: a.CA, "--cert": a.Cert, "--key": a.Key, "-u": a.User, "-P": a.Password} {
		if value != "" {
			flags = append(flags, flag, value)
		}
	}
	return flags
}

func (a securedAccess) relay(t *testing.T, script []string) *process {
	a.URL = strings.TrimPrefix(a.URL, "stomp+")
	settings, err := json.Marshal(a)
	opsCheck(t, err)
	return spawn(t, exec.Command(script[0], script[1], string(settings)))
}

// Each client relays messages from a client of the other protocol back to it.
func TestScriptedClientsCrossProtocolsOverTLSAndWebSocket(t *testing.T) {
	t.Parallel()
	g := startSecuredGateway(t)
	node, hasNode := []string{"node", "js/client.js"}, []string{"sh", "-c", "command -v node && test -d js/node_modules/mqtt"}
	python, hasPython := []string{"/usr/bin/python3", "testdata/clients/stomp_tls.py"}, outsidePython("1.2").probe
	for _, test := range []struct {
		name, library string
		script, probe []string
		ways          []string // the first takes a password
		refusal       string
	}{
		{"MQTT.js-5", "mqtt5", node, hasNode, []string{"wss", "ws", "mutual-tls", "mutual-wss"}, "Bad User Name or Password"},
		{"MQTT.js-3.1.1", "mqtt4", node, hasNode, []string{"ws", "tls"}, "Bad username or password"},
		{"stomp.js", "stomp", node, hasNode, []string{"wss", "ws", "mutual-wss"}, "password"},
		{"stomp.py", "stomp", python, hasPython, []string{"tls", "mutual-tls"}, "password"},
	} {
		t.Run(test.name, func(t *testing.T) {
			need(t, test.probe...)
			protocol := strings.TrimRight(test.library, "45")
			var relays []*process
			for _, way := range test.ways {
				a := g.access(protocol, way)
				a.Library, a.From, a.To = test.library, test.name+"/"+way+"/in", test.name+"/"+way+"/out"
				relay := a.relay(t, test.script)
				relay.awaitOutput(t, "subscribed")
				relays = append(relays, relay)
				if protocol == "mqtt" {
					peer := stompConnect(t, g.gateway).subscribe("s", "/topic/"+a.To, "ack:client")
					peer.sendEach("/topic/"+a.From, securedBodies...)
					peer.messages(securedBodies...)
				} else {
					peer := mqttWatch(t, g.gateway, a.To, 1)
					peer.send(a.From, 1, securedBodies...)
					peer.receive(securedBodies...)
				}
			}
			wrong := g.access(protocol, test.ways[0])
			wrong.Library, wrong.Password = test.library, "wrong"
			opsExits(t, wrong.relay(t, test.script), 1, "failed:", test.refusal)
			for _, relay := range relays {
				relay.awaitOutput(t, "heartbeat")
			}
		})
	}
}

func TestMosquittoCrossesProtocolsOverTLS(t *testing.T) {
	t.Parallel()
	need(t, outsideMosquitto("5").probe...)
	g := startSecuredGateway(t)
	command := func(program, version string, a securedAccess, args ...string) *exec.Cmd {
		_, port, _ := strings.Cut(a.URL, "127.0.0.1:")
		return exec.Command(program, append(a.flags("--cafile"), append(args, "-h", "127.0.0.1", "-p", port, "-V", version, "-q", "1")...)...)
	}
	for way, version := range map[string]string{"tls": "311", "mutual-tls": "5"} {
		t.Run(way, func(t *testing.T) {
			a := g.access("mqtt", way)
			peer := stompConnect(t, g.gateway).subscribe("s", "/topic/up/"+way, "ack:client")
			peer.send("/topic/down/"+way, "ready", "retain:true")
			sub := spawn(t, command("mosquitto_sub", version, a, "-t", "down/"+way, "-N", "-C", fmt.Sprint(len(securedBodies)+1)))
			sub.awaitOutput(t, "ready")
			for _, body := range securedBodies {
				pub := command("mosquitto_pub", version, a, "-t", "up/"+way, "-s")
				pub.Stdin = strings.NewReader(body)
				outsideRun(t, pub)
				peer.send("/topic/down/"+way, peer.message(body).body)
			}
			if got := opsExits(t, sub, 0); got != "ready"+strings.Join(securedBodies, "") {
				t.Errorf("mosquitto_sub printed %d bytes: %.100q", len(got), got)
			}
		})
	}
	t.Run("refusals", func(t *testing.T) {
		wrong, bare := g.access("mqtt", "tls"), g.access("mqtt", "mutual-tls")
		wrong.Password, bare.Cert, bare.Key = "wrong", "", ""
		opsRun(t, command("mosquitto_pub", "311", wrong, "-t", "a", "-n"), 4, "bad user name or password")
		if spawn(t, command("mosquitto_pub", "5", bare, "-t", "a", "-n")).wait(t) == 0 {
			t.Error("it published without a certificate")
		}
	})
}
