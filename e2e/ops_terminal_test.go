package e2e

import (
	"strings"
	"testing"
)

func TestWhatClientsWriteCannotDriveAnOperatorsTerminal(t *testing.T) {
	t.Parallel()
	// MQTT forbids control characters in names, and allows the mark that reverses a line.
	const name, text = "<b>$(id)\u202eforged", "<script>\x1b]0;x\a\x1b[2J\u009b\u202e\rforged"
	g := startLone(t, "topics: [{topic: '#', max_messages: 1}]\n")
	harmless := func(what, output string) {
		t.Helper()
		if !strings.Contains(output, "forged") || strings.ContainsAny(output, "\x1b\a\r\u009b\u202e") {
			t.Errorf("%s prints %q", what, output)
		}
	}
	admin := []string{"--admin", g.address("admin")}
	trace := spawn(t, opsPontoon(append([]string{"trace", "#"}, admin...)...))
	trace.awaitOutput(t, "tracing")
	mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, name), name, 1)
	for _, topic := range []string{"$queue/" + name, name, name} {
		opsRun(t, opsPontoon("pub", opsURL(g, "stomp"), topic, text, "--client-id", name, "-H", name+"="+text, "--content-type", "text/"+name), 0)
	}
	subscription, letter := g.admin(t).list("/subscriptions")[0].text("id"), g.admin(t).list("/dead-letters")[0].text("id")
	for _, args := range [][]string{
		{"clients"}, {"subs"}, {"subs", "show", subscription}, {"subs", "browse", subscription}, {"queues"}, {"queues", "show", name}, {"queues", "browse", name},
		{"dlq", "list"}, {"dlq", "show", letter}, {"dlq", "show", letter, "--json"}, {"dlq", "replay", "--all"}, {"explain", name},
		{"pause", name, "consumption"}, {"pause"}, {"resume", name},
	} {
		harmless(strings.Join(args, " "), opsRun(t, opsPontoon(append(args, admin...)...), 0))
	}
	g.admin(t).post("/pause", `{"destination": "`+name+`", "what": "production"}`)
	harmless("a refusal", opsRun(t, opsPontoon("pub", opsURL(g, "mqtt"), name, "x"), 1))
	output := opsRun(t, opsPontoon("sub", opsURL(g, "stomp"), "$queue/"+name, "--verbose", "--count", "1"), 0)
	harmless("sub", strings.Replace(output, "\n"+text+"\n", "", 1)) // a pipe gets the body as it is
	trace.awaitOutput(t, "forged")
	harmless("trace", trace.output.String())
}
