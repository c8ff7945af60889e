package routing

import "pontoon/internal/entry"

// discardShare is the part of a full backlog that discard_old drops at once: one in twenty.
const discardShare = 20

// staying is what a subscription holds, less what is on its way out to a connection that is reading.
func (s *subscription) staying() load {
	held := s.held
	if k := s.backlog.owner(); k != nil && !s.backlog.Shared && !k.conn.isBehind() {
		held.add(-s.leaving.messages, -s.leaving.bytes)
	}
	return held
}

// holdsBack reports whether an item is better left waiting, where a newer one can displace it, than
// queued for a connection that is not reading. The flights that there are will wake the consumer.
func (k *consumer) holdsBack(it *item, level uint8) bool {
	return it.settings().discardsOld && k.isAuto(level) && k.windows.auto.flights > 0 && k.conn.isBehind()
}

// recall takes back what a subscription has queued for a connection that is not reading.
func (e *Engine) recall(s *subscription, k *consumer) {
	for f := k.newest; f != nil && !f.sent && f.notes.via == s && k.windows.auto.flights > 1 && k.isAuto(f.level); f = k.newest {
		it := k.land(f)
		it.attempts--
		e.putBack(k.backlog, it)
	}
}

// displace drops the oldest messages of a full subscription with discard_old.
func (e *Engine) displace(s *subscription) {
	b := s.backlog
	if s.spared > 0 {
		s.spared--
		return
	}
	if k := b.owner(); k != nil && !b.Shared && k.conn.isBehind() {
		e.recall(s, k)
	}
	var doomed []entry.Place
	var passed int64
	held := s.staying()
	wanted := max(held.messages/discardShare, held.messages+1-int64(s.settings.MaxMessages), 1)
	excessBytes := held.bytes - int64(s.settings.MaxBytes)
	var survivor entry.Place
	for it, where := range b.merged(0, nil) {
		switch enough := int64(len(doomed)) >= wanted && excessBytes < 0; {
		case where == isInFlight || it.packetID != 0 || it.notes.via != s || it.record.Retained || it.is(flagFromRetained):
			passed++
			continue
		case !enough:
			doomed, excessBytes = append(doomed, it.place), excessBytes-int64(it.record.Size)
			continue
		}
		survivor = it.place
		break
	}
	// What cannot be dropped would be searched again for every publish, so the next few skip that.
	s.spared = max(passed/discardShare/discardShare-int64(len(doomed)), 0)
	for _, place := range doomed {
		it, _ := e.takeIdle(b, place)
		e.countDiscarded(&it, "a newer message took its place (discard_old)")
		e.finish(b, &it)
	}
	if len(doomed) == 0 {
		return
	}
	if next := b.waiting.Get(uint64(survivor)); next != nil {
		next.flags |= flagGap
		e.state(b, next)
	} else {
		s.gap = gapBeforeAny
	}
	if event := e.logs.misses.Warn(); event.Enabled() {
		e.note(s.describe(event).Int("messages", len(doomed)).Uint64("total", s.discarded), "a full subscription discarded its oldest messages")
	}
}
