// Package members exports, imports and verifies the store of a cluster, straight on its NATS servers.
package members

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"pontoon/configs"
	"pontoon/internal/backup"
	"pontoon/internal/cluster/placement"
	"pontoon/internal/entry"
	"pontoon/internal/journal"
	"pontoon/internal/journal/external"
)

// Work is one command's. It is for one goroutine.
type Work struct {
	// Config must be the gateways' own, since messages that are between members are routed by it.
	Config *configs.Config
	// Folders are tried in turn for temporary files.
	Folders  []string
	Progress backup.Progress
}

// Finding is the state of one member's journal.
type Finding struct {
	Commits int
	// Damage is nil if it is whole. Report then says what is left, and is nil if nothing is.
	Damage error
	Report *backup.Report
}

// Export writes a backup of a running or a stopped cluster. With salvage it goes on with what is left of
// damaged journals, and returns a finding for each member.
func (w Work) Export(ctx context.Context, out io.Writer, salvage bool) (summary backup.Summary, findings []Finding, err error) {
	origin := backup.Origin{TakenAtMs: time.Now().UnixMilli()}
	c, err := w.capture(ctx)
	if err != nil {
		return summary, nil, err
	}
	defer c.close()
	if origin.Running = c.isRunning; salvage {
		findings, err = c.examine(ctx, true)
	} else {
		err = errors.Join(c.damage...)
	}
	if err == nil {
		summary, err = backup.ExportCluster(out, c.members, courier{ctx, c}, origin, w.Progress)
	}
	return summary, findings, err
}

// Verify reads all of each member's journal.
func (w Work) Verify(ctx context.Context) ([]Finding, error) {
	c, err := w.capture(ctx)
	if err != nil {
		return nil, err
	}
	defer c.close()
	return c.examine(ctx, false)
}

// examine with replace puts what is left of a damaged journal in its place in the capture.
func (c *capture) examine(ctx context.Context, replace bool) ([]Finding, error) {
	findings := make([]Finding, len(c.members))
	for member := range findings {
		f := &findings[member]
		if f.Damage = c.damage[member]; f.Damage == nil {
			f.Commits, f.Damage = c.check(member)
		}
		err := f.Damage
		if errors.Is(err, journal.ErrDamaged) {
			f.Report, err = c.salvage(ctx, member, replace)
		}
		if err != nil {
			return nil, fmt.Errorf("member %d: %w", member, err)
		}
	}
	return findings, nil
}

func (c *capture) check(member int) (commits int, err error) {
	snapshot, stage := c.members[member].Log.Snapshot(), fmt.Sprintf("checking member %d", member)
	extent := snapshot.Extent()
	commits, err = snapshot.Verify(func(at journal.Position) { c.Progress(stage, int64(at-extent.Start), int64(extent.End-extent.Start)) })
	if err == nil {
		_, err = entry.Replay(snapshot)
	}
	return commits, err
}

func (c *capture) salvage(ctx context.Context, member int, replace bool) (*backup.Report, error) {
	var target backup.Target = backup.Nowhere{}
	if replace {
		log, err := c.scratch(member, nil)
		if err != nil {
			return nil, err
		} else if err := log.Adopt(c.cluster.Incarnation()); err != nil {
			return nil, err
		}
		target, c.members[member] = log, backup.Member{Log: log, Since: never}
	}
	remains, stop, err := c.cluster.Survey(ctx, member)
	if errors.Is(err, journal.ErrDamaged) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer stop()
	return backup.Salvage(target, remains, c.Progress)
}

// Import makes the store of a cluster that has none, or has never used the one that it has.
func (w Work) Import(ctx context.Context, file *backup.File) (summary backup.Summary, err error) {
	err = external.Build(ctx, w.Config, file.Extent().Incarnation, func(old *external.Cluster) error { return w.mayReplace(ctx, old) },
		func(stores []*external.Store) (err error) {
			targets := make([]backup.Target, len(stores))
			for member, store := range stores {
				targets[member] = store.Log
			}
			summary, err = backup.ImportCluster(targets, placement.New(w.Config), file, time.Now(), w.Progress)
			return err
		})
	return summary, err
}

func (w Work) mayReplace(ctx context.Context, old *external.Cluster) error {
	name := w.Config.Cluster.Name
	if running, err := w.hasLiveNodes(ctx, old); err != nil {
		return err
	} else if running {
		return fmt.Errorf("the cluster %s has nodes that are running; stop them all, or import under another cluster.name", name)
	}
	c := &capture{Work: w, cluster: old}
	defer c.release()
	if err := c.take(ctx); err != nil {
		return err
	} else if errors.Join(c.damage...) == nil {
		if unused, err := backup.IsUnused(c.members, w.Config); unused || err != nil && !errors.Is(err, journal.ErrDamaged) {
			return err
		}
	}
	return fmt.Errorf("the cluster %s holds a store already; import under another cluster.name, or first delete the NATS streams %[1]s_header and %[1]s_journal_0 to %[1]s_journal_%d",
		name, old.Members()-1)
}
