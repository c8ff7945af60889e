package main

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"pontoon/internal/admin"
	"pontoon/internal/admin/remote"
	"pontoon/internal/manage"
)

var fateColumns = []column[manage.Fate]{
	{"SUBSCRIPTION", func(f manage.Fate) any { return f.ID }},
	{"FILTER", func(f manage.Fate) any { return f.Filter }},
	{"DURABLE", func(f manage.Fate) any { return f.Durable }},
	{"BUFFERED", func(f manage.Fate) any { return f.Buffered }},
	{"MAX", func(f manage.Fate) any { return f.MaxMessages }},
	{"FATE", func(f manage.Fate) any { return f.Fate }},
	{"WHY", func(f manage.Fate) any { return f.Reason }},
}

func explainCommand() *cobra.Command {
	var a api
	var publish admin.Publish
	var headers []string
	command := &cobra.Command{
		Use:   "explain TOPIC",
		Short: "Show what a running gateway would do with a publish, without making it",
		Long: "Show what a running gateway would do with a publish: the attributes in force and where each comes from,\n" +
			"each subscription's fate, and the outcome. It exits with 0 whether the publish would be accepted or refused.",
		Example: "  pontoon explain plant/1/alarms\n  pontoon explain /queue/orders --persistent=false --transport guaranteed -H region=eu\n" +
			"  pontoon explain meters/17/reading --user meter-17 --client-id meter-17",
		Args:              arguments(1),
		ValidArgsFunction: inTurn(a.completeQueueNames("/queue/")),
	}
	a.addFlags(command)
	flags := command.Flags()
	persistent := flags.Bool("persistent", true, "a persistent message, as at QoS 1; --persistent=false is Direct")
	qos := flags.IntP("qos", "q", 1, "MQTT QoS, in place of --persistent")
	flags.StringVar(&publish.Transport, "transport", "", "the `transport` of a message that is not persistent: direct (the default) or guaranteed")
	flags.BoolVarP(&publish.Retain, "retain", "r", false, "a retained message")
	flags.StringVar(&publish.Body, "body", "", "the body's `text`, for selectors and size limits")
	flags.StringVar(&publish.ClientID, "client-id", "", "the sender's client `id`")
	flags.StringVarP(&publish.User, "user", "u", "", "the sender's user `name`; with this or any other flag about the sender, policies are applied")
	flags.StringArrayVar(&publish.Groups, "group", nil, "a `group` that the sender's directory or token gives it; may be repeated")
	flags.StringVar(&publish.CommonName, "common-name", "", "the common `name` of the sender's certificate, and its user unless --user is given")
	flags.StringVar(&publish.Address, "address", "", "the sender's IP `address` (default 127.0.0.1)")
	flags.StringVar(&publish.Protocol, "protocol", "", "the sender's `protocol`: mqtt (the default) or stomp")
	flags.StringVar(&publish.Listener, "listener", "", "the `name` of the sender's listener (default: the first of its protocol)")
	flags.BoolVar(&publish.Anonymous, "anonymous", false, "the sender has no login")
	addHeaderFlag(command, &headers)
	command.RunE = func(_ *cobra.Command, args []string) error {
		if publish.Topic = &args[0]; !utf8.ValidString(args[0]) {
			return errors.New("a topic must be UTF-8") // JSON would mend it, and so explain another
		}
		if flags.Changed("persistent") {
			publish.Persistent = persistent
		}
		if flags.Changed("qos") {
			publish.QoS = qos
		}
		properties, err := parseHeaders(headers)
		if err != nil {
			return err
		}
		publish.Headers = map[string]string{}
		for _, p := range slices.Backward(properties) { // of repeats, the first counts
			publish.Headers[p.Name] = p.Value
		}
		return ask(&a, command, remote.Request{Method: http.MethodPost, Path: []string{"explain"}, Body: publish}, writeExplanation)
	}
	return command
}

// writeExplanation ends with the outcome, which is then on the screen however long the tables are.
func writeExplanation(text *strings.Builder, e manage.Explanation) {
	if len(e.Attributes) > 0 {
		_ = printTable(text, []column[string]{ // a Builder takes everything
			{"ATTRIBUTE", func(name string) any { return name }},
			{"VALUE", func(name string) any { return attributeText(e.Attributes[name].Value) }},
			{"SOURCE", func(name string) any { return e.Attributes[name].Source }},
		}, slices.Sorted(maps.Keys(e.Attributes)))
		text.WriteString("\n")
	}
	if len(e.Subscriptions) > 0 {
		_ = printTable(text, fateColumns, e.Subscriptions)
		text.WriteString("\n")
	} else if len(e.Attributes) > 0 {
		text.WriteString("No subscription matches.\n\n")
	}
	for _, f := range []field{{"connection_policy", e.ConnectionPolicy}, {"policy", e.Policy}, {"rule", e.Rule}, {"outcome", e.Outcome}, {"reason", e.Reason}} {
		if f.value != "" {
			text.WriteString(f.name + ": " + cell(f.value) + "\n")
		}
	}
}

// attributeText writes a value as the configuration would, where fmt would write 1e+06.
func attributeText(value any) string {
	if text, isText := value.(string); isText || value == nil {
		return text
	}
	encoded, _ := json.Marshal(value) // it has come from JSON
	return string(encoded)
}
