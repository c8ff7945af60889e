package routing

import (
	"math"

	"pontoon/internal/door"
	"pontoon/internal/journal"
	"pontoon/internal/message"
)

// autoWindow bounds a consumer's deliveries that need no acknowledgement, and so paces them.
const autoWindow = 1024

// consumer is a connection's hold on a backlog.
type consumer struct {
	id      door.ConsumerID
	conn    *connection
	backlog *backlog

	ack         door.AckMode
	window      int
	windowBytes int64

	oldest, newest *flight
	byTag          map[door.Tag]*flight // the flights that await an acknowledgement
	unackedBytes   int64
	autoFlights    int
	// barrier is that of its last flight, which the next must not overtake.
	barrier journal.Position

	// passing and passingBytes count its deliveries in the outbox that passed the backlog by.
	passing, passingBytes int64
}

// flight is an item that is with a consumer: on its way out, or awaiting an acknowledgement.
type flight struct {
	item
	consumer     *consumer // nil once it has landed
	older, newer *flight
	sent         bool             // the connection has taken it
	loaded       *message.Message // read back from the journal, until it is taken
}

func (f *flight) out() bool { return f.consumer != nil }

func (f *flight) message() *message.Message {
	if f.loaded != nil {
		return f.loaded
	}
	return f.record.Message
}

func (k *consumer) isAuto(it *item) bool { return k.ack == door.AckAuto || it.qos == 0 }

func (k *consumer) tag(it *item) door.Tag {
	if k.backlog.Session {
		return door.Tag(it.packetID)
	}
	return door.Tag(it.record.Serial)
}

func (k *consumer) hasRoom(it *item) bool {
	if k.isAuto(it) {
		return k.autoFlights < autoWindow
	}
	return len(k.byTag) < k.window && (k.windowBytes == 0 || k.unackedBytes < k.windowBytes)
}

// dispatch gives a backlog's consumer all that it has room for, in order.
func (e *Engine) dispatch(b *backlog) {
	k := b.consumer
	if k == nil || e.draining && b.durable() {
		return
	}
	for b.waiting.Len() > 0 {
		if first := b.waiting.Front(); first.expired(e.nowMs) {
			it := b.next()
			e.finish(b, &it)
		} else if k.hasRoom(first) {
			e.send(k, b.next())
		} else {
			return
		}
	}
}

// send starts a delivery. A durable one leaves only after its packet id and attempt are committed,
// so that a restart can repeat it exactly and mark it.
func (e *Engine) send(k *consumer, it item) {
	b := k.backlog
	if b.Session && it.qos > 0 && it.packetID == 0 {
		it.packetID = k.freePacketID()
	}
	if it.is(flagReleased) {
		// MQTT-4.3.3-6: after PUBREL, the PUBLISH is never sent again.
		k.launch(it).sent = true
		k.conn.reply(&door.Request{Op: door.OpReceived, Reply: true, PacketID: it.packetID}, outcomeDone)
		return
	}
	if it.attempts < math.MaxUint16 {
		it.attempts++
	}
	k.barrier = max(k.barrier, it.record.Barrier)
	if b.journals(&it) {
		e.write().Progress(b.progress(&it))
		k.barrier = e.written()
	}
	if it.holdsBackDirect() {
		k.conn.floor = max(k.conn.floor, k.barrier)
	}
	e.emit(k.conn, &output{flight: k.launch(it), Event: door.Event{
		Consumer:        k.id,
		QoS:             it.qos,
		Retain:          it.is(flagRetain),
		Gap:             it.is(flagGap),
		PacketID:        it.packetID,
		Attempt:         it.attempts,
		SubscriptionIDs: it.subscriptionIDs,
	}}, k.barrier)
}

// freePacketID needs to avoid only the flights: items that have an id are sent before any other.
func (k *consumer) freePacketID() door.PacketID {
	b := k.backlog
	for {
		if b.lastPacketID++; b.lastPacketID != 0 && k.byTag[door.Tag(b.lastPacketID)] == nil {
			return b.lastPacketID
		}
	}
}

func (k *consumer) launch(it item) *flight {
	f := &flight{item: it, consumer: k, older: k.newest}
	if k.newest == nil {
		k.oldest = f
	} else {
		k.newest.newer = f
	}
	k.newest = f
	if k.isAuto(&it) {
		k.autoFlights++
		return f
	}
	if k.byTag == nil {
		k.byTag = map[door.Tag]*flight{}
	}
	k.byTag[k.tag(&it)] = f
	k.unackedBytes += int64(it.record.Size)
	return f
}

// land takes a flight from its consumer. The caller finishes its item or puts it back.
func (k *consumer) land(f *flight) {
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
	if k.isAuto(&f.item) {
		k.autoFlights--
		return
	}
	delete(k.byTag, k.tag(&f.item))
	k.unackedBytes -= int64(f.record.Size)
}

// handOver completes the event of a flight that the connection is taking, and reports whether it
// is still to be sent.
func (e *Engine) handOver(f *flight, event *door.Event) bool {
	k := f.consumer
	if k == nil || f.is(flagReleased) {
		return false
	}
	event.Message, f.loaded, f.sent = f.message(), nil, true
	unsent := f.item
	unsent.attempts--
	expired := unsent.expired(e.nowMs)
	if expired || k.isAuto(&f.item) {
		k.land(f)
		e.finish(k.backlog, &f.item)
		e.dispatch(k.backlog)
	}
	return !expired
}

// pass sends a Direct delivery that need not wait for anything in the backlog.
func (e *Engine) pass(k *consumer, out *output, barrier journal.Position) {
	out.consumer, out.Consumer, out.Attempt = k, k.id, 1
	weight := out.weightBytes()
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

// detach takes a consumer off its backlog. What it had not settled will come first, in order.
func (e *Engine) detach(k *consumer) {
	b := k.backlog
	var returned []item
	for k.oldest != nil {
		f := k.oldest
		k.land(f)
		if !f.sent && !f.is(flagReleased) {
			f.attempts--
		}
		returned = append(returned, f.item)
	}
	b.consumer = nil
	e.putBack(b, returned)
	if b.ahead > 0 {
		e.finishWaiting(b, func(it *item) bool { return it.is(flagTransient) })
	}
}
