package survey

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"slices"
	"strconv"

	"pontoon/internal/manage"
)

const (
	// maxPageBytes is about the most that the messages of one page take.
	maxPageBytes = 32 << 20
	// maxCauses bounds the causes that the result of a replay tells apart.
	maxCauses = 100
)

// An age places a message among those of other members. They are compared by their members' clocks.
type age struct {
	// HeldMs is when it became a dead letter, or else SentMs.
	HeldMs, SentMs int64
	Serial         uint64
	Bytes          int
}

func ageOf(h manage.Held) age {
	a := age{h.Message.TimestampMs, h.Message.TimestampMs, uint64(h.Message.ID.Serial), h.Message.Size()}
	if h.Letter != nil {
		a.HeldMs = h.Letter.TimeMs
	}
	return a
}

func (a age) isBefore(b age) bool {
	return cmp.Or(cmp.Compare(a.HeldMs, b.HeldMs), cmp.Compare(a.SentMs, b.SentMs), cmp.Compare(a.Serial, b.Serial)) < 0
}

// oldest returns the list with the oldest head, or -1 if all are empty. Merging by it keeps each list's own order.
func oldest[T any](lists [][]T, ageOf func(T) age) int {
	found := -1
	for i, list := range lists {
		if len(list) > 0 && (found < 0 || ageOf(list[0]).isBefore(ageOf(lists[found][0]))) {
			found = i
		}
	}
	return found
}

// bookmarks has the cursor of each member whose part has not been listed to its end.
type bookmarks map[int]string

func parseBookmarks(cursor string, members []int, count int) (bookmarks, error) {
	marks := bookmarks{}
	if cursor == "" {
		for _, member := range members {
			marks[member] = ""
		}
		return marks, nil
	}
	values, err := url.ParseQuery(cursor)
	if err != nil || len(values) == 0 {
		return nil, errBadCursor(cursor)
	}
	for key := range values {
		member, err := strconv.Atoi(key)
		if err != nil || member < 0 || member >= count {
			return nil, errBadCursor(cursor)
		} else if slices.Contains(members, member) {
			marks[member] = values.Get(key)
		}
	}
	return marks, nil
}

func (b bookmarks) String() string {
	values := url.Values{}
	for member, cursor := range b {
		values.Set(strconv.Itoa(member), cursor)
	}
	return values.Encode()
}

// listMessages lists the parts of a backlog as one, oldest first. A member's cursor only comes with the end of
// a page, so it first finds out how many messages each member adds to this page, and then asks for just those.
// Whatever changes in between, no message is skipped or listed twice.
func (s *Survey) listMessages(ctx context.Context, members []int, q request) (list manage.List[manage.Held], err error) {
	marks, err := parseBookmarks(q.Page.Cursor, members, s.options.Map().Members())
	if err != nil {
		return list, err
	}
	counts, err := s.shareOut(ctx, marks, q)
	if err != nil {
		return list, err
	}
	var parts [][]manage.Held
	for _, o := range s.askEach(ctx, slices.Sorted(maps.Keys(counts)), func(member int) request {
		own := q
		own.Page = manage.Page{Cursor: marks[member], Limit: counts[member]}
		return own
	}) {
		part, err := o.messages()
		if err != nil {
			return list, err
		}
		for i := range part.Items {
			part.Items[i].Member = new(o.member)
		}
		parts = append(parts, part.Items)
		marks.advance(o.member, part.Next)
	}
	for i := oldest(parts, ageOf); i >= 0; i = oldest(parts, ageOf) {
		list.Items, parts[i] = append(list.Items, parts[i][0]), parts[i][1:]
	}
	list.Next = marks.String()
	return list, nil
}

func (b bookmarks) advance(member int, next string) {
	if b[member] = next; next == "" {
		delete(b, member)
	}
}

// shareOut returns how many messages each member adds to a page, and advances the bookmarks of those that have none.
func (s *Survey) shareOut(ctx context.Context, marks bookmarks, q request) (map[int]int, error) {
	members := slices.Sorted(maps.Keys(marks))
	if len(members) == 1 {
		return map[int]int{members[0]: q.Page.Limit}, nil
	}
	outcomes := s.askEach(ctx, members, func(member int) request {
		own := q
		own.AgesOnly, own.Page.Cursor = true, marks[member]
		return own
	})
	if err := firstError(outcomes); err != nil {
		return nil, err
	}
	// A part that has more than it has shown ends the page, since its next message may be the oldest.
	ages, counts, isCut := make([][]age, len(outcomes)), map[int]int{}, false
	for i, o := range outcomes {
		if ages[i] = o.Ages; len(o.Ages) == 0 {
			marks.advance(o.member, o.Next)
			isCut = isCut || o.Next != ""
		}
	}
	for taken, bytes := 0, 0; !isCut && taken < q.Page.Limit && bytes < maxPageBytes; taken++ {
		i := oldest(ages, func(a age) age { return a })
		if i < 0 {
			break
		}
		counts[members[i]]++
		bytes, ages[i] = bytes+ages[i][0].Bytes, ages[i][1:]
		isCut = len(ages[i]) == 0 && outcomes[i].Next != ""
	}
	return counts, nil
}

// letterParts returns the members that have a part of a selection's queue, and gives that its id.
func (s *Survey) letterParts(ctx context.Context, selection *manage.Selection) ([]int, error) {
	if selection.Queue == "" {
		return s.everyone(), nil
	}
	b, err := s.find(ctx, manage.Ref{Queue: true, ID: selection.Queue})
	selection.Queue = b.ref.ID
	return b.members, err
}

// DeadLetters implements manage.Engine.
func (s *Survey) DeadLetters(ctx context.Context, selection manage.Selection, page manage.Page) (manage.List[manage.Held], error) {
	s.flushFirst(ctx, page)
	members, err := s.letterParts(ctx, &selection)
	if err != nil {
		return manage.List[manage.Held]{}, err
	}
	return s.listMessages(ctx, members, request{Op: opDeadLetters, Selection: selection, Page: page})
}

func (s *Survey) changeLetters(ctx context.Context, change op, selection manage.Selection) ([]outcome, error) {
	s.flush(ctx)
	members, err := s.letterParts(ctx, &selection)
	if err != nil {
		return nil, err
	}
	return s.askAll(ctx, members, request{Op: change, Selection: selection}), nil
}

// Replay implements manage.Engine. A dead letter is on the member of the subscription that missed it.
func (s *Survey) Replay(ctx context.Context, selection manage.Selection) (sum manage.Replayed, err error) {
	outcomes, err := s.changeLetters(ctx, opReplay, selection)
	for _, o := range outcomes {
		sum.Replayed += o.Replayed.Replayed
		sum.Remaining += o.Replayed.Remaining
		for cause, count := range o.Replayed.Why {
			if sum.Why == nil {
				sum.Why = map[string]int{}
			} else if sum.Why[cause] == 0 && len(sum.Why) >= maxCauses {
				cause = "other causes"
			}
			sum.Why[cause] += count
		}
	}
	return sum, cmp.Or(err, changeError(outcomes))
}

// PurgeDeadLetters implements manage.Engine.
func (s *Survey) PurgeDeadLetters(ctx context.Context, selection manage.Selection) (int, error) {
	outcomes, err := s.changeLetters(ctx, opPurgeDeadLetters, selection)
	if err != nil {
		return 0, err
	}
	return total(outcomes)
}
