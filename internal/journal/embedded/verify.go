package embedded

import (
	"errors"
	"fmt"

	"github.com/rs/zerolog"

	"pontoon/internal/journal"
)

// Verify reads every record of the store in a directory, has checkEntries look at what they say, and
// returns the number of whole commits.
//
// If the store has only lost its end, salvage accepts that loss, so that a gateway opens it again.
func Verify(path string, salvage bool, checkEntries func(*journal.Log) error) (commits int, err error) {
	if !exists(path) {
		return 0, fmt.Errorf("%s holds no store", path)
	}
	d, err := Lock(path)
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, d.Close()) }()

	commits, err = d.verify(d, checkEntries)
	if tail, lost := errors.AsType[*journal.TailError](err); lost {
		if commits, err = d.verify(noWitness{}, checkEntries); err == nil && salvage {
			return commits, d.Note(tail.Have)
		} else if err == nil {
			return 0, fmt.Errorf("%w. The %d commits before that are whole. Restore a backup, or add --salvage to go on "+
				"from them: what was acknowledged later is lost, and what was consumed later comes again", tail, commits)
		}
	}
	if errors.Is(err, journal.ErrDamaged) {
		err = fmt.Errorf("%w. This cannot be salvaged: restore a backup, or move the directory away to start empty", err)
	}
	return commits, err
}

func (d *Dir) verify(witness journal.Witness, checkEntries func(*journal.Log) error) (int, error) {
	store, err := d.open(witness, zerolog.Nop())
	if err != nil {
		return 0, err
	}
	defer store.Close()
	commits, err := store.Log.Verify()
	if err == nil {
		err = checkEntries(store.Log)
	}
	return commits, err
}

// noWitness lets a store open whatever it has lost at its end.
type noWitness struct{}

func (noWitness) Seen() (uint64, error) { return 0, nil }
func (noWitness) Note(uint64) error     { return nil }
