package e2e

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"
)

// transcript collects a process's output.
type transcript struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (o *transcript) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.Write(p)
}

func (o *transcript) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.data.String()
}

// lineWriter passes on whole lines, so that several processes can share a transcript.
type lineWriter struct {
	to      io.Writer
	pending []byte
}

func (w *lineWriter) Write(p []byte) (int, error) {
	w.pending = append(w.pending, p...)
	whole := bytes.LastIndexByte(w.pending, '\n') + 1
	_, err := w.to.Write(w.pending[:whole])
	w.pending = w.pending[whole:]
	return len(p), err
}

// processGroup is a process, or all those of a cluster.
type processGroup struct {
	Pid int // of the first
	all []*process
}

func (g processGroup) Signal(signal os.Signal) (err error) {
	for _, p := range g.all {
		err = errors.Join(err, p.Cmd.Process.Signal(signal))
	}
	return err
}

// process is a program that a test has started. It is killed when the test ends.
type process struct {
	*exec.Cmd
	Process processGroup
	output  *transcript // standard output and error
	exited  chan struct{}
}

func spawn(t testing.TB, command *exec.Cmd) *process {
	t.Helper()
	return spawnTo(t, command, nil)
}

// spawnTo copies the output to a shared transcript, unless that is nil.
func spawnTo(t testing.TB, command *exec.Cmd, shared *transcript) *process {
	t.Helper()
	p := &process{Cmd: command, output: new(transcript), exited: make(chan struct{})}
	if p.Stdout = p.output; shared != nil {
		p.Stdout = io.MultiWriter(&lineWriter{to: shared}, p.output)
	}
	p.Stderr = p.Stdout
	p.Env = append(p.Environ(), "GORACE=atexit_sleep_ms=0")
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	p.Process = processGroup{command.Process.Pid, []*process{p}}
	go func() {
		_ = p.Wait()
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.kill()
		if text := p.output.String(); strings.Contains(text, "DATA RACE") || strings.Contains(text, "\ngoroutine ") {
			t.Errorf("%s raced or panicked", p.Path)
		}
		if t.Failed() {
			t.Logf("output of %q:\n%s", p.Args, p.output)
		}
	})
	return p
}

// kill is kill -9.
func (p *process) kill() {
	_ = p.Process.Signal(os.Kill)
	for _, each := range p.Process.all {
		<-each.exited
	}
}

func (p *process) hasExited() bool {
	for _, each := range p.Process.all {
		select {
		case <-each.exited:
		default:
			return false
		}
	}
	return true
}

// wait returns the exit status, which for a cluster is the first that is not 0.
func (p *process) wait(t testing.TB) (status int) {
	t.Helper()
	for _, each := range p.Process.all {
		select {
		case <-each.exited:
		case <-time.After(patience):
			t.Fatalf("%q did not exit", p.Args)
		}
		status = cmp.Or(status, each.ProcessState.ExitCode())
	}
	return status
}

// awaitOutput waits until the process has printed text.
func (p *process) awaitOutput(t testing.TB, text string) {
	t.Helper()
	eventually(t, fmt.Sprintf("%s prints %q", p.Path, text), func() bool {
		if p.hasExited() && !strings.Contains(p.output.String(), text) {
			t.Fatalf("%q exited without printing %q", p.Args, text)
		}
		return strings.Contains(p.output.String(), text)
	})
}
