package routing

import (
	"fmt"
	"testing"

	"pontoon/internal/door"
	"pontoon/qos"
)

const overfullMessages = 3000

// newOverfullRig has a queue that takes about twice the limit on memory.
func newOverfullRig(t *testing.T) *rig {
	r := newRig(t, "")
	r.subscriber(lasting("known"), "$queue/q", 1).do(leaving)
	r.fill("$queue/q", numerals(overfullMessages)...)
	r.flush()
	r.config.Limits.MaxMemory = 128 << 10
	if r.restart(); r.lacksLastRoom(false) == nil {
		t.Fatal("memory is not far over its limit")
	}
	r.withBudget()
	return r
}

func TestAGatewayFarOverItsLimitIsDrainedAndAcceptsAgain(t *testing.T) {
	will := publishing("gone", "x", qos.Direct)
	for name, drain := range map[string]func(r *rig) []door.Event{
		"a worker":                    func(r *rig) []door.Event { return r.worker("$queue/q", 100).work() },
		"a known session with a will": func(r *rig) []door.Event { return r.attach(r.withAccount(withWill("known", will))).drain() },
		"a new session": func(r *rig) []door.Event {
			p := r.attach(r.withAccount(passing("new")))
			p.do(subscribeTo("$queue/q", 1))
			return p.drain()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newOverfullRig(t)
			for range 3 { // idle, and over a quarter of the limit
				r.attach(r.withAccount(door.Hello{}))
			}
			if got := len(drain(r)); got != overfullMessages {
				t.Fatalf("it got %d messages", got)
			}
			r.fill("$queue/q", "more")
		})
	}
}

func TestEveryConsumerOfAFullGatewayGetsItsWholeWindow(t *testing.T) {
	r := newOverfullRig(t)
	for i := range 3 {
		if got := len(bodies(r.worker("$queue/q", 1000).committed())); got != 1000 {
			t.Errorf("consumer %d got %d", i, got)
		}
	}
}

func TestTheAllowanceForDrainingIsBoundedAndOutlastsAGreedyClient(t *testing.T) {
	r := newOverfullRig(t)
	before, greedy := r.memoryBytes(), r.attach(door.Hello{})
	for id := door.ConsumerID(1); r.admitSubscription(int(id)) == nil && id < 1000; id++ {
		greedy.do(door.Request{Op: door.OpConsume, Consumer: id, Consume: &door.Consume{Subscription: door.Subscription{Filter: "$queue/q", QoS: 1}}})
	}
	modest := r.worker("$queue/q", 1)
	if len(bodies(modest.committed())) != 1 {
		t.Error("a modest consumer was refused")
	}
	var err error
	for i := 0; err == nil && i < 10_000; i++ {
		_, err = r.tryAttach(passing(fmt.Sprint(i)))
	}
	if r.flush(); door.CauseOf(err) != door.Full || r.usage.indexBytes-before > minAllowanceBytes+modestBytes {
		t.Errorf("%d bytes were let in, and then came %v", r.usage.indexBytes-before, err)
	}
	greedy.do(leaving)
	r.attach(passing("next"))
}
