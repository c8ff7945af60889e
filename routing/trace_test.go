package routing

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/manage"
	"pontoon/internal/selector"
	"pontoon/qos"
)

// tracing is a trace whose reader is the test.
type tracing struct {
	events []manage.TraceEvent
	stop   func()
}

func (r *rig) trace(query manage.TraceQuery) *tracing {
	ctx, cancel := context.WithCancel(r.Context())
	ended := make(chan error)
	t := &tracing{stop: func() {
		if cancel(); !errors.Is(<-ended, context.Canceled) {
			r.Error("the trace ended by itself")
		}
	}}
	go func() {
		ended <- r.operator().Trace(ctx, query, func(events []manage.TraceEvent) error {
			t.events = append(t.events, events...)
			return nil
		})
	}()
	synctest.Wait()
	return t
}

// take returns what has been told since the last call.
func (t *tracing) take() (events []manage.TraceEvent) {
	time.Sleep(traceInterval)
	synctest.Wait()
	events, t.events = t.events, nil
	return events
}

// lines is take, in words.
func (t *tracing) lines() (lines []string) {
	for _, e := range t.take() {
		switch m := e.Message; {
		case m != nil:
			line := fmt.Sprintf("%s %s %s", m.Topic, m.Body, m.Outcome)
			for _, f := range m.Fates {
				line += ", " + f.ID + " " + f.Fate
			}
			lines = append(lines, line)
		case e.Step != nil:
			lines = append(lines, strings.TrimSpace(fmt.Sprintf("then %s %s %s %s", e.Step.Topic, e.Step.ID, e.Step.Fate, e.Step.Reason)))
		default:
			lines = append(lines, fmt.Sprint("skipped ", e.Gap.Skipped))
		}
	}
	return lines
}

func TestATraceTellsEachFateAndWhatFollows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "topics: [{topic: a, max_messages: 1}, {topic: a/strict, usedlq: false}]")
		live, p := r.subscriber(passing("live"), "a/#", 1), r.attach(passing("p"))
		r.subscriber(lasting("away"), "a/#", 1).do(leaving)
		picky := subscribeTo("a/#", 1)
		picky.Subscriptions[0].Selector, _ = selector.Parse("n = 1", selector.Limits{})
		r.attach(passing("picky")).do(picky)
		trace := r.trace(manage.TraceQuery{Filter: "a/+"})
		defer trace.stop()
		p.do(publishing("a/x", "1", qos.AtLeastOnce), publishing("b/x", "other", qos.AtLeastOnce))
		if lines := trace.lines(); r.commits.uncommittedBytes() > 0 {
			t.Errorf("%q was told before its commit", lines)
		} else {
			wantLines(t, lines, "a/x 1 accepted, session.live.a,~23 delivered, session.away.a,~23 buffered, session.picky.a,~23 not_selected")
		}
		live.drain()
		p.do(publishing("a/strict", "2", qos.AtLeastOnce), publishing("a/x", "3", qos.AtLeastOnce))
		if _, err := r.operator().Purge(t.Context(), manage.Ref{ID: "away"}); err != nil {
			t.Fatal(err)
		}
		wantLines(t, trace.lines(), "then a/x session.live.a,~23 delivered", "then a/x session.live.a,~23 acknowledged",
			"a/strict 2 refused, session.away.a,~23 refuses, session.live.a,~23 withheld, session.picky.a,~23 not_selected",
			"a/x 3 accepted, session.away.a,~23 dead_lettered, session.live.a,~23 delivered, session.picky.a,~23 not_selected",
			"then a/x session.away.a,~23 discarded an operator purged it")
	})
}

func TestATraceOfAQueueHasWhatThatCollectsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "queues: [{name: q, topics: [a], overrides: {priority: 9}}]")
		ofQueue, ofClient := r.trace(manage.TraceQuery{Filter: "$queue/q"}), r.trace(manage.TraceQuery{Filter: "#", ClientID: "p"})
		defer ofQueue.stop()
		defer ofClient.stop()
		r.attach(passing("p")).do(publishing("a", "1", qos.AtLeastOnce), publishing("bad/#", "2", qos.AtLeastOnce))
		r.attach(passing("other")).do(publishing("$queue/q", "3", qos.AtLeastOnce))
		w := r.worker("$queue/q", 1)
		w.do(answering(door.OpReject, w.committed()[0]))
		steps := []string{"then a queue.q delivered", "then a queue.q dead_lettered rejected"}
		wantLines(t, ofQueue.lines(), "a 1 accepted, queue.q buffered", "$queue/q 3 accepted, queue.q buffered", steps[0], steps[1])
		wantLines(t, ofClient.lines(), "a 1 accepted, queue.q buffered", "bad/# 2 refused", steps[0], steps[1])
	})
}

func TestATraceCountsWhatItCannotFollow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "")
		trace, p := r.trace(manage.TraceQuery{Filter: "#"}), r.attach(passing("p"))
		const refill = manage.TraceRowsPerSecond / 10
		for _, told := range []int{manage.TraceBurstRows, refill} {
			for range told + 7 {
				p.do(publishing("a", strings.Repeat("x", 1000), qos.Direct))
			}
			if lines := trace.lines(); len(lines) != told+1 || lines[told] != "skipped 7" || len(lines[0]) > manage.MaxTracedBodyBytes+20 {
				t.Errorf("got %d lines, from %q to %q", len(lines), lines[0], lines[len(lines)-1])
			}
		}
		trace.stop()
		if route, _ := r.route("a"); len(r.tracers)+len(route.tracers) > 0 {
			t.Error("the trace has outlasted its reader")
		}
	})
}

func TestTracesAreLimitedAndNeedAValidFilter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "")
		refuses := func(filter, why string) {
			if err := r.operator().Trace(t.Context(), manage.TraceQuery{Filter: filter}, nil); !errors.Is(err, manage.ErrInvalid) || !strings.Contains(err.Error(), why) {
				t.Errorf("got %v, want %q", err, why)
			}
		}
		refuses("a/#/b", "not a filter")
		for range manage.MaxTraces {
			defer r.trace(manage.TraceQuery{Filter: "#"}).stop()
		}
		refuses("#", "traces are running")
	})
}

func TestATraceTellsThatAPartHasExpired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "queues: [{name: q, unit_of_work: single_message, incomplete_work_expiry: 1m, expiration_policy: redirect}]")
		trace := r.trace(manage.TraceQuery{Filter: "#"})
		defer trace.stop()
		r.submit(partOf("$queue/q", "u", 1, false))
		r.wait(time.Minute)
		r.flush()
		wantLines(t, trace.lines(), "$queue/q part 1 accepted", "then $queue/q work.~24queue,q.u expired", "then $queue/q work.~24queue,q.u dead_lettered incomplete-unit")
	})
}

func TestEveryCopyThatIsDroppedIsCountedAndTraced(t *testing.T) {
	for name, c := range map[string]struct {
		filter string
		level  qos.Level
		drop   func(r *rig, s *actor)
		want   string
	}{
		"its consumer leaves": {"a", qos.Direct, func(_ *rig, s *actor) { s.do(leaving) }, "session.s.a discarded it is Direct, and its consumer has left"},
		"its filter is deleted": {"a", qos.AtLeastOnce, func(r *rig, _ *actor) {
			if err := r.operator().Delete(r.Context(), manage.Ref{ID: "session.s.a"}); err != nil {
				r.Fatal(err)
			}
		}, "session.s.a discarded " + subscriptionEnded},
		"its group ends while it is in flight": {"$share/g/a", qos.AtLeastOnce, func(r *rig, s *actor) {
			s.committed()
			s.do(door.Request{Op: door.OpUnsubscribe, Subscriptions: []door.Subscription{{Filter: "$share/g/a"}}}, leaving)
		}, "group.g.a discarded " + subscriptionEnded},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, "topics: [{topic: a, max_messages_behavior: discard_old}]")
				s, trace := r.subscriber(lasting("s"), c.filter, 1), r.trace(manage.TraceQuery{Filter: "a"})
				defer trace.stop()
				r.submit(publishing("a", "", c.level))
				c.drop(r, s)
				if lines, stats := trace.lines(), r.stats(); lines[len(lines)-1] != "then a "+c.want || stats.Discarded != 1 || stats.Backlog != 0 {
					t.Errorf("got %q, %+v and a backlog of %d", lines, stats.Losses, stats.Backlog)
				}
			})
		})
	}
}

func TestATraceTellsThatALinksPeerHasRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, linkConfig("out: [{from: a}]"))
		link, trace := r.linkSender(), r.trace(manage.TraceQuery{Filter: "a"})
		defer trace.stop()
		r.fill("a", "1")
		link.do(door.Request{Op: door.OpNack, Tag: door.Tag(link.committed()[0].PacketID), Link: &door.LinkNote{Refusal: errors.New("no room")}})
		wantLines(t, trace.lines()[1:], "then a link.up delivered", "then a link.up nacked no room")
	})
}

func TestACopyIsDeliveredOnlyIfAConsumerCanTakeIt(t *testing.T) {
	const q = "$queue/q"
	exclusive := func(c *door.Consume) { c.Exclusive = true }
	for name, c := range map[string]struct {
		workers    func(*rig)
		properties []string
		want       string
	}{
		"there is room":          {func(r *rig) { r.worker(q, 2) }, nil, "delivered"},
		"there is no consumer":   {func(*rig) {}, nil, "buffered"},
		"the window is full":     {func(r *rig) { r.worker(q, 1) }, nil, "buffered"},
		"another window is not":  {func(r *rig) { r.worker(q, 1); r.worker(q, 1) }, nil, "delivered"},
		"the selector matches":   {func(r *rig) { r.worker(q, 9, selecting("n = 1")) }, []string{"n", "1"}, "delivered"},
		"the selector does not":  {func(r *rig) { r.worker(q, 9, selecting("n = 1")) }, []string{"n", "2"}, "buffered"},
		"the exclusive one is":   {func(r *rig) { r.worker(q, 1, exclusive); r.worker(q, 9) }, nil, "buffered"},
		"its unit is out":        {func(r *rig) { r.worker(q, 9) }, []string{"unit-of-order", "u"}, "buffered"},
		"its group has room":     {func(r *rig) { r.worker(q, 9) }, []string{"JMSXGroupID", "g"}, "delivered"},
		"its group's holder not": {func(r *rig) { r.worker(q, 1); r.worker(q, 1) }, []string{"JMSXGroupID", "g"}, "buffered"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				r := newRig(t, "")
				c.workers(r)
				r.submit(having(q, "1", c.properties...))
				trace, before := r.trace(manage.TraceQuery{Filter: q}), r.rowOf("queue.q").InFlight
				defer trace.stop()
				explained, err := r.operator().Explain(having(q, "2", c.properties...).Message, nil)
				r.submit(having(q, "2", c.properties...))
				wantLines(t, trace.lines(), q+" 2 accepted, queue.q "+c.want)
				if left := r.rowOf("queue.q").InFlight > before; err != nil || explained.Subscriptions[0].Fate != c.want || left != (c.want == "delivered") {
					t.Errorf("explain says %q and %v; the message has left: %t", explained.Subscriptions[0].Fate, err, left)
				}
			})
		})
	}
}

// reasons returns the outcome and reason of each message that has been told of, with the number of its fates.
func (t *tracing) reasons() (list []string) {
	for _, e := range t.take() {
		if m := e.Message; m != nil {
			list = append(list, fmt.Sprint(m.Outcome, " ", len(m.Fates), ": ", m.Reason))
		}
	}
	return list
}

func TestATraceGivesTheTrueReasonForAPublishThatReachesNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, linkConfig("in: [{from: 'a/#'}]")+"topics: [{topic: a/closed, accept_from_links: false}, {topic: b, no_subscribers: refuse}]")
		r.worker("a/closed", 1, selecting("TRUE"))
		link, trace := r.linkReceiver(), r.trace(manage.TraceQuery{Filter: "#"})
		defer trace.stop()
		link.do(arriving("a/closed", "", door.LinkNote{}), arriving("a/x", "", door.LinkNote{MessageID: "1"}), arriving("a/x", "", door.LinkNote{MessageID: "1"}))
		wantLines(t, trace.reasons(), `accepted 0: it goes to the dead-letter queue: "a/closed" has accept_from_links: false`,
			"accepted 0: no subscription wants it", "accepted 0: the link has brought it before, so it is acknowledged and dropped")
		r.attach(door.Hello{}).do(door.Request{Op: door.OpBegin, Transaction: 1}, inTransaction(publishing("$queue/q", "", qos.AtLeastOnce)),
			inTransaction(publishing("b", "", qos.AtLeastOnce)), door.Request{Op: door.OpCommit, Transaction: 1})
		wantLines(t, trace.reasons(), "refused 1: a later send of its transaction is refused: "+errNoSubscribers.Error(), "refused 0: "+errNoSubscribers.Error())
	})
}

func TestATraceOfAClientHasItsWill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "")
		trace := r.trace(manage.TraceQuery{Filter: "#", ClientID: "p"})
		defer trace.stop()
		connect := func(name string) *actor {
			will := publishing(name, "gone", qos.AtLeastOnce)
			will.Message.Publisher = "p"
			return r.attach(withWill("p", will))
		}
		connect("a").do(leaving)
		p := connect("$queue/q")
		r.reconfigure("queues: [{name: '#', auto_create: false}]")
		p.do(leaving)
		wantLines(t, trace.lines(), "a gone accepted", "$queue/q gone refused")
	})
}

func TestATraceFollowsADeadLetterAndItsReplay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "")
		w, trace := r.worker("$queue/q", 9), r.trace(manage.TraceQuery{Filter: "$queue/q"})
		defer trace.stop()
		reject := func() {
			r.fill("$queue/q", "1")
			w.do(answering(door.OpReject, w.committed()[0]))
			trace.lines()
		}
		reject()
		if _, err := r.operator().Replay(t.Context(), manage.Selection{}); err != nil {
			t.Fatal(err)
		}
		w.work()
		wantLines(t, trace.lines(), "then $queue/q queue.q replayed", "then $queue/q queue.q delivered", "then $queue/q queue.q acknowledged")
		reject()
		r.worker("$queue/DLQ", 1).work()
		wantLines(t, trace.lines(), "then $queue/q queue.DLQ delivered", "then $queue/q queue.DLQ acknowledged")
	})
}

func TestAMoveToAnErrorTopicRenamesNoOtherCopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "topics: [{topic: a, error_destination: /topic/errors}]")
		r.subscriber(lasting("e"), "errors", 1).do(leaving)
		w, s, trace := r.worker("a", 1), r.subscriber(lasting("s"), "a", 1), r.trace(manage.TraceQuery{Filter: "#"})
		defer trace.stop()
		r.fill("a", "1")
		w.do(answering(door.OpReject, w.committed()[0]))
		r.flush()
		trace.lines()
		s.drain()
		wantLines(t, trace.lines(), "then a session.s.a delivered", "then a session.s.a acknowledged")
	})
}

func TestLongNamesDoNotMakeATraceLarge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, long := newRig(t, ""), strings.Repeat("x", 60_000)
		s, trace := r.subscriber(passing(long), long, 1), r.trace(manage.TraceQuery{Filter: "#"})
		defer trace.stop()
		r.attach(as(long, passing(long+"p"))).do(publishing(long, long, qos.AtLeastOnce))
		s.drain()
		events := trace.take()
		if encoded, _ := json.Marshal(events); len(events) != 3 || len(encoded) > 10_000 {
			t.Errorf("%d events have %d bytes", len(events), len(encoded))
		}
	})
}
