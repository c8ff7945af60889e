package selector

import (
	"testing"

	"pontoon/convert"
	"pontoon/internal/message"
	"pontoon/qos"
)

func fullMessage() *message.Message {
	return &message.Message{
		ID: message.ID{Incarnation: 10, Serial: 11}, Topic: "$queue/DLQ", Body: []byte(`{"temp":21.5}`),
		TimestampMs: 1000, ExpiresMs: 2000, Level: qos.AtLeastOnce,
		Properties: &message.Properties{
			ContentType: "text/plain", HasContentType: true, ReplyTo: "$queue/answers", Correlation: []byte("req-7"), Transformation: "x",
			User:  properties("priority", "9", "type", "car", "JMSXGroupID", "g", "n", "1", "n", "2", "f", "2.5", "on", "true"),
			Added: properties("topic", "plant/7", "dlq-reason", "full"),
		},
	}
}

func TestHeadersHaveTheirJMSNames(t *testing.T) {
	verdicts{yes: {
		"JMSPriority = 9", "JMSType = 'car'", "JMSXGroupID = 'g'", "JMSCorrelationID = 'req-7'", "JMSMessageID = 'a-b'",
		"JMSTimestamp = 1000", "JMSExpiration = 2000", "JMSDeliveryMode = 'PERSISTENT'", "JMSRedelivered", "JMSXDeliveryCount = 3",
		`"message-id" = 'a-b'`, "timestamp = 1000", "expires > timestamp", "persistent", "persistent = 'true'", "redelivered",
		"topic = 'plant/7'", `"dlq-reason" = 'full'`, "n = 1",
	}}.check(t, &Subject{Message: fullMessage(), Deliveries: 2})
}

func TestBareMessageHasDefaults(t *testing.T) {
	verdicts{yes: {
		"JMSPriority = 4", "priority IS NULL", "JMSType IS NULL", "JMSCorrelationID IS NULL", "JMSExpiration = 0", "expires IS NULL",
		"JMSDeliveryMode = 'NON_PERSISTENT'", "NOT persistent", "NOT JMSRedelivered", "JMSXDeliveryCount = 1",
		`"reply-to" IS NULL`, `"content-type" IS NULL`, "transformation IS NULL", "destination = '/topic/a/b'", "topic = 'a/b'",
	}}.check(t, &Subject{Message: &message.Message{Topic: "a/b"}})
	verdicts{yes: {"topic IS NULL"}}.check(t, &Subject{Message: &message.Message{Topic: "$queue/q"}})
}

func TestSenderCannotForgeTheGatewaysHeaders(t *testing.T) {
	verdicts{yes: {
		`"dlq-reason" IS NULL`, `"user.dlq-reason" = 'full'`, "JMSXUserID IS NULL", "user.JMSXUserID = 'root'",
		"timestamp = 0", "user.timestamp = 5", "topic = 'plant/7/temp'", "user.topic = 'first'",
		"Destination IS NULL", "user.Destination = 'x'", "user.n IS NULL",
	}}.check(t, newSubject("", "dlq-reason", "full", "JMSXUserID", "root", "timestamp", "5",
		"user.topic", "first", "topic", "second", "Destination", "x", "n", "1"))
}

func TestIdentifiersAgreeWithWhatSTOMPDelivers(t *testing.T) {
	peer := convert.Peer{Dialect: convert.Standard, Version: "1.2"}
	for _, correlation := range []string{"req-7", "", " a ", "é,", "\x00\x7f", "a\nb", "base64,AP8=", "base64,YWJj", "\x01"} {
		for _, isHeader := range []bool{false, true} {
			m := fullMessage()
			m.Properties.Correlation, m.Properties.CorrelationIsHeader = []byte(correlation), isHeader
			m.Properties.User = properties("a", "1", "ack", "2", " Expires", "3", "", "4")
			for _, h := range peer.ToSTOMP(nil, m, false).Headers {
				verdicts{yes: {`"` + h.Name + `" = '` + h.Value + `'`}}.check(t, &Subject{Message: m})
			}
		}
	}
}

func TestSubjectForgetsAnEarlierMessage(t *testing.T) {
	subject := newSubject(`{"n":1}`)
	verdicts{yes: {"body.n = 1 AND destination LIKE '%temp'"}}.check(t, subject)
	subject.Message = &message.Message{Topic: "other", Body: []byte(`{"n":2}`)}
	verdicts{yes: {"body.n = 2 AND destination = '/topic/other'"}}.check(t, subject)
}

func TestHeaderComparisonsDoNotAllocate(t *testing.T) {
	m := fullMessage()
	for _, text := range []string{
		"n = 1 AND f * 2 BETWEEN n AND 9 AND on", "type > 1 OR absent = 1", "type IN ('a', 1)", "type LIKE '%c_r%'",
		"JMSCorrelationID = 'req-7' AND JMSPriority > 4 AND JMSTimestamp > 0 AND persistent AND topic LIKE 'plant/%'",
	} {
		s := mustParse(t, text)
		if n := testing.AllocsPerRun(10, func() { s.Matches(&Subject{Message: m}) }); n != 0 {
			t.Errorf("%s allocates %v times", text, n)
		}
	}
	s, subject := mustParse(t, "destination = JMSMessageID OR timestamp > expires OR body.temp > 1"), &Subject{Message: m}
	if n := testing.AllocsPerRun(10, func() { s.Matches(subject) }); n != 0 {
		t.Errorf("what a Subject has worked out is allocated %v times more", n)
	}
}

func BenchmarkMatches(b *testing.B) {
	for _, c := range [][2]string{
		{"text", "type = 'car'"},
		{"numbers", "JMSPriority > 4 AND f * 2 BETWEEN 1 AND 9"},
		{"in", "type IN ('bus', 'car', 'van')"},
		{"like", "topic LIKE '%a_t/%'"},
		{"body", "body.temp > 20"},
	} {
		b.Run(c[0], func(b *testing.B) {
			s, m := mustParse(b, c[1]), fullMessage()
			b.ReportAllocs()
			for b.Loop() {
				subject := Subject{Message: m}
				if !s.Matches(&subject) {
					b.Fatal("no match")
				}
			}
		})
	}
}
