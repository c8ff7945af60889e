package routing

import (
	"errors"
	"testing"
	"time"

	"pontoon/internal/door"
	"pontoon/qos"
)

var (
	beginning  = door.Request{Op: door.OpBegin, Transaction: 1}
	committing = door.Request{Op: door.OpCommit, Transaction: 1, Reply: true}
	aborting   = door.Request{Op: door.OpAbort, Transaction: 1}
	losing     = door.Request{Op: door.OpDetach, Parting: &door.Parting{Cause: errors.New("lost")}}
)

func TestNoPartOfATransactionLeavesBeforeAllOfItIsStored(t *testing.T) {
	r := newRig(t, "")
	direct, p := r.subscriber(passing("s"), "a", 0), r.attach(door.Hello{})
	p.do(beginning, inTransaction(publishing("a", "needs no entry", qos.Direct)), inTransaction(publishing("$queue/q", "stored", qos.AtLeastOnce)), committing)
	if events := append(direct.ready(), p.ready()...); len(events) > 0 {
		t.Fatalf("before the commit: %+v", events)
	}
	wantBodies(t, direct.committed(), "needs no entry")
}

func TestATransactionCountsTheRoomThatItTakesAndFrees(t *testing.T) {
	r := newRig(t, "queues: [{name: q, max_messages: 2, redelivery_delay: 1s}]")
	r.fill("$queue/q", "0", "1")
	send := func(body string) door.Request { return inTransaction(publishing("$queue/q", body, qos.AtLeastOnce)) }
	w := r.worker("$queue/q", 1)
	w.do(beginning, inTransaction(answering(door.OpAck, w.committed()[0])), send("2"), committing)
	events := w.committed()
	if wantBodies(t, events, "1"); answers(events) != "ok" {
		t.Fatalf("got %+v", events)
	}

	w.do(beginning, inTransaction(answering(door.OpAck, events[0])), inTransaction(publishing("$queue/new", "x", qos.AtLeastOnce)), send("3"), send("4"), committing)
	if events = w.committed(); door.CauseOf(events[len(events)-1].Outcome.Err) != door.Full || r.shared["$queue/new"] != nil {
		t.Fatalf("got %+v, and the queues are %v", events, r.listed.Keys())
	}
	r.wait(time.Second)
	wantBodies(t, r.worker("$queue/q", 1).work(), "1", "2")
}

func TestAnAcknowledgementInATransactionOutlastsItsSubscription(t *testing.T) {
	r := newRig(t, "")
	r.fill("$queue/q", "0", "1")
	w := r.worker("$queue/q", 1)
	w.do(beginning, inTransaction(answering(door.OpAck, w.committed()[0])), door.Request{Op: door.OpCancel, Consumer: 1})
	wantBodies(t, r.worker("$queue/q", 1).work(), "1")
	w.do(committing)
	r.flush()
	r.restart()
	wantBodies(t, r.worker("$queue/q", 1).work())
}

func TestACumulativeAcknowledgementLeavesOutWhatTheTransactionHasNacked(t *testing.T) {
	r := newRig(t, "topics: [{topic: '#', redelivery_delay: 0s}]")
	r.fill("$queue/q", "0", "1")
	w := r.worker("$queue/q", 2, func(c *door.Consume) { c.Ack = door.AckCumulative })
	events := w.committed()
	w.do(beginning, inTransaction(answering(door.OpNack, events[0])), aborting)
	wantBodies(t, w.committed())
	w.do(beginning, inTransaction(answering(door.OpNack, events[0])), inTransaction(answering(door.OpAck, events[1])), committing)
	wantBodies(t, w.committed(), "0")
}

func TestALostConnectionCountsAgainstItsOldestMessageEvenInATransaction(t *testing.T) {
	r := newRig(t, "topics: [{topic: '#', redelivery_limit: 0}]")
	r.fill("$queue/q", "poison", "behind")
	w := r.worker("$queue/q", 2)
	w.do(beginning, inTransaction(answering(door.OpAck, w.committed()[0])), losing)
	wantLetters(t, r, "poison redelivery-limit")
	wantBodies(t, r.worker("$queue/q", 1).work(), "behind")
}

func TestATransactionCannotAcknowledgeAMessageThatWasTakenBack(t *testing.T) {
	for name, giveBack := range map[string]func(door.Event) []door.Request{
		"NACK": func(m door.Event) []door.Request { return []door.Request{answering(door.OpNack, m)} },
		"ABORT": func(m door.Event) []door.Request {
			return []door.Request{beginning, inTransaction(answering(door.OpAck, m)), aborting}
		},
		"UNSUBSCRIBE": func(door.Event) []door.Request { return []door.Request{{Op: door.OpCancel, Consumer: 1}} },
	} {
		r := newRig(t, "")
		r.fill("$queue/q", "x")
		w := r.worker("$queue/q", 1)
		m := w.committed()[0]
		w.do(append(giveBack(m), beginning, inTransaction(answering(door.OpAck, m)), inTransaction(publishing("$queue/out", "y", qos.AtLeastOnce)), committing)...)
		if events := w.committed(); !errors.Is(events[0].Outcome.Err, errRevoked) || r.shared["$queue/out"] != nil {
			t.Errorf("after %s: %+v", name, events[0].Outcome)
		}
	}
}
