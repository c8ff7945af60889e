package link

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"

	"pontoon/convert"
	"pontoon/internal/message"
)

func wantSame(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s is %+v, want %+v", what, got, want)
	}
}

func userProperties(pairs ...string) (user []message.Property) {
	for i := 0; i < len(pairs); i += 2 {
		user = append(user, message.Property{Name: pairs[i], Value: pairs[i+1]})
	}
	return user
}

func TestAnEnvelopeHoldsHeadersAndBody(t *testing.T) {
	for _, test := range []struct {
		name, body string
		properties *message.Properties
		want       string
	}{
		{"text", "a<b", nil, `{"headers":{},"body":"a<b"}`},
		{"nothing", "", nil, `{"headers":{},"body":""}`},
		{"JSON", `{"n": 12345678901234567890}`, nil, `{"headers":{},"body":{"n":12345678901234567890}}`},
		{"a number is text", "7", nil, `{"headers":{},"body":"7"}`},
		{"bytes", "\x00\xff", nil, `{"headers":{},"body_base64":"AP8="}`},
		{"a map", `{"map":{"entry":{"string":"n","int":7}}}`, &message.Properties{Transformation: convert.MapJSON}, `{"headers":{},"body":{"n":7}}`},
		{"a request", "x", &message.Properties{ReplyTo: "a/b", Correlation: []byte{0, 0xFF}}, `{"headers":{"correlation-id":"base64,AP8=","reply-to":"a/b"},"body":"x"}`},
		{"the first of a name, and none of the links' own", "x", &message.Properties{User: userProperties("a", "1", "a", "2", message.ViaProperty, "v")},
			`{"headers":{"a":"1"},"body":"x"}`},
	} {
		m := &message.Message{Topic: "t", Body: []byte(test.body), Properties: test.properties}
		wrap(m, false)
		wantSame(t, test.name, string(m.Body), test.want)
	}
}

var goodEnvelopes = []struct {
	envelope, body string
	isText         bool
	properties     message.Properties
}{
	{`{"body":"x"}`, "x", true, message.Properties{}},
	{`{"headers":{}}`, "", true, message.Properties{}},
	{`{"body":{"n": 1}}`, `{"n": 1}`, true, message.Properties{}},
	{`{"body_base64":"eA=="}`, "x", false, message.Properties{}},
	{`{"headers":{"priority":7,"message-id":"m"},"body":1}`, "1", true, message.Properties{User: userProperties("user.message-id", "m", "priority", "7")}},
	{`{"headers":{"reply-to":"/queue/q","correlation-id":"c","destination":"/topic/elsewhere"},"body":null}`, "", true,
		message.Properties{ReplyTo: "$queue/q", Correlation: []byte("c"), CorrelationIsHeader: true}},
}

var badEnvelopes = []string{
	"", "x", "null", "{}", "[]", `{"temp":1}`, `{"body":1} {}`, `{"headers":[]}`, `{"body":1,"body_base64":"eA=="}`, `{"body_base64":"!"}`,
	`{"headers":{"reply-to":"a/#"}}`, `{"headers":{"expires":"soon"}}`,
}

func TestAnEnvelopeIsOpened(t *testing.T) {
	for _, test := range goodEnvelopes {
		m := &message.Message{Topic: "t", Body: []byte(test.envelope)}
		if err := unwrap(m); err != nil {
			t.Fatalf("%s: %v", test.envelope, err)
		}
		wantSame(t, test.envelope, []any{m.Topic, string(m.Body), convert.IsText(m), *m.Properties}, []any{"t", test.body, test.isText, test.properties})
	}
}

func TestWhatIsNoEnvelopeIsLeftAlone(t *testing.T) {
	for _, body := range badEnvelopes {
		if m := (&message.Message{Body: []byte(body)}); unwrap(m) == nil || string(m.Body) != body || m.Properties != nil {
			t.Errorf("%q became %+v", body, m)
		}
	}
}

func FuzzEnvelope(f *testing.F) {
	for _, test := range goodEnvelopes {
		f.Add([]byte(test.envelope))
	}
	for _, body := range append(badEnvelopes, "\x00\xff", "é\U0001F600\n") {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		_ = unwrap(&message.Message{Body: body}) // it may refuse, and may not panic
		m := &message.Message{Topic: "t", Body: body}
		wrap(m, true)
		var compact bytes.Buffer
		_ = json.Compact(&compact, body) // JSON loses its spacing, and for anything else this stays empty
		if err := unwrap(m); err != nil || !bytes.Equal(m.Body, body) && (compact.Len() == 0 || !bytes.Equal(m.Body, compact.Bytes())) {
			t.Errorf("%q came back as %q, %v", body, m.Body, err)
		}
	})
}
