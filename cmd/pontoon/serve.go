package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"pontoon/bridge"
	"pontoon/configs"
	"pontoon/internal/logging"
)

const dockerRun = "docker run -p 1883:1883 -p 61613:61613 -v pontoon:/data pontoon serve --allow-anonymous"

func serveCommand() *cobra.Command {
	source := newSource()
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the gateway",
		Long: "Run the gateway. With no configuration it serves MQTT on 127.0.0.1:1883, STOMP on 127.0.0.1:61613\n" +
			"and its admin port on 127.0.0.1:8161, and keeps its data in ./data.",
		Example: "  pontoon serve --config pontoon.yaml --data /var/lib/pontoon",
		Args:    arguments(0),
		RunE:    func(*cobra.Command, []string) error { return serve(source) },
	}
	addConfigFlag(command, source)
	addDataFlag(command, source)
	addListenerFlags(command, source)
	return command
}

func serve(source *configs.Source) error {
	config, err := configs.Load(*source)
	if errors.Is(err, configs.ErrNoLogin) && source.Bind != "" {
		return fmt.Errorf("%w\nTo admit anyone who can reach a container's ports:\n  %s", err, dockerRun)
	} else if err != nil {
		return err
	}
	log, err := logging.New(config.Log, os.Stderr)
	if err != nil {
		return err
	}
	hangUp := make(chan os.Signal, 1)
	signal.Notify(hangUp, syscall.SIGHUP)
	signal.Ignore(syscall.SIGPIPE) // a log reader that goes away must not take the gateway with it
	stopped, stop := untilStopped()
	defer stop()
	gateway, err := bridge.Start(config, log)
	if err != nil {
		return err
	}
	for {
		select {
		case <-hangUp:
			log.Warn().Msg("ignored SIGHUP: a changed configuration takes effect at the next start")
			continue
		case <-stopped.Done():
		case <-gateway.Failed():
		}
		stop() // a second signal ends the process at once, which loses nothing that was acknowledged
		return gateway.Close()
	}
}
