package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

const healthTimeout = 5 * time.Second

func healthCommand() *cobra.Command {
	// A gateway carries on beside an invalid file. To call it dead would have it restarted, and then it could not start.
	port := adminPort{tolerant: true}
	var ready bool
	command := &cobra.Command{
		Use:     "health",
		Short:   "Ask a gateway whether it is alive, and exit with 1 if it is not",
		Example: "  pontoon health --ready --admin http://127.0.0.1:8161",
		Args:    arguments(0),
		RunE: func(command *cobra.Command, _ []string) error {
			gateway, err := port.open("")
			if err != nil {
				return err
			}
			route := "/healthz"
			if ready {
				route = "/readyz"
			}
			ctx, cancel := context.WithTimeout(command.Context(), healthTimeout)
			defer cancel()
			if err := gateway.Probe(ctx, route); err != nil {
				return errors.Join(withTLSAdvice(err), port.invalid)
			}
			_, err = fmt.Fprintln(command.OutOrStdout(), "ok")
			return err
		},
	}
	port.addFlags(command)
	command.Flags().BoolVar(&ready, "ready", false, "ask whether it is ready for clients")
	return command
}
