package main

import (
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"pontoon/internal/admin"
	"pontoon/internal/admin/remote"
)

func reloadCommand() *cobra.Command {
	var a api
	command := &cobra.Command{
		Use:   "reload",
		Short: "Make a running gateway read its configuration, certificates and users again",
		Long: "Make a running gateway read its configuration, certificates and users again. It returns when they are in\n" +
			"force, and names the changes that need a restart. If any file is invalid, nothing changes and it exits with 1.",
		Example: "  pontoon reload --config pontoon.yaml",
		Args:    arguments(0),
		RunE: func(c *cobra.Command, _ []string) error {
			return ask(&a, c, remote.Request{Method: http.MethodPost, Path: []string{"reload"}}, func(text *strings.Builder, reply admin.Reloaded) {
				text.WriteString("reloaded\n")
				for _, key := range reply.RestartRequired {
					text.WriteString("restart required: " + cell(key) + "\n")
				}
			})
		},
	}
	a.addFlags(command)
	return command
}
