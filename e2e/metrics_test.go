package e2e

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
)

// scrape returns the samples of all running nodes, summed by series. They must pass promlint.
func scrape(t *testing.T, g *gateway) map[string]float64 {
	t.Helper()
	nodes, samples := []*gateway{g}, map[string]float64{}
	if g.cluster != nil {
		nodes = nil
		for _, n := range g.cluster.running() {
			nodes = append(nodes, n.gateway)
		}
	}
	for _, node := range nodes {
		response, text := fetch(t, node, http.MethodGet, "/metrics", "") //nolint:bodyclose // fetch has closed it.
		if problems, err := promlint.New(bytes.NewReader(text)).Lint(); err != nil || len(problems) > 0 || response.StatusCode != http.StatusOK {
			t.Fatalf("promlint finds %v, %v in %.1000s", problems, err, text)
		}
		for line := range strings.Lines(string(text)) {
			if cut := strings.LastIndexByte(line, ' '); line[0] != '#' {
				value, err := strconv.ParseFloat(strings.TrimSpace(line[cut:]), 64)
				opsCheck(t, err)
				samples[line[:cut]] += value
			}
		}
	}
	return samples
}

// sumOf takes a name without pontoon_, and then labels, as in "connections protocol=mqtt".
func sumOf(samples map[string]float64, query string) (sum float64, isFound bool) {
	words := strings.Fields(query)
	for series, value := range samples {
		name, labels, _ := strings.Cut(strings.ReplaceAll(series, `"`, ""), "{")
		if name == "pontoon_"+words[0] && !slices.ContainsFunc(words[1:], func(label string) bool { return !strings.Contains(labels, label) }) {
			sum, isFound = sum+value, true
		}
	}
	return sum, isFound
}

// awaitMetrics waits until some sums have their values.
func awaitMetrics(t *testing.T, g *gateway, want map[string]float64) (samples map[string]float64) {
	t.Helper()
	var wrong []string
	defer func() { t.Helper(); wantList(t, "the wrong metrics", wrong) }()
	eventually(t, "the metrics are right", func() bool {
		samples, wrong = scrape(t, g), nil
		for query, value := range want {
			if got, isFound := sumOf(samples, query); got != value || !isFound {
				wrong = append(wrong, fmt.Sprint(query, ": ", got))
			}
		}
		return wrong == nil
	})
	return samples
}

const metricsConfig = `topics: [{topic: plant, max_messages: 2}, {topic: plant/strict, usedlq: false}]
queues: [{name: orders}, {name: "tmp/#"}]
subscriptions:
  - {client_id: erp, name: alarms, topic: plant/#}
  - {client_id: logger, topic: log/#}
  - {topic: $share/g/log/#}
`

// countKnownTraffic returns the samples after it.
func countKnownTraffic(t *testing.T, g *gateway) map[string]float64 {
	device := "secret-device"
	if g.cluster != nil { // another member would tell of a refusal only at its next tick
		device = g.cluster.nameOn(g.cluster.placement().OfClient("erp", ""), device+"%d")
	}
	app, c := stompConnect(t, g, "client-id:secret-app").subscribe("s", "/topic/secret"), mqttConnect(t, g, mqttHello{id: device})
	c.send("secret", 0, "abc")
	app.message("abc")
	c.send("plant/1", 1, "1", "2", "3")
	g.admin(t).concerns("dead_lettering", "dead_letters")
	g.settle()
	mqttWantReason(t, c.tryPublish(mqttMessage{topic: "plant/strict", qos: 1}), 0x97, "is full")
	c.publish(mqttMessage{topic: "log/1", body: "4", qos: 1, retain: true})
	app.send("/queue/orders", "5", "persistent:true")
	app.send("/queue/tmp/secret", "6", "persistent:true")
	app.disconnect()
	stompConnect(t, g).write("NONSENSE", "")
	opsCheck(t, mqttConnect(t, g, mqttHello{id: "secret-lost"}).conn.Close())
	samples := awaitMetrics(t, g, map[string]float64{
		"messages_received_total listener=mqtt protocol=mqtt class=direct": 1, "messages_received_total protocol=mqtt class=guaranteed": 4,
		"messages_received_total protocol=stomp": 2, "received_bytes_total": 9, "messages_sent_total protocol=stomp class=direct": 1, "sent_bytes_total": 3,
		"connections": 1, "connections_accepted_total": 4, "connections_ended_total": 3, "connections_ended_total cause=closed": 1,
		"connections_ended_total cause=protocol_error protocol=stomp": 1, "connections_ended_total cause=lost protocol=mqtt": 1,
		"requests_refused_total cause=full": 1, "messages_dead_lettered_total reason=full": 1, "dead_letter_queue_messages": 1,
		"backlog_messages": 7, "retained_messages": 1, "troubled_subscriptions": 1, "troubled_subscriptions problem=blocking": 1,
		"declared_messages": 5, "declared_messages id=durable.erp.alarms": 2, "declared_messages id=queue.orders": 1,
		"declared_messages id=session.logger": 1, "declared_messages id=group.g": 1, "declared_max_messages id=durable.erp.alarms": 2,
		"member_up": float64(g.members()),
	})
	if commits, _ := sumOf(samples, "commit_duration_seconds_bucket le=+Inf"); commits < 6 {
		t.Errorf("six acknowledged messages took %v commits", commits)
	}
	for series := range samples {
		if strings.Contains(series, "secret") {
			t.Errorf("a client has chosen a label of %s", series)
		}
	}
	return samples
}

func TestMetricsCountKnownTraffic(t *testing.T) {
	t.Parallel()
	g := startGateway(t, metricsConfig)
	countKnownTraffic(t, g)
	g.reload(metricsConfig + "auth: {users: [{name: u, password_hash: $2a$04$" + strings.Repeat("a", 53) + "}]}")
	mqttRefused(t, g, mqttHello{id: "stranger"})
	nodes := float64(len(g.Process.all))
	awaitMetrics(t, g, map[string]float64{
		"logins_refused_total listener=mqtt": 1, "connections_ended_total cause=denied": 2, "ready": nodes, "config_last_reload_successful": nodes,
	})
	g.writeConfig("nonsense: 1")
	awaitMetrics(t, g, map[string]float64{"config_last_reload_successful": 0, "config_reloads_total result=failure": nodes})
}

func TestMonitoringOfACluster(t *testing.T) {
	t.Parallel()
	// The lease is long, so that a member whose node is killed stays down.
	c := startCluster(t, clusterOptions{nodes: 2, members: 2, lease: time.Minute, config: metricsConfig + linkMQTT5.config(hangingUp(t), linkUpAndDown)})
	awaitMetrics(t, c.gateway, map[string]float64{"link_up link=l": 0, "outbox_connected": 2})
	wantMetricsInFiles(t, scrape(t, c.gateway))
	c.reload(metricsConfig)
	countKnownTraffic(t, c.gateway)

	survivor := c.holder(0).admin(t)
	before := survivor.get("/overview").has(t, "members:2", "members_answering:2", "retained:1")
	c.holder(1).kill()
	after := survivor.await("/overview", "members:2", "members_answering:1")
	if after.children("attention")[0].has(t, "problem:member_down", "id:member.1"); after["epoch"] == before["epoch"] {
		t.Error("the totals have fallen within one epoch")
	}
	awaitMetrics(t, c.gateway, map[string]float64{"member_up": 1, "cluster_members": 2})
	survivor.post("/publish", fmt.Sprintf(`{"topic": %q, "client_id": %q}`, c.nameOn(0, "$queue/q%d"), c.nameOn(0, "c%d"))).has(t, "published:true")
}

// wantMetricsInFiles checks that the files name only metrics that exist, and that the manual names all.
func wantMetricsInFiles(t *testing.T, samples map[string]float64) {
	names, histogramPart := regexp.MustCompile(`\b(pontoon|process)_[a-z_]+`), regexp.MustCompile(`_(bucket|sum|count)$`)
	real := map[string]bool{}
	for series := range samples {
		name := names.FindString(series)
		real[name], real[histogramPart.ReplaceAllString(name, "")] = true, true
	}
	for _, file := range []string{"deploy/monitoring/alerts.yaml", "deploy/monitoring/dashboard.json", "docs/monitoring.md"} {
		text, err := os.ReadFile("../" + file)
		opsCheck(t, err)
		named := names.FindAllString(string(text), -1)
		for _, name := range named {
			if !real[name] {
				t.Errorf("%s names %s, which no gateway has", file, name)
			}
		}
		for name := range maps.Keys(real) {
			if strings.HasSuffix(file, ".md") && strings.HasPrefix(name, "pontoon_") && !slices.Contains(named, histogramPart.ReplaceAllString(name, "")) {
				t.Errorf("%s lacks %s", file, name)
			}
		}
	}
}
