//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
)

// series is the runs of one server on one row.
type series struct {
	// server is a name with a version.
	server  string
	samples []sample
}

// outcome is a row as Pontoon and one peer took turns at it. The peer is empty if Pontoon ran alone.
type outcome struct {
	row
	ours, theirs series
}

func (s series) median(of func(sample) float64) float64 {
	var values []float64
	for _, one := range s.samples {
		values = append(values, of(one))
	}
	slices.Sort(values)
	if len(values) == 0 {
		return 0
	}
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// measure goes on after a row has failed, and returns all failures.
func (c *comparison) measure(ctx context.Context) (outcomes []outcome, failures error) {
	for _, peer := range append(slices.Clone(c.peers), nil) {
		measured, err := c.against(ctx, peer)
		outcomes, failures = append(outcomes, measured...), errors.Join(failures, err)
	}
	place := func(o outcome) int { return slices.IndexFunc(c.rows, func(r row) bool { return r.name == o.name }) }
	slices.SortStableFunc(outcomes, func(a, b outcome) int { return cmp.Compare(place(a), place(b)) })
	return outcomes, failures
}

// rowsOf returns the rows that a peer runs, or for nil those that none of the peers does.
func (c *comparison) rowsOf(peer *product) []row {
	return slices.DeleteFunc(slices.Clone(c.rows), func(r row) bool {
		if peer != nil {
			return !slices.Contains(r.peers, peer.name)
		}
		return slices.ContainsFunc(c.peers, func(p *product) bool { return slices.Contains(r.peers, p.name) })
	})
}

// against keeps a peer running from row to row, so that its just-in-time compiler stays warm.
func (c *comparison) against(ctx context.Context, peer *product) (outcomes []outcome, failures error) {
	var theirs *server
	defer func() { theirs.stop() }()
	for _, r := range c.rowsOf(peer) {
		if r.kind == memory { // a used server has memory to reuse
			theirs.stop()
			theirs = nil
		}
		if peer != nil && theirs == nil {
			var err error
			if theirs, err = start(ctx, peer, c.dir); err != nil {
				return outcomes, errors.Join(failures, err)
			} else if r.kind != memory {
				_, _ = c.bench(ctx, r, theirs) // a warm-up, whose failure the runs that count will repeat
			}
		}
		o, err := c.takeTurns(ctx, r, theirs)
		if ctx.Err() != nil {
			return outcomes, ctx.Err()
		} else if err == nil {
			outcomes = append(outcomes, o)
			continue
		}
		log.Printf("FAILED: %v", err)
		failures = errors.Join(failures, err)
		theirs.stop() // it may hold what the failed run left
		theirs = nil
	}
	return outcomes, failures
}

func (c *comparison) takeTurns(ctx context.Context, r row, theirs *server) (outcome, error) {
	o := outcome{row: r}
	ours, err := start(ctx, c.pontoon, c.dir)
	if err != nil {
		return o, err
	}
	defer ours.stop()
	runs := c.runs
	if r.kind == memory {
		runs = 1 // a second run would find the memory of the first
	}
	for range runs {
		if err := c.turn(ctx, r, ours, &o.ours); err != nil {
			return o, err
		} else if theirs == nil {
			continue
		}
		if err := c.turn(ctx, r, theirs, &o.theirs); err != nil {
			return o, err
		}
	}
	return o, nil
}

func (c *comparison) turn(ctx context.Context, r row, s *server, into *series) error {
	one, err := c.bench(ctx, r, s)
	if err == nil && one.inexact() && s.product == c.pontoon {
		err = errors.New(one.faults())
	}
	if err != nil {
		return fmt.Errorf("row %s on %s: %w", r.name, s.title, err)
	}
	into.server, into.samples = s.title+" "+s.version, append(into.samples, one)
	log.Printf("%-12s %-11s %s", r.name, s.title, cell(r.kind, series{samples: []sample{one}}))
	return nil
}
