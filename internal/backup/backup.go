// Package backup writes a store's content to a portable file, and builds a new store from such a
// file or from what is left of a damaged store.
//
// All of these are a Source, which is read in two passes: its commits say what the state is, and its
// pieces then supply the messages that the state refers to. Memory holds the state, and never more
// than one message. docs/backup.md has the file's layout.
package backup

import (
	"fmt"

	"pontoon/internal/entry"
	"pontoon/internal/journal"
)

// Source is a journal as it was at one moment. Commits is called once, and then Pieces.
type Source interface {
	entry.Source
	// Pieces visits bytes in the order of their positions, among which are all live messages.
	Pieces(journal.Visit) error
}

// Origin says when and how a source was taken from its store.
type Origin struct {
	TakenAtMs int64
	// Running says that the gateway went on afterwards.
	Running bool
}

// Progress is told, very often, how far a stage of the work has come.
type Progress func(stage string, done, total int64)

// Summary counts what a store or a backup holds.
type Summary struct {
	// Messages counts each once, however many backlogs hold it, and Bytes is their size.
	Messages, Bytes                      int64
	Sessions, Durables, Shared, Retained int
	// Outboxes are those of links, Works the incomplete units of work, and Pauses those of operators.
	Outboxes, Works, Pauses int
}

func (s Summary) String() string {
	text := fmt.Sprintf("messages: %d (%d bytes), sessions: %d, durable subscriptions: %d, queues and groups: %d, retained topics: %d",
		s.Messages, s.Bytes, s.Sessions, s.Durables, s.Shared, s.Retained)
	addAny := func(what string, count int) {
		if count > 0 {
			text += fmt.Sprintf(", %s: %d", what, count)
		}
	}
	addAny("outboxes of links", s.Outboxes)
	addAny("incomplete units of work", s.Works)
	addAny("paused destinations", s.Pauses)
	return text
}

// count fills in all but the messages.
func (s *Summary) count(state *entry.State) {
	for _, b := range state.Backlogs {
		switch {
		case outboxFor(b) >= 0:
		case isLink(b):
			s.Outboxes++
		case isWork(b):
			s.Works++
		case b.Backlog.Session:
			s.Sessions++
		case b.Backlog.Shared:
			s.Shared++
		default:
			s.Durables++
		}
	}
	s.Retained, s.Pauses = len(state.Retained), len(state.Pauses)
}

// watched is a source that reports its progress.
type watched struct {
	Source
	progress Progress
}

func (w watched) Commits(visit journal.Visit) error {
	return w.Source.Commits(w.watch("reading the state", w.Extent().ReplayFrom, visit))
}

func (w watched) Pieces(visit journal.Visit) error {
	return w.Source.Pieces(w.watch("reading the messages", w.Extent().Start, visit))
}

func (w watched) watch(stage string, from journal.Position, visit journal.Visit) journal.Visit {
	total := int64(w.Extent().End) - int64(from)
	return func(at journal.Position, data []byte) error {
		w.progress(stage, int64(at)-int64(from), total)
		return visit(at, data)
	}
}
