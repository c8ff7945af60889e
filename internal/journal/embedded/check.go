package embedded

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/minio/highwayhash"

	"pontoon/internal/journal"
	"pontoon/internal/journal/natsstream"
)

// maxCheckers bounds the blocks that are in memory at once.
const maxCheckers = 4

// A server that meets a bad record cuts off the rest of its block, up to 8 MiB of commits that were
// acknowledged and are whole. So the files are checked before a server reads them, and salvage reads
// them without one.

// blockReader reads whole block files. It is for one goroutine.
type blockReader struct {
	content bytes.Buffer
	hash    hash.Hash64
}

func (r *blockReader) load(b *block) error {
	key := sha256.Sum256(fmt.Appendf(nil, "%s-%d", natsstream.Name(journal.Lone), b.number))
	file, err := os.Open(b.path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	r.content.Reset()
	if info, err := file.Stat(); err == nil {
		r.content.Grow(int(info.Size()) + bytes.MinRead)
	}
	if _, err = r.content.ReadFrom(file); err == nil {
		r.hash, err = highwayhash.New64(key[:])
	}
	return err
}

// soundAt returns the record at an offset, if one is there and has the right hash.
func (r *blockReader) soundAt(offset int64) (located, bool) {
	content := r.content.Bytes()
	l, ok := locate(content[offset:], offset)
	if !ok || l.after > int64(len(content)) {
		return l, false
	}
	r.hash.Reset()
	for _, covered := range l.hashed(content) {
		_, _ = r.hash.Write(covered) // a hash takes everything
	}
	var sum [blockHashBytes]byte
	return l, bytes.Equal(r.hash.Sum(sum[:0]), content[l.dataEnd():l.after])
}

// nextSound returns the offset of the first sound record after a bad one, or else the file's size.
func (r *blockReader) nextSound(bad int64) int64 {
	content, subject := r.content.Bytes(), []byte(natsstream.Subject(journal.Lone))
	if l, ok := locate(content[bad:], bad); ok && l.after < int64(len(content)) {
		if _, sound := r.soundAt(l.after); sound {
			return l.after
		}
	}
	for from := bad + blockHeadBytes + 1; from < int64(len(content)); from++ {
		found := bytes.Index(content[from:], subject)
		if found < 0 {
			break
		}
		from += int64(found)
		if _, sound := r.soundAt(from - blockHeadBytes); sound {
			return from - blockHeadBytes
		}
	}
	return int64(len(content))
}

// check reports damage in a block. The last may end in a torn write.
func (r *blockReader) check(b *block, isLast bool) error {
	if err := r.load(b); err != nil {
		return err
	}
	for offset, size := int64(0), int64(r.content.Len()); offset < size; {
		l, sound := r.soundAt(offset)
		if !sound && isLast && r.nextSound(offset) == size {
			break
		} else if !sound {
			return fmt.Errorf("%w: its file %d.blk is unreadable at byte %d", journal.ErrDamaged, b.number, offset)
		}
		offset = l.after
	}
	return nil
}

// records visits the data of each record in a block, and of a damaged one what may be its data.
func (r *blockReader) records(b *block, visit func([]byte) error) (err error) {
	err = r.load(b)
	content := r.content.Bytes()
	for offset := int64(0); err == nil && offset < int64(len(content)); {
		l, sound := r.soundAt(offset)
		if sound && l.sequence != 0 {
			err = visit(content[l.data:l.dataEnd()])
		} else if !sound {
			// If only what the server puts around it is damaged, the journal's own checksum still holds.
			l.after = r.nextSound(offset)
			if start := bytes.Index(content[offset:l.after], []byte(journal.Magic)); start >= 0 && offset+int64(start) < l.dataEnd() {
				err = visit(content[offset+int64(start) : l.dataEnd()])
			}
		}
		offset = l.after
	}
	return err
}

// Check reads every block file, and reports the first damage. No server may be running on the directory.
func (d *Dir) Check(progress func(done, total int64)) error {
	all, err := listBlocks(d.blocksFolder())
	if err != nil {
		return err
	}
	var next atomic.Int64
	var checkers sync.WaitGroup
	problems := make([]error, len(all))
	for range min(runtime.GOMAXPROCS(0), maxCheckers) {
		checkers.Go(func() {
			var reader blockReader
			// The newest go first, so that the server's own reading starts with what is still cached.
			for done := next.Add(1); done <= int64(len(all)); done = next.Add(1) {
				progress(done, int64(len(all)))
				i := len(all) - int(done)
				problems[i] = reader.check(all[i], done == 1)
			}
		})
	}
	checkers.Wait()
	return cmp.Or(problems...)
}

// checkBeforeStart checks what the server is about to read: after an orderly stop only the blocks at the two ends.
func (d *Dir) checkBeforeStart() error {
	if !d.wasStopped() {
		return d.Check(func(_, _ int64) {})
	}
	all, err := listBlocks(d.blocksFolder())
	if err != nil || len(all) == 0 {
		return err
	}
	var reader blockReader
	return cmp.Or(reader.check(all[0], len(all) == 1), reader.check(all[len(all)-1], true))
}

// Survey returns what is left of a store that does not open. It changes nothing.
func (d *Dir) Survey(progress func(done, total int64)) (*journal.Remains, error) {
	all, err := listBlocks(d.blocksFolder())
	if err != nil {
		return nil, err
	}
	var reader blockReader
	remains, err := journal.Survey(func(visit func([]byte) error) error {
		for i, b := range all {
			progress(int64(i), int64(len(all)))
			if err := reader.records(b, visit); err != nil {
				return err
			}
		}
		return nil
	}, d)
	progress = func(_, _ int64) {} // later passes report their own
	return remains, err
}
