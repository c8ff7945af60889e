package routing

import (
	"math"
	"slices"

	"pontoon/configs"
)

// isStopped reports whether the pauses of a topic or queue keep an item from consumers. Insertion stops
// only what became due meanwhile, by its delay or its transaction.
func (e *Engine) isStopped(it *item, name string, paused configs.Pauses) bool {
	n := it.notes
	return paused&configs.Consumption != 0 ||
		paused&configs.Insertion != 0 && n.NotBeforeMs != 0 && n.Failures == 0 && n.Letter == nil && n.NotBeforeMs >= e.insertionPausedAtMs(name)
}

// meetsGate reports whether a delivery of a topic or queue must wait. A backlog may hold messages of many
// topics, which only here are all at hand.
func (e *Engine) meetsGate(f *flight, name string) bool {
	if e.pauses.somewhere&^configs.Production == 0 || f.consumer.browses || f.notes.Loan != nil && (!f.fresh || f.lender() == nil) {
		return false
	}
	r, err := e.route(name)
	return err == nil && e.isStopped(&f.item, name, r.paused)
}

// gateFlight gates the item of a delivery that has met a gate.
func (e *Engine) gateFlight(b *backlog, it item, name string) {
	if it.attempts, it.packetID = it.attempts-1, 0; it.notes.Loan != nil {
		b, it = it.lender(), e.unlend(b, it)
	} else {
		e.state(b, &it)
	}
	e.gate(b, it, name)
}

// gate sets an item aside until a topic or queue is resumed, or the item expires.
func (e *Engine) gate(b *backlog, it item, name string) {
	if b.dropped {
		e.dropWith(b, &it)
		return
	}
	e.delay(b, it, math.MaxInt64).gate = name
	p := &e.pauses
	if b.isGated {
		return
	} else if len(p.gated) == cap(p.gated) { // subscriptions come and go while a pause lasts
		p.gated = slices.DeleteFunc(p.gated, func(other *backlog) bool { return other.dropped })
	}
	b.isGated, p.gated = true, append(p.gated, b)
}

// openGates lets all wait again that is no longer stopped.
func (e *Engine) openGates() {
	pausedAt, gated := map[string]configs.Pauses{}, e.pauses.gated
	e.pauses.gated = nil
	for _, b := range gated {
		remains := false
		freed := e.takeAllAside(b, func(a *asideItem) bool {
			paused, known := pausedAt[a.gate]
			if a.gate == "" {
				return false
			} else if !known {
				paused = e.pausedAt(a.gate, e.settingsFor(a.gate))
				pausedAt[a.gate] = paused
			}
			isStopped := e.isStopped(&a.item, a.gate, paused)
			remains = remains || isStopped
			return !isStopped
		})
		if b.isGated = remains; remains {
			e.pauses.gated = append(e.pauses.gated, b)
		}
		for _, it := range freed {
			e.putBack(b, it)
		}
		if len(freed) > 0 {
			e.recallUnsent(b)
		}
	}
}

// recallUnsent takes back what is on its way to a backlog's consumers, so that older items can go first.
func (e *Engine) recallUnsent(b *backlog) {
	consumers := slices.Clone(b.consumers)
	for _, k := range b.consumers {
		if k.member != nil && k.inSession() { // it has the loans
			consumers = append(consumers, k.conn.session.owner())
		}
	}
	for _, k := range consumers {
		for f := k.newest; f != nil && !f.sent && !k.browses; f = k.newest {
			it := k.land(f)
			if it.attempts--; f.fresh {
				it.packetID = 0
			}
			if f.fresh && it.lender() != nil {
				e.giveBack(k.backlog, it)
			} else {
				e.putBack(k.backlog, it)
			}
		}
	}
	for _, k := range consumers {
		e.refill(&k.windows.acked)
		e.refill(&k.windows.auto)
		e.stir(k.backlog)
	}
}
