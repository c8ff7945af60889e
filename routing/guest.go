package routing

import (
	"math"
	"slices"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/fields"
)

// A session is on its client's home member. For the queues and groups of another member it has a guest
// session there, with the same client id, which lasts until its home says that it has ended.

// guestGrace is by how much a guest outlasts its own expiry. That ends one which its home has never heard
// of, as after a crash in the middle of a SUBSCRIBE.
const guestGrace = 24 * time.Hour

func (b *backlog) isGuest() bool { return b.visits != nil && b.visits.Guest }

func (b *backlog) elsewhere() []int {
	if b.visits == nil {
		return nil
	}
	return b.visits.Elsewhere
}

func (e *Engine) setVisits(b *backlog, visits entry.Visits) {
	visits.Backlog = b.ID
	if b.visits = &visits; b.durable() {
		e.write().Visits(visits)
	}
}

// welcomeToCluster tells a connection at home what it needs to be a guest elsewhere.
func (c *connection) welcomeToCluster(welcome *door.Welcome) {
	e := c.engine
	c.generation = uint64(e.newID().Serial)
	welcome.Token, welcome.Guest.Generation = c.token, c.generation
	if b := c.session; b != nil {
		known := e.declared.elsewhere[b.Name.ClientID]
		welcome.Guest.Session, welcome.Elsewhere = uint64(b.ID), slices.Compact(slices.Sorted(slices.Values(slices.Concat(b.elsewhere(), known))))
	}
}

// isOfAnotherSession reports whether a guest was left by a session that has ended at home.
func (c *connection) isOfAnotherSession(b *backlog) bool {
	return c.guest != nil && b.isGuest() && b.visits.Home != 0 && b.visits.Home != entry.BacklogID(c.guest.Session)
}

// isOvertaken reports whether a guest comes after the connection that has taken over from it at home.
func (c *connection) isOvertaken(b *backlog) bool {
	return c.guest != nil && b != nil && b.owner() != nil && b.owner().conn.generation > c.generation
}

// visit serves OpVisit.
func (c *connection) visit(member int) {
	c.visits = true
	if b := c.session; b != nil && b.link == nil && member >= 0 && member < c.engine.places.Members() && !slices.Contains(b.elsewhere(), member) {
		c.engine.setVisits(b, entry.Visits{Elsewhere: append(slices.Clip(b.elsewhere()), member)})
	}
}

// recallGuests follows the end of a durable session at home.
func (e *Engine) recallGuests(b *backlog) {
	for _, member := range slices.Concat(b.elsewhere(), e.declared.elsewhere[b.Name.ClientID]) {
		if p := e.cluster.peers[member]; p != nil {
			control := e.cluster.tell(p, controlSessionEnd)
			*control = fields.AppendUint(fields.AppendText(*control, b.Name.ClientID), b.ID)
		}
	}
}

func (e *Engine) endGuest(clientID string, home entry.BacklogID) {
	b, found := e.sessions.Get(clientID)
	if !found || !b.isGuest() || b.visits.Home != home {
		return
	} else if k := b.owner(); k != nil {
		e.end(k.conn, door.Parting{Cause: errSessionTaken}, "")
	}
	if !b.dropped {
		e.endSession(b)
	}
}

// packetIDs is the range of those that a session's deliveries have.
type packetIDs struct{ first, last door.PacketID }

func (ids packetIDs) count() int { return int(ids.last-ids.first) + 1 }

// after returns the next, also from one that is out of the range.
func (ids packetIDs) after(id door.PacketID) door.PacketID {
	if id >= ids.first && id < ids.last {
		return id + 1
	}
	return ids.first + door.PacketID(int(id+1-ids.first)%ids.count())
}

func (c *connection) packetIDs() (ids packetIDs) {
	switch e := c.engine; {
	case e.cluster != nil:
		ids.first, ids.last = e.places.PacketIDs(e.options.Member, c.guest == nil)
	case c.session != nil && c.session.link != nil:
		ids = packetIDs{1, door.MaxLinkPacketID}
	default:
		ids = packetIDs{1, math.MaxUint16}
	}
	return ids
}
