package lease

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rs/zerolog"
)

const (
	// renewalsPerLease is high so that most of a lease is left when NATS stops answering.
	renewalsPerLease = 10
	// retryPause follows a request that failed.
	retryPause = 50 * time.Millisecond
	// joinLimit outlasts an election in NATS.
	joinLimit = 30 * time.Second
	// signOffLimit bounds Leave, once all is handed over, if NATS does not answer.
	signOffLimit = 2 * time.Second
)

// Options describe a node.
type Options struct {
	Cluster, Node     string
	Members, Replicas int
	// Lease is how long the others wait for this node. Each node may have its own.
	Lease time.Duration
	Log   zerolog.Logger
	// Hold runs on its own goroutine for each member that is won, never twice at once for one member. It must
	// return soon after the lease is lost or wanted. When it returns, the lease is released.
	Hold func(*Lease)
}

// Node is this process's part in a cluster.
type Node struct {
	options Options
	bucket  *bucket
	watch   *nats.Subscription
	// renewNow and steerNow wake the two loops.
	renewNow, steerNow chan struct{}
	// joined is closed when the node is first in the roster.
	joined       chan struct{}
	stop         context.CancelFunc
	loops, holds sync.WaitGroup
	leave        sync.Once

	mu   sync.Mutex
	self *instance
	// former has this node's earlier instances that may still be in the roster.
	former   []string
	term     *term
	roster   roster
	revision uint64
	peers    map[string]*peer
	members  []memberState
	// renewed is when a renewal was last confirmed, and steady since when NATS has answered without a gap.
	renewed, steady time.Duration
	// claimFrom and troubledUntil are readings of clock.
	claimFrom, troubledUntil time.Duration
	isLeaving                bool
	// failure is why the last request failed, if it did.
	failure error
}

// An instance is the node under one pulse.
type instance struct {
	id       string
	revision uint64
}

func newInstance() *instance { return &instance{id: strings.ToLower(rand.Text()[:12])} }

// Join enters the cluster, and returns when the other nodes can see this one. Hold may be called before that.
// The context only bounds the joining: the node runs until Leave.
func Join(ctx context.Context, conn *nats.Conn, options Options) (*Node, error) {
	if options.Members < 1 || options.Lease <= 0 || options.Hold == nil {
		return nil, errors.New("a node needs at least one member, a lease and a function to hold members with")
	}
	n := &Node{
		options: options, self: newInstance(), peers: map[string]*peer{}, members: make([]memberState, options.Members),
		renewNow: make(chan struct{}, 1), steerNow: make(chan struct{}, 1), joined: make(chan struct{}),
	}
	ctx, cancel := context.WithTimeout(ctx, joinLimit)
	defer cancel()
	if err := n.open(ctx, conn); err != nil {
		return nil, fmt.Errorf("cannot open the NATS stream %s, which has the cluster's leases: %w", Stream(options.Cluster), err)
	}
	running, stop := context.WithCancel(context.Background())
	n.stop = stop
	n.loops.Go(func() { n.keepRenewing(running) })
	n.loops.Go(func() { n.keepSteering(running) })
	select {
	case <-n.joined:
		return n, nil
	case <-ctx.Done():
		n.mu.Lock()
		err := errors.Join(ctx.Err(), n.failure)
		n.mu.Unlock()
		n.Leave()
		return nil, fmt.Errorf("cannot write to the NATS stream %s, which has the cluster's leases; check that most NATS servers are up: %w", Stream(options.Cluster), err)
	}
}

func (n *Node) open(ctx context.Context, conn *nats.Conn) (err error) {
	if n.bucket, err = newBucket(conn, &n.options, min(max(n.options.Lease/10, 250*time.Millisecond), time.Second)); err != nil {
		return err
	}
	for {
		if n.bucket.stream, err = n.bucket.find(ctx); err == nil {
			n.watch, err = n.bucket.watch(n.learn)
			return err
		} else if !pause(ctx, 4*retryPause, nil) {
			return err
		}
	}
}

// Leave hands over all members, waits for each Hold to return, and signs off.
func (n *Node) Leave() {
	n.leave.Do(func() {
		n.mu.Lock()
		n.isLeaving = true
		for i := range n.members {
			if l := n.members[i].lease; l != nil {
				l.want()
			}
		}
		n.mu.Unlock()
		wake(n.steerNow)
		n.holds.Wait()
		n.stop()
		n.loops.Wait()
		_ = n.watch.Unsubscribe() // It fails only if the connection is closed.
		n.signOff()
	})
}

func (n *Node) signOff() {
	ctx, cancel := context.WithTimeout(context.Background(), signOffLimit)
	defer cancel()
	n.mu.Lock()
	n.term.end()
	own := append(slices.Clone(n.former), n.self.id)
	n.mu.Unlock()
	for {
		n.mu.Lock()
		rest := slices.DeleteFunc(slices.Clone(n.roster), func(e entry) bool { return slices.Contains(own, e.Instance) })
		revision := n.revision
		n.mu.Unlock()
		// Writing even an unchanged roster voids any write of this node's that is still on its way.
		err := n.writeRoster(ctx, revision, rest)
		if err == nil {
			n.bucket.forget(ctx, pulsePrefix+own[len(own)-1])
			return
		} else if !errors.Is(err, errOvertaken) && !pause(ctx, retryPause, nil) {
			n.options.Log.Warn().Err(err).Msg("cannot sign off from the cluster; the other nodes take over when the lease has run out")
			return
		}
		_ = n.refresh(ctx, rosterKey) // The next write fails if this did.
	}
}

// View returns the nodes, and each member's holder, as last seen.
func (n *Node) View() View {
	n.mu.Lock()
	defer n.mu.Unlock()
	view := View{Holders: slices.Repeat([]int{-1}, n.options.Members)}
	for i, e := range n.roster {
		node := NodeView{Name: e.Name, Instance: e.Instance, Self: e.Instance == n.self.id, Leaving: e.Leaving}
		heard := n.renewed
		if p := n.peers[e.Instance]; p != nil {
			heard = p.heard
		}
		node.Silent = clock()-heard > e.Lease/2
		for _, member := range slices.Sorted(slices.Values(e.Members)) {
			if member >= 0 && member < len(view.Holders) {
				view.Holders[member], node.Members = i, append(node.Members, member)
			}
		}
		view.Nodes = append(view.Nodes, node)
	}
	return view
}

// refresh reads a key, in case the watch missed a write.
func (n *Node) refresh(ctx context.Context, key string) error {
	r, err := n.bucket.read(ctx, key)
	if err == nil {
		n.learn(r)
	}
	return err
}

// learn takes in a record that NATS has stored, however it became known. Records may come late and twice.
func (n *Node) learn(r record) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if id, isPulse := strings.CutPrefix(r.key, pulsePrefix); isPulse && id == n.self.id {
		n.learnOwnPulse(r)
	} else if isPulse {
		n.learnPeerPulse(id, r)
	} else if r.key == rosterKey && r.revision > n.revision {
		var next roster
		if err := json.Unmarshal(r.value, &next); err != nil && len(r.value) > 0 {
			n.failure = fmt.Errorf("its roster was not written by Pontoon: %w", err)
			return
		}
		n.learnRoster(r.revision, next)
	}
}

func wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// pause waits for a time or to be woken, and reports false if the context has ended.
func pause(ctx context.Context, d time.Duration, woken <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-woken:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
