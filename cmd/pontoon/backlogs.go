package main

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pontoon/internal/admin"
	"pontoon/internal/admin/remote"
	"pontoon/internal/manage"
)

type backlogColumn = column[manage.Subscription]

var backlogCounts = []backlogColumn{
	{"CONSUMERS", func(s manage.Subscription) any { return s.Consumers }},
	{"BUFFERED", func(s manage.Subscription) any { return s.Buffered }},
	{"MAX", func(s manage.Subscription) any { return s.MaxMessages }},
	{"FULL", func(s manage.Subscription) any { return s.Full }},
	{"IN-FLIGHT", func(s manage.Subscription) any { return s.InFlight }},
	{"PUBLISHED", func(s manage.Subscription) any { return s.Published }},
	{"REJECTED", func(s manage.Subscription) any { return s.Rejected }},
	{"DISCARDED", func(s manage.Subscription) any { return s.Discarded }},
	{"DEAD", func(s manage.Subscription) any { return s.DeadLettered }},
}

var ownerColumns = []backlogColumn{
	{"USER", func(s manage.Subscription) any { return s.User }},
	{"POLICY", func(s manage.Subscription) any { return s.Policy }},
	{"REVOKED", func(s manage.Subscription) any { return s.Revoked }},
}

func subsCommand() *cobra.Command {
	return backlogCommand(&backlogs{command: "subs", route: "subscriptions", noun: "subscription", example: "durable.erp.alarms", ids: (*api).completeSubscriptions}, []backlogColumn{
		{"ID", func(s manage.Subscription) any { return s.ID }},
		{"CLIENT", func(s manage.Subscription) any { return s.ClientID }},
		{"FILTER", func(s manage.Subscription) any { return s.Filter }},
		{"DURABLE", func(s manage.Subscription) any { return s.Durable }},
	}, ownerColumns...)
}

func queuesCommand() *cobra.Command {
	return backlogCommand(&backlogs{command: "queues", route: "queues", noun: "queue", example: "orders", ids: (*api).completeQueues}, []backlogColumn{
		{"ID", func(s manage.Subscription) any { return s.ID }},
		{"NAME", func(s manage.Subscription) any { return s.Name }},
	})
}

// backlogs has what differs between the commands on subscriptions and on queues.
type backlogs struct {
	api
	command, route, noun, example string
	ids                           func(*api) cobra.CompletionFunc
}

func backlogCommand(b *backlogs, names []backlogColumn, last ...backlogColumn) *cobra.Command {
	member := backlogColumn{memberTitle, func(s manage.Subscription) any { return memberCell(s.Member, s.Parts) }}
	list := listing[manage.Subscription]{columns: append(slices.Concat(names, backlogCounts, last), member)}
	command := &cobra.Command{
		Use:     b.command,
		Short:   fmt.Sprintf("List the %s of a running gateway, or browse, purge or delete one", b.route),
		Example: fmt.Sprintf("  pontoon %s\n  pontoon %[1]s browse %s", b.command, b.example),
		Args:    cobra.NoArgs,
		RunE:    func(c *cobra.Command, _ []string) error { return list.print(&b.api, c, b.route) },
	}
	b.addFlags(command)
	list.addSearchFlag(command)
	list.addLimitFlag(command)

	messages := listing[admin.Message]{columns: messageColumns}
	browse := b.subcommand("browse", "List the messages that a %s holds, without taking them", func(c *cobra.Command, id string) error {
		return messages.print(&b.api, c, b.route, id, "messages")
	})
	messages.addLimitFlag(browse)
	command.AddCommand(browse,
		b.subcommand("show", "Print all that is known of a %s", b.show),
		b.subcommand("purge", "Drop the messages that a %s holds, except those in flight", b.purge),
		b.subcommand("delete", "Delete a %s with its messages, and disconnect its consumers", b.delete))
	return command
}

func (b *backlogs) subcommand(name, short string, run func(command *cobra.Command, id string) error) *cobra.Command {
	return &cobra.Command{
		Use:               name + " ID",
		Short:             fmt.Sprintf(short, b.noun),
		Example:           fmt.Sprintf("  pontoon %s %s %s", b.command, name, b.example),
		Args:              arguments(1),
		ValidArgsFunction: inTurn(b.ids(&b.api)),
		RunE:              func(c *cobra.Command, args []string) error { return run(c, args[0]) },
	}
}

func (b *backlogs) show(command *cobra.Command, id string) error {
	return ask(&b.api, command, remote.Request{Method: http.MethodGet, Path: []string{b.route, id}}, func(text *strings.Builder, s manage.Subscription) {
		fields := []field{
			{"id", s.ID}, {"kind", s.Kind}, {"name", s.Name}, {"client_id", s.ClientID}, {"filter", s.Filter},
			{"topics", strings.Join(s.Topics, ", ")}, {"selector", s.Selector}, {"qos", s.QoS},
			{"durable", s.Durable}, {"shared", s.Shared}, {"declared", s.Declared}, {"full", s.Full}, {"consumers", s.Consumers},
			{"buffered", s.Buffered}, {"buffered_bytes", s.BufferedBytes}, {"high_water", s.HighWater}, {"in_flight", s.InFlight},
			{"published", s.Published}, {"rejected", s.Rejected}, {"discarded", s.Discarded}, {"expired", s.Expired}, {"dead_lettered", s.DeadLettered},
			{"max_messages", s.MaxMessages}, {"max_bytes", s.MaxBytes}, {"max_messages_behavior", s.MaxMessagesBehavior}, {"policy", s.Policy},
			{"user", s.User}, {"revoked", s.Revoked}, {"over_threshold", s.OverThreshold},
		}
		if member := memberCell(s.Member, s.Parts); member != nil {
			fields = append(fields, field{"member", member})
		}
		writeFields(text, fields)
	})
}

func (b *backlogs) purge(command *cobra.Command, id string) error {
	return ask(&b.api, command, remote.Request{Method: http.MethodPost, Path: []string{b.route, id, "purge"}}, writePurged)
}

func writePurged(text *strings.Builder, reply admin.Purged) {
	fmt.Fprintf(text, "purged %d\n", reply.Purged)
}

func (b *backlogs) delete(command *cobra.Command, id string) error {
	return ask(&b.api, command, remote.Request{Method: http.MethodDelete, Path: []string{b.route, id}}, func(text *strings.Builder, _ admin.Deleted) {
		fmt.Fprintf(text, "deleted %s\n", cell(id))
	})
}
