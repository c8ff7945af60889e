package bench

import (
	"math/rand/v2"
	"testing"
)

// naiveLedger remembers everything.
type naiveLedger struct {
	Counts
	owed     []sequence
	arrivals [][]sequence // by subscriber
}

func (n *naiveLedger) total(competing bool) Counts {
	counts := n.Counts
	var audiences []map[sequence]bool
	for _, arrivals := range n.arrivals {
		if !competing || audiences == nil {
			audiences = append(audiences, map[sequence]bool{})
		}
		seen, latest := audiences[len(audiences)-1], sequence(0)
		for _, s := range arrivals {
			if seen[s] {
				counts.Duplicated++
				continue
			} else if s < latest {
				counts.OutOfOrder++
			}
			seen[s], latest = true, max(latest, s)
			counts.Delivered++
		}
	}
	for _, seen := range audiences {
		for _, s := range n.owed {
			if !seen[s] {
				counts.Lost++
			}
		}
	}
	return counts
}

func TestLedgerAgreesWithOneThatForgetsNothing(t *testing.T) {
	const subscribers, batch = 3, 50
	for seed := range uint64(8) {
		random, direct, competing := rand.New(rand.NewPCG(seed, 0)), seed&1 != 0, seed&2 != 0
		l, naive := newLedger(2*batch, subscribers, direct, competing), naiveLedger{arrivals: make([][]sequence, subscribers)}
		for l.next < packetIDs+1000 {
			first, count := l.next, 1+random.IntN(batch)
			for range count {
				l.publish()
				naive.Published++
			}
			for _, i := range random.Perm(count) {
				s, accepted := first+sequence(i), direct || random.IntN(10) > 0
				if l.answer(packetID(s), accepted) == direct || l.answer(packetID(s), accepted) {
					t.Fatalf("seed %d: message %d does not take the right number of answers", seed, s)
				}
				if !accepted {
					naive.Refused++
				} else if naive.owed = append(naive.owed, s); !direct {
					naive.Acknowledged++
				}
			}
			for range count * 2 {
				subscriber, s := random.IntN(subscribers), l.next-1-sequence(random.IntN(min(int(l.next), 2*batch)))
				if competing {
					subscriber = int(s % subscribers) // so that the naive one knows who had it first
				}
				l.deliver(subscriber, s)
				naive.arrivals[subscriber] = append(naive.arrivals[subscriber], s)
			}
		}
		got := l.Counts
		if got.Lost += l.missing(); got != naive.total(competing) {
			t.Errorf("seed %d: got %+v, want %+v", seed, got, naive.total(competing))
		}
	}
}

func TestLeadCountsWhatIsWorthWaitingFor(t *testing.T) {
	for _, test := range []struct {
		name      string
		competing bool
		act       func(*ledger)
		want      int
	}{
		{"the slowest subscriber", false, func(l *ledger) { l.deliver(0, 4); l.deliver(1, 1) }, 3},
		{"no refused message", false, func(l *ledger) { l.answer(1, false); l.answer(2, true) }, 4},
		{"a gap in a queue", true, func(l *ledger) { l.deliver(0, 0); l.deliver(1, 3) }, 4},
		{"no gap that was skipped", true, func(l *ledger) { l.deliver(1, 3); l.skipGaps() }, 1},
	} {
		l := newLedger(100, 2, false, test.competing)
		for range 5 {
			l.publish()
		}
		if test.act(l); l.lead() != test.want {
			t.Errorf("%s: the lead is %d, want %d", test.name, l.lead(), test.want)
		}
	}
}
