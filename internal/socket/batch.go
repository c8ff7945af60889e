package socket

import (
	"time"

	"pontoon/internal/budget"
	"pontoon/internal/door"
)

// fullBatchBytes is the size from which a write gains nothing by waiting for more.
const fullBatchBytes = 64 << 10

// writeBy returns until when events that are taken now may wait for more (batch_wait). It is zero if
// any of them may not wait.
func writeBy(events []door.Event) time.Time {
	if len(events) == 0 || !mayWait(&events[0]) { // the usual case does not read the clock
		return time.Time{}
	}
	now := time.Now()
	waitMs := int64(events[0].Message.BatchWaitMs)
	for i := range events {
		if !mayWait(&events[i]) {
			return time.Time{}
		}
		m := events[i].Message
		if waitMs = min(waitMs, int64(m.BatchWaitMs)); m.ExpiresMs != 0 && m.ExpiresMs <= now.UnixMilli()+int64(m.BatchWaitMs) {
			return time.Time{} // it would expire here
		}
	}
	return now.Add(time.Duration(waitMs) * time.Millisecond)
}

func mayWait(event *door.Event) bool {
	return event.Kind == door.KindDelivery && event.Message.BatchWaitMs > 0
}

// fillBatch adds events to those that are encoded, until a deadline that later ones can only bring
// forward. It reports false if the connection has ended.
func (c *Conn) fillBatch(out *Output, deadline time.Time) bool {
	before := c.writer.progress.Load()
	for out.hasRoom() && c.writer.progress.Load() == before && !c.writer.broken {
		out.letGo() // all is copied, so a wait holds only the buffer
		out.events = c.attachment.Take(out.events[:0])
		if len(out.events) == 0 {
			if !c.awaitEvents(out, deadline) {
				break
			}
			continue
		}
		latest := writeBy(out.events)
		if !c.encode(out) {
			return false
		}
		if latest.Before(deadline) {
			deadline = latest
		}
		if !time.Now().Before(deadline) {
			break
		}
	}
	return true
}

// hasRoom is false while memory is short, since waiting only adds speed.
func (o *Output) hasRoom() bool {
	return len(o.Bytes) > 0 && len(o.Bytes) < fullBatchBytes && !o.conn.account.IsTight(budget.Writes)
}

// awaitEvents reports true once the engine may have more, and false once it is time to write.
func (c *Conn) awaitEvents(out *Output, deadline time.Time) bool {
	w, woken := &c.writer, make(chan struct{})
	w.mu.Lock()
	if w.woken = woken; w.pending || w.pings > 0 {
		w.rouse()
	}
	w.mu.Unlock()

	c.account.Set(budget.Writes, out.bufferBytes())
	defer c.account.Set(budget.Writes, 0)
	timer := time.NewTimer(time.Until(deadline))
	defer timer.Stop()
	select {
	case <-woken:
	case <-timer.C:
	}

	w.mu.Lock()
	hasMore := w.pending && w.pings == 0
	w.woken, w.pending = nil, false // the writer asks the engine again in any case
	w.mu.Unlock()
	return hasMore && !out.addPongs() && time.Now().Before(deadline)
}

// rouse ends the wait of awaitEvents, if there is one. The caller has the lock.
func (w *writer) rouse() {
	if w.woken != nil {
		close(w.woken)
		w.woken = nil
	}
}
