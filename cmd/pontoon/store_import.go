package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"pontoon/internal/backup"
	"pontoon/internal/journal"
	"pontoon/internal/journal/embedded"
)

func importCommand() *cobra.Command {
	source := newSource()
	command := &cobra.Command{
		Use:   "import BACKUP",
		Short: "Make a store from a backup, in a data directory or cluster that has none",
		Long: "Make a store from a backup, in a data directory that has none. A BACKUP of - is standard input.\n" +
			"With store.nats it is made on those servers, for any number of cluster.members. No node may be running.\n" +
			"The store appears only once the whole backup has been read and checked.",
		Example:           "  pontoon store import monday.backup --data ./data\n  zcat monday.backup.gz | pontoon store import -",
		Args:              arguments(1),
		ValidArgsFunction: inTurn(completeFile),
		RunE: func(command *cobra.Command, args []string) error {
			config, err := loadStore(source)
			if err != nil {
				return err
			}
			return readBackup(command, args[0], func(file *backup.File, progress *progress) (string, error) {
				if config.UsesNATS() {
					summary, err := clusterWork(config, progress).Import(context.Background(), file)
					return fmt.Sprintf("%s: imported %v", clusterName(config), summary), err
				}
				summary, err := importInto(config.Store.Dir, file, progress)
				return fmt.Sprintf("%s: imported %v", config.Store.Dir, summary), err
			})
		},
	}
	addConfigFlag(command, source)
	addDataFlag(command, source)
	return command
}

func importInto(path string, file *backup.File, progress *progress) (summary backup.Summary, err error) {
	err = withDir(path, func(dir *embedded.Dir) error {
		if embedded.Exists(path) {
			return fmt.Errorf("%s holds a store already; move it away, or choose an empty directory with --data", path)
		}
		_, err := dir.Replace(func(log *journal.Log) (err error) {
			summary, err = backup.Import(log, file, time.Now(), progress.set)
			return err
		})
		return err
	})
	return summary, err
}

// readBackup lends read an open backup, and prints the line that it returns.
func readBackup(command *cobra.Command, name string, read func(*backup.File, *progress) (string, error)) error {
	in := command.InOrStdin()
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }() // it was only read
		if info, err := file.Stat(); err == nil && info.IsDir() {
			return fmt.Errorf("%s is a directory, and a backup is a file; name a data directory with --data", name)
		}
		in = file
	}
	progress, stop := showProgress(command.ErrOrStderr(), "reading the backup")
	defer stop()
	var result string
	file, err := backup.Open(in)
	if err == nil {
		result, err = read(file, progress)
	}
	if stop(); errors.Is(err, backup.ErrBadFile) {
		return fmt.Errorf("%s: %w", name, err)
	} else if err == nil {
		_, err = fmt.Fprintln(command.OutOrStdout(), result)
	}
	return err
}
