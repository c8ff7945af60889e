package routing

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/manage"
	"pontoon/qos"
)

func (r *rig) stats() manage.Stats {
	r.Helper()
	all, err := r.operator().Stats(r.Context(), manage.WholeCluster)
	if err != nil || len(all) != 1 {
		r.Fatal(all, err)
	}
	return all[0]
}

func (r *rig) flows() (list []string) {
	for _, f := range r.stats().Flows {
		list = append(list, fmt.Sprintf("%s %s > %s %s: %d", f.From.Kind, f.From.Name, f.To.Kind, f.To.Name, f.Messages))
	}
	slices.Sort(list)
	return list
}

func (r *rig) troubles() (list []string) {
	for _, t := range r.stats().Troubles {
		list = append(list, fmt.Sprintf("%s %s %d%%", t.Subscription.ID, t.Problem, t.Percent))
	}
	return list
}

func on(listener, protocol string, hello door.Hello) door.Hello {
	hello.Listener, hello.Protocol = listener, protocol
	return hello
}

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestStatsCountEachMessageOnceOnItsWay(t *testing.T) {
	r := newRig(t, "queues: [{name: q, topics: [plant/#], overrides: {priority: 9}}]\nsubscriptions: [{client_id: erp, topic: plant/a}]")
	p, s := r.attach(on("devices", "MQTT 5.0", passing("p"))), r.subscriber(on("devices", "mqtt", passing("s")), "plant/+", 1)
	w := r.attach(on("apps", "stomp", door.Hello{}))
	w.do(door.Request{Op: door.OpConsume, Consumer: 1, Consume: &door.Consume{Subscription: door.Subscription{Filter: "$queue/q", QoS: 1}, Ack: door.AckIndividual, Window: 10}})
	p.do(publishing("plant/a", "1234", qos.AtLeastOnce), publishing("plant/b", "12", qos.Direct), publishing("$queue/q", "1", qos.AtLeastOnce), publishing("plant/#", "", qos.AtLeastOnce))
	s.drain()
	w.do(answering(door.OpReject, w.committed()[0]))
	s.do(leaving)
	wantLines(t, r.flows(), "listener devices > queue q: 1", "listener devices > topic plant: 2", "queue q > listener apps: 3", "queue q > queue DLQ: 1",
		"topic plant > away : 1", "topic plant > listener devices: 2", "topic plant > queue q: 2")
	stats := r.stats()
	if want := (manage.Traffic{
		Name: "devices", Protocol: "mqtt", Connections: 1, Connects: 2,
		Received: manage.Volume{Direct: 1, Guaranteed: 2, Bytes: 7}, Sent: manage.Volume{Direct: 1, Guaranteed: 1, Bytes: 6},
	}); stats.Traffic[0] != want {
		t.Errorf("got %+v", stats.Traffic)
	}
	if stats.Backlog != 4 || stats.DeadLetters != 1 || stats.DeadLettered["rejected"] != 1 || stats.Refused["bad_topic"] != 1 || stats.Refused["full"] != 0 {
		t.Errorf("got %+v", stats)
	}
	r.flush()
	if r.restart(); r.stats().DeadLetters != 1 || r.stats().Backlog < 3 || r.stats().DeadLettered["rejected"] != 0 {
		t.Errorf("after a restart: %+v", r.stats())
	}
}

func TestCommitsAreCountedByTheirTime(t *testing.T) {
	r := newRig(t, "")
	before := r.stats().Commits
	r.duringCommit = func() { r.now = r.now.Add(7 * time.Millisecond) }
	r.fill("$queue/q", "a")
	r.flush()
	after := r.stats().Commits
	bucket := slices.Index(manage.CommitBounds[:], 10*time.Millisecond)
	if count := after.Buckets[bucket]; count == 0 || after.Time-before.Time != time.Duration(count)*7*time.Millisecond || after.Bytes <= before.Bytes {
		t.Errorf("got %+v", after)
	}
}

func TestNamesThatClientsChooseShareAStationBeyondTheLimit(t *testing.T) {
	r := newRig(t, "")
	p := r.attach(on("l", "mqtt", passing("p")))
	for n := range manage.MaxStations + 5 {
		p.do(publishing(fmt.Sprint("/device", n, "/temp"), "", qos.Direct))
	}
	flows := r.flows()
	if len(flows) != manage.MaxStations+1 || !slices.Contains(flows, "listener l > topic : 5") || !slices.Contains(flows, "listener l > topic /device0: 1") {
		t.Errorf("got %q", flows)
	}
}

func TestATroubledSubscriptionIsNamedWithWhatItCauses(t *testing.T) {
	for _, c := range []struct {
		attributes string
		messages   int
		want       []string
	}{
		{"", 7, nil},
		{"", 8, []string{"session.s.a filling 80%"}},
		{"", 10, []string{"session.s.a dead_lettering 100%"}},
		{"usedlq: false", 10, []string{"session.s.a blocking 100%"}},
		{"usedlq: false, pmsgdlv: allavail", 12, []string{"session.s.a missing 100%"}},
		{"max_messages_behavior: discard_old", 10, []string{"session.s.a discarding 100%"}},
		{"thresholds: {messages_high: 3, messages_low: 1}", 4, []string{"session.s.a slowing 40%"}},
		{"usedlq: false, quota: small", 6, []string{"session.s.a blocking 50%"}},
	} {
		t.Run(fmt.Sprint(c.attributes, c.messages), func(t *testing.T) {
			r := newRig(t, "quotas: [{name: small, max_messages: 5}]\ntopics: [{topic: a, max_messages: 10, "+c.attributes+"}]")
			r.subscriber(lasting("s"), "a", 1).do(leaving)
			for range c.messages {
				r.attach(passing("p")).do(publishing("a", "", qos.AtLeastOnce))
			}
			wantLines(t, r.troubles(), c.want...)
			if _, err := r.operator().Purge(t.Context(), manage.Ref{ID: "session.s.a"}); err != nil {
				t.Fatal(err)
			}
			wantLines(t, r.troubles())
		})
	}
}

func TestTroubleIsFoundAfterARestartAndTheWorstComesFirst(t *testing.T) {
	r := newRig(t, "topics: [{topic: a, max_messages: 5}]\nqueues: [{name: q, max_messages: 1}]")
	r.subscriber(lasting("s"), "a", 1).do(leaving)
	r.fill("a", numerals(4)...)
	r.fill("$queue/q", "1")
	r.flush()
	r.restart()
	wantLines(t, r.troubles(), "queue.q blocking 100%", "session.s.a filling 80%")
}

func TestASlowReaderIsNamedForAWhileAfterItHasMissed(t *testing.T) {
	r := newRig(t, "")
	hello := passing("s")
	hello.MaxDirectBytes = 1
	s := r.subscriber(hello, "a", 0)
	r.attach(passing("p")).do(publishing("a", "1", qos.Direct), publishing("a", "2", qos.Direct))
	wantBodies(t, s.committed(), "1")
	wantLines(t, r.troubles(), "session.s.a missing 0%")
	r.wait(lapseMs * time.Millisecond)
	if wantLines(t, r.troubles()); r.stats().Missed != 1 {
		t.Errorf("got %+v", r.stats().Losses)
	}
}

func TestMembersCountACrossingMessageOnceTogether(t *testing.T) {
	c := newClusterRig(t, "", 1<<30)
	c.settle()
	s := c.subscriber(1, door.Subscription{Filter: "a", QoS: 1})
	c.publisher(0).do(publishing("a", "1", qos.AtLeastOnce))
	if h := c.members[0].stats().Holdings; h.Outbox != 1 || h.Backlog != 0 {
		t.Errorf("got %+v", h)
	}
	c.settle()
	wantBodies(t, s.drain(), "1")
	wantLines(t, slices.Concat(c.members[0].flows(), c.members[1].flows()), "listener  > topic a: 1", "topic a > listener : 1")
}

func TestASubscriptionIsBlamedForWhatAnotherMemberRefuses(t *testing.T) {
	c := newClusterRig(t, "topics: [{topic: a, max_messages: 1}, {topic: a/strict, usedlq: false}]", 1<<30)
	c.settle()
	c.subscriber(1, door.Subscription{Filter: "a/#", QoS: 1})
	for _, step := range [][2]string{{"a/x", manage.DeadLettering}, {"a/strict", manage.Blocking}} {
		c.publisher(0).do(publishing(step[0], "", qos.AtLeastOnce))
		c.settle()
		c.wait(tickInterval)
		c.settle()
		if got := c.members[1].stats().Troubles; len(got) != 1 || got[0].Problem != step[1] {
			t.Errorf("after a publish to %s: %+v", step[0], got)
		}
	}
}

func TestWhatADeletedBacklogHeldCountsAsDiscarded(t *testing.T) {
	r := newRig(t, "")
	r.subscriber(lasting("s"), "a", 1).do(leaving)
	r.fill("a", "1", "2")
	r.fill("$queue/q", "3")
	for _, ref := range []manage.Ref{{ID: "s"}, {ID: "q", Queue: true}} {
		if err := r.operator().Delete(t.Context(), ref); err != nil {
			t.Fatal(err)
		}
	}
	if stats := r.stats(); stats.Discarded != 3 || stats.Backlog != 0 {
		t.Errorf("got %+v", stats)
	}
}

func TestOnlyThePartsOfAnIncompleteUnitCountAsLost(t *testing.T) {
	r := newRig(t, "queues: [{name: q, unit_of_work: single_message, incomplete_work_expiry: 1m}]")
	r.submit(partOf("$queue/q", "whole", 1, false), partOf("$queue/q", "whole", 2, true), partOf("$queue/q", "half", 1, false))
	r.wait(time.Minute)
	r.flush()
	if stats := r.stats(); stats.Losses != (manage.Losses{Expired: 1}) || stats.Backlog != 1 {
		t.Errorf("got %+v, and a backlog of %d", stats.Losses, stats.Backlog)
	}
}

func TestADirectMessageThatExpiresOnItsWayOutIsCounted(t *testing.T) {
	r := newRig(t, "topics: [{topic: a, max_ttl: 1s}]")
	s := r.subscriber(passing("s"), "a", 0)
	r.submit(publishing("a", "late", qos.Direct))
	r.wait(2 * time.Second)
	if wantBodies(t, s.committed()); r.stats().Expired != 1 {
		t.Errorf("got %+v", r.stats().Losses)
	}
}

func TestACrowdOfLesserTroublesHidesNoWorseOne(t *testing.T) {
	for _, c := range []struct {
		crowd, worse string
		messages     int
		want         string
	}{
		{"max_messages_behavior: discard_old", "", 4, "filling 80%"},
		{"max_messages: 7", "usedlq: false, pmsgdlv: allavail", 6, "missing 100%"},
		{"max_messages: 7", "", 6, "dead_lettering 100%"},
		{"usedlq: false, pmsgdlv: allavail", "", 6, "dead_lettering 100%"},
		{"usedlq: false, pmsgdlv: allavail", "usedlq: false", 6, "blocking 100%"},
	} {
		t.Run(c.crowd+" "+c.want, func(t *testing.T) {
			r := newRig(t, "topics: [{topic: '#', max_messages: 5}, {topic: crowd, "+c.crowd+"}, {topic: a, "+c.worse+"}]")
			for n := range 2600 {
				r.attach(lasting(fmt.Sprint(n))).do(subscribeTo("crowd", 1), leaving)
			}
			r.fill("crowd", numerals(6)...)
			r.stats()
			r.subscriber(lasting("s"), "a", 1).do(leaving)
			for range c.messages {
				r.submit(publishing("a", "", qos.AtLeastOnce))
			}
			wantLines(t, r.troubles()[:1], "session.s.a "+c.want)
		})
	}
}

func TestAProblemOutlastsTheRoomThatASlowConsumerMakes(t *testing.T) {
	for attributes, want := range map[string]string{
		"usedlq: false":                      manage.Blocking,
		"usedlq: false, quota: small":        manage.Blocking,
		"":                                   manage.DeadLettering,
		"usedlq: false, pmsgdlv: allavail":   manage.Missing,
		"max_messages_behavior: discard_old": manage.Discarding,
	} {
		t.Run(attributes, func(t *testing.T) {
			r := newRig(t, "quotas: [{name: small, max_messages: 10}]\ntopics: [{topic: a, max_messages: 20, "+attributes+"}]")
			w := r.worker("a", 1, durably)
			for range 21 {
				r.submit(publishing("a", "", qos.AtLeastOnce))
			}
			w.do(answering(door.OpAck, w.committed()[0]))
			if got := r.stats().TroubleCounts; got[want] != 1 {
				t.Errorf("just after it had no room: %v", got)
			}
			if r.wait(lapseMs * time.Millisecond); r.stats().TroubleCounts[want] != 0 {
				t.Errorf("long after: %q", r.troubles())
			}
		})
	}
}
