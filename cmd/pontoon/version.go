package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"pontoon/internal/version"
)

func versionLine() string {
	build := fmt.Sprintf("%s, %s/%s", runtime.Version(), runtime.GOOS, runtime.GOARCH)
	if version.Commit != "" {
		build += ", commit " + version.Commit
	}
	return fmt.Sprintf("pontoon %s (%s)\n", version.Number, build)
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  pontoon version",
		Args:    arguments(0),
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := fmt.Fprint(command.OutOrStdout(), versionLine())
			return err
		},
	}
}
