package policy

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "pontoon/internal/seeded"
	"pontoon/internal/topic/topictest"
)

// matches is MQTT's rule, without its exception for a first level with $.
func matches(filter, name string) bool { return topictest.Matches("x/"+filter, "x/"+name) }

// allNames has, for any two filters over a and b of up to three levels, a name that tells them apart.
func allNames() []string {
	names := []string{"a", "b", "$c"}
	for i := 0; strings.Count(names[i], "/") < 3; i++ {
		names = append(names, names[i]+"/a", names[i]+"/b", names[i]+"/$c")
	}
	return names
}

func allFilters() []string {
	filters := []string{"a", "b", "+"}
	for i := 0; strings.Count(filters[i], "/") < 2; i++ {
		filters = append(filters, filters[i]+"/a", filters[i]+"/b", filters[i]+"/+")
	}
	for _, filter := range filters {
		filters = append(filters, filter+"/#")
	}
	return append(filters, "#")
}

func TestCoveringAndOverlappingAgreeWithTheNamesThatMatch(t *testing.T) {
	names := allNames()
	for _, pattern := range allFilters() {
		for _, name := range names {
			if got := covers(pattern, name); got != matches(pattern, name) {
				t.Errorf("covers(%q, %q) is %t", pattern, name, got)
			}
		}
		for _, filter := range allFilters() {
			all, some := true, false
			for _, name := range names {
				if matches(filter, name) {
					all, some = all && matches(pattern, name), some || matches(pattern, name)
				}
			}
			if got := covers(pattern, filter); got != all {
				t.Errorf("covers(%q, %q) is %t", pattern, filter, got)
			}
			if got := overlaps(pattern, filter); got != some {
				t.Errorf("overlaps(%q, %q) is %t", pattern, filter, got)
			}
		}
	}
}

func TestAGlobMatchesWhatItsRegularExpressionDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pattern, text := rapid.StringMatching(`[ab.*]{0,6}`).Draw(t, "pattern"), rapid.StringMatching(`[ab.]{0,7}`).Draw(t, "text")
		want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$").MatchString(text)
		if globMatches(pattern, text) != want {
			t.Fatalf("want %t", want)
		}
	})
}
