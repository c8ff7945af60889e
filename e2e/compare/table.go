//go:build linux

package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

const (
	beginMarker = "<!-- make compare rewrites from here -->\n"
	endMarker   = "<!-- to here -->\n"
)

func deliveries(s sample) float64  { return s.PerSecond.Delivered }
func sessions(s sample) float64    { return s.SessionsPerSecond }
func p50(s sample) float64         { return s.Latency.P50 }
func p99(s sample) float64         { return s.Latency.P99 }
func residentKiB(s sample) float64 { return float64(s.Memory.PerConnectionBytes) / 1024 }

// figure keeps three significant digits, which is more than two runs agree on.
func figure(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64) // it reads what it wrote
	return humanize.Commaf(rounded)
}

func ratio(ours, theirs float64) string {
	if times := ours / theirs; times >= 10 && !math.IsInf(times, 0) {
		return fmt.Sprintf("%.0f×", times)
	} else if theirs > 0 {
		return fmt.Sprintf("%.1f×", times)
	}
	return ""
}

// faults adds up what went wrong in all runs.
func (s series) faults() (total sample) {
	for _, one := range s.samples {
		total.Lost += one.Lost
		total.Duplicated += one.Duplicated
		total.OutOfOrder += one.OutOfOrder
		total.Refused += one.Refused
	}
	return total
}

func cell(k kind, s series) (text string) {
	if len(s.samples) == 0 {
		return ""
	}
	switch k {
	case throughput:
		text = figure(s.median(deliveries))
	case latency:
		text = fmt.Sprintf("p50 %s ms, p99 %s ms", figure(s.median(p50)), figure(s.median(p99)))
	case sessionRate:
		text = figure(s.median(sessions)) + " a second"
	case memory:
		text = fmt.Sprintf("%s KiB each, at %s", figure(s.median(residentKiB)), humanize.Comma(int64(s.samples[0].Sessions)))
	}
	if total := s.faults(); total.inexact() {
		text += " (**" + total.faults() + "**)"
	}
	return text
}

// tables returns Markdown: one table of deliveries, and one of all else.
func tables(outcomes []outcome) string {
	var rates, others []string
	for _, o := range outcomes {
		line := fmt.Sprintf("| %s | %s | %s | %s |", o.title, cell(o.kind, o.ours), cell(o.kind, o.theirs), o.theirs.server)
		if o.kind == throughput {
			rates = append(rates, fmt.Sprintf("%s %s |\n", line, ratio(o.ours.median(deliveries), o.theirs.median(deliveries))))
		} else {
			others = append(others, line+"\n")
		}
	}
	return strings.Join(slices.Concat(
		table("| Deliveries a second | Pontoon | Other server | Which | Ratio |\n|---|--:|--:|---|--:|\n", rates),
		table("| Latency, sessions and memory | Pontoon | Other server | Which |\n|---|---|---|---|\n", others)), "\n")
}

// table returns nothing if there are no lines.
func table(head string, lines []string) []string {
	if len(lines) == 0 {
		return nil
	}
	return []string{head + strings.Join(lines, "")}
}

// replaceFigures puts text between the markers of a page.
func replaceFigures(page, text string) (string, error) {
	before, rest, _ := strings.Cut(page, beginMarker)
	_, after, found := strings.Cut(rest, endMarker)
	if !found || strings.Count(page, beginMarker) != 1 || strings.Count(page, endMarker) != 1 {
		return "", fmt.Errorf("%s must have the lines %q and %q, once each and in that order", pageFile, beginMarker, endMarker)
	}
	return before + beginMarker + "\n" + text + "\n" + endMarker + after, nil
}
