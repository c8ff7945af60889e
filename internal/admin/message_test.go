package admin_test

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"pontoon/deadletter"
	"pontoon/internal/admin"
	"pontoon/internal/manage"
	"pontoon/internal/message"
	"pontoon/qos"
)

func held(body string) []manage.Held {
	return []manage.Held{{ID: "7", Topic: "a/b", State: "waiting", Deliveries: 1, Message: &message.Message{
		ID: message.ID{Incarnation: 1, Serial: 2}, Topic: "$queue/DLQ", Body: []byte(body), Publisher: "p", TimestampMs: 1500, Level: qos.AtLeastOnce}}}
}

func TestDeadLetterFields(t *testing.T) {
	r := newRig()
	r.engine.Held, r.engine.Sparse = held("<b>"), true
	r.engine.Held[0].Letter = &deadletter.Letter{Reason: deadletter.Full, Subscription: "queue.q", TimeMs: 2000}
	r.engine.Held[0].Message.Properties = &message.Properties{
		User:  []message.Property{{Name: "x", Value: "first"}, {Name: "x", Value: "second"}, {Name: "dlq-reason", Value: "forged"}},
		Added: []message.Property{{Name: "dlq-reason", Value: "full"}},
	}
	wantBody(t, r.do("GET /dead-letters/7"), `{"id":"7","message_id":"1-2","destination":"/queue/DLQ","topic":"a/b","publisher":"p",`+
		`"timestamp":"1970-01-01T00:00:01.5Z","persistent":true,"size":3,"state":"waiting","deliveries":1,`+
		`"reason":"full","subscription":"queue.q","attempts":0,"time":"1970-01-01T00:00:02Z","detail":"",`+
		`"headers":{"amq-msg-type":"text","destination":"/queue/DLQ","dlq-reason":"full","message-id":"1-2","persistent":"true",`+
		`"timestamp":"1500","user.dlq-reason":"forged","x":"first"},"body":"\u003cb\u003e"}`)
}

func TestListsCutBodiesAndTheSingleLetterIsWhole(t *testing.T) {
	for _, test := range []struct {
		name, body string
		text       bool
		shown      int
	}{
		{"empty", "", true, 0},
		{"text that just fits", strings.Repeat("a", 4096), true, 4096},
		{"text is cut between characters", strings.Repeat("€", 2000), true, 4095},
		{"short bytes", "\x00\xff", false, 2},
		{"bytes that start as text", strings.Repeat("a", 5000) + "\xff", false, 4096},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newRig()
			r.engine.Held = held(test.body)
			check := func(m admin.Message, want string) {
				got, other, truncated := m.Body, m.BodyBase64, want != test.body
				if !test.text {
					got, other, want = other, got, base64.StdEncoding.EncodeToString([]byte(want))
				}
				if got == nil || *got != want || other != nil || m.Truncated != truncated || m.Size != len(test.body) || m.Letter != nil {
					t.Errorf("got %+v", m)
				}
			}
			check(decode[manage.List[admin.Message]](t, r.do("GET /dead-letters"), http.StatusOK).Items[0], test.body[:test.shown])
			check(decode[admin.Message](t, r.do("GET /dead-letters/7"), http.StatusOK), test.body)
		})
	}
}
