package routing

import (
	"math"
	"time"

	"pontoon/configs"
	"pontoon/deadletter"
)

// maxRedeliveryDelay is where the doubling of a redelivery's delay stops.
const maxRedeliveryDelay = time.Minute

// redeliver counts a failed delivery against an item that has been taken from its consumer, and
// has it delivered again unless that was its last.
func (e *Engine) redeliver(b *backlog, it item, delayed bool) {
	if it.hasNoTriesLeft() {
		e.giveUp(b, it, deadletter.RedeliveryLimit, "")
	} else {
		e.keep(b, it, delayed)
	}
}

func (it *item) hasNoTriesLeft() bool {
	limit := it.settings().RedeliveryLimit
	return limit != configs.Unlimited && int(it.notes.Failures) >= limit && !it.is(flagStrict)
}

// keep leaves an item whose delivery has failed in its backlog. A delay doubles with each failure.
func (e *Engine) keep(b *backlog, it item, delayed bool) {
	e.amend(b, &it, func(n *notes) {
		wait := n.via.settings.RedeliveryDelay
		for failure := uint32(0); failure < n.Failures && wait > 0 && wait < maxRedeliveryDelay; failure++ {
			wait = min(2*wait, maxRedeliveryDelay)
		}
		if n.Failures = min(n.Failures+1, math.MaxInt32); delayed {
			n.NotBeforeMs = e.nowMs + wait.Milliseconds()
		}
	})
	e.putBack(b, it)
	e.stir(b)
}

// blameOldest counts a lost STOMP connection against the oldest message that it had not
// acknowledged for good. That one may have brought the client down; the rest only waited behind it.
func (e *Engine) blameOldest(c *connection) {
	var oldest *flight
	for _, k := range c.consumers {
		if f := k.oldest; f != nil && f.sent && !k.isAuto(f.level) && (oldest == nil || f.number < oldest.number) {
			oldest = f
		}
	}
	if ack := c.oldestHeldAck(); ack != nil && (oldest == nil || ack.number < oldest.number) {
		it, _ := e.takeAside(ack.backlog, ack.asideItem)
		e.redeliver(ack.backlog, it, false)
	} else if oldest != nil {
		k := oldest.consumer
		e.redeliver(k.backlog, k.land(oldest), false)
	}
}
