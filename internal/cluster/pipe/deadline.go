package pipe

import (
	"sync"
	"time"
)

// deadline is guarded by the lock of the condition that it signals.
type deadline struct {
	timer     *time.Timer
	hasPassed bool
}

func (d *deadline) stop() {
	if d.timer != nil {
		d.timer.Stop()
		d.timer = nil
	}
}

func (d *deadline) set(at time.Time, waiters *sync.Cond) {
	waiters.L.Lock()
	defer waiters.L.Unlock()
	d.stop()
	left := time.Until(at)
	if d.hasPassed = !at.IsZero() && left <= 0; d.hasPassed {
		waiters.Broadcast()
	}
	if left <= 0 {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(left, func() {
		waiters.L.Lock()
		defer waiters.L.Unlock()
		if d.timer == timer {
			d.hasPassed = true
			waiters.Broadcast()
		}
	})
	d.timer = timer
}

func (c *conn) SetDeadline(at time.Time) error {
	c.readBy.set(at, &c.readable)
	c.writeBy.set(at, &c.writable)
	return nil
}

func (c *conn) SetReadDeadline(at time.Time) error {
	c.readBy.set(at, &c.readable)
	return nil
}

func (c *conn) SetWriteDeadline(at time.Time) error {
	c.writeBy.set(at, &c.writable)
	return nil
}
