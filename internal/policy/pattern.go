package policy

import "strings"

// globMatches knows only *, which is any text. It never backtracks.
func globMatches(pattern, text string) bool {
	piece, pattern, more := strings.Cut(pattern, "*")
	if !more {
		return piece == text
	}
	text, found := strings.CutPrefix(text, piece)
	for found {
		if piece, pattern, more = strings.Cut(pattern, "*"); !more {
			return strings.HasSuffix(text, piece)
		}
		_, text, found = strings.Cut(text, piece)
	}
	return false
}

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

// covers reports whether a pattern matches a name, or every name that a filter does. Unlike in a
// subscription, its wildcards also match a first level that starts with $, so a denial of # leaves
// nothing out.
func covers(pattern, filter string) bool {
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

// overlaps reports whether any name matches both filters.
func overlaps(first, second string) bool {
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
