package e2e

import (
	"errors"
	"flag"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

var (
	scale     = flag.Int("scale", 1, "multiplies the data of the BenchmarkScale functions")
	scaleSoak = flag.Duration("soak", 20*time.Second, "how long BenchmarkCompaction runs")

	scalePadding = strings.Repeat("x", 1024)
)

// scaleBody has 1 KiB.
func scaleBody(n int) string { return (strconv.Itoa(n) + scalePadding)[:1024] }

func scaleMessage(n int) mqttMessage { return mqttMessage{topic: "a", body: scaleBody(n)} }

func BenchmarkScaleBacklog(b *testing.B) {
	for b.Loop() {
		r, count := scaleServe(b), *scale*1_000_000
		b.ReportMetric(r.live("--duration", "10s")(false).PerSecond.Delivered, "live-before/s")
		r.must(r.leave("away", "a"))
		r.timed("fill", func() { r.fill(count, 500, scaleMessage) })
		b.ReportMetric(r.diskMiB(), "disk-MiB")
		r.crash()
		b.ReportMetric(r.live("--duration", "10s")(false).PerSecond.Delivered, "live-beside/s")
		r.beside("drain", func() { r.must(r.drain("away", count, scaleBody)) })
		r.reportPeak()
		r.kill()
	}
}

// A backlog that grew slowly has a record for every message or two.
func BenchmarkScaleSlowBacklog(b *testing.B) {
	for b.Loop() {
		r, count := scaleServe(b), *scale*50_000
		r.must(r.leave("away", "a"))
		r.fill(count, 2, scaleMessage)
		r.crash()
		r.beside("drain", func() { r.must(r.drain("away", count, scaleBody)) })
		r.reportPeak()
		r.kill()
	}
}

// The messages of each session lie all over the journal.
func BenchmarkScaleScatteredBacklogs(b *testing.B) {
	const sessions = 1000
	for b.Loop() {
		r, each := scaleServe(b), *scale*1000
		r.together(sessions, 100, func(i int) error { return r.leave(strconv.Itoa(i), strconv.Itoa(i)) })
		r.fill(sessions*each, 500, func(n int) mqttMessage {
			return mqttMessage{topic: strconv.Itoa(n % sessions), body: scaleBody(n / sessions)}
		})
		r.crash()
		r.timed("one", func() { r.must(r.drain("0", each, scaleBody)) })
		r.beside("all", func() {
			r.together(sessions-1, sessions-1, func(i int) error { return r.drain(strconv.Itoa(i+1), each, scaleBody) })
		})
		r.reportPeak()
		r.kill()
	}
}

func BenchmarkScaleSessions(b *testing.B) {
	for b.Loop() {
		r := scaleServe(b)
		r.beside("create", func() {
			r.together(*scale*100_000, 200, func(i int) error { return r.leave("device-"+strconv.Itoa(i), "to/"+strconv.Itoa(i)+"/#") })
		})
		r.crash()
		r.reportPeak()
		for name, route := range map[string]string{
			"page": "subscriptions?limit=50", "search": "subscriptions?search=device-99999", "client-search": "clients?search=device-99999", "overview": "overview",
		} {
			r.timed(name, func() { r.ask(route) })
		}
		r.kill()
	}
}

// ask makes a request of the console's.
func (r *scaleRig) ask(route string) {
	response, err := http.Get("http://" + r.addresses["admin"] + "/api/v1/" + route)
	r.must(err)
	_, err = io.Copy(io.Discard, response.Body)
	if r.must(errors.Join(err, response.Body.Close())); response.StatusCode != http.StatusOK {
		r.Fatalf("%s: %s", route, response.Status)
	}
}

func BenchmarkScaleRetained(b *testing.B) {
	for b.Loop() {
		r, count := scaleServe(b), *scale*200_000
		r.timed("fill", func() {
			r.fill(count, 500, func(n int) mqttMessage {
				return mqttMessage{topic: "state/" + strconv.Itoa(n%1000) + "/" + strconv.Itoa(n), retain: true, body: scaleBody(n)[:100]}
			})
		})
		r.crash()
		r.reportPeak()
		r.beside("subscribe", func() { r.must(r.drain("", count, nil, "state/#")) })
		r.kill()
	}
}

// BenchmarkCompaction has one old message wait through a full load.
func BenchmarkCompaction(b *testing.B) {
	for b.Loop() {
		r := scaleServe(b)
		r.must(r.leave("away", "a"))
		r.fill(1, 1, scaleMessage)
		wait := r.live("--duration", scaleSoak.String())
		var samples []float64
		for end := time.Now().Add(*scaleSoak); time.Now().Before(end); time.Sleep(100 * time.Millisecond) {
			samples = append(samples, r.diskMiB())
		}
		result := wait(false)
		b.ReportMetric(slices.Max(samples[:len(samples)/2]), "disk-first-half-MiB")
		b.ReportMetric(slices.Max(samples[len(samples)/2:]), "disk-second-half-MiB")
		b.ReportMetric(result.PerSecond.Delivered, "live/s")
		b.ReportMetric(result.Latency.WorstP99, "worst-second-p99-ms")
		b.ReportMetric(result.Latency.Max, "max-ms")
		r.crash()
		r.must(r.drain("away", 1, scaleBody))
		r.kill()
	}
}
