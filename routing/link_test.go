package routing

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/link/mapping"
	"pontoon/internal/manage"
	"pontoon/internal/message"
	"pontoon/qos"
)

func linkConfig(keys string) string {
	return "links: [{name: up, url: 'mqtt://127.0.0.1:1', " + keys + "}]\n"
}

const bothWays = "out: [{from: 'a/#'}], in: [{from: 'a/#'}]"

func (r *rig) linkSender() *actor {
	return r.attach(door.Hello{Link: "up", Session: &door.Session{Window: 100}})
}

func (r *rig) linkReceiver() *actor {
	return r.attach(door.Hello{Link: "up", DeadLettersRefusals: true})
}

func arriving(name, body string, note door.LinkNote) door.Request {
	request := publishing(name, body, qos.AtLeastOnce)
	request.Link = &note
	return request
}

// refusals returns, for each reply, whether it is one.
func refusals(events []door.Event) (list []bool) {
	for _, event := range events {
		list = append(list, event.Outcome.Err != nil)
	}
	return list
}

func TestAnOutboxKeepsACopyForEachRuleThroughARestart(t *testing.T) {
	r := newRig(t, linkConfig("out: [{from: 'a/#'}, {from: a/x, to: audit}]"))
	r.attach(door.Hello{}).do(publishing("a/x", "both", qos.AtLeastOnce), publishing("a/y", "direct", qos.Direct))
	r.flush()
	r.checkStateSurvives(r.restart)
	got := r.linkSender().drain()
	if wantStrings(t, bodies(got), "both", "both", "direct"); (*got[0].SubscriptionIDs)[0] == (*got[1].SubscriptionIDs)[0] || got[2].QoS != 1 {
		t.Fatalf("%+v", got)
	}
	r.reconfigure("")
	r.checkNothingLeaks()
}

func TestAllRulesShareTheOutboxsLimit(t *testing.T) {
	for _, config := range []string{
		linkConfig("max_messages: 3, usedlq: false, out: [{from: a/x}, {from: a/y}]"),
		linkConfig("out: [{from: a/x}, {from: a/y}]") + "topics: [{topic: a, max_messages: 3, usedlq: false}]",
	} {
		p := newRig(t, config).attach(door.Hello{})
		for _, name := range []string{"a/x", "a/y", "a/x", "a/y", "a/x"} {
			p.do(publishing(name, "", qos.AtLeastOnce))
		}
		if got := fmt.Sprint(refusals(p.committed())); got != "[false false false true true]" {
			t.Errorf("%s: %s", config, got)
		}
	}
}

func TestARefusedMessageBecomesALetterThatReplaysByItsRule(t *testing.T) {
	r := newRig(t, linkConfig("redelivery_limit: 1, out: [{from: a}, {from: a, to: b}]"))
	r.attach(door.Hello{}).do(publishing("a", "m", qos.AtLeastOnce))
	up := r.linkSender()
	first := up.committed()
	up.do(door.Request{Op: door.OpAck, Tag: door.Tag(first[0].PacketID)})
	refuse := func(event door.Event) {
		up.do(door.Request{Op: door.OpNack, Tag: door.Tag(event.PacketID), Link: &door.LinkNote{Refusal: errors.New("no")}})
	}
	refuse(first[1])
	wantStrings(t, r.letters())
	r.wait(time.Second)
	refuse(up.committed()[0])
	wantStrings(t, r.letters(), "m link-refused")
	r.restart()
	if _, err := r.operator().Replay(t.Context(), manage.Selection{}); err != nil {
		t.Fatal(err)
	}
	if again := r.linkSender().committed(); len(again) != 1 || (*again[0].SubscriptionIDs)[0] != (*first[1].SubscriptionIDs)[0] {
		t.Fatalf("%+v", again)
	}
}

func TestAMessageThatExpiresWhileThePeerIsFullIsNoRefusal(t *testing.T) {
	r := newRig(t, linkConfig("redelivery_limit: 0, expiration_policy: redirect, out: [{from: a}]"))
	request, up := publishing("a", "m", qos.AtLeastOnce), r.linkSender()
	request.Message.ExpiresMs = r.now.UnixMilli() + 1000
	r.attach(door.Hello{}).do(request)
	tag := door.Tag(up.committed()[0].PacketID)
	r.wait(time.Second)
	up.do(door.Request{Op: door.OpNack, Tag: tag, Link: &door.LinkNote{Refusal: errors.New("it has expired")}})
	wantStrings(t, r.letters(), "m expired")
}

func TestNothingPassesAHeldMessageToItsDestination(t *testing.T) {
	r := newRig(t, linkConfig(bothWays)+"topics: [{topic: a/full, max_messages: 1, usedlq: false, send_timeout: 1h, strict_order: true}]")
	local, up := r.subscriber(lasting("c"), "a/full", 1), r.linkReceiver()
	up.do(arriving("a/full", "1", door.LinkNote{}), arriving("a/full", "2", door.LinkNote{}))
	wantStrings(t, bodies(local.drain()), "1")
	up.do(arriving("a/full", "3", door.LinkNote{}), arriving("a/other", "x", door.LinkNote{}), arriving("a/full", "2", door.LinkNote{Retries: true}))
	if got := fmt.Sprint(refusals(up.committed())); got != "[false true true false false]" {
		t.Fatal(got)
	}
	wantStrings(t, bodies(local.drain()), "2")
	wantStrings(t, bodies(r.linkSender().drain()))
}

func TestAPeersRepeatIsDroppedAfterALongOutageAndARestart(t *testing.T) {
	r := newRig(t, linkConfig(bothWays))
	r.subscriber(lasting("c"), "a/#", 1).do(leaving)
	exactly := arriving("a/x", "QoS 2", door.LinkNote{})
	exactly.Op, exactly.PacketID = door.OpPublishOnce, 7
	for range 2 {
		exactly.Message = publishing("a/x", "QoS 2", qos.ExactlyOnce).Message
		r.linkReceiver().do(arriving("a/x", "by id", door.LinkNote{MessageID: "1"}), exactly)
		r.flush()
		r.wait(24 * time.Hour)
		r.restart()
	}
	exactly.Message = publishing("a/x", "new session", qos.ExactlyOnce).Message
	r.linkReceiver().do(door.Request{Op: door.OpReleaseAll}, exactly)
	wantStrings(t, bodies(r.attach(lasting("c")).drain()), "by id", "QoS 2", "new session")
	if seen := len(r.links["up"].link.seen); seen != 1 {
		t.Fatalf("the link knows of %d ids", seen)
	}
}

func TestAMessageThatReturnsToItsTopicIsDropped(t *testing.T) {
	r := newRig(t, linkConfig(bothWays))
	local, via := r.subscriber(passing("c"), "a/#", 1), "elsewhere,"+message.Mark(r.incarnation, "a/x")
	for _, p := range []*actor{r.linkReceiver(), r.attach(door.Hello{})} {
		for _, name := range []string{"a/x", "a/answers"} {
			p.do(withProperty(arriving(name, name, door.LinkNote{}), message.ViaProperty, via))
		}
		wantStrings(t, bodies(local.drain()), "a/answers")
	}
}

func TestWhatALinkCannotConvertBecomesALetterOrIsHeld(t *testing.T) {
	r := newRig(t, linkConfig(bothWays)+"dead_letter: {max_messages: 1}")
	up, note := r.linkReceiver(), door.LinkNote{Refusal: errors.New("broken")}
	up.do(arriving("a/#", "1", note), arriving("a/#", "2", note))
	if got := fmt.Sprint(refusals(up.committed())); got != "[false true]" {
		t.Fatal(got)
	}
	wantStrings(t, r.letters(), "1 unconvertible")
}

func TestARemovedLinkKeepsItsMessagesAndLeavesItsQueue(t *testing.T) {
	config := linkConfig("out: [{from: a}, {from: /queue/q}]")
	r := newRig(t, config)
	r.attach(door.Hello{}).do(publishing("a", "kept", qos.AtLeastOnce), publishing("$queue/q", "queued", qos.Direct))
	r.linkSender()
	r.reconfigure("")
	r.fill("a", "meanwhile")
	r.restart()
	if _, err := r.tryAttach(door.Hello{Link: "up"}); err == nil || len(r.shared["$queue/q"].sharing.members) > 0 {
		t.Fatal("the link is still there")
	}
	r.reconfigure(config)
	got := r.linkSender().drain()
	if wantStrings(t, bodies(got), "kept", "queued"); got[1].QoS != 1 {
		t.Fatalf("%+v", got[1])
	}
	if err := r.operator().Delete(t.Context(), manage.Ref{ID: "link.up"}); err != nil {
		t.Fatal(err)
	}
	r.attach(door.Hello{}).do(publishing("a", "after", qos.AtLeastOnce))
	wantStrings(t, bodies(r.linkSender().drain()), "after")
}

func TestAnEnvelopeIsNoWayAroundAPolicy(t *testing.T) {
	r := newRig(t, linkConfig("out: [{from: 'a/#', envelope: json}]")+policies(`{match: {user: eve}, topic: "a/eve/#", allow: [publish, subscribe]}`))
	eve := r.attach(as("eve", passing("eve")))
	asking := func(replyTo string) error {
		return eve.try(publishing("a/eve/request", `{"headers": {"reply-to": "`+replyTo+`"}, "body": 1}`, qos.AtLeastOnce))
	}
	wantDenial(t, "a denied topic", asking("a/secret"))
	wantDenial(t, "a denied queue", asking("/queue/secret"))
	if err := errors.Join(asking("a/eve/answers"), asking("")); err != nil {
		t.Fatal(err)
	}
}

func TestALinkIsNoWayAroundAPolicy(t *testing.T) {
	r := newRig(t, linkConfig(bothWays)+policies(`{match: {user: eve}, topic: "a/eve/#", allow: [publish, subscribe]}`))
	eve, up := r.attach(as("eve", passing("eve"))), r.linkSender()
	asking := func(replyTo string) error {
		request := publishing("a/eve/request", replyTo, qos.AtLeastOnce)
		request.Message.Properties = &message.Properties{ReplyTo: replyTo}
		return eve.try(request)
	}
	wantDenial(t, "a request with a denied reply address", asking("a/secret"))
	wantDenial(t, "an invented address", eve.try(publishing(mapping.Replies{Link: "up"}.Local(mapping.Return{Name: "x"}), "", qos.AtLeastOnce)))
	given := mapping.Replies{Link: "up", Secret: up.LinkSecret}.Local(mapping.Return{Name: "x"})
	if err := errors.Join(asking("a/eve/answers"), eve.try(publishing(given, "answer", qos.AtLeastOnce))); err != nil {
		t.Fatal(err)
	}
	wantStrings(t, bodies(up.drain()), "a/eve/answers", "answer")
}
