package lease

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"
)

const (
	// tick is how often the node looks at what depends on time alone.
	tick = 50 * time.Millisecond
	// longestPoll bounds how late the node learns of a change that the watch has missed.
	longestPoll = 500 * time.Millisecond
	// gatherTime lets nodes that are started together see each other before they share out the members.
	gatherTime = 300 * time.Millisecond
	// A member that failed here is tried again after a pause, which doubles while it fails within stableTime.
	firstPause, longestPause, stableTime = 250 * time.Millisecond, 2 * time.Second, 30 * time.Second
	// strandedTime is how long a member waits for the node whose turn it is, before any may take it.
	strandedTime = 1500 * time.Millisecond
)

// memberState is what a node keeps about each member. Its times are readings of clock.
type memberState struct {
	// lease is set while Hold runs.
	lease *Lease
	// isReleased is set from when Hold returns until the roster is seen without the member. In between a write
	// that frees it may be on its way, so it must not be held again.
	isReleased bool
	failures   int
	retryAt    time.Duration
	// freeSince is 0 unless nobody holds it.
	freeSince time.Duration
}

func (n *Node) keepSteering(ctx context.Context) {
	var polled, answered time.Duration
	for {
		var err error
		if now := clock(); polled == 0 || now-polled > min(n.interval(), longestPoll) {
			if polled, err = now, n.refresh(ctx, rosterKey); err == nil {
				// A node with a long lease would not notice a gap from its renewals.
				if now-answered > 4*longestPoll {
					n.mu.Lock()
					n.steady = clock()
					n.mu.Unlock()
				}
				answered = now
			}
		}
		if err = errors.Join(err, n.steer(ctx), n.checkPeers(ctx)); err != nil && ctx.Err() == nil {
			n.mu.Lock()
			n.failure = err
			n.mu.Unlock()
			pause(ctx, retryPause, nil)
		}
		if !pause(ctx, tick, n.steerNow) {
			return
		}
	}
}

// steer acts on the roster, and takes it one step towards what it should be.
func (n *Node) steer(ctx context.Context) error {
	n.mu.Lock()
	if !n.term.isValid() {
		for i := range n.members {
			n.members[i].freeSince = 0
		}
		n.mu.Unlock()
		return nil
	}
	n.obey()
	next, dead := n.propose()
	revision, isSame := n.revision, slices.EqualFunc(next, n.roster, func(a, b entry) bool { return a.equal(&b) })
	n.mu.Unlock()
	if isSame {
		return nil
	}
	if err := n.writeRoster(ctx, revision, next); errors.Is(err, errOvertaken) {
		return n.refresh(ctx, rosterKey)
	} else if err != nil {
		return err
	}
	for _, e := range dead {
		n.options.Log.Warn().Str("peer", e.Name).Ints("members", e.Members).Msg("a node's lease has run out; its members are taken over")
		n.loops.Go(func() { n.bucket.forget(ctx, pulsePrefix+e.Instance) })
	}
	return nil
}

func (n *Node) writeRoster(ctx context.Context, revision uint64, next roster) error {
	value, _ := json.Marshal(next) // Text and numbers cannot fail.
	stored, err := n.bucket.write(ctx, rosterKey, revision, value)
	if err == nil {
		n.learn(stored)
	}
	return err
}

// obey holds what the roster gives this node, and asks back what is over its share.
func (n *Node) obey() {
	at := n.roster.index(n.self.id)
	if at < 0 {
		return
	}
	select {
	case <-n.joined:
	default:
		if close(n.joined); n.options.Members > 1 && len(n.roster.free(n.options.Members)) == n.options.Members {
			n.claimFrom = clock() + gatherTime
		}
	}
	own := n.roster[at].Members
	surplus := 0
	if n.allAgree() {
		surplus = n.roster.surplus(at, n.options.Members)
	}
	for member := range n.members {
		switch m := &n.members[member]; {
		case !slices.Contains(own, member):
			m.isReleased = false
		case m.isReleased || m.lease != nil && m.lease.isWanted:
			surplus--
		case m.lease != nil:
		case n.isLeaving:
			m.isReleased = true
		default:
			n.hold(member)
		}
	}
	// The member won last goes first: it has had the least time to gather clients.
	for _, member := range slices.Backward(own) {
		if l := n.members[member].lease; surplus > 0 && l != nil && !l.isWanted {
			l.want()
			surplus--
		}
	}
}

func (n *Node) hold(member int) {
	m := &n.members[member]
	l := &Lease{member: member, term: n.term, wanted: make(chan struct{}), since: clock()}
	m.lease = l
	n.holds.Go(func() {
		n.options.Hold(l)
		n.mu.Lock()
		defer n.mu.Unlock()
		defer wake(n.steerNow)
		now, isLost := clock(), l.Err() != nil
		// A member whose lease only lapsed stays here, if no other node has taken it by the next renewal.
		m.lease, m.isReleased = nil, l.isWanted || !isLost
		if isLost || now-l.since > stableTime {
			m.failures = 0
		}
		if !isLost && !l.isWanted {
			wait := firstPause << min(m.failures, 5)
			m.failures++
			m.retryAt, n.troubledUntil = now+min(wait, longestPause), max(n.troubledUntil, now+4*wait)
		}
	})
}

// propose returns the roster as this node would have it, and the entries that it has struck out.
func (n *Node) propose() (next, dead roster) {
	for _, e := range n.roster {
		if p := n.peers[e.Instance]; p != nil && p.isDead {
			dead = append(dead, e)
		} else {
			next = append(next, e)
		}
	}
	at := next.index(n.self.id)
	if at < 0 {
		return append(next, entry{Instance: n.self.id, Name: n.options.Node, Lease: n.options.Lease, Leaving: n.isLeaving}), dead
	}
	now, own := clock(), &next[at]
	own.Leaving, own.Troubled = n.isLeaving, now < n.troubledUntil
	own.Members = slices.DeleteFunc(slices.Clone(own.Members), func(member int) bool { return n.members[member].isReleased })
	share, free := next.shares(n.options.Members)[at], next.free(n.options.Members)
	for member := range n.members {
		m := &n.members[member]
		if _, isFree := slices.BinarySearch(free, member); !isFree {
			m.freeSince = 0
			continue
		} else if m.freeSince == 0 {
			m.freeSince = now
		}
		mayTake := !n.isLeaving && !m.isReleased && m.lease == nil && now >= max(m.retryAt, n.claimFrom)
		if mayTake && (len(own.Members) < share || now-m.freeSince > strandedTime) {
			own.Members = append(own.Members, member)
		}
	}
	return next, dead
}
