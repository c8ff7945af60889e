package routing

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/journal/journaltest"
)

const threeMembers = "store: {nats: {urls: ['nats://127.0.0.1:4222']}, cache: 4KiB}\ncluster: {members: 3}\n"

// clusterRig is three rigs, with ways between them that carry only when the test says so.
type clusterRig struct {
	testing.TB
	members []*rig
	ways    []*way
}

// way is a carrier with a network in it.
type way struct {
	from, to         *rig
	outbox, receiver *actor // nil while it is cut
	inTransit        []door.Request
	unanswered       []door.Tag
	closing          []*actor // whose last events wait for a commit
}

var errCut = errors.New("the way is cut")

func newClusterRig(t testing.TB, yaml string, storeBytes int64) *clusterRig {
	t.Helper()
	c, config := &clusterRig{TB: t}, loadConfig(t, threeMembers+yaml)
	for member := range config.Cluster.Members {
		r := &rig{TB: t, config: config, stream: journaltest.New(2000), now: time.UnixMilli(1e12), storeBytes: storeBytes, member: member}
		r.restart()
		for _, other := range c.members {
			c.ways = append(c.ways, &way{from: r, to: other}, &way{from: other, to: r})
		}
		c.members = append(c.members, r)
	}
	return c
}

// send moves what the outbox has into the network.
func (w *way) send() (moved bool) {
	w.closing = slices.DeleteFunc(w.closing, func(end *actor) bool {
		return slices.ContainsFunc(end.ready(), func(event door.Event) bool { return event.Kind == door.KindEnd })
	})
	if w.outbox == nil {
		var takeErr, bringErr error
		w.outbox, takeErr = w.from.tryAttach(door.Hello{Peer: &door.Peer{Member: w.to.member, Takes: true}})
		w.receiver, bringErr = w.to.tryAttach(door.Hello{Peer: &door.Peer{Member: w.from.member}})
		if err := errors.Join(takeErr, bringErr); err != nil {
			w.from.Fatal(err)
		}
		moved = true
	}
	for _, event := range w.outbox.ready() {
		if moved = true; event.Kind == door.KindDelivery {
			w.inTransit = append(w.inTransit, door.Request{Op: door.OpPublish, Reply: event.Tag != 0, Tag: event.Tag, Message: event.Message})
		}
	}
	return moved
}

// arrive hands the receiver so many of those.
func (w *way) arrive(count int) {
	for _, request := range w.inTransit[:count] {
		if w.receiver.do(request); request.Reply {
			w.unanswered = append(w.unanswered, request.Tag)
		}
	}
	w.inTransit = w.inTransit[count:]
}

// answer brings back what the receiver has committed.
func (w *way) answer() (moved bool) {
	if w.receiver == nil {
		return false
	}
	for _, event := range w.receiver.ready() {
		if moved = true; event.Kind == door.KindEnd {
			w.cut()
		} else if event.Op == door.OpPublish {
			w.outbox.do(door.Request{Op: door.OpAck, Tag: w.unanswered[0]})
			w.unanswered = w.unanswered[1:]
		}
	}
	return moved
}

func (w *way) cut() {
	for _, end := range []*actor{w.outbox, w.receiver} {
		if end != nil {
			end.do(door.Request{Op: door.OpDetach, Parting: &door.Parting{Cause: errCut}})
			w.closing = append(w.closing, end)
		}
	}
	*w = way{from: w.from, to: w.to, closing: w.closing}
}

func (c *clusterRig) crash(r *rig) {
	for _, w := range c.ways {
		if w.from == r || w.to == r {
			w.cut()
		}
	}
	r.restart()
}

// settle carries and commits until all is quiet, except to and from some members.
func (c *clusterRig) settle(away ...*rig) {
	c.Helper()
	for rounds, moved := 0, true; moved; rounds++ {
		if moved = false; rounds > 10_000 {
			c.Fatal("the members never stop talking")
		}
		for _, w := range c.ways {
			if w.from.flush(); len(away) > 0 && (w.from == away[0] || w.to == away[0]) {
				continue
			}
			moved = w.send() || len(w.inTransit) > 0 || moved
			w.arrive(len(w.inTransit))
			w.to.flush()
			moved = w.answer() || moved
		}
	}
}

func (c *clusterRig) wait(d time.Duration) {
	for _, r := range c.members {
		r.wait(d)
	}
}

// nameOn returns a client id or queue that hashes to a member.
func (c *clusterRig) nameOn(member int, prefix string) string {
	for i := 0; ; i++ {
		if name := fmt.Sprint(prefix, i); c.members[0].places.OfKey(name) == member {
			return name
		}
	}
}

// subscriber returns a lasting session with one confirmed subscription.
func (c *clusterRig) subscriber(member int, wanted door.Subscription) *actor {
	c.Helper()
	p := c.members[member].attach(lasting(c.nameOn(member, "subscriber")))
	p.do(door.Request{Op: door.OpSubscribe, Reply: true, Subscriptions: []door.Subscription{wanted}})
	c.settle()
	if events := p.ready(); len(events) == 0 || events[0].Outcome.Parts[0].Err != nil {
		c.Fatalf("subscribing gave %+v", events)
	}
	return p
}

func (c *clusterRig) publisher(member int) *actor {
	c.Helper()
	return c.members[member].attach(passing(c.nameOn(member, "publisher")))
}
