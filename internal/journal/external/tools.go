package external

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/rs/zerolog"

	"pontoon/configs"
	"pontoon/internal/journal"
)

// ErrNoStore says that the servers hold no store of the cluster's name.
var ErrNoStore = errors.New("there is no store")

// Inspect is Connect for a command that only reads. It makes nothing, and takes the member count from the store.
func Inspect(ctx context.Context, config *configs.Config) (*Cluster, error) {
	return reach(ctx, config, zerolog.Nop(), toolWait, func(c *Cluster) error {
		switch err := c.readHeader(); {
		case err != nil && codeOf(err) != codeNoStream:
			return err
		case c.header.Stage == stageReady:
			return nil
		case c.header.Stage != "":
			return fmt.Errorf("%w of the cluster %s, only the start of one", ErrNoStore, c.name)
		}
		if err := c.recoverHeader(); err != nil || c.header.Stage != "" {
			return err
		}
		return fmt.Errorf("%w of the cluster %s; check cluster.name", ErrNoStore, c.name)
	})
}

// Build makes a store whose journals fill writes, each of them empty and not yet fenced. Nodes refuse it
// until it is whole. If there is a store, it is deleted unless mayReplace returns an error.
func Build(ctx context.Context, config *configs.Config, incarnation uint32, mayReplace func(*Cluster) error, fill func([]*Store) error) error {
	c, err := reach(ctx, config, zerolog.Nop(), toolWait, func(c *Cluster) error {
		if err := c.create(c.headers.name, c.headers.subject); err != nil {
			return err
		} else if err := c.readHeader(); err != nil || c.header.Stage != "" {
			return err
		}
		return c.recoverHeader()
	})
	if err != nil {
		return err
	}
	defer c.Close()
	if c.header.Stage == stageReady {
		if err := mayReplace(c); err != nil {
			return err
		}
	}
	if err = c.build(incarnation, fill); errors.Is(err, journal.ErrConflict) || errors.Is(err, journal.ErrFenced) {
		return fmt.Errorf("a gateway or another import is writing to the cluster %s; stop it, and import again: %w", c.name, err)
	}
	return err
}

func (c *Cluster) build(incarnation uint32, fill func([]*Store) error) (err error) {
	next := c.newHeader(stageImporting, incarnation)
	next.Writer = rand.Uint64()
	if err := c.writeHeader(next); err != nil {
		return err
	}
	if err := c.dropJournals(); err != nil {
		return err
	}
	roomBytes, err := c.probeRoom()
	if err != nil {
		return err
	}
	stores := make([]*Store, next.Members)
	for member := range stores {
		if stores[member], err = c.createJournal(member); err != nil {
			return err
		}
		defer stores[member].Close()
	}
	if err := fill(stores); err != nil {
		c.abandon()
		return err
	}
	next = c.header
	next.Stage, next.RoomBytes = stageReady, roomBytes
	return c.writeHeader(next)
}

func (c *Cluster) dropJournals() error {
	names, err := c.journals()
	for _, name := range names {
		err = errors.Join(err, c.drop(name))
	}
	return err
}

// abandon leaves no store, unless another import has begun. If it fails, the next import clears up.
func (c *Cluster) abandon() {
	none := c.header
	if none.Stage = ""; c.writeHeader(c.header) == nil && c.dropJournals() == nil {
		_ = c.writeHeader(none) // as above
	}
}

// copyBytes is how much Records fetches at once.
const copyBytes = 4 << 20

// Records is a journal.Records with all that the journal had when it was opened.
func (s *Store) Records(visit func(record []byte) error) error {
	last := journal.Sequence(s.stream.last.Load())
	for from := journal.Sequence(max(s.stream.first.Load(), 1)); from <= last; {
		records, err := s.stream.Read(from, copyBytes)
		if errors.Is(err, journal.ErrNoRecord) {
			break
		} else if err != nil {
			return err
		}
		for _, record := range records {
			if from = record.Sequence + 1; record.Sequence > last {
				break
			} else if err := visit(record.Data); err != nil {
				return err
			}
		}
	}
	return nil
}

// Survey returns what is left of a damaged journal, which can be read until stop. With nothing left it
// returns journal.ErrDamaged.
func (c *Cluster) Survey(ctx context.Context, member int) (remains *journal.Remains, stop func(), err error) {
	store, err := c.openWith(ctx, member, func(s *Store) error {
		_, err := s.stream.State()
		if err == nil {
			remains, err = journal.Survey(s.Records, new(witness))
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return remains, store.Close, nil
}

// Activity describes the writes to a stream.
type Activity struct {
	Records uint64
	Last    journal.Sequence
	// Idle is the time since the last, by the servers' clocks.
	Idle time.Duration
}

// Activity returns zero for a stream that does not exist.
func (c *Cluster) Activity(name string) (Activity, error) {
	info, err := (&stream{name: name, reads: c.setup}).info()
	if codeOf(err) == codeNoStream {
		return Activity{}, nil
	}
	return Activity{info.State.Messages, info.State.Last, info.Now.Sub(info.State.LastTime)}, err
}
