package lease

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A pulse renews all of a node's leases.
type pulse struct {
	// Sent is by the writer's clock, and only the writer reads it: a write whose answer was lost counts as soon
	// as it is seen to be stored.
	Sent time.Duration `json:"sent_ns"`
	// Roster is the revision that the writer knew.
	Roster uint64 `json:"roster"`
}

func (n *Node) interval() time.Duration { return n.options.Lease / renewalsPerLease }

func (n *Node) keepRenewing(ctx context.Context) {
	for isFailing := false; ; {
		began := clock()
		err := n.renew(ctx)
		if ctx.Err() != nil {
			return
		}
		n.mu.Lock()
		isLate := clock()-n.renewed > n.options.Lease/2 && n.term != nil
		if err != nil {
			n.failure = err
		}
		n.mu.Unlock()
		if isLate && err != nil && !isFailing {
			isFailing = true
			n.options.Log.Warn().Err(err).Msg("cannot renew this node's leases; check that most NATS servers are up and can be reached")
		} else if !isLate && isFailing {
			isFailing = false
			n.options.Log.Info().Msg("this node's leases are being renewed again")
		}
		// The first pause also bounds how often a changing roster makes the node write.
		if !pause(ctx, min(retryPause, n.interval()), nil) || err == nil && !pause(ctx, began+n.interval()-clock(), n.renewNow) {
			return
		}
	}
}

func (n *Node) renew(ctx context.Context) error {
	n.mu.Lock()
	self, revision, isValid := n.self, n.self.revision, n.term.isValid()
	value, _ := json.Marshal(pulse{Sent: clock(), Roster: n.revision}) // Two numbers cannot fail.
	n.mu.Unlock()
	stored, err := n.bucket.write(ctx, pulsePrefix+self.id, revision, value)
	switch {
	case err == nil:
		n.learn(stored)
	case errors.Is(err, errOvertaken):
		// Either an earlier write was stored after all, or another node has deleted the pulse.
		if stored, err := n.bucket.read(ctx, pulsePrefix+self.id); err != nil {
			return err
		} else if stored.revision == 0 && revision != 0 {
			n.mu.Lock()
			if n.self == self {
				n.startAfresh()
			}
			n.mu.Unlock()
		} else {
			n.learn(stored)
		}
	case errors.Is(err, jetstream.ErrNoStreamResponse) && !isValid:
		// Somebody may have removed the bucket. If it is an election instead, this changes nothing.
		if _, missing := n.bucket.read(ctx, rosterKey); errors.Is(missing, jetstream.ErrStreamNotFound) {
			_, _ = n.bucket.find(ctx)
		}
	}
	return err
}

func (n *Node) learnOwnPulse(r record) {
	if r.revision <= n.self.revision {
		return
	}
	var p pulse
	if json.Unmarshal(r.value, &p) != nil {
		n.startAfresh()
		return
	}
	n.self.revision = r.revision
	// The others wait a whole lease from when they see this revision, which is after it was sent. The margin
	// is for clocks that run at different rates, and for what the holder does just after it has asked.
	now, until := clock(), p.Sent+n.options.Lease-n.options.Lease/10
	if now >= until {
		return
	}
	if now-n.renewed > 3*n.interval() {
		n.steady = now
	}
	n.renewed = now
	if !n.term.extend(until) {
		// The pulse was never deleted, so what the roster gives this node is still its own.
		n.term = newTerm(until)
		wake(n.steerNow)
	}
}

// startAfresh gives up an instance whose pulse is gone.
func (n *Node) startAfresh() {
	n.options.Log.Warn().Msg("the other nodes gave this one up for dead; it joins again")
	n.term.end()
	n.former, n.self = append(n.former, n.self.id), newInstance()
	// If the bucket was made anew, its revisions have started again.
	n.roster, n.revision = nil, 0
	clear(n.peers)
	for i := range n.members {
		n.members[i].isReleased = false
	}
	wake(n.renewNow)
}
