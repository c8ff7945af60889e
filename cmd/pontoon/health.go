package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

const healthTimeout = 5 * time.Second

func healthCommand() *cobra.Command {
	var port adminPort
	var ready bool
	command := &cobra.Command{
		Use:     "health",
		Short:   "Ask a gateway whether it is alive, and exit with 1 if it is not",
		Example: "  pontoon health --ready --admin http://127.0.0.1:8161",
		Args:    arguments(0),
		RunE: func(*cobra.Command, []string) error {
			base, err := port.baseURL()
			if err != nil {
				return err
			}
			if ready {
				return probe(base + "/readyz")
			}
			return probe(base + "/healthz")
		},
	}
	port.addFlags(command)
	command.Flags().BoolVar(&ready, "ready", false, "ask whether it is ready for clients")
	return command
}

func probe(url string) error {
	ctx, cancel := context.WithTimeout(context.Background(), healthTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("no gateway answers: %w", err)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 200)) // the status alone will do
		return fmt.Errorf("%s answers %d: %q", url, response.StatusCode, strings.TrimSpace(string(reason)))
	}
	fmt.Println("ok")
	return nil
}
