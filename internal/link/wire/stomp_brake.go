package wire

import (
	"sync"
	"time"
)

const (
	// stallTime without an answer is taken for producer flow control.
	stallTime = 500 * time.Millisecond
	// singlesAfterStall is how many messages then go one at a time.
	singlesAfterStall = 1000
)

// brake keeps the order on an ActiveMQ that has been full. That sets aside the sends which it has no room
// for, reads on, and lets a new one pass them as soon as there is some. So after a stall nothing new goes
// until all of those have been answered.
type brake struct {
	line *line

	mu sync.Mutex
	// sent await their answers, and have had none since quietSince.
	sent       int
	quietSince time.Time
	singles    int
	// withheld are frames, in order. The sender's window bounds them.
	withheld [][]byte
}

func (b *brake) send(encode func([]byte) []byte, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.withheld) > 0 || !b.admits(now) {
		b.withheld = append(b.withheld, encode(nil))
	} else {
		b.line.add(encode)
	}
}

// admits counts a frame as sent, if it may be.
func (b *brake) admits(now time.Time) bool {
	if b.sent == 0 {
		b.quietSince, b.singles = now, max(b.singles-1, 0)
	} else if b.singles > 0 {
		return false
	}
	b.sent++
	return true
}

func (b *brake) answered(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sent > 0 && now.Sub(b.quietSince) > stallTime {
		b.singles = singlesAfterStall
	}
	b.sent, b.quietSince = max(b.sent-1, 0), now
	for len(b.withheld) > 0 && b.admits(now) {
		b.line.add(func(unsent []byte) []byte { return append(unsent, b.withheld[0]...) })
		b.withheld[0], b.withheld = nil, b.withheld[1:]
		b.line.Flush()
	}
}
