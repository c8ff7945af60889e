package embedded

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"

	"github.com/rs/zerolog"

	"pontoon/internal/journal"
)

// incomingName is the folder in which a store is built before it takes its place.
const incomingName = "incoming"

// Survey lends read what is left of a store that does not open.
func (d *Dir) Survey(progress func(done, total int64), read func(*journal.Remains) error) error {
	store, err := d.serve(zerolog.Nop())
	if err != nil {
		return err
	}
	defer store.Close()
	remains, err := journal.Survey(store.stream, d, progress)
	if err != nil {
		return err
	}
	return read(remains)
}

// Build has fill write a new journal beside the directory's own, for Install. After a failure
// nothing is left of it.
func (d *Dir) Build(fill func(*journal.Log) error) (err error) {
	path := filepath.Join(d.path, incomingName)
	if err := os.RemoveAll(path); err != nil { // that of a build which was killed
		return err
	}
	incoming, err := Lock(path)
	if err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, incoming.Close()); err != nil {
			_ = os.RemoveAll(path) // the next build tries again
		}
	}()
	store, err := incoming.Open(zerolog.Nop())
	if err != nil {
		return incoming.Explain(err)
	}
	defer store.Close()
	return incoming.ExplainFull(fill(store.Log))
}

// Install puts what Build has made in the place of the directory's store. If there is one, it moves
// to a new folder whose path is returned. No server may be running on the directory.
//
// The witness vouches for a record before anything moves, so a crash midway leaves a directory that
// is reported as damaged, and never passes for an empty store.
func (d *Dir) Install() (setAside string, err error) {
	seen, err := d.Seen()
	if err == nil {
		err = d.noteDurably(max(seen, 1))
	}
	streams, incoming := filepath.Join(d.path, streamsName), filepath.Join(d.path, incomingName)
	if err == nil && Exists(d.path) {
		if setAside, err = os.MkdirTemp(d.path, "damaged-"); err == nil {
			err = os.Rename(streams, filepath.Join(setAside, streamsName))
		}
	}
	if err == nil {
		err = os.Rename(filepath.Join(incoming, streamsName), streams)
	}
	if err == nil {
		err = SyncFolder(d.path)
	}
	if err != nil {
		return "", err
	}
	built, err := os.ReadFile(filepath.Join(incoming, witnessName))
	if err == nil {
		_, err = d.witness.WriteAt(built, 0)
	}
	return setAside, errors.Join(err, d.witness.Sync(), os.RemoveAll(incoming))
}

func (d *Dir) noteDurably(records uint64) error {
	return errors.Join(d.Note(records), d.witness.Sync())
}

// SyncFolder makes the names in a folder durable.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" { // it has no such call
		return nil
	}
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
