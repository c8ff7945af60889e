package lease

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"

	"pontoon/internal/natstest"
)

const (
	// patient is a lease that no test waits for, and short one that tests do.
	patient, short = 2 * time.Minute, 2 * time.Second
	waitLimit      = 40 * time.Second
)

// rig is one cluster of nodes. It fails the test if two leases on a member are ever valid at once.
type rig struct {
	t       *testing.T
	servers *natstest.Cluster
	members int

	mu      sync.Mutex
	holding map[*Lease]*testNode
	holds   int
}

type testNode struct {
	*Node
	conn *nats.Conn
	line line
	// fails makes Hold return at once. linger, if set, delays a hand-over until it is closed.
	fails  atomic.Bool
	linger chan struct{}
	tries  atomic.Int64
}

func newRig(t *testing.T, servers *natstest.Cluster, members int) *rig {
	return &rig{t: t, servers: servers, members: members, holding: map[*Lease]*testNode{}}
}

func (r *rig) cluster() string { return strings.ReplaceAll(r.t.Name(), "/", "-") }

func (r *rig) join(name string, lease time.Duration, prepare ...func(*testNode)) *testNode {
	n := new(testNode)
	for _, f := range prepare {
		f(n)
	}
	var err error
	if n.conn, err = r.servers.Connect(nats.SetCustomDialer(&n.line)); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(n.conn.Close)
	if n.Node, err = Join(r.t.Context(), n.conn, Options{
		Cluster: r.cluster(), Node: name, Members: r.members, Replicas: len(r.servers.URLs()), Lease: lease,
		Log: zerolog.New(zerolog.NewTestWriter(r.t)).With().Str("node", name).Logger(), Hold: func(l *Lease) { r.hold(n, l) },
	}); err != nil {
		r.t.Fatal(err)
	}
	r.t.Cleanup(func() {
		if n.conn.IsClosed() { // To sign off would only wait for its limit.
			n.leave.Do(func() { n.stop(); n.loops.Wait(); n.holds.Wait() })
		}
		n.Leave()
	})
	return n
}

func (r *rig) hold(n *testNode, l *Lease) {
	if n.tries.Add(1); n.fails.Load() {
		return
	}
	r.mu.Lock()
	for other := range r.holding {
		if other.member == l.member && other.Err() == nil && l.Err() == nil {
			r.t.Errorf("member %d has two holders", l.member)
		}
	}
	r.holding[l] = n
	r.holds++
	r.mu.Unlock()
	select {
	case <-l.Lost():
	case <-l.Wanted():
		if n.linger != nil {
			<-n.linger
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.holding, l)
}

func (r *rig) await(what string, holds func() bool) {
	r.t.Helper()
	ticker := time.NewTicker(2 * time.Millisecond)
	defer ticker.Stop()
	for began := time.Now(); !holds(); <-ticker.C {
		if time.Since(began) > waitLimit {
			r.t.Fatalf("still waiting for %s", what)
		}
	}
}

func (r *rig) leases(n *testNode) (leases []*Lease) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for l, holder := range r.holding {
		if holder == n && l.Err() == nil {
			leases = append(leases, l)
		}
	}
	return leases
}

// settle waits until these are all the nodes, and hold all members evenly.
func (r *rig) settle(nodes ...*testNode) {
	r.t.Helper()
	began := time.Now()
	r.await(fmt.Sprintf("%d nodes to share the members", len(nodes)), func() bool {
		var counts []int
		sum := 0
		for _, n := range nodes {
			if view := n.View(); len(view.Nodes) != len(nodes) || slices.Contains(view.Holders, -1) {
				return false
			}
			counts = append(counts, len(r.leases(n)))
			sum += counts[len(counts)-1]
		}
		return sum == r.members && slices.Max(counts)-slices.Min(counts) <= 1
	})
	r.t.Logf("%d nodes settled in %v", len(nodes), time.Since(began))
}

// renewals waits until a node has renewed a number of times.
func (r *rig) renewals(n *testNode, count int) {
	r.t.Helper()
	var last time.Duration
	r.await("renewals", func() bool {
		n.mu.Lock()
		defer n.mu.Unlock()
		if n.renewed != last {
			last, count = n.renewed, count-1
		}
		return count < 0
	})
}

func (r *rig) wantHolds(want int) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.holds != want {
		r.t.Errorf("members were taken %d times, want %d", r.holds, want)
	}
}

// line is a node's way to NATS, which can be cut.
type line struct {
	isCut atomic.Bool
	last  atomic.Pointer[net.Conn]
}

func (l *line) Dial(network, address string) (net.Conn, error) {
	if l.isCut.Load() {
		return nil, errors.New("the line is cut")
	}
	conn, err := net.Dial(network, address)
	if err == nil {
		l.last.Store(&conn)
	}
	return conn, err
}

func (l *line) cut() {
	l.isCut.Store(true)
	_ = (*l.last.Load()).Close()
}
