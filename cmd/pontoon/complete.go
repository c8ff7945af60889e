package main

import (
	"context"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"pontoon/deadletter"
	"pontoon/internal/admin"
	"pontoon/internal/manage"
)

const (
	// completionTimeout is the longest that Tab waits for a gateway.
	completionTimeout = time.Second
	maxCompletions    = 200
)

// plainWord is what means nothing to any shell. Clients choose names, and cobra's scripts treat a
// tab, a line end or a leading _ as their own, so no other name is offered.
var plainWord = regexp.MustCompile(`^[\pL\pN/][\pL\pN_.,+~/-]*$`)

var (
	completeFile       = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	completeYAML       = cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt)
	completeActivities = oneOf("production", "insertion", "consumption")
	completeURL        = cobra.FixedCompletions([]string{"mqtt://", "mqtts://", "ws://", "wss://", "stomp://", "stomp+ssl://", "stomp+ws://", "stomp+wss://"},
		cobra.ShellCompDirectiveNoSpace|cobra.ShellCompDirectiveNoFileComp)
)

// flagValues has the flags that mean the same in every command.
var flagValues = map[string]cobra.CompletionFunc{
	"config":       completeYAML,
	"data":         cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs),
	"ca":           completeFile,
	"cert":         completeFile,
	"key":          completeFile,
	"qos":          oneOf("0", "1", "2"),
	"protocol":     oneOf("mqtt", "stomp"),
	"transport":    oneOf("direct", "guaranteed"),
	"mqtt-version": oneOf("3.1.1", "5"),
	"reason":       oneOf(deadletter.Reasons()...),
	"what":         completeActivities,
}

// completeFlags gives their values to the flags of a command and all below it.
func completeFlags(command *cobra.Command) {
	for name, values := range flagValues {
		if command.Flag(name) != nil {
			_ = command.RegisterFlagCompletionFunc(name, values) // it fails for a flag that its parent has dealt with
		}
	}
	for _, child := range command.Commands() {
		completeFlags(child)
	}
}

func oneOf[T ~string](values ...T) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, start string) ([]string, cobra.ShellCompDirective) {
		var words []string
		for _, value := range values {
			if strings.HasPrefix(string(value), start) {
				words = append(words, string(value))
			}
		}
		return words, cobra.ShellCompDirectiveNoFileComp
	}
}

// inTurn completes each argument in its own way, and any further ones with nothing.
func inTurn(each ...cobra.CompletionFunc) cobra.CompletionFunc {
	return func(command *cobra.Command, given []string, start string) ([]string, cobra.ShellCompDirective) {
		if len(given) >= len(each) {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return each[len(given)](command, given, start)
	}
}

// fromGateway completes with the names of a list's items. It offers nothing if the gateway does not answer in time.
func fromGateway[T any](a *api, route string, query func(start string) url.Values, names func(T) []string) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, start string) (words []string, _ cobra.ShellCompDirective) {
		gateway, err := a.connect()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		list, _ := gateway.List(ctx, []string{route}, query(start), maxCompletions) // the pages that came in time will do
		for _, raw := range list.Items {
			var item T
			if json.Unmarshal(raw, &item) != nil {
				continue
			}
			offered := names(item)
			if i := slices.IndexFunc(offered, func(name string) bool { return strings.HasPrefix(name, start) && plainWord.MatchString(name) }); i >= 0 {
				words = append(words, offered[i])
			}
		}
		slices.Sort(words)
		return slices.Compact(words), cobra.ShellCompDirectiveNoFileComp
	}
}

func searchFor(start string) url.Values { return url.Values{"search": {start}} }

func (a *api) completeSubscriptions() cobra.CompletionFunc {
	return fromGateway(a, "subscriptions", searchFor, func(s manage.Subscription) []string { return []string{s.ID} })
}

func (a *api) completeQueues() cobra.CompletionFunc {
	return fromGateway(a, "queues", searchFor, func(q manage.Subscription) []string { return []string{q.Name, q.ID} })
}

func (a *api) completeQueueNames(prefix string) cobra.CompletionFunc {
	search := func(start string) url.Values { return searchFor(start[min(len(prefix), len(start)):]) }
	return fromGateway(a, "queues", search, func(q manage.Subscription) []string { return []string{prefix + q.Name} })
}

func (a *api) completeClients() cobra.CompletionFunc {
	return fromGateway(a, "clients", searchFor, func(c manage.Client) []string { return []string{c.ClientID, c.ID} })
}

func (a *api) completePauses() cobra.CompletionFunc {
	return fromGateway(a, "pauses", func(string) url.Values { return nil }, func(p admin.Paused) []string { return []string{p.Destination} })
}

// completeDeadLetters looks in the error queue that a flag names, if it names one.
func (a *api) completeDeadLetters(queue *string) cobra.CompletionFunc {
	query := func(string) url.Values { return url.Values{"queue": {*queue}} }
	return fromGateway(a, deadLettersRoute, query, func(m admin.Message) []string { return []string{m.ID} })
}

// completeFlag is for a flag that the caller has just added, so it cannot fail.
func completeFlag(command *cobra.Command, name string, values cobra.CompletionFunc) {
	_ = command.RegisterFlagCompletionFunc(name, values)
}
