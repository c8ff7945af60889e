package routing

import (
	"context"
	"fmt"
	"strconv"

	"pontoon/internal/entry"
	"pontoon/internal/journal"
	"pontoon/internal/manage"
	"pontoon/internal/message"
	"pontoon/routing/internal/records"
)

const (
	// maxRowsPerPage is how many rows a list looks at, under one hold of the lock, to fill a page.
	maxRowsPerPage = 16 << 10
	// maxPageBytes is about the most that the messages of one page take.
	maxPageBytes = 32 << 20
)

// manager implements manage.Engine.
type manager struct {
	*Engine
	// await returns once a position is committed.
	await func(context.Context, journal.Position) error
}

// Manager returns the operator's view of the engine. Run must be running for it to change anything.
func (e *Engine) Manager() manage.Engine { return manager{e, e.awaitCommit} }

func (e *Engine) awaitCommit(ctx context.Context, barrier journal.Position) error {
	return e.awaitUntil(ctx, func() bool { return e.commits.committed >= barrier })
}

// awaitUntil tests a condition under the lock, now and after each commit.
func (e *Engine) awaitUntil(ctx context.Context, holds func() bool) error {
	for {
		var done <-chan struct{}
		if err := e.locked(func() error {
			if !holds() {
				done = e.commits.nextDone()
			}
			return nil
		}); err != nil || done == nil {
			return err
		}
		select {
		case <-done:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// locked runs work under the lock, unless the engine has failed.
func (e *Engine) locked(work func() error) error {
	e.lock()
	defer e.unlock()
	if e.failure != nil {
		return errJournalFailed
	}
	return work()
}

// change runs work under the lock, and returns once all that it has seen or written is committed.
func (m manager) change(ctx context.Context, work func() error) error {
	var barrier journal.Position
	if err := m.locked(func() error {
		defer func() { barrier = m.written() }()
		return work()
	}); err != nil {
		return err
	}
	return m.await(ctx, barrier)
}

// sighting is an item as it was when a walk came by.
type sighting struct {
	item
	where whereabouts
	// message is nil unless the walk has asked for it.
	message *message.Message
}

// walk goes through the items that a backlog has when it starts, a piece at a time, so that traffic
// goes on and messages can be read back in between.
type walk struct {
	backlog *backlog
	after   entry.Place
	// wants picks the items to visit, and says whether their messages are needed.
	wants func(*item) (visit, read bool)
	// visit returns false to stop. It runs under the lock, but the item may have moved since.
	visit func(*sighting) bool
}

// run reports whether it has come to the end.
func (m manager) run(ctx context.Context, w walk) (finished bool, err error) {
	var last entry.Place
	for more := true; more && !finished; {
		var piece []*sighting
		var read reading
		if err = m.locked(func() error {
			if last == 0 {
				last = w.backlog.lastPlace
			}
			piece, read, finished = m.nextPiece(&w, last)
			return nil
		}); err != nil {
			return false, err
		}
		messages, err := m.finishReading(read)
		if err != nil {
			return false, errJournalFailed
		}
		if err = m.change(ctx, func() error {
			for _, s := range piece {
				if _, needed := w.wants(&s.item); needed {
					s.message, messages = messages[0], messages[1:]
				}
				if more = w.visit(s); !more {
					finished = false
					break
				}
			}
			return ctx.Err()
		}); err != nil {
			return false, err
		}
	}
	return finished, nil
}

func (m manager) nextPiece(w *walk, last entry.Place) (piece []*sighting, read reading, finished bool) {
	var wanted []*records.Record
	rows, bytes := 0, 0
	finished = true
	for it, where := range w.backlog.itemsAfter(w.after) {
		if it.place > last {
			break
		} else if rows++; rows > maxRowsPerPage || len(piece) >= maxChoreMessages || bytes >= maxChoreBytes {
			finished = false
			break
		}
		visit, needed := w.wants(it)
		if w.after = it.place; visit {
			piece = append(piece, &sighting{item: *it, where: where})
		}
		if visit && needed {
			wanted, bytes = append(wanted, it.record), bytes+int(it.record.Size)
		}
	}
	return piece, m.beginReading(wanted), finished
}

// page lists the items of a backlog that pass two tests, the second of which sees the message.
func (m manager) page(ctx context.Context, b *backlog, page manage.Page, first func(*item) bool, second func(*sighting) bool) (list manage.List[manage.Held], err error) {
	var after uint64
	if page.Cursor != "" {
		if after, err = strconv.ParseUint(page.Cursor, 10, 63); err != nil {
			return list, errBadCursor(page.Cursor)
		}
	}
	bytes := 0
	finished, err := m.run(ctx, walk{
		backlog: b,
		after:   entry.Place(after),
		wants:   func(it *item) (bool, bool) { return first(it), true },
		visit: func(s *sighting) bool {
			if !second(s) {
				return true
			} else if len(list.Items) >= page.Limit || bytes >= maxPageBytes {
				return false
			}
			list.Items, after, bytes = append(list.Items, m.held(s)), uint64(s.place), bytes+int(s.record.Size)
			return true
		},
	})
	if !finished {
		list.Next = strconv.FormatUint(after, 10)
	}
	return list, err
}

func errBadCursor(cursor string) error {
	return fmt.Errorf("%w: %.100q is not a cursor of this list", manage.ErrInvalid, cursor)
}

func (m manager) held(s *sighting) manage.Held {
	h := manage.Held{
		ID: m.idOf(s.record.Serial), Message: m.view(&s.item, s.message), Topic: s.message.Topic,
		State: string(s.where), Deliveries: int(s.attempts),
	}
	if l := s.notes.Letter; l != nil {
		h.ID, h.Letter = m.idOf(l.Serial), &l.Letter
	}
	return h
}

// purge drops the items of a backlog that a walk picks, except those whose delivery has begun and
// must be finished.
func (m manager) purge(ctx context.Context, w walk, picks func(*sighting) bool) (purged int, err error) {
	w.visit = func(s *sighting) bool {
		if !picks(s) {
			return true
		}
		it, idle := m.takeIdle(w.backlog, s.place)
		if idle && it.qos == 2 && it.packetID != 0 {
			m.putBack(w.backlog, it)
		} else if idle {
			purged++
			m.countDiscarded(&it, "an operator purged it")
			m.finish(w.backlog, &it)
			m.stir(w.backlog)
		}
		return true
	}
	_, err = m.run(ctx, w)
	return purged, err
}
