package routing

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"slices"

	"pontoon/internal/entry"
	"pontoon/internal/message"
	"pontoon/internal/sorted"
)

// spot is an item's place, as an element of a list.
type spot entry.Place

// Key implements sorted.Keyed.
func (s spot) Key() uint64 { return uint64(s) }

// unit is the items of one backlog that have one unit of order, or one JMSXGroupID. At most its first
// waiting item is offered.
type unit struct {
	key entry.Unit
	// aside has those that wait for their time or for a chore, and so hold later ones back.
	waiting, aside sorted.List[spot]
	// out counts those that are in flight or lent, and held those that an open transaction has acknowledged.
	// holder is the consumer that was last given one.
	out, held int
	holder    *consumer

	offered   turn
	offeredIn *ranking // nil if none is
	changed   bool
}

// unitOf names a unit by a message's headers, or else as its destination says. Two names that hash
// alike only wait for each other.
func unitOf(m *message.Message, s *settings, isShared bool, from *origin) entry.Unit {
	var kind, name, group string
	if m.Properties != nil {
		for _, p := range m.Properties.User {
			if (p.Name == "unit-of-order" || p.Name == "JMS_BEA_UnitOfOrder") && name == "" {
				name = p.Value
			} else if p.Name == "JMSXGroupID" && group == "" {
				group = p.Value
			}
		}
	}
	switch {
	case name != "":
	case s.DefaultUnitOfOrder == "none" && (group == "" || !isShared): // one consumer has all groups anyway
		return 0
	case s.DefaultUnitOfOrder == "none":
		kind, name = "group", group
	case s.DefaultUnitOfOrder == "publisher" && m.Publisher == "" && from.conn != nil:
		kind, name = "connection", string(binary.AppendUvarint(nil, cmp.Or(from.conn.generation, from.conn.number)))
	case s.DefaultUnitOfOrder == "publisher" && m.Publisher == "" && from.generation != 0:
		kind, name = "connection", string(binary.AppendUvarint(nil, from.generation))
	case s.DefaultUnitOfOrder == "publisher":
		kind, name = "publisher", m.Publisher
	case s.DefaultUnitOfOrder == "topic":
		kind, name = "topic", m.Topic
	default:
		kind = "destination"
	}
	hash := fnv.New64a()
	hash.Write([]byte(kind + "\x00" + name))
	return entry.NewUnit(hash.Sum64(), kind == "group")
}

// isInUnit leaves out a dead letter, which keeps its unit only for a replay, and a session's loan, which
// belongs to a unit of its lender.
func (it *item) isInUnit() bool {
	return it.notes.Unit != 0 && it.notes.Letter == nil && it.notes.Loan == nil
}

// unitOf returns an item's unit in a backlog that has an order, for a change, or nil if it has none.
func (b *backlog) unitOf(it *item) *unit {
	if !it.isInUnit() {
		return nil
	}
	return b.order.change(it.notes.Unit)
}

func (o *order) change(key entry.Unit) *unit {
	u := o.units[key]
	if u == nil {
		u = &unit{key: key}
		o.units[key] = u
	}
	if !u.changed {
		u.changed, o.changed = true, append(o.changed, u)
	}
	return u
}

// changeUnit returns the unit of an item that is entering or leaving a place other than the waiting ones.
func (e *Engine) changeUnit(b *backlog, key entry.Unit) *unit {
	if b.dropped {
		return new(unit)
	}
	e.stir(b)
	return e.ordered(b).change(key)
}

// countOut notes an item that a consumer is given, or with sign -1 has no longer.
func (e *Engine) countOut(b *backlog, it *item, k *consumer, sign int) {
	u := e.changeUnit(b, it.notes.Unit)
	if u.out += sign; sign >= 0 && k != nil {
		u.holder = k
	}
}

// countAside notes an item that is set aside, or with sign -1 taken from there.
func (e *Engine) countAside(b *backlog, a *asideItem, sign int) {
	switch u := e.changeUnit(b, a.notes.Unit); {
	case a.acknowledged:
		u.held += sign
	case sign > 0:
		u.aside.Insert(spot(a.place))
	default:
		u.aside.Remove(uint64(a.place))
	}
}

// offerUnit offers a unit's first waiting item to all consumers, to its holder alone, or to none.
func (b *backlog) offerUnit(u *unit) {
	var next turn
	var line *ranking
	first, aside := u.waiting.Seek(0), u.aside.Seek(0)
	switch {
	case first == nil, !u.key.IsGroup() && (u.out > 0 || aside != nil && *aside < *first):
	case u.out+u.held == 0:
		line = b.order.common
	case u.holder != nil && !u.holder.left:
		line = u.holder.ownLine()
	}
	if line != nil {
		next = b.waiting.Get(uint64(*first)).turn()
	}
	if line != u.offeredIn || next != u.offered {
		if u.offeredIn != nil {
			u.offeredIn.remove(u.offered)
		}
		if u.offeredIn, u.offered = line, next; line != nil {
			line.add(next)
		}
	} else if line != nil { // it may have been out and back, and a cursor has passed it meanwhile
		line.remove(next)
		line.add(next)
	}
	if u.changed = false; first == nil && aside == nil && u.out+u.held == 0 {
		delete(b.order.units, u.key)
	}
}

// ownLine has the items of the units that the consumer holds.
func (k *consumer) ownLine() *ranking {
	if k.own == nil {
		k.own = newRanking(k.backlog, k)
	}
	return k.own
}

// recallSuccessors takes back the messages that acknowledgements have released, when those are undone.
// Each would otherwise be out ahead of the earlier ones of its unit.
// It returns the consumers that have room by that.
func (c *connection) recallSuccessors(acks []heldAck) (holders []*consumer) {
	e, undone := c.engine, map[*unit]bool{}
	for _, ack := range acks {
		if ack.gone || !ack.isInUnit() || ack.notes.Unit.IsGroup() {
			continue
		}
		u := ack.backlog.order.units[ack.notes.Unit]
		if undone[u] = true; u.out > 0 && !slices.Contains(holders, u.holder) {
			holders = append(holders, u.holder)
		}
	}
	for _, k := range holders {
		var next *flight
		for f := k.oldest; f != nil; f = next {
			if next = f.newer; !f.isInUnit() || !undone[k.backlog.order.units[f.notes.Unit]] {
				continue
			}
			it := k.land(f)
			if f.sent {
				c.revoke(f.tag)
			} else {
				it.attempts--
			}
			e.putBack(k.backlog, it)
		}
	}
	return holders
}
