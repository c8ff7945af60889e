package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"pontoon/internal/client"
	"pontoon/internal/dial"
	"pontoon/internal/message"
)

const urlHelp = "A URL's scheme is mqtt, mqtts, ws or wss for MQTT, and stomp, stomp+ssl, stomp+ws or stomp+wss for STOMP.\n" +
	"It may hold user:password@, but other users of the machine can see arguments, and cannot see PONTOON_PASSWORD."

// clientOptions has the flags that pub and sub share.
type clientOptions struct {
	client.Options
	credentials
}

func (o *clientOptions) aimAt(url string) error {
	targets, config, err := o.resolve(url)
	if err == nil {
		o.Target, o.TLS = targets[0], config
	}
	return err
}

func (o *clientOptions) dial(ctx context.Context, subscriber bool) (client.Client, error) {
	c, err := client.Dial(ctx, o.Options, subscriber)
	return c, withTLSAdvice(err)
}

func addClientFlags(command *cobra.Command, options *clientOptions, clientIDUse string) {
	command.Long = command.Short + ".\n" + urlHelp
	command.ValidArgsFunction = inTurn(completeURL)
	options.addFlags(command)
	command.Flags().Uint8VarP(&options.QoS, "qos", "q", 1, "0 is Direct; 1 and 2 are Guaranteed and persistent")
	command.Flags().StringVar(&options.ClientID, "client-id", "", clientIDUse)
}

func addHeaderFlag(command *cobra.Command, headers *[]string) {
	command.Flags().StringArrayVarP(headers, "header", "H", nil, "a header or user property, as `name=value`; may be repeated")
}

func parseHeaders(flags []string) (headers []message.Property, err error) {
	for _, header := range flags {
		name, value, found := strings.Cut(header, "=")
		if !found {
			return nil, fmt.Errorf("the header %q is not name=value", header)
		}
		headers = append(headers, message.Property{Name: name, Value: value})
	}
	return headers, nil
}

func pubCommand() *cobra.Command {
	var options clientOptions
	var m client.Message
	var headers []string
	command := &cobra.Command{
		Use:   "pub URL DEST BODY",
		Short: "Publish one message over MQTT 5 or STOMP; a BODY of - is standard input",
		Example: "  pontoon pub mqtt://127.0.0.1:1883 plant/1/temp '{\"celsius\": 21}'\n" +
			"  pontoon pub stomp://127.0.0.1:61613 /topic/plant/1/valve open -H operator=night-shift\n" +
			"  pontoon pub stomp://127.0.0.1:61613 /queue/orders '{\"item\": 7}'\n" +
			"  pontoon pub mqtts://gateway.example.com meters/m1/reading 42 --ca ca.crt --cert m1.crt --key m1.key",
		Args: arguments(3),
		RunE: func(_ *cobra.Command, args []string) (err error) {
			if err := options.aimAt(args[0]); err != nil {
				return err
			}
			m.Destination, m.Body = args[1], []byte(args[2])
			if m.Headers, err = parseHeaders(headers); err != nil {
				return err
			}
			if args[2] == "-" {
				if m.Body, err = io.ReadAll(os.Stdin); err != nil {
					return err
				}
			}
			ctx, stop := untilStopped()
			defer stop()
			c, err := options.dial(ctx, false)
			if err != nil {
				return err
			}
			defer c.Close()
			return c.Publish(ctx, m)
		},
	}
	addClientFlags(command, &options, "client `id`")
	command.Flags().BoolVarP(&m.Retain, "retain", "r", false, "make it the topic's retained message; an empty body clears that")
	command.Flags().StringVar(&m.ContentType, "content-type", "", "the body's media `type`")
	addHeaderFlag(command, &headers)
	return command
}

func subCommand() *cobra.Command {
	var options clientOptions
	var count uint
	var verbose bool
	command := &cobra.Command{
		Use:   "sub URL DEST",
		Short: "Subscribe over MQTT 5 or STOMP, and print each message's body on a line",
		Example: "  pontoon sub stomp://127.0.0.1:61613 '/topic/plant/#' --verbose\n" +
			"  pontoon sub mqtt://127.0.0.1:1883 'plant/+/valve' --client-id valves --count 10\n" +
			"  pontoon sub stomp://127.0.0.1:61613 /queue/orders --selector 'body.item > 5' --count 1",
		Args: arguments(2),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := options.aimAt(args[0]); err != nil {
				return err
			} else if options.Name != "" && (options.ClientID == "" || options.Target.Protocol != dial.STOMP) {
				return errors.New("--name is for a durable STOMP subscription, so it needs a stomp:// URL and --client-id")
			}
			options.TakeOnly(count, args[1])
			ctx, stop := untilStopped()
			defer stop()
			c, err := options.dial(ctx, true)
			if err != nil {
				return err
			}
			defer c.Close()
			var printed uint
			terminal := isatty.IsTerminal(os.Stdout.Fd())
			return c.Subscribe(ctx, args[1], func() { fmt.Fprintf(os.Stderr, "subscribed to %s\n", printable(args[1], "")) },
				func(m client.Message) (bool, error) {
					printed++
					_, err := os.Stdout.WriteString(format(m, verbose, terminal))
					return printed != count, err
				})
		},
	}
	addClientFlags(command, &options, "client `id`, which makes the subscription durable")
	command.Flags().StringVar(&options.Name, "name", "", "the `name` of a durable STOMP subscription (default: its destination)")
	command.Flags().StringVar(&options.Selector, "selector", "", "take only the messages that this JMS `selector` matches")
	command.Flags().UintVarP(&count, "count", "n", 0, "exit after this many messages")
	command.Flags().BoolVarP(&verbose, "verbose", "v", false, "print each message's destination and headers too")
	return command
}

// format leaves a body that goes to a pipe as it is.
func format(m client.Message, verbose, terminal bool) string {
	var text strings.Builder
	if verbose {
		fmt.Fprintf(&text, "%s\n", printable(m.Destination, ""))
		if m.ContentType != "" {
			fmt.Fprintf(&text, "  content-type: %s\n", printable(m.ContentType, ""))
		}
		if m.Retain {
			text.WriteString("  retain: true\n")
		}
		for _, h := range m.Headers {
			fmt.Fprintf(&text, "  %s: %s\n", printable(h.Name, ""), printable(h.Value, ""))
		}
	}
	if terminal {
		return text.String() + printable(string(m.Body), "\t\n") + "\n"
	}
	return text.String() + string(m.Body) + "\n"
}
