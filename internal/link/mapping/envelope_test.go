package mapping

import "testing"

func TestAnEnvelopesReplyToIsFoundHoweverItIsWritten(t *testing.T) {
	for body, want := range map[string]string{
		`{"headers":{"reply-to":"a/b"},"body":1}`:        "a/b",
		`{"headers":{"reply-to":"/topic/a"}}`:            "a",
		`{"HEADERS":{"reply\u002dto":"/queue/q"}}`:       "$queue/q",
		`{"headers":{"reply-to":"a","reply-to":"b"}}`:    "b",
		`{"headers":{"reply-to":"a"},"headers":{"n":1}}`: "a",
		`{"headers":{"reply-to":7}}`:                     "7",
		`{"headers":{"reply-to":null}}`:                  "",
		`{"body":{"headers":{"reply-to":"a"}}}`:          "",
		`reply-to`:                                       "",
	} {
		if got := EnvelopeReplyTo([]byte(body)); got != want {
			t.Errorf("%s gave %q, want %q", body, got, want)
		}
	}
}
