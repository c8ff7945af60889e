package routing

import (
	"slices"
	"testing"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/manage"
	"pontoon/qos"
)

func wantLetters(t *testing.T, r *rig, want ...string) {
	t.Helper()
	if got := r.letters(); !slices.Equal(got, want) {
		t.Fatalf("the dead letters are %q, want %q", got, want)
	}
}

func TestTwoLettersOfOneMessageAreSettledEachByItself(t *testing.T) {
	r := newRig(t, "topics: [{topic: a, max_messages: 1}]")
	x := r.subscriber(lasting("x"), "a", 1)
	r.subscriber(lasting("y"), "a", 1)
	r.fill("a", "fits", "missed")
	w := r.worker("$queue/DLQ", 2)
	events := w.committed()
	if wantBodies(t, events, "missed", "missed"); events[0].Message.ID != events[1].Message.ID {
		t.Fatal("one has lost its message's id")
	}
	w.do(answering(door.OpAck, events[1]), leaving)
	wantBodies(t, x.drain(), "fits")
	if result, err := r.operator().Replay(t.Context(), manage.Selection{}); err != nil || result.Replayed != 1 || result.Remaining != 0 {
		t.Fatalf("%+v, %v", result, err)
	}
	wantBodies(t, x.drain(), "missed")
}

func TestFailuresAndTheirDelayOutlastARestart(t *testing.T) {
	r := newRig(t, "queues: [{name: q, redelivery_limit: 1, redelivery_delay: 30s}]")
	r.fill("$queue/q", "x")
	w := r.worker("$queue/q", 1)
	w.do(answering(door.OpNack, w.committed()[0]))
	r.flush()
	r.restart()
	w = r.worker("$queue/q", 1)
	wantBodies(t, w.committed())
	r.wait(30 * time.Second)
	w.do(answering(door.OpNack, w.committed()[0]))
	wantLetters(t, r, "x redelivery-limit")
}

func TestAnExpiredMessageWaitsForRoomInTheDeadLetterQueue(t *testing.T) {
	r := newRig(t, "queues: [{name: q, expiration_policy: redirect}]\ndead_letter: {max_messages: 1, max_age: 1h}")
	p := r.attach(passing("p"))
	for _, body := range numerals(2) {
		request := publishing("$queue/q", body, qos.AtLeastOnce)
		request.Message.ExpiresMs = r.now.UnixMilli() + 1000
		p.do(request)
	}
	r.wait(2 * time.Second)
	wantLetters(t, r, "0 expired")
	wantBodies(t, r.worker("$queue/q", 1).work())
	r.wait(time.Hour)
	r.wait(2 * time.Second)
	r.wait(2 * time.Second)
	wantLetters(t, r, "1 expired")
	if row := r.rowOf("queue.q"); row.Expired != 2 || row.DeadLettered != 2 || row.Buffered != 0 {
		t.Errorf("%+v", row)
	}
}

func TestRetriesCostNoAttemptWhileTheSubscriberDrains(t *testing.T) {
	r := newRig(t, `
topics: [{topic: a, max_messages: 1}]
dead_letter: {rules: [{match: {topic: a}, action: retry, attempts: 2, every: 1s}, {action: forward, to: /queue/late}]}`)
	r.subscriber(lasting("s"), "a", 1)
	r.fill("a", numerals(6)...)
	r.restart() // the rule needs topics, which are now only in the journal
	s := r.attach(lasting("s"))
	for _, body := range numerals(4) {
		wantBodies(t, s.drain(), body)
		r.wait(time.Second)
		r.flush()
	}
	for _, want := range [][]string{nil, {"5"}} {
		r.wait(time.Second)
		w := r.worker("$queue/late", 9)
		wantBodies(t, w.work(), want...)
		w.do(leaving)
	}
}

func TestAPoisonMessageUsesUpItsRetries(t *testing.T) {
	r := newRig(t, "dead_letter: {rules: [{action: retry, attempts: 3, every: 1s}]}")
	r.fill("$queue/q", "poison")
	w, deliveries := r.worker("$queue/q", 1), 0
	for range 10 {
		for _, event := range w.committed() {
			deliveries++
			w.do(answering(door.OpReject, event))
		}
		r.flush()
		r.wait(time.Second)
	}
	if wantLetters(t, r, "poison rejected"); deliveries != 4 {
		t.Errorf("%d deliveries", deliveries)
	}
}

func TestAMessageDoesNotCircleThroughAnErrorTopic(t *testing.T) {
	r := newRig(t, "topics: [{topic: '#', error_destination: /topic/errors}]")
	w := r.worker("#", 1)
	r.fill("a", "x")
	for _, topic := range []string{"a", "errors"} {
		event := w.committed()[0]
		if event.Message.Topic != topic {
			t.Fatalf("it came on %s, want %s", event.Message.Topic, topic)
		}
		w.do(answering(door.OpReject, event))
	}
	wantLetters(t, r, "x rejected")
}

func TestReplayIsAtomicAtEveryRecordOfTheJournal(t *testing.T) {
	for crashAfter := range 12 {
		r := newRig(t, "queues: [{name: q, redelivery_limit: 0}]")
		r.fill("$queue/q", numerals(300)...)
		w := r.worker("$queue/q", 300)
		for _, event := range w.committed() {
			w.do(answering(door.OpNack, event))
		}
		r.flush()
		r.stream.CrashAfter(crashAfter)
		result, err := r.operator().Replay(t.Context(), manage.Selection{})
		r.restart()
		letters, back := len(r.letters()), len(r.worker("$queue/q", 300).work())
		if letters+back != 300 || err == nil && back != result.Replayed || crashAfter == 0 && back > 0 || crashAfter == 11 && letters > 0 {
			t.Errorf("after %d records: %d letters and %d messages; the answer was %+v, %v", crashAfter, letters, back, result, err)
		}
	}
}

func TestReplayBringsBackAQueueThatHasBeenIdle(t *testing.T) {
	r := newRig(t, "")
	r.fill("$queue/q", "x")
	w := r.worker("$queue/q", 1)
	w.do(answering(door.OpReject, w.committed()[0]), leaving)
	if r.wait(2 * time.Hour); r.shared["$queue/q"] != nil {
		t.Fatal("the queue is still there")
	}
	if _, err := r.operator().Replay(t.Context(), manage.Selection{}); err != nil {
		t.Fatal(err)
	}
	wantBodies(t, r.worker("$queue/q", 1).work(), "x")
}

func TestAMessageOnItsWayToAnErrorTopicGetsThereWhateverHappens(t *testing.T) {
	rejectFrom := func(r *rig, filter, topic string, then ...door.Request) {
		w := r.worker(filter, 1)
		r.fill(topic, "x")
		w.do(append([]door.Request{answering(door.OpReject, w.committed()[0])}, then...)...)
	}
	for name, fail := range map[string]func(*rig){
		"its subscription ends": func(r *rig) { rejectFrom(r, "a", "a", leaving) },
		"the gateway crashes": func(r *rig) {
			rejectFrom(r, "$queue/q", "$queue/q")
			if err := r.commit(); err != nil {
				t.Fatal(err)
			}
			r.restart()
		},
		"its group becomes durable": func(r *rig) {
			member := r.attach(lasting("m"))
			rejectFrom(r, "$share/g/a", "a")
			member.do(subscribeTo("$share/g/a", 1))
		},
		"the session that it was lent to ends": func(r *rig) {
			p := r.subscriber(lasting("c"), "$queue/q", 2)
			r.fill("$queue/q", "x")
			p.do(door.Request{Op: door.OpReject, Tag: door.Tag(p.committed()[0].PacketID)},
				door.Request{Op: door.OpDetach, Parting: &door.Parting{ExpirySeconds: new(uint32)}})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "topics: [{topic: '#', error_destination: /topic/errors}]")
			r.subscriber(lasting("w"), "errors", 1).do(leaving)
			fail(r)
			wantBodies(t, r.attach(lasting("w")).drain(), "x")
			if r.records.LiveBytes != 0 || r.records.VolatileBytes != 0 || r.usage.heldBytes != 0 {
				t.Errorf("%+v and %+v are left", r.records, r.usage)
			}
		})
	}
}

func TestALetterForwardedToAFullTopicWaitsAndMakesNoOther(t *testing.T) {
	r := newRig(t, "topics: [{topic: '#', max_messages: 1}]\ndead_letter: {rules: [{action: forward, to: /topic/overflow, every: 1s}]}")
	s := r.subscriber(lasting("all"), "#", 1)
	r.fill("a", "fits", "missed")
	wantLetters(t, r, "missed full")
	wantBodies(t, s.drain(), "fits")
	r.wait(time.Second)
	wantBodies(t, s.drain(), "missed")
}

func TestAReplayLeavesTheRetainedValueAlone(t *testing.T) {
	r := newRig(t, "topics: [{topic: a, no_subscribers: dead_letter}]")
	p := r.attach(door.Hello{})
	p.do(retaining("a", "old", qos.AtLeastOnce))
	r.worker("a", 1)
	p.do(retaining("a", "new", qos.AtLeastOnce))
	if result, err := r.operator().Replay(t.Context(), manage.Selection{}); err != nil || result.Replayed != 1 {
		t.Fatalf("%+v, %v", result, err)
	}
	wantBodies(t, r.worker("a", 1).work(), "new")
}

func TestALetterThatComesAsARoundBeginsIsStillRetriedInItsTurn(t *testing.T) {
	r := newRig(t, "topics: [{topic: a, max_messages: 1}]\ndead_letter: {rules: [{action: retry, attempts: 100, every: 1s}]}")
	s := r.subscriber(lasting("s"), "a", 1)
	r.fill("a", "0", "1", "2")
	r.attach(door.Hello{}).do(publishing("a", "3", qos.AtLeastOnce))
	r.wait(time.Second)
	for _, body := range numerals(4) {
		wantBodies(t, s.drain(), body)
		r.wait(time.Second)
	}
}
