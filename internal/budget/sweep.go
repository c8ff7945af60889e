package budget

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const (
	sweepInterval = 50 * time.Millisecond
	// Grace is how long a client may make no progress with memory that is short.
	Grace       = 2 * time.Second
	graceSweeps = int64(Grace / sweepInterval)
	// alertGraceSweeps applies while clients wait for a pool in which others have just stalled. A crowd
	// of those can be found out only a few at a time.
	alertGraceSweeps = graceSweeps / 8
	alertSweeps      = 2 * graceSweeps
	// patienceSweeps is how long a queue may be too long, if nobody has stalled.
	patienceSweeps = 5 * graceSweeps

	// waiterKernelBytes is about what the kernel holds for a socket that is not being read.
	waiterKernelBytes = 128 << 10
	minWaiters        = 64
)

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

// relieve picks the largest of a pool's stalled holders.
func (b *Budget) relieve(p Pool, evictions []eviction) []eviction {
	pool, lack := &b.pools[p], b.lackBytes(p)
	if lack <= 0 {
		return evictions
	}
	grace := graceSweeps
	if b.now.Load() < pool.alertUntil && b.isWaitedFor(p) {
		grace = alertGraceSweeps
	}
	var stalled []eviction
	for a := range b.accounts {
		switch bytes := a.shareBytes(p); {
		case bytes == 0:
		case a.evicted:
			lack -= bytes
		case p < Writes && a.Reading.hasStalled(grace):
			stalled = append(stalled, eviction{a, offences[p], bytes})
		case p >= Writes && a.Writing.hasStalled(grace), a.IsNotReading(): // which can pause its reader too
			stalled = append(stalled, eviction{a, offences[Writes], bytes})
		}
	}
	slices.SortFunc(stalled, func(x, y eviction) int { return cmp.Compare(y.bytes, x.bytes) })
	for _, e := range stalled {
		if lack <= 0 {
			break
		}
		if e.reason = Reason(e.reason); b.limitBytes(p) < pool.limitBytes {
			e.reason = fmt.Sprintf("the gateway is short of descriptors (%s), and the client %s", descriptorLimit, offences[p])
		}
		lack -= e.bytes
		e.account.evicted, pool.alertUntil = true, b.now.Load()+alertSweeps
		evictions = append(evictions, e)
	}
	return evictions
}

func (b *Budget) isWaitedFor(p Pool) bool {
	return len(b.pools[p].waiters) > 0 || p == Deliveries && b.isJammed(LargeFrames) && len(b.pools[LargeFrames].waiters) > 0
}

// shareBytes divides a body among the writers that hold it.
func (a *Account) shareBytes(p Pool) int64 {
	if p == Deliveries && a.pinned != nil {
		return a.held[p].Load() + int64(len(a.pinned)/a.budget.pins[&a.pinned[0]]) + 1
	}
	return a.held[p].Load()
}

// shortenQueue bounds the readers that wait, for each of which the kernel holds input. Nothing tells
// which of them would stall, so those go that have waited longest.
func (b *Budget) shortenQueue(p Pool, evictions []eviction) []eviction {
	if p != Frames && p != LargeFrames {
		return evictions
	}
	pool, now := &b.pools[p], b.now.Load()
	excess := len(pool.waiters) - int(max(b.limits.MemoryBytes/4/waiterKernelBytes, minWaiters))
	for _, w := range pool.waiters[:max(excess, 0)] {
		if !w.account.evicted && (now < pool.alertUntil || now-w.since > patienceSweeps) {
			w.account.evicted = true
			evictions = append(evictions, eviction{account: w.account, reason: Reason("is one of too many that wait to send a large frame")})
		}
	}
	return evictions
}
