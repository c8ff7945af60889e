package routing

import (
	"cmp"
	"math"
	"slices"

	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/message"
	"pontoon/internal/selector"
	"pontoon/routing/internal/records"
)

const (
	// maxTestsInline is how many messages a selector is tried on before the search becomes a chore.
	maxTestsInline = 64
	// maxCandidates bounds how far a search runs ahead of its consumer.
	maxCandidates = 4 * maxChoreMessages
	// maxReturned is how many items may come back behind a cursor before it goes back itself.
	maxReturned = 64
)

// cursor is how far a consumer that passes items over has looked through a shared backlog. The
// only waiting items up to there that it may want are its candidates.
type cursor struct {
	sieve      sieve
	through    entry.Place
	candidates []candidate // by place
	last       entry.Place // where a browser stops
	returned   int         // since it last had no candidates
	searching  bool        // a chore is on its way
}

type candidate struct {
	place  entry.Place
	wanted bool // else it is still to be tested
}

func newCursor(s sieve) *cursor { return &cursor{sieve: s, last: math.MaxUint64} }

func (c *cursor) find(place entry.Place) (int, bool) {
	return slices.BinarySearchFunc(c.candidates, place, func(x candidate, place entry.Place) int { return cmp.Compare(x.place, place) })
}

// reconsider notes an item that has come back, or come late, behind the cursor.
func (c *cursor) reconsider(place entry.Place) {
	if place > c.through {
		return
	} else if len(c.candidates) == 0 {
		c.returned = 0
	}
	switch i, found := c.find(place); {
	case found:
		c.candidates[i].wanted = false
	case c.returned < maxReturned:
		c.candidates, c.returned = slices.Insert(c.candidates, i, candidate{place: place}), c.returned+1
	default:
		c.through, c.candidates = min(place, c.candidates[0].place)-1, nil
	}
}

// examined is the message that a selector was last tried on, with all that was worked out about it.
// The consumers of a queue each try theirs in turn.
type examined struct {
	stored  *message.Message
	notes   *notes
	subject selector.Subject
}

func (e *Engine) selects(s *selector.Selector, it *item, m *message.Message) bool {
	if s == nil {
		return true
	}
	x := &e.examined
	if x.stored != m || x.notes != it.notes {
		x.stored, x.notes, x.subject.Message = m, it.notes, e.view(it, m)
	}
	x.subject.Deliveries = int(it.attempts)
	return s.Matches(&x.subject)
}

// nextSelected returns the first waiting item that a consumer's selector wants. If that takes long,
// or needs messages that are only in the journal, it returns nil and has a chore go on.
func (e *Engine) nextSelected(k *consumer) *item {
	b, c := k.backlog, k.cursor
	for tests := 0; ; {
		if len(c.candidates) == 0 {
			next := b.waiting.Seek(uint64(c.through) + 1)
			if next == nil || next.place > c.last {
				return nil
			}
			c.through, c.candidates = next.place, append(c.candidates, candidate{place: next.place, wanted: c.sieve.passesAll()})
		}
		first := &c.candidates[0]
		it := b.waiting.Get(uint64(first.place))
		if it != nil && !first.wanted {
			if tests++; c.searching || it.record.Message == nil || tests > maxTestsInline {
				e.search(k)
				return nil
			}
			first.wanted = e.sifts(c.sieve, it, it.record.Message)
		}
		if it != nil && first.wanted {
			return it
		}
		c.pop()
	}
}

func (c *cursor) pop() {
	if len(c.candidates) == 1 {
		c.candidates = c.candidates[:0]
	} else {
		c.candidates = c.candidates[1:]
	}
}

// search has a chore test a consumer's next candidates, as many as are worth one read.
func (e *Engine) search(k *consumer) {
	b, c := k.backlog, k.cursor
	if c.searching {
		return
	}
	var places []entry.Place
	var batch []*records.Record
	budget := int64(maxChoreBytes)
	add := func(it *item) {
		places, batch, budget = append(places, it.place), append(batch, it.record), budget-int64(it.record.Size)
	}
	hasRoom := func() bool { return budget > 0 && len(batch) < maxChoreMessages }
	for _, x := range c.candidates {
		if it := b.waiting.Get(uint64(x.place)); it != nil && !x.wanted && hasRoom() {
			add(it)
		}
	}
	for it := range b.waiting.From(uint64(c.through) + 1) {
		if !hasRoom() || it.place > c.last || len(c.candidates) >= maxCandidates {
			break
		}
		c.through, c.candidates = it.place, append(c.candidates, candidate{place: it.place})
		add(it)
	}
	c.searching = true
	e.later(batch, func(messages []*message.Message) {
		c.searching = false
		e.sift(k, places, messages)
	})
}

// sift tests candidates whose messages are at hand, and lets the consumer go on.
func (e *Engine) sift(k *consumer, places []entry.Place, messages []*message.Message) {
	if k.left {
		return
	}
	c, unwanted := k.cursor, map[entry.Place]bool{}
	for i, place := range places {
		it := k.backlog.waiting.Get(uint64(place))
		if at, found := c.find(place); found && it != nil && e.sifts(c.sieve, it, messages[i]) {
			c.candidates[at].wanted = true
		} else {
			unwanted[place] = true
		}
	}
	c.candidates = slices.DeleteFunc(c.candidates, func(x candidate) bool { return unwanted[x.place] })
	if !k.browses {
		e.dispatch(k.backlog)
	} else if k.starvedIn == nil {
		e.browse(k)
	}
}

// browse shows a browser the next items that waited when it began, and then tells it so.
func (e *Engine) browse(k *consumer) {
	if k.halted = k.isBarred(); k.halted {
		return
	}
	for it := e.nextFor(k); it != nil; it = e.nextFor(k) {
		if w := &k.windows.auto; !w.hasRoom() {
			k.starve(w)
			return
		}
		shown := *it
		shown.attempts = max(shown.attempts+1, shown.attempts)
		k.cursor.pop()
		e.records.Hold(shown.record)
		e.emitFlight(k.launch(shown, k.member.QoS))
	}
	if !k.cursor.searching {
		e.emit(k.conn, &output{Event: door.Event{Kind: door.KindBrowsed, Consumer: k.id}}, k.barrier)
	}
}
