package journal

import (
	"sync"
)

// scanBytes is how much a scan fetches at once.
const scanBytes = 1 << 20

// Extent says which log a reader has before it, and how much of it.
type Extent struct {
	Incarnation uint32
	// Start is the first position that is kept, ReplayFrom the one at which replay starts, and End
	// the one after the last.
	Start, ReplayFrom, End Position
}

// Visit is given the bytes at a position, which it must neither keep nor change.
type Visit func(at Position, data []byte) error

// Snapshot is a log as it was after one commit. It can be read from any goroutine while the log
// grows, until the log's next Checkpoint.
type Snapshot struct {
	extent      Extent
	lastOrdinal uint64
	reader      *reader
}

// Snapshot returns the log as it is now. It reads nothing.
func (l *Log) Snapshot() *Snapshot {
	return &Snapshot{Extent{l.last.incarnation, l.start, l.last.replayFrom, l.end}, l.last.ordinal, l.reader}
}

// Extent describes the snapshot.
func (s *Snapshot) Extent() Extent { return s.extent }

// Commits visits each whole commit since the last checkpoint began.
func (s *Snapshot) Commits(visit Visit) error {
	var commit gatherer
	return s.scan(s.extent.ReplayFrom, func(p *part) error { return commit.add(p, visit) })
}

// Pieces visits all bytes that are kept, in order.
func (s *Snapshot) Pieces(visit Visit) error {
	return s.scan(0, func(p *part) error { return visit(p.start, p.data) })
}

// Verify reads all that is kept, and returns the number of commits that end there and are not empty.
func (s *Snapshot) Verify(progress func(Position)) (commits int, err error) {
	err = s.scan(0, func(p *part) error {
		if progress(p.start); p.endsCommit() && len(p.data) > 0 {
			commits++
		}
		return nil
	})
	return commits, err
}

// scan checks that the records from a position on are continuous, and visits each.
func (s *Snapshot) scan(from Position, visit func(*part) error) error {
	if s.lastOrdinal == 0 {
		return nil
	}
	previous, err := s.first(from)
	if err != nil {
		return err
	} else if err := visit(previous); err != nil || previous.ordinal >= s.lastOrdinal {
		return err
	}
	runs, stop := s.fetchAhead(previous.sequence + 1)
	defer stop()
	for fetched := range runs {
		if fetched.err != nil {
			return fetched.err
		}
		for _, p := range fetched.run {
			if err := p.follows(previous); err != nil {
				return err
			} else if err := visit(p); err != nil || p.ordinal >= s.lastOrdinal {
				return err
			}
			previous = p
		}
	}
	return nil
}

// first makes sure of a scan's first record, since a stream may pass over one that it cannot read.
func (s *Snapshot) first(from Position) (*part, error) {
	if from == 0 {
		return s.reader.fetch(1) // checkEnds has seen to this one
	}
	p, err := s.reader.seek(from)
	if err == nil && p.start != from {
		return nil, damaged("the checkpoint at position %d is gone", from)
	}
	return p, err
}

type fetched struct {
	run run
	err error
}

// fetchAhead has the stream read on while the caller works. It goes on until stop, or an error.
func (s *Snapshot) fetchAhead(from Sequence) (runs <-chan fetched, stop func()) {
	results, stopped := make(chan fetched, 1), make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		defer close(results)
		for {
			found, err := s.reader.fetchRun(from, scanBytes)
			select {
			case results <- fetched{found, err}:
			case <-stopped:
				return
			}
			if err != nil || found[len(found)-1].ordinal >= s.lastOrdinal {
				return
			}
			from = found[len(found)-1].sequence + 1
		}
	})
	return results, func() {
		close(stopped)
		running.Wait()
	}
}

// gatherer puts commits together from their parts.
type gatherer struct {
	data []byte
	open bool // false in a commit whose first part it has not had
}

// add takes the next record, and visits the commit that it completes.
func (g *gatherer) add(p *part, visit Visit) error {
	if p.index == 0 {
		g.data, g.open = g.data[:0], true
	}
	data := p.data
	if p.count > 1 {
		g.data = append(g.data, p.data...)
		data = g.data
	}
	if !p.endsCommit() || !g.open || len(data) == 0 {
		return nil
	}
	return visit(p.end()-Position(len(data)), data)
}
