package members

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"pontoon/internal/backup"
	"pontoon/internal/cluster/lease"
	"pontoon/internal/journal"
	"pontoon/internal/journal/external"
	"pontoon/internal/journal/spool"
)

const (
	// maxTries bounds the tries to get all journals between two compactions of any.
	maxTries = 100
	// pulseInterval is how often the leases are looked at for a sign of life.
	pulseInterval = 100 * time.Millisecond
	// never is the Since of a journal that nobody was writing to.
	never = journal.Position(math.MaxUint64)
)

// capture has every member's journal, as it was at about one moment.
type capture struct {
	Work
	cluster   *external.Cluster
	isRunning bool
	members   []backup.Member
	// damage has, by member, why it has no Log.
	damage []error

	mu      sync.Mutex
	closers []func()
}

func (w Work) capture(ctx context.Context) (_ *capture, err error) {
	c := &capture{Work: w}
	if c.cluster, err = external.Inspect(ctx, w.Config); err != nil {
		return nil, err
	}
	c.isRunning, err = w.hasLiveNodes(ctx, c.cluster)
	for try := 1; err == nil; try++ {
		if err = c.take(ctx); err == nil {
			return c, nil
		} else if c.release(); errors.Is(err, journal.ErrConflict) && try < maxTries {
			err = nil
		}
	}
	if c.close(); errors.Is(err, journal.ErrConflict) {
		err = fmt.Errorf("the cluster compacts its journals faster than they can be copied; try when it is less busy, or stop it: %w", err)
	}
	return nil, err
}

// hasLiveNodes waits up to a lease to tell nodes that run from those that were killed.
func (w Work) hasLiveNodes(ctx context.Context, cluster *external.Cluster) (bool, error) {
	name := lease.Stream(w.Config.Cluster.Name)
	first, err := cluster.Activity(name)
	// Beside the roster, the bucket has a key for each node that has not signed off.
	for now := first; err == nil && now.Records > 1 && now.Idle < w.Config.Cluster.Lease; now, err = cluster.Activity(name) {
		if now.Last != first.Last {
			return true, nil
		}
		select {
		case <-ctx.Done():
			return false, context.Cause(ctx)
		case <-time.After(pulseInterval):
		}
	}
	return false, err
}

// take opens each journal. Those of a running cluster are opened twice: once all have been seen, what leaves
// an outbox may be too late for its receiver's copy. They are then copied, before compaction drops their start.
func (c *capture) take(ctx context.Context) error {
	count := c.cluster.Members()
	c.members, c.damage = make([]backup.Member, count), make([]error, count)
	stores, before := make([]*external.Store, count), make([]journal.Extent, count)
	openAll := func() error {
		return c.forEach(ctx, func(ctx context.Context, member int) (err error) {
			if stores[member], err = c.cluster.Open(ctx, member); err == nil {
				c.keep(stores[member].Close)
				c.members[member] = backup.Member{Log: stores[member].Log, Since: never}
			}
			return err
		})
	}
	if err := openAll(); err != nil || !c.isRunning {
		return err
	}
	for member, m := range c.members {
		if m.Log != nil {
			before[member] = m.Log.Snapshot().Extent()
		}
	}
	if err := openAll(); err != nil {
		return err
	}
	c.Progress("copying the journals", 0, 0)
	return c.forEach(ctx, func(ctx context.Context, member int) (err error) {
		store, m := stores[member], &c.members[member]
		if store.Log.Snapshot().Extent().ReplayFrom != before[member].ReplayFrom {
			return journal.ErrConflict
		}
		defer context.AfterFunc(ctx, store.Close)()
		m.Since = before[member].End
		m.Log, err = c.scratch(member, store.Records)
		return err
	})
}

// forEach works on all members that are not known to be damaged, at once.
func (c *capture) forEach(ctx context.Context, work func(ctx context.Context, member int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for member, damage := range c.damage {
		if damage != nil {
			continue
		}
		group.Go(func() error {
			err := work(ctx, member)
			if errors.Is(err, journal.ErrDamaged) {
				c.damage[member], c.members[member].Log, err = err, nil, nil
			}
			return err
		})
	}
	return group.Wait()
}

// scratch returns a member's journal in a temporary file, with the records if there are any.
func (c *capture) scratch(member int, records journal.Records) (*journal.Log, error) {
	stream, err := spool.New(c.Folders...)
	if err != nil {
		return nil, err
	}
	if c.keep(stream.Close); records != nil {
		if err := records(stream.Add); err != nil {
			return nil, err
		}
	}
	return journal.Open(stream, stream, c.cluster.Identity(member))
}

func (c *capture) keep(closer func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closers = append(c.closers, closer)
}

func (c *capture) release() {
	for _, closer := range c.closers {
		closer()
	}
	c.closers = nil
}

func (c *capture) close() {
	c.release()
	c.cluster.Close()
}
