package routing

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"pontoon/configs"
	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/policy"
	"pontoon/internal/sorted"
	"pontoon/internal/topic"
	"pontoon/routing/internal/timers"
)

// backlog holds messages until its consumers have settled them. An MQTT session and a STOMP
// subscription have one consumer at most; a queue and a shared group have any number. Each item is
// in exactly one place: waiting, aside, or in flight with a consumer.
type backlog struct {
	entry.Backlog // its ID is zero unless it is durable

	subscriptions map[string]*subscription // none if it is shared
	// former has the filters that a session has given up, for as long as it holds what they brought.
	former    map[string]*subscription
	lastSlot  entry.Slot
	sharing   *sharing      // nil unless it is shared
	link      *linking      // nil unless it is a link's
	peer      *peer         // nil unless it is the outbox for another member
	visits    *entry.Visits // nil unless it is a session with parts on several members
	consumers []*consumer
	ready     ring

	waiting        sorted.List[item]
	aside          sorted.List[*asideItem]
	lastPlace      entry.Place
	order          *order         // nil while all goes by arrival
	work           *work          // nil unless it has the parts of a unit of work
	paused         configs.Pauses // of a queue
	closedAtChange uint64         // of pauses, when it ceased to take messages
	isGated        bool           // it is in pauses.gated

	// messages and bytes sum up what its subscriptions hold.
	messages, bytes int64
	fromRetained    int64
	transients      int64
	// directBytes is the part of bytes that only waits for its turn on the connection.
	directBytes int64
	// ahead counts the waiting items that a Direct delivery must not overtake.
	ahead int
	// halts counts the items aside that nothing may overtake.
	halts int
	// blocked are the connections whose publishes wait for room here, longest first.
	blocked []*connection

	inbound      map[door.PacketID]struct{}    // a session's accepted QoS 2 publishes
	resumable    map[door.PacketID]entry.Place // the waiting items that have a packet id
	lastPacketID door.PacketID

	// rights are those of its client, by which its subscriptions are judged.
	rights      *policy.Rights
	rightsBytes int64
	browses     bool // it is a browser's
	// suspended says that its one subscription is revoked, so what it holds waits.
	suspended bool

	stirred bool // it is in Engine.stirred
	dropped bool

	end   *timers.Timer // of a session that is away, or a queue that is idle
	sweep *timers.Timer

	station *station // of a queue, group or link, once it has been needed

	// routeStamp and routeIndex let a route under construction find its target for this backlog.
	routeStamp uint64
	routeIndex int
}

func (b *backlog) durable() bool { return b.ID != 0 }

func (b *backlog) isQueue() bool { return b.Shared && topic.IsQueue(b.Name.Filter) }

func (b *backlog) isGroup() bool { return b.Shared && !topic.IsQueue(b.Name.Filter) }

func (b *backlog) journals(it *item) bool { return b.durable() && !it.is(flagTransient) }

// owner returns the consumer of a backlog that is not shared, or nil while it is away.
func (b *backlog) owner() *consumer {
	if len(b.consumers) == 0 {
		return nil
	}
	return b.consumers[0]
}

// String names the backlog in logs and refusals.
func (b *backlog) String() string {
	switch {
	case b.peer != nil:
		return fmt.Sprintf("outbox for member %d", b.peer.member)
	case b.work != nil:
		return fmt.Sprintf("unit of work %.200q for %.200q", b.Name.Name, b.Name.Filter)
	case b.link != nil:
		return fmt.Sprintf("outbox of the link %.200q", b.link.name)
	case b.Session:
		return fmt.Sprintf("MQTT session %.200q", b.Name.ClientID)
	case b.isQueue():
		return fmt.Sprintf("queue %.200q", strings.TrimPrefix(b.Name.Filter, topic.QueuePrefix))
	case b.Shared:
		return fmt.Sprintf("shared group %.200q", b.Name.Filter)
	case b.durable() && b.Name.ClientID != "":
		return fmt.Sprintf("durable subscription %.200q of client %.200q", b.Name.Name, b.Name.ClientID)
	case b.durable():
		return fmt.Sprintf("durable subscription %.200q", b.Name.Name)
	case b.Name.ClientID != "":
		return fmt.Sprintf("subscription of client %.200q to %.200q", b.Name.ClientID, b.Name.Filter)
	default:
		return fmt.Sprintf("subscription to %.200q", b.Name.Filter)
	}
}

// whereabouts says which of its three places an item is in.
type whereabouts string

const (
	isWaiting  whereabouts = "waiting"
	isDelayed  whereabouts = "delayed"
	isInFlight whereabouts = "in_flight"
)

// itemsAfter yields all items after a place, in order. No item may move meanwhile.
func (b *backlog) itemsAfter(after entry.Place) iter.Seq2[*item, whereabouts] {
	var flights []*item
	for _, k := range b.consumers {
		for f := k.oldest; f != nil && !k.browses; f = f.newer {
			if f.place > after {
				flights = append(flights, &f.item)
			}
		}
	}
	slices.SortFunc(flights, func(a, b *item) int { return cmp.Compare(a.place, b.place) })
	return b.merged(after, flights)
}

// merged yields the items after a place that are waiting or aside, and some sorted flights, in order.
func (b *backlog) merged(after entry.Place, flights []*item) iter.Seq2[*item, whereabouts] {
	return func(yield func(*item, whereabouts) bool) {
		aside := b.aside.Seek(uint64(after) + 1)
		// upTo yields those that are not waiting, and come before a place.
		upTo := func(place entry.Place) (more bool) {
			for more = true; more; {
				switch hasFlight := len(flights) > 0 && flights[0].place < place; {
				case aside != nil && (*aside).place < place && (!hasFlight || (*aside).place < flights[0].place):
					a := *aside
					more, aside = yield(&a.item, a.whereabouts()), b.aside.Seek(a.Key()+1)
				case hasFlight:
					more, flights = yield(flights[0], isInFlight), flights[1:]
				default:
					return true
				}
			}
			return false
		}
		for it := range b.waiting.From(uint64(after) + 1) {
			if !upTo(it.place) || !yield(it, isWaiting) {
				return
			}
		}
		upTo(math.MaxUint64)
	}
}

// adopt makes a new item the backlog's last. The caller sends it, or has it wait.
func (e *Engine) adopt(b *backlog, it *item) {
	b.lastPlace++
	it.place = b.lastPlace
	e.state(b, it)
	e.hold(b, it)
}

// enqueue adds a new item at the back.
func (e *Engine) enqueue(b *backlog, it item) {
	e.adopt(b, &it)
	it.notes.via.published++
	e.arrive(b, it)
}

func (e *Engine) hold(b *backlog, it *item) {
	e.records.Hold(it.record)
	e.count(b, it, +1)
}

// arrive finds the first place of an item that is new, restored or given back.
func (e *Engine) arrive(b *backlog, it item) {
	switch {
	case it.notes.GivenUp != "":
		e.forwardSoon(b, it, "")
	case b == e.deadLetters.queue && it.notes.Letter != nil && len(e.deadLetters.rules) > 0:
		e.handleSoon(it)
	default:
		e.putBack(b, it)
	}
}

// putBack has an item wait in its place, once its time has come.
func (e *Engine) putBack(b *backlog, it item) {
	switch {
	case b.dropped:
		e.dropWith(b, &it)
		return
	case it.notes.NotBeforeMs > e.nowMs && !e.expired(&it):
		e.delay(b, it, it.notes.NotBeforeMs)
		return
	case b.paused&configs.Insertion != 0 && e.isStopped(&it, b.Name.Filter, configs.Insertion) && !e.expired(&it):
		e.gate(b, it, b.Name.Filter)
		return
	case it.holdsBackDirect():
		b.ahead++
	}
	if it.packetID != 0 {
		if b.resumable == nil {
			b.resumable = map[door.PacketID]entry.Place{}
		}
		b.resumable[it.packetID] = it.place
	}
	if expiresMs := e.expiresMs(&it); expiresMs != 0 {
		e.sweepBy(b, expiresMs)
	}
	if b.order != nil || it.needsOrder() {
		e.ordered(b)
		b.waiting.Insert(it)
		e.enterOrder(b, &it)
	} else if b.waiting.Insert(it); b.Shared {
		b.sharing.reconsider(turn{place: it.place})
	}
}

func (b *backlog) stopWaiting(it *item) {
	if b.order != nil {
		b.leaveOrder(it)
	}
	if it.holdsBackDirect() {
		b.ahead--
	}
	if it.packetID != 0 {
		delete(b.resumable, it.packetID)
	}
}

// take removes a waiting item. The caller sends it, finishes it or puts it somewhere.
func (b *backlog) take(place entry.Place) (item, bool) {
	it, found := b.waiting.Remove(uint64(place))
	if found {
		b.stopWaiting(&it)
	}
	return it, found
}

// idle returns the item at a place if no consumer has it.
func (b *backlog) idle(place entry.Place) *item {
	if a := b.aside.Get(uint64(place)); a != nil && !(*a).reserved {
		return &(*a).item
	}
	return b.waiting.Get(uint64(place))
}

// takeIdle is take for any item that no consumer has: one that is waiting or delayed.
func (e *Engine) takeIdle(b *backlog, place entry.Place) (item, bool) {
	if a := b.aside.Get(uint64(place)); a != nil && !(*a).reserved {
		return e.takeAside(b, *a)
	}
	return b.take(place)
}

// finish ends the stay of an item that has been taken from its place.
func (e *Engine) finish(b *backlog, it *item) {
	if b.journals(it) {
		e.write().Settle(entry.Settle{Backlog: b.ID, Place: it.place})
	}
	e.letGo(b, it)
}

// dropWith discards an item whose backlog has ended. The backlog's own entry covers it in the journal.
func (e *Engine) dropWith(b *backlog, it *item) {
	e.countDiscarded(it, subscriptionEnded)
	e.letGo(b, it)
}

func (e *Engine) letGo(b *backlog, it *item) {
	e.count(b, it, -1)
	e.records.Release(it.record)
}

// takeWaiting removes the waiting items that are wanted, and returns them.
func (b *backlog) takeWaiting(wanted func(*item) bool) (taken []item) {
	b.waiting.DeleteFunc(func(it *item) bool {
		if !wanted(it) {
			return false
		}
		b.stopWaiting(it)
		taken = append(taken, *it)
		return true
	})
	return taken
}

// finishWaiting ends the waiting items that are done.
func (e *Engine) finishWaiting(b *backlog, done func(*item) bool) {
	for _, it := range b.takeWaiting(done) {
		e.finish(b, &it)
	}
}
