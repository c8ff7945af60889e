// Package records tracks the messages that backlogs and retained topics hold: where each is in the
// journal, whether it is in memory too, and how much of each stretch of the journal is still live.
package records

import (
	"slices"

	"pontoon/internal/entry"
	"pontoon/internal/journal"
	"pontoon/internal/message"
)

// messageOverheadBytes is about what a message in memory costs beyond its size.
const messageOverheadBytes = 192

// Record is one message, shared by all who hold it.
type Record struct {
	// Ref.At is zero for a message that is only in memory.
	entry.Ref
	// Message is nil once the cache has let go of it.
	Message *message.Message
	// Barrier is the position that must be committed before the message may be delivered.
	Barrier journal.Position
	holders int32
	// Retained says that it is its topic's retained value.
	Retained bool
}

// InMemory returns a record of a message that is not in the journal.
func InMemory(m *message.Message) *Record {
	return &Record{Ref: entry.Ref{Size: uint32(m.Size()), Serial: m.ID.Serial, ExpiresMs: m.ExpiresMs}, Message: m}
}

// Stored reports whether the message is in the journal.
func (r *Record) Stored() bool { return r.At != 0 }

// Live reports whether anyone holds the record.
func (r *Record) Live() bool { return r.holders > 0 }

func (r *Record) memoryBytes() int64 { return int64(r.Size) + messageOverheadBytes }

// segment lists the records that start in one stretch of the journal.
type segment struct {
	records   []*Record // with some that have died or moved
	live      int
	liveBytes int64
}

// Index accounts for all live records. It is not safe for concurrent use.
type Index struct {
	// LiveBytes is the size of the live records in the journal, and VolatileBytes the memory of
	// the others.
	LiveBytes, VolatileBytes int64

	segmentBytes  journal.Position
	segments      []segment
	first         journal.Position // where segments[0] starts
	firstResident journal.Position // no record below it is in memory
	cachedBytes   int64
}

// NewIndex returns an index of a journal that starts at a position.
func NewIndex(start journal.Position, segmentBytes int64) *Index {
	size := journal.Position(segmentBytes)
	first := start / size * size
	return &Index{segmentBytes: size, first: first, firstResident: first}
}

// segmentAt may move the segments, so its result is good only until the next call.
func (x *Index) segmentAt(at journal.Position) *segment {
	i := int((at - x.first) / x.segmentBytes)
	if missing := i + 1 - len(x.segments); missing > 0 {
		x.segments = append(x.segments, make([]segment, missing)...)
	}
	return &x.segments[i]
}

// Hold adds a holder. A record that has died must not be held again.
func (x *Index) Hold(r *Record) {
	if r.holders++; r.holders > 1 {
		return
	}
	if !r.Stored() {
		x.VolatileBytes += r.memoryBytes()
		return
	}
	x.enter(r)
	if r.Message != nil {
		x.cachedBytes += r.memoryBytes()
	}
}

// Release removes a holder.
func (x *Index) Release(r *Record) {
	if r.holders--; r.holders > 0 {
		return
	}
	if !r.Stored() {
		x.VolatileBytes -= r.memoryBytes()
		return
	}
	x.uncache(r)
	x.leave(r, r.At)
}

// Move points a live record to a committed copy in a later segment.
func (x *Index) Move(r *Record, to journal.Position) {
	from := r.At
	r.At = to
	x.leave(r, from)
	x.enter(r)
	x.uncache(r) // the cache may have passed that segment already
}

func (x *Index) enter(r *Record) {
	s := x.segmentAt(r.At)
	s.records = append(s.records, r)
	s.live++
	s.liveBytes += int64(r.Size)
	x.LiveBytes += int64(r.Size)
}

func (x *Index) leave(r *Record, from journal.Position) {
	s := x.segmentAt(from)
	s.live--
	s.liveBytes -= int64(r.Size)
	x.LiveBytes -= int64(r.Size)
	if s.live == 0 {
		s.records = nil
	} else if len(s.records) > 4*s.live+64 {
		s.records = slices.Clone(slices.DeleteFunc(s.records, func(r *Record) bool { return !x.liveIn(from, r) }))
	}
}

// liveIn reports whether a record is live, and in the segment of a position.
func (x *Index) liveIn(at journal.Position, r *Record) bool {
	return r.Live() && r.At/x.segmentBytes == at/x.segmentBytes
}

func (x *Index) uncache(r *Record) {
	if r.Message != nil {
		r.Message = nil
		x.cachedBytes -= r.memoryBytes()
	}
}

// Evict drops the oldest committed messages from memory, a segment at a time, until the rest fit.
func (x *Index) Evict(cacheBytes int64, committed journal.Position) {
	for x.cachedBytes > cacheBytes && x.firstResident+x.segmentBytes <= committed {
		for _, r := range x.segmentAt(x.firstResident).records {
			x.uncache(r)
		}
		x.firstResident += x.segmentBytes
	}
}
