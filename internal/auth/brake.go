package auth

import (
	"context"
	"encoding/binary"
	"net/netip"
	"strings"
	"sync"
	"time"

	"pontoon/internal/auth/source"
	"pontoon/internal/door"
)

const (
	// Past crowded, only an address with no other login under way is let in to wait.
	crowded    = 32_768
	maxPending = 2 * crowded

	delayStep = 10 * time.Millisecond
	maxDelay  = time.Second
	// forgiveAfter is how long after the last failure the count starts again.
	forgiveAfter = 5 * time.Minute
)

// brake slows guessing, and shares the sources out among addresses.
//
// An attempt takes a slot in up to three lanes before it is checked, and a failure keeps its slots
// for a delay that grows with the lanes' failures. Since the wait comes before the check, guesses
// in parallel are answered no sooner than guesses in a row, and a right one is not told early.
//
// The lanes are taken in the order of laneKind. An address therefore has one place in a user's
// queue however much it sends, a user one place in an address's, and an address a few in a source's.
type brake struct {
	mu       sync.Mutex
	lanes    map[laneKey]*lane // those in use
	pending  map[netip.Addr]int
	total    int // of pending
	failures recent[laneKey, tally]
	// familiar has the users and addresses whose last attempt together was right.
	familiar recent[familiarKey, struct{}]
}

type tally struct {
	count int
	last  time.Time
}

type familiarKey struct {
	from netip.Addr
	user uint64
}

// claim is an attempt as the brake sees it. Names are keyed digests, which bounds their size.
type claim struct {
	method method
	from   netip.Addr
	// folded is the same for the spellings that a directory takes for one name.
	user, folded uint64
	// unknown says that no source could have the name.
	unknown bool
}

func (l *Logins) claimOf(by method, a Attempt) claim {
	c := claim{method: by, from: networkOf(a.Address), unknown: by == byPassword && !l.accounts.has(a.User)}
	if !by.takesToken() {
		user, folded := l.digestOf(a.User), l.digestOf(strings.Join(strings.Fields(strings.ToLower(a.User)), ""))
		c.user, c.folded = binary.BigEndian.Uint64(user[:]), binary.BigEndian.Uint64(folded[:])
	}
	return c
}

// networkOf takes an IPv6 /64 for one address, since a single host often has it all.
func networkOf(address netip.Addr) netip.Addr {
	if address = address.Unmap(); address.Is6() {
		return netip.PrefixFrom(address, 64).Masked().Addr()
	}
	return address
}

func newBrake() *brake {
	return &brake{lanes: map[laneKey]*lane{}, pending: map[netip.Addr]int{}}
}

// run calls check when the claim has its turn, and returns its error or ErrBusy. It returns by the
// end of ctx, unless check does not.
func (b *brake) run(ctx context.Context, c claim, check func() error) error {
	if !b.admit(c.from) {
		return source.ErrBusy
	}
	var held []laneKey
	leave := func() { b.leave(c.from, held) }
	firstTry := false
	for kind := range laneKind(len(laneRules)) {
		key, needed := b.laneFor(kind, c)
		if !needed {
			continue
		}
		if err := b.take(ctx, key); err != nil {
			leave()
			return err
		}
		held, firstTry = append(held, key), firstTry || kind == addressLane && key.standing == untried
	}
	err := check()
	delay := b.record(c, held, err)
	left := make(chan struct{})
	if delay == 0 {
		leave()
		close(left)
	} else { // the slots are kept for the whole delay, even if the answer is due before
		time.AfterFunc(delay, func() { leave(); close(left) })
	}
	if firstTry && door.CauseOf(err) == door.BadLogin {
		return b.answerAsSuspect(ctx, c, delay, err)
	}
	select {
	case <-left:
	case <-ctx.Done():
	}
	return err
}

// answerAsSuspect makes a failed first try wait as an unknown name does, or time would show which names exist.
func (b *brake) answerAsSuspect(ctx context.Context, c claim, delay time.Duration, refusal error) error {
	key := laneKey{kind: addressLane, method: c.method, from: c.from}
	if err := b.take(ctx, key); err != nil {
		return err
	}
	b.mu.Lock()
	b.release(key)
	b.mu.Unlock()
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
	return refusal
}

func (b *brake) admit(from netip.Addr) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.total >= maxPending || b.total >= crowded && b.pending[from] > 0 {
		return false
	}
	b.total++
	b.pending[from]++
	return true
}

// laneFor is what keeps guessers from locking a user out. At an address where the user has logged
// in before, it waits for none of them; at one where it has not failed, only for their first tries.
func (b *brake) laneFor(kind laneKind, c claim) (key laneKey, needed bool) {
	key = laneKey{kind: kind, method: c.method, from: c.from}
	if c.method.takesToken() || kind == tokenLane {
		return key, c.method.takesToken() && kind == tokenLane
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	_, isFamiliar := b.familiar.get(familiarKey{c.from, c.user})
	pair := laneKey{kind: pairLane, method: c.method, from: c.from, user: c.folded}
	switch {
	case kind == pairLane:
		return pair, true
	case kind == userLane:
		key = laneKey{kind: kind, method: c.method, user: c.folded}
		if b.failuresOf(laneKey{kind: addressLane, method: c.method, from: c.from}) == 0 {
			key.standing = untried
		}
		return key, !isFamiliar
	case isFamiliar:
		key.standing = familiar
	case !c.unknown && b.failuresOf(pair) == 0:
		key.standing = untried
	}
	return key, true
}

func (b *brake) leave(from netip.Addr, held []laneKey) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, key := range held {
		b.release(key)
	}
	b.total--
	if b.pending[from]--; b.pending[from] == 0 {
		delete(b.pending, from)
	}
}

// record notes the outcome of a check, and returns the delay that it has earned.
func (b *brake) record(c claim, held []laneKey, err error) (delay time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if err == nil && !c.method.takesToken() {
		b.familiar.put(familiarKey{c.from, c.user}, struct{}{})
	}
	if door.CauseOf(err) != door.BadLogin {
		return 0
	}
	b.familiar.remove(familiarKey{c.from, c.user})
	for _, key := range held {
		key.standing = suspect
		count := b.failuresOf(key) + 1
		b.failures.put(key, tally{count, time.Now()})
		delay = max(delay, time.Duration(count-laneRules[key.kind].freeFailures)*delayStep)
	}
	return min(delay, maxDelay)
}

func (b *brake) failuresOf(key laneKey) int {
	if t, ok := b.failures.get(key); ok && time.Since(t.last) < forgiveAfter {
		return t.count
	}
	return 0
}
