//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"pontoon/internal/bench"
)

// benchGrace bounds a run's setting up, draining and clearing away.
const benchGrace = 5 * time.Minute

// sample is the JSON of pontoon bench, in either of its modes.
type sample struct {
	bench.Counts
	PerSecond         bench.Rates   `json:"per_second"`
	Latency           bench.Latency `json:"latency_ms"`
	Sessions          int           `json:"sessions"`
	SessionsPerSecond float64       `json:"sessions_per_second"`
	Memory            bench.Memory  `json:"memory"`
}

func (s sample) inexact() bool { return s.Lost+s.Duplicated+s.OutOfOrder+s.Refused > 0 }

func (s sample) faults() string {
	return fmt.Sprintf("not exact: %d lost, %d duplicated, %d out of order, %d refused", s.Lost, s.Duplicated, s.OutOfOrder, s.Refused)
}

func (c *comparison) arguments(r row, s *server) []string {
	args := []string{"bench", s.url(r.from), s.url(r.to), "--json", "--mqtt-version", "3.1.1", "--separator", s.separator}
	switch {
	case r.kind == sessionRate:
		return append(args, "--sessions", strconv.Itoa(timedSessions))
	case r.kind == memory && s.product == c.pontoon:
		return append(args, "--sessions", strconv.Itoa(idleSessions), "--pid", strconv.Itoa(s.pid()))
	case r.kind == memory:
		return append(args, "--sessions", strconv.Itoa(peerIdleSessions), "--pid", strconv.Itoa(s.pid()))
	}
	return append(append(args, "--duration", c.duration.String()), strings.Fields(baseLoad+" "+r.flags)...)
}

// bench makes one run. One that is not exact is a sample, not an error.
func (c *comparison) bench(ctx context.Context, r row, s *server) (one sample, err error) {
	ctx, cancel := context.WithTimeout(ctx, c.duration+benchGrace)
	defer cancel()
	var complaints bytes.Buffer
	command := exec.CommandContext(ctx, c.pontoon.path, c.arguments(r, s)...)
	command.Stderr, command.SysProcAttr = &complaints, ownGroup()
	output, exit := command.Output()
	err = json.Unmarshal(output, &one)
	if err != nil || exit != nil && (!one.inexact() || one.Delivered == 0) {
		return one, fmt.Errorf("%w: %s", cmp.Or(exit, err), lastLines(complaints.String(), 1))
	}
	return one, nil
}
