package budget

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	sweepInterval = 50 * time.Millisecond
	// Grace is how long a client may make no progress with memory that is short.
	Grace       = 2 * time.Second
	graceSweeps = int64(Grace / sweepInterval)
	// alertGraceSweeps applies while clients wait for a pool that has served nobody since others stalled
	// in it. A crowd of those can be found out only a few at a time.
	alertGraceSweeps = graceSweeps / 8
	alertSweeps      = 2 * graceSweeps
	// patienceSweeps is how long clients wait before some are ended that have not stalled.
	patienceSweeps = 5 * graceSweeps

	// waiterKernelBytes is about what the kernel holds for a socket that is not being read.
	waiterKernelBytes = 128 << 10
	minWaiters        = 64
)

const tooSlow = "is too slow for the memory that it holds"

var offences = [poolCount]string{
	Greetings:   "has not finished CONNECT",
	Frames:      "has stalled with a frame unfinished",
	LargeFrames: "has stalled with a frame unfinished",
	Writes:      "is not reading",
	Deliveries:  "is not reading",
}

// Reason words the end of a client that holds memory which is short.
func Reason(offence string) string {
	return fmt.Sprintf("the gateway is short of memory (%s), and the client %s", memoryLimit, offence)
}

type eviction struct {
	account *Account
	reason  string
	bytes   int64
	slow    bool // it lags, but has not stalled
}

// Sweep moves the clock on, and ends as many stalled clients as the pools that are short need.
func (b *Budget) Sweep() {
	b.now.Add(1)
	var evictions []eviction
	b.mu.Lock()
	for p := range poolCount {
		b.grant(p)
		evictions = b.shortenQueue(p, b.relieve(p, evictions))
	}
	b.mu.Unlock()
	for _, e := range evictions {
		e.account.holder.Evict(e.reason)
	}
}

// lackBytes is how much a pool must get back to be within its limit with nobody waiting.
func (b *Budget) lackBytes(p Pool) int64 {
	pool := &b.pools[p]
	if len(pool.waiters) == 0 || b.isJammed(p) {
		if p == Deliveries {
			return -b.roomBytes(p) - b.limits.MessageBytes
		}
		return -b.roomBytes(p)
	}
	lack := pool.usedBytes.Load() - b.limitBytes(p)
	if p == Greetings {
		lack += b.limitBytes(p) / 2 // one waiter stands for all in its listener's queue
	}
	for _, w := range pool.waiters {
		lack += w.bytes - w.account.held[p].Load()
	}
	return lack
}

// relieve picks the largest of a pool's stalled holders, and as a last resort those that are only slow.
func (b *Budget) relieve(p Pool, evictions []eviction) []eviction {
	pool, lack, now := &b.pools[p], b.lackBytes(p), b.now.Load()
	if lack <= 0 {
		return evictions
	}
	grace, waiters := graceSweeps, b.waitersFor(p)
	if len(waiters) > 0 && pool.stalledAt > pool.movedAt.Load() && now < pool.stalledAt+alertSweeps {
		grace = alertGraceSweeps
	}
	var stalled, slow []eviction
	for a := range b.accounts {
		if bytes := a.shareBytes(p); bytes == 0 {
			continue
		} else if a.evicted.Load() {
			lack -= bytes
		} else if e, lags := a.judge(p, grace, bytes); lags && e.slow {
			slow = append(slow, e)
		} else if lags {
			stalled = append(stalled, e)
		}
	}
	// Nobody waits for what is spent already, so there the last resort is at a size and not at a time.
	spared := max(b.limits.MemoryBytes/4, minPoolBytes)
	if len(waiters) > 0 {
		if spared = math.MaxInt64; now-waiters[0].since > patienceSweeps {
			spared = 0
		}
	}
	largestFirst := func(x, y eviction) int { return cmp.Compare(y.bytes, x.bytes) }
	slices.SortFunc(stalled, largestFirst)
	slices.SortFunc(slow, largestFirst)
	for _, e := range append(stalled, slow...) {
		if lack <= 0 || e.slow && lack <= spared {
			break
		}
		if e.reason = Reason(e.reason); p == Greetings && b.limitBytes(p) < b.memoryLimitBytes(p) {
			e.reason = fmt.Sprintf("the gateway is short of descriptors (%s), and the client %s", descriptorLimit, offences[p])
		}
		lack, pool.stalledAt = lack-e.bytes, now
		e.account.evicted.Store(true)
		evictions = append(evictions, e)
	}
	return evictions
}

// judge reports whether it is the client that keeps its memory in a pool from being given back.
func (a *Account) judge(p Pool, grace, bytes int64) (e eviction, lags bool) {
	switch {
	case p < Writes && a.Reading.hasStalled(grace):
		return eviction{a, offences[p], bytes, false}, true
	case p >= Writes && a.Writing.hasStalled(grace), a.IsNotReading(): // which can pause its reader too
		return eviction{a, offences[Writes], bytes, false}, true
	case p < Writes:
		return eviction{a, tooSlow, bytes, true}, a.Reading.lags(graceSweeps)
	}
	return eviction{a, tooSlow, bytes, true}, a.Writing.lags(graceSweeps)
}

// waitersFor returns those who wait for a pool to have room, oldest first.
func (b *Budget) waitersFor(p Pool) []*waiter {
	if waiters := b.pools[p].waiters; len(waiters) > 0 || p != Deliveries || !b.isJammed(LargeFrames) {
		return waiters
	}
	return b.pools[LargeFrames].waiters
}

// shareBytes divides a body among the writers that hold it.
func (a *Account) shareBytes(p Pool) int64 {
	if p == Deliveries && a.pinned != nil {
		return a.held[p].Load() + int64(len(a.pinned)/a.budget.pins[&a.pinned[0]]) + 1
	}
	return a.held[p].Load()
}

// shortenQueue bounds the readers that wait, for each of which the kernel holds input, in a queue that
// does not move. Nothing tells which of them would stall, so those go that have waited longest.
func (b *Budget) shortenQueue(p Pool, evictions []eviction) []eviction {
	if p != Frames && p != LargeFrames {
		return evictions
	}
	pool, now := &b.pools[p], b.now.Load()
	excess := len(pool.waiters) - int(max(b.limits.MemoryBytes/4/waiterKernelBytes, minWaiters))
	for _, w := range pool.waiters[:max(excess, 0)] {
		if now-max(w.since, pool.movedAt.Load()) > patienceSweeps && !w.account.evicted.Swap(true) {
			evictions = append(evictions, eviction{account: w.account, reason: Reason("is one of too many that wait to send a large frame")})
		}
	}
	return evictions
}
