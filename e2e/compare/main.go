//go:build linux

// Command compare measures Pontoon and other servers in turns, with pontoon bench, and can write the
// figures into docs/performance.md. Run it from the root of the repository, as make compare does.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	pageFile  = "docs/performance.md"
	chartFile = "docs/performance.svg"
)

// comparison is one run of the program.
type comparison struct {
	rows     []row
	peers    []*product
	runs     int
	duration time.Duration
	// dir holds the binary and the servers' data, and goes at the end.
	dir     string
	pontoon *product
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	}
	if stop(); err != nil {
		log.Fatalf("FAILED: %v", err)
	}
}

func run(ctx context.Context) (err error) {
	c, peers := &comparison{}, knownPeers()
	rowName, peerName := func(r row) string { return r.name }, func(p *product) string { return p.name }
	rowList := flag.String("rows", joinNames(rows, rowName), "the rows to measure")
	peerList := flag.String("peers", joinNames(peers, peerName), "the servers to compare with; empty for none")
	flag.IntVar(&c.runs, "runs", 3, "runs of each server for each row")
	flag.DurationVar(&c.duration, "duration", 3*time.Second, "how long each run publishes")
	parent := flag.String("dir", os.TempDir(), "where the servers keep their data, which should be a real disk")
	write := flag.Bool("write", false, "rewrite the figures in "+pageFile+", and "+chartFile)
	for _, p := range peers {
		flag.StringVar(&p.path, p.name, os.Getenv(p.variable), p.pathHelp+"; also $"+p.variable)
	}
	if flag.Parse(); flag.NArg() > 0 || c.runs < 1 || c.duration <= 0 {
		return errors.New("compare takes only flags, and -runs and -duration must be more than 0")
	}
	if c.rows, err = choose(rows, rowName, *rowList); err != nil {
		return fmt.Errorf("-rows: %w", err)
	} else if peers, err = choose(peers, peerName, *peerList); err != nil {
		return fmt.Errorf("-peers: %w", err)
	} else if _, err := os.Stat(pageFile); err != nil {
		return fmt.Errorf("run compare from the root of the repository: %w", err)
	}
	c.peers = installed(peers)
	if *parent, err = filepath.Abs(*parent); err != nil {
		return err
	} else if c.dir, err = os.MkdirTemp(*parent, "pontoon-compare"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(c.dir)) }()
	if err := c.build(ctx); err != nil {
		return err
	}
	return c.report(ctx, *write)
}

func (c *comparison) build(ctx context.Context) error {
	c.pontoon = pontoonAt(filepath.Join(c.dir, "pontoon"))
	build := exec.CommandContext(ctx, "go", "build", "-trimpath", "-o", c.pontoon.path, "./cmd/pontoon")
	build.Env = append(os.Environ(), "CGO_ENABLED=0") // as it is released
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build pontoon: %w\n%s", err, output)
	}
	return nil
}

// report measures, and prints what it has even if some row has failed.
func (c *comparison) report(ctx context.Context, write bool) error {
	machine, err := describeMachine(c.dir)
	if err != nil {
		return err
	}
	outcomes, err := c.measure(ctx)
	text := fmt.Sprintf("Measured on %s. Runs of each server for a row: %d, of %v.\n\n%s", machine, c.runs, c.duration, tables(outcomes))
	if fmt.Print(text); err != nil || !write {
		return err
	}
	page, err := os.ReadFile(pageFile)
	if err != nil {
		return err
	}
	rewritten, err := replaceFigures(string(page), text)
	if err != nil {
		return err
	}
	return errors.Join(os.WriteFile(pageFile, []byte(rewritten), 0o644), os.WriteFile(chartFile, []byte(chart(outcomes)), 0o644))
}

func joinNames[T any](all []T, name func(T) string) string {
	var names []string
	for _, item := range all {
		names = append(names, name(item))
	}
	return strings.Join(names, ",")
}

// choose returns the items that a list with commas names, in their own order.
func choose[T any](all []T, name func(T) string, list string) ([]T, error) {
	wanted := strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
	for _, w := range wanted {
		if !slices.ContainsFunc(all, func(item T) bool { return name(item) == w }) {
			return nil, fmt.Errorf("%q is not one of %s", w, joinNames(all, name))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !slices.Contains(wanted, name(item)) }), nil
}
