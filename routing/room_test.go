package routing

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/qos"
)

func withWill(clientID string, will door.Request) door.Hello {
	hello := lasting(clientID)
	hello.Session.Will = &door.Will{Message: will.Message}
	return hello
}

func TestAWillPassesAFullBacklogButCannotFillTheStore(t *testing.T) {
	r := newRig(t, "topics: [{topic: '#', max_messages: 1}]")
	r.storeBytes = 1 << 20
	r.restart()
	r.subscriber(lasting("s"), "a", 1).do(leaving)
	for range 100 {
		r.attach(withWill("flapping", publishing("a", strings.Repeat("x", 20_000), qos.AtLeastOnce))).do(leaving)
	}
	if size := r.stream.Bytes(); size > 1<<20 || !strings.Contains(r.log.String(), "missed a message") {
		t.Errorf("the store has %d bytes, and the log %s", size, &r.log)
	}
	if got := len(r.attach(lasting("s")).drain()); got < 30 {
		t.Errorf("only %d wills were kept", got)
	}
}

func TestAWillThatCouldNotBeRetainedIsRefusedAtConnect(t *testing.T) {
	r := newRig(t, "limits: {max_retained: 1}")
	r.attach(withWill("c", retaining("first", "gone", qos.AtLeastOnce))).do(leaving)
	if _, err := r.tryAttach(withWill("c", retaining("second", "gone", qos.AtLeastOnce))); door.CauseOf(err) != door.Full {
		t.Errorf("a second topic gave %v", err)
	}
	r.attach(withWill("c", retaining("first", "gone", qos.AtLeastOnce)))
}

func TestRepeatedFiltersCannotQueueRetainedMessagesWithoutEnd(t *testing.T) {
	r := newRig(t, "")
	r.attach(passing("p")).pour(1000, func(i int) door.Request { return retaining(fmt.Sprint("t/", i), "x", qos.Direct) })
	subscriber, request := r.attach(passing("s")), subscribeTo("#", 0)
	request.Subscriptions = slices.Repeat(request.Subscriptions, 100)
	subscriber.do(request)
	events := subscriber.committed()
	if parts := events[0].Outcome.Parts; parts[5].Err != nil || door.CauseOf(parts[6].Err) != door.Full || len(events) != 6001 {
		t.Errorf("%d events, and outcomes %v", len(events), parts[:7])
	}
}

func TestADurableSubscriptionCannotOverrunTheStoreWithRetainedMessages(t *testing.T) {
	r := newSmallRig(t)
	r.attach(passing("p")).pour(20, func(i int) door.Request {
		return retaining(fmt.Sprint("t/", i), strings.Repeat("x", 100_000), qos.Direct)
	})
	for filter, want := range map[string]door.Cause{"t/#": door.Full, "t/1": 0} {
		c := r.attach(door.Hello{})
		c.do(door.Request{Op: door.OpConsume, Reply: true, Consume: &door.Consume{
			Subscription: door.Subscription{Filter: filter, QoS: 1}, Durable: &door.DurableName{Name: filter}, Window: 1,
		}})
		if err := c.committed()[0].Outcome.Err; door.CauseOf(err) != want || r.stream.Bytes() > 200_000 {
			t.Errorf("%s: %v, with %d bytes stored", filter, err, r.stream.Bytes())
		}
	}
}

func TestSessionsCountTowardsTheMemoryLimit(t *testing.T) {
	r := newRig(t, "limits: {max_memory: 1MiB}")
	for i := range 20 {
		if _, err := r.tryAttach(lasting(fmt.Sprint(i, strings.Repeat("x", 60_000)))); (err != nil) != (i >= 18) {
			t.Fatalf("session %d: %v", i, err)
		}
		r.flush()
	}
}

func TestUncommittedDataMayUseTheQuarterForBytesInTransit(t *testing.T) {
	r := newRig(t, "limits: {max_memory: 3MiB}")
	sender := r.attach(door.Hello{})
	for i := range 5 {
		if sender.do(publishing("$queue/q", strings.Repeat("x", 900<<10), qos.AtLeastOnce)); r.memoryIsFull() != (i == 4) {
			t.Errorf("with %d bytes, full is %t", r.memoryBytes(), r.memoryIsFull())
		}
	}
}

func TestABatchWithAWideFanOutIsTakenInPieces(t *testing.T) {
	r := newRig(t, "")
	for i := range 100 {
		r.subscriber(lasting(fmt.Sprint(i)), "a", 1).do(leaving)
	}
	var batch []door.Request
	for range 1000 {
		batch = append(batch, publishing("a", "x", qos.AtLeastOnce))
	}
	publisher := r.attach(passing("p"))
	rest, _ := publisher.Submit(batch)
	if taken := len(batch) - len(rest); taken != maxCopiesPerLock/100+1 {
		t.Errorf("it took %d at once", taken)
	}
	if publisher.do(rest...); len(publisher.committed()) != len(batch) {
		t.Error("not all were answered")
	}
}

func TestMessagesLostWithAConnectionThatTheGatewayEndsAreLogged(t *testing.T) {
	r := newRig(t, "")
	r.subscriber(passing("s"), "a", 1).do(publishing("a", "x", qos.AtLeastOnce))
	if r.attach(passing("s")); !strings.Contains(r.log.String(), `"client_id":"s","messages":1`) {
		t.Errorf("the log has %s", &r.log)
	}
}

func BenchmarkRedeliverAWholeBacklog(b *testing.B) {
	const messages = 50_000
	r := newRig(b, "")
	consumer := r.attach(door.Hello{})
	consumer.do(door.Request{Op: door.OpConsume, Consumer: 1, Consume: &door.Consume{Subscription: door.Subscription{Filter: "a", QoS: 1}, Window: messages}})
	for range messages {
		consumer.do(publishing("a", "x", qos.Direct))
	}
	for b.Loop() {
		for _, event := range consumer.ready() {
			consumer.do(door.Request{Op: door.OpNack, Consumer: 1, Tag: door.Tag(event.Message.ID.Serial)})
		}
		r.wait(time.Minute)
	}
}

func TestDelayedDirectMessagesFillASubscription(t *testing.T) {
	r := newRig(t, "topics: [{topic: a, max_messages: 10}]")
	r.subscriber(passing("s"), "a", 0)
	r.send(100, func(int) door.Request {
		request := publishing("a", "", qos.Direct)
		request.Message.Properties = &message.Properties{DelayMs: 1000}
		return request
	})
	if row := r.rowOf("session.s.a"); row.Buffered != 10 || row.Rejected != 90 {
		t.Errorf("%+v", row)
	}
}

func TestABatchThatManySelectorsLookAtIsTakenInPieces(t *testing.T) {
	for _, name := range []string{"$queue/q", "a"} {
		r := newRig(t, "")
		for range 200 {
			r.worker(name, 1, selecting("x = 1"))
		}
		var batch []door.Request
		for range 1000 {
			batch = append(batch, publishing(name, "x", qos.Direct))
		}
		if rest, _ := r.attach(door.Hello{}).Submit(batch); len(rest) < 900 {
			t.Errorf("%s: one hold of the lock takes %d", name, len(batch)-len(rest))
		}
	}
}

func TestTheMessagesOfAFormat1SessionFindTheirFilters(t *testing.T) {
	r := newRig(t, "")
	r.subscriber(lasting("s"), "a", 1).do(subscribeTo("b", 1), leaving)
	session, _ := r.sessions.Get("s")
	for _, s := range session.subscriptions {
		s.slot = 0
		r.write().Subscribe(s.entry())
	}
	r.fill("a", "1", "2")
	r.fill("b", "3")
	for range 2 {
		if r.restart(); r.rowOf("session.s.a").Buffered != 2 || r.rowOf("session.s.b").Buffered != 1 {
			t.Fatalf("%+v and %+v", r.rowOf("session.s.a"), r.rowOf("session.s.b"))
		}
	}
}
