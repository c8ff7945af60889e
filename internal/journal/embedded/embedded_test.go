package embedded

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"pontoon/internal/journal"
)

func lock(t *testing.T, path string) *Dir {
	t.Helper()
	d, err := Lock(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = d.Close() })
	return d
}

func recovered(t *testing.T, d *Dir) (store *Store, commits [][]byte) {
	t.Helper()
	store, err := d.Open(zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(store.Close)
	if err := errors.Join(store.Log.Snapshot().Commits(func(_ journal.Position, data []byte) error {
		commits = append(commits, bytes.Clone(data))
		return nil
	}), store.Log.Fence()); err != nil {
		t.Fatal(err)
	}
	return store, commits
}

func TestCommitsLargerThanAPayloadSurviveARestartAndAPurge(t *testing.T) {
	d := lock(t, t.TempDir())
	store, _ := recovered(t, d)
	large := bytes.Repeat([]byte("0123456789"), 300_000)
	if err := errors.Join(store.Log.Commit(100, large), store.Log.Commit(4e6, large), store.Log.Commit(8e6, []byte("last")),
		store.Log.Checkpoint(8e6, 4e6)); err != nil {
		t.Fatal(err)
	}
	store.Close()

	store, commits := recovered(t, d)
	if len(commits) != 1 || string(commits[0]) != "last" {
		t.Fatalf("replayed %d commits", len(commits))
	}
	if got, err := store.Log.Read(4e6+5, len(large)-5); err != nil || !bytes.Equal(got, large[5:]) {
		t.Errorf("read %d bytes, %v", len(got), err)
	}
	if start, _, _ := store.Log.Bounds(); start != 4e6 {
		t.Errorf("the log starts at %d", start)
	}
}

func TestTheServerFsyncsAndListensNowhere(t *testing.T) {
	store, _ := recovered(t, lock(t, t.TempDir()))
	if !store.nats.JetStreamConfig().SyncAlways || store.nats.Addr() != nil {
		t.Errorf("JetStream has %+v, and listens on %v", store.nats.JetStreamConfig(), store.nats.Addr())
	}
}

func TestJetStreamFencesAnOldWriter(t *testing.T) {
	d := lock(t, t.TempDir())
	old, _ := recovered(t, d)
	rival, err := journal.Open(old.stream, d, journal.Lone)
	if err != nil {
		t.Fatal(err)
	}
	if err := rival.Fence(); err != nil {
		t.Fatal(err)
	}
	if err := old.Log.Commit(100, []byte("late")); !errors.Is(err, journal.ErrFenced) {
		t.Errorf("the old writer got %v", err)
	}
}

func TestAWritePastTheServersLimitFailsAndDiscardsNothing(t *testing.T) {
	d := lock(t, t.TempDir())
	d.freeBytes = 1 << 20
	store, _ := recovered(t, d)
	stored := 0
	for ; store.Log.Commit(journal.Position(stored+1)<<20, make([]byte, 100<<10)) == nil; stored++ {
		if stored > 20 {
			t.Fatal("the limit does not hold")
		}
	}
	store.Close()
	d.freeBytes = 1 << 30
	if _, commits := recovered(t, d); len(commits) != stored || stored == 0 {
		t.Errorf("%d commits are left of %d", len(commits), stored)
	}
}

func TestADirectoryHasOneOwner(t *testing.T) {
	path := t.TempDir()
	first := lock(t, path)
	if _, err := Lock(path); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Fatalf("the second got %v", err)
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	lock(t, path)
}
