//go:build linux

package main

import (
	"bufio"
	"fmt"
	"log"
	"net"
	"os/exec"
	"path/filepath"
	"regexp"
	"time"
)

// product is a kind of server: how to find it, start it and talk to it.
type product struct {
	name, title string
	// path is where it is installed. For a peer, a flag or else the variable may give it, and locate completes it.
	path, pathHelp, variable string
	locate                   func(given string) (string, error)
	install                  string

	protocols, otherPorts []string
	launch                func(*server) error
	// readyText, if any, is in its output once it has started.
	readyText string
	identify  func(*server) (version string, err error)

	// login is the part of a URL before the host.
	login, separator string
}

func knownPeers() []*product { return []*product{rabbitMQPeer(), activeMQPeer(), natsPeer()} }

// installed returns the peers that can be found, and says how to get the others.
func installed(peers []*product) (found []*product) {
	for _, p := range peers {
		path, err := p.locate(p.path)
		if err == nil {
			p.path, err = filepath.Abs(path)
		}
		if err != nil {
			log.Printf("%s is left out: %v. Install it with `%s`, or give -%s or $%s", p.title, err, p.install, p.name, p.variable)
			continue
		}
		found = append(found, p)
	}
	return found
}

func pontoonAt(path string) *product {
	return &product{name: "pontoon", title: "Pontoon", path: path, protocols: []string{mqtt, stomp}, separator: "/",
		readyText: `"message":"ready"`,
		identify:  func(s *server) (string, error) { return printedVersion(s.path, "version") },
		launch: func(s *server) error {
			config := fmt.Sprintf("listeners: [{name: mqtt, protocol: mqtt, address: %q}, {name: stomp, protocol: stomp, address: %q}]\n"+
				"admin: {address: %q}\n", s.address(mqtt), s.address(stomp), s.address("admin"))
			if err := s.write("pontoon.yaml", config); err != nil {
				return err
			}
			return s.spawn(nil, s.path, "serve", "--config", "pontoon.yaml")
		},
		otherPorts: []string{"admin"},
	}
}

var (
	versionNumber = regexp.MustCompile(`\d+\.\d+\.\d+`)
	serverHeader  = regexp.MustCompile(`\nserver:.*`)
)

func printedVersion(program string, args ...string) (string, error) {
	output, err := exec.Command(program, args...).Output()
	return versionNumber.FindString(string(output)), err
}

// greetedVersion reads the version in a CONNECTED frame.
func greetedVersion(s *server) (string, error) {
	conn, err := net.Dial("tcp", s.address(stomp))
	if err != nil {
		return "", err
	}
	defer func() { _ = conn.Close() }()
	_ = conn.SetDeadline(time.Now().Add(startPatience)) // if the socket is broken, its use says so
	if _, err := fmt.Fprint(conn, "CONNECT\naccept-version:1.2\nhost:/\nlogin:guest\npasscode:guest\n\n\x00"); err != nil {
		return "", err
	}
	greeting, err := bufio.NewReader(conn).ReadString(0)
	return versionNumber.FindString(serverHeader.FindString(greeting)), err
}
