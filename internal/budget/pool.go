package budget

import (
	"slices"
	"sync/atomic"
)

// pool is the state of a Pool. What is not atomic is under the budget's lock.
type pool struct {
	shareBytes int64 // which it may use whatever else is held
	usedBytes  atomic.Int64
	queued     atomic.Int32 // the length of waiters
	// overdrawn is the one account that may take what it needs beyond the limit. So some frame is
	// always finished, even one that is larger than the pool, and waiters cannot deadlock.
	overdrawn atomic.Pointer[Account]

	waiters    []*waiter // oldest first
	newestNext bool
	// movedAt is when a client that was not ended last gave memory back while others waited.
	movedAt atomic.Int64
	// stalledAt is when a client was last ended for stalling here.
	stalledAt int64

	_ [64]byte // keeps the counters of readers and writers on different cache lines
}

type waiter struct {
	account *Account
	bytes   int64 // that it is to hold in all
	since   int64
	granted chan bool
	wake    func() // for one that does not block on granted
}

// memoryLimitBytes is a pool's share, or what all else leaves unused if that is more.
func (b *Budget) memoryLimitBytes(p Pool) int64 {
	unused := b.limits.MemoryBytes - b.dataBytes.Load() - b.ConnectedBytes()
	for other := range poolCount {
		if pool := &b.pools[other]; other == Greetings && p != Greetings {
			// Their loan is the first to be called in, so silent connections get no client ended.
			unused -= min(pool.usedBytes.Load(), pool.shareBytes)
		} else if other != p {
			unused -= pool.usedBytes.Load()
		}
	}
	return max(b.pools[p].shareBytes, unused/costs[p])
}

func (b *Budget) limitBytes(p Pool) int64 {
	limit := b.memoryLimitBytes(p)
	if p == Greetings {
		return min(limit, (b.limits.Descriptors-b.connections.Load())*ConnectionBytes)
	}
	return limit
}

// roomBytes is negative if the pool is over its limit by more than its one overdraft.
func (b *Budget) roomBytes(p Pool) int64 {
	room := b.limitBytes(p) - b.pools[p].usedBytes.Load()
	if a := b.pools[p].overdrawn.Load(); a != nil {
		room += a.held[p].Load()
	}
	return room
}

// isJammed reports whether large frames must wait for writers. A writer cannot refuse a message that
// is in memory already, so the only way to bound those is to let no more in.
func (b *Budget) isJammed(p Pool) bool {
	return p == LargeFrames && b.roomBytes(Deliveries) < -b.limits.MessageBytes
}

// grant serves the waiters that can be. It takes the oldest and the newest in turn, so that nobody
// starves, and a newcomer is not behind a whole crowd of which each must first be found to stall.
func (b *Budget) grant(p Pool) {
	pool := &b.pools[p]
	for len(pool.waiters) > 0 && !b.isJammed(p) {
		i := 0
		if pool.newestNext {
			i = len(pool.waiters) - 1
		}
		room := b.roomBytes(p)
		if b.take(p, pool.waiters[i], room) {
			pool.newestNext = !pool.newestNext
		} else if i = slices.IndexFunc(pool.waiters, func(w *waiter) bool { return b.take(p, w, room) }); i < 0 {
			return
		}
		pool.answer(i, true)
	}
}

func (b *Budget) take(p Pool, w *waiter, roomBytes int64) bool {
	pool, a := &b.pools[p], w.account
	more := w.bytes - a.held[p].Load()
	if pool.overdrawn.Load() != a && more > roomBytes && !pool.overdrawn.CompareAndSwap(nil, a) {
		return false
	}
	a.held[p].Add(more)
	pool.usedBytes.Add(more)
	return true
}

func (p *pool) answer(i int, granted bool) {
	w := p.waiters[i]
	if w.granted <- granted; w.wake != nil {
		w.wake()
	}
	p.waiters = slices.Delete(p.waiters, i, i+1)
	p.queued.Add(-1)
}

// dismiss ends an account's wait, if it has one.
func (p *pool) dismiss(a *Account) {
	if i := slices.IndexFunc(p.waiters, func(w *waiter) bool { return w.account == a }); i >= 0 {
		p.answer(i, false)
	}
}

// freed lets waiters have what a pool has just got back.
func (b *Budget) freed(p Pool) {
	if b.pools[p].queued.Load() > 0 {
		b.mu.Lock()
		b.grant(p)
		b.mu.Unlock()
	}
	if p == Deliveries {
		b.freed(LargeFrames)
	}
}
