package routing

import (
	"testing"
	"time"

	"pontoon/internal/door"
	"pontoon/qos"
)

func TestNewLimitsApplyToWhatExistsAndFreeAWaitingPublish(t *testing.T) {
	r := newRig(t, "")
	r.subscriber(lasting("away"), "a", 1).do(leaving)
	r.fill("a", "1")
	r.reconfigure("topics: [{topic: a, max_messages: 1, usedlq: false, send_timeout: 1h}]")
	p := r.attach(door.Hello{})
	if p.do(publishing("a", "2", qos.ExactlyOnce)); len(p.committed()) > 0 {
		t.Fatal("the publish did not wait")
	}
	r.reconfigure("")
	if events := p.committed(); len(events) != 1 || events[0].Outcome.Err != nil {
		t.Fatalf("%+v", events)
	}
}

func TestDeclarationsComeAndGoWithoutLosingAMessage(t *testing.T) {
	r := newRig(t, "")
	r.fill("$queue/q", "sent")
	live := r.attach(lasting("live"))
	r.reconfigure("queues: [{name: q, topics: [a]}]\nsubscriptions: [{client_id: app, name: n, topic: a}, {client_id: live, topic: a}]")
	r.fill("a", "a")
	r.reconfigure("queues: [{name: q, topics: [b]}]\nsubscriptions: [{client_id: app, name: n, topic: b}]")
	r.fill("a", "a again")
	r.fill("b", "b")
	wantStrings(t, bodies(live.drain()), "a", "a again")
	live.do(leaving)
	r.reconfigure("")
	r.fill("b", "b again")
	if row := r.row(r.durables[door.DurableName{ClientID: "app", Name: "n"}].subscriptions["b"]); row.Buffered != 3 {
		t.Fatalf("%+v", row)
	}
	r.checkStateSurvives(r.restart)
	wantStrings(t, bodies(r.worker("$queue/q", 10).work()), "sent", "a", "b")
	wantStrings(t, bodies(r.worker("b", 10, durably).work()), "a", "b", "b again")
	r.checkNothingLeaks()
}

func TestNewRulesAndExpiriesReachWhatAlreadyWaits(t *testing.T) {
	r := newRig(t, "topics: [{topic: a, no_subscribers: dead_letter}]")
	r.fill("a", "unheard")
	r.attach(lasting("away")).do(leaving)
	r.worker("$queue/idle", 1).do(leaving)
	r.reconfigure("dead_letter: {rules: [{match: {topic: a}, action: forward, to: /queue/late}]}\nlimits: {max_session_expiry: 1m}\n" +
		`queues: [{name: "+", idle_expiry: 1m}]`)
	wantStrings(t, r.letters())
	r.wait(2 * time.Minute)
	if r.sessions.Len() > 0 || r.shared["$queue/idle"] != nil {
		t.Fatal("the session or the queue is still there")
	}
	wantStrings(t, bodies(r.worker("$queue/late", 1).work()), "unheard")
}

func TestOnlyConnectionsThatAreNoLongerAdmittedEnd(t *testing.T) {
	r := newRig(t, "")
	peers := map[string]*actor{}
	for name, hello := range map[string]door.Hello{"stays": as("ann", passing("1")), "durable": as("ann", lasting("2")), "unknown": as("bob", passing("3"))} {
		peers[name] = r.attach(hello)
	}
	r.reconfigure("policies: {connection: [{match: {user: ann}, allow_durable: false, allow_persistent: false}]}")
	wantDenial(t, "the durable session", peers["durable"].committed()[0].Outcome.Err)
	wantDenial(t, "the unknown user", peers["unknown"].committed()[0].Outcome.Err)
	wantDenial(t, "a persistent publish", peers["stays"].try(publishing("a", "", qos.ExactlyOnce)))
	wantDenial(t, "a durable subscription", r.attach(as("ann", door.Hello{})).try(consuming("a", durably)))
	if err := peers["stays"].try(publishing("a", "", qos.NonPersistent)); err != nil {
		t.Fatal(err)
	}
}
