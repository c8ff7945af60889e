package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"pontoon/internal/journal"
)

const (
	lockName    = "lock"
	witnessName = "witness"
	// streamsName is the folder that NATS makes.
	streamsName = "jetstream"
	// nearlyFullBytes is less free space than one record may need.
	nearlyFullBytes = 1 << 20
)

// Dir is a data directory that no other process uses. It is also the journal's witness.
type Dir struct {
	path                 string
	lock                 *flock.Flock
	witness              *os.File
	usedBytes, freeBytes int64 // at start-up, so that a disk that is full for a while shrinks no limit
}

// ErrInUse is the error for a directory that another process has locked.
var ErrInUse = errors.New("is in use by another gateway")

// Exists reports whether a directory holds a store.
func Exists(path string) bool {
	_, err := os.Stat(filepath.Join(path, streamsName))
	return err == nil
}

// Lock claims a data directory, and makes it if there is none. NATS takes no lock of its own.
func Lock(path string) (*Dir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, unusable(path, err)
	}
	d := &Dir{path: path, lock: flock.New(filepath.Join(path, lockName))}
	if locked, err := d.lock.TryLock(); err != nil {
		return nil, unusable(path, err)
	} else if !locked {
		return nil, fmt.Errorf("the data directory %s %w; stop it, or choose another with --data", path, ErrInUse)
	}
	var err error
	if d.witness, err = os.OpenFile(filepath.Join(path, witnessName), os.O_RDWR|os.O_CREATE, 0o600); err == nil {
		_, err = d.install()
	}
	if err == nil {
		err = d.measure()
	}
	if err != nil {
		_ = d.Close() // the first error is the one to act on
		return nil, unusable(path, err)
	}
	return d, nil
}

func unusable(path string, err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return fmt.Errorf("cannot write to the data directory %s: %w; choose another with --data or store.dir", path, err)
}

// Explain adds to an error of the store where that is, and what to do about damage.
func (d *Dir) Explain(err error) error {
	if errors.Is(err, journal.ErrDamaged) {
		return fmt.Errorf("%s: %w; run `pontoon store verify --data %[1]s` to see what is lost, and what can be salvaged", d.path, err)
	}
	return d.explainFull(fmt.Errorf("the store in %s: %w", d.path, err))
}

// explainFull adds to an error that the disk is full, if it is.
func (d *Dir) explainFull(err error) error {
	if free, statErr := diskFreeBytes(d.path); err != nil && statErr == nil && free < nearlyFullBytes {
		return fmt.Errorf("the disk of the store in %s is full, with %d bytes free: %w", d.path, free, err)
	}
	return err
}

// Close releases the directory.
func (d *Dir) Close() error {
	var err error
	if d.witness != nil {
		err = d.witness.Close()
	}
	return errors.Join(err, d.lock.Unlock())
}

// UsableBytes returns the most that the journal should be allowed to hold.
func (d *Dir) UsableBytes() int64 { return (d.usedBytes + d.freeBytes) / 10 * 8 }

// hardLimitBytes is the limit given to NATS. It lies below the real space, because the server
// answers a write past its limit with an error, and one to a full disk with silence.
func (d *Dir) hardLimitBytes() int64 { return max(1, d.usedBytes+d.freeBytes/20*19) }

func (d *Dir) measure() (err error) {
	if d.freeBytes, err = diskFreeBytes(d.path); err != nil {
		return err
	}
	err = filepath.WalkDir(filepath.Join(d.path, streamsName), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			d.usedBytes += info.Size()
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
