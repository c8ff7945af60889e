package topic

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "pontoon/internal/seeded"
	"pontoon/internal/topic/topictest"
)

func TestASharedSubscriptionSplitsIntoGroupAndFilter(t *testing.T) {
	for shared, want := range map[string]string{
		"$share/g/a/#":       "g a/#",
		"$share/g//":         "g /",
		"$share/g":           "$share/GROUP/FILTER",
		"$share//a":          "$share/GROUP/FILTER",
		"$share/g+/a":        "wildcards",
		"$share/g/a#":        "whole level",
		"$share/g/$queue/q":  "not a queue",
		"$share/g/$share/h/": "another group",
		"$share/${UserID}/a": "${UserID}",
	} {
		group, filter, err := SplitShared(shared)
		if err == nil && group+" "+filter != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %q, %q and %v, want %s", shared, group, filter, err, want)
		}
	}
}

func TestMatchesAgreesWithTheNaiveMatcher(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		filter := topictest.Filter().Draw(t, "filter")
		for _, name := range rapid.SliceOfN(topictest.Name(), 20, 20).Draw(t, "names") {
			if got := Matches(filter, name); got != topictest.Matches(filter, name) {
				t.Fatalf("%q on %q: %v", filter, name, got)
			}
		}
	})
}
