//go:build linux

package main

import (
	"fmt"
	"html"
	"strings"
)

// The chart's measures are in pixels.
const (
	chartWidth, margin = 760, 20
	headHeight         = 58
	barLeft, barRoom   = 160, 440
	titleHeight        = 22
	barHeight, barStep = 14, 18
	groupGap           = 10
)

// The chart has a background of its own, so that it reads the same on a light and a dark page.
const paper, ink, faint, ourColor, theirColor = "#ffffff", "#1f2328", "#59636e", "#0b62c4", "#9aa4af"

// canvas collects SVG elements from the top down.
type canvas struct {
	strings.Builder
	y int
}

func (c *canvas) text(x, y, size int, color, attributes, text string) {
	fmt.Fprintf(&c.Builder, `<text x="%d" y="%d" font-size="%d" fill="%s"%s>%s</text>`+"\n", x, y, size, color, attributes, html.EscapeString(text))
}

func (c *canvas) bar(s series, longest float64, color, remark string) {
	value := s.median(deliveries)
	width, baseline := max(int(value/longest*barRoom), 1), c.y+barHeight-3
	if s.faults().inexact() {
		remark += " (not exact)"
	}
	c.text(barLeft-8, baseline, 12, faint, ` text-anchor="end"`, s.server)
	fmt.Fprintf(&c.Builder, `<rect x="%d" y="%d" width="%d" height="%d" fill="%s"/>`+"\n", barLeft, c.y, width, barHeight, color)
	c.text(barLeft+width+6, baseline, 12, ink, "", figure(value)+remark)
	c.y += barStep
}

// chart draws the deliveries a second of each pair of servers. The rows differ a hundredfold, so each
// pair has its own linear scale. A row with no peer has nothing to compare, and is left to the table.
func chart(outcomes []outcome) string {
	const bold = ` font-weight="bold"`
	c := &canvas{y: headHeight}
	c.text(margin, 30, 17, ink, bold, "Deliveries a second")
	c.text(margin, 48, 12, faint, "", "Longer is better. Each pair has its own scale, from zero.")
	for _, o := range outcomes {
		if o.kind != throughput || len(o.theirs.samples) == 0 {
			continue
		}
		ours, theirs := o.ours.median(deliveries), o.theirs.median(deliveries)
		c.y += titleHeight
		c.text(margin, c.y-6, 13, ink, bold, o.title)
		c.bar(o.ours, max(ours, theirs, 1), ourColor, " ("+ratio(ours, theirs)+")")
		c.bar(o.theirs, max(ours, theirs, 1), theirColor, "")
		c.y += groupGap
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="sans-serif">
<title>Deliveries a second, of Pontoon and other servers</title>
<rect width="%[1]d" height="%[2]d" rx="8" fill="%[3]s"/>
%[4]s</svg>
`, chartWidth, c.y+groupGap, paper, c.String())
}
