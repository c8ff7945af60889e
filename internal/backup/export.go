package backup

import (
	"io"

	"pontoon/internal/entry"
	"pontoon/internal/journal"
)

// Export writes a backup that holds a source's state and live messages, and nothing else.
func Export(out io.Writer, source Source, origin Origin, progress Progress) (summary Summary, err error) {
	source = watched{source, progress}
	state, err := entry.Replay(source)
	if err != nil {
		return summary, err
	}
	return write(out, source, state, origin)
}

func write(out io.Writer, source Source, state *entry.State, origin Origin) (summary Summary, err error) {
	summary.count(state)
	// The messages keep their positions, and the state follows the last of them.
	file := newFileWriter(out, source.Extent(), origin)
	if err := newCommitter(source.Extent().End, file.commit).restate(state); err != nil {
		return summary, err
	}
	if err := moveMessages(source, state, &summary, needAll(func(ref entry.Ref, stored []byte) (journal.Position, error) {
		return ref.At, file.piece(ref.At, stored)
	})); err != nil {
		return summary, err
	}
	return summary, file.end()
}

// Dump writes a source as it is, with all that is dead in it. That is a backup too, if a large one,
// and takes a running gateway no memory.
func Dump(out io.Writer, source Source, origin Origin) error {
	file := newFileWriter(out, source.Extent(), origin)
	if err := source.Commits(file.commit); err != nil {
		return err
	} else if err := source.Pieces(file.piece); err != nil {
		return err
	}
	return file.end()
}
