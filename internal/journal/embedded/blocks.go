package embedded

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"pontoon/internal/journal"
)

// blocks is a stream that reads its records straight from the server's files. Asked for one record,
// the server would load a whole block of 8 MiB and hold up commits meanwhile, which makes messages
// that lie far apart a hundred times as slow to deliver.
//
// Whatever it does not find where expected, it asks the server for, and the journal checks all that
// it returns.
type blocks struct {
	journal.Stream
	folder string
	// first and last bound the sequences that the server has confirmed and not purged.
	first, last atomic.Uint64

	mu    sync.Mutex
	known []*block // in order, each with a mark
}

func readingFiles(stream journal.Stream, folder string) (*blocks, error) {
	state, err := stream.State()
	b := &blocks{Stream: stream, folder: folder}
	b.first.Store(uint64(state.First))
	b.last.Store(uint64(state.Last))
	return b, err
}

// Append implements journal.Stream.
func (b *blocks) Append(after journal.Sequence, record []byte) journal.Outcome {
	outcome := b.Stream.Append(after, record)
	return func() (journal.Sequence, error) {
		sequence, err := outcome()
		if err == nil {
			b.last.Store(uint64(sequence))
		}
		return sequence, err
	}
}

// Purge implements journal.Stream.
func (b *blocks) Purge(before journal.Sequence) error {
	b.first.Store(max(b.first.Load(), uint64(before)))
	return b.Stream.Purge(before)
}

// Read implements journal.Stream.
func (b *blocks) Read(from journal.Sequence, aheadBytes int) ([]journal.Record, error) {
	file, found, err := b.find(from, aheadBytes)
	if err != nil {
		return b.ask(from, aheadBytes)
	}
	defer func() { _ = file.Close() }() // it was only read
	start := found[0].data
	content := make([]byte, found[len(found)-1].dataEnd()-start)
	if _, err := file.ReadAt(content, start); err != nil {
		return b.ask(from, aheadBytes)
	}
	records := make([]journal.Record, len(found))
	for i, l := range found {
		records[i] = journal.Record{Sequence: l.sequence, Data: content[l.data-start : l.dataEnd()-start]}
	}
	return records, nil
}

// ask has the server read, unless a file that it would load is damaged and would be cut short.
func (b *blocks) ask(from journal.Sequence, aheadBytes int) ([]journal.Record, error) {
	if uint64(from) >= b.first.Load() && uint64(from) <= b.last.Load() {
		b.mu.Lock()
		holder := b.holder(from)
		b.mu.Unlock()
		all, _ := listBlocks(b.folder)
		// If a file's first record is damaged, the holder is the one before it.
		first := max(0, slices.IndexFunc(all, func(listed *block) bool { return holder != nil && listed.number == holder.number }))
		var reader blockReader
		for i := first; i < min(first+2, len(all)); i++ {
			if err := reader.check(all[i], i == len(all)-1); errors.Is(err, journal.ErrDamaged) {
				return nil, err
			}
		}
	}
	return b.Stream.Read(from, aheadBytes)
}

// IsExclusive implements journal.Exclusive, since the directory is locked.
func (*blocks) IsExclusive() {}

// ReadAt implements journal.Slicer. It trusts the marks, which a Read renews if the file has changed.
func (b *blocks) ReadAt(sequence journal.Sequence, offset int, into []byte) error {
	var mark located
	b.mu.Lock()
	block := b.holder(sequence)
	if block != nil {
		mark = block.before(sequence)
	}
	b.mu.Unlock()
	if mark.sequence != sequence {
		return errNotInFile
	}
	file, err := openBlock(block.path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // it was only read
	_, err = file.ReadAt(into, mark.data+int64(offset))
	return err
}

// holder returns the last known file that starts at or before a sequence, or nil.
func (b *blocks) holder(sequence journal.Sequence) *block {
	if i := sort.Search(len(b.known), func(i int) bool { return b.known[i].marks[0].sequence > sequence }); i > 0 {
		return b.known[i-1]
	}
	return nil
}

// find returns an open file, and in it the record with a sequence and those that follow up to aheadBytes.
func (b *blocks) find(from journal.Sequence, aheadBytes int) (file *os.File, found []located, err error) {
	last := journal.Sequence(b.last.Load())
	if uint64(from) < b.first.Load() || from > last {
		return nil, nil, errNotInFile
	}
	file, offset, err := b.open(from)
	if err != nil {
		return nil, nil, err
	}
	err = walk(file, offset, func(l located) bool {
		if l.sequence == from+journal.Sequence(len(found)) && l.sequence <= last {
			found = append(found, l)
			return l.after-found[0].start < int64(aheadBytes)
		}
		return l.sequence < from
	})
	if len(found) == 0 {
		_ = file.Close() // it was only read
		return nil, nil, cmp.Or(err, errNotInFile)
	}
	return file, found, nil
}

// open returns the file that has a sequence, and where to look for it.
func (b *blocks) open(sequence journal.Sequence) (*os.File, int64, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for listed := false; ; listed = true {
		if block := b.holder(sequence); block != nil {
			if file, err := openBlock(block.path); err == nil {
				if err := block.index(file, sequence); err == nil && block.last.sequence >= sequence {
					return file, block.before(sequence).start, nil
				}
				_ = file.Close() // it was only read
			}
		}
		if listed {
			return nil, 0, errNotInFile
		}
		b.list()
	}
}

// list learns of the files that have come and gone. One that cannot be read is left to the server.
func (b *blocks) list() {
	all, _ := listBlocks(b.folder)
	var current []*block
	for _, listed := range all {
		if i, found := slices.BinarySearchFunc(b.known, listed, func(a, b *block) int { return a.number - b.number }); found {
			current = append(current, b.known[i])
		} else if file, err := openBlock(listed.path); err == nil {
			if listed.index(file, 0) == nil {
				current = append(current, listed)
			}
			_ = file.Close() // it was only read
		}
	}
	b.known = current
}
