package routing

import "pontoon/internal/entry"

// makeDurable gives a backlog its id. The caller writes its entry.
func (e *Engine) makeDurable(b *backlog) {
	e.counters.LastBacklog++
	b.ID = e.counters.LastBacklog
}

// register makes a backlog known by its names.
func (e *Engine) register(b *backlog) {
	switch {
	case e.registerLink(b), e.registerWork(b), e.registerOutbox(b):
	case b.Session:
		e.sessions.Set(b.Name.ClientID, b)
	case b.Shared:
		e.shared[b.Name.Filter] = b
	case b.durable():
		e.durables[b.Name] = b
	}
	if b.durable() {
		e.stored.Set(b.ID, b)
	}
	e.countBacklog(b, +1)
}

func (e *Engine) unregister(b *backlog) {
	switch {
	case b.work != nil:
		delete(e.works, b.Name)
		e.listed.Delete(b.work.main.id)
	case b.link != nil:
		delete(e.links, b.link.name)
	case b.Session:
		e.sessions.Delete(b.Name.ClientID)
	case b.Shared:
		delete(e.shared, b.Name.Filter)
	case b.durable():
		delete(e.durables, b.Name)
	}
	e.stored.Delete(b.ID)
	e.countBacklog(b, -1)
}

// drop deletes a backlog with all that it holds. Its only consumers may be sessions that have left
// it, and whose deliveries are still to be answered.
func (e *Engine) drop(b *backlog) {
	if b.Session {
		e.returnLoans(b)
	}
	if b.Session && b.durable() && b.link == nil && e.cluster != nil {
		e.recallGuests(b)
	}
	for _, s := range sortedValues(b.subscriptions) {
		e.removeSubscription(s)
	}
	if b.Shared {
		e.closeShared(b)
	} else if b.link != nil {
		e.closeLink(b)
	}
	for _, it := range e.takeAllAside(b, func(a *asideItem) bool { return a.notes.GivenUp == "" }) {
		e.dropWith(b, &it)
	}
	b.waiting.DeleteFunc(func(it *item) bool {
		e.dropWith(b, it)
		return true
	})
	e.timers.Stop(b.end)
	e.timers.Stop(b.sweep)
	e.countInbound(b, -len(b.inbound))
	e.giveRights(b, nil)
	e.unregister(b)
	if b.durable() {
		e.write().Drop(entry.Drop{Backlog: b.ID})
		e.forgot()
	}
	e.recount(b, func() { b.ID, b.dropped, b.order = 0, true, nil })
	e.stir(b) // publishes that it blocked can go on
}

// recount keeps the accounts of a backlog's items right across a change of whether it is durable.
func (e *Engine) recount(b *backlog, change func()) {
	for it := range b.itemsAfter(0) {
		e.countEntry(b, it, -1)
	}
	change()
	for it := range b.itemsAfter(0) {
		e.countEntry(b, it, +1)
	}
}
