// Package lease decides which node holds each member of a cluster, through a JetStream key-value bucket.
//
// The bucket has the roster, which lists the nodes and what each holds, and a pulse for each node. A node
// renews all its leases with one write to its pulse, and counts them as valid from the moment that write was
// sent, for a little less than the lease. Another node that has seen no new pulse for a whole lease, by its
// own clock, deletes that pulse and only then strikes the node from the roster. Every write names the
// revision it replaces, so a stale read can waste a write but never gives a member two holders.
//
// The bucket has no time to live: that would be one value for all nodes, and measured by the clocks of
// whichever NATS servers lead in turn.
package lease

import (
	"errors"
	"sync/atomic"
	"time"
)

// ErrLost is what Err returns once a lease has ended.
var ErrLost = errors.New("this node's lease on the member has run out: NATS did not confirm a renewal in time")

// origin makes a reading of the monotonic clock fit in an atomic.
var origin = time.Now()

func clock() time.Duration { return time.Since(origin) }

// Lease is the right to serve one member.
type Lease struct {
	member int
	term   *term
	wanted chan struct{}
	// since and isWanted are guarded by the node's lock.
	since    time.Duration
	isWanted bool
}

// Member returns the one that the lease is for.
func (l *Lease) Member() int { return l.member }

// Err returns nil while no other node can hold the member. Once it is not nil, it stays so.
// It takes no lock.
func (l *Lease) Err() error {
	if l.term.isValid() {
		return nil
	}
	return ErrLost
}

// Lost is closed when Err is not nil.
func (l *Lease) Lost() <-chan struct{} { return l.term.lost }

// Wanted is closed when the member is to be handed over. The lease is renewed until Hold returns.
func (l *Lease) Wanted() <-chan struct{} { return l.wanted }

func (l *Lease) want() {
	if !l.isWanted {
		l.isWanted = true
		close(l.wanted)
	}
}

// A term is an unbroken run of renewals. All the leases won in it end with it.
type term struct {
	// until is a reading of clock, or 0 once the term has ended.
	until atomic.Int64
	lost  chan struct{}
	// alarm closes lost when nobody asks.
	alarm *time.Timer
}

func newTerm(until time.Duration) *term {
	t := &term{lost: make(chan struct{})}
	t.until.Store(int64(until))
	t.alarm = time.AfterFunc(until-clock(), func() { t.isValid() })
	return t
}

// isValid reads the clock itself, since a thawed process may get here before its timers fire.
func (t *term) isValid() bool {
	for t != nil {
		until := t.until.Load()
		if until == 0 {
			break
		} else if int64(clock()) < until {
			return true
		} else if t.until.CompareAndSwap(until, 0) {
			close(t.lost)
		}
	}
	return false
}

// extend reports false if it comes too late. Only one goroutine at a time may call it or end.
func (t *term) extend(until time.Duration) bool {
	if !t.isValid() {
		return false
	}
	old := t.until.Load()
	until = max(until, time.Duration(old))
	if old == 0 || !t.until.CompareAndSwap(old, int64(until)) {
		return false
	}
	t.alarm.Reset(until - clock())
	return true
}

func (t *term) end() {
	if t != nil && t.until.Swap(0) != 0 {
		t.alarm.Stop()
		close(t.lost)
	}
}
