package convert

import (
	"testing"
	"unicode/utf8"

	"pontoon/internal/message"
)

func naiveLooksLikeText(data []byte) bool {
	for _, r := range string(data) {
		if r < 0x20 && r != '\t' && r != '\r' && r != '\n' || 0x7F <= r && r <= 0x9F {
			return false
		}
	}
	return utf8.Valid(data)
}

// The fast path takes eight bytes at a time, and a borrow or carry could leak between neighbours.
func TestTextIsRecognisedForEveryPairOfBytesAtEveryOffset(t *testing.T) {
	t.Parallel()
	for offset := range 41 {
		data := []byte("~ abcdefgh~ 0123456789ABCDEFGHIJKLMNOPQRSTU")
		for pair := range 1 << 16 {
			data[offset], data[offset+1] = byte(pair>>8), byte(pair)
			if got := looksLikeText(data); got != naiveLooksLikeText(data) {
				t.Fatalf("%q is text: %v", data, got)
			}
		}
	}
}

func FuzzLooksLikeText(f *testing.F) {
	for _, seed := range []string{"", `{"temp": 21.5}`, "\x00\xff", "1234567😀\r\n\t", "\uFFFD", "12345678\u0085", "\xed\xa0\x80", "1234567\xf0\x9f"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if got := looksLikeText(data); got != naiveLooksLikeText(data) {
			t.Fatalf("%q is text: %v", data, got)
		}
	})
}

func TestTheSendersWordComesBeforeTheTopicsAndTheContent(t *testing.T) {
	t.Parallel()
	unsaid := []message.Format{message.FormatAbsent, message.FormatUnspecified, message.FormatOpen}
	anyType := []message.BodyType{message.BodyAutomatic, message.BodyText, message.BodyBytes}
	for _, c := range []struct {
		formats        []message.Format
		types          []message.BodyType
		words, control bool
	}{
		{unsaid, []message.BodyType{message.BodyAutomatic}, true, false},
		{unsaid, []message.BodyType{message.BodyText}, true, true},
		{unsaid, []message.BodyType{message.BodyBytes}, false, false},
		{[]message.Format{message.FormatText}, anyType, true, true},
		{[]message.Format{message.FormatBytes}, anyType, false, false},
	} {
		for body, want := range map[string]bool{"words": c.words, "": c.words, "a\x00": c.control, "\xff": false} {
			for _, format := range c.formats {
				for _, bodyType := range c.types {
					if got := IsText(&message.Message{Body: []byte(body), Format: format, BodyType: bodyType}); got != want {
						t.Errorf("%q with format %d and body type %d is text: %v", body, format, bodyType, got)
					}
				}
			}
		}
	}
}
