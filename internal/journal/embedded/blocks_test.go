//go:build !windows

package embedded

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/rs/zerolog"

	"pontoon/internal/journal"
)

// counting is the server's own way to read.
type counting struct {
	journal.Stream
	reads int
}

func (c *counting) Read(from journal.Sequence, aheadBytes int) ([]journal.Record, error) {
	c.reads++
	return c.Stream.Read(from, aheadBytes)
}

func openBlocks(t *testing.T) (*blocks, *counting) {
	t.Helper()
	d := lock(t, t.TempDir())
	store, err := d.serve(zerolog.Nop())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(store.Close)
	server := &counting{Stream: store.stream}
	files, err := readingFiles(server, d.blocksFolder())
	if err != nil {
		t.Fatal(err)
	}
	return files, server
}

// This fails if a new version of the server changes its files, which would cost only speed.
func TestFilesGiveWhatWasAppendedThroughPurgesAndRewrites(t *testing.T) {
	files, server := openBlocks(t)
	random, noise := rand.New(rand.NewPCG(1, 0)), rand.NewChaCha8([32]byte{})
	written := map[journal.Sequence][]byte{}
	first, last := journal.Sequence(1), journal.Sequence(0)
	for step := range 600 {
		record := make([]byte, 1+random.IntN([]int{40, 3000, 3000, 900_000}[random.IntN(4)]))
		_, _ = noise.Read(record)
		var err error
		if last, err = files.Append(last, record)(); err != nil {
			t.Fatal(err)
		}
		written[last] = record
		if step%40 == 39 {
			if first += journal.Sequence(random.IntN(int(last-first) / 2)); files.Purge(first) != nil {
				t.Fatal("the purge failed")
			}
		}
		for _, from := range []journal.Sequence{first, last, first + journal.Sequence(random.IntN(int(last-first)+1))} {
			found, err := files.Read(from, random.IntN(2)*20_000)
			for i, got := range found {
				if got.Sequence != from+journal.Sequence(i) || !bytes.Equal(got.Data, written[got.Sequence]) {
					t.Fatalf("record %d from %d on is wrong", i, from)
				}
			}
			tail := make([]byte, len(written[from])/2)
			if err == nil && len(written[from]) >= markBytes {
				err = files.ReadAt(from, len(written[from])-len(tail), tail)
			} else {
				tail = nil
			}
			if err != nil || !bytes.HasSuffix(written[from], tail) {
				t.Fatalf("record %d: %v", from, err)
			}
		}
	}
	if server.reads > 0 {
		t.Errorf("the server was asked %d times", server.reads)
	}
	if found, err := files.Read(1, 0); err != nil || found[0].Sequence != first {
		t.Errorf("a read before the first record gives %v", err)
	}
}

func TestTheServerIsAskedForWhatTheFilesDoNotHave(t *testing.T) {
	files, server := openBlocks(t)
	for sequence := range journal.Sequence(3) {
		if _, err := files.Append(sequence, []byte{byte(sequence + 1)})(); err != nil {
			t.Fatal(err)
		}
	}
	files.folder = t.TempDir()
	for i, content := range []string{"", "short", string(bytes.Repeat([]byte{0xff}, 9000)), string(make([]byte, 9000))} {
		if err := os.WriteFile(filepath.Join(files.folder, "1.blk"), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if found, err := files.Read(2, 1000); err != nil || len(found) != 2 || found[1].Data[0] != 3 || server.reads != i+1 {
			t.Errorf("with a file of %d bytes: %v, %v", len(content), found, err)
		}
	}
}
