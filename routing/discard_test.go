package routing

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pontoon/internal/door"
	"pontoon/qos"
)

func TestDiscardOldSparesWhatIsInFlightRetainedOrAnotherFilters(t *testing.T) {
	r := newRig(t, "topics: [{topic: lossy, max_messages: 40, max_messages_behavior: discard_old}]")
	hello := lasting("s")
	hello.Session.Window = 1
	s, p := r.subscriber(hello, "lossy/#", 1), r.attach(passing("p"))
	s.do(subscribeTo("safe", 1))
	p.do(publishing("lossy/a", "in flight", qos.AtLeastOnce), retaining("lossy/b", "retained", qos.AtLeastOnce), publishing("safe", "promised", qos.AtLeastOnce))
	r.fill("lossy/a", numerals(39)...)
	r.restart()
	events := r.attach(hello).drain()
	wantBodies(t, events, append([]string{"in flight", "retained", "promised"}, numerals(39)[2:]...)...)
	if i := slices.IndexFunc(events, func(e door.Event) bool { return e.Gap }); i != 3 {
		t.Errorf("message %d tells of the gap", i)
	}
}

func TestADirectSubscriberWithDiscardOldGetsTheNewestMessages(t *testing.T) {
	r := newRig(t, "topics: [{topic: a, max_messages: 10, max_messages_behavior: discard_old}]")
	s, p, all := r.subscriber(passing("s"), "a", 0), r.attach(passing("p")), numerals(3*autoWindow)
	for _, body := range all {
		p.do(publishing("a", body, qos.Direct))
	}
	events := s.committed()
	wantBodies(t, events, slices.Concat(all[:autoWindow], all[len(all)-10:])...)
	if !events[autoWindow].Gap || r.rowOf("session.s.a").Discarded != 2*autoWindow-10 {
		t.Errorf("%+v follows the gap, and the counts are %+v", events[autoWindow], r.rowOf("session.s.a"))
	}
}

func TestAReaderThatStallsUnderDiscardOldIsOwedOnlyTheNewestMessages(t *testing.T) {
	r := newRig(t, "topics: [{topic: a, max_messages: 3, max_messages_behavior: discard_old}]")
	s, p := r.subscriber(passing("s"), "a", 0), r.attach(passing("p"))
	for n, body := range numerals(100) {
		if n == 50 {
			r.wait(time.Second)
		}
		p.do(publishing("a", body, qos.Direct))
	}
	wantBodies(t, s.committed(), "0", "98", "99")
}

func TestEachFilterOfASessionHasItsOwnLimit(t *testing.T) {
	r := newRig(t, "topics: [{topic: '#', max_messages: 2, max_messages_behavior: discard_old}]")
	r.subscriber(lasting("s"), "a", 1).do(subscribeTo("b", 1), leaving)
	r.fill("a", "a1", "a2")
	r.fill("b", "b1", "b2", "b3")
	wantBodies(t, r.attach(lasting("s")).drain(), "a1", "a2", "b2", "b3")
}

func TestATransactionDiscardsNoMoreThanItsSendsWouldOneByOne(t *testing.T) {
	r := newRig(t, "queues: [{name: q, max_messages: 1000, max_messages_behavior: discard_old}]")
	r.fill("$queue/q", numerals(1000)...)
	p := r.attach(door.Hello{})
	p.do(beginning)
	for range 100 {
		p.do(inTransaction(toQueue(0)))
	}
	if p.do(committing); r.rowOf("queue.q").Discarded != 100 {
		t.Errorf("%+v", r.rowOf("queue.q"))
	}
}

func TestOfOverlappingFiltersTheOneThatKeepsAMessageTakesIt(t *testing.T) {
	for _, c := range []struct{ wide, narrow, charged string }{
		{"discard_old", "reject_new", "session.s.a,b"},
		{"reject_new", "discard_old", "session.s.a,~23"},
		{"reject_new", "reject_new", "session.s.a,b"},
	} {
		r := newRig(t, fmt.Sprintf("topics: [{topic: a, max_messages_behavior: %s}, {topic: a/b, max_messages_behavior: %s}]", c.wide, c.narrow))
		r.subscriber(lasting("s"), "a/#", 1).do(subscribeTo("a/b", 1), subscribeTo("a/b/#", 0), leaving)
		if r.fill("a/b", "x"); r.rowOf(c.charged).Buffered != 1 {
			t.Errorf("%+v does not hold it", c)
		}
	}
}

func TestSubscribingAgainGetsAroundNoLimit(t *testing.T) {
	r := newRig(t, "topics: [{topic: a, max_messages: 3}]")
	s := r.subscriber(lasting("s"), "a", 1)
	for range 3 {
		r.fill("a", numerals(3)...)
		s.do(door.Request{Op: door.OpUnsubscribe, Subscriptions: []door.Subscription{{Filter: "a"}}}, subscribeTo("a", 1))
	}
	r.flush()
	if r.restart(); r.rowOf("session.s.a").Buffered != 3 || len(r.letters()) != 6 {
		t.Errorf("%+v", r.rowOf("session.s.a"))
	}
}
