package routing

import (
	"slices"
	"strings"
	"testing"

	"pontoon/internal/budget"
	"pontoon/internal/door"
	"pontoon/qos"
)

type wakeCounter struct{ wakes int }

func (w *wakeCounter) Wake() { w.wakes++ }
func (*wakeCounter) Ending() {}

// newWaitingPeer returns a worker whose two messages are in the store, and the account that has the
// memory which they need.
func newWaitingPeer(t *testing.T) (p *actor, watcher *wakeCounter, hog *budget.Account) {
	r := newRig(t, "limits: {max_memory: 1MiB}")
	r.fill("$queue/q", strings.Repeat("1", 10_000), strings.Repeat("2", 10_000))
	r.restart()
	hog, watcher = r.withBudget().Open(nil), new(wakeCounter)
	hog.Reserve(16<<20, nil)
	hog.Pin(make([]byte, 1<<20))
	p = r.attach(r.withAccount(door.Hello{}))
	p.Attachment.(*connection).watcher = watcher
	p.do(door.Request{Op: door.OpConsume, Consumer: 1, Consume: &door.Consume{Subscription: door.Subscription{Filter: "$queue/q", QoS: 1}, Window: 2}})
	if events := p.committed(); len(events) != 0 {
		t.Fatalf("it got %d events with no room", len(events))
	}
	watcher.wakes = 0
	return p, watcher, hog
}

func receipts(events []door.Event) (list []string) {
	for _, event := range events {
		list = append(list, event.Receipt)
	}
	return list
}

func TestRepliesPassDeliveriesThatWaitForMemory(t *testing.T) {
	p, watcher, hog := newWaitingPeer(t)
	for i, receipt := range []string{"a", "b"} {
		request := publishing("other", "x", qos.AtLeastOnce)
		request.Receipt = receipt
		p.do(request)
		if got := receipts(p.committed()); !slices.Equal(got, []string{receipt}) || watcher.wakes != i+1 {
			t.Fatalf("it got %q after %d wakes", got, watcher.wakes)
		}
	}
	if hog.Unpin(); watcher.wakes != 3 {
		t.Error("it was not woken when there was room")
	}
	if got := bodies(p.ready()); len(got) != 2 || got[0][0] != '1' || got[1][0] != '2' {
		t.Errorf("it got %.5q", got)
	}
}

func TestAConnectionThatWaitsForMemoryCanEnd(t *testing.T) {
	p, watcher, hog := newWaitingPeer(t)
	p.do(leaving)
	if events := p.committed(); watcher.wakes == 0 || len(events) != 1 || events[0].Kind != door.KindEnd {
		t.Errorf("it got %+v after %d wakes", events, watcher.wakes)
	}
	hog.Unpin()
	if hog.Close(); p.rig.options.Budget.InTransitBytes() != 0 {
		t.Error("it has kept its place in the queue")
	}
}

func TestTheEndOfASubscriptionDoesNotPassItsDeliveries(t *testing.T) {
	p, _, hog := newWaitingPeer(t)
	p.do(door.Request{Op: door.OpConsume, Consumer: 2, Consume: &door.Consume{Subscription: door.Subscription{Filter: "a"}, Window: 1}},
		publishing("a", "direct", qos.Direct), door.Request{Op: door.OpCancel, Consumer: 2, Reply: true, Receipt: "end"})
	if events := p.committed(); len(events) != 0 {
		t.Fatalf("it got %+v", events)
	}
	hog.Unpin()
	if got := receipts(p.ready()); !slices.Equal(got, []string{"", "", "", "end"}) {
		t.Errorf("it got %q", got)
	}
}

func TestOnlyAnAcknowledgementThatSettlesShowsThatAClientReads(t *testing.T) {
	p, _, hog := newWaitingPeer(t)
	hog.Unpin()
	hog.Close()
	deliveries, account := p.ready(), p.Attachment.(*connection).account
	account.Writing.Begin()
	p.rig.outlastGrace()
	if p.do(door.Request{Op: door.OpAck, Consumer: 1, Tag: 1 << 40}); !account.IsNotReading() {
		t.Error("an acknowledgement of nothing counted")
	}
	if p.do(answering(door.OpAck, deliveries[0])); account.IsNotReading() {
		t.Error("an acknowledgement did not count")
	}
}
