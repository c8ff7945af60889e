package routing

import (
	"fmt"
	"testing"
	"time"

	"pontoon/configs"
	"pontoon/internal/door"
	"pontoon/internal/manage"
	"pontoon/qos"
)

func narrow(clientID string, window int) door.Hello {
	hello := lasting(clientID)
	hello.Session.Window = window
	return hello
}

func TestResumeKeepsOrderWhenTheWindowIsFull(t *testing.T) {
	r := newRig(t, "")
	r.subscriber(lasting("c"), "a", 1).do(leaving)
	r.fill("a", numerals(6)...)
	r.pause("a", configs.Consumption, true)
	c := r.attach(narrow("c", 2))
	wantStrings(t, bodies(c.committed())) // 0 and 1 meet the gate; 2 and 3 are on their way to it
	r.pause("a", configs.Consumption, false)
	wantStrings(t, bodies(c.drain()), numerals(6)...)
}

func TestResumeKeepsOrderBehindALoan(t *testing.T) {
	r := newRig(t, "")
	c := r.subscriber(lasting("c"), "a", 1)
	c.do(subscribeTo("$queue/q", 2), leaving)
	r.fill("a", numerals(5)...)
	r.pause("a", configs.Consumption, true)
	c = r.attach(narrow("c", 3))
	wantStrings(t, bodies(c.committed()))
	r.fill("$queue/q", "lent")
	r.pause("a", configs.Consumption, false)
	var got []string
	for _, body := range bodies(c.drain()) {
		if body != "lent" {
			got = append(got, body)
		}
	}
	wantStrings(t, got, numerals(5)...)
}

func TestPauseHoldsForAGroupAtQoS2(t *testing.T) {
	r := newRig(t, "")
	c := r.subscriber(lasting("c"), "$share/g/a", 2)
	r.pause("a", configs.Consumption, true)
	r.fill("a", "1")
	wantStrings(t, bodies(c.committed()))
	r.pause("unrelated", configs.Production, true)
	wantStrings(t, bodies(c.committed()))
}

func TestResumedDestinationsDoNotUseUpPauses(t *testing.T) {
	r := newRig(t, "")
	for i := range maxPauses + 1 {
		r.pause(fmt.Sprint("devices/", i), configs.Consumption, true)
		r.pause(fmt.Sprint("devices/", i), configs.Consumption, false)
	}
}

func TestAnOldResumeDoesNotDefeatAReload(t *testing.T) {
	r := newRig(t, "queues: [{name: q}]")
	r.pause("$queue/q", configs.Production, true)
	r.pause("$queue/q", configs.Production, false)
	r.reconfigure("queues: [{name: q, paused: [production]}]")
	wantCauses(t, r.submit(having("$queue/q", "")), door.Full)
}

func TestANewTransactionMeetsAPausedCollectingQueue(t *testing.T) {
	r := newRig(t, "queues: [{name: q, topics: [a], paused: [production], usedlq: false}]")
	p := r.attach(door.Hello{})
	p.do(door.Request{Op: door.OpBegin, Transaction: 1}, inTransaction(having("a", "m")), door.Request{Op: door.OpCommit, Transaction: 1})
	wantStrings(t, bodies(r.worker("$queue/q", 1).work()))
}

func TestPartsMeetAPausedCollectingQueue(t *testing.T) {
	r := newRig(t, "queues: [{name: q, topics: [a], paused: [production], usedlq: false, unit_of_work: single_message}]")
	wantCauses(t, r.submit(having("a", ""), partOf("a", "u", 1, true)), door.Full, door.Full)
}

func TestAnotherPauseDoesNotHideWhatWasDue(t *testing.T) {
	r := newRig(t, "")
	r.pause("$queue/other", configs.Insertion, true)
	delayed := having("$queue/q", "due")
	delayed.Message.Properties.DelayMs = 1000
	r.submit(delayed)
	r.wait(time.Hour)
	r.pause("$queue/q", configs.Insertion, true)
	wantStrings(t, bodies(r.worker("$queue/q", 1).work()), "due")
}

func TestNothingIsGatedInADroppedGroup(t *testing.T) {
	r := newRig(t, "")
	c := r.subscriber(lasting("c"), "$share/g/a", 1)
	r.fill("a", "1")
	r.pause("a", configs.Consumption, true)
	c.do(door.Request{Op: door.OpUnsubscribe, Reply: true, Subscriptions: []door.Subscription{{Filter: "$share/g/a"}}})
	c.committed()
	r.checkNothingLeaks()
}

func TestAReplayedFullLetterKeepsItsUnit(t *testing.T) {
	r := newRig(t, "queues: [{name: q, topics: ['d/+'], max_messages: 2, default_unit_of_order: topic}]")
	r.fill("d/1", numerals(4)...)
	w := r.worker("$queue/q", 10)
	wantStrings(t, bodies(w.work()), "0", "1")
	if _, err := r.operator().Replay(t.Context(), manage.Selection{}); err != nil {
		t.Fatal(err)
	}
	wantStrings(t, bodies(w.committed()), "2")
}

func TestAReplayMeetsTheQuota(t *testing.T) {
	r := newRig(t, "quotas: [{name: few, max_messages: 2}]\nqueues: [{name: q, topics: [a], quota: few}]")
	r.fill("a", numerals(10)...)
	_, _ = r.operator().Replay(t.Context(), manage.Selection{})
	if held, counted := r.shared["$queue/q"].messages, r.quota("few").messages; held != counted {
		t.Fatalf("the queue holds %d, and its quota of 2 counts %d", held, counted)
	}
}

func TestADeadWholeCanBeReplayed(t *testing.T) {
	r := newRig(t, "topics: [{topic: a, unit_of_work: single_message, no_subscribers: dead_letter}]")
	r.submit(partOf("a", "u", 1, true))
	if len(r.letters()) != 1 {
		t.Fatal("no letter")
	}
	c := r.subscriber(lasting("c"), "a", 1)
	result, err := r.operator().Replay(t.Context(), manage.Selection{})
	if len(c.drain()) != 1 {
		t.Fatalf("%+v, %v", result, err)
	}
}

func TestAPartForNoQueueIsRefused(t *testing.T) {
	r := newRig(t, "queues: [{name: '#', auto_create: false, unit_of_work: single_message}]")
	wantCauses(t, r.submit(having("$queue/typo", ""), partOf("$queue/typo", "u", 1, true)), door.BadTopic, door.BadTopic)
}

func TestALinksBadPartBecomesALetter(t *testing.T) {
	for _, config := range []string{"topics: [{topic: a, unit_of_work: single_message}]", "queues: [{name: q, topics: ['a/#'], unit_of_work: single_message}]"} {
		r := newRig(t, linkConfig("in: [{from: 'a/#'}]")+config)
		in, bad := r.linkReceiver(), partOf("a/x", "u", 0, false)
		bad.Link = &door.LinkNote{}
		in.do(bad, arriving("a/x", "next", door.LinkNote{}))
		if got := fmt.Sprint(refusals(in.committed())); got != "[false false]" {
			t.Errorf("%s: refused %s, letters %q", config, got, r.letters())
		}
	}
}

func TestAWholeDoesNotGoBackOverItsLink(t *testing.T) {
	r := newRig(t, linkConfig(bothWays)+"topics: [{topic: a, unit_of_work: single_message}]")
	part := partOf("a/x", "u", 1, true)
	part.Link = &door.LinkNote{}
	r.linkReceiver().do(arriving("a/x", "plain", door.LinkNote{}), part)
	wantStrings(t, bodies(r.linkSender().drain()))
}

func TestALinksOutboxIsSortedAnew(t *testing.T) {
	link := linkConfig("out: [{from: 'a/#'}]")
	r := newRig(t, link+"topics: [{topic: a, sort: [{key: JMSPriority}]}]")
	r.submit(publishing("a/x", "old", qos.AtLeastOnce))
	r.reconfigure(link)
	r.submit(publishing("a/x", "new", qos.AtLeastOnce))
	wantStrings(t, bodies(r.linkSender().drain()), "old", "new")
}

func TestARetainedValueNeverFollowsANewerOne(t *testing.T) {
	r := newRig(t, "topics: [{topic: a, sort: [{key: JMSPriority, order: descending}]}]")
	r.submit(retaining("a/1", "other", qos.AtLeastOnce), retaining("a/2", "old", qos.AtLeastOnce))
	c := r.attach(narrow("c", 1))
	c.do(subscribeTo("a/#", 1))
	r.submit(withProperty(retaining("a/2", "new", qos.AtLeastOnce), "priority", "9"))
	wantStrings(t, bodies(c.drain()), "other", "old", "new")
}

func TestAProducerIsSlowedOnceForAMessage(t *testing.T) {
	r := newRig(t, "topics: [{topic: a, thresholds: {messages_high: 2, messages_low: 1}}]")
	for _, id := range numerals(50) {
		r.subscriber(lasting(id), "a", 1).do(leaving)
	}
	r.fill("a", "", "", "")
	p, sent := r.attach(door.Hello{}), 0
	for range 100 {
		batch := make([]door.Request, 20)
		for i := range batch {
			batch[i] = publishing("a", "", qos.AtLeastOnce)
		}
		rest, _ := p.Submit(batch)
		sent += len(batch) - len(rest)
		r.wait(50 * time.Millisecond)
	}
	if sent < 400 {
		t.Fatalf("%d messages in 5 seconds", sent)
	}
}

func TestAChangeToAnotherPauseLeavesGatedMessagesAlone(t *testing.T) {
	r := newRig(t, "")
	c := r.subscriber(lasting("c"), "#", 1)
	r.pause("a", configs.Consumption, true)
	r.fill("a", numerals(1000)...)
	before := r.written()
	r.pause("b", configs.Consumption, true)
	r.pause("b", configs.Consumption, false)
	if c.committed(); r.written()-before > 1000 {
		t.Fatalf("%d bytes were written", r.written()-before)
	}
}
