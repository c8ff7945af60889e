package e2e

import (
	"strconv"
	"testing"
	"time"
)

const delayOfAnHour = "3600000"

func delayText(delay time.Duration) string { return strconv.FormatInt(delay.Milliseconds(), 10) }

func delayHasPassed(t *testing.T, start time.Time, delay time.Duration) {
	t.Helper()
	if waited := time.Since(start); waited < delay-2*time.Millisecond { // the gateway counts whole milliseconds
		t.Errorf("a message with a delay of %v came after %v", delay, waited)
	}
}

func TestSTOMPDelayHoldsBackOnlyItsOwnMessage(t *testing.T) {
	t.Parallel()
	const delay = 100 * time.Millisecond
	g := startGateway(t, "")
	for _, header := range []string{"delay", "AMQ_SCHEDULED_DELAY"} {
		for _, destination := range []string{"/queue/" + header, "/topic/" + header} {
			c := stompConnect(t, g).subscribe("s", destination, "ack:client")
			c.send(destination, "much later", header+":"+delayOfAnHour)
			c.send(destination, "now", header+":0")
			c.message("now", header+":0")
			start := time.Now()
			c.send(destination, "soon", header+":"+delayText(delay))
			c.message("soon", header, "redelivered:false")
			delayHasPassed(t, start, delay)
			c.quiet()
		}
	}
}

func TestMQTTIsDelayedOnlyByActiveMQsProperty(t *testing.T) {
	t.Parallel()
	const name, delay = "AMQ_SCHEDULED_DELAY", 100 * time.Millisecond
	c := mqttWatch(t, startGateway(t, ""), "a", 1)
	publish := func(body, name, value string) {
		c.publish(mqttMessage{topic: "a", qos: 1, body: body, properties: mqttProperties{mqttUserProperty(name, value)}})
	}
	publish("much later", name, delayOfAnHour)
	publish("its own", "delay", delayOfAnHour)
	publish("no number", name, "soon")
	mqttEqual(t, "delay", c.receive("its own").user("delay"), delayOfAnHour)
	mqttEqual(t, name, c.receive("no number").user(name), "soon")
	start := time.Now()
	publish("soon", name, delayText(delay))
	mqttEqual(t, name, c.receive("soon").user(name), delayText(delay))
	delayHasPassed(t, start, delay)
	c.nothingMore(1)
}

func TestDelayOutlastsAKill(t *testing.T) {
	t.Parallel()
	const delay = 2 * time.Second
	g := startGateway(t, "")
	mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, "device"), "a", 1)
	c, start := stompConnect(t, g), time.Now()
	for _, destination := range []string{"/queue/q", "/topic/a"} {
		c.send(destination, "much later", "delay:"+delayOfAnHour, "persistent:true")
		c.send(destination, "soon", "delay:"+delayText(delay), "persistent:true")
	}
	g.crash()
	stompDrain(t, g, "/queue/q", "soon")
	delayHasPassed(t, start, delay)
	device := mqttResume(t, g, "device")
	device.receive("soon")
	device.nothingMore(1)
}
