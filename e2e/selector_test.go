package e2e

import (
	"strings"
	"testing"
)

func TestSelectorsPickAlikeOnBothProtocols(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: plant, extract: {heat: body.temp, line: topic.2}}]`)
	const cold, hot, plain, last = `{"temp":5}`, `{"temp":90}`, "plain", "last"
	for selector, want := range map[string][]string{
		"colour = 'red'":              {cold},
		"size > 9":                    {hot},
		"NOT (size > 9)":              {cold},
		"size IS NULL":                {plain},
		"colour LIKE 'b%' AND urgent": {hot},
		"body.temp BETWEEN 0 AND 10":  {cold},
		"heat >= 90":                  {hot},
		"line IN ('one', 'three')":    {cold, plain},
	} {
		t.Run(selector, func(t *testing.T) {
			selector, want := "("+selector+") OR final = 'yes'", append(want, last)
			app := stompConnect(t, g).subscribe("s", "/topic/plant/#", "selector:"+selector, "ack:client")
			device := mqttConnect(t, g, mqttHello{})
			device.subscribe("plant/#", 1, mqttUserProperty("selector", selector))
			app.send("/topic/plant/one", cold, "colour:red", "size:9")
			device.publish(mqttMessage{topic: "plant/two", qos: 1, body: hot, properties: mqttProperties{
				mqttUserProperty("colour", "blue"), mqttUserProperty("size", "10"), mqttUserProperty("urgent", "true"),
			}})
			device.send("plant/three", 1, plain)
			app.send("/topic/plant/four", last, "final:yes")
			app.messages(want...)
			device.receive(want...)
		})
	}
}

func TestExtractedPropertiesReachSubscribers(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: plant, extract: {heat: body.temp, line: topic.2}}]`)
	app, device := stompConnect(t, g).subscribe("s", "/topic/plant/#"), mqttWatch(t, g, "plant/#", 0)
	mqttConnect(t, g, mqttHello{version: mqtt311}).send("plant/7", 0, `{"temp":21.5}`, "not JSON")
	app.message(`{"temp":21.5}`, "heat:21.5", "line:7")
	app.message("not JSON", "heat", "line:7")
	mqttEqual(t, "heat", device.receive(`{"temp":21.5}`).user("heat"), "21.5")
}

func TestASelectorLeavesTheRestOfAQueueForOthers(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	app, device := stompConnect(t, g), mqttConnect(t, g, mqttHello{})
	for _, colour := range []string{"green", "red", "blue", "red"} {
		app.send("/queue/q", colour, "colour:"+colour)
	}
	app.subscribe("s", "/queue/q", "selector:colour = 'red'").messages("red", "red")
	device.subscribe("$queue/q", 1, mqttUserProperty("selector", "colour = 'blue'"))
	device.receive("blue")
	stompDrain(t, g, "/queue/q", "green")
}

func TestASelectorPicksAmongRetainedMessagesAndOutlastsAKill(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	app, device := stompConnect(t, g), mqttResume(t, g, "device")
	app.send("/topic/a/1", "small", "size:1", "retain:true")
	app.send("/topic/a/2", "large", "size:20", "retain:true")
	device.subscribe("a/+", 1, mqttUserProperty("selector", "size > 9"))
	device.receive("large")
	device.nothingMore(1)
	device.disconnect()
	g.crash()
	app = stompConnect(t, g)
	app.send("/topic/a/1", "small", "size:1")
	app.send("/topic/a/1", "larger", "size:30")
	mqttResume(t, g, "device").receive("larger")
}

func TestABadSelectorIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "limits: {max_selector_length: 100, max_selector_depth: 5}")
	device := mqttConnect(t, g, mqttHello{})
	refused := func(cause string, properties ...mqttProperty) {
		t.Helper()
		answer := device.ask(mqttSUBSCRIBE, mqttSUBACK, mqttFilter("a", 1)+mqttFilter("b", 0), properties)
		mqttEqual(t, "the SUBACK's codes", answer.codes, "\x83\x83")
		mqttWantReason(t, answer, 0x83, cause)
	}
	for selector, cause := range map[string]string{
		"size > > 1":                            "position 8",
		"a = '" + strings.Repeat("x", 95) + "'": "max_selector_length",
		"(((((((a = 1)))))))":                   "max_selector_depth",
	} {
		app := stompConnect(t, g)
		app.write("SUBSCRIBE", "", "id:s", "destination:/topic/a", "selector:"+selector)
		app.refused(cause)
		refused(cause, mqttUserProperty("selector", selector))
	}
	refused("at most one", mqttUserProperty("selector", "a = 1"), mqttUserProperty("selector", "b = 1"))
	mqttEqual(t, "the code with no subscriber", device.tryPublish(mqttMessage{topic: "a", qos: 1}).code, 0x10)
}

func TestNoLocalWorksBesideASelectorAndOnlyOnTopics(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	app := stompConnect(t, g).subscribe("s", "/topic/a", "no-local:true", "selector:size > 9", "ack:client")
	device := mqttConnect(t, g, mqttHello{})
	device.subscribe("a", 1|mqttNoLocal, mqttUserProperty("selector", "size > 9"))
	for _, size := range []string{"1", "10"} {
		app.send("/topic/a", "app "+size, "size:"+size)
		device.publish(mqttMessage{topic: "a", qos: 1, body: "device " + size, properties: mqttProperties{mqttUserProperty("size", size)}})
	}
	app.message("device 10")
	device.receive("app 10")
	device.nothingMore(1)

	for _, destination := range []string{"/queue/q", "/topic/$share/g/a"} {
		c := stompConnect(t, g)
		c.write("SUBSCRIBE", "", "id:s", "destination:"+destination, "no-local:true")
		c.refused("local")
	}
	mqttEqual(t, "the SUBACK of a queue", device.trySubscribe(mqttFilter("$queue/q", 1|mqttNoLocal)).codes, "\x83")
	device.write(mqttFrame(mqttSUBSCRIBE, "\x00\x09\x00"+mqttFilter("$share/g/a", 1|mqttNoLocal)))
	device.dismissed(0x82, "No Local")
}
