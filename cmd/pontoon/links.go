package main

import (
	"github.com/spf13/cobra"

	"pontoon/internal/manage"
)

var linkColumns = []column[manage.Link]{
	{"NAME", func(l manage.Link) any { return l.Name }},
	{"URL", func(l manage.Link) any { return l.URL }},
	{"STATE", func(l manage.Link) any { return l.State }},
	{"SINCE", func(l manage.Link) any { return l.Since }},
	{"BACKLOG", func(l manage.Link) any { return l.Backlog }},
	{"HELD", func(l manage.Link) any { return l.Held }},
	{"SENT", func(l manage.Link) any { return l.Sent }},
	{"RECEIVED", func(l manage.Link) any { return l.Received }},
	{"REFUSED", func(l manage.Link) any { return l.Refused }},
	{memberTitle, func(l manage.Link) any { return memberCell(l.Member, 0) }},
	{"LAST-ERROR", func(l manage.Link) any { return l.LastError }},
}

func linksCommand() *cobra.Command {
	var a api
	list := listing[manage.Link]{columns: linkColumns}
	command := &cobra.Command{
		Use:     "links",
		Short:   "List the links of a running gateway, with their state, backlog and last error",
		Example: "  pontoon links --json",
		Args:    cobra.NoArgs,
		RunE:    func(c *cobra.Command, _ []string) error { return list.print(&a, c, "links") },
	}
	a.addFlags(command)
	return command
}
