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
	var asJSON bool
	command := &cobra.Command{
		Use:   "bench PUBLISH_URL [SUBSCRIBE_URL]",
		Short: "Put a load on any MQTT or STOMP server, and report rate, latency, loss, duplicates and order",
		Example: "  pontoon bench mqtt://127.0.0.1:1883 stomp://127.0.0.1:61613\n" +
			"  pontoon bench mqtt://127.0.0.1:1883 --qos 0 --publishers 1 --subscribers 100\n" +
			"  pontoon bench stomp://guest:guest@127.0.0.1:61613 --separator . --rate 800 --json",
		Args: func(command *cobra.Command, args []string) error {
			return arguments(min(max(len(args), 1), 2))(command, args)
		},
		RunE: func(_ *cobra.Command, args []string) error {
			options.PublishURL, options.SubscribeURL = args[0], args[len(args)-1]
			ctx, stop := untilStopped()
			defer stop()
			context.AfterFunc(ctx, stop) // a second signal does not wait for the clean-up
			result, err := bench.Run(ctx, options, printBenchProgress)
			if result == nil {
				return err
			}
			return cmp.Or(printBenchResult(result, asJSON), err, result.Verdict())
		},
	}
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
	flags.BoolVar(&asJSON, "json", false, "print the result as JSON")
	return command
}

func grouped[N uint64 | float64](n N) string { return humanize.Comma(int64(math.Round(float64(n)))) }

func printBenchProgress(elapsed time.Duration, rates bench.Rates) {
	fmt.Fprintf(os.Stderr, "%4.0f s: %9s published, %9s acknowledged, %s refused, %9s delivered\n", elapsed.Seconds(),
		grouped(rates.Published), grouped(rates.Acknowledged), grouped(rates.Refused), grouped(rates.Delivered))
}

func printBenchResult(r *bench.Result, asJSON bool) error {
	if asJSON {
		return printJSON(os.Stdout, r)
	}
	withRate := func(count uint64, rate float64) string {
		return fmt.Sprintf("%s (%s a second)", grouped(count), grouped(rate))
	}
	fields := []field{
		{"time", fmt.Sprintf("%.2f s", r.Seconds)},
		{"published", withRate(r.Published, r.PerSecond.Published)},
		{"acknowledged", withRate(r.Acknowledged, r.PerSecond.Acknowledged)},
		{"refused", withRate(r.Refused, r.PerSecond.Refused)},
		{"delivered", withRate(r.Delivered, r.PerSecond.Delivered)},
		{"latency", fmt.Sprintf("p50 %.2f ms, p90 %.2f ms, p99 %.2f ms, max %.2f ms", r.Latency.P50, r.Latency.P90, r.Latency.P99, r.Latency.Max)},
		{"lost", grouped(r.Lost)},
		{"duplicated", grouped(r.Duplicated)},
		{"out of order", grouped(r.OutOfOrder)},
	}
	if r.Refusal != "" {
		fields = append(fields, field{"refusal", r.Refusal})
	}
	var text strings.Builder
	writeFields(&text, fields)
	_, err := os.Stdout.WriteString(text.String())
	return err
}
