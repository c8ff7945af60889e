package main

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pontoon/internal/admin"
	"pontoon/internal/admin/remote"
	"pontoon/internal/manage"
)

const (
	deadLettersRoute = "dead-letters"
	queueUsage       = "look in the error queue of this `name`, in place of the dead-letter queue"
)

var deadLetterColumns = []column[admin.Message]{
	{"ID", func(m admin.Message) any { return m.ID }},
	{"TIME", func(m admin.Message) any { return letter(m).Time }},
	{"REASON", func(m admin.Message) any { return letter(m).Reason }},
	{"TOPIC", func(m admin.Message) any { return m.Topic }},
	{"SUBSCRIPTION", func(m admin.Message) any { return letter(m).Subscription }},
	{"ATTEMPTS", func(m admin.Message) any { return letter(m).Attempts }},
	{"SIZE", func(m admin.Message) any { return m.Size }},
	{"BODY", preview},
}

func dlqCommand() *cobra.Command {
	var a api
	command := &cobra.Command{
		Use:     "dlq",
		Short:   "List, show, replay or purge the dead letters of a running gateway",
		Example: "  pontoon dlq list\n  pontoon dlq replay --reason full",
		Args:    cobra.NoArgs,
		RunE:    func(c *cobra.Command, _ []string) error { return c.Help() },
	}
	a.addFlags(command)
	command.AddCommand(dlqListCommand(&a), dlqShowCommand(&a),
		dlqChangeCommand(&a, "replay", "Hand dead letters back to the subscription or queue that missed each", writeReplayed),
		dlqChangeCommand(&a, "purge", "Drop dead letters", writePurged))
	return command
}

// addSelectionFlags refuses an empty value, so that an unset shell variable does not widen a purge.
func addSelectionFlags(command *cobra.Command, a *api, s *admin.Selection) {
	add := func(value *string, name, usage string) {
		command.Flags().Func(name, usage, func(text string) error {
			if *value = text; text == "" {
				return errors.New("it is empty")
			}
			return nil
		})
	}
	add(&s.Queue, "queue", queueUsage)
	add(&s.Reason, "reason", "only those with this `reason`, such as full, rejected or redelivery-limit")
	add(&s.Topic, "topic", "only those sent to this topic, `filter` or /queue/NAME")
	add(&s.Subscription, "subscription", "only those missed by the subscription or queue with this `id`, name or client id")
	completeFlag(command, "queue", a.completeQueueNames(""))
	completeFlag(command, "subscription", a.completeSubscriptions())
}

func dlqListCommand(a *api) *cobra.Command {
	var s admin.Selection
	list := listing[admin.Message]{columns: deadLetterColumns}
	command := &cobra.Command{
		Use:     "list",
		Short:   "List dead letters, oldest first",
		Example: "  pontoon dlq list --reason full --topic 'plant/#' --limit 20",
		Args:    arguments(0),
		RunE: func(c *cobra.Command, _ []string) error {
			list.query = url.Values{"queue": {s.Queue}, "reason": {s.Reason}, "topic": {s.Topic}, "subscription": {s.Subscription}}
			return list.print(a, c, deadLettersRoute)
		},
	}
	addSelectionFlags(command, a, &s)
	list.addLimitFlag(command)
	return command
}

func dlqShowCommand(a *api) *cobra.Command {
	var queue string
	command := &cobra.Command{
		Use:               "show ID",
		Short:             "Print a dead letter with its headers and its whole body",
		Example:           "  pontoon dlq show \"$(pontoon dlq list --limit 1 --json | jq -r '.items[0].id')\"",
		Args:              arguments(1),
		ValidArgsFunction: inTurn(a.completeDeadLetters(&queue)),
		RunE: func(c *cobra.Command, args []string) error {
			request := remote.Request{Method: http.MethodGet, Path: []string{deadLettersRoute, args[0]}, Query: url.Values{"queue": {queue}}}
			return ask(a, c, request, writeDeadLetter)
		},
	}
	command.Flags().StringVar(&queue, "queue", "", queueUsage)
	completeFlag(command, "queue", a.completeQueueNames(""))
	return command
}

func dlqChangeCommand[T any](a *api, name, short string, show func(*strings.Builder, T)) *cobra.Command {
	var s admin.Selection
	command := &cobra.Command{
		Use:               name + " [ID...]",
		Short:             short,
		ValidArgsFunction: a.completeDeadLetters(&s.Queue),
		Example:           fmt.Sprintf("  pontoon dlq %s --reason full --subscription durable.erp.alarms\n  pontoon dlq %[1]s --all", name),
		RunE: func(c *cobra.Command, ids []string) error {
			if s.IDs = ids; len(ids) == 0 && !s.All && s.Reason == "" && s.Topic == "" && s.Subscription == "" {
				return fmt.Errorf("say which dead letters to %s: give ids, --reason, --topic or --subscription, or --all", name)
			}
			return ask(a, c, remote.Request{Method: http.MethodPost, Path: []string{deadLettersRoute, name}, Body: s}, show)
		},
	}
	addSelectionFlags(command, a, &s)
	command.Flags().BoolVar(&s.All, "all", false, "every dead letter")
	return command
}

func writeReplayed(text *strings.Builder, reply manage.Replayed) {
	fmt.Fprintf(text, "replayed %d, remaining %d\n", reply.Replayed, reply.Remaining)
	for _, cause := range slices.Sorted(maps.Keys(reply.Why)) {
		fmt.Fprintf(text, "  %d: %s\n", reply.Why[cause], cell(cause))
	}
}
