package backup

import (
	"cmp"
	"fmt"
	"slices"

	"pontoon/internal/entry"
	"pontoon/internal/journal"
	"pontoon/internal/message"
)

// take is given a message in its stored form, and returns the position that it is to have. stored is
// nil if the source lacks any of it.
type take func(ref entry.Ref, stored []byte) (journal.Position, error)

// moveMessages has each message of a state taken once, in the order of their positions, and points
// the state's references to the new ones.
func moveMessages(source Source, state *entry.State, summary *Summary, take take) error {
	refs := slices.SortedFunc(state.Refs, func(a, b *entry.Ref) int { return cmp.Compare(a.At, b.At) })
	finish := func(stored []byte) error {
		first := *refs[0]
		to, err := take(first, stored)
		for ; len(refs) > 0 && refs[0].At == first.At; refs = refs[1:] {
			refs[0].At = to
		}
		if stored != nil {
			summary.Messages, summary.Bytes = summary.Messages+1, summary.Bytes+int64(len(stored))
		}
		return err
	}
	var begun []byte // of a message that goes on in the next piece
	err := source.Pieces(func(at journal.Position, data []byte) (err error) {
		for end := at + journal.Position(len(data)); err == nil && len(refs) > 0; begun = begun[:0] {
			switch from, to := refs[0].At+journal.Position(len(begun)), refs[0].End(); {
			case from < at:
				err = finish(nil)
			case to > end:
				begun = append(begun, data[min(from, end)-at:]...)
				return nil
			case len(begun) == 0:
				err = finish(data[from-at : to-at])
			default:
				begun = append(begun, data[from-at:to-at]...)
				err = finish(begun)
			}
		}
		return err
	})
	for err == nil && len(refs) > 0 {
		err = finish(nil)
	}
	return err
}

// needAll is take for a source that must be whole.
func needAll(take take) take {
	return func(ref entry.Ref, stored []byte) (journal.Position, error) {
		if stored == nil {
			return 0, fmt.Errorf("%w: the message at position %d is gone", journal.ErrDamaged, ref.At)
		} else if _, err := message.ParseStored(stored); err != nil {
			return 0, fmt.Errorf("%w: at position %d: %w", journal.ErrDamaged, ref.At, err)
		}
		return take(ref, stored)
	}
}
