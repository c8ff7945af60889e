package routing

import (
	"strings"
	"testing"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/qos"
)

const annReadsA = `{match: {user: ann}, topic: "a/#", allow: [subscribe]}`

func TestAWithheldMessageAtQoS2StaysWithheldAfterARestart(t *testing.T) {
	for name, extra := range map[string]string{"strict": "topics: [{topic: a, strict_order: true}]", "full DLQ": "dead_letter: {max_per_source: 1}"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, policies(annReadsA)+extra)
			r.subscriber(as("ann", lasting("c")), "a/#", 2).do(leaving)
			r.fill("a/x", "1", "2")
			r.reconfigure(policies() + extra)
			ann := r.attach(as("ann", lasting("c")))
			wantStrings(t, bodies(ann.committed()))
			ann.do(leaving)
			r.flush()
			r.restart()
			wantStrings(t, bodies(r.attach(as("ann", lasting("c"))).committed()))
		})
	}
}

func TestAWithheldMessageHoldsTheRestUpUnderStrictOrder(t *testing.T) {
	const strict = "topics: [{topic: a, strict_order: true}]"
	r := newRig(t, policies(annReadsA)+strict)
	r.subscriber(as("ann", lasting("c")), "a/#", 1).do(leaving)
	r.fill("a/x", "1")
	r.reconfigure(policies() + strict)
	ann := r.attach(as("ann", lasting("c")))
	wantStrings(t, bodies(ann.drain()))
	r.reconfigure(policies(annReadsA) + strict)
	r.fill("a/x", "2")
	got := bodies(ann.drain())
	r.wait(2 * time.Second)
	wantStrings(t, append(got, bodies(ann.drain())...), "1", "2")
}

func TestATakenOverSessionGivesNoDeniedExchangeAway(t *testing.T) {
	for _, name := range []string{"a", "$queue/q"} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, policies())
			first := r.subscriber(lasting("c"), name, 2)
			r.fill(name, "secret")
			wantStrings(t, bodies(first.committed()), "secret")
			eve, err := r.tryAttach(as("eve", lasting("c")))
			if err == nil {
				wantStrings(t, bodies(eve.committed()))
			}
		})
	}
}

func TestAUserWithoutRightsCannotDestroyUnownedState(t *testing.T) {
	const own = `{match: {user: eve}, topic: eve, allow: [subscribe]}`
	t.Run("durable", func(t *testing.T) {
		r := newRig(t, policies(own))
		r.attach(door.Hello{}).do(consuming("a", durably), leaving)
		r.fill("a", "kept")
		deleting := consuming("a", durably)
		deleting.Op = door.OpCancel
		wantDenial(t, "deleting", r.attach(as("eve", door.Hello{})).try(deleting))
		wantDenial(t, "replacing", r.attach(as("eve", door.Hello{})).try(consuming("eve", durably)))
	})
	t.Run("declared session", func(t *testing.T) {
		r := newRig(t, policies(`{match: {user: erp}, topic: a, allow: [subscribe]}`)+"subscriptions: [{client_id: erp, topic: a}]")
		r.fill("a", "kept")
		if eve, err := r.tryAttach(as("eve", passing("erp"))); err == nil {
			eve.do(leaving)
		}
		wantStrings(t, bodies(r.attach(as("erp", lasting("erp"))).drain()), "kept")
	})
}

func TestARevokedBrowserGoesOnWhenItIsAllowedAgain(t *testing.T) {
	allowed := policies(`{match: {user: ann}, queue: q, allow: [browse]}`)
	r := newRig(t, allowed)
	r.fill("$queue/q", numerals(5000)...)
	ann := r.attach(as("ann", door.Hello{}))
	ann.do(consuming("$queue/q", func(c *door.Consume) { c.Browse = true }))
	r.reconfigure(policies())
	seen := len(bodies(ann.committed()))
	r.reconfigure(allowed)
	r.wait(time.Minute)
	if seen += len(bodies(ann.committed())) + len(bodies(ann.committed())); seen != 5000 {
		t.Fatalf("saw %d", seen)
	}
}

func TestANewRateEndsAnOldDebt(t *testing.T) {
	r := newRig(t, "policies: {connection: [{max_byte_rate: 1000}]}")
	p := r.attach(as("ann", passing("c")))
	p.Submit([]door.Request{publishing("a", strings.Repeat("x", 4<<20), qos.Direct)})
	r.reconfigure("policies: {connection: [{max_byte_rate: 100MiB}]}")
	r.wait(time.Hour)
	if rest, _ := p.Submit([]door.Request{publishing("a", "x", qos.Direct)}); len(rest) > 0 {
		t.Fatal("still held back an hour after the rate became 100 MiB/s")
	}
}

func TestARequestFromBeforeThePoliciesMayBeAnswered(t *testing.T) {
	const replies = "$queue/$temp/T/queue/r"
	r := newRig(t, "")
	ann, bob := r.attach(as("ann", door.Hello{Token: "T"})), r.subscriber(as("bob", passing("bob")), "svc", 1)
	ann.do(consuming(replies))
	request := publishing("svc", "request", qos.ExactlyOnce)
	request.Message.Properties = &message.Properties{ReplyTo: replies}
	ann.do(request)
	wantStrings(t, bodies(bob.drain()), "request")
	r.reconfigure(policies(`{match: {user: "*"}, topic: svc, allow: [publish, subscribe]}`))
	if err := bob.try(publishing(replies, "answer", qos.ExactlyOnce)); err != nil {
		t.Fatal(err)
	}
}

func TestAnInventedTemporaryQueueLeadsToNoDeadLetter(t *testing.T) {
	const nowhere = "$queue/$temp/nobody/queue/r"
	r := newRig(t, policies(`{match: {user: eve}, topic: eve, allow: [publish, subscribe]}`)+`queues: [{name: "#", no_subscribers: dead_letter}]`+"\n"+`topics: [{topic: "#", no_subscribers: dead_letter}]`)
	eve := r.subscriber(as("eve", passing("eve")), "eve", 1)
	request := publishing("eve", "request", qos.ExactlyOnce)
	request.Message.Properties = &message.Properties{ReplyTo: nowhere}
	eve.do(request)
	eve.drain()
	_ = eve.try(publishing(nowhere, "forged", qos.ExactlyOnce))
	wantStrings(t, r.letters())
}

func TestASubscriptionMayBeDeclaredTogetherWithItsPolicy(t *testing.T) {
	for _, how := range []string{"restart", "reload"} {
		t.Run(how, func(t *testing.T) {
			r := newRig(t, policies())
			r.attach(as("ann", lasting("c"))).do(leaving)
			r.attach(door.Hello{}).do(retaining("a/x", "value", qos.ExactlyOnce))
			r.flush()
			next := policies(annReadsA) + "subscriptions: [{client_id: c, topic: a/x}]"
			if how == "reload" {
				r.reconfigure(next)
			} else {
				r.config = loadConfig(t, next)
				r.restart()
			}
			if strings.Contains(r.log.String(), "revoked") {
				t.Error("logged a revocation")
			}
			wantStrings(t, bodies(r.attach(as("ann", lasting("c"))).drain()), "value")
		})
	}
}

func TestAWithheldMessageStaysIfThereIsNoDeadLetterQueue(t *testing.T) {
	const off = "dead_letter: {enabled: false}"
	r := newRig(t, policies(annReadsA)+off)
	ann := r.subscriber(as("ann", lasting("c")), "a/#", 1)
	ann.do(leaving)
	r.fill("a/x", "acked")
	r.reconfigure(policies() + off)
	ann = r.attach(as("ann", lasting("c")))
	ann.drain()
	r.reconfigure(policies(annReadsA) + off)
	r.wait(time.Minute)
	wantStrings(t, bodies(ann.drain()), "acked")
}

func TestARuleForATopicForwardsNoDeniedPublish(t *testing.T) {
	r := newRig(t, policies()+`dead_letter: {rules: [{match: {topic: "orders/#"}, action: forward, to: /queue/late-orders}]}`)
	hello := as("eve", passing("eve"))
	hello.DeadLettersRefusals = true
	_ = r.attach(hello).try(publishing("orders/1", "forged", qos.ExactlyOnce))
	wantStrings(t, bodies(r.worker("$queue/late-orders", 10).work()))
}

func TestNoWildcardOrGroupReachesAQueue(t *testing.T) {
	r := newRig(t, policies(`{match: {user: ann}, topic: "#", allow: [subscribe]}`))
	ann := r.attach(as("ann", passing("c")))
	for _, f := range []string{"$share/g/$queue/q", "$share/g/$queue/#", "$share/g/+/q", "+/q", "#", "$share/g/$share/h/a"} {
		ann.do(subscribeTo(f, 1))
	}
	r.fill("$queue/q", "secret")
	wantStrings(t, bodies(ann.drain()))
}

func TestTheLastMemberNeedsControlToReplaceItsGroup(t *testing.T) {
	r := newRig(t, policies(`{match: {user: "*"}, topic: a, allow: [subscribe]}`,
		`{match: {user: boss}, subscription: g, allow: [control, receive], max_messages: 5}`, `{match: {user: ann}, subscription: g, allow: [receive]}`))
	boss := r.subscriber(as("boss", passing("boss")), "$share/g/a", 1)
	r.attach(as("ann", door.Hello{})).do(consuming("$share/g/a", durably), leaving)
	boss.do(leaving)
	r.attach(as("ann", door.Hello{})).do(consuming("$share/g/a", durably, selecting("x = 1")))
	if b := r.shared["$share/g/a"]; b != nil && b.Owner != "boss" {
		t.Fatalf("created by %s, max_messages %d", b.Owner, b.sharing.main.settings.MaxMessages)
	}
}

func TestAnInventedTemporaryQueueRemembersNoDedupID(t *testing.T) {
	r := newRig(t, policies())
	if err := r.attach(as("eve", passing("eve"))).try(withProperty(publishing("$queue/$temp/nobody/queue/r", "", qos.ExactlyOnce), message.DedupProperty, "1")); err != nil || len(r.dedup.untilMs) > 0 {
		t.Fatalf("%v, and %d are remembered", err, len(r.dedup.untilMs))
	}
}
