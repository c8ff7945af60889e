package routing

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/manage"
	"pontoon/internal/message"
	"pontoon/internal/policy"
	"pontoon/qos"
)

// policies lets a client without a login, such as the rig's own publisher, do anything. Users get entries.
func policies(entries ...string) string {
	return "policies:\n  messaging:\n    - " + strings.Join(append(entries,
		`{name: no-topics, match: {user: "*"}, topic: "#", allow: []}`, `{match: {user: "*"}, queue: "#", allow: []}`,
		`{topic: "#", allow: [publish, subscribe]}`, `{queue: "#", allow: [send, receive]}`), "\n    - ") + "\n"
}

func as(user string, hello door.Hello) door.Hello {
	hello.Client = &policy.Client{User: user, ClientID: hello.ClientID, Protocol: "mqtt", Listener: "mqtt"}
	return hello
}

// try returns the refusal of one request.
func (p *actor) try(request door.Request) error {
	p.rig.Helper()
	request.Reply = true
	p.do(request)
	for _, event := range p.committed() {
		if event.Kind != door.KindDelivery && len(event.Outcome.Parts) > 0 {
			return event.Outcome.Parts[0].Err
		} else if event.Kind != door.KindDelivery {
			return event.Outcome.Err
		}
	}
	p.rig.Fatal("there is no answer")
	return nil
}

func consuming(filter string, options ...func(*door.Consume)) door.Request {
	wanted := &door.Consume{Subscription: door.Subscription{Filter: filter, QoS: 1}, Window: 100}
	for _, option := range options {
		option(wanted)
	}
	return door.Request{Op: door.OpConsume, Consumer: 1, Consume: wanted}
}

func durably(c *door.Consume) { c.Durable = &door.DurableName{ClientID: "app", Name: "n"} }

func wantDenial(t *testing.T, what string, err error) {
	t.Helper()
	if door.CauseOf(err) != door.NotAuthorized {
		t.Fatalf("%s gave %v", what, err)
	}
}

func wantStrings(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestAPolicyHoldsForASessionThatIsAwayAcrossARestart(t *testing.T) {
	r := newRig(t, policies(`{topic: a/secret, match: {user: ann}, allow: []}`,
		`{name: small, match: {user: ann}, topic: "a/#", allow: [subscribe], max_messages: 2, max_messages_behavior: discard_old}`))
	r.subscriber(as("ann", lasting("c")), "a/#", 1).do(leaving)
	r.flush()
	r.checkStateSurvives(r.restart)
	r.fill("a/open", "1", "2", "3")
	r.fill("a/secret", "secret")
	if row := r.row(r.listed.Values()[1]); row.Policy != "small" || row.User != "ann" || row.Buffered != 2 {
		t.Fatalf("%+v", row)
	}
	wantStrings(t, bodies(r.attach(as("ann", lasting("c"))).drain()), "2", "3")
	wantStrings(t, r.letters())
}

func TestWhatWaitedForARevokedSessionBecomesDeadLettersThatReplay(t *testing.T) {
	const b = `{match: {user: ann}, topic: b, allow: [subscribe]}`
	both := policies(b, `{match: {user: ann}, topic: a, allow: [subscribe]}`)
	r := newRig(t, both)
	ann := r.subscriber(as("ann", lasting("c")), "a", 1)
	ann.do(subscribeTo("b", 1), leaving)
	r.fill("a", "before")
	r.reconfigure(policies(b))
	r.fill("a", "meanwhile")
	r.fill("b", "other")
	ann = r.attach(as("ann", lasting("c")))
	wantStrings(t, bodies(ann.drain()), "other")
	wantStrings(t, r.letters(), "before refused")
	r.reconfigure(both)
	if _, err := r.operator().Replay(t.Context(), manage.Selection{}); err != nil {
		t.Fatal(err)
	}
	r.fill("a", "after")
	wantStrings(t, bodies(ann.drain()), "before", "after")
}

func TestARevokedConsumerLeavesAQueueToOthersEvenIfExclusive(t *testing.T) {
	allowed := policies(`{match: {user: ann}, queue: q, allow: [receive]}`)
	r := newRig(t, allowed)
	ann := r.attach(as("ann", door.Hello{}))
	ann.do(consuming("$queue/q", func(c *door.Consume) { c.Exclusive = true }))
	other := r.worker("$queue/q", 10)
	r.reconfigure(policies())
	r.fill("$queue/q", "1")
	wantStrings(t, bodies(ann.work()))
	wantStrings(t, bodies(other.work()), "1")
	r.reconfigure(allowed)
	r.fill("$queue/q", "2")
	wantStrings(t, bodies(ann.work()), "2")
}

func TestAGroupKeepsItsCreatorsLimitsUnlessItsOwnPolicyHasSome(t *testing.T) {
	r := newRig(t, policies(
		`{name: anns, match: {user: ann}, topic: a, allow: [subscribe], max_messages: 5, max_bytes: 1000}`,
		`{name: bobs, match: {user: bob}, topic: a, allow: [subscribe], max_messages: 6}`,
		`{name: pool, subscription: pool, allow: [control, receive], max_messages: 7}`))
	for _, user := range []string{"ann", "bob"} {
		r.subscriber(as(user, lasting(user)), "$share/plain/a", 1).do(subscribeTo("$share/pool/a", 1), leaving)
	}
	r.flush()
	for range 2 {
		plain, pool := r.row(r.shared["$share/plain/a"].sharing.main), r.row(r.shared["$share/pool/a"].sharing.main)
		if plain.Policy != "anns" || plain.MaxMessages != 5 || pool.Policy != "pool" || pool.MaxMessages != 7 || pool.MaxBytes != 1000 {
			t.Fatalf("%+v\n%+v", plain, pool)
		}
		r.restart()
	}
}

func TestDurableStateIsItsMakersAloneAndUnownedStateTheFirstUsers(t *testing.T) {
	r := newRig(t, "")
	r.subscriber(lasting("c"), "a", 1).do(leaving)
	r.attach(door.Hello{}).do(consuming("a", durably), leaving)
	r.attach(as("ann", lasting("c"))).do(leaving)
	r.attach(as("ann", door.Hello{})).do(consuming("a", durably), leaving)
	r.fill("a", "kept")
	r.restart()
	for _, user := range []string{"bob", ""} {
		for _, hello := range []door.Hello{lasting("c"), passing("c")} {
			_, err := r.tryAttach(as(user, hello))
			wantDenial(t, "taking the session", err)
		}
		deleting := consuming("a", durably)
		deleting.Op = door.OpCancel
		for _, request := range []door.Request{consuming("a", durably), consuming("b", durably), deleting} {
			wantDenial(t, "taking the subscription", r.attach(as(user, door.Hello{})).try(request))
		}
	}
	wantStrings(t, bodies(r.attach(as("ann", lasting("c"))).drain()), "kept")
	app := r.attach(as("ann", door.Hello{}))
	app.do(consuming("a", durably))
	wantStrings(t, bodies(app.work()), "kept")
}

func TestAWillIsJudgedAgainWhenItIsPublished(t *testing.T) {
	for name, lose := range map[string]func(*rig, *actor){
		"a lost connection": func(_ *rig, p *actor) { p.do(leaving) },
		"a crash":           func(r *rig, _ *actor) { r.restart() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, policies(`{match: {user: "*"}, topic: wills, allow: [publish]}`))
			r.subscriber(lasting("watcher"), "wills", 1).do(leaving)
			var peers []*actor
			for _, user := range []string{"ann", "bob"} {
				hello := passing(user)
				hello.Session.Will = &door.Will{Message: publishing("wills", user, qos.ExactlyOnce).Message}
				peers = append(peers, r.attach(as(user, hello)))
			}
			r.reconfigure(policies(`{match: {user: bob}, topic: wills, allow: [publish]}`))
			for _, p := range peers {
				lose(r, p)
			}
			wantStrings(t, bodies(r.attach(lasting("watcher")).committed()), "bob")
		})
	}
}

func TestADeniedPublishThatBecameALetterReplaysOnlyOnceItIsAllowed(t *testing.T) {
	r := newRig(t, policies()+"dead_letter: {rules: [{action: retry, attempts: 2, every: 1s}]}")
	r.subscriber(lasting("watcher"), "a", 1).do(leaving)
	hello := as("ann", passing("ann"))
	hello.DeadLettersRefusals = true
	if err := r.attach(hello).try(publishing("a", "denied", qos.ExactlyOnce)); err != nil {
		t.Fatal(err)
	}
	r.restart()
	for range 4 {
		r.flush()
		r.wait(time.Second)
	}
	if replayed, err := r.operator().Replay(t.Context(), manage.Selection{}); err != nil || replayed.Replayed != 0 {
		t.Fatalf("%+v, %v", replayed, err)
	}
	watcher := r.attach(lasting("watcher"))
	wantStrings(t, bodies(watcher.drain()))
	r.reconfigure(policies(`{match: {user: ann}, topic: a, allow: [publish]}`))
	if _, err := r.operator().Replay(t.Context(), manage.Selection{}); err != nil {
		t.Fatal(err)
	}
	wantStrings(t, bodies(watcher.drain()), "denied")
}

func TestMaxTTLOnlyShortensALife(t *testing.T) {
	r := newRig(t, policies(`{match: {user: ann}, topic: a, allow: [publish], max_ttl: 1m}`))
	watcher, ann, nowMs := r.subscriber(passing("w"), "a", 0), r.attach(as("ann", door.Hello{})), r.now.UnixMilli()
	for asked, want := range map[int64]int64{0: nowMs + 60_000, nowMs + 61_000: nowMs + 60_000, nowMs + 5: nowMs + 5} {
		request := publishing("a", "", qos.Direct)
		request.Message.ExpiresMs = asked
		ann.do(request)
		if got := watcher.committed()[0].Message.ExpiresMs; got != want {
			t.Errorf("%d became %d, want %d", asked, got, want)
		}
	}
}

func TestOnlyWhoWasAskedMayAnswerOnATemporaryQueue(t *testing.T) {
	const replies = "$queue/$temp/T/queue/r"
	r := newRig(t, policies(`{match: {user: "*"}, topic: "to/${UserID}", allow: [publish, subscribe]}`, `{match: {user: ann}, topic: to/bob, allow: [publish]}`))
	asking := func(to string) door.Request {
		request := publishing(to, "request", qos.ExactlyOnce)
		request.Message.Properties = &message.Properties{ReplyTo: replies}
		return request
	}
	ann, bob, eve := r.attach(as("ann", door.Hello{Token: "T"})), r.subscriber(as("bob", passing("bob")), "to/bob", 1), r.subscriber(as("eve", passing("eve")), "to/eve", 1)
	ann.do(consuming(replies))
	wantDenial(t, "an answer before the request", bob.try(publishing(replies, "early", qos.ExactlyOnce)))
	ann.do(asking("to/bob"))
	wantStrings(t, bodies(bob.drain()), "request")
	wantDenial(t, "a stranger's answer", eve.try(publishing(replies, "forged", qos.ExactlyOnce)))
	wantDenial(t, "a stranger's request to herself", eve.try(asking("to/eve")))
	if err := r.attach(as("bob", door.Hello{})).try(publishing(replies, "answer", qos.ExactlyOnce)); err != nil {
		t.Fatal(err)
	}
	wantStrings(t, bodies(ann.work()), "answer")
	ann.do(leaving)
	if err := bob.try(publishing(replies, "late", qos.ExactlyOnce)); err != nil {
		t.Fatal(err)
	}
	r.checkNothingLeaks()
}

func TestAClientIsSlowedToItsRateAndGainsNothingByReconnecting(t *testing.T) {
	for rate, perSecond := range map[string]int{"max_message_rate: 100": 100, "max_byte_rate: 1000": 50} {
		r := newRig(t, "policies: {connection: [{match: {user: ann}, "+rate+"}, {name: rest}]}")
		sent := map[string]int{}
		for range 100 {
			for _, user := range []string{"ann", "bob"} {
				p, batch := r.attach(as(user, passing(user))), make([]door.Request, 200)
				for i := range batch {
					batch[i] = publishing("a", strings.Repeat("x", 19), qos.Direct)
				}
				rest, _ := p.Submit(batch)
				sent[user] += len(batch) - len(rest)
			}
			r.wait(100 * time.Millisecond)
		}
		if want := 11 * perSecond; sent["ann"] > want || sent["ann"] < want-perSecond/5 || sent["bob"] != 20_000 {
			t.Errorf("%s let %v through in ten seconds", rate, sent)
		}
		r.checkNothingLeaks()
		if r.wait(time.Minute); len(r.paces) > 0 {
			t.Errorf("%v is left", r.paces)
		}
	}
}

func TestASlowedClientGoesOnInTime(t *testing.T) {
	r := newRig(t, "policies: {connection: [{max_message_rate: 1}]}")
	p := r.attach(door.Hello{})
	rest, pause := p.Submit([]door.Request{publishing("a", "1", qos.Direct), publishing("a", "2", qos.Direct)})
	if len(rest) != 1 || pause == nil {
		t.Fatalf("%d are left, with the pause %v", len(rest), pause)
	}
	r.wait(time.Second)
	<-pause
	if rest, _ = p.Submit(rest); len(rest) > 0 {
		t.Fatal("the second is still held back")
	}
}
