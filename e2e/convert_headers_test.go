package e2e

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/paho"
)

// stompCheckTime checks that a header is a time from fromMs to toMs.
func stompCheckTime(t *testing.T, f stompFrame, name string, fromMs, toMs int64) {
	t.Helper()
	if ms, err := strconv.ParseInt(f.get(name), 10, 64); err != nil || ms < fromMs || ms > toMs {
		t.Errorf("want %s from %d to %d in %v", name, fromMs, toMs, f)
	}
}

func TestMQTTPropertiesBecomeSTOMPHeaders(t *testing.T) {
	t.Parallel()
	stompInEachVersion(t, startGateway(t, ""), func(t *testing.T, c *stompClient, topic string) {
		c.subscribe("s", topic, "ack:client")
		device, name := pahoConnect(t, c.gateway, ""), strings.TrimPrefix(topic, "/topic/")
		beforeMs := time.Now().UnixMilli()
		device.send(name, "21.5", &paho.PublishProperties{
			ContentType: "text/csv", PayloadFormat: new(byte(1)), ResponseTopic: "replies/7", CorrelationData: []byte("request 1"),
			MessageExpiry: new(uint32(600)), User: pahoUser("b", "2", "type", "reading", "b", "1", "priority", "9", "JMSXGroupID", "g"),
		})
		f := c.message("21.5", "destination:"+topic, "content-type:text/csv", "amq-msg-type:text", "reply-to:/topic/replies/7",
			"correlation-id:request 1", "content-length:4", "persistent:true", "redelivered:false", "JMSXDeliveryCount", "retain")
		afterMs := time.Now().UnixMilli()
		stompCheckTime(t, f, "timestamp", beforeMs, afterMs)
		stompCheckTime(t, f, "expires", beforeMs+600_000, afterMs+600_000)
		if !strings.Contains(strings.Join(f.lines, "|"), "b:2|type:reading|b:1|priority:9|JMSXGroupID:g") {
			t.Errorf("the user properties are not in order in %v", f)
		}

		device.send(name, "{}", nil)
		bare := c.message("{}", "content-type", "reply-to", "correlation-id", "expires", "type", "priority", "JMSXGroupID")
		if id := bare.get("message-id"); id == "" || id == f.get("message-id") || strings.Contains(id+bare.get("ack")+c.welcome.get("session"), ":") {
			t.Errorf("want new ids with no colon in %v and %v", bare, c.welcome)
		}
	})
}

func TestSTOMPHeadersBecomeMQTTProperties(t *testing.T) {
	t.Parallel()
	stompInEachVersion(t, startGateway(t, ""), func(t *testing.T, c *stompClient, topic string) {
		device := pahoConnect(t, c.gateway, "").subscribe(strings.TrimPrefix(topic, "/topic/"), 1)
		c.send(topic, "on", "content-type:text/plain", "reply-to:/topic/replies/7", "correlation-id:request 1", "content-length:2",
			"b:2", "type:command", "persistent:true", "b:1", "priority:9", "login:me", "passcode:secret", "JMSXGroupID:g")
		p := device.message("on")
		got := p.Properties
		if got.ContentType != "text/plain" || pahoFormat(p) != 1 || got.ResponseTopic != "replies/7" || string(got.CorrelationData) != "request 1" ||
			!slices.Equal(got.User, pahoUser("b", "2", "type", "command", "b", "1", "priority", "9", "JMSXGroupID", "g")) {
			t.Errorf("got %+v", got)
		}
		c.send(topic, "{}")
		if got := device.message("{}").Properties; got.ContentType != "" || got.ResponseTopic != "" || len(got.CorrelationData)+len(got.User) > 0 || got.MessageExpiry != nil {
			t.Errorf("a bare SEND has %+v", got)
		}
	})
}

func TestSTOMPExpiryBecomesAnInterval(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	device, c := pahoConnect(t, g, "").subscribe("a", 1), stompConnect(t, g)
	start := time.Now()
	for _, header := range []string{"expiration:600000", "expires:" + strconv.FormatInt(start.UnixMilli()+600_000, 10)} {
		c.send("/topic/a", header, header)
		if got := device.message(header).Properties.MessageExpiry; got == nil || *got > 600 || float64(*got) < 599-time.Since(start).Seconds() {
			t.Errorf("%s gives the interval %v", header, got)
		}
	}
	c.send("/topic/a", "already expired", "expires:1")
	c.send("/topic/a", "never", "expires:0")
	if got := device.message("never").Properties.MessageExpiry; got != nil {
		t.Errorf("expires:0 gives the interval %d", *got)
	}
}

func TestSTOMPNeverDeliversAnExpiredMessage(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	stompDurable(stompConnect(t, g), "s", "/topic/#").disconnect()
	c := stompConnect(t, g)
	c.send("/topic/a", "brief", "expiration:100", "retain:true")
	pahoConnect(t, g, "").send("a", "brief", &paho.PublishProperties{MessageExpiry: new(uint32(1))})
	expired := time.Now().Add(time.Second + 5*time.Millisecond)
	c.send("/topic/a", "lasting", "expiration:600000")
	eventually(t, "both have expired", func() bool { return time.Now().After(expired) })
	stompDurable(c, "s", "/topic/#").message("lasting")
	c.subscribe("new", "/topic/a").quiet()
}

func TestBinaryCorrelationReturnsFromASTOMPResponder(t *testing.T) {
	t.Parallel()
	stompInEachVersion(t, startGateway(t, ""), func(t *testing.T, c *stompClient, topic string) {
		name := strings.TrimPrefix(topic, "/topic/")
		c.subscribe("s", topic)
		requester := pahoConnect(t, c.gateway, "").subscribe(name+"/reply", 1)
		for _, data := range []string{"\x00\xff", "base64,AP8=", "a:b\\c\nd", "e\r", " padded ", "😀"} {
			requester.send(name, "request", &paho.PublishProperties{ResponseTopic: name + "/reply", CorrelationData: []byte(data)})
			f := c.message("request")
			if data == "\x00\xff" {
				f.has(t, "correlation-id:base64,AP8=")
			}
			c.send(f.get("reply-to"), "reply", slices.DeleteFunc(f.lines, func(line string) bool { return strings.HasPrefix(line, "content-length:") })...)
			if got := requester.message("reply").Properties.CorrelationData; string(got) != data {
				t.Errorf("%q came back as %q", data, got)
			}
		}
	})
}

func TestCorrelationIDReturnsFromAnMQTTResponder(t *testing.T) {
	t.Parallel()
	stompInEachVersion(t, startGateway(t, ""), func(t *testing.T, c *stompClient, topic string) {
		c.subscribe("s", topic+"/reply")
		responder := pahoConnect(t, c.gateway, "").subscribe(strings.TrimPrefix(topic, "/topic/"), 1)
		for _, id := range []string{"ID:host-1:2", "base64,AP8=", "base64,YWJj", "base64,!"} {
			c.send(topic, "request", "reply-to:"+topic+"/reply", "correlation-id:"+id)
			request := responder.message("request").Properties
			responder.send(request.ResponseTopic, "reply", &paho.PublishProperties{CorrelationData: request.CorrelationData})
			c.message("reply", "correlation-id:"+id)
		}
	})
}

func TestAwkwardHeaderValuesCrossVersionsAndForgeNothing(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	clients := map[string]*stompClient{}
	for _, version := range stompVersions {
		clients[version] = stompDial(t, g, "stomp").connect(version).subscribe("s", "/topic/a")
	}
	device := pahoConnect(t, g, "").subscribe("a", 1)
	check := func(value, in10 string) {
		t.Helper()
		for version, c := range clients {
			want := map[bool]string{false: value, true: in10}[version == "1.0"]
			c.message("body", "k:"+want, "forged")
		}
		if got := device.message("body").Properties.User; !slices.Equal(got, pahoUser("k", value)) {
			t.Errorf("MQTT got %q, want %q", got, value)
		}
	}
	const value, escaped, in10 = "a:b\\c\nforged:x\n\n", `a\cb\\c\nforged\cx\n\n`, `a:b\c\nforged:x\n\n`
	device.send("a", "body", &paho.PublishProperties{User: pahoUser("k", value)})
	check(value, in10)
	for _, version := range []string{"1.1", "1.2"} {
		clients[version].send("/topic/a", "body", "k:"+escaped)
		check(value, in10)
	}
	clients["1.0"].send("/topic/a", "body", `k:a:b\n\`)
	check(`a:b\n\`, `a:b\n\`)
	clients["1.2"].send("/topic/a", "body", `k:a\rb`)
	check("a\rb", `a\rb`)

	const forgery = "x\nforged:1"
	device.send("a", "body", &paho.PublishProperties{ContentType: forgery, ResponseTopic: forgery, CorrelationData: []byte(forgery),
		User: pahoUser("forged:1", "v", forgery, "v", "\n\n", "v", "", "v")})
	for _, c := range clients {
		c.message("body", "forged")
		c.quiet()
	}
}

func TestReservedNamesAreDeliveredAsUserHeaders(t *testing.T) {
	t.Parallel()
	stompInEachVersion(t, startGateway(t, ""), func(t *testing.T, c *stompClient, topic string) {
		name := strings.TrimPrefix(topic, "/topic/")
		c.subscribe("s", topic, "ack:client")
		device := pahoConnect(t, c.gateway, "").subscribe(name, 1)
		var user paho.UserProperties
		for _, key := range strings.Fields(`destination ack content-length Content-Length JMSXUserID dlq-reason message-id subscription
			persistent redelivered JMSXDeliveryCount retain reply-to expires transformation discard-indication receipt`) {
			user.Add(key, "1")
		}
		device.send(name, "body", &paho.PublishProperties{User: user})
		f := c.message("body")
		for _, property := range user {
			if f.has(t, "user."+property.Key+":1"); slices.Contains(f.all(property.Key), "1") {
				t.Errorf("%s is forged in %v", property.Key, f)
			}
		}
		if got := device.message("body").Properties.User; !slices.Equal(got, user) {
			t.Errorf("between MQTT clients the properties became %q", got)
		}

		c.send(topic, "body", "JMSXUserID:admin", "redelivered:true", "login:me", "passcode:secret")
		c.message("body", "user.JMSXUserID:admin", "JMSXUserID", "redelivered:false", "receipt", "user.receipt", "login", "passcode", "user.passcode")
		if got := device.message("body").Properties.User; !slices.Equal(got, pahoUser("user.JMSXUserID", "admin", "user.redelivered", "true")) {
			t.Errorf("MQTT got %q", got)
		}
	})
}

func TestAHeaderTooLongForOnePropertyReachesMQTTInPieces(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "")
	device, c := pahoConnect(t, g, "").subscribe("a", 1), stompConnect(t, g).subscribe("s", "/topic/a")
	long := strings.Repeat("é", 50_000)
	c.send("/topic/a", "body", "k:"+long)
	c.message("body", "k:"+long)
	if pieces := device.message("body").Properties.User.GetAll("k"); strings.Join(pieces, "") != long {
		t.Errorf("%d pieces do not make the value", len(pieces))
	}
}
