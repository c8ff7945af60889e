package bench

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"pontoon/internal/dial"
	"pontoon/internal/mqtt/packet"
)

func smallLoad(url string) Options {
	at, _ := dial.Parse(url) // a test that dials nothing gives none
	return Options{PublishAt: at, SubscribeAt: at, QoS: 1, Publishers: 1, Subscribers: 1, BodyBytes: stampBytes, Window: 4, Lead: 8, Topics: 1,
		Duration: time.Hour, MQTTVersion: "5", Separator: "/", patience: 2 * time.Second}
}

func noProgress(time.Duration, Rates, float64) {}

// runFake stops a load, as Ctrl-C would, once a faulty server has had 100 messages.
func runFake(t *testing.T, change func(*Options), f fault) (*Result, error) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	server := startFake(t, func(s sequence) (packet.Code, []sequence) {
		if s == 100 {
			stop()
		}
		return f(s)
	})
	options := smallLoad(server.url)
	change(&options)
	result, err := Run(ctx, options, noProgress)
	server.mu.Lock()
	defer server.mu.Unlock()
	for id, durable := range server.sessions {
		if durable {
			t.Errorf("the session of %s remains", id)
		}
	}
	return result, err
}

// instead delivers other messages in place of some.
func instead(others map[sequence][]sequence) fault {
	return func(s sequence) (packet.Code, []sequence) {
		if deliver, found := others[s]; found {
			return packet.Success, deliver
		}
		return packet.Success, []sequence{s}
	}
}

func TestEachFaultIsReported(t *testing.T) {
	type swaps = map[sequence][]sequence
	wholeLead := swaps{10: nil, 11: nil, 12: nil, 13: nil, 14: nil, 15: nil, 16: nil, 17: nil}
	for _, test := range []struct {
		name  string
		qos   uint8
		fault fault
		want  Counts
		fails bool
	}{
		{"none", 1, instead(nil), Counts{}, false},
		{"dropped", 1, instead(swaps{5: nil, 50: nil}), Counts{Lost: 2}, true},
		{"repeated", 1, instead(swaps{5: {5, 5}, 9: {9, 2}}), Counts{Duplicated: 2}, false},
		{"swapped", 1, instead(swaps{5: nil, 6: {6, 5}}), Counts{OutOfOrder: 1}, true},
		{"a whole lead of Direct messages dropped", 0, instead(wholeLead), Counts{Lost: 8}, false},
		{"refused", 1, func(s sequence) (packet.Code, []sequence) {
			if s < 30 {
				return packet.QuotaExceeded, nil
			}
			return packet.Success, []sequence{s}
		}, Counts{Refused: 30}, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			result, err := runFake(t, func(o *Options) { o.QoS = test.qos }, test.fault)
			if err != nil {
				t.Fatal(err)
			}
			want := test.want
			want.Published = max(result.Published, 101)
			want.Acknowledged = (want.Published - want.Refused) * uint64(test.qos)
			want.Delivered = want.Published - want.Refused - want.Lost
			if result.Counts != want || (result.Verdict() != nil) != test.fails || strings.Contains(result.Refusal, "it is full") != (want.Refused > 0) {
				t.Errorf("got %+v and %v, want %+v", result, result.Verdict(), want)
			}
		})
	}
}

func TestLatencyUnderARateIncludesTheWaitToSend(t *testing.T) {
	t.Parallel()
	// All are due at once, and go one at a time, so the median message waits for dozens of others.
	const each = time.Millisecond
	result, err := runFake(t, func(o *Options) { o.Rate, o.Window = maxRate, 1 }, func(s sequence) (packet.Code, []sequence) {
		<-time.After(each)
		return packet.Success, []sequence{s}
	})
	if err != nil || result.Latency.P50 < 40 {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestAServerThatStopsEndsTheRun(t *testing.T) {
	for want, answer := range map[string]packet.Code{"stopped answering": noAnswer, "delivered nothing": packet.Success} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			var last sequence
			_, err := runFake(t, func(*Options) {}, func(s sequence) (packet.Code, []sequence) {
				last = s
				return answer, nil
			})
			// At most ten probes go past the lead of 8.
			if err == nil || !strings.Contains(err.Error(), want) || last >= 18 || answer == noAnswer && last != 3 {
				t.Errorf("got %v after message %d", err, last)
			}
		})
	}
}

func TestAFailureToStartIsOneLine(t *testing.T) {
	saying := func(text string) string {
		return listen(t, func(conn net.Conn) {
			_, _ = io.WriteString(conn, text)
			_, _ = io.Copy(io.Discard, conn)
		})
	}
	for _, test := range []struct{ url, want string }{
		{"mqtt://127.0.0.1:0", "cannot reach the server"},
		{"mqtt://" + saying(""), "stopped answering"},
		{"mqtt://" + saying("\x20\x02\x00\x04"), "refused the connection with reason code 0x04 (bad user name or password)"},
		{"mqtt://" + saying("ERROR\n\n\x00"), "does not speak MQTT"},
		{"mqtt://" + saying("\x20\x02\x00\x01"), "add --mqtt-version 3.1.1"},
		{"mqtt://" + listen(t, func(conn net.Conn) { _, _ = conn.Read(make([]byte, 1000)) }), "no reason; if it does not speak MQTT 5"},
		{"stomp://" + saying("HTTP/1.1 400 Bad Request\r\n"), "does not speak STOMP"},
		{"stomp://" + saying("ERROR\nmessage:Denied\n\nwrong login\nmore\x00"), `refused: "Denied: wrong login"`},
	} {
		t.Run(test.want, func(t *testing.T) {
			t.Parallel()
			result, err := Run(t.Context(), smallLoad(test.url), noProgress)
			if result != nil || err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "\n") {
				t.Errorf("got %v, %v", result, err)
			}
		})
	}
}

func TestWorstSecondShowsAStallThatTheWholeRunHides(t *testing.T) {
	r := newRun(smallLoad(""))
	r.flows = []*flow{newFlow(r.Options, 0)}
	for second := range 200 {
		latency := time.Millisecond
		if second == 70 {
			latency = time.Second
		}
		r.flows[0].latency.add(latency)
		if got := r.closeSecond(); got != latency {
			t.Fatalf("second %d has a p99 of %v", second, got)
		}
	}
	if got := r.result(time.Minute).Latency; got.P99 > 2 || got.WorstP99 != 1000 {
		t.Errorf("got %+v", got)
	}
}

func TestDisorderAcrossTopicsIsOnlyReported(t *testing.T) {
	t.Parallel()
	result, err := runFake(t, func(o *Options) { o.Topics = 2 }, instead(map[sequence][]sequence{5: nil, 6: {6, 5}}))
	if err != nil || result.OutOfOrder != 1 || result.Verdict() != nil {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestOptionsThatConflictAreRefused(t *testing.T) {
	for want, change := range map[string]func(*Options){
		"do not go with --queue": func(o *Options) { o.Queue, o.Topics = true, 2 },
		"speaks MQTT 5 or STOMP": func(o *Options) { o.Properties, o.MQTTVersion = 1, "3.1.1" },
		"1000000 topics":         func(o *Options) { o.Publishers, o.Topics = 2, maxTopics },
		"--pid needs --sessions": func(o *Options) { o.PID = 1 },
	} {
		options := smallLoad("mqtt://127.0.0.1:0")
		change(&options)
		if _, err := Run(t.Context(), options, noProgress); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
