package lease

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"testing"
	"time"

	"pontoon/internal/natstest"
)

func TestNodes(t *testing.T) {
	t.Parallel()
	servers := natstest.Start(t, 1)
	var running sync.WaitGroup // They mostly wait, so they need no processor each.
	defer running.Wait()
	for name, c := range map[string]struct {
		members int
		run     func(*testing.T, *rig)
	}{
		"a node that joins gets its share and no more moves": {6, func(_ *testing.T, r *rig) {
			a := r.join("a", patient)
			r.settle(a)
			b := r.join("b", patient)
			r.settle(a, b)
			c := r.join("c", patient)
			r.settle(a, b, c)
			r.wantHolds(6 + 3 + 2)
			a.Leave()
			r.settle(b, c)
			r.wantHolds(6 + 3 + 2 + 2)
		}},
		"nodes of one name that start together share the members": {7, func(_ *testing.T, r *rig) {
			nodes := make([]*testNode, 3)
			var joining sync.WaitGroup
			for i := range nodes {
				joining.Go(func() { nodes[i] = r.join("host", patient) })
			}
			joining.Wait()
			r.settle(nodes...)
		}},
		"a standby waits until the holder dies": {1, func(t *testing.T, r *rig) {
			a, b := r.join("a", short), r.join("b", patient)
			r.renewals(a, 2*renewalsPerLease)
			if holder, _ := b.View().Holder(0); holder.Name != "a" || holder.Self {
				t.Errorf("the holder is %+v", holder)
			}
			a.conn.Close()
			r.settle(b)
			r.wantHolds(2)
		}},
		"a short lease does not judge a long one": {2, func(_ *testing.T, r *rig) {
			a, b := r.join("a", patient), r.join("b", short)
			r.settle(a, b)
			r.renewals(b, 2*renewalsPerLease)
			r.settle(a, b)
			if leases := r.leases(a); a.tries.Load() > 2 || len(leases) != 1 {
				r.t.Errorf("the node with the long lease has held %d times", a.tries.Load())
			}
		}},
		"a node that restarts under its name takes only what it had": {6, func(t *testing.T, r *rig) {
			a, b, c := r.join("a", short), r.join("b", patient), r.join("c", patient)
			r.settle(a, b, c)
			kept := slices.Concat(r.leases(b), r.leases(c))
			a.conn.Close()
			r.settle(r.join("a", short), b, c)
			if now := slices.Concat(r.leases(b), r.leases(c)); slices.ContainsFunc(kept, func(l *Lease) bool { return !slices.Contains(now, l) }) {
				t.Error("a member of another node has moved")
			}
		}},
		"a slow hand-over keeps its lease": {1, func(t *testing.T, r *rig) {
			a := r.join("a", short, func(n *testNode) { n.linger = make(chan struct{}) })
			r.settle(a)
			b := r.join("b", short)
			go a.Leave() // The rig waits for it.
			if r.renewals(b, 2*renewalsPerLease); len(r.leases(a)) != 1 || !b.View().Nodes[0].Leaving {
				t.Errorf("the view is %+v", b.View())
			}
			close(a.linger)
			r.settle(b)
		}},
		"a node that was cut off loses its members first and joins again": {4, func(_ *testing.T, r *rig) {
			a, b := r.join("a", short), r.join("b", patient)
			r.settle(a, b)
			a.line.cut()
			r.settle(b)
			a.line.isCut.Store(false)
			r.settle(a, b)
		}},
		"a renewal whose answer is lost costs no lease": {1, func(t *testing.T, r *rig) {
			a := r.join("a", short)
			r.settle(a)
			_ = a.watch.Unsubscribe()
			r.await("a write behind the node's back", func() bool {
				stored, _ := a.bucket.read(t.Context(), pulsePrefix+a.View().Nodes[0].Instance)
				value, _ := json.Marshal(pulse{Sent: clock()})
				_, err := a.bucket.write(t.Context(), stored.key, stored.revision, value)
				return err == nil
			})
			r.renewals(a, 2*renewalsPerLease)
			r.wantHolds(1)
		}},
		"polling makes up for a dead watch": {2, func(_ *testing.T, r *rig) {
			a := r.join("a", short)
			r.settle(a)
			_ = a.watch.Unsubscribe()
			b := r.join("b", short)
			r.settle(a, b)
			b.conn.Close()
			r.settle(a)
		}},
		"a member that fails is tried again": {1, func(_ *testing.T, r *rig) {
			a := r.join("a", patient, func(n *testNode) { n.fails.Store(true) })
			r.await("three tries", func() bool { return a.tries.Load() >= 3 })
			a.fails.Store(false)
			r.settle(a)
		}},
		"members that keep failing on one node go to another": {4, func(_ *testing.T, r *rig) {
			r.join("a", patient, func(n *testNode) { n.fails.Store(true) })
			b := r.join("b", patient)
			r.await("the sound node to hold all", func() bool { return len(r.leases(b)) == 4 })
		}},
		"a bucket that is removed is made again": {2, func(t *testing.T, r *rig) {
			a := r.join("a", short)
			r.settle(a)
			lost := r.leases(a)[0].Lost()
			if err := a.bucket.js.DeleteStream(t.Context(), Stream(r.cluster())); err != nil {
				t.Fatal(err)
			}
			<-lost
			r.settle(a)
		}},
	} {
		running.Go(func() { t.Run(name, func(t *testing.T) { c.run(t, newRig(t, servers, c.members)) }) })
	}
}

func TestLeasesThatLapseWhileNATSIsDownAreRegainedWhereTheyWere(t *testing.T) {
	t.Parallel()
	r := newRig(t, natstest.Start(t, 1), 4)
	a, b := r.join("a", short), r.join("b", short)
	r.settle(a, b)
	leases := slices.Concat(r.leases(a), r.leases(b))
	r.servers.Kill(0)
	for _, l := range leases {
		<-l.Lost()
	}
	ctx, cancel := context.WithTimeout(t.Context(), short)
	defer cancel()
	if _, err := Join(ctx, a.conn, a.options); err == nil {
		t.Error("a node has joined without NATS")
	}
	r.servers.Restart(0)
	r.settle(a, b)
	if slices.ContainsFunc(leases, func(l *Lease) bool { return l.Err() == nil }) {
		t.Error("a lease has come back")
	}
}

func TestLeasesOutlastAChangeOfLeader(t *testing.T) {
	t.Parallel()
	r := newRig(t, natstest.Start(t, 3), 4)
	a, b := r.join("a", 5*time.Second), r.join("b", 5*time.Second)
	r.settle(a, b)
	held := int(a.tries.Load() + b.tries.Load())
	r.servers.Stop(r.servers.Leader(Stream(r.cluster())))
	r.renewals(a, renewalsPerLease)
	r.settle(a, b)
	r.wantHolds(held)
}
