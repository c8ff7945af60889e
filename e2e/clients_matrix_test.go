package e2e

import (
	"slices"
	"strings"
	"testing"
)

// outsideLevels is the table of service levels: how a message is sent, and what it then is.
var outsideLevels = []struct {
	isSTOMP    bool
	name       string
	highestQoS byte
	persistent bool
}{
	{false, "0", 0, false},
	{false, "1", 1, true},
	{false, "2", 2, true},
	{true, "direct", 0, false},
	{true, "guaranteed", 1, false},
	{true, "persistent", 2, true},
}

type outsideReceiver struct {
	outsideClient
	level string
	lines *transcript
	want  []string
}

// got returns the whole lines about messages, other than the retained one.
func (r *outsideReceiver) got() []string {
	return slices.DeleteFunc(slices.Collect(strings.Lines(r.lines.String())), func(line string) bool {
		return !strings.HasPrefix(line, "message from/") || !strings.HasSuffix(line, "\n")
	})
}

// Every client subscribes at every level, and then every client sends at every level.
func TestRealClientsExchangeMessagesAtEveryServiceLevel(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	var clients []outsideClient
	for _, c := range []outsideClient{
		outsidePaho5(), outsidePaho3(3), outsidePaho3(4),
		outsideMosquitto("31"), outsideMosquitto("311"), outsideMosquitto("5"),
		outsidePython("1.0"), outsidePython("1.1"), outsidePython("1.2"),
		outsideRuby("1.0"), outsideRuby("1.1"), outsideRuby("1.2"),
	} {
		t.Run("has "+c.name, func(t *testing.T) {
			if c.probe != nil {
				need(t, c.probe...)
			}
			clients = append(clients, c)
		})
	}

	control := stompConnect(t, g)
	control.send("/topic/ready", "x", "retain:true") // it shows when a receiver has subscribed
	var receivers []*outsideReceiver
	for _, c := range clients {
		for _, level := range map[bool][]string{false: {"0", "1", "2"}, true: {"auto", "client", "client-individual"}}[c.isSTOMP] {
			receivers = append(receivers, &outsideReceiver{outsideClient: c, level: level, lines: c.receive(t, g, "#", level)})
		}
	}
	for _, r := range receivers {
		eventually(t, r.name+" has subscribed", func() bool { return strings.Contains(r.lines.String(), "message ready") })
	}

	bodies := []string{"{\"é\": \"😀\"}\r\n\n", "\x00\xff\n\x00"}
	expect := func(topic, body string, highestQoS byte, persistent bool) {
		for _, r := range receivers {
			var level any = persistent && r.level != "auto"
			if !r.isSTOMP {
				level = min(highestQoS, outsideQoS(r.level))
			}
			r.want = append(r.want, outsideLine(topic, level, []byte(body)))
		}
	}
	for _, c := range clients {
		for _, level := range outsideLevels {
			if level.isSTOMP != c.isSTOMP {
				continue
			}
			topic := "from/" + c.name + "/" + level.name
			c.send(t, g, topic, level.name, bodies)
			for _, body := range bodies {
				expect(topic, body, level.highestQoS, level.persistent)
			}
		}
	}
	control.send("/topic/from/sentinel", "x", "persistent:true")
	expect("from/sentinel", "x", 2, true)

	for _, r := range receivers {
		t.Run(r.name+" receives at "+r.level, func(t *testing.T) {
			defer func() {
				// Order is promised only within one connection, topic and level.
				got := r.got()
				slices.Sort(got)
				if slices.Sort(r.want); !slices.Equal(got, r.want) {
					t.Errorf("got:\n%s\nwant:\n%s", r.lines, strings.Join(r.want, ""))
				}
			}()
			eventually(t, "all messages have come", func() bool { return len(r.got()) >= len(r.want) })
		})
	}
}
