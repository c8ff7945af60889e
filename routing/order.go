package routing

import (
	"cmp"
	"strings"

	"github.com/tidwall/btree"

	"pontoon/internal/entry"
)

// turn is where an item stands among those that may be delivered: by its rank, and then by arrival.
type turn struct {
	rank  string
	place entry.Place
}

func (t turn) compare(other turn) int {
	return cmp.Or(strings.Compare(t.rank, other.rank), cmp.Compare(t.place, other.place))
}

// before returns a turn from which t is the next.
func (t turn) before() turn { return turn{t.rank, t.place - 1} }

// goesFirst reports whether an item is ahead of any sorting: what a session must send again is, and so is
// a retained value, which must not follow a newer one.
func (it *item) goesFirst() bool { return it.packetID != 0 || it.is(flagFromRetained) }

func (it *item) turn() turn {
	if it.goesFirst() {
		return turn{place: it.place}
	}
	return turn{it.notes.Rank, it.place}
}

// line is waiting items that consumers may take, in their order.
type line interface {
	// after returns the first item after a turn, or nil.
	after(turn) (turn, *item)
	// at returns the item whose turn it is, or nil if that has left the line.
	at(turn) *item
}

// arrivals is the line of a backlog that has no order, and what a browser sees of any.
type arrivals struct{ *backlog }

func (l arrivals) after(t turn) (turn, *item) {
	it := l.waiting.Seek(uint64(t.place) + 1)
	if it == nil {
		return turn{}, nil
	}
	return turn{place: it.place}, it
}

func (l arrivals) at(t turn) *item { return l.waiting.Get(uint64(t.place)) }

// ranking is a line of some of a backlog's waiting items.
type ranking struct {
	backlog *backlog
	turns   *btree.BTreeG[turn]
	// consumer is the only one that may take from it, or nil if all may.
	consumer *consumer
}

func newRanking(b *backlog, only *consumer) *ranking {
	return &ranking{b, btree.NewBTreeGOptions(func(x, y turn) bool { return x.compare(y) < 0 }, btree.Options{NoLocks: true}), only}
}

func (l *ranking) after(t turn) (next turn, it *item) {
	l.turns.Ascend(turn{t.rank, t.place + 1}, func(first turn) bool {
		next, it = first, l.backlog.waiting.Get(uint64(first.place))
		return false
	})
	return next, it
}

func (l *ranking) at(t turn) *item {
	if _, found := l.turns.Get(t); !found {
		return nil
	}
	return l.backlog.waiting.Get(uint64(t.place))
}

func (l *ranking) add(t turn) {
	l.turns.Set(t)
	l.backlog.order.offered++
	if k := l.consumer; k != nil && k.ownCursor != nil {
		k.ownCursor.reconsider(t)
	} else if k == nil && l.backlog.Shared {
		l.backlog.sharing.reconsider(t)
	}
}

func (l *ranking) remove(t turn) {
	if _, found := l.turns.Delete(t); found {
		l.backlog.order.offered--
	}
}

// order is what a backlog has while it holds anything that does not simply go by arrival. Its waiting
// items are then offered through rankings: each by itself, or by its unit when that is free. An item
// whose rank is out of date is in neither, and holds the backlog up until it has a new one.
type order struct {
	common  *ranking
	offered int // in all rankings
	units   map[entry.Unit]*unit
	changed []*unit
	// unranked is nil unless a chore is on its way.
	unranked map[entry.Place]struct{}
}

// needsOrder is on the path of every message.
func (it *item) needsOrder() bool {
	return it.notes.Unit != 0 || it.notes.Rank != "" || it.notes.via.settings.sorting != nil
}

// line returns the one from which all consumers take.
func (b *backlog) line() line {
	if b.order == nil {
		return arrivals{b}
	}
	return b.order.common
}

// ordered returns the backlog's order, which it makes if need be.
func (e *Engine) ordered(b *backlog) *order {
	if b.order == nil {
		b.order = &order{common: newRanking(b, nil), units: map[entry.Unit]*unit{}}
		b.rewindCursors()
		for it := range b.waiting.From(0) {
			if it.needsOrder() {
				e.enterOrder(b, it)
			} else { // as nearly all are, and in their order
				b.order.common.turns.Load(it.turn())
				b.order.offered++
			}
		}
	}
	return b.order
}

func (b *backlog) rewindCursors() {
	if b.Shared {
		for _, k := range b.sharing.selective {
			k.cursor.rewind()
		}
	}
}

// enterOrder takes in an item that has begun to wait in a backlog with an order.
func (e *Engine) enterOrder(b *backlog, it *item) {
	if !it.isRanked() {
		e.rankSoon(b, it.place)
	} else if u := b.unitOf(it); u != nil {
		u.waiting.Insert(spot(it.place))
	} else {
		b.order.common.add(it.turn())
	}
}

// leaveOrder is the inverse of enterOrder.
func (b *backlog) leaveOrder(it *item) {
	if _, found := b.order.unranked[it.place]; found {
		delete(b.order.unranked, it.place)
	} else if u := b.unitOf(it); u != nil {
		u.waiting.Remove(uint64(it.place))
	} else {
		b.order.common.remove(it.turn())
	}
}

// settleOrder brings the rankings up to date, and reports whether they have anything to deliver. It
// comes only before a delivery, since an item that moves is for a moment in no place at all.
func (b *backlog) settleOrder() bool {
	o := b.order
	if o.unranked != nil {
		return false
	}
	for i, u := range o.changed {
		b.offerUnit(u)
		o.changed[i] = nil
	}
	if o.changed = o.changed[:0]; b.waiting.Len() == 0 && len(o.units) == 0 {
		b.order = nil
		b.rewindCursors()
	}
	return o.offered > 0
}

// nextInOrder returns the first item that a consumer wants of those that are offered to it.
func (e *Engine) nextInOrder(k *consumer) *item {
	b := k.backlog
	if !b.settleOrder() {
		return nil
	}
	first := func(l line, c *cursor) (it *item) {
		if c == nil {
			_, it = l.after(turn{})
			return it
		}
		return e.nextSelected(k, c)
	}
	next := first(b.order.common, k.cursor)
	if k.own == nil {
		return next
	} else if k.cursor != nil && k.ownCursor == nil {
		k.ownCursor = newCursor(k.cursor.sieve)
	}
	if own := first(k.own, k.ownCursor); own != nil && (next == nil || own.turn().compare(next.turn()) < 0) {
		return own
	}
	return next
}
