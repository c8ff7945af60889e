package configs

import (
	"cmp"
	"slices"
	"strings"
)

// rule is a topic entry with its template applied.
type rule struct {
	levels   []string
	prefix   string // the text before the first +, which rules out most names at once
	settings settings
	notes    settings // which hold only at the node
}

// isAt reports whether a filter that the rule covers is at its node, and not below.
func (r *rule) isAt(filter string) bool {
	if filter == "#" {
		return true
	}
	return strings.Count(strings.TrimSuffix(filter, "/#"), "/")+1 == len(r.levels)
}

// covers reports whether every topic that filter matches is at or below the rule's node.
func (r *rule) covers(filter string) bool {
	rest, more := filter, true
	for i, want := range r.levels {
		if !more {
			return false
		}
		var level string
		level, rest, more = strings.Cut(rest, "/")
		switch {
		case want != "+":
			if level != want {
				return false
			}
		case i == 0 && strings.HasPrefix(level, "$"): // MQTT-4.7.2-1
			return false
		case i > 0 && level == "#": // a/# also matches a, which is above a/+
			return false
		}
	}
	return true
}

// compileRules returns the rules weakest first, so that applying them in order leaves the winners.
func (c *Config) compileRules() []rule {
	var rules []rule
	for _, e := range c.topicEntries() {
		r := rule{levels: nodeOf(e.name), settings: e.settings(), notes: e.notes()}
		r.prefix, _, _ = strings.Cut(strings.Join(r.levels, "/"), "+")
		if len(r.levels) > 0 { // its template may be one that queues use too
			r.settings = r.settings.without(keyIdleExpiry)
		}
		if len(r.settings)+len(r.notes) > 0 {
			rules = append(rules, r)
		}
	}
	slices.SortStableFunc(rules, func(a, b rule) int { return compareNodes(a.levels, b.levels) })
	return rules
}

// compareNodes puts the less specific of two nodes first.
func compareNodes(a, b []string) int {
	return cmp.Or(cmp.Compare(len(a), len(b)), slices.CompareFunc(a, b, compareLevels))
}

// compareLevels puts + before a literal. Two literals tie, since no topic is under both.
func compareLevels(a, b string) int {
	switch {
	case (a == "+") == (b == "+"):
		return 0
	case a == "+":
		return -1
	default:
		return 1
	}
}
