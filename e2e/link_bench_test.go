package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// linkBenchRounds are taken in turns, so that a change in the machine's load falls on both sides.
const linkBenchRounds = 5

// linkBenchServe runs a gateway, and returns its MQTT listener's URL and what ends it.
func linkBenchServe(b *testing.B, config string) (url string, stop func()) {
	l := limitsServe(b, config, binary)
	return "mqtt://" + l.addresses["mqtt"], l.kill
}

// linkBenchRate returns the messages a second that `pontoon bench` has delivered, with none lost or out of order.
func linkBenchRate(b *testing.B, arguments ...string) float64 {
	output, err := exec.Command(binary, append([]string{"bench", "--json", "--duration", "3s"}, arguments...)...).Output()
	var result scaleResult
	if err != nil || json.Unmarshal(output, &result) != nil {
		b.Fatalf("the load failed: %v: %s", err, output)
	}
	return result.PerSecond.Delivered
}

// linkBenchCompare reports the medians of two rates and of their ratio in each round, and fails if that is too low.
func linkBenchCompare(b *testing.B, leastPercent float64, names [2]string, rates ...func() float64) {
	var samples [2][]float64
	var shares []float64
	for round := range 1 + linkBenchRounds {
		if first, second := rates[0](), rates[1](); round > 0 { // the first warms the broker up
			samples[0], samples[1], shares = append(samples[0], first), append(samples[1], second), append(shares, 100*second/first)
		}
	}
	median := func(values []float64) float64 { return slices.Sorted(slices.Values(values))[linkBenchRounds/2] }
	for i, name := range names {
		b.Logf("%s: %.0f", name, samples[i])
		b.ReportMetric(median(samples[i]), name+"/s")
	}
	b.ReportMetric(median(shares), "%")
	b.ReportMetric(0, "ns/op")
	if median(shares) < leastPercent {
		b.Errorf("%s has %.0f%% of the rate of %s, want %.0f%%", names[1], median(shares), names[0], leastPercent)
	}
}

// BenchmarkLink compares one STOMP publisher on a broker with one device behind a link to it. Both send
// persistent messages to a durable subscriber on the broker.
func BenchmarkLink(b *testing.B) {
	rabbitMQ, _ := jmsRabbitServer()
	for _, peer := range []struct {
		name, file string
		start      func(testing.TB) *jmsBroker
	}{
		{"ActiveMQ", jmsActiveMQProbe[1], func(t testing.TB) *jmsBroker { return jmsActiveMQ(t) }},
		{"RabbitMQ", rabbitMQ, jmsRabbitMQ},
	} {
		b.Run(peer.name, func(b *testing.B) {
			if _, err := os.Stat(peer.file); err != nil {
				b.Skip(err)
			}
			broker := peer.start(b)
			straight := fmt.Sprintf("stomp://application:application@%s/%s", broker.stomp, broker.host)
			linked, _ := linkBenchServe(b, broker.link(`out: [{from: "pontoon-bench/#"}]`))
			load := strings.Fields("--publishers 1 --separator .")
			for b.Loop() {
				linkBenchCompare(b, 80, [2]string{"straight", "linked"},
					func() float64 { return linkBenchRate(b, append(load, straight)...) },
					func() float64 { return linkBenchRate(b, append(load, linked, straight)...) })
			}
		})
	}
}

// BenchmarkLinkDown compares devices whose messages are all kept for a subscriber that is away with those
// whose messages are all kept for a broker that is down.
func BenchmarkLinkDown(b *testing.B) {
	absent := &jmsBroker{dialect: "activemq", host: "localhost", stomp: jmsFreeAddresses(b, 1)[0]}
	rate := func(config string) func() float64 {
		return func() float64 {
			url, stop := linkBenchServe(b, config)
			defer stop()
			return linkBenchRate(b, url)
		}
	}
	const room = "topics: [{topic: '#', max_messages: 20000000, max_bytes: 8GiB}]\n"
	for b.Loop() {
		linkBenchCompare(b, 80, [2]string{"away", "down"},
			rate(room+"subscriptions: [{client_id: away, name: all, topic: 'pontoon-bench/#'}]\n"),
			rate(room+absent.link(`out: [{from: "pontoon-bench/#"}]`)))
	}
}
