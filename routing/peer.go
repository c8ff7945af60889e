package routing

import (
	"context"
	"fmt"

	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/manage"
	"pontoon/internal/message"
)

// What may be on its way to one member.
const (
	outboxWindow      = 16 << 10
	outboxWindowBytes = 8 << 20
	outboxDirectBytes = 32 << 20
)

var errPeerReplaced = door.Refuse(door.TakenOver, "the member has opened another way to this one")

// openPeer admits the connection that takes an outbox, or one that brings another member's.
func (e *Engine) openPeer(c *connection, wanted *door.Peer) error {
	if e.cluster == nil || wanted.Member < 0 || wanted.Member >= len(e.cluster.peers) || e.cluster.peers[wanted.Member] == nil {
		return door.Refuse(door.Invalid, "member %d of %d has no peer %d", e.options.Member, e.places.Members(), wanted.Member)
	}
	p := e.cluster.peers[wanted.Member]
	old := p.sender
	if wanted.Takes {
		if old = nil; p.outbox.owner() != nil {
			old = p.outbox.owner().conn
		}
	}
	if old != nil && !old.ended {
		e.end(old, door.Parting{Cause: errPeerReplaced}, "")
	}
	if c.peer, c.maxDirectBytes = p, outboxDirectBytes; wanted.Takes {
		(&consumer{conn: c, backlog: p.outbox, ack: door.AckCumulative, windows: c.newWindows(outboxWindow, outboxWindowBytes)}).attach()
	} else { // what it repeats is answered only once that is committed
		p.sender, c.caused = c, e.written()
	}
	return nil
}

// post puts an item in an outbox. Its place is a serial's counter, and so is higher than any before,
// even if the outbox was empty at a restart.
func (e *Engine) post(p *peer, it item) {
	p.outbox.lastPlace = entry.Place(e.newID().Serial&(1<<message.CounterBits-1)) - 1
	if e.enqueue(p.outbox, it); !it.is(flagTransient) {
		p.kept = p.outbox.lastPlace
	}
	e.dispatch(p.outbox)
}

// handToPeer is handOver for an outbox. Expiry, pauses and policies are for the member that delivers.
func (e *Engine) handToPeer(f *flight, event *door.Event) bool {
	k := f.consumer
	if event.Message, f.loaded, f.sent = f.message(), nil, true; !k.isAuto(f.level) {
		event.Tag = f.tag
		return true
	}
	it := k.land(f)
	e.finish(k.backlog, &it)
	e.refill(&k.windows.auto)
	return true
}

// noteArrival follows the other member's acknowledgement.
func (e *Engine) noteArrival(p *peer, through door.Tag) {
	p.arrived = entry.Place(through)
	e.cluster.hasMoved = len(e.cluster.confirming) > 0
}

// marks returns the end of each outbox, by member.
func (c *cluster) marks() []entry.Place {
	marks := make([]entry.Place, len(c.peers))
	for p := range c.others {
		marks[p.member] = p.kept
	}
	return marks
}

// behind returns a member that has yet to commit what was in its outbox at the marks, or nil.
func (c *cluster) behind(marks []entry.Place) *peer {
	for p := range c.others {
		if p.arrived < marks[p.member] {
			return p
		}
	}
	return nil
}

// Outboxes implements manage.Member.
func (m manager) Outboxes() (rows []manage.Outbox, err error) {
	if m.cluster == nil {
		return nil, nil
	}
	err = m.locked(func() error {
		for p := range m.cluster.others {
			rows = append(rows, manage.Outbox{
				From: m.options.Member, To: p.member, Connected: p.outbox.owner() != nil, Filters: p.filters,
				Messages: p.main.buffered, Bytes: p.main.bufferedBytes, Sent: p.main.published, Missed: p.main.rejected,
			})
		}
		return nil
	})
	return rows, err
}

// Flush implements manage.Member.
func (m manager) Flush(ctx context.Context) error {
	if m.cluster == nil {
		return nil
	}
	var marks []entry.Place
	var late *peer
	err := m.awaitUntil(ctx, func() bool {
		if marks == nil { // an operator is also to see what would be told at the next tick
			m.reviewTroubles()
			m.tellRefusals()
			m.settleCluster()
			marks = m.cluster.marks()
		}
		late = m.cluster.behind(marks)
		return late == nil
	})
	if err != nil && late != nil {
		return fmt.Errorf("member %d has messages for member %d that have not arrived: %w", m.options.Member, late.member, err)
	}
	return err
}

// Serves implements manage.Member.
func (m manager) Serves() error {
	return m.locked(func() error {
		if !m.cluster.isGreeted() {
			return errNotGreeted
		}
		return nil
	})
}
