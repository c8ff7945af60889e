package routing

import (
	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/routing/internal/records"
)

// item is one message's stay in one backlog.
type item struct {
	record   *records.Record
	notes    *notes
	place    entry.Place
	packetID door.PacketID
	attempts uint16
	flags    itemFlags
	// qos is that of the delivery. In a shared backlog it is the highest that the message allows.
	qos uint8
}

// notes are the rest of an item. Most items share those of their subscription, so they are never
// changed: see item.edit.
type notes struct {
	// via is the subscription that brought the item. Its settings apply, and the item counts against
	// its limits.
	via             *subscription
	subscriptionIDs []uint32
	entry.History
}

type itemFlags uint16

const (
	flagRetain       itemFlags = 1 << iota // delivered with RETAIN
	flagFromRetained                       // given to a new subscription, outside its limits
	flagReleased                           // PUBREC has arrived
	flagGap                                // follows messages that the subscription missed
	flagTransient                          // Direct: never stored, and gone with the connection
	flagAgeless                            // has been a dead letter, and no longer expires
	flagStrict                             // under strict_order
	flagLogged                             // under log_messages
	flagTraced                             // a trace has told of its message; never stored
)

func flagIf(set bool, flag itemFlags) itemFlags {
	if set {
		return flag
	}
	return 0
}

// Key implements sorted.Keyed.
func (it item) Key() uint64 { return uint64(it.place) }

func (it *item) is(flag itemFlags) bool { return it.flags&flag != 0 }

func (it *item) settings() *settings { return it.notes.via.settings }

// edit gives an item that is in no backlog's accounts notes of its own, and returns them.
func (it *item) edit() *notes {
	own := *it.notes
	it.notes = &own
	return it.notes
}

// holdsBackDirect reports whether a newer Direct message must queue behind this item: one of its
// own level must, and so must a live value that follows a retained one.
func (it *item) holdsBackDirect() bool { return it.qos == 0 || it.is(flagFromRetained) }

// ids returns the subscription identifiers in the form that an event has.
func (n *notes) ids() *[]uint32 {
	if n.subscriptionIDs == nil {
		return nil
	}
	return &n.subscriptionIDs
}

// historyBytes is about the size of the history in an entry, and zero if there is none.
func (n *notes) historyBytes() (bytes int64) {
	if n.NotBeforeMs != 0 || n.Failures != 0 || n.Retries != 0 || n.GivenUp != "" {
		bytes += entryBytes / 2
	}
	if n.Unit != 0 || n.Rank != "" || n.Quota != "" || n.Part != 0 {
		bytes += 2*entryBytes + int64(len(n.Rank)+len(n.Quota))
	}
	if l := n.Loan; l != nil {
		bytes += entryBytes/2 + int64(len(l.Name))
	}
	if l := n.Letter; l != nil {
		bytes += 2*entryBytes + int64(len(l.Detail)+len(l.Subscription)+len(l.Queue))
		_, sender := clientBytes(l.Sender)
		bytes += sender
	}
	return bytes
}

func (b *backlog) progress(it *item) entry.Progress {
	return entry.Progress{Backlog: b.ID, Place: it.place, PacketID: it.packetID, Attempts: it.attempts, Released: it.is(flagReleased)}
}

func (b *backlog) itemEntry(it *item) entry.Item {
	e := entry.Item{
		Progress: b.progress(it), Ref: it.record.Ref, QoS: it.qos, Slot: it.notes.via.slot, SubscriptionIDs: it.notes.subscriptionIDs,
		Retain: it.is(flagRetain), FromRetained: it.is(flagFromRetained), Gap: it.is(flagGap), Ageless: it.is(flagAgeless), Strict: it.is(flagStrict), Logged: it.is(flagLogged),
	}
	if it.notes.historyBytes() > 0 {
		e.History = &it.notes.History
	}
	return e
}

// savedItem is the inverse of itemEntry, without the record and the notes.
func savedItem(e *entry.Item) item {
	return item{
		place: e.Place, packetID: e.PacketID, attempts: e.Attempts, qos: e.QoS,
		flags: flagIf(e.Retain, flagRetain) | flagIf(e.FromRetained, flagFromRetained) | flagIf(e.Released, flagReleased) |
			flagIf(e.Gap, flagGap) | flagIf(e.Ageless, flagAgeless) | flagIf(e.Strict, flagStrict) | flagIf(e.Logged, flagLogged),
	}
}

// state writes all of an item, new or changed, if its backlog is one that keeps it.
func (e *Engine) state(b *backlog, it *item) {
	if b.journals(it) {
		e.write().Item(b.itemEntry(it))
	}
}

// amend changes the notes of an item that a backlog holds, and stores the change.
func (e *Engine) amend(b *backlog, it *item, change func(*notes)) {
	e.countEntry(b, it, -1)
	change(it.edit())
	e.countEntry(b, it, +1)
	e.state(b, it)
}
