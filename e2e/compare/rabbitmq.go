//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

func rabbitMQPeer() *product {
	return &product{name: rabbitMQ, title: "RabbitMQ", variable: "RABBITMQ_SERVER", pathHelp: "the program rabbitmq-server, if it is not on PATH",
		install: "micromamba install -c conda-forge rabbitmq-server",
		locate:  func(given string) (string, error) { return exec.LookPath(cmp.Or(given, "rabbitmq-server")) },

		protocols: []string{mqtt, stomp}, otherPorts: []string{"epmd", "distribution"},
		launch: launchRabbitMQ, readyText: "completed with", identify: greetedVersion, login: "guest:guest@", separator: "."}
}

// unwrapped passes over a package's wrapper, which changes to the directory or user of the system's own broker.
func unwrapped(program string) string {
	prefix := filepath.Dir(filepath.Dir(program))
	for _, script := range []string{"lib/rabbitmq/sbin/rabbitmq-server", "lib/rabbitmq/bin/rabbitmq-server"} {
		if path, err := exec.LookPath(filepath.Join(prefix, script)); err == nil {
			return path
		}
	}
	return program
}

func launchRabbitMQ(s *server) error {
	config := fmt.Sprintf("mqtt.listeners.tcp.default = %s\nstomp.listeners.tcp.default = %s\nlisteners.tcp = none\n", s.address(mqtt), s.address(stomp))
	if err := errors.Join(s.write("rabbitmq.conf", config), s.write("enabled_plugins", "[rabbitmq_stomp, rabbitmq_mqtt].\n")); err != nil {
		return err
	}
	bin := filepath.Dir(s.path)
	variables := []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"), // Erlang may be beside it
		"ERL_EPMD_ADDRESS=" + loopback,
		"ERL_EPMD_PORT=" + s.ports["epmd"],
		"RABBITMQ_DIST_PORT=" + s.ports["distribution"],
		"RABBITMQ_NODENAME=compare@localhost",
		"RABBITMQ_CONF_ENV_FILE=" + s.file("none"),
		"RABBITMQ_CONFIG_FILE=" + s.file("rabbitmq.conf"),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + s.file("enabled_plugins"),
		"RABBITMQ_MNESIA_BASE=" + s.file("data"),
		"RABBITMQ_LOG_BASE=" + s.file("logs"),
		// The script then becomes the virtual machine, so the process that we know is the one with the memory.
		"RABBITMQ_ALLOW_INPUT=true",
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-start_epmd false -noinput -kernel inet_dist_use_interface {127,0,0,1}",
	}
	// Left to itself, Erlang would start a port mapper that outlives it.
	epmd, err := exec.LookPath(filepath.Join(bin, "epmd"))
	if err != nil {
		epmd = "epmd"
	}
	if err := s.spawn(variables, epmd); err != nil {
		return err
	}
	return s.spawn(variables, unwrapped(s.path))
}
