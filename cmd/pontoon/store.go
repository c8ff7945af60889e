package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"pontoon/internal/collector"
	"pontoon/internal/journal/embedded"
)

const stageOpening = "opening the store"

func storeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "store",
		Short:   "Check, back up or restore a gateway's store",
		Example: "  pontoon store export monday.backup\n  pontoon store verify monday.backup",
		Args:    cobra.NoArgs,
		// They may share a container with the gateway, so they spend no memory on speed.
		PersistentPreRun: func(*cobra.Command, []string) { collector.Pace(1) },
		RunE:             func(c *cobra.Command, _ []string) error { return c.Help() },
	}
	command.AddCommand(verifyCommand(), exportCommand(), importCommand())
	return command
}

// withStore locks a directory that must hold a store, for as long as work runs.
func withStore(path string, work func(*embedded.Dir) error) error {
	if !embedded.Exists(path) && !embedded.IsInstalling(path) {
		return fmt.Errorf("%s holds no store; name the data directory with --data", path)
	}
	return withDir(path, work)
}

func withDir(path string, work func(*embedded.Dir) error) error {
	dir, err := embedded.Lock(path)
	if err != nil {
		return err
	}
	return errors.Join(work(dir), dir.Close())
}
