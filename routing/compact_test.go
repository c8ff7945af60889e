package routing

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pontoon/internal/door"
	"pontoon/qos"
)

func newSmallRig(t *testing.T) *rig {
	r := newRig(t, "store: {cache: 16KiB}")
	r.storeBytes = 1 << 20
	r.restart()
	return r
}

func TestOneOldMessageDoesNotPinTheJournal(t *testing.T) {
	r := newSmallRig(t)
	r.subscriber(lasting("away"), "old", 1).do(leaving)
	busy, publisher := r.subscriber(lasting("busy"), "busy", 1), r.attach(passing("p"))
	publisher.do(retaining("old", "the old one", qos.AtLeastOnce))
	for range 5000 {
		publisher.do(publishing("busy", strings.Repeat("x", 1000), qos.AtLeastOnce))
		if publisher.committed(); len(busy.drain()) != 1 || r.stream.Bytes() > 300<<10 {
			t.Fatalf("traffic stopped, or the journal has grown to %d bytes", r.stream.Bytes())
		}
	}
	r.restart()
	away := r.attach(lasting("away"))
	away.do(subscribeTo("old", 1))
	wantBodies(t, away.drain(), "the old one", "the old one")
}

// fill publishes numbered messages until the store refuses, and returns them.
func fill(t *testing.T, publisher *peer, topic string, size, most int) (accepted []string) {
	t.Helper()
	for len(accepted) < most {
		body := fmt.Sprint(len(accepted), strings.Repeat("x", size))
		if err := publisher.refusal(publishing(topic, body, qos.AtLeastOnce)); door.CauseOf(err) == door.Full {
			break
		}
		accepted = append(accepted, body)
	}
	return accepted
}

func TestAFullStoreRefusesCanBeDrainedAndAcceptsAgain(t *testing.T) {
	for _, size := range []int{1, 1000, 100_000} {
		r := newSmallRig(t)
		r.subscriber(lasting("s"), "a", 1).do(leaving)
		for round := range 2 {
			accepted := fill(t, r.attach(passing("p")), "a", size, 1e6)
			if used := r.stream.Bytes(); used > 1<<20 || used < 1<<18 {
				t.Fatalf("size %d, round %d: full at %d bytes", size, round, used)
			}
			r.restart()
			subscriber := r.attach(lasting("s"))
			wantBodies(t, subscriber.drain(), accepted...)
			subscriber.do(leaving)
			r.wait(time.Second)
		}
	}
}

func TestDeadBytesBehindALargeBacklogAreReclaimed(t *testing.T) {
	r := newSmallRig(t)
	r.subscriber(lasting("away"), "kept", 1).do(leaving)
	busy, publisher := r.subscriber(lasting("busy"), "busy", 1), r.attach(passing("p"))
	kept := fill(t, publisher, "kept", 5000, 100)
	for i := range 2000 {
		if err := publisher.refusal(publishing("busy", strings.Repeat("x", 1000), qos.AtLeastOnce)); err != nil {
			t.Fatalf("message %d: %v", i, err)
		}
		busy.drain()
	}
	r.restart()
	wantBodies(t, r.attach(lasting("away")).drain(), kept...)
}

func TestABacklogLargerThanTheCacheLeavesMemory(t *testing.T) {
	r := newSmallRig(t)
	r.subscriber(lasting("s"), "a", 1).do(leaving)
	accepted := fill(t, r.attach(passing("p")), "a", 1000, 300)
	resident := 0
	for _, it := range r.sessions["s"].waiting.Items() {
		if it.record.Message != nil {
			resident++
		}
	}
	if resident > 16 {
		t.Errorf("%d messages of 1 KB are in a cache of 16 KiB", resident)
	}
	wantBodies(t, r.attach(lasting("s")).drain(), accepted...)
}

func TestAQoS2PacketIDIsStillHeldAfterCompaction(t *testing.T) {
	r := newSmallRig(t)
	r.subscriber(lasting("s"), "a", 2).do(leaving)
	once := func() door.Request {
		request := publishing("a", "once", qos.ExactlyOnce)
		request.Op, request.PacketID = door.OpPublishOnce, 7
		return request
	}
	publisher := r.attach(lasting("p"))
	for publisher.do(once()); r.compaction.replayFrom == 0; publisher.committed() {
		publisher.do(retaining("filler", strings.Repeat("x", 10_000), qos.AtLeastOnce))
	}
	r.restart()
	if err := r.attach(lasting("p")).refusal(once()); err != nil {
		t.Fatal(err)
	}
	wantBodies(t, r.attach(lasting("s")).committed(), "once")
}
