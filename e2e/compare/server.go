//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	loopback      = "127.0.0.1"
	startPatience = 2 * time.Minute
	startPoll     = 100 * time.Millisecond
)

// server is a running product with a directory of its own.
type server struct {
	*product
	dir, version string
	// ports are by what they are for.
	ports map[string]string
	// processes end with the server proper.
	processes []process
}

type process struct {
	*exec.Cmd
	exited chan struct{}
}

// ownGroup lets us end a process together with its children and nothing else. It also ends if we are killed.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// start returns a server that is ready.
func start(ctx context.Context, p *product, parent string) (*server, error) {
	dir, err := os.MkdirTemp(parent, p.name+"-")
	if err != nil {
		return nil, err
	}
	s := &server{product: p, dir: dir}
	if s.ports, err = freePorts(slices.Concat(p.protocols, p.otherPorts)); err == nil {
		err = p.launch(s)
	}
	if err == nil {
		err = s.awaitReady(ctx)
	}
	if err == nil {
		s.version, err = p.identify(s)
	}
	if err != nil {
		output, _ := os.ReadFile(s.file("output")) // there is none if it never ran
		s.stop()
		return nil, fmt.Errorf("cannot start %s: %w\n%s", p.title, err, lastLines(string(output), 15))
	}
	return s, nil
}

// freePorts holds each port until it has all, so that they differ.
func freePorts(uses []string) (map[string]string, error) {
	ports := map[string]string{}
	for _, use := range uses {
		listener, err := net.Listen("tcp", loopback+":0")
		if err != nil {
			return nil, err
		}
		defer func() { _ = listener.Close() }()
		ports[use] = fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
	}
	return ports, nil
}

func (s *server) file(name string) string    { return filepath.Join(s.dir, name) }
func (s *server) address(use string) string  { return loopback + ":" + s.ports[use] }
func (s *server) url(protocol string) string { return protocol + "://" + s.login + s.address(protocol) }
func (s *server) proper() process            { return s.processes[len(s.processes)-1] }
func (s *server) pid() int                   { return s.proper().Process.Pid }
func (s *server) write(name, text string) error {
	return os.WriteFile(s.file(name), []byte(text), 0o600)
}

// spawn leaves out the user's settings for any of the servers, so that they run as documented.
func (s *server) spawn(variables []string, program string, args ...string) error {
	output, err := os.OpenFile(s.file("output"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = output.Close() }() // the process has its own copy
	p := process{exec.Command(program, args...), make(chan struct{})}
	p.Dir, p.Stdout, p.Stderr, p.SysProcAttr = s.dir, output, output, ownGroup()
	p.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "LANG=C.UTF-8"}, variables...)
	if err := p.Start(); err != nil {
		return err
	}
	go func() {
		_ = p.Wait() // it is to be killed
		close(p.exited)
	}()
	s.processes = append(s.processes, p)
	return nil
}

func (s *server) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	for !s.ready() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.proper().exited:
			return fmt.Errorf("it ended with %v", s.proper().ProcessState)
		case <-time.After(startPoll):
		}
	}
	return nil
}

func (s *server) ready() bool {
	if output, err := os.ReadFile(s.file("output")); err != nil || !strings.Contains(string(output), s.readyText) {
		return false
	}
	for _, protocol := range s.protocols {
		conn, err := net.Dial("tcp", s.address(protocol))
		if err != nil {
			return false
		}
		_ = conn.Close()
	}
	return true
}

// stop kills, since the data is of no further use. It does nothing for nil.
func (s *server) stop() {
	if s == nil {
		return
	}
	for _, p := range slices.Backward(s.processes) {
		select {
		case <-p.exited: // its number may be another's by now
		default:
			_ = syscall.Kill(-p.Process.Pid, syscall.SIGKILL)
			<-p.exited
		}
	}
	_ = os.RemoveAll(s.dir) // the removal of its parent reports a failure
}

func lastLines(text string, count int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(len(lines)-count, 0):], "\n")
}
