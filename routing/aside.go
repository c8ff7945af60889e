package routing

import (
	"math"

	"pontoon/routing/internal/timers"
)

// asideItem is an item that no consumer may be given at present: it waits for its time, for a
// transaction, or for a chore.
type asideItem struct {
	item
	timer *timers.Timer
	// reserved says that it belongs to whoever set it aside, and cannot be purged or discarded.
	reserved bool
	// gate is the topic or queue whose pause it waits for, if any. acknowledged says that a transaction has it.
	gate         string
	acknowledged bool
	halts        bool
	gone         bool
}

func (a *asideItem) whereabouts() whereabouts {
	if a.reserved {
		return isInFlight
	}
	return isDelayed
}

func (e *Engine) setAside(b *backlog, a *asideItem) *asideItem {
	if b.aside.Insert(a); a.isInUnit() {
		e.countAside(b, a, +1)
	}
	return a
}

// takeAside returns the item, unless it has been taken already or dropped with its backlog.
func (e *Engine) takeAside(b *backlog, a *asideItem) (item, bool) {
	if a.gone {
		return item{}, false
	}
	a.gone = true
	if b.aside.Remove(a.Key()); a.isInUnit() {
		e.countAside(b, a, -1)
	}
	e.timers.Stop(a.timer)
	if a.halts {
		b.halts--
		e.stir(b)
	}
	return a.item, true
}

// delay keeps an item aside until a time, or until it expires. Under strict_order, nothing passes
// a message that is to be redelivered.
func (e *Engine) delay(b *backlog, it item, untilMs int64) *asideItem {
	a := e.setAside(b, &asideItem{item: it})
	expired := e.expired(&it)
	if a.halts = it.is(flagStrict) && it.notes.Failures > 0 && !expired; a.halts {
		b.halts++
	}
	if expiresMs := e.expiresMs(&it); expiresMs != 0 && !expired {
		untilMs = min(untilMs, expiresMs)
	}
	if untilMs < math.MaxInt64 {
		a.timer = e.timers.At(untilMs, func() {
			due, _ := e.takeAside(b, a)
			e.putBack(b, due)
			e.stir(b)
		})
	}
	return a
}

// takeAllAside removes the items aside that are wanted, and returns them.
func (e *Engine) takeAllAside(b *backlog, wanted func(*asideItem) bool) (taken []item) {
	var found []*asideItem
	for a := range b.aside.From(0) {
		if wanted(*a) {
			found = append(found, *a)
		}
	}
	for _, a := range found {
		it, _ := e.takeAside(b, a)
		taken = append(taken, it)
	}
	return taken
}

// discardIdle drops the waiting and delayed items that are unwanted.
func (e *Engine) discardIdle(b *backlog, why string, unwanted func(*item) bool) {
	waiting := b.takeWaiting(unwanted)
	for _, it := range append(waiting, e.takeAllAside(b, func(a *asideItem) bool { return !a.reserved && unwanted(&a.item) })...) {
		e.countDiscarded(&it, why)
		e.finish(b, &it)
	}
}
