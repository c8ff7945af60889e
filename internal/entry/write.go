package entry

import (
	"encoding/binary"
	"slices"

	"pontoon/internal/fields"
	"pontoon/internal/journal"
	"pontoon/internal/message"
	"pontoon/internal/policy"
)

// Writer gathers the entries of one commit. Its methods each append the entry of their name.
type Writer struct {
	// At is the position of the commit, and Data its bytes so far.
	At   journal.Position
	Data []byte
	// Written is the position after the last entry, in this commit or an earlier one.
	Written journal.Position

	start int // of the open entry's fields
}

// Grow makes room for so many bytes at once, which a large commit would otherwise copy many times.
func (w *Writer) Grow(bytes int) { w.Data = slices.Grow(w.Data, bytes) }

func (w *Writer) open(k kind) {
	w.Data = append(w.Data, byte(k), 0)
	w.start = len(w.Data)
}

func (w *Writer) uints(values ...uint64) {
	for _, n := range values {
		w.Data = binary.AppendUvarint(w.Data, n)
	}
}

func (w *Writer) texts(values ...string) {
	for _, s := range values {
		w.Data = fields.AppendText(w.Data, s)
	}
}

// ref writes a position as its distance back from the start of the entry, which is mostly short.
func (w *Writer) ref(r Ref) {
	w.uints(uint64(w.At+journal.Position(w.start-2)-r.At), uint64(r.Size), uint64(r.Serial), uint64(r.ExpiresMs))
}

// close fills in the length, for which open left one byte.
func (w *Writer) close() {
	var length [binary.MaxVarintLen64]byte
	n := binary.PutUvarint(length[:], uint64(len(w.Data)-w.start))
	w.Data[w.start-1] = length[0]
	if n > 1 {
		w.Data = slices.Insert(w.Data, w.start, length[1:n]...)
	}
	w.Written = w.At + journal.Position(len(w.Data))
}

// Body stores a message for other entries to refer to. By itself it changes no state.
func (w *Writer) Body(m *message.Message) Ref {
	start := w.openLong(kindBody)
	w.Data = m.AppendStored(w.Data)
	w.closeLong(start)
	return Ref{w.At + journal.Position(start), uint32(len(w.Data) - start), m.ID.Serial, m.ExpiresMs}
}

// StoredBody is Body for a message that is in its stored form already. It returns its position.
func (w *Writer) StoredBody(stored []byte) journal.Position {
	start := w.openLong(kindBody)
	w.Data = append(w.Data, stored...)
	w.closeLong(start)
	return w.At + journal.Position(start)
}

// Copy stores a message again, and returns its new position.
func (w *Writer) Copy(from journal.Position, stored []byte) journal.Position {
	start := w.openLong(kindCopy)
	w.uints(uint64(from))
	w.Data = append(w.Data, stored...)
	w.closeLong(start)
	return w.Written - journal.Position(len(stored))
}

// The length of an entry with a message is padded, so that the message never has to be moved.
const longLengthBytes = 5

func (w *Writer) openLong(k kind) (start int) {
	w.Data = append(append(w.Data, byte(k)), make([]byte, longLengthBytes)...)
	return len(w.Data)
}

func (w *Writer) closeLong(start int) {
	size := len(w.Data) - start
	for i := range longLengthBytes {
		w.Data[start-longLengthBytes+i] = byte(size>>(7*i)) | 0x80
	}
	w.Data[start-1] &^= 0x80
	w.Written = w.At + journal.Position(len(w.Data))
}

func (w *Writer) progress(e Progress) {
	w.uints(uint64(e.Backlog), uint64(e.Place), uint64(e.PacketID), uint64(e.Attempts), fields.Flags(e.Released))
}

func (w *Writer) Item(e Item) {
	w.open(kindItem)
	w.progress(e.Progress)
	w.ref(e.Ref)
	w.uints(uint64(e.QoS), fields.Flags(e.Retain, e.FromRetained, e.Gap, e.Ageless, e.Strict, e.Logged), uint64(len(e.SubscriptionIDs)))
	for _, id := range e.SubscriptionIDs {
		w.uints(uint64(id))
	}
	if e.Slot != 0 || e.History != nil {
		w.uints(uint64(e.Slot))
	}
	if e.History != nil {
		w.history(e.History)
	}
	w.close()
}

func (w *Writer) history(h *History) {
	w.uints(uint64(h.Failures), uint64(h.Retries), uint64(h.NotBeforeMs))
	w.texts(string(h.GivenUp))
	hasControls := h.Unit != 0 || h.Rank != "" || h.Quota != "" || h.Part != 0
	w.uints(fields.Flags(h.Loan != nil, h.Letter != nil, hasControls))
	if hasControls {
		w.uints(uint64(h.Unit), uint64(h.Part))
		w.texts(h.Rank, h.Quota)
	}
	if l := h.Loan; l != nil {
		w.uints(uint64(l.Lender), uint64(l.Place))
		w.texts(l.Name)
	}
	if l := h.Letter; l != nil {
		w.uints(uint64(l.Serial), uint64(l.QoS), uint64(l.NotBeforeMs), uint64(l.TimeMs), uint64(l.Attempts))
		w.texts(string(l.Reason), l.Detail, l.Subscription, l.Queue)
		w.client(l.Sender)
	}
}

// client ends an entry, which is left shorter if there is none.
func (w *Writer) client(c *policy.Client) {
	if c == nil {
		return
	}
	w.uints(fields.Flags(c.Certified))
	w.texts(c.User, c.CommonName, c.ClientID, string(c.Address.AsSlice()), c.Protocol, c.Listener)
	w.uints(uint64(len(c.Groups)))
	w.texts(c.Groups...)
}

func (w *Writer) Progress(e Progress) {
	w.open(kindProgress)
	w.progress(e)
	w.close()
}

func (w *Writer) Settle(e Settle) {
	w.open(kindSettle)
	w.uints(uint64(e.Backlog), uint64(e.Place))
	w.close()
}

func (w *Writer) Backlog(e Backlog) {
	w.open(kindBacklog)
	w.uints(uint64(e.ID), fields.Flags(e.Session, e.Shared), uint64(e.ExpirySeconds), uint64(e.DetachedAtMs))
	w.texts(e.Name.ClientID, e.Name.User, e.Name.Name, e.Name.Filter, e.Owner)
	w.client(e.Client)
	w.close()
}

func (w *Writer) Drop(e Drop) {
	w.open(kindDrop)
	w.uints(uint64(e.Backlog))
	w.close()
}

func (w *Writer) Subscribe(e Subscribe) {
	w.open(kindSubscribe)
	w.uints(uint64(e.Backlog), uint64(e.QoS), fields.Flags(e.NoLocal, e.RetainAsPublished), uint64(e.ID))
	w.texts(e.Filter, e.Selector.String())
	w.uints(uint64(e.Slot))
	w.close()
}

func (w *Writer) Unsubscribe(e Unsubscribe) {
	w.open(kindUnsubscribe)
	w.uints(uint64(e.Backlog))
	w.texts(e.Filter)
	w.close()
}

func (w *Writer) Inbound(e Inbound) {
	w.open(kindInbound)
	w.uints(uint64(e.Backlog), uint64(e.PacketID), fields.Flags(e.Held))
	w.close()
}

func (w *Writer) Retain(e Retain) {
	w.open(kindRetain)
	w.ref(e.Ref)
	w.uints(uint64(e.Level))
	w.texts(e.Topic, e.Publisher)
	w.version(e.Version)
	w.close()
}

func (w *Writer) Unretain(e Unretain) {
	w.open(kindUnretain)
	w.texts(e.Topic)
	w.version(e.Version)
	w.close()
}

// version ends an entry, which is left shorter outside a cluster.
func (w *Writer) version(v message.Version) {
	if v != 0 {
		w.uints(uint64(v))
	}
}

func (w *Writer) Will(e Will) {
	w.open(kindWill)
	w.uints(uint64(e.DelaySeconds), uint64(e.LifetimeMs))
	w.texts(e.ClientID)
	w.Data = fields.AppendText(w.Data, e.Message.AppendStored(nil))
	w.client(e.Client)
	w.close()
}

func (w *Writer) Unwill(e Unwill) {
	w.open(kindUnwill)
	w.texts(e.ClientID)
	w.close()
}

func (w *Writer) Dedup(e Dedup) {
	w.open(kindDedup)
	w.uints(uint64(e.UntilMs))
	w.Data = fields.AppendText(w.Data, e.Key[:])
	w.close()
}

func (w *Writer) Pause(e Pause) {
	w.open(kindPause)
	w.uints(uint64(e.What))
	if w.texts(e.Destination); e.Resumed != 0 {
		w.uints(uint64(e.Resumed))
	}
	w.close()
}

func (w *Writer) Counters(e Counters) {
	w.open(kindCounters)
	w.uints(uint64(e.SerialLimit), uint64(e.LastBacklog))
	w.close()
}
