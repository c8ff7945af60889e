package routing

import (
	"fmt"

	"pontoon/internal/door"
	"pontoon/qos"
)

// stalledAfterMs is how long a connection may leave its outbox alone before it counts as behind.
// Until then a burst of Direct messages is only on its way, and fills no subscription.
const stalledAfterMs = 100

var (
	errStoreFull  = door.Refuse(door.Full, "the store is full (store.max_size)")
	errMemoryFull = door.Refuse(door.Full, "the gateway's memory is full (limits.max_memory)")
)

func (c *connection) isBehind() bool { return c.awake && c.engine.nowMs-c.takenAtMs > stalledAfterMs }

func errNeedsStore(what string) error {
	return door.Refuse(door.NeedsStore, "%s needs the store, and this gateway has store.enabled: false", what)
}

// shortage is the limit that keeps a message from a subscription.
type shortage uint8

const (
	notShort shortage = iota
	shortOfMessages
	shortOfBytes
	shortOfReader
	shortOfMemory
	shortOfStore
	shortOfQuota
	shortOfPause
	shortOfMember
)

func (short shortage) refusal(s *subscription) *door.Refusal {
	b, which := s.backlog, ""
	if len(b.subscriptions) > 1 {
		which = fmt.Sprintf(" for %.200q", s.Filter)
	}
	switch short {
	case shortOfMessages:
		return door.Refuse(door.Full, "the %v is full%s (max_messages: %d)", b, which, s.settings.MaxMessages)
	case shortOfBytes:
		return door.Refuse(door.Full, "the %v is full%s (max_bytes: %d)", b, which, s.settings.MaxBytes)
	case shortOfReader:
		return door.Refuse(door.Full, "the %v is full, since its connection is not reading (max_direct_bytes)", b)
	case shortOfMemory:
		return door.Refuse(door.Full, "%v, and the %v is among the largest", errMemoryFull, b)
	case shortOfQuota:
		return door.Refuse(door.Full, "the quota for the %v%s is full (quota)", b, which)
	case shortOfMember:
		return door.Refuse(door.Full, "member %d of the cluster cannot be reached", b.peer.member)
	case shortOfPause:
		return errPaused(b.Name.Filter)
	default:
		return errStoreFull
	}
}

// yieldsToDiscard reports whether a subscription can make the room by dropping its own messages.
func (short shortage) yieldsToDiscard() bool { return short < shortOfStore }

// lacksRoom returns the limit, other than the store's, that keeps a subscription from taking a copy
// beside those that a draft has planned.
func (e *Engine) lacksRoom(d *draft, s *subscription, fate qos.Fate) shortage {
	b, held := s.backlog, s.held
	var coming load // beyond what the backlog holds
	if d.loads != nil {
		coming = d.loads[s]
	}
	if fate == qos.Pass && !b.Shared {
		switch k := b.owner(); {
		case k.conn.directBytes+b.directBytes+coming.bytes >= k.conn.maxDirectBytes:
			return shortOfReader
		case k.conn.isBehind() && !s.settings.discardsOld && e.usage.directBytes > e.lastLimitBytes():
			return shortOfMemory
		case s.settings.discardsOld: // its limit is for the newest messages, which can still be dropped
			held = s.staying()
		case b.ahead > 0 || k.conn.isBehind():
			coming.add(k.passing, k.passingBytes)
		case held.messages == 0:
			return notShort
		}
	}
	switch bytes := b.bytes + coming.bytes; {
	case held.messages+coming.messages >= int64(s.settings.MaxMessages):
		return shortOfMessages
	case held.bytes+coming.bytes >= int64(s.settings.MaxBytes):
		return shortOfBytes
	case bytes > 0 && e.memoryIsFull() && bytes*e.usage.holders >= e.usage.heldBytes:
		return shortOfMemory
	case e.records.VolatileBytes > e.lastLimitBytes() && !b.lasts():
		return shortOfMemory // or else each of many empty backlogs could take one large message
	}
	return notShort
}

// lastShortage is for what passes the other limits: a will, which has no sender to refuse. It keeps
// clients that return for ever from filling the machine.
func (e *Engine) lastShortage(stored bool) shortage {
	switch {
	case stored && e.storeBytes() > e.stateLimitBytes():
		return shortOfStore
	case e.memoryBytes() > e.lastLimitBytes():
		return shortOfMemory
	}
	return notShort
}

func (e *Engine) lacksLastRoom(stored bool) error {
	switch e.lastShortage(stored) {
	case notShort:
		return nil
	case shortOfStore:
		return errStoreFull
	default:
		return errMemoryFull
	}
}

func (e *Engine) lastLimitBytes() int64 { return e.options.MaxMemoryBytes / 4 * 5 }

// memoryIsFull lets uncommitted data use the quarter of max_memory that is for bytes in transit. It is
// gone with the next commit, and a burst of it would otherwise be refused by a gateway that has room.
func (e *Engine) memoryIsFull() bool {
	limit := e.options.MaxMemoryBytes
	return e.memoryBytes() >= limit+min(e.commits.uncommittedBytes(), limit/3)
}

// publishLimitBytes keeps a quarter of the store for acknowledgements, reconnects and compaction.
func (e *Engine) publishLimitBytes() int64 { return e.options.MaxStoreBytes / 4 * 3 }

// stateLimitBytes gives new sessions and subscriptions half of that headroom.
func (e *Engine) stateLimitBytes() int64 { return e.options.MaxStoreBytes / 8 * 7 }

// storeHasRoom tells compaction of messages that find none.
func (e *Engine) storeHasRoom(bytes int64) bool {
	if e.storeBytes()+bytes > e.publishLimitBytes() {
		e.refusedBytes = bytes
		return false
	}
	return true
}

// admitState reports why there is no room for a new session, subscription or queue.
func (e *Engine) admitState(stored bool) error {
	if stored && e.storeBytes() > e.stateLimitBytes() {
		return errStoreFull
	}
	if e.memoryIsFull() {
		return errMemoryFull
	}
	return nil
}
