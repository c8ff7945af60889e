package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"pontoon/internal/bench"
)

func benchCommand() *cobra.Command {
	var options bench.Options
	var access credentials
	var asJSON bool
	command := &cobra.Command{
		Use:   "bench PUBLISH_URL [SUBSCRIBE_URL]",
		Short: "Put a load on any MQTT or STOMP server, and report rate, latency, loss, duplicates and order",
		Example: "  pontoon bench mqtt://127.0.0.1:1883 stomp://127.0.0.1:61613\n" +
			"  pontoon bench mqtt://127.0.0.1:1883 --qos 0 --publishers 1 --subscribers 100\n" +
			"  pontoon bench stomp://guest:guest@127.0.0.1:61613 --separator . --rate 800 --json\n" +
			"  pontoon bench mqtt://127.0.0.1:1883 --sessions 10000 --pid 4321",
		Args: func(command *cobra.Command, args []string) error {
			return arguments(min(max(len(args), 1), 2))(command, args)
		},
		RunE: func(command *cobra.Command, args []string) error {
			targets, config, err := access.resolve(args...)
			if err != nil {
				return err
			}
			options.PublishAt, options.SubscribeAt, options.TLS = targets[0], targets[len(targets)-1], config
			ctx, stop := untilStopped()
			defer stop()
			context.AfterFunc(ctx, stop) // a second signal does not wait for the clean-up
			if command.Flags().Changed("sessions") {
				return withTLSAdvice(benchSessions(ctx, command, options, asJSON))
			}
			result, err := bench.Run(ctx, options, printBenchProgress)
			if result == nil {
				return withTLSAdvice(err)
			}
			return cmp.Or(printBenchResult(result, asJSON), err, result.Verdict())
		},
	}
	command.Long = command.Short + ".\n" + urlHelp
	command.ValidArgsFunction = inTurn(completeURL, completeURL)
	access.addFlags(command)
	flags := command.Flags()
	flags.Uint8VarP(&options.QoS, "qos", "q", 1, "0 is Direct; 1 and 2 are Guaranteed and persistent, with durable subscribers")
	flags.IntVar(&options.Publishers, "publishers", 8, "publishers, each with a topic of its own")
	flags.IntVar(&options.Subscribers, "subscribers", 1, "subscribers of each topic")
	flags.IntVar(&options.BodyBytes, "size", 256, "`bytes` in a body, from 16")
	flags.IntVar(&options.Window, "window", 64, "the most `messages` that a publisher leaves unacknowledged")
	flags.IntVar(&options.Lead, "lead", 500, "the most `messages` that a publisher is ahead of its slowest subscriber")
	flags.IntVar(&options.Rate, "rate", 0, "`messages` a second from all publishers together (default: as many as the server takes)")
	flags.DurationVar(&options.Duration, "duration", 10*time.Second, "how long to publish")
	flags.StringVar(&options.MQTTVersion, "mqtt-version", "5", "the MQTT `version`: 3.1.1 or 5")
	flags.StringVar(&options.Separator, "separator", "/", "the `text` between the levels of a STOMP topic; RabbitMQ and ActiveMQ have a dot")
	flags.BoolVar(&options.Queue, "queue", false, "use queues, for which the subscribers compete, in place of topics")
	flags.IntVar(&options.Properties, "properties", 0, "user properties or headers on each message, which then has a content type and correlation data too")
	flags.IntVar(&options.Topics, "topics", 1, "topics that each publisher sends to in turn; its subscribers take them by wildcard")
	flags.IntVar(&options.Wildcards, "wildcards", 0, "further wildcard subscriptions, which match no message")
	flags.IntVar(&options.Sessions, "sessions", 0, "publish nothing, and time the opening of so many durable subscribed connections, one after another")
	flags.IntVar(&options.PID, "pid", 0, "with --sessions, the server's `process`, to report its memory for each connection (Linux)")
	flags.BoolVar(&asJSON, "json", false, "print the result as JSON")
	return command
}

func benchSessions(ctx context.Context, command *cobra.Command, options bench.Options, asJSON bool) error {
	for _, flag := range []string{"publishers", "subscribers", "size", "window", "lead", "rate", "duration", "properties", "topics", "wildcards"} {
		if command.Flags().Changed(flag) {
			return fmt.Errorf("--sessions publishes nothing, so --%s does not go with it", flag)
		}
	}
	r, err := bench.RunSessions(ctx, options, func(elapsed time.Duration, open int) {
		fmt.Fprintf(os.Stderr, "%4.0f s: %9s sessions\n", elapsed.Seconds(), humanize.Comma(int64(open)))
	})
	if r == nil {
		return err
	} else if asJSON {
		return cmp.Or(printJSON(os.Stdout, r), err)
	}
	fields := []field{{"time", fmt.Sprintf("%.2f s", r.Seconds)}, {"sessions", withRate(uint64(r.Sessions), r.PerSecond)}}
	if m := r.Memory; m != nil {
		fields = append(fields, field{"memory", fmt.Sprintf("%.1f KiB for each connection (from %s to %s resident)",
			float64(m.PerConnectionBytes)/1024, humanize.IBytes(uint64(m.BeforeBytes)), humanize.IBytes(uint64(m.AfterBytes)))})
	}
	return cmp.Or(printBenchFields(fields), err)
}

func withRate(count uint64, rate float64) string {
	return fmt.Sprintf("%s (%s a second)", grouped(count), grouped(rate))
}

func grouped[N uint64 | float64](n N) string { return humanize.Comma(int64(math.Round(float64(n)))) }

func printBenchProgress(elapsed time.Duration, rates bench.Rates, p99Milliseconds float64) {
	fmt.Fprintf(os.Stderr, "%4.0f s: %9s published, %9s acknowledged, %s refused, %9s delivered, p99 %.2f ms\n", elapsed.Seconds(),
		grouped(rates.Published), grouped(rates.Acknowledged), grouped(rates.Refused), grouped(rates.Delivered), p99Milliseconds)
}

func printBenchResult(r *bench.Result, asJSON bool) error {
	if asJSON {
		return printJSON(os.Stdout, r)
	}
	fields := []field{
		{"time", fmt.Sprintf("%.2f s", r.Seconds)},
		{"published", withRate(r.Published, r.PerSecond.Published)},
		{"acknowledged", withRate(r.Acknowledged, r.PerSecond.Acknowledged)},
		{"refused", withRate(r.Refused, r.PerSecond.Refused)},
		{"delivered", withRate(r.Delivered, r.PerSecond.Delivered)},
		{"latency", fmt.Sprintf("p50 %.2f ms, p90 %.2f ms, p99 %.2f ms, max %.2f ms", r.Latency.P50, r.Latency.P90, r.Latency.P99, r.Latency.Max)},
		{"worst second", fmt.Sprintf("p99 %.2f ms", r.Latency.WorstP99)},
		{"lost", grouped(r.Lost)},
		{"duplicated", grouped(r.Duplicated)},
		{"out of order", grouped(r.OutOfOrder)},
	}
	if r.Refusal != "" {
		fields = append(fields, field{"refusal", r.Refusal})
	}
	return printBenchFields(fields)
}

func printBenchFields(fields []field) error {
	var text strings.Builder
	writeFields(&text, fields)
	_, err := os.Stdout.WriteString(text.String())
	return err
}
