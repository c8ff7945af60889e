package lease

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"
)

// A peer is another node of the roster, as this one has seen it.
type peer struct {
	name  string
	lease time.Duration
	// revision is that of its pulse, and heard is when this node first saw that revision.
	revision uint64
	heard    time.Duration
	// asked is when its pulse was last read.
	asked time.Duration
	// roster is the revision of the roster that it knows.
	roster uint64
	// isDead says that its pulse is deleted, so it can never renew again.
	isDead bool
}

func (n *Node) learnRoster(revision uint64, next roster) {
	for id, p := range n.peers {
		if next.index(id) < 0 {
			delete(n.peers, id)
			n.options.Log.Info().Str("peer", p.name).Msg("a node has left the cluster")
		}
	}
	for _, e := range next {
		if e.Instance != n.self.id && n.peers[e.Instance] == nil {
			n.peers[e.Instance] = &peer{name: e.Name, lease: e.Lease, heard: clock(), isDead: slices.Contains(n.former, e.Instance)}
		}
	}
	n.former = slices.DeleteFunc(n.former, func(id string) bool { return next.index(id) < 0 })
	n.roster, n.revision = next, revision
	if next.isUneven(n.options.Members) {
		wake(n.renewNow) // A hand-over waits for every node's pulse.
	}
	wake(n.steerNow)
}

func (n *Node) learnPeerPulse(id string, r record) {
	p := n.peers[id]
	if p == nil || r.revision <= p.revision {
		return
	}
	var beat pulse
	if len(r.value) == 0 {
		p.isDead = true
	}
	_ = json.Unmarshal(r.value, &beat) // Whatever it holds, it is a sign of life.
	if p.isDead || beat.Roster != p.roster {
		wake(n.steerNow)
	}
	p.revision, p.heard, p.roster = r.revision, clock(), beat.Roster
}

// allAgree reports whether every other node has been alive since the roster last changed. Until then one of
// them may be dead, such as the last process of a node that has restarted, and the shares may be wrong.
func (n *Node) allAgree() bool {
	for _, p := range n.peers {
		if p.isDead || p.roster < n.revision {
			return false
		}
	}
	return true
}

// checkPeers reads the pulses that the watch has not brought, and deletes those that have stopped.
func (n *Node) checkPeers(ctx context.Context) error {
	n.mu.Lock()
	now := clock()
	mayJudge := n.term.isValid() && now-n.renewed < 3*n.interval()
	overdue, stopped := []string{}, map[string]uint64{}
	for id, p := range n.peers {
		switch interval := p.lease / renewalsPerLease; {
		case p.isDead:
		// After a time in which NATS did not answer, the others get a moment to renew too.
		case mayJudge && p.asked > p.heard && now-p.heard > p.lease && now-n.steady > 3*interval:
			stopped[id] = p.revision
		case p.asked == 0 || now-p.heard > interval*3/2 && now-p.asked > interval:
			overdue, p.asked = append(overdue, id), now
		}
	}
	n.mu.Unlock()
	for _, id := range overdue {
		if err := n.refresh(ctx, pulsePrefix+id); err != nil {
			return err
		}
	}
	for id, revision := range stopped {
		if err := n.evict(ctx, id, revision); err != nil {
			return err
		}
	}
	return nil
}

// evict deletes a pulse, unless it has been renewed since a revision.
func (n *Node) evict(ctx context.Context, id string, revision uint64) error {
	stored, err := n.bucket.write(ctx, pulsePrefix+id, revision, nil)
	if errors.Is(err, errOvertaken) {
		if stored, err = n.bucket.read(ctx, pulsePrefix+id); err == nil && stored.revision == 0 {
			// Nothing is left of it. Only a write can show that this read is not stale.
			stored, err = n.bucket.write(ctx, pulsePrefix+id, 0, nil)
		}
	}
	if err == nil {
		n.learn(stored)
	}
	return err
}
