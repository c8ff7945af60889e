package sorted

import (
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	_ "pontoon/internal/seeded"
)

type number uint64

func (n number) Key() uint64 { return uint64(n) }

func TestBehavesAsASortedSlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var l List[number]
		var want, taken []number
		var last number
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		remove := func(t *rapid.T, i int) {
			if got, found := l.Remove(want[i].Key()); !found || got != want[i] {
				t.Fatalf("removed %d, want %d", got, want[i])
			}
			if _, found := l.Remove(want[i].Key()); found || l.Get(want[i].Key()) != nil {
				t.Fatalf("%d is still there", want[i])
			}
			taken = append(taken, want[i])
			want = slices.Delete(want, i, i+1)
		}
		t.Repeat(map[string]func(*rapid.T){
			"push": func(*rapid.T) {
				for range random.IntN(700) {
					last++
					l.Insert(last)
					want = append(want, last)
				}
			},
			"pop": func(t *rapid.T) {
				for range random.IntN(len(want) + 1) {
					remove(t, 0)
				}
			},
			"remove": func(t *rapid.T) {
				for range random.IntN(len(want) + 1) {
					remove(t, random.IntN(len(want)))
				}
			},
			"put back": func(*rapid.T) {
				cut := random.IntN(len(taken) + 1)
				for _, n := range taken[:cut] {
					l.Insert(n)
				}
				want, taken = slices.Sorted(slices.Values(slices.Concat(want, taken[:cut]))), taken[cut:]
			},
			"delete": func(*rapid.T) {
				divisor := number(1 + random.IntN(5))
				l.DeleteFunc(func(n *number) bool { return *n%divisor == 0 })
				want = slices.DeleteFunc(want, func(n number) bool { return n%divisor == 0 })
			},
			"": func(t *rapid.T) {
				for _, from := range []number{0, number(random.IntN(int(last) + 2))} {
					var got []number
					for n := range l.From(from.Key()) {
						got = append(got, *n)
					}
					i, _ := slices.BinarySearch(want, from)
					first := l.Seek(from.Key())
					if !slices.Equal(got, want[i:]) || l.Len() != len(want) || (first == nil) != (i == len(want)) || first != nil && *first != want[i] {
						t.Fatalf("from %d it holds %v, want %v", from, got, want[i:])
					}
				}
			},
		})
	})
}
