package routing

import (
	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/qos"
)

// Estimates of what things cost.
const (
	entryBytes              = 32 // in a checkpoint, without names
	itemMemoryBytes         = 96
	subscriptionMemoryBytes = 512
	backlogMemoryBytes      = 512
	retainedMemoryBytes     = 192
)

// stalledAfterMs is how long a connection may leave its outbox alone before it counts as behind.
// Until then a burst of Direct messages is only on its way, and fills no subscription.
const stalledAfterMs = 100

var (
	errStoreFull  = door.Refuse(door.Full, "the store is full (store.max_size)")
	errMemoryFull = door.Refuse(door.Full, "the gateway's memory is full (limits.max_memory)")
	errReaderSlow = door.Refuse(door.Full, "its connection is not reading (max_direct_bytes)")
)

func errNeedsStore(what string) error {
	return door.Refuse(door.NeedsStore, "%s needs the store, and this gateway has store.enabled: false", what)
}

// usage is what the engine holds, beyond the records that e.records accounts for.
type usage struct {
	indexBytes  int64 // memory of backlogs and all that they list, retained topics and wills
	directBytes int64 // of Direct deliveries in outboxes
	stateBytes  int64 // about the size of a checkpoint
	// heldBytes is the size of the messages in all backlogs, and holders counts the backlogs
	// that have any.
	heldBytes, holders int64

	refused, givenUp uint64
}

// countState accounts for something of a backlog, with the size of its entry in a checkpoint.
func (e *Engine) countState(b *backlog, memoryBytes, entryBytes int64) {
	e.usage.indexBytes += memoryBytes
	if b.durable() {
		e.usage.stateBytes += entryBytes
	}
}

func (e *Engine) countBacklog(b *backlog, sign int64) {
	names := int64(len(b.Name.ClientID) + len(b.Name.User) + len(b.Name.Name) + len(b.Name.Filter))
	e.countState(b, sign*(backlogMemoryBytes+names), sign*(entryBytes+names))
}

func (e *Engine) countInbound(b *backlog, ids int) {
	e.countState(b, int64(ids)*entryBytes, int64(ids)*entryBytes/2)
}

// count adds an item to the accounts, or with sign -1 removes it.
func (e *Engine) count(b *backlog, it *item, sign int64) {
	e.usage.indexBytes += sign * itemMemoryBytes
	if b.journals(it) {
		e.usage.stateBytes += sign * entryBytes
		if it.subscriptionIDs != nil {
			e.usage.stateBytes += sign * 4 * int64(len(*it.subscriptionIDs))
		}
	}
	if it.is(flagFromRetained) {
		b.fromRetained += sign
		return
	}
	size := sign * int64(it.record.Size)
	if b.messages == 0 || b.messages+sign == 0 {
		e.usage.holders += sign
	}
	b.messages += sign
	b.bytes += size
	e.usage.heldBytes += size
	if it.is(flagTransient) {
		b.directBytes += size
	}
}

// lacksRoom returns why a subscription cannot take a copy, or nil if it can.
func (e *Engine) lacksRoom(s *subscription, fate qos.Fate, m *message.Message) error {
	b := s.backlog
	messages, bytes := b.messages, b.bytes
	if fate == qos.Pass {
		k := b.consumer
		if k.conn.directBytes+b.directBytes >= k.conn.maxDirectBytes {
			return errReaderSlow
		}
		messages, bytes = 0, 0
		if b.ahead > 0 || k.conn.awake && e.nowMs-k.conn.takenAtMs > stalledAfterMs {
			messages, bytes = b.messages+k.passing, b.bytes+k.passingBytes
		}
	}
	switch {
	case messages >= int64(s.attributes.MaxMessages):
		return door.Refuse(door.Full, "the %v is full, with %d messages (max_messages)", b, messages)
	case bytes >= int64(s.attributes.MaxBytes):
		return door.Refuse(door.Full, "the %v is full, with %d bytes (max_bytes)", b, bytes)
	case fate == qos.Keep && b.durable() && !e.storeHasRoom(m):
		return errStoreFull
	case bytes > 0 && e.memoryIsFull() && bytes*e.usage.holders >= e.usage.heldBytes:
		return door.Refuse(door.Full, "%v, and the %v is among the largest", errMemoryFull, b)
	}
	return nil
}

// lacksRoomForWill is lacksRoom for a will, which has no sender to refuse. It passes every limit but
// a last one, which keeps clients that reconnect for ever from filling the machine.
func (e *Engine) lacksRoomForWill(stored bool) error {
	switch {
	case stored && e.storeBytes() > e.stateLimitBytes():
		return errStoreFull
	case e.memoryBytes() > e.options.MaxMemoryBytes/4*5:
		return errMemoryFull
	}
	return nil
}

func (e *Engine) memoryBytes() int64 {
	return e.usage.indexBytes + e.usage.directBytes + e.records.VolatileBytes + e.commits.uncommittedBytes()
}

func (e *Engine) memoryIsFull() bool { return e.memoryBytes() >= e.options.MaxMemoryBytes }

func (e *Engine) storeBytes() int64 { return int64(e.written() - e.compaction.start) }

// publishLimitBytes keeps a quarter of the store for acknowledgements, reconnects and compaction.
func (e *Engine) publishLimitBytes() int64 { return e.options.MaxStoreBytes / 4 * 3 }

// stateLimitBytes gives new sessions and subscriptions half of that headroom.
func (e *Engine) stateLimitBytes() int64 { return e.options.MaxStoreBytes / 8 * 7 }

// storeHasRoom tells compaction of a message that finds none.
func (e *Engine) storeHasRoom(m *message.Message) bool {
	size := int64(m.Size())
	if e.storeBytes()+size > e.publishLimitBytes() {
		e.refusedBytes = size
		return false
	}
	return true
}

// admitState reports why there is no room for a new session or subscription.
func (e *Engine) admitState(stored bool) error {
	if stored && e.storeBytes() > e.stateLimitBytes() {
		return errStoreFull
	}
	if e.memoryIsFull() {
		return errMemoryFull
	}
	return nil
}

// watchLevel names a subscription in the log as it passes 80% of a limit, since it will soon
// block its topics. It does so again only after the backlog has been under half.
func (e *Engine) watchLevel(s *subscription) {
	b := s.backlog
	level := max(float64(b.messages)/float64(s.attributes.MaxMessages), float64(b.bytes)/float64(s.attributes.MaxBytes))
	if level < 0.5 {
		b.warned = false
	} else if level >= 0.8 && !b.warned {
		b.warned = true
		e.note(e.sampled.Warn().Stringer("subscription", b).Str("filter", s.Filter).
			Int64("messages", b.messages).Int64("bytes", b.bytes),
			"a subscription is 80% full; when it is full, publishes to its topics are refused")
	}
}

func (e *Engine) noteRefusal(c *connection, request, name string, refusal error) {
	e.usage.refused++
	if event := e.sampled.Warn(); event.Enabled() {
		e.note(event.Str("request", request).Str("client_id", c.clientID).Str("topic", name).
			Str("reason", refusal.Error()).Uint64("total", e.usage.refused), "refused a request")
	}
}
