package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"pontoon/internal/admin"
	"pontoon/internal/admin/remote"
	"pontoon/internal/logging"
	"pontoon/internal/manage"
)

const traceTime = "15:04:05.000"

// tracing has the flags of trace.
type tracing struct {
	api
	clientID string
	count    uint
}

func traceCommand() *cobra.Command {
	var t tracing
	command := &cobra.Command{
		Use:   "trace [FILTER]",
		Short: "Follow live messages, each with its fate for every subscriber",
		Long: "Follow the messages that are published to a topic filter, /topic/FILTER or /queue/NAME, or to any without one.\n" +
			"Each is shown with its outcome and its fate for every subscriber, and again as it is delivered, acknowledged or given up.\n" +
			"Traffic never waits for a trace: what it cannot follow is shown as a gap.",
		Example: "  pontoon trace 'plant/#'\n  pontoon trace /queue/orders --count 10\n  pontoon trace --client-id meter-17 --json",
		Args: func(command *cobra.Command, args []string) error {
			return arguments(min(len(args), 1))(command, args)
		},
	}
	t.addFlags(command)
	command.Flags().StringVar(&t.clientID, "client-id", "", "follow only what the client with this `id` publishes")
	command.Flags().UintVarP(&t.count, "count", "n", 0, "stop after `N` messages (default: go on until interrupted)")
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx, stop := untilStopped()
		defer stop()
		if err := t.follow(ctx, command, append(args, "#")[0]); err != nil && ctx.Err() == nil {
			return printableError(err)
		}
		return nil
	}
	return command
}

func (t *tracing) follow(ctx context.Context, command *cobra.Command, filter string) error {
	gateway, err := t.connect()
	if err != nil {
		return err
	}
	events, err := gateway.Follow(ctx, remote.Request{
		Method: http.MethodGet, Path: []string{"trace"}, Query: url.Values{"filter": {filter}, "client_id": {t.clientID}},
	})
	if err != nil {
		return err
	}
	defer events.Close()
	command.PrintErrf("tracing %s; Ctrl-C stops\n", printable(cmp.Or(filter, "#"), ""))
	for seen := uint(0); t.count == 0 || seen < t.count; {
		raw, err := events.Next()
		if err != nil {
			return err
		}
		var event admin.MessageEvent // which has the type and the reason of any
		if err := json.Unmarshal(raw, &event); err != nil {
			return fmt.Errorf("the gateway's reply is not understood: %w", err)
		} else if _, err := io.WriteString(command.OutOrStdout(), t.format(raw, &event)); err != nil {
			return err
		} else if event.Type == admin.EventEnd {
			return fmt.Errorf("the trace has ended: %s", printable(event.Reason, ""))
		} else if event.Type == admin.EventMessage && !event.Crossed {
			seen++
		}
	}
	return nil
}

func (t *tracing) format(raw json.RawMessage, event *admin.MessageEvent) string {
	if t.json {
		return string(logging.InertJSON(raw)) + "\n"
	}
	start := event.Time.Local().Format(traceTime) + "  "
	if event.Member != nil {
		start += fmt.Sprintf("member %d  ", *event.Member)
	}
	var step admin.StepEvent
	var gap admin.GapEvent
	switch {
	case event.Type == admin.EventMessage:
		return start + messageLines(event)
	case event.Type == admin.EventStep && json.Unmarshal(raw, &step) == nil:
		return fmt.Sprintf("%s%s  %s  %s\n", start, cell(step.Topic), cell(step.MessageID), fateText(step.TracedFate))
	case event.Type == admin.EventGap && json.Unmarshal(raw, &gap) == nil && gap.Skipped > 0:
		return fmt.Sprintf("%sgap of %d events: %s\n", start, gap.Skipped, cell(gap.Reason))
	case event.Type == admin.EventGap:
		return fmt.Sprintf("%sgap: %s\n", start, cell(event.Reason))
	}
	return ""
}

func messageLines(m *admin.MessageEvent) string {
	var text strings.Builder
	from := "from " + cell(cmp.Or(m.Publisher, m.User, "no client id"))
	if m.Crossed {
		from += " through another member"
	} else if m.Listener != "" {
		from += " on " + cell(m.Listener)
	}
	class := cell(m.Class)
	if m.Retain {
		class += ", retained"
	}
	fmt.Fprintf(&text, "%s  %s  %s  %s  %s, %d B  %s\n", cell(m.Topic), cell(m.MessageID), cell(m.Outcome), from, class, m.Size, bodyStart(m))
	if m.Reason != "" {
		fmt.Fprintf(&text, "    %s\n", cell(m.Reason))
	}
	for _, fate := range m.Subscriptions {
		fmt.Fprintf(&text, "    %s\n", fateText(fate))
	}
	if m.MoreSubscriptions > 0 {
		fmt.Fprintf(&text, "    and %d more\n", m.MoreSubscriptions)
	}
	return text.String()
}

func bodyStart(m *admin.MessageEvent) (text string) {
	if m.Body != nil {
		if text = printable(*m.Body, ""); text == "" {
			text = strconv.Quote("")
		}
	} else if m.BodyBase64 != nil {
		text = "base64:" + printable(*m.BodyBase64, "")
	}
	if m.Truncated {
		text += "…"
	}
	return text
}

func fateText(f manage.TracedFate) string {
	text := cell(f.Fate) + "  " + cell(f.ID)
	if f.ClientID != "" {
		text += " (" + cell(f.ClientID) + ")"
	}
	if f.Reason != "" {
		text += ": " + cell(f.Reason)
	}
	return text
}
