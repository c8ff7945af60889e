package budget

import "sync/atomic"

// freeNameBytes is how much of names a connection may keep, whatever others do.
const freeNameBytes = 4 << 10

// Holder is the connection behind an account.
type Holder interface {
	// Evict ends the connection, which must soon give back all that it holds. It is called at most
	// once, with words for the client, and with no lock held.
	Evict(reason string)
}

// Account is what one connection holds. What it holds in each pool is changed by one goroutine at a time.
type Account struct {
	// Reading and Writing tell whether the client keeps its connection waiting.
	Reading, Writing Progress

	budget     *Budget
	holder     Holder
	held       [poolCount]atomic.Int64
	nameBytes  atomic.Int64
	layerBytes int64
	admitted   bool
	evicted    atomic.Bool
	request    *waiter // of Reserve, until the writer has seen its answer

	// These are under the budget's lock.
	interrupted [poolCount]bool
	pinned      []byte
}

// Open starts an account that holds nothing.
func (b *Budget) Open(holder Holder) *Account {
	a := &Account{budget: b, holder: holder}
	a.Reading.clock, a.Writing.clock = &b.now, &b.now
	// TCP shows what a client has read only in large steps, and what it has sent byte by byte.
	a.Reading.trustSweeps, a.Writing.trustSweeps = graceSweeps, patienceSweeps
	b.mu.Lock()
	defer b.mu.Unlock()
	b.accounts[a] = struct{}{}
	return a
}

// Close gives back all that the account holds. Nobody may be using it.
func (a *Account) Close() {
	b := a.budget
	if a.admitted {
		b.connections.Add(-1)
		b.layerBytes.Add(-a.layerBytes)
	}
	b.nameBytes.Add(-a.nameBytes.Swap(0))
	a.Withdraw()
	for p := range poolCount {
		a.Set(p, 0)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.accounts, a)
}

// Admit counts the connection among those that stay. It takes no lock, and does nothing to a nil account.
func (a *Account) Admit() {
	if a != nil {
		a.admitted = true
		a.budget.connections.Add(1)
		a.budget.layerBytes.Add(a.layerBytes)
	}
}

// SetLayerBytes says, for the reader, what TLS and WebSocket add to ConnectionBytes. It is spent already.
func (a *Account) SetLayerBytes(bytes int64) {
	if a.admitted && bytes != a.layerBytes {
		a.budget.layerBytes.Add(bytes - a.layerBytes)
	}
	a.layerBytes = bytes
}

// Held returns what the account has in a pool.
func (a *Account) Held(p Pool) int64 { return a.held[p].Load() }

// Set changes what the account has in a pool, with or without room: it is for giving back, and for
// memory that is spent already.
func (a *Account) Set(p Pool, bytes int64) {
	if bytes == a.held[p].Load() {
		return
	}
	b, pool, more := a.budget, &a.budget.pools[p], bytes-a.held[p].Swap(bytes)
	if used := pool.usedBytes.Add(more); more >= 0 {
		return
	} else if pool.overdrawn.Load() == a && (bytes <= SmallBytes || used <= b.limitBytes(p)) {
		pool.overdrawn.Store(nil)
	}
	if pool.queued.Load() > 0 && !a.evicted.Load() {
		pool.movedAt.Store(b.now.Load())
	}
	b.freed(p)
}

// IsTight reports whether a pool is too full for buffers that only add speed. Those get little of a
// loan, which may have to be paid back.
func (a *Account) IsTight(p Pool) bool {
	pool := &a.budget.pools[p]
	used := pool.usedBytes.Load()
	return used > pool.shareBytes/2 && used > a.budget.limitBytes(p)/8 || pool.queued.Load() > 0
}

// Await is Set for memory that is yet to be spent: it waits for room. It returns false, with nothing
// changed, if it is interrupted.
func (a *Account) Await(p Pool, bytes int64) bool {
	return a.setIfRoom(p, bytes) || <-a.queue(p, bytes, nil).granted
}

func (a *Account) setIfRoom(p Pool, bytes int64) bool {
	b, pool := a.budget, &a.budget.pools[p]
	more := bytes - a.held[p].Load()
	if more <= 0 || bytes <= SmallBytes {
		a.Set(p, bytes)
		return true
	}
	if pool.queued.Load() == 0 && !b.isJammed(p) {
		if pool.usedBytes.Add(more) <= b.limitBytes(p) {
			a.held[p].Store(bytes)
			return true
		}
		pool.usedBytes.Add(-more)
	}
	return false
}

func (a *Account) queue(p Pool, bytes int64, wake func()) *waiter {
	b, pool := a.budget, &a.budget.pools[p]
	w := &waiter{account: a, bytes: bytes, since: b.now.Load(), granted: make(chan bool, 1)}
	b.mu.Lock()
	defer b.mu.Unlock()
	if a.interrupted[p] {
		w.granted <- false
		return w
	}
	pool.waiters = append(pool.waiters, w)
	pool.queued.Add(1)
	b.grant(p)
	w.wake = wake // the caller sees an answer that came at once
	return w
}

// Interrupt ends the account's waits for some pools, now and from now on. It is for any goroutine.
func (a *Account) Interrupt(pools ...Pool) {
	a.budget.mu.Lock()
	defer a.budget.mu.Unlock()
	for _, p := range pools {
		a.interrupted[p] = true
		a.budget.pools[p].dismiss(a)
	}
}

// KeepNames counts, from any goroutine, names that a connection keeps for as long as its client
// likes, or with a negative size gives them back. Nothing would come of waiting, so it reports
// whether there was room.
func (a *Account) KeepNames(bytes int64) bool {
	b := a.budget
	own, all := a.nameBytes.Add(bytes), b.nameBytes.Add(bytes)
	if bytes > 0 && own > freeNameBytes && all > max(b.limits.MemoryBytes/8, minPoolBytes) {
		a.KeepNames(-bytes)
		return false
	}
	return true
}

// IsNotReading reports, to any goroutine, whether a write to the client has stalled.
func (a *Account) IsNotReading() bool { return a != nil && a.Writing.hasStalled(graceSweeps) }

// NoteAcknowledgement takes, on any goroutine, a settled delivery as proof that the client reads. It
// does nothing to a nil account.
func (a *Account) NoteAcknowledgement() {
	if a != nil {
		a.Writing.trust()
	}
}
