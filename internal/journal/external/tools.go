package external

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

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

func (c *Cluster) build(incarnation uint32, fill func([]*Store) error) error {
	next := c.newHeader(stageImporting, incarnation)
	next.Writer = rand.Uint64()
	if err := c.writeHeader(next); err != nil {
		return err
	}
	old, err := c.journals()
	for _, name := range old {
		err = errors.Join(err, c.drop(name))
	}
	if err != nil {
		return err
	} else if err := c.writeFirstHeader(next); err != nil {
		return err
	} else if err := c.measure(); err != nil {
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
		return err
	}
	next = c.header
	next.Stage = stageReady
	return c.writeHeader(next)
}
