package main

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"pontoon/internal/admin"
	"pontoon/internal/admin/remote"
)

var pauseColumns = []column[admin.Paused]{
	{"DESTINATION", func(p admin.Paused) any { return p.Destination }},
	{"PAUSED", func(p admin.Paused) any { return strings.Join(p.Paused, ",") }},
}

const activitiesHelp = "DEST is /queue/NAME, /topic/NAME or a name as MQTT writes it. A topic stands for all below it too.\n" +
	"An ACTIVITY is production (new sends are refused), insertion (delayed and uncommitted messages also stay\n" +
	"invisible) or consumption (nothing is delivered)."

// pauser has what the commands pause and resume share.
type pauser struct {
	api
	what []string
}

func (p *pauser) flagged(destinations cobra.CompletionFunc, command *cobra.Command) *cobra.Command {
	command.ValidArgsFunction = inTurn(destinations, completeActivities, completeActivities, completeActivities)
	p.addFlags(command)
	command.Flags().StringArrayVar(&p.what, "what", nil, "the `activities`, with commas between them, in place of the arguments after DEST")
	return command
}

func pauseCommand() *cobra.Command {
	var p pauser
	list := listing[admin.Paused]{columns: pauseColumns}
	return p.flagged(p.completeQueueNames("/queue/"), &cobra.Command{
		Use:     "pause [DEST ACTIVITY...]",
		Short:   "Pause a queue or topic of a running gateway, or list the pauses",
		Long:    "Pause a queue or topic until it is resumed, even through a restart. With no arguments, list such pauses.\n\n" + activitiesHelp,
		Example: "  pontoon pause /queue/orders consumption\n  pontoon pause plant/7 --what production,consumption\n  pontoon pause",
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case len(args)+len(p.what) == 0:
				return list.print(&p.api, command, "pauses")
			case len(args) == 1 && len(p.what) == 0:
				return errors.New("say what to pause after the destination: production, insertion or consumption")
			}
			return p.order(command, args)
		},
	})
}

func resumeCommand() *cobra.Command {
	var p pauser
	return p.flagged(p.completePauses(), &cobra.Command{
		Use:     "resume DEST [ACTIVITY...]",
		Short:   "Resume a paused queue or topic of a running gateway",
		Long:    "Resume some activities of a queue or topic, or all. What the configuration pauses is lifted until the next start.\n\n" + activitiesHelp,
		Example: "  pontoon resume /queue/orders\n  pontoon resume plant/7 production",
		RunE:    p.order,
	})
}

func (p *pauser) order(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return fmt.Errorf("usage: %s", command.UseLine())
	} else if !utf8.ValidString(args[0]) {
		return errors.New("a destination must be UTF-8") // JSON would mend it, and so name another
	}
	order := admin.PauseOrder{Destination: args[0]}
	for _, words := range slices.Concat(args[1:], p.what) { // an empty word is kept, or it would resume all
		order.What = append(order.What, strings.Split(words, ",")...)
	}
	request := remote.Request{Method: http.MethodPost, Path: []string{command.Name()}, Body: order}
	return ask(&p.api, command, request, func(text *strings.Builder, reply admin.Paused) {
		state := "nothing is paused"
		if len(reply.Paused) > 0 {
			state = "paused " + strings.Join(reply.Paused, ", ")
		}
		fmt.Fprintf(text, "%s: %s\n", cell(reply.Destination), cell(state))
	})
}
