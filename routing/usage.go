package routing

import "pontoon/internal/door"

// Estimates of what things cost.
const (
	entryBytes              = 32 // in a checkpoint, without names
	itemMemoryBytes         = 96
	flightMemoryBytes       = 256 // with its output and its tag
	messageMemoryBytes      = 192
	subscriptionMemoryBytes = 768
	selectorMemoryFactor    = 32 // for each byte of its text
	backlogMemoryBytes      = 512
	clientMemoryBytes       = 192
	retainedMemoryBytes     = 192
)

// usage is what the engine holds, beyond the records that e.records accounts for.
type usage struct {
	indexBytes   int64 // memory of backlogs and all that they list, retained topics, wills and dedup-ids
	directBytes  int64 // of Direct deliveries in outboxes
	replyBytes   int64 // of replies in outboxes
	pendingBytes int64 // of open transactions, and of publishes that wait for room
	stateBytes   int64 // about the size of a checkpoint
	othersBytes  int64 // of the other members in this process, as of the last tick
	// lateBytes is by how much sessions, subscriptions and wills have grown since memory became full.
	lateBytes int64
	// heldBytes is the size of the messages in all backlogs, and holders counts the backlogs
	// that have any.
	heldBytes, holders int64
	// items and itemBytes count those that are outside the limits too.
	items, itemBytes int64
	queues           int // that were created on first use

	refused, dropped uint64
}

func subscriptionBytes(s door.Subscription) int64 {
	return subscriptionMemoryBytes + 3*int64(len(s.Filter)) + selectorMemoryFactor*int64(len(s.Selector.String()))
}

// countState accounts for something of a backlog, with the size of its entry in a checkpoint.
func (e *Engine) countState(b *backlog, memoryBytes, entryBytes int64) {
	e.usage.indexBytes += memoryBytes
	if b.durable() {
		e.usage.stateBytes += entryBytes
	}
}

// countLate comes before a session, subscription or will is counted. What was restored is not late.
func (e *Engine) countLate(bytes int64) {
	if e.lastConnection > 0 && e.memoryIsFull() {
		e.usage.lateBytes = max(e.usage.lateBytes+bytes, 0)
	} else {
		e.usage.lateBytes = 0
	}
}

func (e *Engine) countBacklog(b *backlog, sign int64) {
	names := int64(len(b.Name.ClientID) + len(b.Name.User) + len(b.Name.Name) + len(b.Name.Filter))
	memory, stored := clientBytes(b.Client)
	memory, stored = memory+backlogMemoryBytes+names, stored+entryBytes+names
	e.countLate(sign * memory)
	e.countState(b, sign*memory, sign*stored)
}

func (e *Engine) countSubscription(s *subscription, sign int64) {
	if e.routes.invalidate(); e.cluster != nil {
		e.announce(s, int(sign))
	}
	e.countLate(sign * subscriptionBytes(s.Subscription))
	e.countState(s.backlog, sign*subscriptionBytes(s.Subscription), sign*int64(entryBytes+len(s.Filter)+len(s.Selector.String())))
}

func (e *Engine) countInbound(b *backlog, ids int) {
	e.countState(b, int64(ids)*entryBytes, int64(ids)*entryBytes/2)
}

// countEntry accounts for an item itself, in memory and in a checkpoint of the backlog that has it.
func (e *Engine) countEntry(b *backlog, it *item, sign int64) {
	history := it.notes.historyBytes()
	e.usage.indexBytes += sign * (itemMemoryBytes + 4*history)
	if b.journals(it) {
		e.usage.stateBytes += sign * (entryBytes + 4*int64(len(it.notes.subscriptionIDs)) + history)
	}
}

// count adds an item of a backlog to the accounts, or with sign -1 removes it.
func (e *Engine) count(b *backlog, it *item, sign int64) {
	e.countEntry(b, it, sign)
	via, size := it.notes.via, sign*int64(it.record.Size)
	via.buffered += sign
	e.usage.items, e.usage.itemBytes = e.usage.items+sign, e.usage.itemBytes+size
	if via.bufferedBytes += size; via.buffered == 0 && b.former != nil && b.former[via.Filter] == via {
		delete(b.former, via.Filter)
	}
	via.highWater = max(via.highWater, via.buffered)
	if it.is(flagTransient) {
		b.transients += sign
	}
	if n := it.notes; n.Quota != "" || n.Part != 0 || n.Unit != 0 && n.Loan != nil {
		e.countControls(b, it, sign)
	}
	if it.is(flagFromRetained) {
		b.fromRetained += sign
		return
	}
	if it.is(flagTransient) {
		b.directBytes += size
	}
	if via.held.add(sign, size); via.isHigh && sign < 0 {
		e.watchThresholds(via)
	}
	limited := via.backlog // which is b, unless the item is lent
	if limited.messages == 0 || limited.messages+sign == 0 {
		e.usage.holders += sign
	}
	limited.messages += sign
	limited.bytes += size
	e.usage.heldBytes += size
	if limited.Shared {
		limited.sharing.usedAtMs = e.nowMs
		limited.sharing.countLetter(it.notes.Letter, int(sign))
	}
	if sign < 0 && len(limited.blocked) > 0 {
		e.stir(limited)
	}
}

// countControls is the part of count for an item of a quota or a unit of work, and for a loan from a unit of order.
func (e *Engine) countControls(b *backlog, it *item, sign int64) {
	n, size := it.notes, int64(it.record.Size)
	if n.Quota != "" && n.Letter == nil { // a dead letter keeps the name for its replay
		e.quota(n.Quota).add(sign, sign*size)
	}
	if b.work != nil {
		b.work.count(n.Part, size, sign)
	}
	if n.Unit != 0 && n.Loan != nil && n.Letter == nil && n.via.backlog.Shared {
		e.countOut(n.via.backlog, it, nil, int(sign))
	}
}

func (e *Engine) dataBytes() int64 {
	u := &e.usage
	return u.indexBytes + u.directBytes + u.replyBytes + u.pendingBytes + e.records.VolatileBytes + e.commits.uncommittedBytes()
}

func (e *Engine) memoryBytes() int64 {
	return e.dataBytes() + e.usage.othersBytes + e.options.Budget.ConnectedBytes()
}

func (e *Engine) storeBytes() int64 { return int64(e.written() - e.compaction.start) }
