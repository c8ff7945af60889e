package routing

import (
	"cmp"
	"maps"
	"slices"

	"pontoon/configs"
	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/journal"
	"pontoon/internal/topic"
	"pontoon/routing/internal/records"
)

// recordsAt has the one record of each stored message, whose body stays on disk until it is needed.
// They are sorted within each stretch of the journal, which for millions is far quicker than one map.
type recordsAt map[journal.Position][]*records.Record

func (r recordsAt) get(ref entry.Ref) *records.Record {
	const stretchBytes = 64 << 10
	stretch := r[ref.At/stretchBytes]
	i, found := slices.BinarySearchFunc(stretch, ref.At, func(known *records.Record, at journal.Position) int { return cmp.Compare(known.At, at) })
	if !found {
		stretch = slices.Insert(stretch, i, &records.Record{Ref: ref})
		r[ref.At/stretchBytes] = stretch
	}
	return stretch[i]
}

func sortedValues[K cmp.Ordered, V any](m map[K]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

// restore rebuilds the engine from what the journal says, and from what the configuration declares.
func (e *Engine) restore(state *entry.State) {
	e.lock()
	defer e.unlock()
	e.reserveSerials()
	e.restorePauses(sortedValues(state.Pauses))
	known := recordsAt{}
	e.restoreBacklogs(sortedValues(state.Backlogs), known)
	if e.cluster != nil {
		e.restoreCluster(state)
	}
	for _, saved := range sortedValues(state.Retained) {
		e.addRetained(&retainedValue{topic: saved.Topic, publisher: saved.Publisher, record: known.get(saved.Ref), level: saved.Level, version: saved.Version, persistent: true})
	}
	for key, untilMs := range state.Dedup {
		if untilMs > e.nowMs {
			e.addDedup(entry.Dedup{Key: key, UntilMs: untilMs})
		}
	}
	e.restoreSeen()
	wills := sortedValues(state.Wills)
	for _, saved := range wills {
		e.addWill(&will{Will: saved})
	}
	restored := e.stored.Values()
	e.declareAll()
	for _, b := range restored {
		if !b.dropped {
			e.loseConsumers(b)
		}
	}
	for _, saved := range wills {
		if _, lasts := e.sessions.Get(saved.ClientID); !lasts {
			e.publishWill(saved.ClientID)
		}
	}
	e.timers.Run(e.nowMs)
}

// loseConsumers does for a backlog what the end of the last process's connections would have.
func (e *Engine) loseConsumers(b *backlog) {
	switch {
	case b.isGroup() && len(b.sharing.members) == 0:
		e.endGroup(b)
	case b.Shared:
		e.finishWaiting(b, func(it *item) bool { return it.is(flagReleased) })
	default:
		// QoS 0 is never sent twice.
		e.finishWaiting(b, func(it *item) bool { return it.qos == 0 && it.attempts > 0 })
		if b.Session {
			e.skipPacketIDs(b)
			e.startAbsence(b)
		}
	}
}

// skipPacketIDs moves a member of a queue or group away from the ids that it may have had in flight
// from there. Those are not stored, and its client may still answer them.
func (e *Engine) skipPacketIDs(session *backlog) {
	const stride = 20011 // for each start of the gateway
	for _, s := range session.subscriptions {
		if s.shared != nil {
			session.lastPacketID += door.PacketID(e.nextSerial / serialBlock * stride)
			return
		}
	}
}

// restoreBacklogs takes queues and groups before their members, and all before any item.
func (e *Engine) restoreBacklogs(all []*entry.BacklogState, known recordsAt) {
	for _, saved := range all {
		if saved.Backlog.Shared {
			b := e.newShared(saved.Backlog.Name.Filter)
			b.Backlog = saved.Backlog
			e.refreshRights(b)
			e.judgeAll(b)
			e.openShared(b)
		}
	}
	for _, saved := range all {
		if !saved.Backlog.Shared {
			e.restoreSubscriptions(saved)
		}
	}
	for _, saved := range all {
		b, _ := e.stored.Get(saved.Backlog.ID)
		e.restoreItems(b, saved, known)
	}
}

func (e *Engine) restoreSubscriptions(saved *entry.BacklogState) {
	b := &backlog{Backlog: saved.Backlog, inbound: saved.Inbound}
	if saved.Visits.Backlog != 0 {
		b.visits = new(saved.Visits)
	}
	e.refreshRights(b)
	e.register(b)
	e.countInbound(b, len(b.inbound))
	for _, old := range sortedValues(saved.Subscriptions) {
		wanted := e.declaredInstead(b, old.Subscription)
		s := e.addSubscription(b, wanted, old.Slot)
		if s.Filter != old.Filter {
			e.write().Unsubscribe(entry.Unsubscribe{Backlog: b.ID, Filter: old.Filter})
		}
		// A session of format version 1 gets its slots here.
		if s.Filter != old.Filter || s.Selector != old.Selector || s.NoLocal != old.NoLocal || s.slot != old.Slot {
			e.write().Subscribe(s.entry())
		}
	}
}

// declaredInstead gives a durable subscription the terms that the configuration now has for it. It
// keeps its messages.
func (e *Engine) declaredInstead(b *backlog, saved door.Subscription) door.Subscription {
	wanted, declared := e.declared.durables[b.Name]
	if !declared || b.Session || wanted.Filter == saved.Filter && wanted.Selector.String() == saved.Selector.String() && !saved.NoLocal {
		return saved
	}
	return wanted
}

func (e *Engine) restoreItems(b *backlog, saved *entry.BacklogState, known recordsAt) {
	bySlot := map[entry.Slot]*subscription{}
	for _, s := range b.subscriptions {
		if bySlot[s.slot] = s; len(b.subscriptions) == 1 && s.shared == nil {
			bySlot[0] = s
		}
	}
	if b.Shared {
		bySlot[0] = b.sharing.main
	} else if b.link != nil {
		bySlot[0] = b.link.main
	} else if b.peer != nil {
		bySlot[0] = b.peer.main
	} else if b.work != nil {
		bySlot[0] = b.work.main
		e.stir(b)
	}
	var last *notes
	for saved.Items.Len() > 0 {
		// The saved state shrinks as the engine's grows, so that memory never holds both whole.
		first, _ := saved.Items.Remove(saved.Items.Seek(0).Key())
		stated := &first
		it := savedItem(stated)
		via := e.restoreVia(b, stated, bySlot)
		if stated.History != nil {
			it.notes = &notes{via, stated.SubscriptionIDs, *stated.History}
		} else if it.notes = last; last == nil || last.via != via || !slices.Equal(last.subscriptionIDs, stated.SubscriptionIDs) {
			last = &notes{via: via, subscriptionIDs: stated.SubscriptionIDs}
			it.notes = last
		}
		if it.record = known.get(stated.Ref); b.Shared {
			it.packetID = 0
		} else if len(b.subscriptions) > 1 && via.slot != stated.Slot {
			e.state(b, &it) // so that its topic is not looked up again
		}
		b.lastPlace, b.lastPacketID, b.lastSlot = max(b.lastPlace, it.place), cmp.Or(it.packetID, b.lastPacketID), max(b.lastSlot, stated.Slot)
		e.hold(b, &it)
		e.arrive(b, it)
		if via.settings.Thresholds != (configs.Thresholds{}) {
			e.watchThresholds(via)
		}
	}
}

// restoreVia returns the subscription that brought an item. One that has gone since gets a stand-in
// with the settings of the root.
func (e *Engine) restoreVia(b *backlog, stated *entry.Item, bySlot map[entry.Slot]*subscription) *subscription {
	if h := stated.History; h != nil && h.Loan != nil {
		if lender, found := e.stored.Get(h.Loan.Lender); found {
			lender.lastPlace = max(lender.lastPlace, h.Loan.Place)
			return lender.sharing.main
		}
	} else if stated.Slot == 0 && len(b.subscriptions) > 1 && b.link == nil {
		if s := e.matchStored(b, stated.Ref); s != nil {
			return s
		}
	}
	if bySlot[stated.Slot] == nil {
		gone := e.newSubscription(b, door.Subscription{Filter: "#"})
		gone.id, gone.slot = e.subscriptionID(b, ""), stated.Slot
		bySlot[stated.Slot] = gone
	}
	return bySlot[stated.Slot]
}

// matchStored finds the filter of a session that takes a message, which format version 1 did not
// store. Nobody waits for the lock yet. Damage is reported when the message is delivered.
func (e *Engine) matchStored(b *backlog, ref entry.Ref) (best *subscription) {
	m, err := e.readBack(ref)
	if err != nil {
		return nil
	}
	for _, s := range b.subscriptions {
		if s.shared == nil && topic.Matches(s.Filter, m.Topic) && (best == nil || s.outranks(best)) {
			best = s
		}
	}
	return best
}
