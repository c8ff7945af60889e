package routing

import (
	"math"

	"pontoon/deadletter"
	"pontoon/internal/message"
)

// expiresMs returns when an item may no longer be delivered, or zero for never.
func (e *Engine) expiresMs(it *item) int64 {
	if !it.is(flagAgeless) {
		return it.record.ExpiresMs
	}
	if maxAge := e.options.Config.DeadLetter.MaxAge; maxAge > 0 && it.notes.Letter != nil && e.isDeadLetter(it) {
		return it.notes.Letter.TimeMs + maxAge.Milliseconds()
	}
	return 0
}

// expired reports whether an item that is not in flight is past its time. A QoS 2 exchange that has
// begun is finished regardless.
func (e *Engine) expired(it *item) bool {
	return message.Expired(e.expiresMs(it), e.nowMs) && (it.qos < 2 || it.packetID == 0 || it.attempts == 0)
}

// expire applies expiration_policy to an item that has been taken from its place.
func (e *Engine) expire(b *backlog, it item) {
	e.noteStep("expired", &it, nil, "")
	policy := it.settings().ExpirationPolicy
	if policy == "redirect" && !it.is(flagStrict|flagFromRetained) && !e.isDeadLetter(&it) {
		e.giveUp(b, it, deadletter.Expired, "")
		return
	}
	e.countExpired(it.notes.via)
	if policy != "discard" || it.notes.Letter != nil {
		e.noteDrop(&it, deadletter.Expired, "a message expired")
	}
	e.finish(b, &it)
}

// sweepBy sees to it that expired messages stop taking up room, even if nobody consumes. Searches
// are a second apart, and more as the engine holds more, which keeps their share of its time small.
func (e *Engine) sweepBy(b *backlog, dueMs int64) {
	dueMs = max(dueMs, e.nowMs+1000+e.usage.indexBytes/itemMemoryBytes/500)
	if b.sweep != nil && b.sweep.DueMs <= dueMs {
		return
	}
	e.timers.Stop(b.sweep)
	b.sweep = e.timers.At(dueMs, func() {
		b.sweep = nil
		nextMs := int64(math.MaxInt64)
		for _, it := range b.takeWaiting(func(it *item) bool {
			if expiresMs := e.expiresMs(it); expiresMs > e.nowMs {
				nextMs = min(nextMs, expiresMs)
			}
			return e.expired(it)
		}) {
			e.expire(b, it)
		}
		if nextMs < math.MaxInt64 {
			e.sweepBy(b, nextMs)
		}
		e.stir(b)
	})
}
