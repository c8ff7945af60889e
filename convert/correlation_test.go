package convert

import (
	"bytes"
	"encoding/base64"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"pontoon/internal/message"
)

var peers = []*Peer{{Dialect: Standard, Version: "1.0"}, {Dialect: Standard, Version: "1.1"}, modern}

func withCorrelation(data []byte) *message.Message {
	return &message.Message{Topic: "t", Properties: &message.Properties{Correlation: data}}
}

func correlationSeenBy(p *Peer, m *message.Message) string {
	value, _ := lookup(p.ToSTOMP(nil, m, false).Headers, "correlation-id")
	return value
}

func correlationSentBy(t rapid.TB, p *Peer, header string) *message.Message {
	m, _, err := p.FromSTOMP(pairs("destination", "/topic/t", "correlation-id", header), nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestCorrelationIsBase64OnlyWhereItMustBe(t *testing.T) {
	t.Parallel()
	for data, want := range map[string][3]string{
		"req:é":       {"req:é", "req:é", "req:é"},
		"\x00\xff":    {"base64,AP8=", "base64,AP8=", "base64,AP8="},
		"a\nb":        {"base64,YQpi", "a\nb", "a\nb"},
		"a\rb":        {"base64,YQ1i", "base64,YQ1i", "a\rb"},
		" a":          {"base64,IGE=", " a", " a"},
		"base64,YWJj": {"base64,YWJj", "base64,YWJj", "base64,YWJj"},
		"base64,AP8=": {"base64,YmFzZTY0LEFQOD0=", "base64,YmFzZTY0LEFQOD0=", "base64,YmFzZTY0LEFQOD0="},
	} {
		for i, p := range peers {
			if got := correlationSeenBy(p, withCorrelation([]byte(data))); got != want[i] {
				t.Errorf("%s sees %q as %q, want %q", p.Version, data, got, want[i])
			}
		}
	}
}

// correlations draws from an alphabet, and often wraps the result so that it looks like the gateway's.
func correlations(alphabet ...string) *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) string {
		text := strings.Join(rapid.SliceOfN(rapid.SampledFrom(alphabet), 0, 4).Draw(t, "pieces"), "")
		for range rapid.IntRange(0, 3).Draw(t, "wrappings") {
			text = "base64," + base64.StdEncoding.EncodeToString([]byte(text))
		}
		return text
	})
}

var correlationPieces = []string{"a", "é", " ", "\t", "\n", "\r", ":", `\`, "base64,", "AP8=", "AP9=", "\x00", "\x01", "\xff"}

// fitsHeader says from the specifications which text every client of a version reads as written.
func fitsHeader(version, value string) bool {
	return naiveLooksLikeText([]byte(value)) && (version == "1.2" || !strings.Contains(value, "\r")) &&
		(version != "1.0" || !strings.Contains(value, "\n") && strings.TrimSpace(value) == value)
}

func checkCorrelationFromMQTT(t rapid.TB, data []byte) {
	for _, p := range peers {
		header := correlationSeenBy(p, withCorrelation(data))
		if back := ToMQTT(correlationSentBy(t, p, header)).Correlation; back == nil || !bytes.Equal(back, data) || !fitsHeader(p.Version, header) {
			t.Fatalf("%s saw %q as %q, and answered %q", p.Version, data, header, back)
		}
	}
}

func TestCorrelationDataComesBackFromSTOMP(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		checkCorrelationFromMQTT(t, []byte(correlations(correlationPieces...).Draw(t, "data")))
	})
}

func checkCorrelationFromSTOMP(t rapid.TB, header string) {
	for _, requester := range peers {
		if !fitsHeader(requester.Version, header) {
			continue
		}
		request := correlationSentBy(t, requester, header)
		if back := correlationSeenBy(requester, withCorrelation(ToMQTT(request).Correlation)); back != header {
			t.Fatalf("%s sent %q, and MQTT's answer has %q", requester.Version, header, back)
		}
		for _, responder := range peers {
			seen := correlationSeenBy(responder, request)
			if back := correlationSeenBy(requester, correlationSentBy(t, responder, seen)); back != header {
				t.Fatalf("%s sent %q, %s saw %q, and its answer has %q", requester.Version, header, responder.Version, seen, back)
			}
		}
	}
}

func TestACorrelationIDComesBackFromAnyResponder(t *testing.T) {
	t.Parallel()
	checkCorrelationFromSTOMP(t, "base64,YQpi") // plain text to 1.2, and to 1.0 a wrapped line end
	rapid.Check(t, func(t *rapid.T) {
		checkCorrelationFromSTOMP(t, correlations(correlationPieces...).Draw(t, "header"))
	})
}

func TestACorrelationIDWithAControlCharacterStaysAHeader(t *testing.T) {
	t.Parallel()
	if got := correlationSeenBy(peers[2], correlationSentBy(t, peers[2], "a\x01")); got != "a\x01" {
		t.Errorf("got %q", got)
	}
}

func FuzzCorrelation(f *testing.F) {
	for _, seed := range append(correlationPieces, "", "base64,AP8=", "base64,YQpi", "base64,YmFzZTY0LEFQOD0=", "base64,AP\n8=") {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = text[:min(len(text), 1000)]
		checkCorrelationFromMQTT(t, []byte(text))
		checkCorrelationFromSTOMP(t, text)
	})
}
