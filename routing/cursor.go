package routing

import (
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
	through    turn
	candidates []candidate // by turn
	last       entry.Place // where a browser stops
	returned   int         // since it last had no candidates
	searching  bool        // a chore is on its way
}

type candidate struct {
	turn
	wanted bool // else it is still to be tested
}

func newCursor(s sieve) *cursor { return &cursor{sieve: s, last: math.MaxUint64} }

func (c *cursor) find(t turn) (int, bool) {
	return slices.BinarySearchFunc(c.candidates, t, func(x candidate, t turn) int { return x.compare(t) })
}

func (c *cursor) rewind() { c.through, c.candidates = turn{}, nil }

// reconsider notes an item that has come back, or come late, behind the cursor.
func (c *cursor) reconsider(t turn) {
	if t.compare(c.through) > 0 {
		return
	} else if len(c.candidates) == 0 {
		c.returned = 0
	}
	switch i, found := c.find(t); {
	case found:
		c.candidates[i].wanted = false
	case c.returned < maxReturned:
		c.candidates, c.returned = slices.Insert(c.candidates, i, candidate{turn: t}), c.returned+1
	case i == 0:
		c.through, c.candidates = t.before(), nil
	default:
		c.through, c.candidates = c.candidates[0].before(), nil
	}
}

// lineOf returns the line that one of a consumer's cursors goes through.
func (k *consumer) lineOf(c *cursor) line {
	if k.browses {
		return arrivals{k.backlog}
	} else if c != k.cursor {
		return k.own
	}
	return k.backlog.line()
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
func (e *Engine) nextSelected(k *consumer, c *cursor) *item {
	l := k.lineOf(c)
	for tests := 0; ; {
		if len(c.candidates) == 0 {
			t, next := l.after(c.through)
			if next == nil || next.place > c.last {
				return nil
			}
			c.through, c.candidates = t, append(c.candidates, candidate{turn: t, wanted: c.sieve.passesAll()})
		}
		first := &c.candidates[0]
		it := l.at(first.turn)
		if it != nil && !first.wanted {
			if tests++; c.searching || it.record.Message == nil || tests > maxTestsInline {
				e.search(k, c)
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
func (e *Engine) search(k *consumer, c *cursor) {
	if c.searching {
		return
	}
	l := k.lineOf(c)
	var turns []turn
	var batch []*records.Record
	budget := int64(maxChoreBytes)
	add := func(t turn, it *item) {
		turns, batch, budget = append(turns, t), append(batch, it.record), budget-int64(it.record.Size)
	}
	hasRoom := func() bool { return budget > 0 && len(batch) < maxChoreMessages }
	for _, x := range c.candidates {
		if x.wanted || !hasRoom() {
			continue
		} else if it := l.at(x.turn); it != nil {
			add(x.turn, it)
		}
	}
	for hasRoom() && len(c.candidates) < maxCandidates {
		t, it := l.after(c.through)
		if it == nil || it.place > c.last {
			break
		}
		c.through, c.candidates = t, append(c.candidates, candidate{turn: t})
		add(t, it)
	}
	c.searching = true
	e.later(batch, func(messages []*message.Message) {
		c.searching = false
		e.sift(k, c, turns, messages)
	})
}

// sift tests candidates whose messages are at hand, and lets the consumer go on.
func (e *Engine) sift(k *consumer, c *cursor, turns []turn, messages []*message.Message) {
	if k.left {
		return
	}
	l, unwanted := k.lineOf(c), map[turn]bool{}
	for i, t := range turns {
		it := l.at(t)
		if at, found := c.find(t); found && it != nil && e.sifts(c.sieve, it, messages[i]) {
			c.candidates[at].wanted = true
		} else {
			unwanted[t] = true
		}
	}
	c.candidates = slices.DeleteFunc(c.candidates, func(x candidate) bool { return unwanted[x.turn] })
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
