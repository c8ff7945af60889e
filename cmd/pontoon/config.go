package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"pontoon/bridge"
	"pontoon/configs"
)

// imageConfig is set by the Dockerfile to where the image looks for its configuration. The image's
// defaults are built in, so that they hold whatever command line replaces its own.
var imageConfig string

func inImage() bool { return imageConfig != "" }

// newSource returns the source of a command that is given no flags.
func newSource() *configs.Source {
	source := &configs.Source{Environ: os.Environ()}
	if inImage() {
		source.Bind = "0.0.0.0"
		if _, err := os.Stat(imageConfig); !os.IsNotExist(err) {
			source.File = imageConfig
		}
	}
	return source
}

func addConfigFlag(command *cobra.Command, source *configs.Source) {
	command.Flags().StringVarP(&source.File, "config", "c", source.File, "YAML configuration `file`")
}

func addDataFlag(command *cobra.Command, source *configs.Source) {
	command.Flags().StringVar(&source.DataDir, "data", "", "data `directory`, in place of store.dir (default ./data)")
}

func addListenerFlags(command *cobra.Command, source *configs.Source) {
	command.Flags().StringVar(&source.Bind, "bind", source.Bind, "`host` of the ports that have no address in the configuration, in place of 127.0.0.1")
	command.Flags().BoolVar(&source.AllowAnonymous, "allow-anonymous", false, "admit clients without a login, also off loopback")
}

// loadForTool loads the configuration of a gateway for a command that admits no clients.
func loadForTool(source *configs.Source) (*configs.Config, error) {
	source.AllowAnonymous = true
	return configs.Load(*source)
}

func checkCommand() *cobra.Command {
	source := newSource()
	command := &cobra.Command{
		Use:               "check FILE",
		Short:             "Check a configuration file and the files that it names, and print every problem",
		Example:           "  pontoon check configs/pontoon.yaml",
		Args:              arguments(1),
		ValidArgsFunction: inTurn(completeYAML),
		RunE: func(_ *cobra.Command, args []string) error {
			if source.File = args[0]; source.File == "" {
				return errors.New("the file's name is empty")
			}
			config, err := configs.Load(*source)
			if err != nil {
				return err
			} else if err := bridge.Check(config); err != nil {
				return err
			}
			fmt.Printf("%s: ok\n", source.File)
			return nil
		},
	}
	addListenerFlags(command, source)
	return command
}

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print a JSON Schema of the configuration file, for editors",
		Long: "Print a JSON Schema, with which an editor completes, explains and checks the keys of a configuration file.\n" +
			"Save it beside the file, and start the file with this line:\n\n  # yaml-language-server: $schema=pontoon.schema.json",
		Example: "  pontoon schema > pontoon.schema.json",
		Args:    arguments(0),
		RunE: func(command *cobra.Command, _ []string) error {
			text, err := configs.JSONSchema()
			if err == nil {
				_, err = command.OutOrStdout().Write(text)
			}
			return err
		},
	}
}
