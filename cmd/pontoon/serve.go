package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"pontoon/bridge"
	"pontoon/configs"
	"pontoon/internal/collector"
	"pontoon/internal/logging"
)

const dockerRun = "docker run -p 1883:1883 -p 61613:61613 -v pontoon:/data pontoon serve --allow-anonymous"

func serveCommand() *cobra.Command {
	source := newSource()
	command := &cobra.Command{
		Use:   "serve",
		Short: "Run the gateway",
		Long: "Run the gateway. With no configuration it serves MQTT on 127.0.0.1:1883, STOMP on 127.0.0.1:61613\n" +
			"and its admin port on 127.0.0.1:8161, and keeps its data in ./data.\n" +
			"It reloads at SIGHUP, and when the configuration or a file that it names changes.",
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
	hangUp := make(chan os.Signal, 1)
	signal.Notify(hangUp, syscall.SIGHUP)
	files := bridge.Follow(*source)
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
	var roomBytes uint64
	if config.Limits.MaxMemory > 0 {
		roomBytes = uint64(config.Limits.MaxMemory) + uint64(config.Store.Cache)
	}
	collector.Pace(roomBytes)
	collector.Confine()
	signal.Ignore(syscall.SIGPIPE) // a log reader that goes away must not take the gateway with it
	stopped, stop := untilStopped()
	defer stop()
	context.AfterFunc(stopped, stop) // a second signal ends the process at once, which loses nothing that was acknowledged
	gateway, err := start(stopped, files, config, log)
	if err != nil {
		return err
	}
	for {
		select {
		case <-hangUp:
			_, _ = gateway.ReloadFiles("SIGHUP") // it logs the outcome
			continue
		case <-stopped.Done():
		case <-gateway.Failed():
		}
		return gateway.Close()
	}
}

// start abandons a recovery that outlasts a stop's time. The process must then exit, which to the
// store is no worse than a crash.
func start(stopped context.Context, files *bridge.Files, config *configs.Config, log zerolog.Logger) (*bridge.Gateway, error) {
	var gateway *bridge.Gateway
	started := make(chan error, 1)
	go func() {
		var err error
		gateway, err = files.Start(config, log)
		started <- err
	}()
	var tooLate <-chan time.Time
	for signalled := stopped.Done(); ; {
		select {
		case err := <-started:
			return gateway, err
		case <-signalled:
			signalled, tooLate = nil, time.After(max(config.Limits.DrainTimeout, time.Second))
		case <-tooLate:
			return nil, errors.New("the gateway was stopped before its store had opened")
		}
	}
}
