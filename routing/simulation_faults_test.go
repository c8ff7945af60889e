package routing

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"pontoon/internal/journal"
)

// verdict keeps a simulation's first complaint, and stops it there.
type verdict struct {
	testing.TB
	complaint string
}

func (v *verdict) Fatalf(format string, args ...any) {
	v.complaint = fmt.Sprintf(format, args...)
	runtime.Goexit()
}

func (v *verdict) Errorf(format string, args ...any) { v.Fatalf(format, args...) }

func (v *verdict) Fatal(args ...any) { v.Fatalf("%s", fmt.Sprint(args...)) }

// forgetfulJournal says that it has stored what it has not.
type forgetfulJournal struct{ Journal }

func (forgetfulJournal) Commit(journal.Position, []byte) error { return nil }

func TestTheSimulationsCatchPlantedFaults(t *testing.T) {
	misconfigured := func(from, to string) func(testing.TB, uint64) {
		return func(t testing.TB, seed uint64) {
			newLockstep(t, seed, func(yaml string) string { return strings.ReplaceAll(yaml, from, to) }).run()
		}
	}
	// tampered has a fault strike the messages that wait in a queue, once the crowd is busy.
	tampered := func(fault func(*crowd, *backlog, item)) func(testing.TB, uint64) {
		return func(t testing.TB, seed uint64) {
			c := newCrowd(t, seed)
			for range 1000 {
				c.advance()
			}
			c.rest(func() {
				for _, it := range c.shared["$queue/work"].takeWaiting(func(*item) bool { return true }) {
					fault(c, c.shared["$queue/work"], it)
				}
			})
			c.restartCleanly()
		}
	}
	for _, test := range []struct {
		fault, complaint string
		run              func(testing.TB, uint64)
	}{
		{"an engine that lets a covered subscriber miss messages", "differs from the model", misconfigured("pmsgdlv: all,", "pmsgdlv: allavail,")},
		{"an engine that redelivers once too often", "differs from the model", misconfigured("redelivery_limit: 1", "redelivery_limit: 2")},
		{"a journal that loses an acknowledged commit", "differs from the model", func(t testing.TB, seed uint64) {
			l := newLockstep(t, seed, func(yaml string) string { return strings.Replace(yaml, "cache: 8KiB", "cache: 8MiB", 1) })
			l.options.Journal = forgetfulJournal{l.options.Journal} // until the first crash
			l.run()
		}},
		{"a queue that drops messages without a rule", "is lost", tampered(func(c *crowd, b *backlog, it item) {
			it.notes.via.discarded++
			c.finish(b, &it)
		})},
		{"a queue that drops messages without counting them", "has lost", tampered(func(c *crowd, b *backlog, it item) {
			c.destinationWith(it.notes.via.id).purged = true
			c.finish(b, &it)
		})},
		{"a queue that repeats messages", "twice", tampered(func(c *crowd, b *backlog, it item) {
			c.putBack(b, it)
			c.enqueue(b, it)
		})},
	} {
		t.Run(test.fault, func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(20) {
				v, done := &verdict{TB: t}, make(chan struct{})
				go func() {
					defer close(done)
					test.run(v, seed)
				}()
				if <-done; strings.Contains(v.complaint, test.complaint) {
					t.Logf("seed %d: %.300s", seed, v.complaint)
					return
				}
			}
			t.Errorf("no seed complains %q", test.complaint)
		})
	}
}

func TestASeedRepeatsExactly(t *testing.T) {
	outcome := func(seed uint64) string {
		l, c := newLockstep(t, seed, func(yaml string) string { return yaml }), newCrowd(t, seed)
		l.run()
		c.run()
		return fmt.Sprint(l.written(), l.met, c.written(), c.met)
	}
	for seed := range max(*simulationSeeds/seedsForCoverage, 1) {
		if first, second := outcome(seed), outcome(seed); first != second {
			t.Errorf("seed %d came to\n%s\nand then to\n%s", seed, first, second)
		}
	}
}
