package backup

import (
	"slices"

	"pontoon/internal/entry"
	"pontoon/internal/journal"
	"pontoon/internal/message"
)

// gapReplay replays a journal that has gaps, and works out from their two sides what was in them.
type gapReplay struct {
	state  *entry.State
	gaps   []Gap
	passed int // of the gaps
	dated  int // of the gaps, those that have their Next
	// missed counts the gaps so far in which changes of state were lost.
	missed int

	newest   Landmark // the latest message so far
	backlogs map[entry.BacklogID]*trail
	strays   *strays // nil unless a checkpoint is damaged
}

// trail follows one backlog across the gaps. It gives out its places in turn, so those that no entry
// names went to messages that are lost.
type trail struct {
	last   entry.Place // the highest that any entry has named
	missed int         // gapReplay.missed when its newest message came
	// skipped has the places that may have been given out in gaps, and explained those among them
	// whose items were settled or stated later.
	skipped   []placeRange
	explained map[entry.Place]struct{}
}

type placeRange struct{ first, last entry.Place }

func newGapReplay(remains *journal.Remains) *gapReplay {
	r := &gapReplay{state: entry.NewState(), backlogs: map[entry.BacklogID]*trail{}}
	for _, gap := range remains.Gaps {
		r.gaps = append(r.gaps, Gap{Gap: gap, HeldChanges: remains.Replayed(gap), InCheckpoint: remains.InCheckpoint(gap)})
		if remains.InCheckpoint(gap) {
			r.strays = newStrays()
		}
	}
	return r
}

func (r *gapReplay) commit(at journal.Position, data []byte) error {
	for r.passed < len(r.gaps) && r.gaps[r.passed].To != 0 && r.gaps[r.passed].To <= at {
		r.pass()
	}
	var first, last entry.Ref // of the messages that were published in this commit
	err := entry.Read(at, data, func(e any) {
		ref := r.apply(at, e)
		if r.strays != nil && ref.At != 0 {
			r.strays.claim(ref.Serial)
		}
		if ref.At >= at && ref.End() <= at+journal.Position(len(data)) && ref.Serial > max(last.Serial, r.newest.ID.Serial) {
			if last = ref; first.At == 0 {
				first = ref
			}
		}
	})
	if err == nil && r.strays != nil {
		err = entry.Messages(at, data, r.strays.meet)
	}
	if first.At == 0 {
		return err
	}
	landmark := func(ref entry.Ref) (l Landmark) {
		if m, err := message.ParseStored(data[ref.At-at : ref.End()-at]); err == nil {
			l = Landmark{m.ID, m.TimestampMs}
		}
		return l
	}
	for ; r.dated < r.passed; r.dated++ {
		r.gaps[r.dated].Next = landmark(first)
	}
	r.newest = landmark(last)
	return err
}

func (r *gapReplay) pass() {
	gap := &r.gaps[r.passed]
	if r.passed, gap.Previous = r.passed+1, r.newest; gap.HeldChanges {
		r.missed++
		forgetInbound(r.state)
	}
}

func (r *gapReplay) finish() {
	for r.passed < len(r.gaps) {
		r.pass()
	}
	r.state.FollowCopies()
	if r.strays != nil {
		r.strays.gather(r.state)
	}
}

// apply takes an entry of the commit at a position, and returns the message that it refers to, if any.
func (r *gapReplay) apply(at journal.Position, e any) (ref entry.Ref) {
	switch e := e.(type) {
	case entry.Item:
		if t := r.explain(e.Backlog, e.Place); e.Ref.At >= at {
			t.missed = r.missed
		}
		ref = e.Ref
	case entry.Settle:
		r.explain(e.Backlog, e.Place)
	case entry.Retain:
		ref = e.Ref
	}
	r.state.Apply(e)
	return ref
}

func (r *gapReplay) explain(id entry.BacklogID, place entry.Place) *trail {
	t := r.backlogs[id]
	if t == nil {
		t = &trail{last: place, missed: r.missed, explained: map[entry.Place]struct{}{}}
		r.backlogs[id] = t
	}
	if t.missed < r.missed && place > t.last+1 {
		t.skipped = append(t.skipped, placeRange{t.last + 1, place - 1})
	} else if place < t.last && slices.ContainsFunc(t.skipped, func(p placeRange) bool { return p.first <= place && place <= p.last }) {
		t.explained[place] = struct{}{}
	}
	t.last = max(t.last, place)
	return t
}

// unaccounted returns about how many messages a backlog took in the gaps, and had not yet settled.
func (r *gapReplay) unaccounted(id entry.BacklogID) (messages int) {
	if t := r.backlogs[id]; t != nil {
		for _, p := range t.skipped {
			messages += int(p.last-p.first) + 1
		}
		messages -= len(t.explained)
	}
	return messages
}
