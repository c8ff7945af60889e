package embedded

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/rs/zerolog"

	"pontoon/internal/journal"
)

// A store is built in the folder incomingName, which becomes builtName once it is whole. From then
// on, whoever has the lock finishes putting it in place.
const incomingName, builtName = "incoming", "built"

// IsInstalling reports whether a directory has a new store that Lock will put in its place.
func IsInstalling(path string) bool { return Exists(filepath.Join(path, builtName)) }

// checkPresent keeps a directory whose store has not arrived, or has gone, from passing for a new one.
func (d *Dir) checkPresent() error {
	if Exists(d.path) {
		return nil
	} else if _, err := os.Stat(filepath.Join(d.path, incomingName)); err == nil {
		return errors.New("an import did not finish; run `pontoon store import` again, or empty the directory to start without it")
	} else if seen, _ := d.Seen(); seen > 0 {
		return errors.New("its folder " + streamsName + " is gone; restore a backup, or empty the directory to start without one")
	}
	return nil
}

// Replace has fill write a new journal, which then becomes the directory's. If that had a store, it
// moves to a new folder whose path is returned. If fill fails, nothing changes. No server may be running
// on the directory.
func (d *Dir) Replace(fill func(*journal.Log) error) (setAside string, err error) {
	if err := d.build(fill); err != nil {
		return "", err
	} else if err := os.Rename(filepath.Join(d.path, incomingName), filepath.Join(d.path, builtName)); err != nil {
		return "", err
	}
	return d.install()
}

func (d *Dir) build(fill func(*journal.Log) error) (err error) {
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
	if err = fill(store.Log); err == nil {
		err = incoming.witness.Sync()
	}
	return incoming.explainFull(err)
}

// install puts a built store in its place, if there is one. It can be interrupted and run again.
func (d *Dir) install() (setAside string, err error) {
	built := filepath.Join(d.path, builtName)
	witness, err := os.ReadFile(filepath.Join(built, witnessName))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	if err == nil && Exists(built) && Exists(d.path) {
		setAside, err = d.setAside()
	}
	if err == nil && Exists(built) {
		err = os.Rename(filepath.Join(built, streamsName), filepath.Join(d.path, streamsName))
	}
	if err == nil {
		_, err = d.witness.WriteAt(witness, 0)
	}
	if err = errors.Join(err, d.witness.Sync(), SyncFolder(d.path)); err == nil {
		err = os.RemoveAll(built)
	}
	return setAside, err
}

func (d *Dir) setAside() (string, error) {
	folder, err := os.MkdirTemp(d.path, "damaged-")
	if err != nil {
		return "", err
	}
	witness, err := os.ReadFile(d.witness.Name())
	if err == nil {
		err = os.WriteFile(filepath.Join(folder, witnessName), witness, 0o600)
	}
	if err == nil {
		err = os.Rename(filepath.Join(d.path, streamsName), filepath.Join(folder, streamsName))
	}
	return folder, err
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
