package journal

import (
	"errors"
	"fmt"
)

// Gap is a run of records that a damaged log has lost.
type Gap struct {
	// Records is how many. At the log's end it is the least.
	Records uint64
	// From is the position of the first commit that has lost any part, and To the one at which the
	// log goes on. To is zero for a gap at the end.
	From, To Position
}

// Remains is all that can still be read of a damaged log.
type Remains struct {
	stream  Stream
	state   StreamState
	extent  Extent
	Gaps    []Gap
	Records uint64
}

// Survey reads a whole stream, passing over what is damaged.
func Survey(stream Stream, witness Witness, progress func(done, total int64)) (*Remains, error) {
	state, err := stream.State()
	if err != nil {
		return nil, fmt.Errorf("read the journal's state: %w", err)
	}
	seen, err := witness.Seen()
	if err != nil {
		return nil, err
	}
	r := &Remains{stream: stream, state: state}
	var first, last *part
	var whole Position // the end of the last whole commit
	if err := r.scan(func(p *part, missing uint64) error {
		if first == nil {
			first, whole = p, p.start
		} else if missing > 0 {
			r.Gaps = append(r.Gaps, Gap{missing, whole, p.start})
		}
		if r.Records, last = r.Records+1, p; p.endsCommit() {
			whole = p.end()
		}
		progress(int64(p.sequence-state.First), int64(state.Last-state.First))
		return nil
	}); err != nil {
		return nil, err
	} else if first == nil {
		return nil, damaged("none of its records can be read")
	}
	if first.ordinal > last.keepOrdinal {
		r.Gaps = append([]Gap{{first.ordinal - last.keepOrdinal, 0, first.start}}, r.Gaps...)
	}
	if seen > last.ordinal {
		r.Gaps = append(r.Gaps, Gap{Records: seen - last.ordinal, From: whole})
	}
	r.extent = Extent{last.incarnation, first.start, last.replayFrom, last.end()}
	return r, nil
}

// Extent describes what is left.
func (r *Remains) Extent() Extent { return r.extent }

// Replayed reports whether replay would have needed anything of a gap. One before the checkpoint has
// cost only the messages that lay in it.
func (r *Remains) Replayed(gap Gap) bool { return gap.To == 0 || gap.To > r.extent.ReplayFrom }

// Commits visits each whole commit since the last checkpoint began. If any of those is lost, it starts
// with the oldest that is kept, which may state the same.
func (r *Remains) Commits(visit Visit) error {
	from := r.extent.ReplayFrom
	for _, gap := range r.Gaps {
		if gap.To > from {
			from = 0
		}
	}
	var commit gatherer
	return r.scan(func(p *part, missing uint64) error {
		if commit.open = commit.open && missing == 0; p.start < from {
			return nil
		}
		return commit.add(p, visit)
	})
}

// Pieces visits all bytes that can be read, in order.
func (r *Remains) Pieces(visit Visit) error {
	return r.scan(func(p *part, _ uint64) error { return visit(p.start, p.data) })
}

// scan visits each record that is sound and in its place, with the number that are missing before it.
func (r *Remains) scan(visit func(p *part, missing uint64) error) error {
	var previous *part
	for from := r.state.First; from <= r.state.Last && r.state.Records > 0; from++ {
		records, err := r.stream.Read(from, scanBytes)
		if err != nil && !errors.Is(err, ErrNoRecord) && !errors.Is(err, ErrDamaged) {
			return fmt.Errorf("read the journal: %w", err)
		}
		for _, record := range records {
			from = record.Sequence
			p, err := parsePart(record.Sequence, record.Data)
			if errors.Is(err, ErrMismatch) {
				return err
			}
			var missing uint64
			if err != nil || previous != nil && (p.incarnation != previous.incarnation || p.ordinal <= previous.ordinal || p.start < previous.end()) {
				continue
			} else if previous != nil {
				missing = p.ordinal - previous.ordinal - 1
			}
			if err := visit(p, missing); err != nil {
				return err
			}
			previous = p
		}
	}
	return nil
}
