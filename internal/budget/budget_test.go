package budget

import (
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
)

const miB = 1 << 20

// client is a connection as a budget sees it.
type client struct {
	*Account
	reason  string
	granted chan bool
}

func (c *client) Evict(reason string) {
	c.reason = reason
	c.Interrupt(Greetings, Frames, LargeFrames, Deliveries)
}

// newBudget has nothing to lend: 16 MiB for large frames, and as much for deliveries and for writes.
func newBudget() *Budget {
	b := New(Limits{MemoryBytes: 256 * miB, MessageBytes: 16 * miB})
	b.NoteData(0, 256*miB)
	return b
}

func connect(b *Budget) *client {
	c := &client{granted: make(chan bool, 1)}
	c.Account = b.Open(c)
	return c
}

// ask connects a client, and returns once it has its memory or is waiting.
func ask(b *Budget, p Pool, bytes int64) *client {
	c := connect(b)
	go func() { c.granted <- c.Await(p, bytes) }()
	synctest.Wait()
	return c
}

func (c *client) waits() bool {
	synctest.Wait()
	return len(c.granted) == 0
}

func sweep(b *Budget, times int64) {
	for range times {
		b.Sweep()
	}
}

func closeAll(t *testing.T, b *Budget, clients ...*client) {
	t.Helper()
	for _, c := range clients {
		c.Evict("")
	}
	synctest.Wait()
	for _, c := range clients {
		c.Close()
	}
	wantEmpty(t, b)
}

func wantEmpty(t *testing.T, b *Budget) {
	t.Helper()
	if b.InTransitBytes() != 0 || b.ConnectedBytes() != 0 || len(b.accounts) != 0 || len(b.pins) != 0 {
		t.Errorf("%d bytes in transit, %d connected, %d accounts and %d pins are left", b.InTransitBytes(), b.ConnectedBytes(), len(b.accounts), len(b.pins))
	}
}

func TestWhoIsEnded(t *testing.T) {
	for name, test := range map[string]struct {
		behave    func(c *client) // between two sweeps
		unwanted  bool            // nobody waits for its memory
		wantWords string
	}{
		"stalled":                   {behave: func(c *client) { c.Reading.Begin() }, wantWords: "frame unfinished"},
		"stalled, with room":        {behave: func(c *client) { c.Reading.Begin() }, unwanted: true},
		"slow and steady":           {behave: func(c *client) { c.Reading.End(4<<10, 16*miB); c.Reading.Begin() }},
		"paused by the gateway":     {behave: func(*client) {}},
		"paused, and does not read": {behave: func(c *client) { c.Writing.Begin() }, wantWords: "is not reading"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b := newBudget()
				clients := []*client{ask(b, LargeFrames, 16*miB), ask(b, LargeFrames, 16*miB)}
				if !test.unwanted {
					clients = append(clients, ask(b, LargeFrames, 16*miB))
				}
				suspect := clients[0]
				for i := range 3 * graceSweeps {
					test.behave(suspect)
					if b.Sweep(); suspect.reason != "" && i < graceSweeps {
						t.Fatalf("it was ended after %d sweeps", i)
					}
				}
				if got := suspect.reason; (got == "") != (test.wantWords == "") || !strings.Contains(got, test.wantWords) || got != "" && !strings.Contains(got, memoryLimit) {
					t.Errorf("it was ended with %q", got)
				}
				for _, c := range clients[1:] {
					if c.reason != "" {
						t.Errorf("a bystander was ended with %q", c.reason)
					}
				}
				closeAll(t, b, clients...)
			})
		})
	}
}

func TestOnlyAsManyAreEndedAsNeededAndTheLargestFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget()
		small, large := connect(b), connect(b)
		for c, bytes := range map[*client]int64{small: 5 * miB, large: 12 * miB} {
			c.Set(Writes, bytes)
			c.Writing.Begin()
		}
		if sweep(b, 3*graceSweeps); small.reason != "" || large.reason == "" {
			t.Errorf("the small one was ended with %q, and the large one with %q", small.reason, large.reason)
		}
		closeAll(t, b, small, large)
	})
}

func TestANewcomerPassesACrowdAndTheOldestIsNotStarved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget()
		var crowd []*client
		for range 20 {
			crowd = append(crowd, ask(b, LargeFrames, 16*miB))
		}
		crowd[0].Set(LargeFrames, 0)
		crowd[1].Set(LargeFrames, 0)
		if crowd[2].waits() || crowd[19].waits() || !crowd[3].waits() || !crowd[18].waits() {
			t.Error("the oldest and the newest are not the two that were served")
		}
		closeAll(t, b, crowd...)
	})
}

func TestAQueueThatIsTooLongLosesItsOldest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(Limits{MemoryBytes: miB})
		var crowd []*client
		for range 1 + minWaiters + 1 {
			crowd = append(crowd, ask(b, LargeFrames, 16*miB))
		}
		if sweep(b, patienceSweeps); crowd[1].reason != "" {
			t.Error("a waiter was ended early")
		}
		if b.Sweep(); crowd[1].reason == "" || <-crowd[1].granted || crowd[2].reason != "" {
			t.Errorf("the two oldest were ended with %q and %q", crowd[1].reason, crowd[2].reason)
		}
		closeAll(t, b, crowd...)
	})
}

func TestAQueueThatMovesLosesNobodyForOneThatStalled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New(Limits{MemoryBytes: miB})
		stalled := ask(b, LargeFrames, 16*miB)
		stalled.Reading.Begin()
		var crowd []*client
		for range 3 * minWaiters {
			crowd = append(crowd, ask(b, LargeFrames, 16*miB))
		}
		if sweep(b, graceSweeps+2); stalled.reason == "" {
			t.Error("the one that stalled was not ended")
		}
		stalled.Set(LargeFrames, 0)
		for i := range crowd {
			holder := b.pools[LargeFrames].overdrawn.Load()
			if holder == nil {
				t.Fatalf("only %d were served", i)
			} else if i > 0 { // once a frame has been finished, a hiccup is no stall
				holder.Reading.Begin()
			}
			sweep(b, 2*alertGraceSweeps)
			holder.Set(LargeFrames, 0)
		}
		for i, c := range crowd {
			if c.reason != "" {
				t.Fatalf("sender %d was ended with %q", i, c.reason)
			}
		}
		closeAll(t, b, append(crowd, stalled)...)
	})
}

func TestASharedBodyCountsOnceAndTooManyHoldUpLargeFrames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, body := newBudget(), make([]byte, 12*miB)
		clients := []*client{connect(b), connect(b), connect(b), connect(b)}
		clients[0].Pin(body)
		if clients[1].Pin(body); b.InTransitBytes() != 12*miB {
			t.Errorf("one body counts as %d bytes", b.InTransitBytes())
		}
		clients[2].Pin(make([]byte, 12*miB))
		clients[3].Pin(make([]byte, 12*miB))
		sender := ask(b, LargeFrames, miB)
		if !sender.waits() {
			t.Error("a large frame came in while writers held too much")
		}
		for _, c := range clients {
			c.Unpin()
		}
		if sender.waits() {
			t.Error("the large frame still waits")
		}
		closeAll(t, b, append(clients, sender)...)
	})
}

func TestReadersThatWaitWhileTheyHoldNeverDeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget()
		var readers sync.WaitGroup
		for range 50 {
			readers.Go(func() {
				c := connect(b)
				defer c.Close()
				for range 50 {
					for bytes, most := int64(miB), rand.Int64N(64*miB); bytes < most; bytes *= 2 {
						c.Await(LargeFrames, bytes)
					}
					c.Set(LargeFrames, 0)
				}
			})
		}
		readers.Wait()
		wantEmpty(t, b)
	})
}

func TestTheLastPlacesAreForKnownClients(t *testing.T) {
	for want, limits := range map[string]Limits{memoryLimit: {MemoryBytes: 4 * miB}, descriptorLimit: {MemoryBytes: 1 << 40, Descriptors: 200}} {
		b := New(limits)
		for b.Crowded(false) == "" {
			connect(b).Admit()
		}
		if b.Crowded(false) != want || b.Crowded(true) != "" {
			t.Errorf("a stranger meets %q, and a known client %q", b.Crowded(false), b.Crowded(true))
		}
		for b.Crowded(true) == "" {
			connect(b).Admit()
		}
		if b.ConnectedBytes() >= b.KeptLimitBytes() || b.limitBytes(Greetings) <= 0 {
			t.Errorf("%d connections leave no room", b.connections.Load())
		}
	}
}

func TestNamesAreRefusedOnlyToThoseWhoKeepMany(t *testing.T) {
	b := newBudget()
	greedy, modest := connect(b), connect(b)
	for greedy.KeepNames(1 << 10) {
	}
	if !modest.KeepNames(freeNameBytes) || modest.KeepNames(1) {
		t.Error("the allowance is not what it should be")
	}
	greedy.Close()
	modest.Close()
	wantEmpty(t, b)
}
