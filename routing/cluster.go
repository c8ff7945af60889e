package routing

import (
	"math"
	"strconv"
	"strings"

	"github.com/tidwall/btree"

	"pontoon/configs"
	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/message"
	"pontoon/routing/internal/trie"
)

// cluster is what an engine has only as one of several members.
type cluster struct {
	// peers has nil in this member's own place.
	peers []*peer
	// interests has what every member has announced, this one too. elsewhere files those of the others.
	interests btree.Map[string, *interest]
	elsewhere trie.Trie[*interest]
	announcer
	troubles
	confirmations
	versions
	declarations
	asked asked
	// turns count the publishes to topics under round_robin, by a hash of the topic.
	turns [256]uint32
}

// peer is another member.
type peer struct {
	member int
	outbox *backlog
	main   *subscription // that the outbox's items count under
	// kept is the place of the last item that must arrive, and arrived that of the last which has.
	kept, arrived entry.Place
	// control is what is to be told to it alone when the lock is released.
	control []byte

	received entry.Received
	sender   *connection // that brings its outbox
	// answered is the last of this member's questions that it has answered.
	answered        message.Serial
	filters, queues int // that it has announced
	// refused counts the publishes that its subscriptions have had refused here, by id, until it is told.
	refused map[string]uint64
}

var errNotGreeted = door.Refuse(door.Unavailable, "the cluster is starting, and not all of its members have been heard from; try again shortly")

func newCluster(own, members int) *cluster {
	if members == 1 {
		return nil
	}
	c := &cluster{peers: make([]*peer, members)}
	for member := range members {
		if member != own {
			c.peers[member] = &peer{member: member, received: entry.Received{Member: member}}
		}
	}
	c.wishes, c.troubled, c.cleared = map[entry.InterestKey]*wish{}, map[*subscription]*trouble{}, map[string]message.Version{}
	c.notices, c.feeds, c.foreseen = map[entry.InterestKey]entry.Terms{}, map[entry.InterestKey]*feed{}, new(trie.Trie[*interest])
	return c
}

func (c *cluster) others(yield func(*peer) bool) {
	for _, p := range c.peers {
		if p != nil && !yield(p) {
			return
		}
	}
}

// isGreeted reports whether every member's subscriptions are known here, without which a publish could miss
// one. That takes all members only at their very first start.
func (c *cluster) isGreeted() bool {
	if c != nil {
		for p := range c.others {
			if !p.received.Greeted {
				return false
			}
		}
	}
	return true
}

// holds reports whether this member has all or a part of a queue, group or temporary destination.
func (e *Engine) holds(name string) bool {
	return e.cluster == nil || e.places.Holds(e.options.Member, name)
}

// ownerElsewhere returns the member that takes what is sent to a name, or nil for this one.
func (e *Engine) ownerElsewhere(name string) *peer {
	if e.cluster == nil {
		return nil
	}
	return e.cluster.peers[e.places.OfName(name)]
}

// registerOutbox makes a backlog known as an outbox, if it is one.
func (e *Engine) registerOutbox(b *backlog) bool {
	number, isOutbox := strings.CutPrefix(b.Name.ClientID, entry.OutboxClientPrefix)
	if !isOutbox || b.Session || !b.durable() || e.cluster == nil {
		return false
	}
	member, _ := strconv.Atoi(number) // the journal's header has vouched for the count
	p := e.cluster.peers[member]
	p.outbox, p.main, b.peer = b, e.newSubscription(b, door.Subscription{Filter: "#", QoS: 1}), p
	p.main.id = "outbox." + number
	p.main.settings = &settings{Attributes: configs.Attributes{MaxMessages: math.MaxInt, MaxBytes: math.MaxInt64, ExpirationPolicy: "discard"}}
	return true
}

// restoreCluster follows the backlogs, and comes before anything is published.
func (e *Engine) restoreCluster(state *entry.State) {
	for p := range e.cluster.others {
		if received, found := state.Received[p.member]; found {
			p.received = received
		}
		if p.outbox == nil {
			e.newBacklog(door.DurableName{ClientID: entry.OutboxClientPrefix + strconv.Itoa(p.member)}, true)
			p.control = append(p.control, controlGreeting)
		} else if first := p.outbox.waiting.Seek(0); first != nil {
			p.arrived, p.kept = first.place-1, p.outbox.lastPlace
		}
	}
	e.restoreInterests(state.Interests)
	for name, version := range state.Cleared {
		e.noteCleared(name, version)
	}
}

// stateCluster writes the part of a checkpoint that is never large.
func (e *Engine) stateCluster() {
	for p := range e.cluster.others {
		e.write().Received(p.received)
	}
	e.stateCleared()
}

// tendCluster is for each tick.
func (e *Engine) tendCluster() {
	e.reviewTroubles()
	e.tellRefusals()
	e.retireCleared()
	e.retireFeeds()
	e.cluster.hasMoved = len(e.cluster.confirming) > 0 // or those that have ended would stay while nobody answers
}

// settleCluster is for the end of each hold of the lock, so that what the others are told is in the same
// commit as the change that it tells of.
func (e *Engine) settleCluster() {
	for c := e.cluster; e.failure == nil && (c.hasNews || c.hasMoved); e.followUp() {
		if c.hasMoved {
			e.retryConfirming()
		} else {
			e.sendControl()
		}
	}
}
