package journal

import "errors"

// Gap is a run of records that a damaged log has lost.
type Gap struct {
	// Records is how many. At the log's end it is the least.
	Records uint64
	// From is the position of the first commit that has lost any part, and To the one at which the
	// log goes on. To is zero for a gap at the end.
	From, To Position
}

// Records visits, in their order and as often as it is called, all that may be records of a log.
type Records func(visit func(record []byte) error) error

// Remains is all that can still be read of a damaged log.
type Remains struct {
	records Records
	extent  Extent
	// checkpointEnd is where the last checkpoint had been written whole, or zero if there is none.
	checkpointEnd Position
	Gaps          []Gap
}

// Survey reads a whole log, passing over what is damaged.
func Survey(records Records, witness Witness) (*Remains, error) {
	seen, err := witness.Seen()
	if err != nil {
		return nil, err
	}
	r := &Remains{records: records}
	var first, last part
	var whole Position // the end of the last whole commit
	if err := r.scan(func(p *part, missing uint64) error {
		if first.ordinal == 0 {
			first, whole = *p, p.start
		} else if missing > 0 {
			r.Gaps = append(r.Gaps, Gap{missing, whole, p.start})
		}
		if p.replayFrom != last.replayFrom {
			r.checkpointEnd = p.start
		}
		if last = *p; p.endsCommit() {
			whole = p.end()
		}
		return nil
	}); err != nil {
		return nil, err
	} else if first.ordinal == 0 {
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

// InCheckpoint reports whether a gap may have held part of the last checkpoint, and so state of any age.
func (r *Remains) InCheckpoint(gap Gap) bool {
	return gap.To > r.extent.ReplayFrom && (gap.From < r.checkpointEnd || gap.From == 0)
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
	var previous header
	var end Position
	return r.records(func(record []byte) error {
		p, err := parsePart(0, record)
		var missing uint64
		switch {
		case errors.Is(err, ErrMismatch):
			return err
		case err != nil:
			return nil
		case previous.ordinal == 0:
		case p.incarnation != previous.incarnation || p.ordinal <= previous.ordinal || p.start < end:
			return nil
		default:
			missing = p.ordinal - previous.ordinal - 1
		}
		previous, end = p.header, p.end()
		return visit(p, missing)
	})
}
