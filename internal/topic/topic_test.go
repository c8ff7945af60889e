package topic

import (
	"strings"
	"testing"
)

func TestNamesAndFiltersAreChecked(t *testing.T) {
	for _, c := range []struct{ text, nameProblem, filterProblem string }{
		{"a.b/c,d e", "", ""},
		{"/", "", ""},
		{"a//b/", "", ""},
		{"${Other}", "", ""},
		{strings.Repeat("a/", 31) + "a", "", ""},
		{strings.Repeat("a/", 32), "32 levels", "32 levels"},
		{strings.Repeat("a", MaxBytes+1), "65535 bytes", "65535 bytes"},
		{"", "empty", "empty"},
		{"a\x00", "NUL", "NUL"},
		{"a\xff", "UTF-8", "UTF-8"},
		{"x${ClientID}y", "${ClientID}", "${ClientID}"},
		{"+/a/#", "wildcards", ""},
		{"#/a", "wildcards", "last level"},
		{"a/#/", "wildcards", "last level"},
		{"a+", "wildcards", "whole level"},
		{"a/b#", "wildcards", "whole level"},
	} {
		for problem, err := range map[*string]error{&c.nameProblem: CheckName(c.text), &c.filterProblem: CheckFilter(c.text)} {
			if (err == nil) != (*problem == "") || err != nil && !strings.Contains(err.Error(), *problem) {
				t.Errorf("%.40q: got %v, want %q", c.text, err, *problem)
			}
		}
	}
}
