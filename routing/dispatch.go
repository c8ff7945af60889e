package routing

import (
	"math"

	"pontoon/configs"
	"pontoon/internal/door"
	"pontoon/internal/journal"
	"pontoon/internal/message"
	"pontoon/internal/selector"
)

// resume lets a consumer that is new, or was starved, take its turns.
func (e *Engine) resume(k *consumer) {
	if k.browses {
		e.browse(k)
		return
	}
	k.backlog.ready.add(k)
	e.dispatch(k.backlog)
}

// dispatch gives a backlog's consumers, in turn, all that they have room for.
func (e *Engine) dispatch(b *backlog) {
	if b.halts > 0 || b.suspended || b.paused&configs.Consumption != 0 || e.draining && b.durable() && b.peer == nil {
		return
	}
	for idle := 0; (b.order == nil || b.settleOrder()) && idle < b.ready.count && b.waiting.Len() > 0; {
		k := b.ready.turn
		b.ready.turn = k.next
		e.copiesMade++
		if e.offer(k) {
			idle = 0
		} else if k.starvedIn == nil {
			idle++
		}
	}
}

// offer sends a consumer its next item, and reports whether it had one and room for it.
func (e *Engine) offer(k *consumer) bool {
	b := k.backlog
	if b.Shared && b.sharing.shutsOut(k) {
		return false
	}
	next := e.nextFor(k)
	if next == nil {
		return false
	}
	level := k.levelOf(next)
	if w := k.windowFor(level); !w.hasRoom() || k.lacksPacketID(next, level) || k.holdsBack(next, level) {
		k.starve(w)
		return false
	}
	it, _ := b.take(next.place)
	if b.Shared && level == 2 && k.conn.session.durable() {
		e.lend(k, it)
	} else {
		e.send(k, it, level)
	}
	return true
}

// nextFor returns the first waiting item that a consumer wants, if that can be told at present.
func (e *Engine) nextFor(k *consumer) *item {
	b := k.backlog
	for {
		var next *item
		switch {
		case b.order != nil && !k.browses:
			next = e.nextInOrder(k)
		case k.cursor == nil:
			next = b.waiting.Seek(0)
		default:
			next = e.nextSelected(k, k.cursor)
		}
		if next == nil || !e.expired(next) {
			return next
		}
		it, _ := b.take(next.place)
		e.expire(b, it)
	}
}

// send starts a delivery. A durable one leaves only after its packet id and attempt are committed,
// so that a restart can repeat it exactly and mark it.
func (e *Engine) send(k *consumer, it item, level uint8) {
	b := k.backlog
	fresh := k.inSession() && level > 0 && it.packetID == 0
	if fresh {
		it.packetID = k.freePacketID()
	}
	if it.is(flagReleased) {
		// MQTT-4.3.3-6: after PUBREL, the PUBLISH is never sent again.
		k.launch(it, level).sent = true
		k.conn.reply(&door.Request{Op: door.OpReceived, Reply: true, PacketID: it.packetID}, outcomeDone)
		return
	}
	if it.attempts < math.MaxUint16 {
		it.attempts++
	}
	if b.journals(&it) && b.peer == nil {
		e.write().Progress(b.progress(&it))
		k.barrier = e.written()
	}
	f := k.launch(it, level)
	f.fresh = fresh
	e.emitFlight(f)
}

func (e *Engine) emitFlight(f *flight) {
	k, ids := f.consumer, f.notes.ids()
	if k.barrier = max(k.barrier, f.record.Barrier); k.member != nil {
		ids = k.member.notes.ids()
	} else if f.holdsBackDirect() {
		k.conn.floor = max(k.conn.floor, k.barrier)
	}
	e.emit(k.conn, &output{flight: f, Event: door.Event{
		Consumer:        k.id,
		QoS:             f.level,
		Retain:          f.is(flagRetain) && (k.member == nil || k.member.RetainAsPublished),
		Gap:             f.is(flagGap),
		PacketID:        f.packetID,
		Attempt:         f.attempts,
		SubscriptionIDs: ids,
	}}, k.barrier)
}

// lacksPacketID reports whether a delivery would need a packet id while all are taken, which only
// those of an earlier connection that wait to be sent again can bring about.
func (k *consumer) lacksPacketID(it *item, level uint8) bool {
	return level > 0 && it.packetID == 0 && k.inSession() && len(k.windows.byTag)+len(k.conn.session.resumable) >= k.conn.packetIDs().count()
}

func (k *consumer) freePacketID() door.PacketID {
	for b, ids := k.conn.session, k.conn.packetIDs(); ; {
		b.lastPacketID = ids.after(b.lastPacketID)
		if _, waits := b.resumable[b.lastPacketID]; !waits && k.windows.byTag[door.Tag(b.lastPacketID)] == nil {
			return b.lastPacketID
		}
	}
}

// handOver completes the event of a flight that the connection is taking, and reports whether it
// is still to be sent.
func (e *Engine) handOver(f *flight, event *door.Event) bool {
	k := f.consumer
	if k == nil || f.is(flagReleased) {
		return false
	} else if k.backlog.peer != nil {
		return e.handToPeer(f, event)
	}
	event.Message, f.loaded, f.sent = e.view(&f.item, f.message()), nil, true
	if !k.inSession() && f.tag != door.Tag(f.record.Serial) {
		event.Message = event.Message.Clone()
		event.Message.Properties.Alias = message.Serial(f.tag)
	}
	resent := f.level == 2 && f.attempts > 1 && !k.backlog.Shared
	expired := !resent && message.Expired(e.expiresMs(&f.item), e.nowMs)
	// A retained message that was only in the journal could not be tested when it was queued.
	unwanted := f.is(flagFromRetained) && f.notes.via.Selector != nil && !f.notes.via.Selector.Matches(&selector.Subject{Message: event.Message})
	forbidden := f.forbids(event.Message.Topic)
	gated := e.pauses.somewhere != 0 && !resent && e.meetsGate(f, event.Message.Topic)
	leaves := !expired && !unwanted && !forbidden && !gated
	if leaves && !k.browses {
		e.countDelivery(f)
	}
	if leaves && !k.isAuto(f.level) {
		return true
	}
	switch it := k.land(f); {
	case k.browses:
		e.records.Release(it.record)
	case expired:
		it.attempts, it.packetID = it.attempts-1, 0
		e.expire(k.backlog, it)
	case forbidden:
		e.withhold(k, it)
	case gated && !unwanted:
		e.gateFlight(k.backlog, it, event.Message.Topic)
	default:
		e.finish(k.backlog, &it)
	}
	e.refill(k.windowFor(f.level))
	return leaves
}

// pass sends a Direct delivery that need not wait for anything in the backlog.
func (e *Engine) pass(s *subscription, out *output, barrier journal.Position) {
	k := s.backlog.owner()
	out.consumer, out.Consumer, out.Attempt = k, k.id, 1
	weight := out.weightBytes()
	s.published++
	k.passing++
	k.passingBytes += weight
	k.conn.directBytes += weight
	e.usage.directBytes += weight
	e.emit(k.conn, out, barrier)
}

func (k *consumer) passed(weight int64) {
	k.passing--
	k.passingBytes -= weight
	k.conn.directBytes -= weight
	k.conn.engine.usage.directBytes -= weight
}
