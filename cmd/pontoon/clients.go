package main

import (
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"pontoon/internal/admin"
	"pontoon/internal/admin/remote"
	"pontoon/internal/manage"
)

var clientColumns = []column[manage.Client]{
	{"ID", func(c manage.Client) any { return c.ID }},
	{"CLIENT", func(c manage.Client) any { return c.ClientID }},
	{"PROTOCOL", func(c manage.Client) any { return c.Protocol }},
	{"LISTENER", func(c manage.Client) any { return c.Listener }},
	{"ADDRESS", func(c manage.Client) any { return c.Address }},
	{"CONNECTED", func(c manage.Client) any { return c.Connected }},
	{"SINCE", func(c manage.Client) any { return c.Since }},
	{"DURABLE", func(c manage.Client) any { return c.Durable }},
	{"SUBS", func(c manage.Client) any { return c.Subscriptions }},
	{"BUFFERED", func(c manage.Client) any { return c.Buffered }},
	{"IN-FLIGHT", func(c manage.Client) any { return c.InFlight }},
	{"USER", func(c manage.Client) any { return c.User }},
	{"POLICY", func(c manage.Client) any { return c.Policy }},
	{memberTitle, func(c manage.Client) any { return memberCell(c.Member, 0) }},
}

func clientsCommand() *cobra.Command {
	var a api
	list := listing[manage.Client]{columns: clientColumns}
	command := &cobra.Command{
		Use:     "clients",
		Short:   "List the connections and offline MQTT sessions of a running gateway, or disconnect one",
		Example: "  pontoon clients --search meter-\n  pontoon clients disconnect meter-17",
		Args:    cobra.NoArgs,
		RunE:    func(c *cobra.Command, _ []string) error { return list.print(&a, c, "clients") },
	}
	a.addFlags(command)
	list.addSearchFlag(command)
	list.addLimitFlag(command)
	command.AddCommand(disconnectCommand(&a))
	return command
}

func disconnectCommand(a *api) *cobra.Command {
	var session bool
	command := &cobra.Command{
		Use:               "disconnect ID",
		Short:             "End the connection with an id, or all with a client id",
		Example:           "  pontoon clients disconnect meter-17 --session",
		Args:              arguments(1),
		ValidArgsFunction: inTurn(a.completeClients()),
		RunE: func(c *cobra.Command, args []string) error {
			request := remote.Request{Method: http.MethodDelete, Path: []string{"clients", args[0]}, Query: url.Values{"session": {strconv.FormatBool(session)}}}
			return ask(a, c, request, func(text *strings.Builder, reply admin.Disconnected) {
				fmt.Fprintf(text, "disconnected %d", reply.Disconnected)
				if session {
					text.WriteString("; no session is left")
				}
				text.WriteString("\n")
			})
		},
	}
	command.Flags().BoolVar(&session, "session", false, "also delete its MQTT session, with the subscriptions and messages")
	return command
}
