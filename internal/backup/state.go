package backup

import (
	"maps"
	"slices"

	"pontoon/internal/entry"
	"pontoon/internal/journal"
)

// commitBytes is about the size of the commits that are made here, which fits one record.
const commitBytes = 768 << 10

// committer gathers entries, and hands them on in commits.
type committer struct {
	entry.Writer
	commit journal.Visit
	err    error
}

func newCommitter(after journal.Position, commit journal.Visit) *committer {
	return &committer{Writer: entry.Writer{At: after + journal.CommitOverhead}, commit: commit}
}

// next returns the writer for one entry.
func (c *committer) next() *entry.Writer {
	if len(c.Data) >= commitBytes {
		_ = c.flush() // it keeps the error for the last flush
	}
	return &c.Writer
}

func (c *committer) flush() error {
	if len(c.Data) > 0 {
		if c.err == nil {
			c.err = c.commit(c.At, c.Data)
		}
		c.At, c.Data = c.Written+journal.CommitOverhead, c.Data[:0]
	}
	return c.err
}

// restate writes a checkpoint.
func (c *committer) restate(state *entry.State) error {
	c.next().Counters(state.Counters)
	for _, id := range slices.Sorted(maps.Keys(state.Backlogs)) {
		b := state.Backlogs[id]
		c.next().Backlog(b.Backlog)
		for _, s := range b.Subscriptions {
			c.next().Subscribe(s)
		}
		if b.Visits.Backlog != 0 {
			c.next().Visits(b.Visits)
		}
		for packetID := range b.Inbound {
			c.next().Inbound(entry.Inbound{Backlog: id, PacketID: packetID, Held: true})
		}
		for item := range b.Items.From(0) {
			c.next().Item(*item)
		}
	}
	for _, will := range state.Wills {
		c.next().Will(will)
	}
	for _, pause := range state.Pauses {
		c.next().Pause(pause)
	}
	for key, untilMs := range state.Dedup {
		c.next().Dedup(entry.Dedup{Key: key, UntilMs: untilMs})
	}
	for _, value := range state.Retained {
		c.next().Retain(*value)
	}
	c.restateCluster(state)
	return c.flush()
}

func (c *committer) restateCluster(state *entry.State) {
	for name, version := range state.Cleared {
		c.next().Unretain(entry.Unretain{Topic: name, Version: version})
	}
	for _, received := range state.Received {
		c.next().Received(received)
	}
	for member, interests := range state.Interests {
		for key, terms := range interests {
			c.next().Interest(entry.Interest{Member: member, InterestKey: key, Terms: terms})
		}
	}
}

// forgetInbound drops the packet ids of unfinished QoS 2 publishes, for a state that has missed what
// came next. A client that has since finished with an id uses it again, and its new message would be
// acknowledged as a repeat and never delivered.
func forgetInbound(state *entry.State) {
	for _, b := range state.Backlogs {
		clear(b.Inbound)
	}
}
