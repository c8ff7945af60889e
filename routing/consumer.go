package routing

import (
	"slices"

	"pontoon/internal/door"
	"pontoon/internal/journal"
	"pontoon/internal/message"
)

// consumer is a connection's hold on a backlog.
type consumer struct {
	id      door.ConsumerID
	conn    *connection
	backlog *backlog
	// member is the subscription by which it belongs to a shared backlog, and nil on any other.
	member *subscription

	ack     door.AckMode
	windows *windows
	// Unless it browses or has left, it is either in its backlog's ring or starved.
	next, previous *consumer
	starvedIn      *window

	oldest, newest *flight
	flights        int
	// barrier is that of its last flight, which the next must not overtake.
	barrier journal.Position

	// passing and passingBytes count its deliveries in the outbox that passed the backlog by.
	passing, passingBytes int64

	cursor *cursor // nil unless it browses or has a sieve
	// own has the items that units keep for it, and ownCursor is cursor for those.
	own       *ranking
	ownCursor *cursor
	browses   bool
	halted    bool // it browses, and has found itself barred
	exclusive bool
	// left says that it gets nothing more, and stays only for the answers to its flights.
	left bool
}

// flight is an item that is with a consumer: on its way out, or awaiting an acknowledgement.
type flight struct {
	item
	consumer     *consumer // nil once it has landed
	older, newer *flight
	loaded       *message.Message // read back from the journal, until it is taken
	tag          door.Tag
	number       uint64 // orders the flights of a connection
	bytes        uint32 // that it takes of its window
	level        uint8  // the QoS of this delivery
	fresh        bool   // its packet id is new, so the client cannot know of it before it is sent
	sent         bool   // the connection has taken it
	staged       bool   // a transaction holds a NACK for it
}

func (f *flight) out() bool { return f.consumer != nil }

func (f *flight) message() *message.Message {
	if f.loaded != nil {
		return f.loaded
	}
	return f.record.Message
}

func (k *consumer) inSession() bool { return k.conn.session != nil }

// levelOf returns the QoS at which the consumer gets an item.
func (k *consumer) levelOf(it *item) uint8 {
	switch {
	case k.member == nil:
		return it.qos
	case it.is(flagTransient):
		return 0
	case k.conn.link != nil: // it promotes
		return k.member.QoS
	case k.inSession():
		return min(it.qos, k.member.QoS)
	default:
		return k.member.QoS
	}
}

func (k *consumer) isAuto(level uint8) bool { return k.ack == door.AckAuto || level == 0 || k.browses }

func (k *consumer) windowFor(level uint8) *window {
	if k.isAuto(level) {
		return &k.windows.auto
	}
	return &k.windows.acked
}

// tagFor names a delivery. A queue can hold one message twice, as the dead letters of two
// subscriptions are, and then the second in flight gets an alias.
func (k *consumer) tagFor(it *item) door.Tag {
	if k.inSession() {
		return door.Tag(it.packetID)
	} else if k.backlog.peer != nil {
		return door.Tag(it.place)
	} else if tag := door.Tag(it.record.Serial); k.windows.byTag[tag] == nil {
		return tag
	}
	return door.Tag(k.conn.engine.newID().Serial)
}

func (k *consumer) launch(it item, level uint8) *flight {
	k.conn.lastFlight++
	f := &flight{item: it, consumer: k, older: k.newest, tag: k.tagFor(&it), number: k.conn.lastFlight, bytes: it.record.Size, level: level}
	if k.newest == nil {
		k.oldest = f
	} else {
		k.newest.newer = f
	}
	k.newest = f
	k.countFlight(f, +1)
	if !k.isAuto(level) {
		if k.windows.byTag == nil {
			k.windows.byTag = map[door.Tag]*flight{}
		}
		k.windows.byTag[f.tag] = f
		if k.conn.revoked != nil {
			delete(k.conn.revoked, f.tag)
		}
	}
	return f
}

// land takes a flight from its consumer, and returns its item for the caller to finish or put back.
func (k *consumer) land(f *flight) item {
	if f.older == nil {
		k.oldest = f.newer
	} else {
		f.older.newer = f.newer
	}
	if f.newer == nil {
		k.newest = f.older
	} else {
		f.newer.older = f.older
	}
	f.consumer, f.older, f.newer = nil, nil, nil
	k.countFlight(f, -1)
	if !k.isAuto(f.level) {
		delete(k.windows.byTag, f.tag)
	}
	if k.left && k.flights == 0 {
		k.forget()
	}
	it := f.item
	if k.backlog.Shared {
		it.packetID = 0 // it was the session's, and the item may go to anyone next
	}
	return it
}

func (k *consumer) countFlight(f *flight, sign int) {
	w := k.windowFor(f.level)
	w.flights += sign
	w.bytes += int64(sign) * int64(f.bytes)
	k.conn.engine.usage.indexBytes += int64(sign) * flightMemoryBytes
	if k.flights += sign; !k.browses {
		if f.notes.via.inFlight += int64(sign); f.isInUnit() {
			k.conn.engine.countOut(k.backlog, &f.item, k, sign)
		}
	}
	if w == &k.windows.auto && !k.browses && !f.is(flagFromRetained) {
		f.notes.via.leaving.add(int64(sign), int64(sign)*int64(f.bytes))
	}
}

// attach puts a consumer on its backlog. It gets nothing before it is resumed.
func (k *consumer) attach() {
	b, c := k.backlog, k.conn
	b.consumers = append(b.consumers, k)
	if b != c.session {
		if c.consumers == nil {
			c.consumers = map[door.ConsumerID]*consumer{}
		}
		c.consumers[k.id] = k
	}
	if b.Shared {
		b.sharing.add(k)
	}
}

// leave stops all further deliveries to a consumer, which is forgotten with its last flight.
func (e *Engine) leave(k *consumer) {
	if k.left {
		return
	}
	k.left = true
	k.rest()
	if b := k.backlog; b.Shared {
		b.sharing.remove(k)
		e.stir(b)
	}
	if k.flights == 0 {
		k.forget()
	}
}

func (k *consumer) forget() {
	k.backlog.consumers = slices.DeleteFunc(k.backlog.consumers, func(other *consumer) bool { return other == k })
	delete(k.conn.consumers, k.id)
}

// detach takes a consumer off its backlog. What it had not settled will come first, in order.
func (e *Engine) detach(k *consumer) {
	b := k.backlog
	e.leave(k)
	for k.oldest != nil {
		f := k.oldest
		it := k.land(f)
		if f.sent && (b.Shared || b.durable()) {
			k.conn.revoke(f.tag)
		}
		switch {
		case k.browses:
			e.records.Release(it.record)
		case !f.sent && f.fresh && it.lender() != nil:
			it.attempts, it.packetID = it.attempts-1, 0
			e.giveBack(b, it)
		case !f.sent && !it.is(flagReleased):
			it.attempts--
			e.putBack(b, it)
		case b.Shared && f.level == 2:
			e.breakOff(b, it)
		default:
			e.putBack(b, it)
		}
	}
	if b.Shared {
		e.stir(b)
	}
	if len(b.consumers) == 0 && b.transients > 0 {
		e.discardIdle(b, "it is Direct, and its consumer has left", func(it *item) bool { return it.is(flagTransient) })
	}
}
