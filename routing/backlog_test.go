package routing

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pontoon/internal/door"
	"pontoon/qos"
)

// refusal publishes, and returns the refusal if there is one.
func (p *actor) refusal(request door.Request) error {
	p.do(request)
	return p.committed()[0].Outcome.Err
}

func TestARefusedPublishLeavesNoTrace(t *testing.T) {
	r := newRig(t, "topics: [{topic: a/full, max_messages: 1, usedlq: false}]")
	roomy, full, publisher := r.subscriber(lasting("roomy"), "a/#", 1), r.subscriber(lasting("full"), "a/full", 1), r.attach(passing("p"))
	if err := publisher.refusal(retaining("a/full", "first", qos.AtLeastOnce)); err != nil {
		t.Fatal(err)
	}
	err := publisher.refusal(retaining("a/full", "refused", qos.AtLeastOnce))
	if door.CauseOf(err) != door.Full || !strings.Contains(err.Error(), `"full"`) || !strings.Contains(r.log.String(), `session \"full\" is full`) {
		t.Fatalf("the refusal is %v, and the log has %s", err, &r.log)
	}
	late := r.attach(passing("late"))
	late.do(subscribeTo("a/full", 1))
	wantBodies(t, late.drain(), "first")
	wantBodies(t, full.drain(), "first")
	if err := publisher.refusal(publishing("a/full", "third", qos.AtLeastOnce)); err != nil {
		t.Fatal(err)
	}
	wantBodies(t, roomy.drain(), "first", "third")
}

func TestAfterARefusalALaneTakesOnlyAcknowledgements(t *testing.T) {
	r := newRig(t, "topics: [{topic: a, max_messages: 1, usedlq: false}]")
	hello := lasting("self")
	hello.StopOnRefusal = true
	self, other := r.subscriber(hello, "a", 1), r.subscriber(passing("other"), "b", 1)
	self.do(publishing("a", "first", qos.AtLeastOnce))
	self.committed()
	self.do(publishing("c", "before", qos.AtLeastOnce), publishing("a", "refused", qos.AtLeastOnce),
		publishing("b", "behind", qos.AtLeastOnce), door.Request{Op: door.OpAck, Tag: 1})
	events := self.committed()
	if len(events) != 2 || events[0].Outcome.Err != nil || door.CauseOf(events[1].Outcome.Err) != door.Full {
		t.Fatalf("got %+v", events)
	}
	wantBodies(t, other.committed())
	wantBodies(t, r.attach(hello).committed())
}

func TestALiveValueNeverPrecedesTheRetainedOne(t *testing.T) {
	for _, levels := range [][2]qos.Level{{qos.Direct, qos.Direct}, {qos.AtLeastOnce, qos.Direct}, {qos.Direct, qos.AtLeastOnce}} {
		r := newRig(t, "topics: [{topic: '#', max_messages: 5}]")
		publisher, subscriber := r.attach(passing("p")), r.attach(lasting("s"))
		for i := range 3000 {
			publisher.do(retaining(fmt.Sprintf("t/%04d", i), "old", levels[0]))
		}
		subscriber.do(subscribeTo("t/#", 1))
		publisher.do(publishing("t/2999", "new", levels[1]))
		if got := bodies(subscriber.drain()); len(got) != 3001 || got[3000] != "new" {
			t.Errorf("levels %v: %d messages, the last %q", levels, len(got), got[len(got)-1])
		}
	}
}

func TestADirectSubscriberThatDoesNotReadMissesMessagesAndIsTold(t *testing.T) {
	r := newRig(t, "topics: [{topic: a, max_messages: 3}]")
	slow, publisher := r.subscriber(passing("slow"), "a", 0), r.attach(passing("p"))
	for range 5 { // a burst that is only on its way fills nothing
		publisher.do(publishing("a", "burst", qos.Direct))
	}
	r.wait(time.Second)
	if err := publisher.refusal(publishing("a", "missed", qos.AtLeastOnce)); err != nil {
		t.Fatal(err)
	}
	wantBodies(t, slow.ready(), "burst", "burst", "burst", "burst", "burst")
	publisher.do(publishing("a", "next", qos.Direct), publishing("a", "after", qos.Direct))
	if events := slow.ready(); len(events) != 2 || !events[0].Gap || events[1].Gap {
		t.Errorf("got %+v", events)
	}
}

func TestExpiredMessagesMakeRoomAndAreNeverDelivered(t *testing.T) {
	r := newRig(t, "topics: [{topic: a, max_messages: 2}]")
	r.subscriber(lasting("s"), "a", 1).do(leaving)
	publisher := r.attach(passing("p"))
	brief := retaining("a", "brief", qos.AtLeastOnce)
	brief.Message.ExpiresMs = r.now.Add(5 * time.Second).UnixMilli()
	publisher.do(publishing("a", "lasting", qos.AtLeastOnce), brief)
	publisher.committed()
	r.restart()
	r.wait(5 * time.Second)
	if err := r.attach(passing("p")).refusal(publishing("a", "later", qos.AtLeastOnce)); err != nil || r.retained.Len() > 0 {
		t.Fatalf("%v, with %d retained", err, r.retained.Len())
	}
	wantBodies(t, r.attach(lasting("s")).drain(), "lasting", "later")
}

func TestAQoS2ExchangeThatHasBegunOutlastsItsExpiry(t *testing.T) {
	r := newRig(t, "")
	subscriber, publisher := r.subscriber(lasting("s"), "a", 2), r.attach(passing("p"))
	for body, level := range map[string]qos.Level{"begun": qos.ExactlyOnce, "dropped": qos.AtLeastOnce} {
		request := publishing("a", body, level)
		request.Message.ExpiresMs = r.now.UnixMilli() + 1
		publisher.do(request)
	}
	subscriber.committed()
	subscriber.do(leaving)
	r.wait(time.Minute)
	wantBodies(t, r.attach(lasting("s")).committed(), "begun")
}

func TestANackDelaysTheMessageForATimeThatDoubles(t *testing.T) {
	r := newRig(t, "topics: [{topic: a, redelivery_limit: unlimited}]")
	consumer := r.attach(door.Hello{})
	consumer.do(door.Request{Op: door.OpConsume, Consumer: 1, Consume: &door.Consume{Subscription: door.Subscription{Filter: "a", QoS: 1}, Window: 1}})
	consumer.do(publishing("a", "x", qos.Direct))
	tag := door.Tag(consumer.committed()[0].Message.ID.Serial)
	for i, seconds := range []int{1, 2, 4, 8, 16, 32, 60, 60} {
		consumer.do(door.Request{Op: door.OpNack, Consumer: 1, Tag: tag})
		r.wait(time.Duration(seconds)*time.Second - time.Millisecond)
		wantBodies(t, consumer.committed())
		r.wait(time.Millisecond)
		if events := consumer.committed(); len(events) != 1 || int(events[0].Attempt) != i+2 {
			t.Fatalf("after %d s: %+v", seconds, events)
		}
	}
}

func TestPacketIDsWrapAroundOneThatIsStillInUse(t *testing.T) {
	r := newRig(t, "")
	subscriber := r.subscriber(passing("s"), "a", 1)
	for i := range 70_000 {
		request := publishing("a", "x", qos.AtLeastOnce)
		request.Reply = false
		subscriber.do(request)
		if id := subscriber.ready()[0].PacketID; id == 0 || (id == 1) != (i == 0) {
			t.Fatalf("message %d has the id %d", i, id)
		} else if i > 0 {
			subscriber.do(door.Request{Op: door.OpAck, Tag: door.Tag(id)})
		}
	}
}

func TestAtTheMemoryLimitOnlyTheLargestBacklogsAreFull(t *testing.T) {
	r := newRig(t, "limits: {max_memory: 1MiB}\ntopics: [{topic: '#', pmsgdlv: all, usedlq: false}]")
	r.subscriber(passing("large"), "large", 1)
	r.subscriber(passing("small"), "small", 1)
	publisher, body := r.attach(passing("p")), strings.Repeat("x", 10<<10)
	accepted := 0
	for ; publisher.refusal(publishing("large", body, qos.AtLeastOnce)) == nil; accepted++ {
		if accepted > 103 {
			t.Fatal("the limit does not hold")
		}
	}
	for range 3 {
		if err := publisher.refusal(publishing("small", body, qos.AtLeastOnce)); err != nil || accepted < 90 {
			t.Fatalf("after %d: %v", accepted, err)
		}
	}
}
