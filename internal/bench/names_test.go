package bench

import (
	"strconv"
	"strings"
	"testing"
)

func matches(filter, name levels) bool {
	switch {
	case len(filter) > 0 && filter[0] == "#":
		return true
	case len(filter) == 0 || len(name) == 0:
		return len(filter) == len(name)
	}
	return (filter[0] == "+" || filter[0] == name[0]) && matches(filter[1:], name[1:])
}

func TestDecoysDifferAndMatchNoTopicOfTheLoad(t *testing.T) {
	for _, topics := range []int{1, 5} {
		r, seen := newRun(Options{Publishers: 3, Topics: topics}), map[string]bool{}
		for number := range 500 {
			decoy := r.decoy(number)
			text := strings.Join(decoy, "/")
			if seen[text] || !strings.ContainsAny(text, "+#") {
				t.Fatalf("%s is repeated, or has no wildcard", text)
			}
			seen[text] = true
			for i := range r.Publishers * topics {
				flow := i / topics
				if name := r.flowLevels(flow, strconv.Itoa(i%topics)); matches(decoy, name) || !matches(r.flowLevels(flow, "+"), name) {
					t.Fatalf("%s matches %v, or its subscriber does not", text, name)
				}
			}
		}
	}
}
