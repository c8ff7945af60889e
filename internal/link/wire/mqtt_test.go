package wire

import (
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"
)

const (
	mqttConnack5   = "\x20\x03\x00\x00\x00"
	mqttConnack311 = "\x20\x02\x01\x00"
)

func mqttPacket(first byte, body string) string { return string([]byte{first, byte(len(body))}) + body }

// mqttHears has a peer parse what a server sends, so many bytes at a time.
func mqttHears(isMQTT5 bool, data string, step int) (p *mqttPeer, err error) {
	p = newMQTT(newLine(nil), Options{IsMQTT5: isMQTT5, Password: "secret", Window: 10, MaxHeaders: 2, MaxHeaderBytes: 10, MaxMessageBytes: 100})
	for start, end := 0, 0; end < len(data); {
		for end = min(end+step, len(data)); start < end; {
			size, err := p.parse([]byte(data[start:end]))
			if err != nil {
				return p, err
			} else if size == 0 {
				break
			}
			start += size
		}
	}
	return p, nil
}

var mqttAnswers = map[string]struct {
	packet string
	want   []Answer
}{
	"nobody listens":      {mqttPacket(0x40, "\x00\x01\x10"), []Answer{{ID: 1}}},
	"full":                {mqttPacket(0x50, "\x00\x01\x97"), []Answer{{ID: 1, Verdict: Busy, Reason: "quota exceeded (0x97)"}}},
	"an unlisted code":    {mqttPacket(0x40, "\x00\x01\x95"), []Answer{{ID: 1, Verdict: Refused, Reason: "packet too large (0x95)"}}},
	"a password is cut":   {mqttPacket(0x40, "\x00\x01\x87\x09\x1f\x00\x06secret"), []Answer{{ID: 1, Verdict: Refused, Reason: "not authorized (0x87): …"}}},
	"a forgotten release": {mqttPacket(0x70, "\x00\x01\x92"), []Answer{{ID: 1, Verdict: Completed}}},
	"ends over a message": {mqttPacket(0xE0, "\x9a"), []Answer{{Verdict: Refused, Reason: "retain not supported (0x9a)"}}},
	"ends as it is full":  {mqttPacket(0xE0, "\x97"), []Answer{{Verdict: Busy, Reason: "quota exceeded (0x97)"}}},
	"ends as it stops":    {mqttPacket(0xE0, "\x8b"), nil},
}

func TestWhatAnMQTTServerSaysBecomesAnAnswer(t *testing.T) {
	for name, test := range mqttAnswers {
		p, err := mqttHears(true, mqttConnack5+test.packet, 1)
		if !reflect.DeepEqual(p.newAnswers, test.want) || (err != nil) != strings.HasPrefix(name, "ends") {
			t.Errorf("%s: got %+v and %v, want %+v", name, p.newAnswers, err, test.want)
		}
	}
}

func TestOnlyAGatewayThatHasPromisedGivesMessageIDs(t *testing.T) {
	publish := mqttPacket(0x32, "\x00\x01t\x00\x01\x12\x26\x00\x0apontoon-id\x00\x031-2")
	for connack, want := range map[string]string{mqttConnack5: "", mqttPacket(0x20, "\x00\x00\x14\x26\x00\x0cpontoon-link\x00\x03ids"): "1-2"} {
		if p, err := mqttHears(true, connack+publish, 1); err != nil || p.newcomers[0].MessageID != want {
			t.Errorf("got %+v and %v, want the id %q", p.newcomers, err, want)
		}
	}
}

// FuzzMQTTServer checks that nothing from a server makes a link panic, and that its pieces make no difference.
func FuzzMQTTServer(f *testing.F) {
	for _, test := range mqttAnswers {
		f.Add(true, mqttConnack5+test.packet)
	}
	for _, seed := range []string{
		mqttPacket(0x20, "\x01\x00\x11\x21\x00\x0a\x24\x01\x25\x00\x27\x00\x00\x01\x00\x13\x00\x05\x29\x00"),
		mqttPacket(0x20, "\x00\x01"), mqttPacket(0x20, "\x00\x00\x02\x24\x00"), mqttConnack5 + mqttConnack5, "\xd0\x00",
		mqttConnack5 + mqttPacket(0x35, "\x00\x01t\x00\x07\x09\x0b\x02\x0b\x03\x02\x00\x00\x00\x09body") + mqttPacket(0x62, "\x00\x07"),
		mqttConnack5 + mqttPacket(0x32, "\x00\x01\xff\x00\x07\x04\x08\x00\x01#body") + mqttPacket(0x30, "\x00\x00\x03\x23\x00\x01"),
		mqttConnack5 + mqttPacket(0x30, strings.Repeat("x", 120)) + mqttPacket(0x90, "\xff\xff\x00\x87") + mqttPacket(0xB0, "\xff\xfe\x00\x11") + "\xf0\x00",
	} {
		f.Add(true, seed)
	}
	f.Add(false, mqttConnack311+mqttPacket(0x3B, "\x00\x01t\x00\x07body")+mqttPacket(0x90, "\xff\xff\x80")+mqttPacket(0xB0, "\xff\xfe")+"\xd0\x00\x82\x00")
	f.Fuzz(func(t *testing.T, isMQTT5 bool, data string) {
		whole, wholeErr := mqttHears(isMQTT5, data, len(data))
		split, splitErr := mqttHears(isMQTT5, data, 1)
		if (wholeErr == nil) != (splitErr == nil) || !reflect.DeepEqual(whole.newAnswers, split.newAnswers) || len(whole.newcomers) != len(split.newcomers) {
			t.Fatalf("at once: %v, %+v; by the byte: %v, %+v", wholeErr, whole.newAnswers, splitErr, split.newAnswers)
		}
		for _, a := range whole.newcomers {
			if a.Kind == Delivered && (!utf8.ValidString(a.Message.Topic) || a.IsQoS2 && a.PacketID == 0) {
				t.Fatalf("%+v is no message", a)
			}
		}
	})
}
