package link

import (
	"strings"
	"testing"

	"pontoon/configs"
	"pontoon/internal/door"
	"pontoon/internal/link/mapping"
	"pontoon/internal/link/wire"
	"pontoon/internal/message"
)

// conversions returns both directions of a link to ActiveMQ.
func conversions() (outbound, inbound) {
	rule := func(from, to, envelope string) configs.LinkRule {
		return configs.LinkRule{From: from, To: to, Envelope: envelope, Transformation: "none"}
	}
	compiled := compile(&configs.Link{
		URL: []string{"stomp://127.0.0.1"}, Dialect: "activemq",
		Out: []configs.LinkRule{rule("up/#", "/topic/up.{1}", "none"), rule("old", "/queue/old", "json")},
		In:  []configs.LinkRule{rule("/topic/down.>", "down/{1}", "none"), rule("/queue/new", "new", "json"), rule("/topic/>", "all/{1}", "none")},
	})
	replies := mapping.Replies{Link: "erp", Secret: "secret", Peer: mapping.ActiveMQ}
	return outbound{rules: &compiled, replies: replies, incarnation: 1}, inbound{rules: &compiled, replies: replies, ownMarks: "00000001"}
}

func TestOutboundNamesAndStampsACopy(t *testing.T) {
	out, _ := conversions()
	user := []string{"a", "1", message.ViaProperty, "earlier", "transformation", "jms-map-json"}
	stored, d := &message.Message{Topic: "up/a.b/c", Properties: &message.Properties{User: userProperties(user...)}}, new(departure)
	_, err := out.prepare(d, stored, 0)
	wantSame(t, "the departure", []any{err, d.Message.Topic, d.WantsMaps}, []any{nil, "/topic/up.a/b.c", true})
	wantSame(t, "its properties", d.Message.Properties.User,
		userProperties("a", "1", message.DedupProperty, stored.ID.String(), message.ViaProperty, "earlier,"+message.Mark(1, stored.Topic)))
	wantSame(t, "the stored message", []any{stored.Topic, stored.Properties.User}, []any{"up/a.b/c", userProperties(user...)})
}

func TestOutboundGivesUp(t *testing.T) {
	out, _ := conversions()
	for _, test := range []struct {
		name, topic, via string
		want             door.Op
	}{
		{"a list", "up/a,b", "", door.OpUnfit},
		{"a wildcard", "up/>", "", door.OpUnfit},
		{"no envelope", "old", "", door.OpUnfit},
		{"no rule", "other", "", door.OpReject},
		{"a made-up address", "$link/erp/AAAAAAAAAAAAAAAAAAAAAAAA", "", door.OpReject},
		{"too many hops", "up/a", strings.Repeat("x,", maxHops), door.OpReject},
	} {
		m := &message.Message{Topic: test.topic, Properties: &message.Properties{User: userProperties(message.ViaProperty, test.via)}}
		op, err := out.prepare(new(departure), m, 0)
		wantSame(t, test.name, []any{op, err != nil}, []any{test.want, true})
	}
}

func TestInboundChoosesTheTopic(t *testing.T) {
	_, in := conversions()
	answers := in.replies.Remote(mapping.Return{Name: "answers"})
	down, wide := in.rules.in[0].id, in.rules.in[2].id
	for _, test := range []struct {
		name, destination string
		subscription      uint32
		want              string
	}{
		{"by its subscription", "/topic/down.a/b", down, "down/a.b"},
		{"by another", "/topic/down.a", wide, "all/down/a"},
		{"an advisory", "/topic/ActiveMQ.Advisory.Topic", wide, "ignored"},
		{"a wildcard here", "/topic/down.+", down, "refused"},
		{"an answer", answers, mapping.ReplyID, "answers"},
		{"a wide rule's copy of an answer", answers, wide, "ignored"},
		{"a made-up address", answers + "AAAA", mapping.ReplyID, "refused"},
	} {
		m := &message.Message{Topic: test.destination}
		note := in.prepare(&wire.Arrival{Subscription: test.subscription, Message: m})
		if note == nil {
			m.Topic = "ignored"
		} else if note.Refusal != nil {
			m.Topic = "refused"
		}
		wantSame(t, test.name, m.Topic, test.want)
	}
}

func TestInboundIDsCountForEachRule(t *testing.T) {
	_, in := conversions()
	id := func(rule int) string {
		return in.prepare(&wire.Arrival{Subscription: in.rules.in[rule].id, MessageID: "m", Message: &message.Message{Topic: "/topic/down.a"}}).MessageID
	}
	if first := id(0); first != id(0) || first == id(2) {
		t.Errorf("the ids are %q and %q", first, id(2))
	}
}

func TestAnAnswerFindsTheWayThatItsRequestCame(t *testing.T) {
	out, in := conversions()
	for _, test := range []struct {
		name, replyTo, local, answer string
		rule                         int
	}{
		{"by a rule", "/topic/up.a", "up/a", "ok", 0},
		{"to a temporary queue", "/remote-temp-queue/ID:1.2", "$link/erp/", "ok", 0},
		{"in an envelope", "/queue/answers", "$link/erp/", `{"body":"ok"}`, 1},
		{"without the envelope", "/queue/answers", "$link/erp/", "ok", 1},
	} {
		request := &message.Message{Topic: []string{"/topic/down.a", "/queue/new"}[test.rule], Properties: &message.Properties{ReplyTo: test.replyTo}}
		in.prepare(&wire.Arrival{Subscription: in.rules.in[test.rule].id, MessageID: "m", Message: request})
		p, d := request.Properties, new(departure)
		if _, err := out.prepare(d, &message.Message{Topic: p.ReplyTo, Body: []byte(test.answer)}, 0); err != nil {
			t.Fatalf("%s: %v", test.name, err)
		}
		wantSame(t, test.name, []any{strings.HasPrefix(p.ReplyTo, test.local), string(p.Correlation), d.Message.Topic, string(d.Message.Body)},
			[]any{true, "m", test.replyTo, "ok"})
	}
}
