package routing

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/journal"
	"pontoon/qos"
	"pontoon/routing/internal/records"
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

func TestManySmallCommitsCallForACheckpointOnlyOnNATSServers(t *testing.T) {
	for _, lease := range []func() error{nil, func() error { return nil }} {
		r := newRig(t, "")
		r.options.Lease = lease
		publisher := r.attach(passing("p"))
		for range maxIdleBytes / remoteCommitBytes {
			publisher.do(retaining("t", "x", qos.AtLeastOnce))
			publisher.committed()
		}
		r.wait(time.Second)
		if r.flush(); (r.compaction.replayFrom > 0) != (lease != nil) {
			t.Errorf("replay starts at %d, and a lease is %v", r.compaction.replayFrom, lease != nil)
		}
	}
}

// fill publishes numbered messages until the store refuses, and returns them.
func fill(t *testing.T, publisher *actor, topic string, size, most int) (accepted []string) {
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

// pour publishes in batches, each with its own commit.
func (p *actor) pour(count int, request func(i int) door.Request) {
	for i := range count {
		if p.do(request(i)); i%50 == 0 || i == count-1 {
			p.committed()
		}
	}
}

func TestADrainingBacklogIsDroppedBehindOneCheckpoint(t *testing.T) {
	r := newSmallRig(t)
	r.subscriber(lasting("s"), "a", 1).do(leaving)
	r.attach(passing("p")).pour(600, func(int) door.Request { return publishing("a", strings.Repeat("x", 1000), qos.AtLeastOnce) })
	c := r.attach(lasting("s"))
	starts, checkpoints := map[journal.Position]bool{}, map[journal.Position]bool{}
	for events := c.committed(); len(events) > 0; events = c.committed() {
		for _, event := range events {
			c.do(door.Request{Op: door.OpAck, Tag: door.Tag(event.PacketID)})
		}
		starts[r.compaction.start], checkpoints[r.compaction.replayFrom] = true, true
		r.wait(time.Second)
	}
	if len(starts) < 3 || len(checkpoints) != 2 { // the first is the empty journal's
		t.Errorf("the journal had %d starts and %d checkpoints", len(starts), len(checkpoints))
	}
}

func TestASlowReadHoldsUpTheTrimAndNoCommit(t *testing.T) {
	r := newSmallRig(t)
	busy := r.subscriber(lasting("busy"), "busy", 1)
	r.subscriber(lasting("away"), "a", 1).do(leaving)
	r.fill("a", "old")
	session, _ := r.sessions.Get("away")
	record := session.waiting.Seek(0).record
	record.Message = nil
	read := r.beginReading([]*records.Record{record})
	for range 300 {
		r.lock()
		r.must(r.publish(&origin{}, publishing("busy", strings.Repeat("x", 1000), qos.AtLeastOnce).Message))
		r.unlock()
		r.must(r.step())
		events := busy.ready()
		if len(events) != 1 {
			t.Fatalf("got %d events", len(events))
		}
		busy.do(door.Request{Op: door.OpAck, Tag: door.Tag(events[0].PacketID)})
	}
	if r.compaction.phase != phaseMoving || r.compaction.start > *read.lowest {
		t.Fatalf("compaction is in phase %d, at %d", r.compaction.phase, r.compaction.start)
	}
	if messages, err := r.finishReading(read); err != nil || string(messages[0].Body) != "old" {
		t.Fatal(err)
	}
	if r.flush(); r.compaction.start <= *read.lowest {
		t.Error("compaction has not gone on")
	}
}

func TestDeadBytesBehindLiveStateAreReclaimed(t *testing.T) {
	for name, c := range map[string]struct {
		count, size int
		retain      bool
	}{
		"large messages": {110, 5000, false}, "small messages": {3200, 100, false},
		"many retained topics": {5000, 6, true}, "one huge retained message": {1, 300_000, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newSmallRig(t)
			if !c.retain {
				r.subscriber(lasting("away"), "kept/#", 1).do(leaving)
			}
			busy, publisher := r.subscriber(lasting("busy"), "busy", 1), r.attach(passing("p"))
			publisher.pour(c.count, func(i int) door.Request {
				request := publishing(fmt.Sprintf("kept/device/%05d/status", i), strings.Repeat("x", c.size), qos.AtLeastOnce)
				request.Message.Retain = c.retain
				return request
			})
			for i := range 1500 {
				if err := publisher.refusal(publishing("busy", strings.Repeat("x", 1000), qos.AtLeastOnce)); err != nil {
					t.Fatalf("message %d: %v", i, err)
				}
				busy.drain()
			}
			r.restart()
			away := r.attach(lasting("away"))
			away.do(subscribeTo("kept/#", 1))
			if got := len(away.drain()); got != c.count {
				t.Errorf("%d of %d messages are left", got, c.count)
			}
		})
	}
}

// flush fails a test whose compaction does not end.
func TestCompactionOfAFullStoreEndsAndKeepsItsSize(t *testing.T) {
	for _, filledBytes := range []int64{1 << 20, 2 << 20} { // the second then has its limit lowered
		r := newSmallRig(t)
		r.storeBytes = filledBytes
		r.restart()
		r.subscriber(lasting("s"), "a", 1).do(leaving)
		r.attach(passing("p")).pour(10_000, func(int) door.Request { return publishing("a", strings.Repeat("x", 200), qos.AtLeastOnce) })
		r.storeBytes = 1 << 20
		r.restart()
		for range 3000 {
			r.wait(time.Second)
			hello := lasting("s")
			hello.Session.Window = 0
			r.attach(hello).do(leaving)
			if size := int64(r.stream.Bytes()); size > filledBytes {
				t.Fatalf("reconnects have taken the store to %d bytes", size)
			}
		}
		if own := r.compaction.ownBytes; own == 0 || own > 40*(int64(r.written())-own) {
			t.Errorf("compaction wrote %d of %d bytes", own, r.written())
		}
	}
}

func TestABacklogLargerThanTheCacheLeavesMemory(t *testing.T) {
	r := newSmallRig(t)
	r.subscriber(lasting("s"), "a", 1).do(leaving)
	accepted := fill(t, r.attach(passing("p")), "a", 1000, 300)
	resident := 0
	session, _ := r.sessions.Get("s")
	for it := range session.waiting.From(0) {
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

func TestAMessageIsNotPurgedBeforeItsAcknowledgementIsStored(t *testing.T) {
	r := newSmallRig(t)
	subscriber, publisher := r.subscriber(lasting("s"), "a", 1), r.attach(passing("p"))
	publisher.do(publishing("a", "x", qos.AtLeastOnce))
	subscriber.committed()
	for r.compaction.phase != phaseMoving {
		publisher.do(retaining("filler", strings.Repeat("x", 10_000), qos.AtLeastOnce))
		if err := r.step(); err != nil {
			t.Fatal(err)
		}
	}
	subscriber.do(door.Request{Op: door.OpAck, Tag: 1})
	if err := r.compact(); err != nil || r.compaction.start == 0 {
		t.Fatalf("nothing was purged: %v", err)
	}
	r.restart()
	wantBodies(t, r.attach(lasting("s")).committed())
}

func TestAMessageThatOnlyDeadBytesKeepOutGetsInOnItsNextTry(t *testing.T) {
	r := newSmallRig(t)
	r.subscriber(lasting("away"), "kept", 1).do(leaving)
	publisher := r.attach(passing("p"))
	fill(t, publisher, "kept", 100_000, 3)
	publisher.pour(20, func(int) door.Request { return retaining("filler", strings.Repeat("x", 10_000), qos.AtLeastOnce) })
	for _, want := range []door.Cause{door.Full, 0} {
		if err := publisher.refusal(publishing("kept", strings.Repeat("x", 350_000), qos.AtLeastOnce)); door.CauseOf(err) != want {
			t.Fatalf("got %v, want cause %d", err, want)
		}
		r.wait(time.Second)
		r.flush()
	}
}

func TestVerifyFindsAMessageThatIsGone(t *testing.T) {
	r := newSmallRig(t)
	r.attach(passing("p")).do(retaining("a", "x", qos.AtLeastOnce))
	r.flush()
	log := r.options.Journal
	if err := Verify(log); err != nil {
		t.Fatal(err)
	}
	value, _ := r.retained.Get("a")
	from := r.write().At
	r.write().Retain(value.entry())
	r.flush()
	if err := log.Checkpoint(from, from); err != nil {
		t.Fatal(err)
	}
	if err := Verify(log); !errors.Is(err, journal.ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestLargeCommitsDoNotOutrunCompaction(t *testing.T) {
	r := newRig(t, "")
	r.storeBytes = 2 << 20
	r.restart()
	body := strings.Repeat("x", 2000)
	r.fill("$queue/old", slices.Repeat([]string{body}, 150)...)
	w, p := r.worker("$queue/q", 1000), r.attach(passing("p"))
	for commit := range 200 {
		for range 60 {
			p.do(publishing("$queue/q", body, qos.AtLeastOnce))
		}
		if err := r.step(); err != nil {
			t.Fatal(err)
		}
		for _, event := range w.ready() {
			w.do(answering(door.OpAck, event))
		}
		if strings.Contains(answers(p.ready()), "refused") {
			t.Fatalf("commit %d finds the store full, with %d live bytes", commit, r.records.LiveBytes)
		}
	}
}
