package embedded

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rs/zerolog"

	"pontoon/internal/journal"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// stored returns a directory whose journal has so many commits, and then a seal.
func stored(t *testing.T, commits, size int) *Dir {
	t.Helper()
	d := lock(t, t.TempDir())
	store, _ := recovered(t, d)
	for i := range commits {
		must(t, store.Log.Commit(journal.Position((i+1)*2*size), bytes.Repeat([]byte{byte('a' + i)}, size)))
	}
	must(t, store.Log.Seal())
	store.Close()
	return d
}

func surviving(t *testing.T, d *Dir) (letters []byte) {
	t.Helper()
	remains, err := d.Survey(func(_, _ int64) {})
	must(t, err)
	must(t, remains.Commits(func(_ journal.Position, data []byte) error {
		letters = append(letters, data[0])
		return nil
	}))
	return letters
}

func readAll(d *Dir) error {
	store, err := d.Open(zerolog.Nop())
	if err != nil {
		return err
	}
	defer store.Close()
	return store.Log.Snapshot().Pieces(func(journal.Position, []byte) error { return nil })
}

func TestAFlippedBitAnywhereCostsAtMostItsCommit(t *testing.T) {
	d := stored(t, 5, 10)
	path := filepath.Join(d.blocksFolder(), "1.blk")
	whole, err := os.ReadFile(path)
	must(t, err)
	lastRecord := bytes.LastIndex(whole, []byte("pontoon.journal.0")) - blockHeadBytes
	for offset := range whole {
		flipped := slices.Clone(whole)
		flipped[offset] ^= 1 << (offset % 8)
		must(t, os.WriteFile(path, flipped, 0o600))
		if kept := surviving(t, d); len(kept) < 4 || !slices.IsSorted(kept) {
			t.Fatalf("a flip at %d leaves %q", offset, kept)
		}
		if offset >= lastRecord {
			continue // which is like a torn write
		}
		if err := readAll(d); !errors.Is(err, journal.ErrDamaged) {
			t.Fatalf("a flip at %d gives %v", offset, err)
		} else if after, _ := os.ReadFile(path); !bytes.Equal(after, flipped) {
			t.Fatalf("a flip at %d has had the file changed", offset)
		}
	}
}

func TestTheServerIsNotLeftToCutADamagedBlockShort(t *testing.T) {
	for _, when := range []string{"after a crash", "while it runs"} {
		t.Run(when, func(t *testing.T) {
			d := stored(t, 24, 900_000)
			path := filepath.Join(d.blocksFolder(), "2.blk")
			content, err := os.ReadFile(path)
			must(t, err)
			content[3] ^= 0x40 // of the first record's length
			if when == "after a crash" {
				must(t, os.WriteFile(path, content, 0o600))
				d.noteStopped(false)
				err = readAll(d)
			} else {
				store, openErr := d.Open(zerolog.Nop())
				must(t, errors.Join(openErr, os.WriteFile(path, content, 0o600)))
				err = store.Log.Snapshot().Pieces(func(journal.Position, []byte) error { return nil })
				store.Close()
			}
			if kept := surviving(t, d); !errors.Is(err, journal.ErrDamaged) || len(kept) != 24 {
				t.Errorf("%q are left after %v", kept, err)
			}
		})
	}
}

func TestAnInterruptedReplacementIsFinishedByTheNextLock(t *testing.T) {
	for steps := range 3 {
		d := stored(t, 5, 10)
		must(t, d.build(func(log *journal.Log) error { return errors.Join(log.Fence(), log.Commit(1, []byte("new"))) }))
		built := filepath.Join(d.path, builtName)
		must(t, os.Rename(filepath.Join(d.path, incomingName), built))
		if steps > 0 {
			_, err := d.setAside()
			must(t, err)
		}
		if steps > 1 {
			must(t, os.Rename(filepath.Join(built, streamsName), filepath.Join(d.path, streamsName)))
		}
		must(t, d.Close())
		aside := filepath.Join(d.path, "damaged-*", streamsName)
		_, commits := recovered(t, lock(t, d.path))
		if kept, _ := filepath.Glob(aside); len(commits) != 1 || string(commits[0]) != "new" || len(kept) != 1 {
			t.Errorf("after %d steps the store has %q, and %v are set aside", steps, commits, kept)
		}
	}
}

func TestAStoreThatHasGoneDoesNotPassForANewOne(t *testing.T) {
	d := stored(t, 2, 10)
	must(t, os.RemoveAll(filepath.Join(d.path, streamsName)))
	if _, err := d.Open(zerolog.Nop()); err == nil || Exists(d.path) {
		t.Errorf("got %v", err)
	}
}

func TestAMissingWitnessIsLogged(t *testing.T) {
	d := stored(t, 2, 10)
	must(t, d.witness.Truncate(0))
	var log bytes.Buffer
	store, err := d.Open(zerolog.New(&log).Level(zerolog.WarnLevel))
	must(t, err)
	if store.Close(); !bytes.Contains(log.Bytes(), []byte("witness is missing")) {
		t.Errorf("the log has %q", &log)
	}
}
