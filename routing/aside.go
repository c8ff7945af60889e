package routing

import "pontoon/routing/internal/timers"

// asideItem is an item that no consumer may be given at present: it waits for its time, for a
// transaction, or for a chore.
type asideItem struct {
	item
	timer *timers.Timer
	// reserved says that it belongs to whoever set it aside, and cannot be purged or discarded.
	reserved bool
	halts    bool
	gone     bool
}

func (a *asideItem) whereabouts() whereabouts {
	if a.reserved {
		return isInFlight
	}
	return isDelayed
}

func (b *backlog) setAside(it item, reserved bool) *asideItem {
	a := &asideItem{item: it, reserved: reserved}
	b.aside.Insert(a)
	return a
}

// takeAside returns the item, unless it has been taken already or dropped with its backlog.
func (e *Engine) takeAside(b *backlog, a *asideItem) (item, bool) {
	if a.gone {
		return item{}, false
	}
	a.gone = true
	b.aside.Remove(a.Key())
	e.timers.Stop(a.timer)
	if a.halts {
		b.halts--
		e.stir(b)
	}
	return a.item, true
}

// delay keeps an item aside until a time, or until it expires. Under strict_order, nothing passes
// a message that is to be redelivered.
func (e *Engine) delay(b *backlog, it item, untilMs int64) {
	a := b.setAside(it, false)
	expired := e.expired(&it)
	if a.halts = it.is(flagStrict) && it.notes.Failures > 0 && !expired; a.halts {
		b.halts++
	}
	if expiresMs := e.expiresMs(&it); expiresMs != 0 && !expired {
		untilMs = min(untilMs, expiresMs)
	}
	a.timer = e.timers.At(untilMs, func() {
		due, _ := e.takeAside(b, a)
		e.putBack(b, due)
		e.stir(b)
	})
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

// finishDelayed ends the delayed items that are done.
func (e *Engine) finishDelayed(b *backlog, done func(*item) bool) {
	for _, it := range e.takeAllAside(b, func(a *asideItem) bool { return !a.reserved && done(&a.item) }) {
		e.finish(b, &it)
	}
}
