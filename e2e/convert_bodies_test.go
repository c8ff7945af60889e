package e2e

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/eclipse/paho.golang/paho"
)

func TestJSONReachesSTOMPAsTextAndBinaryAsBytes(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	c, device := stompConnect(t, g).subscribe("s", "/topic/a"), pahoConnect(t, g, "")
	large := strings.Repeat("\x00\xff\n", 400_000)
	for _, body := range []string{`{"temp": 21.5}`, "\x00\xff", "", large} {
		device.send("a", body, nil)
	}
	c.message(`{"temp": 21.5}`, "amq-msg-type:text", "content-type")
	c.message("\x00\xff", "amq-msg-type:bytes", "content-length:2")
	c.message("", "content-length:0")
	c.message(large, "amq-msg-type:bytes")
}

func TestNoMessageGetsTheHeadersOfTheOneBefore(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	app, device := stompConnect(t, g).subscribe("s", "/topic/#"), mqttConnect(t, g, mqttHello{})
	random := rand.New(rand.NewPCG(1, 0))
	for n := range 300 {
		m := mqttMessage{topic: []string{"a", "b"}[n/7%2], body: strings.Repeat("x", random.IntN(20))}
		want := []string{"amq-msg-type:text", "colour", "expires", "destination:/topic/" + m.topic}
		if random.IntN(3) == 0 {
			m.body, want[0] = m.body+"\xff", "amq-msg-type:bytes"
		}
		if random.IntN(5) == 0 {
			m.properties, want[1] = mqttProperties{mqttUserProperty("colour", "red")}, "colour:red"
		}
		device.publish(m)
		app.message(m.body, append(want, "content-length:"+strconv.Itoa(len(m.body)))...)
	}
}

func TestTextOrBytesGoesBySenderThenTopicThenContent(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "topics: [{topic: text, body_type: text}, {topic: bytes, body_type: bytes}]")
	app, device := stompConnect(t, g).subscribe("s", "/topic/#"), pahoConnect(t, g, "").subscribe("#", 1)
	for _, c := range []struct{ topic, word, body, want string }{
		{"automatic", "", "é\t\r\n", "text"},
		{"automatic", "", "\x1b[0m", "bytes"},
		{"automatic", "", "\xc3", "bytes"},
		{"automatic", "text", "a\x00", "text"},
		{"automatic", "bytes", "words", "bytes"},
		{"text", "", "\x1b[0m", "text"},
		{"text", "", "\xc3", "bytes"},
		{"text", "bytes", "words", "bytes"},
		{"bytes", "", "words", "bytes"},
		{"bytes", "text", "words", "text"},
	} {
		var headers []string
		if c.word != "" {
			headers = []string{"amq-msg-type:" + c.word}
		}
		app.send("/topic/"+c.topic, c.body, headers...)
		app.message(c.body, "amq-msg-type:"+c.want)
		if got := pahoFormat(device.message(c.body)); got != map[string]int{"text": 1, "bytes": 0}[c.want] {
			t.Errorf("%q: the format indicator is %d", c, got)
		}
		// Indicator 0 is the same as none, so an MQTT sender cannot say bytes.
		for _, format := range map[string][]int{"": {-1, 0}, "text": {1}}[c.word] {
			properties := &paho.PublishProperties{}
			if format >= 0 {
				properties.PayloadFormat = new(byte(format))
			}
			device.send(c.topic, c.body, properties)
			app.message(c.body, "amq-msg-type:"+c.want)
			if got := pahoFormat(device.message(c.body)); got != format {
				t.Errorf("%q: between MQTT clients the format indicator %d became %d", c, format, got)
			}
		}
	}
	app.send("/topic/automatic", "\xc3", "amq-msg-type:text")
	app.message("\xc3", "amq-msg-type:bytes")
}

func TestFourByteCharactersCrossInBodyTopicAndHeader(t *testing.T) {
	t.Parallel()
	const face = "\xf0\x9f\x98\x80"
	stompInEachVersion(t, startGateway(t, ""), func(t *testing.T, c *stompClient, topic string) {
		topic += "/" + face
		name := strings.TrimPrefix(topic, "/topic/")
		device := pahoConnect(t, c.gateway, "").subscribe(name, 1)
		c.subscribe("s", topic).send(topic, face, face+":"+face)
		device.send(name, face, &paho.PublishProperties{User: pahoUser(face, face)})
		for range 2 {
			c.message(face, "destination:"+topic, face+":"+face, "content-length:4", "amq-msg-type:text")
			if p := device.message(face); p.Topic != name || p.Properties.User.Get(face) != face {
				t.Errorf("MQTT got %q with %q", p.Topic, p.Properties.User)
			}
		}
	})
}

func TestJMSMapsAndStreamsReachMQTTAsPlainJSON(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	app, device := stompConnect(t, g).subscribe("s", "/topic/a"), pahoConnect(t, g, "").subscribe("a", 1)
	for _, c := range []struct {
		label, body, plain string
		format             int
	}{
		{"jms-map-json", `{"map":{"entry":[{"string":"n","int":7},{"string":["s","x"]}]}}`, `{"n":7,"s":"x"}`, 1},
		{"jms-map-json", `{"map":{"entry":{"string":"on","boolean":true}}}`, `{"on":true}`, 1},
		{"jms-map-xml", "<map>\n  <entry><string>n</string><double>0.5</double></entry>\n</map>", `{"n":0.5}`, 1},
		{"jms-map-xml", "<list><int>1</int><string>a</string></list>", `[1,"a"]`, 1},
		{"jms-object-xml", "<pojo><n>1</n></pojo>", "<pojo><n>1</n></pojo>", 0},
	} {
		app.send("/topic/a", c.body, "transformation:"+c.label)
		app.message(c.body, "transformation:"+c.label)
		if got := pahoFormat(device.message(c.plain)); got != c.format {
			t.Errorf("%s has the format indicator %d", c.body, got)
		}
	}
}

func TestJSONObjectsReachOnlyThoseWhoAskAsJMSMaps(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	asks, plain := stompConnect(t, g).subscribe("s", "/topic/a", "transformation:jms-map-json"), stompConnect(t, g).subscribe("s", "/topic/a")
	device := pahoConnect(t, g, "")
	device.send("a", `{"n": 7, "s": "x"}`, nil)
	asks.message(`{"map":{"entry":[{"string":"n","int":7},{"string":["s","x"]}]}}`, "transformation:jms-map-json")
	plain.message(`{"n": 7, "s": "x"}`, "transformation")
	for _, body := range []string{"[1]", "{broken", "\x00\xff"} {
		device.send("a", body, nil)
		asks.message(body, "transformation")
	}
}
