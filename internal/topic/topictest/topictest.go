// Package topictest has a naive matcher and random topics, to check the clever matchers against.
package topictest

import (
	"strings"

	"pgregory.net/rapid"
)

// Matches reports whether a filter matches a name, straight from MQTT 5 section 4.7.
func Matches(filter, name string) bool {
	if strings.HasPrefix(name, "$") && (filter[0] == '+' || filter[0] == '#') {
		return false
	}
	wanted, levels := strings.Split(filter, "/"), strings.Split(name, "/")
	for i, want := range wanted {
		if want == "#" {
			return true
		}
		if i == len(levels) || want != "+" && want != levels[i] {
			return false
		}
	}
	return len(wanted) == len(levels)
}

// levels are few, so that matches are common, and sort on both sides of "/" and "$".
var levels = []string{"a", "b", "ab", "a.b", "a b", "", "$s", "%", "!", "\x01", "é"}

func join(choices []string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(choices), 1, 4), func(parts []string) string { return strings.Join(parts, "/") }).
		Filter(func(s string) bool { return s != "" })
}

// Name draws valid topic names.
func Name() *rapid.Generator[string] { return join(levels) }

// Filter draws valid filters.
func Filter() *rapid.Generator[string] {
	plain := join(append([]string{"+", "+", "+", "+"}, levels...))
	return rapid.OneOf(plain, rapid.Map(plain, func(s string) string { return s + "/#" }), rapid.Just("#"))
}
