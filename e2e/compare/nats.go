//go:build linux

package main

import (
	"cmp"
	"fmt"
	"os/exec"
)

func natsPeer() *product {
	return &product{name: nats, title: "nats-server", variable: "NATS_SERVER", pathHelp: "the program nats-server, if it is not on PATH",
		// Inside the module, this builds the version that Pontoon embeds.
		install: "go install github.com/nats-io/nats-server/v2",
		locate:  func(given string) (string, error) { return exec.LookPath(cmp.Or(given, "nats-server")) },

		protocols: []string{mqtt}, otherPorts: []string{nats}, launch: launchNATS, readyText: "Server is ready", separator: "/",
		identify: func(s *server) (string, error) { return printedVersion(s.path, "--version") }}
}

// launchNATS leaves sync_interval at its default of two minutes, so no acknowledgement waits for an fsync.
func launchNATS(s *server) error {
	if err := s.write("nats.conf", fmt.Sprintf("mqtt: {listen: %q}\n", s.address(mqtt))); err != nil {
		return err
	}
	return s.spawn(nil, s.path, "--config", "nats.conf", "--name", "compare", "--jetstream", "--store_dir", s.dir,
		"--addr", loopback, "--port", s.ports[nats])
}
