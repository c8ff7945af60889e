package convert

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pontoon/internal/message"
)

func TestTheGatewaysHeadersLeadAndCannotBeForged(t *testing.T) {
	t.Parallel()
	m := &message.Message{Topic: "$queue/DLQ", Properties: &message.Properties{
		Added: pairs("topic", "a/v1.2", "dlq-destination", "/queue/q/1", "dlq-publisher", "a/b"),
		User:  pairs("k", "v", "topic", "mine", "dlq-reason", "mine"),
	}}
	for d, want := range map[Dialect][]string{
		Standard: {"topic", "a/v1.2", "dlq-destination", "/queue/q/1"},
		ActiveMQ: {"topic", "a.v1/2", "dlq-destination", "/queue/q.1"},
	} {
		want = append(want, "dlq-publisher", "a/b", "k", "v", "user.topic", "mine", "user.dlq-reason", "mine")
		if got := (&Peer{Dialect: d}).ToSTOMP(nil, m, false).Headers[2:]; !slices.Equal(got, pairs(want...)) {
			t.Errorf("%s sees %q", d, got)
		}
	}
	want := slices.Concat(m.Properties.Added, pairs("k", "v", "user.topic", "mine", "dlq-reason", "mine"))
	if got := ToMQTT(m).User; !slices.Equal(got, want) || m.Properties.User[1].Name != "topic" {
		t.Errorf("MQTT sees %q, of %q", got, m.Properties.User)
	}
}

func TestAnyTextFitsInTheGatewaysHeaders(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"", "a\x00b", "\xff\n\uFFFF", strings.Repeat("😀", 20_000), strings.Repeat("\x80", 70_000)} {
		m := &message.Message{Topic: "t", Properties: &message.Properties{
			Added: pairs("topic", text, "dlq-destination", "/topic/"+text, "dlq-publisher", text),
		}}
		for forbidden, list := range map[string][]message.Property{
			"\x00":         (&Peer{Dialect: RabbitMQ}).ToSTOMP(nil, m, false).Headers[2:],
			"\x00\n\uFFFF": ToMQTT(m).User,
		} {
			for _, p := range list {
				if len(list) != 3 || len(p.Value) > 65535 || !utf8.ValidString(p.Value) || strings.ContainsAny(p.Value, forbidden) {
					t.Errorf("%.20q gives %d headers, and %s:%.20q of %d bytes", text, len(list), p.Name, p.Value, len(p.Value))
				}
			}
		}
	}
}
