package routing

import (
	"fmt"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/journal"
)

const (
	// maxUncommittedBytes is how much may await a commit before those who caused it must pause.
	maxUncommittedBytes = 8 << 20
	// keptBufferBytes is the largest commit buffer that is used again, unless commits keep filling it.
	keptBufferBytes = 4 << 20
)

// commits is the state of group commit: one commit may be in flight while the next gathers.
//
// A barrier is a position. An output whose barrier is not yet committed is held with the commit
// that will reach it, so outputs with rising barriers keep their order.
type commits struct {
	gathering entry.Writer
	announced bool // Run has been told that the gathering commit is not empty
	spare     []byte
	committed journal.Position
	inFlight  journal.Position // the end of the commit in flight; committed if there is none

	heldInFlight, heldGathering []heldOutput
	// forgetting is the barrier of the last deletion. An answer that rests on something being gone
	// writes no entry of its own, and waits for this.
	forgetting journal.Position
	// done is closed when the next commit finishes. It is made only when someone waits for it.
	done chan struct{}
}

type heldOutput struct {
	to *connection
	output
}

func (c *commits) busy() bool { return c.inFlight > c.committed }

func (c *commits) uncommittedBytes() int64 { return int64(c.gathering.Written - c.committed) }

func (c *commits) nextDone() <-chan struct{} {
	if c.done == nil {
		c.done = make(chan struct{})
	}
	return c.done
}

func (c *commits) announceDone() {
	if c.done != nil {
		close(c.done)
		c.done = nil
	}
}

// write returns the commit that is gathering. All that is written under one lock is atomic.
func (e *Engine) write() *entry.Writer { return &e.commits.gathering }

// written returns the barrier of everything written so far.
func (e *Engine) written() journal.Position { return e.commits.gathering.Written }

// forgot notes that the entry just written deletes something.
func (e *Engine) forgot() { e.commits.forgetting = e.written() }

// emit sends an output to a connection once barrier is committed.
func (e *Engine) emit(c *connection, out *output, barrier journal.Position) {
	barrier = max(barrier, c.floor)
	c.ceiling = max(c.ceiling, barrier)
	switch commits := &e.commits; {
	case barrier <= commits.committed:
		c.push(out)
	case barrier <= commits.inFlight:
		commits.heldInFlight = append(commits.heldInFlight, heldOutput{c, *out})
	default:
		commits.heldGathering = append(commits.heldGathering, heldOutput{c, *out})
	}
}

// hasWork reports whether Run should take a step at once. If not, isNew says that it has yet to be
// told of entries that can wait.
func (e *Engine) hasWork() (now, isNew bool) {
	c := &e.commits
	switch {
	case c.busy():
		return false, false
	case len(e.chores) > 0 || len(c.gathering.Data) > 0 && (len(c.heldGathering) > 0 || c.done != nil):
		return true, false
	}
	isNew = len(c.gathering.Data) > 0 && !c.announced
	c.announced = c.announced || isNew
	return false, isNew
}

// commit stores all that has gathered, and releases what waited for it.
func (e *Engine) commit() error {
	at, data, err := e.beginCommit()
	if err != nil || len(data) == 0 {
		return err
	}
	began := e.options.Now()
	if err := e.options.Journal.Commit(at, data); err != nil {
		return e.fail(err)
	}
	e.finishCommit(data, e.options.Now().Sub(began))
	return nil
}

func (e *Engine) beginCommit() (journal.Position, []byte, error) {
	e.lock()
	defer e.unlock()
	c := &e.commits
	at, data := c.gathering.At, c.gathering.Data
	if e.failure != nil || len(data) == 0 {
		return 0, nil, e.failure
	}
	c.inFlight, c.announced = c.gathering.Written, false
	c.gathering.At, c.gathering.Data, c.spare = c.inFlight+journal.CommitOverhead, c.spare, nil
	c.heldInFlight, c.heldGathering = c.heldGathering, c.heldInFlight
	return at, data, nil
}

func (e *Engine) finishCommit(data []byte, took time.Duration) {
	e.lock()
	defer e.unlock()
	c := &e.commits
	c.committed = c.inFlight
	e.compaction.commits++
	e.totals.countCommit(took, len(data))
	if cap(data) <= keptBufferBytes || cap(data) <= 2*maxUncommittedBytes && len(data) > cap(data)/4 {
		c.spare = data[:0]
	}
	for i := range c.heldInFlight {
		c.heldInFlight[i].to.push(&c.heldInFlight[i].output)
	}
	clear(c.heldInFlight)
	c.heldInFlight = c.heldInFlight[:0]
	c.announceDone()
	e.records.Evict(int64(e.options.Config.Store.Cache), c.committed)
}

var (
	errJournalFailed = door.Refuse(door.Unavailable, "the gateway's store has failed; try again shortly")
	errLeaseLost     = door.Refuse(door.Unavailable, "the gateway has lost its lease on a member of the cluster; try again shortly")
)

// fail stops the engine for good. What was waiting for a commit is never answered.
func (e *Engine) fail(cause error) error {
	e.lock()
	defer e.unlock()
	if e.failure == nil {
		e.stop(fmt.Errorf("journal: %w", cause), errJournalFailed)
	}
	return e.failure
}

// stop is fail under the lock, with what clients are told.
func (e *Engine) stop(cause, told error) {
	e.failure = cause
	c := &e.commits
	end := &output{Event: door.Event{Kind: door.KindEnd, Outcome: &door.Outcome{Err: told}}}
	for _, held := range append(c.heldInFlight, c.heldGathering...) {
		if held.Kind == door.KindEnd {
			held.to.push(end)
		}
	}
	c.heldInFlight, c.heldGathering = nil, nil
	for _, conn := range e.connections.Values() {
		e.cutOff(conn, told)
		conn.push(end)
	}
	c.announceDone()
	e.signal()
}
