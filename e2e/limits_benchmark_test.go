package e2e

import (
	"bufio"
	"cmp"
	"flag"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

var (
	limitsMemory  = flag.String("limits.memory", "128MiB", "the max_memory of BenchmarkPeakMemory")
	limitsCommand = flag.String("limits.command", "", "a command that becomes the gateway of BenchmarkPeakMemory, as one that caps its memory does")
	limitsLarge   = flag.Int("limits.large", limitsLargest, "the size of the large message in BenchmarkPeakMemory")
	limitsCrowd   = flag.Int("limits.crowd", 1000, "how many clients misbehave in BenchmarkPeakMemory; floods have 15 times as many")
)

const (
	// limitsLoadTime is how long a misbehaving client keeps trying.
	limitsLoadTime = 4 * time.Second
	limitsLargest  = 16<<20 - 64
	limitsSTOMP    = "CONNECT\naccept-version:1.2\nhost:h\n\n\x00"
)

// limitsSend is a crowd that sends the same bytes and reads nothing.
func limitsSend(listener string, times int, data func() string) func(*limitsLoad, int) {
	return func(l *limitsLoad, count int) {
		piece := data()
		l.crowd(times*count, func(int) { _, _ = l.open(listener, limitsLoadTime, piece) })
	}
}

// limitsIgnore is a crowd of subscribers that read nothing, each with messages of its own.
func limitsIgnore(qos, messages, bytes int) func(*limitsLoad, int) {
	return func(l *limitsLoad, count int) {
		l.crowd(count, func(i int) {
			_, _ = l.talk(limitsHello()+limitsSubscribe(strconv.Itoa(i), qos), mqttCONNACK, mqttSUBACK)
		})
		publisher, err := l.talk(limitsHello(), mqttCONNACK)
		for i, began := 0, time.Now(); err == nil && i < count*messages && time.Since(began) < 2*limitsLoadTime; i++ {
			err = publisher.tryWrite(limitsPublish(strconv.Itoa(i%count), qos, bytes))
		}
	}
}

var limitsLoads = []struct {
	name string
	run  func(l *limitsLoad, count int)
}{
	{"nobody", func(*limitsLoad, int) {}},
	{"largest at once", func(l *limitsLoad, _ int) {
		publish := limitsPublish("$queue/q", 1, limitsLargest)
		l.crowd(20, func(int) {
			if _, err := l.talk(limitsHello()+publish, mqttCONNACK, mqttPUBACK); err != nil {
				l.t.Error("a client that behaves was not served:", err)
			}
		})
	}},
	{"unfinished MQTT", limitsSend("mqtt", 1, func() string { return limitsHello() + limitsPublish("a", 0, limitsLargest)[:15<<20] })},
	{"unfinished STOMP", limitsSend("stomp", 1, func() string { return limitsSTOMP + "SEND\ndestination:/topic/a\n\n" + strings.Repeat("x", 15<<20) })},
	{"unfinished small", limitsSend("mqtt", 4, func() string { return limitsHello() + limitsPublish("a", 0, 60<<10)[:50<<10] })},
	{"unfinished CONNECT", limitsSend("stomp", 2, func() string { return "CONNECT\nlogin:" + strings.Repeat("x", 250<<10) })},
	{"claimed lengths", limitsSend("mqtt", 4, func() string { return limitsHello() + limitsPublish("a", 0, limitsLargest)[:20] })},
	{"silent flood", limitsSend("mqtt", 15, func() string { return "" })},
	{"connected flood", limitsSend("stomp", 15, func() string { return limitsSTOMP })},
	{"admin flood", limitsSend("admin", 15, func() string { return "GET /healthz HTTP/1.1\r\nX: " + strings.Repeat("x", 15<<10) })},
	{"long aliases", limitsSend("mqtt", 1, func() string {
		packets := limitsHello()
		for alias := range 64 {
			packets += mqttMessage{topic: strings.Repeat(fmt.Sprintf("%02d", alias), 30_000), properties: mqttProperties{{mqttAlias, alias + 1}}}.encode(mqtt5)
		}
		return packets
	})},
	{"unread replies", limitsSend("stomp", 1, func() string {
		return limitsSTOMP + strings.Repeat(stompEncode("BEGIN", "", "transaction:t", "receipt:"+strings.Repeat("r", 2000))+stompEncode("ABORT", "", "transaction:t"), 5000)
	})},
	{"unread small", limitsIgnore(0, 200, 8<<10)},
	{"unread large", limitsIgnore(0, 1, 8<<20)},
	{"unread stored", func(l *limitsLoad, count int) {
		hello := func(i int) string { return mqttLasting(mqtt5, strconv.Itoa(i)).encode() }
		l.crowd(count, func(i int) { _, _ = l.talk(hello(i)+limitsSubscribe("stored", 1), mqttCONNACK, mqttSUBACK) })
		l.hangUp()
		for range 12 { // more than the cache holds
			_, _ = l.talk(limitsHello()+limitsPublish("stored", 1, 8<<20), mqttCONNACK, mqttPUBACK)
		}
		l.crowd(count, func(i int) { _, _ = l.talk(hello(i), mqttCONNACK) })
	}},
	{"open transactions", limitsSend("stomp", 1, func() string { return limitsTransaction(50) })},
	{"large transaction", func(l *limitsLoad, _ int) {
		if conn, err := l.open("stomp", patience, limitsTransaction(2000), stompEncode("COMMIT", "", "transaction:t", "receipt:r")); err == nil {
			c := &stompClient{socket: conn, reader: bufio.NewReader(conn)}
			_, _ = c.read()
			_, _ = c.read()
		}
	}},
}

// limitsTransaction leaves a transaction open with messages of 100 kB.
func limitsTransaction(messages int) string {
	send := stompEncode("SEND", strings.Repeat("x", 100_000), "destination:/queue/q", "transaction:t", "content-length:100000")
	return limitsSTOMP + stompEncode("BEGIN", "", "transaction:t") + strings.Repeat(send, messages)
}

// BenchmarkPeakMemory reports the gateway's peak resident memory under each kind of misbehaviour, and
// how long a client that behaves then takes to pass itself a small message and a large one. crowd-MiB
// is the peak before those two.
func BenchmarkPeakMemory(b *testing.B) {
	for _, load := range limitsLoads {
		b.Run(load.name, func(b *testing.B) {
			for b.Loop() {
				l := limitsServe(b, "limits: {max_memory: "+*limitsMemory+"}", strings.Fields(cmp.Or(*limitsCommand, binary))...)
				good, err := l.talk(mqttLasting(mqtt5, "good").encode()+limitsSubscribe("good", 1), mqttCONNACK, mqttSUBACK)
				if err != nil {
					b.Fatal(err)
				}
				l.conns = nil // it stays when the others hang up
				load.run(l, *limitsCrowd)
				b.ReportMetric(limitsPeakMiB(b, l.Process.Pid), "crowd-MiB")
				for _, message := range []struct {
					unit  string
					bytes int
				}{{"small-ms", 100}, {"large-ms", *limitsLarge}} {
					began := time.Now()
					if err := limitsEcho(good, "good", message.bytes); err != nil {
						b.Fatalf("a message of %d bytes: %v", message.bytes, err)
					}
					b.ReportMetric(float64(time.Since(began).Milliseconds()), message.unit)
				}
				b.ReportMetric(limitsPeakMiB(b, l.Process.Pid), "peak-MiB")
				b.ReportMetric(0, "ns/op")
				l.kill()
				l.hangUp()
				_ = good.conn.Close()
			}
		})
	}
}

func limitsPeakMiB(b *testing.B, pid int) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		b.Fatal("the gateway has died, or the system has no /proc:", err)
	}
	var kiB float64
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	if _, err := fmt.Sscan(line, &kiB); err != nil {
		b.Fatal(err)
	}
	return kiB / 1024
}
