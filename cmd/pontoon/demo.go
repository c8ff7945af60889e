package main

import (
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"pontoon/internal/demo"
)

func demoCommand() *cobra.Command {
	var options demo.Options
	command := &cobra.Command{
		Use:   "demo",
		Short: "Run a throwaway gateway with simulated devices and applications, to look around",
		Long: "Run a gateway on 127.0.0.1 with simulated devices and applications, a slow subscriber and a poison message.\n" +
			"It reads no configuration and no PONTOON_ variable, and its data is removed when it stops.\n" +
			"Where a default port is taken, it takes a free one.",
		Example: "  pontoon demo\n  pontoon demo --admin-port 9000",
		Args:    arguments(0),
	}
	flags := command.Flags()
	flags.Uint16Var(&options.MQTT.Number, "mqtt-port", 1883, "`port` for MQTT; 0 is any that is free")
	flags.Uint16Var(&options.STOMP.Number, "stomp-port", 61613, "`port` for STOMP; 0 is any that is free")
	flags.Uint16Var(&options.Admin.Number, "admin-port", 8161, "`port` of the console and the admin API; 0 is any that is free")
	command.RunE = func(*cobra.Command, []string) error {
		options.MQTT.Required, options.STOMP.Required, options.Admin.Required = flags.Changed("mqtt-port"), flags.Changed("stomp-port"), flags.Changed("admin-port")
		// Neither a closed terminal nor a closed pipe may leave the data behind.
		signal.Ignore(syscall.SIGPIPE)
		ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		return demo.Run(ctx, options, command.OutOrStdout())
	}
	return command
}
