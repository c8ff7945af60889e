package routing

import (
	"maps"
	"slices"

	"pontoon/internal/entry"
	"pontoon/internal/journal"
)

// checkpoint is a cursor over all durable state, which is stated again piece by piece while
// traffic goes on. Replay starts where the checkpoint began. There, a change to something not yet
// stated is harmless, because the statement that follows includes it.
type checkpoint struct {
	from journal.Position

	backlog     entry.BacklogID // the next to state, or the one under way
	lastBacklog entry.BacklogID // later ones have all their entries after from
	// place is the last item stated of the backlog under way, and lastPlace is where to stop.
	place, lastPlace entry.Place
	underWay         bool

	will, retained string // the next to state
	willsDone      bool

	dedup, lastDedup entry.Dedup // the next to state, and where to stop
	dedupDone        bool

	interest      string // the next to state
	interestsDone bool
}

func (e *Engine) beginCheckpoint() checkpoint {
	e.write().Counters(e.counters)
	for _, o := range e.pauses.orders {
		e.write().Pause(e.pauseEntry(o.destination))
	}
	if e.cluster != nil {
		e.stateCluster()
	}
	lastDedup, _ := e.dedup.byTime.Max()
	return checkpoint{from: e.write().At, lastBacklog: e.counters.LastBacklog, lastDedup: lastDedup}
}

// stateSome writes the next piece of the checkpoint.
func (e *Engine) stateSome() {
	c := &e.compaction.checkpoint
	// Things that are passed over cost time too, so they count as an entry each.
	budget := int(e.stepBytes()) / entryBytes
	limit := len(e.write().Data) + budget*entryBytes
	room := func() bool {
		budget--
		return budget >= 0 && len(e.write().Data) < limit
	}
	if e.stateBacklogs(c, room) && e.stateWills(c, room) && e.stateDedup(c, room) && e.stateInterests(c, room) && e.stateRetained(c, room) {
		e.compaction.phase = phaseMoving
	}
}

// Each of the following reports whether it has finished.

func (e *Engine) stateBacklogs(c *checkpoint, room func() bool) bool {
	done := true
	e.stored.Ascend(c.backlog, func(id entry.BacklogID, b *backlog) bool {
		if id > c.lastBacklog {
			return false
		}
		if id != c.backlog || !c.underWay {
			c.backlog, c.underWay, c.place, c.lastPlace = id, true, 0, b.lastPlace
			e.stateBacklog(b)
		}
		if done = e.stateItems(c, b, room); done {
			c.backlog, c.underWay = id+1, false
			done = room()
		}
		return done
	})
	return done
}

func (e *Engine) stateBacklog(b *backlog) {
	if e.write().Backlog(b.Backlog); b.visits != nil {
		e.write().Visits(*b.visits)
	}
	for _, s := range sortedValues(b.subscriptions) {
		e.write().Subscribe(s.entry())
	}
	for _, id := range slices.Sorted(maps.Keys(b.inbound)) {
		e.write().Inbound(entry.Inbound{Backlog: b.ID, PacketID: id, Held: true})
	}
}

// stateItems states one range of places. Items move within their backlog from one piece to the
// next, but each is somewhere when its range comes up.
func (e *Engine) stateItems(c *checkpoint, b *backlog, room func() bool) bool {
	for it := range b.itemsAfter(c.place) {
		if it.place > c.lastPlace {
			break
		}
		e.state(b, it)
		if c.place = it.place; !room() {
			return false
		}
	}
	return true
}

func (e *Engine) stateDedup(c *checkpoint, room func() bool) bool {
	if !c.dedupDone {
		c.dedupDone = true
		e.dedup.byTime.Ascend(c.dedup, func(id entry.Dedup) bool {
			if id.UntilMs > c.lastDedup.UntilMs {
				return false
			}
			if c.dedup, c.dedupDone = id, room(); c.dedupDone {
				e.write().Dedup(id)
			}
			return c.dedupDone
		})
	}
	return c.dedupDone
}

func (e *Engine) stateWills(c *checkpoint, room func() bool) bool {
	if !c.willsDone {
		c.willsDone = true
		e.wills.Ascend(c.will, func(clientID string, w *will) bool {
			if c.will, c.willsDone = clientID, room(); c.willsDone {
				e.write().Will(w.Will)
			}
			return c.willsDone
		})
	}
	return c.willsDone
}

func (e *Engine) stateRetained(c *checkpoint, room func() bool) bool {
	for v := range e.retained.From(c.retained) {
		if c.retained = v.topic; !room() {
			return false
		}
		if v.persistent {
			e.write().Retain(v.entry())
		}
	}
	return true
}
