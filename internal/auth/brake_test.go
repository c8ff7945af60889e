package auth

import (
	"context"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pontoon/internal/auth/source"
)

// The times here are those of synctest's clock.

func inBubble(t *testing.T, test func(t *testing.T, l *Logins)) {
	synctest.Test(t, func(t *testing.T) {
		l := open(t, nil, "%s", annWith("right"))
		test(t, l)
		<-time.After(time.Minute) // slots that are kept after their answer
		l.brake.mu.Lock()
		defer l.brake.mu.Unlock()
		if b := l.brake; len(b.lanes)+len(b.pending)+b.total != 0 {
			t.Errorf("%d lanes and %d attempts are left", len(b.lanes), b.total)
		}
	})
}

// guess starts attempts that are all different, and returns a wait for the number that were judged.
func guess(t *testing.T, l *Logins, count int, from func(i int) (host int, user string)) func() int64 {
	var all sync.WaitGroup
	var judged atomic.Int64
	for i := range count {
		all.Go(func() {
			host, user := from(i)
			if outcome(l.Check(t.Context(), attempt(host, user, fmt.Sprint(i)))) == wrong {
				judged.Add(1)
			}
		})
	}
	synctest.Wait()
	return func() int64 { all.Wait(); return judged.Load() }
}

func atOnce(t *testing.T, l *Logins, host int) {
	t.Helper()
	start := time.Now()
	if _, err := l.Check(t.Context(), attempt(host, "ann", "right")); err != nil || time.Since(start) > 0 {
		t.Errorf("from host %d: %v after %v", host, err, time.Since(start))
	}
}

func TestFailuresAreSlowedAndThenForgiven(t *testing.T) {
	inBubble(t, func(t *testing.T, l *Logins) {
		fail := func() time.Duration {
			start := time.Now()
			expect(t, l, "ann", "other", wrong)
			return time.Since(start)
		}
		for n := 1; n <= 120; n++ {
			if got, want := fail(), min(time.Duration(max(0, n-5))*delayStep, maxDelay); got != want {
				t.Fatalf("failure %d took %v, want %v", n, got, want)
			}
		}
		atOnce(t, l, 1)
		<-time.After(forgiveAfter)
		if took := fail(); took != 0 {
			t.Errorf("a failure long after took %v", took)
		}
	})
}

func TestGuessesInParallelGainNothing(t *testing.T) {
	for name, c := range map[string]struct {
		from func(int) (int, string)
		most int64
	}{
		"one user from one address":    {func(int) (int, string) { return 1, "ann" }, 40},
		"many users from one address":  {func(i int) (int, string) { return 1, fmt.Sprint("u", i) }, 120},
		"one user from many addresses": {func(i int) (int, string) { return i % 50, "ann" }, 120},
	} {
		inBubble(t, func(t *testing.T, l *Logins) {
			if judged := guess(t, l, 1000, c.from)(); judged > c.most {
				t.Errorf("%s: %d guesses were judged", name, judged)
			}
		})
	}
}

func TestRememberedPasswordWaitsForATurn(t *testing.T) {
	inBubble(t, func(t *testing.T, l *Logins) {
		atOnce(t, l, 2)
		wait, start := guess(t, l, 1000, func(int) (int, string) { return 1, "ann" }), time.Now()
		if _, _ = l.Check(t.Context(), attempt(1, "ann", "right")); time.Since(start) == 0 {
			t.Error("the right guess was told early")
		}
		wait()
	})
}

func TestTheLoginAfterAStormHasTheNextTurn(t *testing.T) {
	inBubble(t, func(t *testing.T, l *Logins) {
		wait := guess(t, l, 1000, func(int) (int, string) { return 1, "ann" })
		expect(t, l, "ann", "right", "ann")
		wait()
	})
}

func TestAFirstLoginDoesNotWaitForGuessersAtItsAddress(t *testing.T) {
	inBubble(t, func(t *testing.T, l *Logins) {
		wait := guess(t, l, 1000, func(i int) (int, string) { return 1, fmt.Sprint("u", i) })
		atOnce(t, l, 1)
		wait()
	})
}

func TestAFailedFirstTryDoesNotShowThatTheNameExists(t *testing.T) {
	inBubble(t, func(t *testing.T, l *Logins) {
		wait := guess(t, l, 1000, func(i int) (int, string) { return 1, fmt.Sprint("u", i) })
		expect(t, l, "ann", "other", "busy")
		wait()
	})
}

func TestBadTokensDoNotLockOutTheirAddress(t *testing.T) {
	inBubble(t, func(t *testing.T, l *Logins) {
		c := l.claimOf(byOAuth, attempt(1, oauthUser, "x"))
		for range 500 {
			go func() { _ = l.brake.run(t.Context(), c, func() error { return source.ErrExpired }) }()
		}
		synctest.Wait()
		ctx, cancel := context.WithTimeout(t.Context(), l.timeout)
		defer cancel()
		if err := l.brake.run(ctx, c, func() error { return nil }); err != nil {
			t.Error(err)
		}
	})
}

func TestGuessersDoNotLockAUserOut(t *testing.T) {
	inBubble(t, func(t *testing.T, l *Logins) {
		atOnce(t, l, 200)
		onAnn := guess(t, l, 1000, func(i int) (int, string) { return i % 20, "ann" })
		nextDoor := guess(t, l, 1000, func(i int) (int, string) { return 200, fmt.Sprint("u", i) })
		atOnce(t, l, 200)
		<-time.After(time.Second)
		atOnce(t, l, 201)
		onAnn()
		nextDoor()
	})
}

func TestIdenticalAttemptsShareOneCheck(t *testing.T) {
	inBubble(t, func(t *testing.T, l *Logins) {
		for range cap(l.hashing) {
			l.hashing <- struct{}{}
		}
		var all sync.WaitGroup
		for range 100 {
			all.Go(func() { expect(t, l, "ann", "stale", wrong) })
		}
		synctest.Wait()
		l.hashing.Release()
		all.Wait()
		if n := l.brake.failuresOf(laneKey{kind: addressLane, method: byPassword, from: attempt(1, "", "").Address}); n != 1 {
			t.Errorf("%d checks were made", n)
		}
	})
}

func TestSlowSourceHoldsUpNoOther(t *testing.T) {
	inBubble(t, func(t *testing.T, l *Logins) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for i := range 100 {
			go func() {
				_ = l.brake.run(ctx, l.claimOf(byLDAP, attempt(1, fmt.Sprint(i), "x")), func() error { <-ctx.Done(); return source.ErrBusy })
			}()
		}
		synctest.Wait()
		atOnce(t, l, 1)
	})
}

func TestOneAddressCannotFillTheQueue(t *testing.T) {
	b, admitted := newBrake(), 0
	for b.admit(networkOf(netip.MustParseAddr(fmt.Sprintf("2001:db8::%x", admitted%1000)))) {
		admitted++
	}
	if admitted != crowded || !b.admit(netip.MustParseAddr("192.0.2.1")) {
		t.Errorf("%d were admitted, or no other address was", admitted)
	}
}

func TestRecentIsBounded(t *testing.T) {
	var r recent[int, int]
	for i := range 3*generationSize + 1 {
		r.put(i, i)
	}
	if _, kept := r.get(2*generationSize + 1); !kept || len(r.young)+len(r.old) > 2*generationSize {
		t.Errorf("kept is %t, with %d keys", kept, len(r.young)+len(r.old))
	}
}
