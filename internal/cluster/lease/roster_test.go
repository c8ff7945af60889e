package lease

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestSteppingTowardsTheSharesMovesTheFewestMembers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		members, r := rapid.IntRange(1, 64).Draw(t, "members"), make(roster, rapid.IntRange(1, 9).Draw(t, "nodes"))
		for member := range members {
			if holder := rapid.IntRange(-1, len(r)-1).Draw(t, "holder"); holder >= 0 {
				r[holder].Members = append(r[holder].Members, member)
			}
		}
		each, fewest, larger := members/len(r), 0, 0
		for _, e := range r {
			if len(e.Members) > each {
				fewest, larger = fewest+len(e.Members)-each, larger+1
			}
		}
		fewest -= min(larger, members%len(r))

		moves := 0
		for {
			var able []int
			free, shares := r.free(members), r.shares(members)
			for i, e := range r {
				if r.surplus(i, members) > 0 || len(e.Members) < shares[i] && len(free) > 0 {
					able = append(able, i)
				}
			}
			if able == nil {
				break
			}
			if i := rapid.SampledFrom(able).Draw(t, "node"); len(r[i].Members) < shares[i] {
				r[i].Members = append(r[i].Members, free[0])
			} else {
				r[i].Members, moves = r[i].Members[1:], moves+1
			}
		}
		if moves != fewest || len(r.free(members)) > 0 || slices.ContainsFunc(r, func(e entry) bool { return len(e.Members) < each || len(e.Members) > each+1 }) {
			t.Fatalf("%d moves, where %d would do, led to %v", moves, fewest, r)
		}
	})
}

func TestNothingIsHandedToANodeThatCannotTakeIt(t *testing.T) {
	for name, other := range map[string]entry{"leaving": {Leaving: true}, "troubled": {Troubled: true}} {
		if got := (roster{{Members: []int{0, 1}}, other}).surplus(0, 2); got != 0 {
			t.Errorf("%d members go to a node that is %s", got, name)
		}
	}
}

func TestAThawedProcessFindsItsLeaseLostBeforeAnyTimerFires(t *testing.T) {
	l := &Lease{term: newTerm(clock() + time.Hour)}
	if l.term.alarm.Stop(); l.Err() != nil {
		t.Fatal(l.Err())
	}
	l.term.until.Store(int64(clock()))
	if l.term.extend(clock()+time.Hour) || l.Err() == nil {
		t.Fatal("a late renewal has revived the lease")
	}
	<-l.Lost()
}
