package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"pontoon/configs"
	"pontoon/internal/backup/members"
	"pontoon/internal/journal"
	"pontoon/internal/journal/embedded"
)

// loadStore loads the configuration of a store command. As for serve, store.nats outweighs --data, unless
// that has a store which may be the one that is meant.
func loadStore(source *configs.Source) (*configs.Config, error) {
	config, err := loadForTool(source)
	if err == nil && config.UsesNATS() && source.DataDir != "" && embedded.Exists(source.DataDir) {
		return nil, errors.New("--data names a directory with a store, but store.nats puts the store on NATS; leave out one of them")
	}
	return config, err
}

// clusterWork puts temporary files in the first folder that takes them.
func clusterWork(config *configs.Config, progress *progress, folders ...string) members.Work {
	return members.Work{Config: config, Folders: append(folders, os.TempDir(), config.Store.Dir), Progress: progress.set}
}

func clusterName(config *configs.Config) string { return "cluster " + config.Cluster.Name }

func verifyCluster(command *cobra.Command, config *configs.Config, salvage bool) error {
	const advice = "Restore a backup, or save what is whole with `pontoon store export --salvage` and import that"
	if salvage {
		return errors.New("a store on NATS is not salvaged in place; run `pontoon store export --salvage BACKUP`, and import that")
	}
	progress, stop := showProgress(command.ErrOrStderr(), stageOpening)
	defer stop()
	findings, err := clusterWork(config, progress).Verify(context.Background())
	if stop(); err != nil {
		return err
	} else if err := printDamage(command.OutOrStdout(), findings); err != nil {
		return err
	} else if slices.ContainsFunc(findings, func(f members.Finding) bool { return f.Damage != nil }) {
		return fmt.Errorf("%s: %w. %s", clusterName(config), journal.ErrDamaged, advice)
	}
	commits := 0
	for _, f := range findings {
		commits += f.Commits
	}
	_, err = fmt.Fprintf(command.OutOrStdout(), "%s: ok, %d commits, members: %d\n", clusterName(config), commits, len(findings))
	return err
}

func printDamage(out io.Writer, findings []members.Finding) (err error) {
	for member, f := range findings {
		if f.Damage != nil && err == nil {
			left := "Lost: all that it held\n"
			if f.Report != nil {
				left = f.Report.String()
			}
			_, err = fmt.Fprintf(out, "Member %d: %v\n%s", member, f.Damage, left)
		}
	}
	return err
}
