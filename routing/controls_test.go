package routing

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"pontoon/configs"
	"pontoon/convert"
	"pontoon/internal/door"
	"pontoon/internal/manage"
	"pontoon/internal/message"
	_ "pontoon/internal/seeded"
	"pontoon/qos"
)

// having returns a persistent publish with properties, given as names and values in turn.
func having(name, body string, properties ...string) door.Request {
	request := publishing(name, body, qos.ExactlyOnce)
	request.Message.Properties = new(message.Properties)
	for i := 0; i < len(properties); i += 2 {
		request.Message.Properties.User = append(request.Message.Properties.User, message.Property{Name: properties[i], Value: properties[i+1]})
	}
	return request
}

func (r *rig) submit(requests ...door.Request) (refusals []error) {
	p := r.attach(door.Hello{})
	p.do(requests...)
	for _, event := range p.committed() {
		refusals = append(refusals, event.Outcome.Err)
	}
	p.do(leaving)
	return refusals
}

func (r *rig) pause(destination string, what configs.Pauses, on bool) {
	r.Helper()
	if _, err := r.operator().order(r.Context(), pauseOrder{destination: destination, what: what, resumes: !on}); err != nil {
		r.Fatal(err)
	}
}

func wantCauses(t *testing.T, got []error, want ...door.Cause) {
	t.Helper()
	for i := range max(len(got), len(want)) {
		if len(got) != len(want) || door.CauseOf(got[i]) != want[i] {
			t.Fatalf("got %v, want the causes %v", got, want)
		}
	}
}

func checkRanks[T cmp.Ordered](t *testing.T, kind string, values *rapid.Generator[T]) {
	rapid.Check(t, func(t *rapid.T) {
		descending := rapid.Bool().Draw(t, "descending")
		s := newSorting(&configs.Sorting{Keys: []configs.SortKey{{Key: "v", Type: kind, Descending: descending}, {Key: "w", Type: "boolean"}}})
		a, b := values.Draw(t, "a"), values.Draw(t, "b")
		rank := func(value T, then string) string {
			return s.rank(having("", "", "v", fmt.Sprint(value), "w", then).Message)
		}
		want := cmp.Compare(a, b)
		if descending {
			want = -want
		}
		if got := strings.Compare(rank(a, "true"), rank(b, "false")); got != cmp.Or(want, 1) || rank(a, "true") > s.rank(having("", "").Message) {
			t.Fatalf("they compare as %d", got)
		}
	})
}

func TestRanksCompareAsTheirValuesDoAndAMissingOneComesLast(t *testing.T) {
	checkRanks(t, "long", rapid.Int64())
	checkRanks(t, "double", rapid.Float64())
	checkRanks(t, "string", rapid.StringMatching(`[ab\x01é]{0,4}`))
}

func TestAPausedTopicWaitsInAWideSubscriptionWhileOthersFlow(t *testing.T) {
	for _, level := range []uint8{0, 1} {
		r := newRig(t, "")
		wide := r.subscriber(lasting("c"), "#", level)
		r.pause("a", configs.Consumption, level == 0)
		r.fill("a/x", "1") // at QoS 1 it is in the outbox when the pause begins
		r.pause("a", configs.Consumption, true)
		r.fill("a/x", "2")
		r.fill("b", "other")
		wantStrings(t, bodies(wide.drain()), "other")
		if level > 0 {
			r.flush()
			r.restart()
			wide = r.attach(lasting("c"))
			wantStrings(t, bodies(wide.drain()))
		}
		r.pause("a", configs.Consumption, false)
		r.fill("a/x", "3")
		wantStrings(t, bodies(wide.drain()), "1", "2", "3")
		r.checkNothingLeaks()
	}
}

func TestInsertionKeepsDelayedAndUncommittedMessagesInvisibleAndProductionDoesNot(t *testing.T) {
	for _, name := range []string{"a", "$queue/q"} {
		for what, meanwhile := range map[configs.Pauses][]string{configs.Production: {"old", "uncommitted", "delayed"}, configs.Insertion: {"old"}} {
			r := newRig(t, "")
			r.subscriber(lasting("c"), name, 1).do(leaving)
			delayed, open := having(name, "delayed"), r.attach(door.Hello{})
			delayed.Message.Properties.DelayMs = 1000
			r.submit(having(name, "old"))
			open.do(door.Request{Op: door.OpBegin, Transaction: 1}, inTransaction(having(name, "uncommitted")))
			r.pause("$queue/other", what, true)
			r.wait(time.Second)
			r.submit(delayed)
			r.pause(name, what, true)
			wantCauses(t, r.submit(having(name, "new")), door.Full)
			open.do(door.Request{Op: door.OpCommit, Transaction: 1})
			got := bodies(r.attach(lasting("c")).drain())
			r.wait(time.Second)
			r.flush()
			r.restart()
			c := r.attach(lasting("c"))
			got = append(got, bodies(c.drain())...)
			wantStrings(t, got, meanwhile...)
			r.pause(name, what, false)
			if got = append(got, bodies(c.drain())...); len(got) != 3 {
				t.Fatalf("%s: %q", name, got)
			}
		}
	}
}

func TestAnOperatorLiftsAConfiguredPauseUntilTheNextStart(t *testing.T) {
	r := newRig(t, "queues: [{name: q, topics: [a], paused: [production], usedlq: false}]")
	wantCauses(t, r.submit(having("$queue/q", ""), having("a", "")), door.Full, door.Full)
	r.pause("$queue/q", configs.Production, false)
	wantCauses(t, r.submit(having("$queue/q", ""), having("a", "")), 0, 0)
	r.restart()
	wantCauses(t, r.submit(having("$queue/q", "")), door.Full)
}

func TestAnExceptionToAPauseSurvivesARestartAndEndsWithIt(t *testing.T) {
	r := newRig(t, "")
	r.pause("p", configs.Production, true)
	r.pause("p/1", configs.Production, false)
	r.restart()
	wantCauses(t, r.submit(having("p/1", ""), having("p/2", "")), 0, door.Full)
	r.pause("p", configs.Production, false)
	if r.restart(); len(r.pauses.orders) > 0 {
		t.Fatalf("%+v", r.pauses.orders)
	}
}

func TestPartsCountAgainstAQuotaAndTheirWholeStillGetsIn(t *testing.T) {
	const q = "$queue/q"
	r := newRig(t, "quotas: [{name: few, max_messages: 2}]\nqueues: [{name: q, quota: few, unit_of_work: single_message}]")
	wantCauses(t, r.submit(partOf(q, "u", 1, false), partOf(q, "u", 2, true), partOf(q, "v", 1, false)), 0, 0, door.Full)
	wantStrings(t, partBodies(t, r.worker(q, 1).work()), "[{part 1} {part 2}]")
}

func TestDestinationsShareAQuotaThroughARestart(t *testing.T) {
	r := newRig(t, "quotas: [{name: few, max_messages: 3}]\nqueues: [{name: q, quota: few}]\n"+
		"topics: [{topic: a, quota: few, usedlq: false, max_messages_behavior: discard_old}]")
	r.subscriber(lasting("wide"), "#", 1).do(leaving)
	r.submit(having("a", ""), having("$queue/q", ""))
	r.restart()
	wantCauses(t, r.submit(having("a", ""), having("a", ""), having("$queue/q", ""), having("b", "")), 0, door.Full, door.Full, 0)
	r.worker("$queue/q", 1).work()
	wantCauses(t, r.submit(having("a", ""), having("a", "")), 0, door.Full)
}

func TestAProducerIsSlowedFromTheHighMarkToTheLow(t *testing.T) {
	r := newRig(t, "queues: [{name: q, thresholds: {messages_high: 100, messages_low: 10}}]")
	p := r.attach(door.Hello{})
	inASecond := func() (sent int) {
		for range 20 {
			batch := make([]door.Request, 50)
			for i := range batch {
				batch[i] = publishing("$queue/q", "", qos.Direct)
			}
			rest, _ := p.Submit(batch)
			sent += len(batch) - len(rest)
			r.wait(50 * time.Millisecond)
		}
		return sent
	}
	if first, second := inASecond(), inASecond(); first < 100 || first > 210 || second != 100 {
		t.Fatalf("it sent %d, and then %d", first, second)
	}
	r.worker("$queue/q", 1000).work()
	r.reconfigure("")
	if sent := inASecond(); sent != 1000 || !strings.Contains(r.log.String(), "over its high threshold") || !strings.Contains(r.log.String(), "back at its low") {
		t.Fatalf("it sent %d\n%s", sent, &r.log)
	}
}

func TestACollectingQueueOverridesItsOwnCopyAlone(t *testing.T) {
	r := newRig(t, "topics: [{topic: a, max_ttl: 1h, attach_sender: always}]\nqueues: [{name: q, topics: [a], overrides: {priority: 9, ttl: 2h, persistent: true}}]")
	direct, nowMs := r.subscriber(passing("c"), "a", 1), r.now.UnixMilli()
	r.attach(as("ann", door.Hello{})).do(withProperty(publishing("a", "m", qos.Direct), "priority", "1"))
	describe := func(deliveries []door.Event) string {
		m := deliveries[0].Message
		return fmt.Sprint(m.Properties.User, m.Level.Persistent(), m.ExpiresMs-nowMs, m.Properties.Added[0])
	}
	plain := describe(direct.committed())
	r.restart()
	wantStrings(t, []string{plain, describe(r.worker("$queue/q", 1).work())},
		"[{priority 1}] false 3600000 {JMSXUserID ann}", "[{priority 9}] true 3600000 {JMSXUserID ann}")
}

func partOf(name, unit string, number int, isEnd bool) door.Request {
	return having(name, fmt.Sprint("part ", number), convert.UnitOfWork, unit, convert.UnitOfWorkNumber, strconv.Itoa(number), convert.UnitOfWorkEnd, strconv.FormatBool(isEnd))
}

func partBodies(t *testing.T, deliveries []door.Event) (list []string) {
	t.Helper()
	for _, delivery := range deliveries {
		var parts []struct{ Body string }
		if err := json.Unmarshal(delivery.Message.Body, &parts); err != nil {
			t.Fatal(err)
		}
		list = append(list, fmt.Sprint(parts))
	}
	return list
}

func TestAUnitOfWorkArrivesWholeAndOnceWhereverTheStoreCrashes(t *testing.T) {
	for _, name := range []string{"$queue/q", "collected"} {
		for commits := range 3 {
			r := newRig(t, "queues: [{name: q, topics: [collected], unit_of_work: single_message, sort: [{key: JMSPriority}]}]")
			wantCauses(t, r.submit(partOf(name, "u", 3, true), partOf(name, "u", 1, false)), 0, 0)
			r.restart()
			wantCauses(t, r.submit(partOf(name, "u", 1, false), partOf(name, "u", 4, false), partOf(name, "u", 2, true), partOf(name, "u", 0, false)),
				door.Invalid, door.Invalid, door.Invalid, door.Invalid)
			r.attach(door.Hello{}).do(partOf(name, "u", 2, false))
			if err := r.commit(); err != nil {
				t.Fatal(err)
			}
			r.stream.CrashAfter(commits)
			_ = r.step() // it may meet the crash
			r.restart()
			wantStrings(t, partBodies(t, r.worker("$queue/q", 10).work()), "[{part 1} {part 2} {part 3}]")
			r.checkNothingLeaks()
		}
	}
}

func TestAWholeUnitWaitsForRoomAndAnIncompleteOneExpires(t *testing.T) {
	const q = "$queue/q"
	r := newRig(t, "queues: [{name: q, max_messages: 1, unit_of_work: single_message, incomplete_work_expiry: 1m, expiration_policy: redirect}]")
	wantCauses(t, r.submit(having(q, "[]"), partOf(q, "whole", 1, true), partOf(q, "half", 1, false)), 0, 0, 0)
	r.wait(time.Minute)
	wantStrings(t, r.letters(), "part 1 incomplete-unit")
	worker := r.worker(q, 10)
	got := worker.work()
	r.wait(time.Minute)
	got = append(got, worker.work()...)
	r.submit(partOf(q, "half", 2, true))
	if _, err := r.operator().Replay(t.Context(), manage.Selection{}); err != nil {
		t.Fatal(err)
	}
	wantStrings(t, partBodies(t, append(got, worker.work()...)), "[]", "[{part 1}]", "[{part 1} {part 2}]")
}

func TestATransactionWithARepeatedPartLeavesNone(t *testing.T) {
	r := newRig(t, "topics: [{topic: a, unit_of_work: single_message}]")
	p := r.attach(door.Hello{})
	p.do(door.Request{Op: door.OpBegin, Transaction: 1}, inTransaction(partOf("a", "u", 1, false)), inTransaction(partOf("a", "u", 1, false)))
	if err := p.try(door.Request{Op: door.OpCommit, Transaction: 1}); door.CauseOf(err) != door.Invalid || len(r.works) > 0 {
		t.Fatalf("%v, and %d units", err, len(r.works))
	}
}

func TestALifeIsLoggedWithoutTheBody(t *testing.T) {
	r := newRig(t, "queues: [{name: q, log_messages: true}]")
	r.fill("$queue/q", "confidential")
	r.fill("$queue/quiet", "other")
	r.restart()
	r.worker("$queue/q", 1).work()
	var steps []string
	for line := range strings.Lines(r.log.String()) {
		var fields struct{ Step string }
		if err := json.Unmarshal([]byte(line), &fields); err != nil || strings.Contains(line, "confidential") {
			t.Fatal(line)
		} else if fields.Step != "" {
			steps = append(steps, fields.Step)
		}
	}
	wantStrings(t, steps, "accepted", "queued", "delivered", "acknowledged")
}
