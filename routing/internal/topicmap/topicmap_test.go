package topicmap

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
		var m Map[string]
		names := rapid.SliceOfNDistinct(topictest.Name(), 50, 300, rapid.ID).Draw(t, "names")
		for _, name := range names {
			m.Set(name, name)
		}
		for _, name := range names[:10] {
			m.Delete(name)
		}
		names = slices.Sorted(slices.Values(names[10:]))
		if all := slices.Sorted(m.From("")); !slices.Equal(all, names) {
			t.Fatalf("it holds %q, want %q", all, names)
		}
		for _, filter := range rapid.SliceOfN(topictest.Filter(), 20, 20).Draw(t, "filters") {
			want := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !topictest.Matches(filter, name) })
			if got := slices.Sorted(m.Match(filter)); !slices.Equal(got, want) {
				t.Fatalf("%q matches %q, want %q", filter, got, want)
			}
		}
	})
}

func BenchmarkMatchOneDeviceAmong100000(b *testing.B) {
	var m Map[int]
	for i := range 100_000 {
		m.Set(fmt.Sprintf("site%d/device%d/state", i%10, i), i)
	}
	for b.Loop() {
		for range m.Match("+/device777/#") {
			continue
		}
	}
}
