package message

import (
	"bytes"
	"reflect"
	"testing"

	"pontoon/qos"
)

func samples() []*Message {
	return []*Message{
		{Topic: "a", Body: []byte{}},
		{Topic: "a", Body: []byte{}, Properties: &Properties{HasContentType: true, Correlation: []byte{}}},
		{
			ID: ID{1<<32 - 1, 1 << 60}, Topic: "plant/1", Body: []byte{0, 255}, Publisher: "meter", TimestampMs: 1e12, ExpiresMs: 1<<63 - 1,
			Level: qos.ExactlyOnce, Retain: true, Format: FormatBytes, BodyType: BodyText,
			Properties: &Properties{
				ContentType: "text/plain", HasContentType: true, ReplyTo: "$queue/r", Correlation: []byte("c"), CorrelationIsHeader: true,
				Transformation: "jms-map-json", User: []Property{{"a", "1"}, {"", ""}, {"a", "2"}},
			},
		},
	}
}

func TestStoredFormKeepsEverything(t *testing.T) {
	for _, want := range samples() {
		stored := want.AppendStored(nil)
		if got, err := ParseStored(stored); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
		for cut := range stored {
			if _, err := ParseStored(stored[:cut]); err == nil {
				t.Errorf("the first %d of %d bytes pass for a message", cut, len(stored))
			}
		}
		if id, ok := ParseID(want.ID.String()); !ok || id != want.ID {
			t.Errorf("the id %v comes back as %v", want.ID, id)
		}
	}
}

func FuzzParseStored(f *testing.F) {
	for _, m := range samples() {
		f.Add(m.AppendStored(nil))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := ParseStored(data)
		if err != nil || max(uint8(m.Level), uint8(m.Format), uint8(m.BodyType)) >= 0x80 {
			return
		}
		stored := m.AppendStored(nil)
		if again, err := ParseStored(stored); err != nil || !bytes.Equal(again.AppendStored(nil), stored) {
			t.Fatalf("%x does not survive a second round: %v", stored, err)
		}
	})
}
