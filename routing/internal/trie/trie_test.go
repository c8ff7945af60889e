package trie

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	_ "pontoon/internal/seeded"
	"pontoon/internal/topic/topictest"
)

func TestMatchesAsTheNaiveMatcherDoes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var trie Trie[string]
		var entries []*Entry[string]
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				for _, filter := range rapid.SliceOf(topictest.Filter()).Draw(t, "filters") {
					entries = append(entries, trie.Add(filter, filter))
				}
			},
			"remove": func(t *rapid.T) {
				if len(entries) == 0 {
					t.Skip()
				}
				i := rapid.IntRange(0, len(entries)-1).Draw(t, "entry")
				entries[i].Remove()
				entries = slices.Delete(entries, i, i+1)
			},
			"": func(t *rapid.T) {
				name := topictest.Name().Draw(t, "name")
				var got, want []string
				trie.Match(name, func(filter string) { got = append(got, filter) })
				for _, entry := range entries {
					if topictest.Matches(entry.value, name) {
						want = append(want, entry.value)
					}
				}
				if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
					t.Fatalf("%q matches %q, want %q", name, got, want)
				}
			},
		})
		for _, entry := range entries {
			entry.Remove()
		}
		if trie.root.only != nil || len(trie.root.many) > 0 {
			t.Fatal("an empty trie has nodes left")
		}
	})
}

func BenchmarkMatchAmong100000Filters(b *testing.B) {
	var trie Trie[int]
	for i := range 100_000 {
		trie.Add(fmt.Sprintf("plant/%d/+/temp/#", i), i)
	}
	for b.Loop() {
		trie.Match("plant/777/line/temp/celsius", func(int) {})
	}
}
