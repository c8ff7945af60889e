package budget

import (
	"testing"
	"testing/synctest"
)

func TestAPoolBorrowsWhatIsUnusedUntilTheEngineNeedsIt(t *testing.T) {
	for p, bytes := range map[Pool]int64{Greetings: 200 * miB, Frames: 50 * miB, LargeFrames: 50 * miB, Writes: 200 * miB, Deliveries: 100 * miB} {
		synctest.Test(t, func(t *testing.T) {
			b := newBudget()
			b.NoteData(0, 0)
			var crowd []*client
			for range 50 {
				c := ask(b, p, bytes/50)
				if crowd = append(crowd, c); c.waits() {
					t.Errorf("pool %d keeps client %d waiting", p, len(crowd))
				}
				c.Reading.Begin()
				c.Writing.Begin()
			}
			if sweep(b, 2*patienceSweeps); ended(crowd) != 0 {
				t.Errorf("pool %d ended %d while there was room", p, ended(crowd))
			}
			b.NoteData(0, 256*miB)
			if b.Sweep(); ended(crowd) < 30 || ended(crowd) == 50 {
				t.Errorf("pool %d ended %d to pay its loan back", p, ended(crowd))
			}
			closeAll(t, b, crowd...)
		})
	}
}

func ended(crowd []*client) (count int) {
	for _, c := range crowd {
		if c.reason != "" {
			count++
		}
	}
	return count
}

func TestASlowReaderIsEndedOnlyAsALastResort(t *testing.T) {
	for name, signOfLife := range map[string]func(*client){
		"acknowledges": (*client).NoteAcknowledgement,
		"reads":        func(c *client) { c.Writing.End(128<<10, 0); c.Writing.Begin() },
	} {
		t.Run(name, func(t *testing.T) {
			b := newBudget()
			slow, deaf := connect(b), connect(b)
			slow.Set(Writes, 40*miB)
			deaf.Set(Writes, miB)
			slow.Writing.Begin()
			deaf.Writing.Begin()
			sweep(b, graceSweeps)
			for range 5 {
				signOfLife(slow)
				sweep(b, 3*graceSweeps)
			}
			if slow.reason != "" || slow.IsNotReading() || deaf.reason == "" {
				t.Errorf("the slow one was ended with %q, and the deaf one with %q", slow.reason, deaf.reason)
			}
			slow.Set(Writes, 100*miB)
			if b.Sweep(); slow.reason != Reason(tooSlow) {
				t.Errorf("far over the limit, it was ended with %q", slow.reason)
			}
		})
	}
}

func TestATricklingSenderIsEndedOnceAnotherHasWaitedLong(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget()
		clients := []*client{ask(b, LargeFrames, 16*miB), ask(b, LargeFrames, 16*miB), ask(b, LargeFrames, 16*miB)}
		slow := clients[0]
		for i := range patienceSweeps + 1 {
			slow.Reading.End(100, 16*miB)
			slow.Reading.Begin()
			if b.Sweep(); (slow.reason == Reason(tooSlow)) != (i == patienceSweeps) {
				t.Errorf("after %d sweeps its end is %q", i, slow.reason)
				break
			}
		}
		closeAll(t, b, clients...)
	})
}
