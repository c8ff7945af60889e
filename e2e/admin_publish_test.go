package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// viewFields returns those of one protocol's view, each written "name:value".
func viewFields(t *testing.T, reply object, protocol string) (view object, fields []string) {
	t.Helper()
	views := reply.children("views")
	wantList(t, "the views", column(views, "protocol"), "MQTT 3.1.1", "MQTT 5", "STOMP 1.2", "JMS")
	view = views[slices.Index(column(views, "protocol"), protocol)]
	for _, f := range view.children("fields") {
		fields = append(fields, f.text("name")+":"+f.text("value"))
	}
	return view, fields
}

func TestATestMessageArrivesAsItsViewsSay(t *testing.T) {
	t.Parallel()
	g := startGateway(t, "topics: [{topic: raw, body_type: bytes}]")
	admin, device, app := g.admin(t), mqttWatch(t, g, "#", 1), stompConnect(t, g).subscribe("s", "/topic/#", "ack:client-individual")
	for _, test := range []struct{ request, body, mqtt, jms string }{
		{`"topic": "a/b", "body": "hi", "content_type": "text/plain", "reply_to": "/queue/r", "correlation_id": "7", "headers": {"ack": "x:y"}`,
			"hi", "Response Topic:$queue/r", "JMSReplyTo:/queue/r"},
		{`"topic": "raw", "body": "` + strings.Repeat("x", 100_000) + `"`, strings.Repeat("x", 100_000), "QoS:1", "Message type:BytesMessage"},
		{`"topic": "/topic/a", "protocol": "stomp", "body_base64": "AP8=", "headers": {"priority": "9", "receipt": "r", "persistent": "false"}`,
			"\x00\xff", "priority:9", "JMSDeliveryMode:NON_PERSISTENT"},
	} {
		admin.post("/preview", "{"+test.request+"}").has(t, "published:false", "outcome:accepted")
		reply := admin.post("/publish", "{"+test.request+"}").has(t, "published:true", "outcome:accepted")
		wantList(t, "the fates", column(reply.children("subscriptions"), "fate"), "delivered", "delivered")
		packet, frame := device.receive(test.body), app.message(test.body)
		view, fields := viewFields(t, reply, "MQTT 5")
		view.has(t, "destination:"+packet.topic)
		_, jms := viewFields(t, reply, "JMS")
		if !slices.Contains(fields, test.mqtt) || fields[0] != fmt.Sprint("QoS:", packet.qos) || !slices.Contains(jms, test.jms) {
			t.Errorf("MQTT 5 has %q, and JMS %q", fields, jms)
		}
		_, fields = viewFields(t, reply, "STOMP 1.2")
		mqttEqual(t, "the headers beside subscription and ack", len(fields), len(frame.lines)-2)
		frame.has(t, slices.DeleteFunc(fields, func(f string) bool { return strings.HasPrefix(f, "message-id:") || strings.HasPrefix(f, "timestamp:") })...)
	}
	device.nothingMore(1)
	g.logged(t, "an operator made a change", "action:publish", "topic:a/b", "count:1", "client_id:pontoon-admin")
	wantList(t, "the clients", column(admin.list("/clients?search=pontoon-admin"), "id"))
}

func TestATestMessageIsCommittedOrRefusedLikeAnyOther(t *testing.T) {
	t.Parallel()
	g := startGateway(t, `topics: [{topic: nobody, no_subscribers: refuse}]
queues: [{name: q, max_messages: 1}, {name: slow, max_messages: 1, send_timeout: 1h}]
policies:
  messaging:
    - {match: {user: erp}, queue: "*", allow: [send]}
    - {topic: "#", allow: [publish]}`)
	admin := g.admin(t)
	admin.post("/publish", `{"topic": "/queue/q", "user": "erp", "body": "kept"}`).has(t, "published:true")
	g.crash()
	admin.holds("/queues/q", "kept")
	for request, words := range map[string]string{
		`"topic": "/queue/q"`:                                                  "no messaging policy",
		`"topic": "/queue/q", "user": "erp"`:                                   "is full",
		`"topic": "nobody", "qos": 0`:                                          "no_subscribers",
		`"topic": "a/#"`:                                                       "wildcards",
		`"topic": "a", "reply_to": "a/#"`:                                      "Response Topic",
		`"topic": "a", "headers": {"a": "\u0000"}`:                             "UTF-8",
		`"topic": "a", "content_type": "` + strings.Repeat("x", 1<<16) + `"`:   "MQTT can carry",
		`"topic": "a", "protocol": "stomp", "headers": {"expires": "someday"}`: "header expires",
	} {
		if reply := admin.post("/publish", "{"+request+"}").has(t, "published:false", "outcome:refused"); !strings.Contains(reply.text("reason"), words) {
			t.Errorf("%.100s is refused with %q, want %q", request, reply["reason"], words)
		}
	}
	g.logged(t, "an operator made a change", "action:publish", "outcome:refused", "count:0", "user:erp")

	// One whose operator gives up while it waits for room leaves nothing behind.
	const slow = `{"topic": "/queue/slow", "user": "erp"}`
	admin.post("/publish", slow)
	ctx, giveUp := context.WithCancel(t.Context())
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+g.address("admin")+"/api/v1/publish", strings.NewReader(slow))
	opsCheck(t, err)
	go func() { _, _ = http.DefaultClient.Do(request) }() //nolint:bodyclose // It gets no answer.
	eventually(t, "it waits", func() bool { return len(admin.list("/clients")) == 1 })
	giveUp()
	g.logged(t, "an operator made a change", "action:publish", "topic:/queue/slow", "count:0")
	eventually(t, "it has gone", func() bool { return len(admin.list("/clients")) == 0 })
}
