package routing

import (
	"maps"
	"math"
	"slices"

	"pontoon/internal/journal"
	"pontoon/routing/internal/entry"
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
}

func (e *Engine) beginCheckpoint() checkpoint {
	e.write().Counters(e.counters)
	return checkpoint{from: e.write().At, lastBacklog: e.counters.LastBacklog}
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
	if e.stateBacklogs(c, room) && e.stateWills(c, room) && e.stateRetained(c, room) {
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
	e.write().Backlog(b.Backlog)
	for _, s := range sortedValues(b.subscriptions) {
		e.write().Subscribe(entry.Subscribe{Backlog: b.ID, Subscription: s.Subscription})
	}
	for _, id := range slices.Sorted(maps.Keys(b.inbound)) {
		e.write().Inbound(entry.Inbound{Backlog: b.ID, PacketID: id, Held: true})
	}
}

// stateItems states one range of places. Items move between the queue and the consumer from one
// piece to the next, but each is somewhere when its range comes up.
func (e *Engine) stateItems(c *checkpoint, b *backlog, room func() bool) bool {
	after, through := c.place, entry.Place(math.MaxUint64)
	state := func(it *item) {
		if it.place > after && it.place <= through && b.journals(it) {
			e.write().Item(b.itemEntry(it))
		}
	}
	waiting := b.waiting.Items()
	first, _ := slices.BinarySearchFunc(waiting, item{place: after + 1}, byPlace)
	done := true
	for i := first; done && i < len(waiting) && waiting[i].place <= c.lastPlace; i++ {
		state(&waiting[i])
		if done = room(); !done {
			through = waiting[i].place
		}
	}
	if b.consumer != nil {
		for f := b.consumer.oldest; f != nil; f = f.newer {
			state(&f.item)
		}
	}
	for _, delayed := range sortedValues(b.delayed) {
		state(&delayed.item)
	}
	c.place = through
	return done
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
