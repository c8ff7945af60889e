package topic

import "strings"

// levels is what is left of a name or filter.
type levels struct {
	rest string
	done bool
}

func (l *levels) next() (level string, found bool) {
	if l.done {
		return "", false
	}
	level, l.rest, found = strings.Cut(l.rest, "/")
	l.done = !found
	return level, true
}

// Covers reports whether a pattern matches a name, or every name that a filter does. Unlike in a
// subscription, its wildcards also match a first level that starts with $.
func Covers(pattern, filter string) bool {
	if filter == "#" {
		filter = "+/#" // every name has a first level
	}
	p, f := levels{rest: pattern}, levels{rest: filter}
	for {
		want, wanted := p.next()
		level, found := f.next()
		switch {
		case want == "#":
			return true
		case !wanted || !found:
			return wanted == found
		case level == "#", want != "+" && want != level:
			return false
		}
	}
}

// Overlaps reports whether any name matches both filters.
func Overlaps(first, second string) bool {
	a, b := levels{rest: first}, levels{rest: second}
	for {
		x, hasX := a.next()
		y, hasY := b.next()
		switch {
		case x == "#" || y == "#":
			return true
		case !hasX || !hasY:
			return hasX == hasY
		case x != y && x != "+" && y != "+":
			return false
		}
	}
}

// Covering returns a narrow filter that matches all that some filters do. For none it is #.
func Covering(filters []string) string {
	if len(filters) == 0 {
		return "#"
	}
	wide := filters[0]
	for _, filter := range filters {
		for !Covers(wide, filter) {
			node, hadRest := strings.CutSuffix(wide, "/#")
			if hadRest {
				node = node[:max(strings.LastIndexByte(node, '/'), 0)]
			}
			if wide = node + "/#"; node == "" {
				return "#"
			}
		}
	}
	return wide
}
