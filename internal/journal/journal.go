// Package journal keeps an append-only log of atomic commits in a stream of records.
//
// It gives every committed byte a position that never changes, fences earlier writers, checks
// the log when it is opened, and drops the prefix that a checkpoint has made useless. What the
// bytes mean is the engine's business.
package journal

import (
	"errors"
	"fmt"
)

// Position is the place of a byte in the log. Positions grow for ever, and may skip.
type Position uint64

// Sequence is a stream's own number for a record. It identifies nothing outside this package.
type Sequence uint64

// Epoch numbers the writers of a log.
type Epoch uint64

// CommitOverhead is about what a commit costs beyond its bytes. A writer that skips this many
// positions between commits can read the size of the log off its positions.
const CommitOverhead = 160

// Stream is an ordered store of records, such as a JetStream stream.
type Stream interface {
	// Append begins to store a record durably, if the stream's last sequence is after. It does not keep
	// the bytes. Appends reach the stream in the order in which they began.
	Append(after Sequence, record []byte) Outcome
	// Read returns the first record at or after from, or ErrNoRecord. It may add those that follow,
	// until they have aheadBytes together.
	Read(from Sequence, aheadBytes int) ([]Record, error)
	// Purge drops every record below before.
	Purge(before Sequence) error
	State() (StreamState, error)
	MaxRecordBytes() int
}

// Exclusive is a Stream that no other writer can reach. Only there may an append begin before the last
// has finished: a rival's record in the place of the first would let the second in.
type Exclusive interface{ IsExclusive() }

// Outcome waits for an append, and must be called once. It returns the record's sequence, ErrConflict
// if the stream's last was another, or ErrUnknownOutcome if there was no answer.
type Outcome func() (Sequence, error)

// Record is what a stream has stored under a sequence.
type Record struct {
	Sequence Sequence
	Data     []byte
}

// StreamState describes a stream.
type StreamState struct {
	First, Last Sequence
	Records     uint64
	// LostBytes is what the stream cut off as unreadable when it started.
	LostBytes uint64
}

// Witness remembers, outside the stream, how many records the stream has had. A stream cuts
// itself short at a damaged record, and only a witness can tell that from a torn last write. It
// may lag, so it needs no fsync.
type Witness interface {
	Seen() (records uint64, err error)
	Note(records uint64) error
}

// The errors of a Stream.
var (
	ErrConflict       = errors.New("the stream has a record that this writer did not expect")
	ErrUnknownOutcome = errors.New("the store did not answer")
	ErrNoRecord       = errors.New("no such record")
)

// Errors that a retry cannot cure.
var (
	ErrFenced   = errors.New("another gateway has taken over the journal")
	ErrDamaged  = errors.New("the store is damaged")
	ErrMismatch = errors.New("the store does not fit this gateway")
)

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// Identity says whose log this is. A log opens only under the identity that made it.
type Identity struct {
	Cluster     string
	Members     int
	Member      int
	HashVersion int
}

// Lone is the identity of a gateway that is not part of a cluster.
var Lone = Identity{Cluster: "pontoon", Members: 1, HashVersion: 1}
