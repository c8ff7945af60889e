package wire

import (
	"bytes"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pontoon/internal/link/mapping"
	"pontoon/internal/message"
)

var stompDialects = []mapping.Naming{mapping.Standard, mapping.ActiveMQ, mapping.Artemis, mapping.RabbitMQ}

// stompLoggedIn returns a peer with no connection, which has been welcomed by a server.
func stompLoggedIn(t *testing.T, naming mapping.Naming, server string) *stompPeer {
	t.Helper()
	s := newSTOMP(newLine(nil), Options{Naming: naming, Sends: true, Password: "hunter2", MaxHeaders: 100, MaxHeaderBytes: 4096, MaxMessageBytes: 4096})
	if _, err := s.parse([]byte("CONNECTED\nversion:1.2\nserver:" + server + "\n\n\x00")); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestSTOMPErrorsAreJudgedByTheirText(t *testing.T) {
	for text, want := range map[string]Verdict{
		"Usage Manager Memory Limit reached. Stopping producer to prevent flooding queue://not allowed": Busy,
		`AMQ229102: Address "a" is full.`:                                        Busy,
		"NOT_FOUND - home node 'a' of durable queue 'q' is down or inaccessible": Busy,
		"CONNECTION_FORCED - broker forced connection closure":                   Busy,
		"queue full": Busy,
		"User pontoon is not authorized to write to: queue://store.full":           Refused,
		"AMQ229032: User: a does not have permission='SEND' on address memory":     Refused,
		"ACCESS_REFUSED - configure access to queue 'disk' refused for user 'a'":   Refused,
		"Cannot publish to a deleted Destination: temp-queue://ID:resource-host:1": Refused,
		"the password hunter2 is wrong":                                            Refused,
	} {
		s := stompLoggedIn(t, mapping.ActiveMQ, "")
		_, err := s.parse([]byte("ERROR\nreceipt-id:7\n\n" + text + "\n\tat store.Disk\x00"))
		if a := s.newAnswers[0]; err != nil || a.ID != 7 || a.Verdict != want || strings.Contains(a.Reason, "hunter2") {
			t.Errorf("%q gave %+v, %v", text, a, err)
		}
	}
}

func TestSTOMPTextIsWrittenAsThePeerKeepsIt(t *testing.T) {
	for server, want := range map[string]string{"ActiveMQ/5.17.2": "\xed\xa0\xbd\xed\xb8\x80", "ActiveMQ/6.2.0": "\U0001F600", "": "\U0001F600"} {
		s := stompLoggedIn(t, mapping.ActiveMQ, server)
		err := s.Publish(&Outbound{ID: 1, Message: &message.Message{Topic: "/queue/a", Body: []byte("\U0001F600")}})
		if sent := string(s.unsent); err != nil || !strings.HasSuffix(sent, "\n\n"+want+"\x00") || strings.Contains(sent, "content-length") {
			t.Errorf("%q was sent %q, %v", server, sent, err)
		}
	}
}

func TestSTOMPHeadersOverAPeersLimitAreNotSent(t *testing.T) {
	for _, test := range []struct {
		naming mapping.Naming
		user   []message.Property
		fits   bool
	}{
		{mapping.ActiveMQ, []message.Property{{Name: "a", Value: strings.Repeat("x", 10_000)}}, true},
		{mapping.ActiveMQ, []message.Property{{Name: "a", Value: strings.Repeat(":", 6000)}}, false},
		{mapping.ActiveMQ, make([]message.Property, 1000), false},
		{mapping.RabbitMQ, []message.Property{{Name: "a", Value: strings.Repeat("x", 256)}}, true},
		{mapping.RabbitMQ, []message.Property{{Name: "type", Value: strings.Repeat("x", 256)}}, false},
		{mapping.RabbitMQ, []message.Property{{Name: strings.Repeat("x", 256)}}, false},
	} {
		s := stompLoggedIn(t, test.naming, "")
		err := s.Publish(&Outbound{ID: 1, Message: &message.Message{Topic: "/queue/a", Properties: &message.Properties{User: test.user}}})
		if (err == nil) != test.fits || (len(s.unsent) > 0) != test.fits {
			t.Errorf("%s with %.60q: %v", test.naming, test.user, err)
		}
	}
}

func TestAfterAStallMessagesGoSinglyAndThenTogether(t *testing.T) {
	b, now := &brake{line: newLine(nil)}, time.Now()
	send := func(count int) {
		for range count {
			b.send(func(unsent []byte) []byte { return append(unsent, 'x') }, now)
		}
	}
	want := func(when string, sent int) {
		t.Helper()
		if len(b.line.unsent) != sent {
			t.Fatalf("%s, %d were sent, want %d", when, len(b.line.unsent), sent)
		}
	}
	send(2)
	now = now.Add(2 * stallTime)
	send(1)
	want("during the stall", 3)
	b.answered(now)
	send(2 * singlesAfterStall)
	b.answered(now)
	want("while one is set aside", 3)
	for i := 1; i < singlesAfterStall; i++ {
		b.answered(now)
		want("soon after", 3+i)
	}
	b.answered(now)
	want("in the end", 3+2*singlesAfterStall)
}

const stompOddMessage = "MESSAGE\ndestination:/topic/%C3%A9%2F%25\na\\x:1\\c\nno header\nbinary:\x00\xff\n\n\xc0\x80\x00"

func TestSTOMPMessagesThatBreakTheRulesArrive(t *testing.T) {
	for naming, want := range map[mapping.Naming][2]string{
		mapping.ActiveMQ: {"/topic/%C3%A9%2F%25", "\x00"}, mapping.RabbitMQ: {"/topic/é%2F%", "\xc0\x80"},
	} {
		s := stompLoggedIn(t, naming, "")
		if _, err := s.parse([]byte(stompOddMessage)); err != nil {
			t.Fatal(err)
		}
		m := s.newcomers[0].Message
		escaped, _ := m.User(`a\x`)
		if binary, _ := m.User("binary"); [2]string{m.Topic, string(m.Body)} != want || escaped != "1:" || binary != "\uFFFD\uFFFD" {
			t.Errorf("from %s came %+v with %+v", naming, m, m.Properties)
		}
	}
}

func FuzzSTOMPPeer(f *testing.F) {
	for _, seed := range []string{
		stompOddMessage, "\n\r\nRECEIPT\nreceipt-id:1\n\n\x00RECEIPT\nreceipt-id:s2\n\n\x00RECEIPT\nreceipt-id:bye\n\n\x00",
		"ERROR\nmessage:full\nreceipt-id:65536\n\n\x00", "MESSAGE\ncontent-length:2\nexpires:x\nreply-to:queue\\c//\n\n\x00\xff\x00",
		"MESSAGE\ntransformation:jms-map-json\nsubscription:2\n\n{\"map\":\"\"}\x00", "MESSAGE\ndestination:%\n\n\xed\xa0\xbd\xed\xb8\x00", "é\U0001F600",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if utf8.Valid(data) && !bytes.Equal(fromJavaText(toJavaText(data)), data) {
			t.Errorf("%q does not come back from Java's form", data)
		}
		for _, naming := range stompDialects {
			s := stompLoggedIn(t, naming, "")
			for rest := data; ; {
				size, err := s.parse(rest)
				if rest = rest[size:]; err != nil || size == 0 {
					break
				}
			}
			for _, a := range s.newcomers {
				if a.Kind == Delivered && (a.Message == nil || !a.Message.Level.Guaranteed()) {
					t.Errorf("%q brought %+v, which could be lost", data, a)
				}
			}
		}
	})
}

func TestAnOutageIsNoRefusal(t *testing.T) {
	for text, want := range map[string][2]Verdict{ // without a receipt, and with one
		"Broker is restarting":                           {Busy, Busy},
		"down for maintenance":                           {Busy, Busy},
		"sends are not allowed during maintenance":       {Busy, Refused},
		"not authorized to write to queue://maintenance": {Refused, Refused},
		"bad message for 'restart'":                      {Refused, Refused},
		"poison":                                         {Refused, Refused},
	} {
		if got := [2]Verdict{judge(text, false), judge(text, true)}; got != want {
			t.Errorf("%q gave %v, want %v", text, got, want)
		}
	}
}

func TestSTOMP10HasNoHeartBeatsAndAnUnknownVersionIsRefused(t *testing.T) {
	s := newSTOMP(newLine(nil), Options{Heartbeat: time.Second, MaxHeaders: 10, MaxHeaderBytes: 100})
	if _, err := s.parse([]byte("CONNECTED\nversion:2.0\n\n\x00")); err == nil {
		t.Error("version 2.0 was accepted")
	}
	if _, err := s.parse([]byte("CONNECTED\nheart-beat:1,1\n\n\x00")); err != nil || s.welcome.pingEvery != 0 || s.welcome.silenceLimit != 0 {
		t.Errorf("got %+v, %v", s.welcome, err)
	}
}
