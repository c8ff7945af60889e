package e2e

import (
	"encoding/hex"
	"fmt"
	"net"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/paho"
	paho3 "github.com/eclipse/paho.mqtt.golang"
)

// outsideClient is another project's client, at one version of its protocol.
type outsideClient struct {
	name    string
	isSTOMP bool
	probe   []string // for need, if it is a program
	// send publishes each body at a level, which is a QoS or one of the STOMP scripts' levels.
	send func(t *testing.T, g *gateway, topic, level string, bodies []string)
	// receive subscribes at a QoS or in an ack mode. The transcript gets a line for each message,
	// with its topic, its QoS or its header persistent, and its body in hex.
	receive func(t *testing.T, g *gateway, filter, level string) *transcript
}

func outsideLine(topic string, level any, body []byte) string {
	return fmt.Sprintf("message %s %v %x\n", topic, level, body)
}

func outsideQoS(level string) byte { return level[0] - '0' }

func outsideAddress(t *testing.T, g *gateway, listener string) (host, port string) {
	host, port, err := net.SplitHostPort(g.address(listener))
	if err != nil {
		t.Fatal(err)
	}
	return host, port
}

func outsideRun(t *testing.T, command *exec.Cmd) {
	t.Helper()
	if status := spawn(t, command).wait(t); status != 0 {
		t.Fatalf("%q exited with %d", command.Args, status)
	}
}

func outsidePaho5() outsideClient {
	return outsideClient{
		name: "paho.golang",
		send: func(t *testing.T, g *gateway, topic, level string, bodies []string) {
			c := pahoConnect(t, g, "")
			for _, body := range bodies {
				c.publish(&paho.Publish{Topic: topic, QoS: outsideQoS(level), Payload: []byte(body)})
			}
		},
		receive: func(t *testing.T, g *gateway, filter, level string) *transcript {
			c, lines := pahoConnect(t, g, ""), new(transcript)
			c.client.AddOnPublishReceived(func(paho.PublishReceived) (bool, error) {
				p := <-c.received
				_, err := lines.Write([]byte(outsideLine(p.Topic, p.QoS, p.Payload)))
				return true, err
			})
			c.subscribe(filter, outsideQoS(level))
			return lines
		},
	}
}

// outsidePaho3 takes a protocol level: 3 is MQTT 3.1, and 4 is 3.1.1.
func outsidePaho3(protocolLevel uint) outsideClient {
	await := func(t *testing.T, token paho3.Token) {
		t.Helper()
		if !token.WaitTimeout(patience) || token.Error() != nil {
			t.Fatalf("no answer, or the error %v", token.Error())
		}
	}
	connect := func(t *testing.T, g *gateway, id string) paho3.Client {
		c := paho3.NewClient(paho3.NewClientOptions().AddBroker("tcp://" + g.address("mqtt")).
			SetClientID(fmt.Sprint(id, protocolLevel)).SetProtocolVersion(protocolLevel).SetAutoReconnect(false))
		await(t, c.Connect())
		t.Cleanup(func() { c.Disconnect(0) })
		return c
	}
	return outsideClient{
		name: "paho.mqtt.golang-" + strconv.Itoa(int(protocolLevel)),
		send: func(t *testing.T, g *gateway, topic, level string, bodies []string) {
			c := connect(t, g, "sender"+level)
			for _, body := range bodies {
				await(t, c.Publish(topic, outsideQoS(level), false, body))
			}
		},
		receive: func(t *testing.T, g *gateway, filter, level string) *transcript {
			lines := new(transcript)
			await(t, connect(t, g, "receiver"+level).Subscribe(filter, outsideQoS(level), func(_ paho3.Client, m paho3.Message) {
				_, _ = lines.Write([]byte(outsideLine(m.Topic(), m.Qos(), m.Payload())))
			}))
			return lines
		},
	}
}

func outsideMosquitto(version string) outsideClient {
	command := func(t *testing.T, g *gateway, program string, args ...string) *exec.Cmd {
		host, port := outsideAddress(t, g, "mqtt")
		return exec.Command(program, append([]string{"-h", host, "-p", port, "-V", version}, args...)...)
	}
	return outsideClient{
		name:  "mosquitto-" + version,
		probe: []string{"sh", "-c", "command -v mosquitto_pub && command -v mosquitto_sub"}, // their --help fails
		send: func(t *testing.T, g *gateway, topic, level string, bodies []string) {
			for _, body := range bodies {
				publisher := command(t, g, "mosquitto_pub", "-t", topic, "-q", level, "-s")
				publisher.Stdin = strings.NewReader(body)
				outsideRun(t, publisher)
			}
		},
		receive: func(t *testing.T, g *gateway, filter, level string) *transcript {
			return spawn(t, command(t, g, "mosquitto_sub", "-t", filter, "-q", level, "-F", "message %t %q %x")).output
		},
	}
}

// outsideScript is a STOMP client in testdata/clients. The probe's first word runs it.
func outsideScript(script, version string, probe ...string) outsideClient {
	command := func(t *testing.T, g *gateway, args ...string) *exec.Cmd {
		host, port := outsideAddress(t, g, "stomp")
		return exec.Command(probe[0], append([]string{"testdata/clients/" + script, host, port, version}, args...)...)
	}
	return outsideClient{
		name:    script + "-" + version,
		isSTOMP: true,
		probe:   probe,
		send: func(t *testing.T, g *gateway, topic, level string, bodies []string) {
			args := []string{"send", "/topic/" + topic, level}
			for _, body := range bodies {
				args = append(args, hex.EncodeToString([]byte(body)))
			}
			outsideRun(t, command(t, g, args...))
		},
		receive: func(t *testing.T, g *gateway, filter, level string) *transcript {
			return spawn(t, command(t, g, "receive", "/topic/"+filter, level)).output
		},
	}
}

// outsidePython uses the system's interpreter, which is the one that python3-stomp installs for.
func outsidePython(version string) outsideClient {
	return outsideScript("stomp_client.py", version, "/usr/bin/python3", "-c", "import stomp")
}

func outsideRuby(version string) outsideClient {
	return outsideScript("stomp_client.rb", version, "ruby", "-e", "require 'stomp'")
}
