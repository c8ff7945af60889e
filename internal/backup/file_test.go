package backup_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"pontoon/internal/backup"
	"pontoon/internal/entry"
	"pontoon/internal/journal"
	"pontoon/internal/journal/journaltest"
	"pontoon/internal/message"
)

// sample returns a journal whose messages span records. The first is dead.
func sample(t testing.TB) *journal.Snapshot {
	t.Helper()
	stream := journaltest.New(300)
	log, err := journal.Open(stream, stream, journal.Lone)
	if err != nil {
		t.Fatal(err)
	}
	w := entry.Writer{At: journal.CommitOverhead}
	for _, body := range []string{"replaced", strings.Repeat("long", 60), "short"} {
		name := map[bool]string{true: "a", false: "b"}[body == "short"]
		w.Retain(entry.Retain{Topic: name, Ref: w.Body(&message.Message{Topic: name, Body: []byte(body)})})
	}
	if err := errors.Join(log.Fence(), log.Commit(w.At, w.Data)); err != nil {
		t.Fatal(err)
	}
	return log.Snapshot()
}

func exported(t testing.TB) []byte {
	t.Helper()
	var content bytes.Buffer
	if _, err := backup.Export(&content, sample(t), backup.Origin{}, noProgress); err != nil {
		t.Fatal(err)
	}
	return content.Bytes()
}

func check(content []byte) (backup.Summary, error) {
	file, err := backup.Open(bytes.NewReader(content))
	if err != nil {
		return backup.Summary{}, err
	}
	return backup.Import(backup.Nowhere{}, file, time.Now(), noProgress)
}

func TestOnlyADumpHoldsDeadMessages(t *testing.T) {
	var dump bytes.Buffer
	if err := backup.Dump(&dump, sample(t), backup.Origin{}); err != nil {
		t.Fatal(err)
	}
	for content, holdsDead := range map[string]bool{string(exported(t)): false, dump.String(): true} {
		summary, err := check([]byte(content))
		if err != nil || summary.Messages != 2 || summary.Retained != 2 || strings.Contains(content, "replaced") != holdsDead {
			t.Errorf("%q has %v, %v", content, summary, err)
		}
	}
}

func TestEveryChangeToAFileIsFound(t *testing.T) {
	whole := exported(t)
	changed := [][]byte{append(slices.Clone(whole), 0), []byte("\x1f\x8bpacked")}
	for i := range whole {
		flipped := slices.Clone(whole)
		flipped[i] ^= 0x80
		changed = append(changed, flipped, whole[:i])
	}
	for _, content := range changed {
		if _, err := check(content); !errors.Is(err, backup.ErrBadFile) {
			t.Fatalf("%q gives %v", content, err)
		}
	}
}

type fullDisk struct{}

var errFull = errors.New("the disk is full")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestAFailedWriteFailsTheExport(t *testing.T) {
	if _, err := backup.Export(fullDisk{}, sample(t), backup.Origin{}, noProgress); !errors.Is(err, errFull) {
		t.Errorf("got %v", err)
	}
}

func FuzzAFileIsReadOrRefused(f *testing.F) {
	whole := exported(f)
	f.Add(whole)
	f.Add([]byte(backup.Magic + "H12345678\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, content []byte) {
		if summary, err := check(content); err == nil && summary.Bytes > int64(len(content)) {
			t.Errorf("%d bytes hold %v", len(content), summary)
		}
	})
}
