package routing

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/routing/internal/deque"
	"pontoon/routing/internal/entry"
	"pontoon/routing/internal/records"
	"pontoon/routing/internal/timers"
)

// backlog holds the messages of an MQTT session or of a STOMP subscription until its consumer has
// settled them. Each item is in exactly one place: waiting, delayed, or with the consumer.
type backlog struct {
	entry.Backlog // its ID is zero unless it is durable

	subscriptions map[string]*subscription
	consumer      *consumer

	waiting   deque.Deque[item] // by place
	delayed   map[entry.Place]*delayedItem
	due       []item // whose delay is over; they go back together within the same tick
	lastPlace entry.Place

	// messages and bytes are what limits count: all items but those from retained topics.
	messages, bytes int64
	fromRetained    int64
	// directBytes is the part of bytes that only waits for its turn on the connection.
	directBytes int64
	// ahead counts the waiting items that a Direct delivery must not overtake.
	ahead int
	// warned says that the log has named the backlog as nearly full.
	warned bool
	// missed counts the messages that it did not get for lack of room.
	missed uint64

	inbound      map[door.PacketID]struct{}    // a session's accepted QoS 2 publishes
	resumable    map[door.PacketID]entry.Place // the waiting items that have a packet id
	lastPacketID door.PacketID

	sessionEnd *timers.Timer
	sweep      *timers.Timer

	// routeStamp and routeIndex let a route under construction find its target for this backlog.
	routeStamp uint64
	routeIndex int
}

// item is one message's stay in one backlog.
type item struct {
	record          *records.Record
	subscriptionIDs *[]uint32
	place           entry.Place
	packetID        door.PacketID
	attempts        uint16
	qos             uint8
	flags           itemFlags
}

type itemFlags uint8

const (
	flagRetain       itemFlags = 1 << iota // delivered with RETAIN
	flagFromRetained                       // given to a new subscription, outside its limits
	flagReleased                           // PUBREC has arrived
	flagGap                                // follows messages that the subscription missed
	flagTransient                          // Direct: never stored, and gone with the connection
)

func (it *item) is(flag itemFlags) bool { return it.flags&flag != 0 }

func flagIf(set bool, flag itemFlags) itemFlags {
	if set {
		return flag
	}
	return 0
}

// holdsBackDirect reports whether a newer Direct message must queue behind this item: one of its
// own level must, and so must a live value that follows a retained one.
func (it *item) holdsBackDirect() bool { return it.qos == 0 || it.is(flagFromRetained) }

// expired reports whether the item may no longer be delivered. A QoS 2 exchange that has begun is
// finished regardless.
func (it *item) expired(nowMs int64) bool {
	return message.Expired(it.record.ExpiresMs, nowMs) && (it.qos < 2 || it.attempts == 0)
}

func byPlace(a, b item) int { return cmp.Compare(a.place, b.place) }

func (b *backlog) durable() bool { return b.ID != 0 }

func (b *backlog) journals(it *item) bool { return b.durable() && !it.is(flagTransient) }

// String names the backlog in logs and refusals.
func (b *backlog) String() string {
	switch {
	case b.Session:
		return fmt.Sprintf("MQTT session %q", b.Name.ClientID)
	case b.durable() && b.Name.ClientID != "":
		return fmt.Sprintf("durable subscription %q of client %q", b.Name.Name, b.Name.ClientID)
	case b.durable():
		return fmt.Sprintf("durable subscription %q", b.Name.Name)
	default:
		return fmt.Sprintf("subscription to %q", b.Name.Filter)
	}
}

func (b *backlog) progress(it *item) entry.Progress {
	return entry.Progress{Backlog: b.ID, Place: it.place, PacketID: it.packetID, Attempts: it.attempts, Released: it.is(flagReleased)}
}

func (b *backlog) itemEntry(it *item) entry.Item {
	e := entry.Item{Progress: b.progress(it), Ref: it.record.Ref, QoS: it.qos, Retain: it.is(flagRetain), FromRetained: it.is(flagFromRetained)}
	if it.subscriptionIDs != nil {
		e.SubscriptionIDs = *it.subscriptionIDs
	}
	return e
}

// enqueue adds a new item at the back.
func (e *Engine) enqueue(b *backlog, it item) {
	b.lastPlace++
	it.place = b.lastPlace
	if b.journals(&it) {
		e.write().Item(b.itemEntry(&it))
	}
	e.admit(b, it)
}

// admit takes on an item that has its place, after all that the backlog has.
func (e *Engine) admit(b *backlog, it item) {
	e.records.Hold(it.record)
	e.count(b, &it, +1)
	e.startWaiting(b, &it)
	b.waiting.Push(it)
}

// putBack returns items to their places among the waiting ones.
func (e *Engine) putBack(b *backlog, items []item) {
	slices.SortFunc(items, byPlace)
	for i := range items {
		e.startWaiting(b, &items[i])
	}
	b.waiting.Merge(items, func(a, b *item) bool { return a.place < b.place })
}

func (e *Engine) startWaiting(b *backlog, it *item) {
	if it.holdsBackDirect() {
		b.ahead++
	}
	if it.packetID != 0 {
		if b.resumable == nil {
			b.resumable = map[door.PacketID]entry.Place{}
		}
		b.resumable[it.packetID] = it.place
	}
	if it.record.ExpiresMs != 0 {
		e.sweepBy(b, it.record.ExpiresMs)
	}
}

func (b *backlog) stopWaiting(it *item) {
	if it.holdsBackDirect() {
		b.ahead--
	}
	if it.packetID != 0 {
		delete(b.resumable, it.packetID)
	}
}

// next takes the first waiting item.
func (b *backlog) next() item {
	it := b.waiting.Pop()
	b.stopWaiting(&it)
	return it
}

// finish ends the stay of an item that is neither waiting nor with a consumer any more.
func (e *Engine) finish(b *backlog, it *item) {
	if b.journals(it) {
		e.write().Settle(entry.Settle{Backlog: b.ID, Place: it.place})
	}
	e.letGo(b, it)
}

func (e *Engine) letGo(b *backlog, it *item) {
	e.count(b, it, -1)
	e.records.Release(it.record)
}

// finishWaiting ends the waiting items that are done.
func (e *Engine) finishWaiting(b *backlog, done func(*item) bool) {
	b.waiting.DeleteFunc(func(it item) bool {
		if !done(&it) {
			return false
		}
		b.stopWaiting(&it)
		e.finish(b, &it)
		return true
	})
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
		e.finishWaiting(b, func(it *item) bool {
			if it.record.ExpiresMs > e.nowMs {
				nextMs = min(nextMs, it.record.ExpiresMs)
			}
			return it.expired(e.nowMs)
		})
		if nextMs < math.MaxInt64 {
			e.sweepBy(b, nextMs)
		}
	})
}

// makeDurable gives a new backlog its id. The caller writes its entry.
func (e *Engine) makeDurable(b *backlog) {
	e.counters.LastBacklog++
	b.ID = e.counters.LastBacklog
}

// register makes a backlog known by its names.
func (e *Engine) register(b *backlog) {
	if b.Session {
		e.sessions[b.Name.ClientID] = b
	} else if b.durable() {
		e.durables[b.Name] = b
	}
	if b.durable() {
		e.stored.Set(b.ID, b)
	}
	e.countBacklog(b, +1)
}

// drop deletes a backlog that has no consumer, with all that it holds.
func (e *Engine) drop(b *backlog) {
	for _, s := range b.subscriptions {
		e.removeSubscription(s)
	}
	for b.waiting.Len() > 0 {
		it := b.next()
		e.letGo(b, &it)
	}
	for _, d := range b.delayed {
		e.timers.Stop(d.timer)
		e.letGo(b, &d.item)
	}
	e.timers.Stop(b.sessionEnd)
	e.timers.Stop(b.sweep)
	e.countBacklog(b, -1)
	e.countInbound(b, -len(b.inbound))
	if b.Session {
		delete(e.sessions, b.Name.ClientID)
	} else if b.durable() {
		delete(e.durables, b.Name)
	}
	if b.durable() {
		e.stored.Delete(b.ID)
		e.write().Drop(entry.Drop{Backlog: b.ID})
		e.forgot()
	}
}
