package deque

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	_ "pontoon/internal/seeded"
)

func TestBehavesAsASortedSlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var d Deque[int]
		var want, taken []int
		next := 0
		t.Repeat(map[string]func(*rapid.T){
			"push": func(t *rapid.T) {
				for range rapid.IntRange(1, 400).Draw(t, "count") {
					next++
					d.Push(next)
					want = append(want, next)
				}
			},
			"pop": func(t *rapid.T) {
				for range rapid.IntRange(0, len(want)).Draw(t, "count") {
					front := *d.Front()
					if got := d.Pop(); got != want[0] || front != got {
						t.Fatalf("front %d, popped %d, want %d", front, got, want[0])
					}
					taken, want = append(taken, want[0]), want[1:]
				}
			},
			"remove": func(t *rapid.T) {
				if len(want) == 0 {
					t.Skip()
				}
				i := rapid.IntRange(0, len(want)-1).Draw(t, "index")
				if got := d.Remove(i); got != want[i] {
					t.Fatalf("removed %d, want %d", got, want[i])
				}
				want = slices.Delete(want, i, i+1)
			},
			"put back": func(t *rapid.T) {
				cut := rapid.IntRange(0, len(taken)).Draw(t, "cut")
				d.Merge(slices.Sorted(slices.Values(taken[:cut])), func(a, b *int) bool { return *a < *b })
				want, taken = slices.Sorted(slices.Values(slices.Concat(want, taken[:cut]))), taken[cut:]
			},
			"delete": func(t *rapid.T) {
				divisor := rapid.IntRange(1, 5).Draw(t, "divisor")
				drop := func(n int) bool { return n%divisor == 0 }
				d.DeleteFunc(drop)
				want = slices.DeleteFunc(want, drop)
			},
			"": func(t *rapid.T) {
				if !slices.Equal(d.Items(), want) || d.Len() != len(want) {
					t.Fatalf("it holds %v, want %v", d.Items(), want)
				}
			},
		})
	})
}
