// Pontoon is a gateway between MQTT devices and JMS applications.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"pontoon/internal/version"
)

func main() {
	root := rootCommand()
	// `docker run IMAGE --flag` replaces the image's command, so a bare flag there is one of serve's.
	if args := os.Args[1:]; inImage() && len(args) > 0 && strings.HasPrefix(args[0], "--") && args[0] != "--help" && args[0] != "--version" {
		root.SetArgs(append([]string{"serve"}, args...))
	}
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, printableLines(err.Error()))
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "pontoon",
		Short:         "A gateway between MQTT devices and JMS applications",
		Example:       "  pontoon demo\n  pontoon serve --config pontoon.yaml",
		Version:       version.Number,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(serveCommand(), checkCommand(), pubCommand(), subCommand(), healthCommand(), storeCommand(), versionCommand(),
		subsCommand(), queuesCommand(), clientsCommand(), linksCommand(), dlqCommand(), explainCommand(), traceCommand(), benchCommand(), reloadCommand(), passwdCommand(),
		pauseCommand(), resumeCommand(), statusCommand(), demoCommand(), schemaCommand())
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
	})
	root.SetVersionTemplate(versionLine())
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	arrangeHelp(root)
	completeFlags(root)
	return root
}

// arguments checks that a command has exactly the arguments in its usage line.
func arguments(count int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) != count {
			return fmt.Errorf("usage: %s", command.UseLine())
		}
		return nil
	}
}

// untilStopped returns a context that ends at SIGINT or SIGTERM. After stop, they kill the process.
func untilStopped() (ctx context.Context, stop context.CancelFunc) {
	return signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
}
