package main

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"pontoon/internal/admin/remote"
	"pontoon/internal/manage"
)

var nodeColumns = []column[manage.Node]{
	{"NODE", func(n manage.Node) any { return n.Name }},
	{"INSTANCE", func(n manage.Node) any { return n.Instance }},
	{"STATE", func(n manage.Node) any { return n.State }},
	{"SELF", func(n manage.Node) any { return n.Self }},
	{"MEMBERS", func(n manage.Node) any {
		var members []string
		for _, member := range n.Members {
			members = append(members, strconv.Itoa(member))
		}
		return strings.Join(members, ",")
	}},
}

var memberColumns = []column[manage.MemberState]{
	{memberTitle, func(m manage.MemberState) any { return m.ID }},
	{"NODE", func(m manage.MemberState) any { return m.Node }},
	{"STATE", func(m manage.MemberState) any { return m.State }},
	{"WHY", func(m manage.MemberState) any { return m.Error }},
}

var outboxColumns = []column[manage.Outbox]{
	{"OUTBOX", func(o manage.Outbox) any { return fmt.Sprintf("%d->%d", o.From, o.To) }},
	{"CONNECTED", func(o manage.Outbox) any { return o.Connected }},
	{"MESSAGES", func(o manage.Outbox) any { return o.Messages }},
	{"BYTES", func(o manage.Outbox) any { return o.Bytes }},
	{"SENT", func(o manage.Outbox) any { return o.Sent }},
	{"MISSED", func(o manage.Outbox) any { return o.Missed }},
	{"FILTERS", func(o manage.Outbox) any { return o.Filters }},
}

func statusCommand() *cobra.Command {
	var a api
	command := &cobra.Command{
		Use:   "status",
		Short: "Show the nodes, members and outboxes of a running gateway or cluster",
		Long: "Show the nodes of a cluster, each member with the node that holds it, and what waits to pass between members.\n" +
			"A lone gateway is one node with one member. It exits with 0 even if a member is down.",
		Example: "  pontoon status\n  pontoon status --admin http://127.0.0.1:8161 --json",
		Args:    cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			return ask(&a, c, remote.Request{Method: http.MethodGet, Path: []string{"cluster"}}, writeStatus)
		},
	}
	a.addFlags(command)
	return command
}

func writeStatus(text *strings.Builder, cluster manage.Cluster) {
	up := 0
	for _, member := range cluster.Members {
		if member.State == manage.StateUp {
			up++
		}
	}
	writeFields(text, []field{{"cluster", cluster.Name}, {"nodes", len(cluster.Nodes)}, {"members", fmt.Sprintf("%d of %d up", up, len(cluster.Members))}})
	text.WriteString("\n")
	_ = printTable(text, nodeColumns, cluster.Nodes) // a Builder takes everything
	text.WriteString("\n")
	_ = printTable(text, memberColumns, cluster.Members)
	if len(cluster.Outboxes) > 0 {
		text.WriteString("\n")
		_ = printTable(text, outboxColumns, cluster.Outboxes)
	}
}
