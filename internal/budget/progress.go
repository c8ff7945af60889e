package budget

import "sync/atomic"

// stepsPerHolding sets the least pace: each step of progress is this part of the memory that is held.
// A client could otherwise keep any amount by sending or reading a byte now and then.
const stepsPerHolding = 256

// Progress follows one direction of a socket. Its methods are for the goroutine that does the I/O.
type Progress struct {
	clock *atomic.Int64
	// since is stepAt while the goroutine waits for the client, and otherwise zero.
	since      atomic.Int64
	stepAt     int64 // when the current step began; zero between steps
	movedBytes int64
	// trustedUntil is trustSweeps after the last sign that the client is only slow.
	trustedUntil atomic.Int64
	trustSweeps  int64
}

// Begin comes before a read or write that only the client can let finish.
func (p *Progress) Begin() {
	if p.stepAt == 0 {
		p.stepAt = p.clock.Load()
	}
	p.since.Store(p.stepAt)
}

// End comes after it, with the bytes that it moved and the memory that is held for it.
func (p *Progress) End(movedBytes int, heldBytes int64) {
	// A client that stalls moves its bytes in a burst before it stops, and not after a wait.
	if since := p.since.Swap(0); movedBytes > 0 && since != 0 && p.clock.Load()-since >= alertGraceSweeps {
		p.trust()
	}
	if p.movedBytes += int64(movedBytes); p.movedBytes > heldBytes/stepsPerHolding {
		p.Reset()
	}
}

// Reset clears the client of any delay so far.
func (p *Progress) Reset() { p.stepAt, p.movedBytes = 0, 0 }

func (p *Progress) trust() { p.trustedUntil.Store(p.clock.Load() + p.trustSweeps) }

// lags reports whether the current step has taken more than so many sweeps.
func (p *Progress) lags(sweeps int64) bool {
	since := p.since.Load()
	return since != 0 && p.clock.Load()-since > sweeps
}

// hasStalled is lags for a client that gives no sign of life either.
func (p *Progress) hasStalled(sweeps int64) bool {
	return p.lags(sweeps) && p.clock.Load() > p.trustedUntil.Load()
}
