package convert

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pontoon/internal/message"
)

func TestPropertiesBecomeHeaders(t *testing.T) {
	t.Parallel()
	m := &message.Message{Topic: "a/b.c", Body: []byte("x"), ExpiresMs: 5, Properties: &message.Properties{
		ContentType: "text/csv", HasContentType: true, ReplyTo: "r/1", Correlation: []byte("c"), User: pairs("k", "2", "j", "", "k", "1"),
	}}
	want := pairs("destination", "/topic/a.b/c", "amq-msg-type", "text", "content-type", "text/csv", "reply-to", "/topic/r.1",
		"correlation-id", "c", "expires", "5", "k", "2", "j", "", "k", "1")
	if got := (&Peer{Dialect: RabbitMQ, Version: "1.2"}).ToSTOMP(nil, m, false).Headers; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	want = pairs("destination", "/topic/t", "amq-msg-type", "text")
	if got := modern.ToSTOMP(nil, &message.Message{Topic: "t", Body: []byte("{}")}, false).Headers; !slices.Equal(got, want) {
		t.Errorf("a bare message has %q", got)
	}
}

func TestNoUserPropertyPassesForOneOfOurHeaders(t *testing.T) {
	t.Parallel()
	ours := strings.Fields(`destination content-type content-length amq-msg-type reply-to correlation-id expires expiration
		retain persistent transformation receipt receipt-id transaction login passcode message-id subscription ack timestamp
		redelivered JMSXDeliveryCount JMSXUserID discard-indication topic browser dlq-reason dlq-anything`)
	for _, name := range append(ours, "") {
		for _, spelling := range []string{name, strings.ToUpper(name), " " + name + "\r"} {
			if got := UserHeader(spelling); got != "user."+spelling {
				t.Errorf("%q is delivered as %q", spelling, got)
			}
		}
	}
	for _, name := range []string{"type", "priority", "JMSXGroupID", "user.ack", "acknowledge", "dlq"} {
		if got := UserHeader(name); got != name {
			t.Errorf("%q is delivered as %q", name, got)
		}
	}
}

func TestOnlyActiveMQsTextHasNoLength(t *testing.T) {
	t.Parallel()
	for _, d := range dialects {
		for m, want := range map[*message.Message]bool{
			sent(t, "words"): d != ActiveMQ,
			sent(t, "words", "amq-msg-type", "bytes"): true,
			sent(t, "a\x00", "amq-msg-type", "TEXT"):  true,
		} {
			if got := (&Peer{Dialect: d, Version: "1.2"}).ToSTOMP(nil, m, false).HasLength; got != want {
				t.Errorf("%s: %q with format %d has a length: %v", d, m.Body, m.Format, got)
			}
		}
	}
}

func TestMQTTIsToldTheFormatUnlessItsOwnSenderDidNot(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		m                 *message.Message
		hasFormat, isText bool
	}{
		{&message.Message{Body: []byte("words")}, false, false},
		{&message.Message{Body: []byte("words"), Format: message.FormatUnspecified}, true, false},
		{&message.Message{Body: []byte("\xff"), Format: message.FormatText}, true, true},
		{sent(t, "words"), true, true},
		{sent(t, "\x01"), true, false},
		{sent(t, "\x01", "amq-msg-type", "text"), true, true},
		{sent(t, "\xff", "amq-msg-type", "text"), true, false},
		{sent(t, "<pojo/>", "transformation", "jms-object-xml"), true, false},
	} {
		if got := ToMQTT(c.m); got.HasFormat != c.hasFormat || got.IsText != c.isText || string(got.Body) != string(c.m.Body) {
			t.Errorf("%q with format %d is seen as %+v", c.m.Body, c.m.Format, got)
		}
	}
}

func TestAMapIsConvertedForEachSubscriberAlone(t *testing.T) {
	t.Parallel()
	const xml = "<map><entry><string>n</string><int>7</int></entry></map>"
	m := sent(t, xml, "transformation", "jms-map-xml", "content-type", "text/xml")
	if got := ToMQTT(m); string(got.Body) != `{"n":7}` || !got.IsText || got.ContentType != "application/json" || got.User != nil {
		t.Errorf("MQTT sees %+v", got)
	}
	for _, c := range []struct {
		wantsMaps bool
		want      [3]string
	}{
		{true, [3]string{`{"map":{"entry":[{"string":"n","int":7}]}}`, "jms-map-json", "application/json"}},
		{false, [3]string{xml, "jms-map-xml", "text/xml"}},
	} {
		view := modern.ToSTOMP(nil, m, c.wantsMaps)
		label, _ := lookup(view.Headers, "transformation")
		contentType, _ := lookup(view.Headers, "content-type")
		if got := [3]string{string(view.Body), label, contentType}; got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestAValueTooLongForMQTTIsSplitBetweenCharacters(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("😀", 40_000)
	m := sent(t, "", "k", long, "last", "1")
	got := ToMQTT(m).User
	var joined string
	for _, p := range got[:len(got)-1] {
		if p.Name != "k" || len(p.Value) > 65535 || !utf8.ValidString(p.Value) {
			t.Errorf("a piece is named %q and has %d bytes", p.Name, len(p.Value))
		}
		joined += p.Value
	}
	if joined != long || got[len(got)-1].Name != "last" || m.Properties.User[0].Value != long {
		t.Error("the pieces do not make the value, or the message was changed")
	}
}

func FuzzWhatIsAcceptedCanBeDelivered(f *testing.F) {
	f.Add("transformation", "jms-map-json", []byte(`{"map":{"entry":{"string":["s","x"]}}}`))
	f.Add("transformation", "jms-map-xml", []byte(`<list><int>1</int></list>`))
	f.Add("amq-msg-type", "text", []byte("\x00\xff"))
	f.Add("Content-Length", "0", []byte("\x00"))
	f.Add("reply-to", "/queue/a.b", []byte(`{"a":1}`))
	f.Fuzz(func(t *testing.T, name, value string, body []byte) {
		p := &Peer{Dialect: ActiveMQ, Version: "1.1", Token: "T"}
		if !utf8.ValidString(name) || !utf8.ValidString(value) {
			t.Skip("the frame parser refuses these")
		}
		m, _, err := p.FromSTOMP(pairs("destination", "/topic/t", name, value), body, nowMs)
		if err != nil {
			return
		}
		if view := ToMQTT(m); view.IsText && !utf8.Valid(view.Body) {
			t.Errorf("MQTT is told that %q is text", view.Body)
		}
		for _, wantsMaps := range []bool{false, true} {
			view := p.ToSTOMP(nil, m, wantsMaps)
			if _, forged := lookup(view.Headers, "content-length"); forged || !view.HasLength && slices.Contains(view.Body, 0) {
				t.Errorf("the end of %q cannot be found: %q", view.Body, view.Headers)
			}
		}
	})
}
