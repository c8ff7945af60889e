package routing

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"pontoon/internal/door"
	"pontoon/qos"
)

func TestSelectorsFindTheirMessagesInABacklogThatIsOnlyOnDisk(t *testing.T) {
	r := newRig(t, "topics: [{topic: '#', redelivery_delay: 0s}]")
	p := r.attach(passing("p"))
	var rare, common []string
	for n, body := range numerals(3 * maxCandidates) {
		p.do(withProperty(publishing("$queue/q", body, qos.AtLeastOnce), "n", strconv.Itoa(n%5000)))
		if n%5000 == 4999 {
			rare = append(rare, body)
		} else {
			common = append(common, body)
		}
	}
	r.flush()
	r.restart()
	hoarder := r.worker("$queue/q", 2*maxCandidates)
	picky := r.worker("$queue/q", 1, selecting("n = 4999"))
	first := picky.committed()
	wantBodies(t, first, rare[1]) // the hoarder has the one before
	hoarder.do(leaving)
	picky.do(answering(door.OpNack, first[0]))
	wantBodies(t, picky.work(), rare...)
	wantBodies(t, r.worker("$queue/q", 100, selecting("n < 4999")).work(), common...)
}

func TestABrowserSeesWhatWaitedWhenItBeganAndTakesNothing(t *testing.T) {
	r := newRig(t, "")
	all := numerals(2 * autoWindow)
	r.fill("$queue/q", all...)
	r.restart()
	browser := r.worker("$queue/q", 1, func(c *door.Consume) { c.Browse = true })
	r.fill("$queue/q", "later")
	events := browser.committed()
	if wantBodies(t, events, all...); len(events) != len(all)+1 || events[len(all)].Kind != door.KindBrowsed {
		t.Fatalf("the last of %d events is %+v", len(events), events[len(events)-1])
	}
	got := r.worker("$queue/q", 100).work()
	if wantBodies(t, got, append(all, "later")...); got[0].Attempt != 1 {
		t.Errorf("it comes as delivery %d", got[0].Attempt)
	}
}

func TestAGroupKeepsWhatItHeldWhenADurableMemberJoins(t *testing.T) {
	r := newRig(t, "")
	r.worker("$share/g/a", 1)
	r.fill("a", "in flight", "waiting")
	member := r.attach(lasting("m"))
	member.do(subscribeTo("$share/g/a", 1))
	r.flush()
	r.restart()
	wantBodies(t, r.attach(lasting("m")).drain(), "in flight", "waiting")
}

func TestAQoS2DeliveryStaysWithItsSessionAndEndsAsADeadLetter(t *testing.T) {
	r := newRig(t, "topics: [{topic: a, max_messages: 1, usedlq: false}]")
	first := r.subscriber(lasting("first"), "$share/g/a", 2)
	r.fill("a", "x")
	id := first.committed()[0].PacketID
	r.subscriber(lasting("second"), "$share/g/a", 2)
	r.restart()
	second := r.attach(lasting("second"))
	if second.refusal(publishing("a", "no room", qos.ExactlyOnce)) == nil {
		t.Error("the message in flight does not count against the group")
	}
	if again := r.attach(lasting("first")).committed(); len(again) != 1 || again[0].PacketID != id || again[0].Attempt != 2 {
		t.Fatalf("got %+v", again)
	}
	r.attach(passing("first"))
	wantBodies(t, second.committed())
	wantLetters(t, r, "x redelivery-limit")
}

func TestASessionsQueuesShareItsWindowInTurn(t *testing.T) {
	r := newRig(t, "")
	r.fill("$queue/a", "a1", "a2", "a3")
	r.fill("$queue/b", "b1", "b2")
	hello := passing("s")
	hello.Session.Window = 1
	s := r.attach(hello)
	s.do(subscribeTo("$queue/a", 1), subscribeTo("$queue/b", 1))
	wantBodies(t, s.drain(), "a1", "a2", "b1", "a3", "b2")
}

func TestASessionThatLeavesAGroupStillFinishesItsDeliveries(t *testing.T) {
	r := newRig(t, "")
	s := r.subscriber(lasting("s"), "$share/g/a", 1)
	r.fill("a", "x")
	tag := door.Tag(s.committed()[0].PacketID)
	s.do(door.Request{Op: door.OpUnsubscribe, Subscriptions: []door.Subscription{{Filter: "$share/g/a"}}}, door.Request{Op: door.OpAck, Reply: true, Tag: tag})
	if events := s.committed(); events[0].Outcome.Missing || r.records.LiveBytes != 0 || r.shared["$share/g/a"] != nil {
		t.Errorf("got %+v, with %d live bytes", events[0].Outcome, r.records.LiveBytes)
	}
}

func TestAQueueGoesOnlyOnceItHasBeenEmptyAndUnusedForLongEnough(t *testing.T) {
	r := newRig(t, "queues: [{name: declared}]")
	r.fill("$queue/holding", "x")
	r.worker("$queue/attended", 1)
	visitor := r.worker("$queue/idle", 1)
	r.wait(30 * time.Minute)
	visitor.do(leaving)
	for _, step := range []struct {
		wait time.Duration
		want string
	}{
		{time.Hour - time.Millisecond, "[queue.DLQ queue.attended queue.declared queue.holding queue.idle]"},
		{time.Millisecond, "[queue.DLQ queue.attended queue.declared queue.holding]"},
	} {
		if r.wait(step.wait); fmt.Sprint(r.listed.Keys()) != step.want {
			t.Fatalf("the queues are %v, want %s", r.listed.Keys(), step.want)
		}
	}
}

func TestADeclaredSubscriptionKeepsItsMessagesWhenItsTopicChanges(t *testing.T) {
	r := newRig(t, "subscriptions: [{client_id: erp, name: n, topic: old}]")
	r.fill("old", "kept")
	r.config.Subscriptions[0].Topic = "new"
	r.restart()
	r.fill("old", "unwanted")
	r.fill("new", "wanted")
	r.config.Subscriptions = nil
	r.restart()
	w := r.worker("new", 9, func(c *door.Consume) { c.Durable = &door.DurableName{ClientID: "erp", Name: "n"} })
	wantBodies(t, w.work(), "kept", "wanted")
}

func TestADeclaredSessionDoesNotExpire(t *testing.T) {
	r := newRig(t, "subscriptions: [{client_id: erp, topic: a}]\nlimits: {max_session_expiry: 1h}")
	r.fill("a", "kept")
	r.wait(2 * time.Hour)
	r.restart()
	wantBodies(t, r.attach(lasting("erp")).drain(), "kept")
}

func TestLoansGoBackToTheirPlaces(t *testing.T) {
	for name, end := range map[string]func(*rig, *actor){
		"never sent":   func(_ *rig, p *actor) { p.do(leaving) },
		"session ends": func(r *rig, p *actor) { p.committed(); r.attach(passing("c")) },
		"after a restart, with nothing behind them": func(r *rig, p *actor) {
			p.committed()
			wantBodies(t, r.worker("$queue/q", 9).work(), "2", "3")
			r.restart()
			r.fill("$queue/q", "2", "3")
			r.attach(passing("c"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, hello := newRig(t, ""), lasting("c")
			r.fill("$queue/q", numerals(4)...)
			hello.Session.Window = 2
			p := r.attach(hello)
			p.do(subscribeTo("$queue/q", 2))
			end(r, p)
			r.flush()
			r.restart()
			wantBodies(t, r.worker("$queue/q", 9).work(), numerals(4)...)
		})
	}
}

func TestAnAnswerOwedFromBeforeARestartSettlesNoOtherMessage(t *testing.T) {
	r := newRig(t, "")
	p := r.subscriber(lasting("c"), "$queue/q", 1)
	r.fill("$queue/q", "first", "second")
	old := p.committed()[0].PacketID
	r.restart()
	w := r.worker("$queue/q", 1)
	w.do(answering(door.OpAck, w.committed()[0]), leaving)
	p = r.attach(lasting("c"))
	session, _ := r.sessions.Get("c")
	p.do(door.Request{Op: door.OpAck, Tag: door.Tag(session.lastPacketID)}) // it has not been sent
	wantBodies(t, p.committed(), "second")
	if p.do(door.Request{Op: door.OpAck, Tag: door.Tag(old)}); r.rowOf("queue.q").Buffered != 1 {
		t.Error("the second message is gone")
	}
}

func TestATemporaryQueueTakesRoomOnlyWhileItIsInUse(t *testing.T) {
	r := newRig(t, "limits: {max_queues: 1}")
	owner := r.attach(door.Hello{Token: "T"})
	consuming := func(n int) door.Request {
		return door.Request{Op: door.OpConsume, Consumer: 1, Consume: &door.Consume{
			Subscription: door.Subscription{Filter: fmt.Sprint("$queue/$temp/T/queue/", n), QoS: 1}, Window: 1,
		}}
	}
	for n := range 3 {
		owner.do(consuming(n), door.Request{Op: door.OpCancel, Consumer: 1})
	}
	r.fill("$queue/$temp/T/queue/0", "a reply between two subscriptions")
	owner.do(consuming(0))
	wantBodies(t, owner.committed(), "a reply between two subscriptions")
	owner.do(leaving)
	if r.fill("$queue/$temp/T/queue/0", "too late"); r.usage.queues != 0 {
		t.Errorf("the queues are %v", r.listed.Keys())
	}
}

func TestWhatAFormerMemberHeldGoesToTheOthersWhenItsConnectionEnds(t *testing.T) {
	r := newRig(t, "")
	s := r.subscriber(passing("s"), "$queue/q", 1)
	r.fill("$queue/q", "x")
	s.do(door.Request{Op: door.OpUnsubscribe, Subscriptions: []door.Subscription{{Filter: "$queue/q"}}})
	w := r.worker("$queue/q", 1)
	wantBodies(t, w.committed())
	s.do(leaving)
	wantBodies(t, w.committed(), "x")
}
