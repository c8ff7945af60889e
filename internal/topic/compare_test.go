package topic

import (
	"strings"
	"testing"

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
			if got := Covers(pattern, name); got != matches(pattern, name) {
				t.Errorf("Covers(%q, %q) is %t", pattern, name, got)
			}
		}
		for _, filter := range allFilters() {
			all, some := true, false
			for _, name := range names {
				if matches(filter, name) {
					all, some = all && matches(pattern, name), some || matches(pattern, name)
				}
			}
			if got := Covers(pattern, filter); got != all {
				t.Errorf("Covers(%q, %q) is %t", pattern, filter, got)
			}
			if wide := Covering([]string{pattern, filter}); !Covers(wide, pattern) || !Covers(wide, filter) || all && wide != pattern {
				t.Errorf("%q and %q give %q", pattern, filter, wide)
			}
			if got := Overlaps(pattern, filter); got != some {
				t.Errorf("Overlaps(%q, %q) is %t", pattern, filter, got)
			}
		}
	}
}
