package routing

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"pontoon/internal/door"
	"pontoon/internal/journal/journaltest"
	"pontoon/qos"
)

func wantBodies(t *testing.T, events []door.Event, want ...string) {
	t.Helper()
	if got := bodies(events); !slices.Equal(got, want) {
		t.Fatalf("got %.40q, want %.40q", got, want)
	}
}

func wantNothing(t *testing.T, peers ...*actor) {
	t.Helper()
	for i, p := range peers {
		if events := p.ready(); len(events) > 0 {
			t.Fatalf("connection %d got %+v before the commit", i, events)
		}
	}
}

func TestNothingLeavesBeforeItsCommit(t *testing.T) {
	r := newRig(t, "")
	p, err := r.tryAttach(lasting("c"))
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		name     string
		requests []door.Request
		events   int
	}{
		{"CONNACK", nil, 1},
		{"SUBACK", []door.Request{subscribeTo("a", 2)}, 1},
		{"PUBREC, the delivery and a repeat's PUBREC", []door.Request{once(), once()}, 3},
		{"PUBCOMP", []door.Request{{Op: door.OpRelease, Reply: true, PacketID: 1}}, 1},
		{"PUBREL", []door.Request{{Op: door.OpReceived, Reply: true, Tag: 1}}, 1},
		{"the RECEIPT of an ACK", []door.Request{{Op: door.OpComplete, Reply: true, Tag: 1}}, 1},
		{"PUBACK of a retained value", []door.Request{retaining("b", "x", qos.AtLeastOnce)}, 1},
		{"PUBACK of a clear", []door.Request{retaining("b", "", qos.AtLeastOnce)}, 1},
		{"UNSUBACK", []door.Request{{Op: door.OpUnsubscribe, Reply: true, Subscriptions: []door.Subscription{{Filter: "a"}}}}, 1},
	} {
		t.Log(step.name)
		p.do(step.requests...)
		wantNothing(t, p)
		r.duringCommit = func() { wantNothing(t, p) }
		if events := p.committed(); len(events) != step.events {
			t.Fatalf("got %+v after the commit", events)
		}
	}
}

func TestAnAnswerThatRestsOnAnothersDeletionWaitsForIt(t *testing.T) {
	r := newRig(t, "")
	first, second := r.attach(passing("first")), r.attach(passing("second"))
	first.do(retaining("a", "x", qos.AtLeastOnce))
	first.committed()
	first.do(retaining("a", "", qos.AtLeastOnce))
	second.do(retaining("a", "", qos.AtLeastOnce))
	wantNothing(t, first, second)

	r.attach(lasting("c"))
	for range 2 { // the first deletes the session, and the second finds none
		p, _ := r.tryAttach(passing("c"))
		wantNothing(t, p)
	}
}

func TestTrafficThatNeedsNoEntryMakesNoCommit(t *testing.T) {
	r := newRig(t, "")
	subscriber, publisher := r.subscriber(passing("s"), "a", 1), r.attach(passing("p"))
	publisher.do(publishing("a", "direct", qos.Direct), publishing("a", "guaranteed", qos.AtLeastOnce), retaining("a", "kept", qos.Direct))
	wantBodies(t, subscriber.ready(), "direct", "guaranteed", "kept")
	if events := publisher.ready(); len(events) != 1 || len(r.write().Data) > 0 {
		t.Errorf("the publisher got %+v, and %d bytes await a commit", events, len(r.write().Data))
	}
}

func TestDirectTrafficWaitsOnlyForItsOwnConnection(t *testing.T) {
	r := newRig(t, "")
	r.subscriber(lasting("durable"), "a", 1)
	subscriber, slow, quick := r.subscriber(passing("s"), "a", 0), r.attach(passing("slow")), r.attach(passing("quick"))
	slow.do(publishing("a", "stored", qos.AtLeastOnce), publishing("a", "behind", qos.Direct))
	quick.do(publishing("a", "overtakes", qos.Direct))
	wantBodies(t, subscriber.ready(), "overtakes")
	wantBodies(t, subscriber.committed(), "stored", "behind")
}

func TestAFailedCommitEndsEveryConnectionUnanswered(t *testing.T) {
	r := newRig(t, "")
	subscriber, publisher, leaver := r.subscriber(lasting("s"), "a", 1), r.attach(passing("p")), r.attach(passing("l"))
	publisher.do(publishing("a", "x", qos.AtLeastOnce))
	leaver.do(publishing("a", "y", qos.AtLeastOnce), door.Request{Op: door.OpDetach, Parting: &door.Parting{}, Receipt: "bye"})
	r.stream.CrashAfter(0)
	if err := r.step(); !errors.Is(err, journaltest.ErrCrashed) {
		t.Fatalf("the commit gave %v", err)
	}
	for _, p := range []*actor{subscriber, publisher, leaver} {
		if events := p.ready(); len(events) != 1 || events[0].Receipt != "" || door.CauseOf(events[0].Outcome.Err) != door.Unavailable {
			t.Errorf("a connection got %+v", events)
		}
	}
	if _, err := r.tryAttach(passing("new")); door.CauseOf(err) != door.Unavailable {
		t.Errorf("a new connection got %v", err)
	}
}

func TestATakenOverConnectionCanNoLongerAct(t *testing.T) {
	r := newRig(t, "")
	old := r.subscriber(lasting("s"), "a", 1)
	r.attach(passing("p")).do(publishing("a", "x", qos.AtLeastOnce))
	delivery := old.committed()[0]
	successor := r.attach(lasting("s"))
	old.do(door.Request{Op: door.OpAck, Tag: door.Tag(delivery.PacketID)}, leaving)
	if events := old.committed(); len(events) != 1 || door.CauseOf(events[0].Outcome.Err) != door.TakenOver {
		t.Errorf("the old connection got %+v", events)
	}
	wantBodies(t, successor.committed(), "x")
	wantBodies(t, r.attach(lasting("s")).committed(), "x")
}

func TestReadingPausesWhileTooMuchWaits(t *testing.T) {
	isOpen := func(pause <-chan struct{}) bool {
		select {
		case <-pause:
			return true
		default:
			return pause == nil
		}
	}
	r := newRig(t, "")
	r.subscriber(lasting("s"), "a", 1).do(leaving)
	heavy, light := r.attach(passing("heavy")), r.attach(passing("light"))
	pause := heavy.do(publishing("a", strings.Repeat("x", maxUncommittedBytes), qos.AtLeastOnce))
	if isOpen(pause) || !isOpen(light.do(publishing("a", "x", qos.Direct))) {
		t.Fatal("the wrong connection waits for the commit")
	}
	if r.flush(); !isOpen(pause) {
		t.Fatal("the commit did not end the pause")
	}

	asking := publishing("b", "x", qos.AtLeastOnce)
	asking.Receipt = strings.Repeat("r", maxReplyBytes)
	if pause = light.do(asking); isOpen(pause) {
		t.Fatal("a client that reads no replies is still read from")
	}
	if light.ready(); !isOpen(pause) {
		t.Fatal("taking the replies did not end the pause")
	}
}

func TestNoCopyOfAQoS2PublishLeavesBeforeItsPacketIDIsStored(t *testing.T) {
	r := newRig(t, "")
	clean, demoted := r.subscriber(passing("clean"), "a", 2), r.subscriber(lasting("demoted"), "a", 0)
	r.attach(lasting("p")).do(once())
	wantNothing(t, clean, demoted)
	wantBodies(t, clean.committed(), "once")
	wantBodies(t, demoted.committed(), "once")
}

func TestAPublishBeforeTheWelcomeFollowsTheClientsLastConnection(t *testing.T) {
	r := newRig(t, "")
	r.subscriber(lasting("durable"), "a", 1).do(leaving)
	subscriber := r.subscriber(passing("s"), "a", 0)
	r.attach(passing("p")).do(publishing("a", "stored", qos.AtLeastOnce), publishing("a", "first", qos.Direct), leaving)
	again, _ := r.tryAttach(passing("p"))
	again.do(publishing("a", "second", qos.Direct))
	wantBodies(t, subscriber.committed(), "stored", "first", "second")
}
