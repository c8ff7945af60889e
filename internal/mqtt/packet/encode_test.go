package packet

import (
	"strings"
	"testing"
)

func TestEncodesEachVersionsOwnForm(t *testing.T) {
	t.Parallel()
	v31, v311, v5 := Encoder{V31, MaxBytes}, Encoder{V311, MaxBytes}, Encoder{V5, MaxBytes}
	delivery := &Delivery{Topic: "t", QoS: 1, Dup: true, Retain: true, ID: 258, Properties: Block{}.Byte(PayloadFormat, 1), PayloadBytes: 4}
	for name, test := range map[string]struct {
		got  []byte
		want string
	}{
		"3.1 has no Session Present":   {v31.Connack(nil, true, Success, nil, ""), "\x20\x02\x00\x00"},
		"3.1.1 CONNACK":                {v311.Connack(nil, true, Success, Block{}.Byte(MaximumQoS, 0), ""), "\x20\x02\x01\x00"},
		"unknown version":              {Encoder{}.Connack(nil, false, UnsupportedVersion, nil, "why"), "\x20\x02\x00\x01"},
		"3.1.1 bad id":                 {v311.Connack(nil, false, ClientIDNotValid, nil, "why"), "\x20\x02\x00\x02"},
		"3.1.1 busy":                   {v311.Connack(nil, false, ServerBusy, nil, "why"), "\x20\x02\x00\x03"},
		"3.1.1 has no code for faults": {v311.Connack(nil, false, MalformedPacket, nil, "why"), ""},
		"3.1.1 PUBACK has no code":     {v311.Ack(nil, TypePuback, 258, NoMatchingSubscribers, ""), "\x40\x02\x01\x02"},
		"3.1.1 PUBREL":                 {v311.Ack(nil, TypePubrel, 258, Success, ""), "\x62\x02\x01\x02"},
		"3.1.1 SUBACK has one failure": {v311.Suback(nil, TypeSuback, 258, []byte{2, 0x8F, 0x97}, "why"), "\x90\x05\x01\x02\x02\x80\x80"},
		"3.1.1 UNSUBACK has no codes":  {v311.Suback(nil, TypeUnsuback, 258, []byte{0x11}, ""), "\xb0\x02\x01\x02"},
		"3.1.1 has no DISCONNECT":      {v311.Disconnect(nil, SessionTakenOver, "why"), ""},
		"3.1.1 PUBLISH":                {v311.Publish(nil, delivery), "\x3b\x09\x00\x01t\x01\x02"},
		"5 PUBLISH":                    {v5.Publish(nil, delivery), "\x3b\x0c\x00\x01t\x01\x02\x02\x01\x01"},
		"5 appends":                    {v5.Ack([]byte("x"), TypePubcomp, 258, PacketIDNotFound, ""), "x\x70\x03\x01\x02\x92"},
	} {
		if string(test.got) != test.want {
			t.Errorf("%s: got %q, want %q", name, test.got, test.want)
		}
	}
}

// A reason may quote another client's name, and a receiver may close on a control character or a
// non-character (section 1.5.4).
func TestReasonStringsAreSafeForAnyReceiver(t *testing.T) {
	t.Parallel()
	for reason, want := range map[string]string{
		"é😀 ok":                          "é😀 ok",
		"a\x00b\nc\x7f\u0085":            "a?b?c??",
		"\uffff\ufdd0\U0001fffe":         "???",
		"a\xffb":                         "ab",
		"x" + strings.Repeat("é", 40000): "x" + strings.Repeat("é", 511),
	} {
		got := Encoder{V5, MaxBytes}.Disconnect(nil, QuotaExceeded, reason)
		if string(got) != frame(0xE0, "\x97", sized("\x1f", text(want))) {
			t.Errorf("%.20q: got %.40q", reason, got)
		}
	}
}

func TestNoPacketExceedsTheClientsMaximum(t *testing.T) {
	t.Parallel()
	reason := strings.Repeat("r", 130)
	for name, encode := range map[string]func(Encoder, string) []byte{
		"CONNACK":    func(e Encoder, r string) []byte { return e.Connack(nil, false, ServerBusy, nil, r) },
		"SUBACK":     func(e Encoder, r string) []byte { return e.Suback(nil, TypeSuback, 1, []byte{0x80, 0}, r) },
		"DISCONNECT": func(e Encoder, r string) []byte { return e.Disconnect(nil, ServerBusy, r) },
		"PUBACK":     func(e Encoder, r string) []byte { return e.Ack(nil, TypePuback, 1, QuotaExceeded, r) },
	} {
		full, bare := encode(Encoder{V5, MaxBytes}, reason), encode(Encoder{V5, MaxBytes}, "")
		for limit := 1; limit <= len(full); limit++ {
			if name == "PUBACK" && limit <= len(bare) {
				continue // such a client has no room for a CONNACK either
			}
			var want []byte
			if limit == len(full) {
				want = full
			} else if limit >= len(bare) {
				want = bare
			}
			// An acknowledgement may keep its empty property block.
			got := encode(Encoder{V5, limit}, reason)
			if len(got) > limit || len(got) < len(want) || len(got) > len(want)+1 {
				t.Errorf("%s within %d bytes: got %q, want %q", name, limit, got, want)
			}
		}
	}
}
