package backup

import (
	"time"

	"pontoon/internal/entry"
	"pontoon/internal/journal"
	"pontoon/internal/message"
)

// A store that is rebuilt skips the message ids that its original may have given out since: some for
// restarts, and more for each millisecond than any gateway could use.
const (
	skippedSerials      = 1 << 34
	skippedSerialsPerMs = 1 << 12
	// maxSkippedTime keeps a clock that is wrong from using up the serials.
	maxSkippedTime = 365 * 24 * time.Hour
)

// Target is an empty journal. [journal.Log] documents it.
type Target interface {
	Adopt(incarnation uint32) error
	Fence() error
	Commit(at journal.Position, data []byte) error
	Checkpoint(replayFrom, keepFrom journal.Position) error
}

// Nowhere is the Target of a dry run.
type Nowhere struct{}

func (Nowhere) Adopt(uint32) error                     { return nil }
func (Nowhere) Fence() error                           { return nil }
func (Nowhere) Commit(journal.Position, []byte) error  { return nil }
func (Nowhere) Checkpoint(_, _ journal.Position) error { return nil }

// Import fills a journal from a backup. After an error, the journal is of no use.
func Import(target Target, file *File, now time.Time, progress Progress) (Summary, error) {
	source := watched{file, progress}
	state, err := restored(source, file.Origin, now)
	if err != nil {
		return Summary{}, err
	}
	b, err := newBuilder(target, source)
	if err != nil {
		return Summary{}, err
	} else if err := moveMessages(source, state, &b.summary, needAll(b.take)); err != nil {
		return Summary{}, err
	}
	return b.finish(state)
}

// restored returns the state that a backup's store is to start with.
func restored(source Source, origin Origin, now time.Time) (*entry.State, error) {
	state, err := entry.Replay(source)
	if err != nil {
		return nil, err
	}
	if origin.Running {
		forgetInbound(state)
	}
	sinceMs := min(max(now.UnixMilli()-origin.TakenAtMs, 0), maxSkippedTime.Milliseconds())
	state.Counters.SerialLimit += skippedSerials + message.Serial(sinceMs)*skippedSerialsPerMs
	return state, nil
}

// builder writes a new journal: the messages, and then a checkpoint.
type builder struct {
	target  Target
	commits *committer
	summary Summary
}

func newBuilder(target Target, source Source) (*builder, error) {
	if err := target.Adopt(source.Extent().Incarnation); err != nil {
		return nil, err
	}
	return &builder{target: target, commits: newCommitter(0, target.Commit)}, target.Fence()
}

// take gives a message that is lost the position 0, which none has.
func (b *builder) take(_ entry.Ref, stored []byte) (journal.Position, error) {
	if stored == nil {
		return 0, nil
	}
	at := b.commits.next().StoredBody(stored)
	return at, b.commits.err
}

func (b *builder) finish(state *entry.State) (Summary, error) {
	if err := b.commits.flush(); err != nil {
		return Summary{}, err
	}
	replayFrom := b.commits.At
	if err := b.commits.restate(state); err != nil {
		return Summary{}, err
	}
	b.summary.count(state)
	return b.summary, b.target.Checkpoint(replayFrom, 0)
}
