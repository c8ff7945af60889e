package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

// startTrace returns once the trace has begun.
func startTrace(t *testing.T, g *gateway, args ...string) *process {
	t.Helper()
	p := spawn(t, opsPontoon(append([]string{"trace", "--admin", "http://" + g.address("admin")}, args...)...))
	p.awaitOutput(t, "tracing ")
	return p
}

// traceEvents returns the whole lines that trace --json has printed.
func traceEvents(t *testing.T, p *process) (events []object) {
	t.Helper()
	for line := range strings.Lines(p.output.String()) {
		if strings.HasPrefix(line, "{") && strings.HasSuffix(line, "\n") {
			events = append(events, decodeObject(t, line))
		}
	}
	return events
}

func TestTraceFollowsAMessageToEachSubscriber(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: plant, max_messages: 1}, {topic: plant/strict, usedlq: false}]
subscriptions: [{client_id: erp, name: alarms, topic: plant/#}]`)
	sensor, other := mqttConnect(t, g, mqttHello{id: "sensor"}), stompConnect(t, g, "client-id:other")
	sensor.send("plant/1", 1, "unseen")
	panel := mqttConnect(t, g, mqttHello{id: "panel"})
	panel.subscribe("plant/1", 1)
	g.settle()
	plain, events, first := startTrace(t, g, "plant/#"), startTrace(t, g, "--json"), startTrace(t, g, "--client-id", "other", "--count", "1")

	sensor.send("plant/1", 1, "second")
	panel.receive("second")
	mqttWantReason(t, sensor.tryPublish(mqttMessage{topic: "plant/strict", qos: 1}), 0x97, "is full")
	other.send("/queue/jobs", "\x1b[2J", "persistent:true")
	for _, phrase := range []string{
		"accepted  from sensor on mqtt  guaranteed, 6 B  second", "    dead_lettered  durable.erp.alarms (erp): ", "    delivered  session.panel.plant,1 (panel)",
		"acknowledged  session.panel.plant,1 (panel)", "refused  from sensor",
	} {
		plain.awaitOutput(t, phrase)
	}
	mqttEqual(t, "the status after --count", first.wait(t), 0)
	if output := first.output.String(); !strings.Contains(output, "$queue/jobs") || strings.Contains(output, "sensor") {
		t.Errorf("the trace of one client has %q", output)
	}
	opsCheck(t, plain.Process.Signal(syscall.SIGINT))
	mqttEqual(t, "the status after Ctrl-C", plain.wait(t), 0)
	if output := plain.output.String(); strings.Contains(output, "unseen") || strings.Contains(output, "jobs") {
		t.Errorf("the trace of plant/# has %q", output)
	}
	g.admin(t).run("trace a/#/b", 1, "the wildcard # must be the last level")

	events.awaitOutput(t, `"destination":"/queue/jobs"`)
	events.awaitOutput(t, `"fate":"acknowledged"`)
	schema := loadAPI(t, g).Components.Schemas["TraceEvent"].Value
	g.stop()
	mqttEqual(t, "the status after the gateway's stop", events.wait(t), 1)
	var senders []string
	all := traceEvents(t, events)
	for _, event := range all {
		opsCheck(t, schema.VisitJSON(map[string]any(event)))
		if event["type"] == "message" && event["crossed"] == false && event["publisher"] == "sensor" {
			senders = append(senders, fmt.Sprint(event["protocol"], " ", event["topic"], " ", event["outcome"]))
		}
	}
	wantList(t, "the sensor's messages", senders, "mqtt plant/1 accepted", "mqtt plant/strict refused")
	if last := all[len(all)-1].has(t, "type:end"); !strings.Contains(last.text("reason"), "stopping") {
		t.Errorf("the last event is %v", last)
	}
}
