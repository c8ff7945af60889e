package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
)

// jmsApplication is the Java program in jms/.
type jmsApplication struct {
	*process
	input    io.Writer
	commands int
}

func jmsStartApplication(t *testing.T, b *jmsBroker) *jmsApplication {
	t.Helper()
	command := exec.Command("java", "-XX:TieredStopAtLevel=1", "-classpath", jmsActiveMQHome+"/lib/*", "jms/Application.java", "tcp://"+b.openWire)
	input, err := command.StdinPipe()
	opsCheck(t, err)
	return &jmsApplication{process: spawn(t, command), input: input}
}

func (a *jmsApplication) do(t *testing.T, verb, name string, arguments object) object {
	t.Helper()
	command := object{"do": verb, "name": name}
	for key, value := range arguments {
		command[key] = value
	}
	opsCheck(t, json.NewEncoder(a.input).Encode(command))
	a.commands++
	var answer string
	eventually(t, "the application answers "+verb, func() (isWhole bool) {
		if answers := strings.Split("\n"+a.output.String(), "\n= "); len(answers) > a.commands {
			answer, _, isWhole = strings.Cut(answers[a.commands], "\n")
		}
		return isWhole
	})
	return decodeObject(t, answer).has(t, "error:<nil>")
}

// listen consumes from a topic, or from queue:NAME, until the test ends.
func (a *jmsApplication) listen(t *testing.T, name, selector string) (receive func() object) {
	t.Helper()
	a.do(t, "listen", name, object{"selector": selector})
	t.Cleanup(func() { a.do(t, "leave", name, nil) })
	return func() object { t.Helper(); return a.do(t, "receive", name, nil) }
}

func jmsFromDevices(t *testing.T, g *gateway, app *jmsApplication) {
	device := mqttConnect(t, g, mqttHello{})
	receive := app.listen(t, "queue:orders.a", "")
	before := time.Now().UnixMilli()
	device.publish(mqttMessage{topic: "plant/a/orders", qos: 1, body: `{"quantity":7}`, properties: mqttProperties{
		{mqttCorrelationData, "order:1"}, {mqttMessageExpiry, 600}, mqttUserProperty("priority", "8"), mqttUserProperty("site", "Köln"),
	}})
	got := receive().has(t, `text:{"quantity":7}`, "correlation:order:1", "priority:8", "persistent:true")
	got.child("properties").has(t, "site:Köln", "quantity:7", "line:a")
	if ends := int64(got["expiration"].(float64)); ends < before+600_000 || ends > time.Now().UnixMilli()+600_000 {
		t.Errorf("the message expires at %d, and was sent at %d for 600 s", ends, before)
	}

	device.send("plant/a/orders", 0, "\x00\xff")
	receive().has(t, "bytes:AP8=", "persistent:false", "expiration:0", "priority:4")
	device.send("plant/a/orders", 1, "é\U0001F600", "")
	receive().has(t, "text:é\U0001F600")
	receive().has(t, "text:")

	wish := mqttProperties{mqttUserProperty("transformation", "jms-map-json")}
	device.publish(mqttMessage{topic: "plant/a/orders", qos: 1, body: `{"n":1}`, properties: wish})
	receive().has(t, "map:{n=Integer 1}")

	receive = app.listen(t, "queue:readings", "")
	device.send("plant/a/readings", 1, `{"a":"é","b":1.5,"c":true,"d":null,"e":{"x":1},"f":12345678901,"g":"7"}`, "{}", "no JSON")
	receive().has(t, `map:{a=String é, b=Double 1.5, c=Boolean true, d=null, e=String {"x":1}, f=Long 12345678901, g=String 7}`)
	receive().has(t, "map:{}")
	receive().has(t, "text:no JSON")
}

func jmsSelects(t *testing.T, g *gateway, app *jmsApplication) {
	receive := app.listen(t, "queue:orders.b", "convert_string_expressions:quantity > 10 AND line = 'b'")
	mqttConnect(t, g, mqttHello{}).send("plant/b/orders", 1, `{"quantity":9}`, `{"quantity":11}`)
	receive().has(t, `text:{"quantity":11}`)
}

func jmsToSleepingDevice(t *testing.T, g *gateway, app *jmsApplication) {
	cases := []struct {
		sent object
		body string
	}{
		{object{"text": "é\U0001F600", "correlation": "c:1", "priority": 7, "ttl": 600_000, "properties": object{"n": 5}}, "é\U0001F600"},
		{object{"bytes": "AP8="}, "\x00\xff"},
		{object{"text": "a\x00b"}, "a\x00b"},
		{object{"map": object{"a": "007", "b": true, "c": "true", "d": nil, "e": 1.5}}, `{"a":"007","b":true,"c":"true","d":null,"e":1.5}`},
		{object{"map": object{"n": 7}}, `{"n":7}`},
		{object{"map": object{"s": "é"}}, `{"s":"é"}`},
		{object{"map": object{}}, `{}`},
		{object{"object": "hi"}, `{"string":"hi"}`},
		{object{"object": []any{1, "a"}}, `{"list":{"int":1,"string":"a"}}`},
		{object{"stream": []any{1, "a"}}, ""}, // ActiveMQ gives STOMP no body for a stream
		{object{}, ""},
	}
	mqttLeaveSubscribed(t, g, mqttLasting(mqtt5, "sleeper"), "commands/sleeper/#", 2)
	before := jmsLinkHas(t, g).number("received")
	for _, c := range cases {
		app.do(t, "send", "commands.sleeper.x", c.sent)
	}
	jmsLinkHas(t, g, fmt.Sprint("received:", before+len(cases)))
	device := mqttResume(t, g, "sleeper")
	for i, c := range cases {
		p := device.hold(c.body)
		if device.settle(p); p.qos == 0 || p.topic != "commands/sleeper/x" {
			t.Errorf("%v came as %v", c.sent, p)
		}
		if life, _ := p.properties.get(mqttMessageExpiry).(int); i == 0 &&
			(life == 0 || life > 600 || p.user("n") != "5" || p.user("priority") != "7" || p.properties.get(mqttCorrelationData) != "c:1") {
			t.Errorf("%v lacks some of its properties", p)
		}
	}
}

func jmsOddHeaders(t *testing.T, g *gateway, app *jmsApplication) {
	device, receive := mqttWatch(t, g, "commands/odd", 1), app.listen(t, "queue:orders.c", "")
	const odd = " a:b\\c\r\nreceipt:1 "
	device.publish(mqttMessage{topic: "plant/c/orders", qos: 1, body: "huge", properties: mqttProperties{mqttUserProperty("x", strings.Repeat("x", 11_000))}})
	device.publish(mqttMessage{topic: "plant/c/orders", qos: 1, body: "x", properties: mqttProperties{
		mqttUserProperty("odd", odd), mqttUserProperty("a:b\n", "name"), mqttUserProperty("empty", ""), mqttUserProperty("priority", "high"),
		mqttUserProperty("JMSDeliveryMode", "1"), mqttUserProperty("destination", "/queue/other"), mqttUserProperty("AMQ_SCHEDULED_CRON", "* * * * *"),
	}})
	receive().has(t, "text:x", "persistent:true").child("properties").has(t, "odd:"+odd, `a\cb\n:name`, "empty:", "user.priority:high",
		"user.JMSDeliveryMode:1", "user.destination:/queue/other", "user.AMQ_SCHEDULED_CRON:* * * * *")
	g.admin(t).deadLetters("plant/c/orders", "huge")[0].has(t, "reason:unconvertible")

	// ActiveMQ writes names as they are, so these two break STOMP's rules.
	app.do(t, "send", "commands.odd", object{"text": "y", "properties": object{`a\x`: 1, "two\nlines": 2, "odd": odd, "retain": "keep", "expiration": "May"}})
	p := device.receive("y")
	mqttEqual(t, "the properties", []string{p.user(`a\x`), p.user("odd"), p.user("user.retain"), p.user("user.expiration")}, []string{"1", odd, "keep", "May"})
}

func jmsDeviceAsks(t *testing.T, g *gateway, app *jmsApplication) {
	app.do(t, "serve", "", nil)
	device := mqttWatch(t, g, "answers/#", 1)
	for _, correlation := range []string{"42", "\x00\xff"} {
		device.publish(mqttMessage{topic: "plant/line1/orders", qos: 1, body: "7 bolts",
			properties: mqttProperties{{mqttResponseTopic, "answers/a.b,c"}, {mqttCorrelationData, correlation}}})
		p := device.receive("accepted 7 bolts")
		mqttEqual(t, "the answer", []any{p.topic, p.properties.get(mqttCorrelationData)}, []any{"answers/a.b,c", correlation})
	}

	old := mqttConnect(t, g, mqttHello{version: mqtt311})
	old.subscribe("legacy/line1/answers", 1)
	old.send("legacy/line1/orders", 1, `{"headers": {"reply-to": "legacy/line1/answers", "correlation-id": "43"}, "body": "8 nuts"}`)
	decodeObject(t, old.delivery().body).has(t, "body:accepted 8 nuts").child("headers").has(t, "correlation-id:43")
}

func jmsApplicationAsks(t *testing.T, g *gateway, app *jmsApplication) {
	device := mqttWatch(t, g, "commands/valve", 1)
	for _, correlation := range []any{"c-1", nil} {
		id := app.do(t, "send", "commands.valve", object{"text": "open", "request": true, "correlation": correlation}).text("id")
		if correlation != nil {
			id = "c-1"
		}
		request := device.receive("open").properties
		device.publish(mqttMessage{topic: request.get(mqttResponseTopic).(string), qos: 1, body: "opened",
			properties: mqttProperties{{mqttCorrelationData, request.get(mqttCorrelationData)}}})
		app.do(t, "receive", "answers", nil).has(t, "text:opened", "correlation:"+id)
	}

	old := mqttConnect(t, g, mqttHello{version: mqtt311})
	old.subscribe("legacy/pump/commands", 1)
	id := app.do(t, "send", "queue:legacy.pump", object{"map": object{"rpm": 900}, "request": true}).text("id")
	request := decodeObject(t, old.delivery().body)
	request.child("body").has(t, "rpm:900")
	headers := request.child("headers")
	old.send(headers.text("reply-to"), 1, fmt.Sprintf(`{"headers": {"correlation-id": %q}, "body": {"ok":true}}`, headers.text("correlation-id")))
	app.do(t, "receive", "answers", nil).has(t, `text:{"ok":true}`, "correlation:"+id)
}

func TestTheJMSPageShowsWhatIsTested(t *testing.T) {
	t.Parallel()
	read := func(name string) string {
		text, err := os.ReadFile(name)
		opsCheck(t, err)
		return string(text)
	}
	tested := read("jms/Application.java")
	for _, dialect := range []string{"activemq", "rabbitmq", "artemis"} {
		tested += read("../configs/link-" + dialect + ".yaml")
	}
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	blocks := regexp.MustCompile("(?s)```(?:java|yaml)\n(.*?)```").FindAllStringSubmatch(read("../docs/jms.md"), -1)
	mqttEqual(t, "the number of examples", len(blocks), 4)
	for _, block := range blocks {
		if !strings.Contains(words(tested), words(block[1])) {
			t.Errorf("no tested file has\n%s", block[1])
		}
	}
}
