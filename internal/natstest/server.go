package natstest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Ports come from below the range that the system hands out, so none is taken while its server is down.
const lowestPort, portCount = 10000, 20000

var takenPorts sync.Map

func freePort() (int, error) {
	for range 100 {
		port := lowestPort + rand.IntN(portCount)
		if _, taken := takenPorts.LoadOrStore(port, true); taken {
			continue
		}
		if listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address(loopback, port)); err == nil {
			return port, listener.Close()
		}
	}
	return 0, errors.New("no free port")
}

func address(host string, port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

type server struct {
	name, folder  string
	client, route string // addresses
	prefix        []string

	mu      sync.Mutex
	process *os.Process // nil while it is down
	ended   chan struct{}
}

func (s *server) configPath() string { return filepath.Join(s.folder, "nats.conf") }
func (s *server) logPath() string    { return filepath.Join(s.folder, "nats.log") }

func (s *server) configure(o *Options, all []*server) error {
	var text strings.Builder
	fmt.Fprintf(&text, "server_name: %s\nlisten: %q\n", s.name, s.client)
	fmt.Fprintf(&text, "jetstream {\nstore_dir: %q\nsync_interval: %q\n%s\n}\n", s.folder, cmp.Or(o.SyncInterval, "always"), o.JetStream)
	if len(all) > 1 {
		var routes []string
		for _, other := range all {
			routes = append(routes, strconv.Quote("nats://"+other.route))
		}
		fmt.Fprintf(&text, "cluster {\nname: test\nlisten: %q\nroutes: [%s]\n%s\n}\n", s.route, strings.Join(routes, ", "), o.Cluster)
	}
	if o.Cert != "" {
		fmt.Fprintf(&text, "tls {\ncert_file: %q\nkey_file: %q\n", o.Cert, o.Key)
		if o.ClientCA != "" {
			fmt.Fprintf(&text, "ca_file: %q\nverify: true\n", o.ClientCA)
		}
		text.WriteString("}\n")
	}
	if o.User != "" {
		fmt.Fprintf(&text, "authorization {user: %q, password: %q}\n", o.User, o.Password)
	} else if o.Token != "" {
		fmt.Fprintf(&text, "authorization {token: %q}\n", o.Token)
	}
	if err := os.MkdirAll(s.folder, 0o750); err != nil {
		return err
	}
	return os.WriteFile(s.configPath(), []byte(text.String()+o.Config+"\n"), 0o600)
}

func (s *server) start() error {
	program, err := Program()
	if err != nil {
		return err
	}
	line := slices.Concat(s.prefix, []string{program, "--config", s.configPath(), "--log", s.logPath()})
	command := exec.CommandContext(context.Background(), line[0], line[1:]...)
	command.SysProcAttr, command.Stderr = orphanGuard(), os.Stderr
	started, ended := make(chan error), make(chan struct{})
	go func() {
		defer close(ended)
		runtime.LockOSThread() // the guard fires when the thread that started the process ends
		defer runtime.UnlockOSThread()
		err := command.Start()
		if started <- err; err == nil {
			_ = command.Wait() // it ends by being killed
		}
	}()
	if err := <-started; err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.process, s.ended = command.Process, ended
	return nil
}

func (s *server) end(signal os.Signal) {
	s.mu.Lock()
	process, ended := s.process, s.ended
	s.process = nil
	s.mu.Unlock()
	if process != nil {
		_ = process.Signal(signal) // it may have ended
		<-ended
	}
}

func (s *server) pid() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.process == nil {
		return 0
	}
	return s.process.Pid
}

func (s *server) log() string {
	text, _ := os.ReadFile(s.logPath()) // there is none before it starts
	return string(text)
}
