package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"pontoon/internal/journal"
	"pontoon/internal/journal/embedded"
	"pontoon/routing"
)

func storeCommand() *cobra.Command {
	source := newSource()
	var salvage bool
	verify := &cobra.Command{
		Use:     "verify",
		Short:   "Read the whole store of a stopped gateway, and report any damage",
		Example: "  pontoon store verify --data ./data",
		Args:    arguments(0),
		RunE: func(*cobra.Command, []string) error {
			config, err := loadForTool(source)
			if err != nil {
				return err
			}
			commits, err := embedded.Verify(config.Store.Dir, salvage, func(log *journal.Log) error { return routing.Verify(log) })
			if err == nil {
				fmt.Printf("%s: ok, %d commits\n", config.Store.Dir, commits)
			}
			return err
		},
	}
	addConfigFlag(verify, source)
	addDataFlag(verify, source)
	verify.Flags().BoolVar(&salvage, "salvage", false, "accept the loss of the store's end, so that the gateway starts with what is left")
	command := &cobra.Command{Use: "store", Short: "Work on a gateway's store", Args: cobra.NoArgs, RunE: func(c *cobra.Command, _ []string) error { return c.Help() }}
	command.AddCommand(verify)
	return command
}
