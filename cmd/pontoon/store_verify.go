package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"pontoon/internal/backup"
	"pontoon/internal/entry"
	"pontoon/internal/journal"
	"pontoon/internal/journal/embedded"
)

func verifyCommand() *cobra.Command {
	source := newSource()
	var salvage bool
	command := &cobra.Command{
		Use:   "verify [BACKUP]",
		Short: "Read the whole store of a stopped gateway, a cluster or a backup, and report what is lost",
		Example: "  pontoon store verify --data ./data\n" +
			"  pontoon store verify --data ./data --salvage\n" +
			"  pontoon store verify monday.backup",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: inTurn(completeFile),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 1 && (salvage || source.DataDir != "") {
				return errors.New("give a backup or --data, not both; --salvage is only for a data directory")
			} else if len(args) == 1 {
				return verifyBackup(command, args[0])
			}
			config, err := loadStore(source)
			if err != nil {
				return err
			} else if config.UsesNATS() {
				return verifyCluster(command, config, salvage)
			}
			return withStore(config.Store.Dir, func(dir *embedded.Dir) error { return verifyStore(command, dir, config.Store.Dir, salvage) })
		},
	}
	addConfigFlag(command, source)
	addDataFlag(command, source)
	command.Flags().BoolVar(&salvage, "salvage", false, "rebuild a damaged store from what is left, and set the damaged one aside")
	return command
}

func verifyBackup(command *cobra.Command, name string) error {
	return readBackup(command, name, func(file *backup.File, progress *progress) (string, error) {
		summary, err := backup.Import(backup.Nowhere{}, file, time.Now(), progress.set)
		return fmt.Sprintf("%s: ok, taken %s; %v", name, cell(time.UnixMilli(file.TakenAtMs)), summary), err
	})
}

func verifyStore(command *cobra.Command, dir *embedded.Dir, path string, salvage bool) error {
	progress, stop := showProgress(command.ErrOrStderr(), stageOpening)
	defer stop()
	out := command.OutOrStdout()
	if !dir.HasWitness() {
		_, _ = fmt.Fprintf(out, "%s: warning: %s\n", path, embedded.NoWitness) // the next line's error is returned
	}
	commits, damage := checkStore(dir, progress)
	if damage == nil {
		stop()
		_, err := fmt.Fprintf(out, "%s: ok, %d commits\n", path, commits)
		return err
	} else if !errors.Is(damage, journal.ErrDamaged) {
		return dir.Explain(damage)
	}
	report, setAside, err := salvageStore(dir, salvage, progress)
	if stop(); errors.Is(err, journal.ErrDamaged) {
		return fmt.Errorf("%s: %w. This cannot be salvaged: restore a backup, or move the directory away to start empty", path, err)
	} else if err != nil {
		return fmt.Errorf("%s: %w. Salvage failed: %w", path, damage, err)
	}
	if _, err := fmt.Fprint(out, report); err != nil {
		return err
	} else if !salvage {
		return fmt.Errorf("%s: %w. Restore a backup, or add --salvage to go on with what is whole", path, damage)
	}
	_, err = fmt.Fprintf(out, "%s: salvaged. The damaged store is kept in %s\n", path, setAside)
	return err
}

func checkStore(dir *embedded.Dir, progress *progress) (commits int, err error) {
	if err := dir.Check(func(done, total int64) { progress.set("checking the files", done, total) }); err != nil {
		return 0, err
	}
	progress.set(stageOpening, 0, 0)
	store, err := dir.Open(zerolog.Nop())
	if err != nil {
		return 0, err
	}
	defer store.Close()
	snapshot := store.Log.Snapshot()
	extent := snapshot.Extent()
	commits, err = snapshot.Verify(func(at journal.Position) {
		progress.set("checking the records", int64(at-extent.Start), int64(extent.End-extent.Start))
	})
	if err == nil {
		progress.set("checking the state", 0, 0)
		_, err = entry.Replay(snapshot)
	}
	return commits, err
}

// salvageStore works out what is lost, and if it is to replace the store, does that too.
func salvageStore(dir *embedded.Dir, replace bool, progress *progress) (report *backup.Report, setAside string, err error) {
	remains, err := dir.Survey(func(done, total int64) { progress.set("looking for what is left", done, total) })
	if err != nil {
		return nil, "", err
	} else if !replace {
		report, err = backup.Salvage(backup.Nowhere{}, remains, progress.set)
		return report, "", err
	}
	setAside, err = dir.Replace(func(log *journal.Log) (err error) {
		report, err = backup.Salvage(log, remains, progress.set)
		return err
	})
	return report, setAside, err
}
