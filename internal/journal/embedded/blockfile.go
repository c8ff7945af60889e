package embedded

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strconv"
	"strings"
	"syscall"

	"pontoon/internal/journal"
)

// A record in one of the server's block files is its length (4 bytes), sequence (8), time (8) and
// the length of its subject (2), then the subject, any headers behind their length (4), the data, and
// a hash (8). All is little-endian.
const (
	blockHeadBytes = 22
	blockHashBytes = 8
	flagHeaders    = 1 << 31 // in the length
	flagsNoRecord  = 3 << 62 // in the sequence: it is erased, or a tombstone

	// windowBytes is read at a time to find records, and the part before a record's data must fit lookBytes.
	windowBytes, lookBytes = 4 << 10, 512
	// markBytes is the most that must be passed over to find a record.
	markBytes = 16 << 10
)

var errNotInFile = errors.New("the record is not where it was expected")

// located is a record in a block file.
type located struct {
	sequence           journal.Sequence // zero if it is erased, or a tombstone
	start, data, after int64            // the offsets of the record, of its data, and of the next record
}

// locate reads the start of the record at an offset, and reports whether it can be one.
func locate(head []byte, offset int64) (located, bool) {
	if len(head) < blockHeadBytes {
		return located{}, false
	}
	length, sequence := binary.LittleEndian.Uint32(head), binary.LittleEndian.Uint64(head[4:])
	size, data := int64(length&^flagHeaders), subjectEnd(head)
	if length&flagHeaders != 0 {
		if data+4 > int64(len(head)) {
			return located{}, false
		}
		data += 4 + int64(binary.LittleEndian.Uint32(head[data:]))
	}
	if sequence&flagsNoRecord != 0 {
		sequence = 0
	}
	return located{journal.Sequence(sequence), offset, offset + data, offset + size}, data+blockHashBytes <= size
}

func subjectEnd(head []byte) int64 {
	return blockHeadBytes + int64(binary.LittleEndian.Uint16(head[20:]))
}

func (l located) dataEnd() int64 { return l.after - blockHashBytes }

// hashed returns what a record's hash covers, which is all but its lengths.
func (l located) hashed(content []byte) [3][]byte {
	record := content[l.start:l.dataEnd()]
	subject, rest := subjectEnd(record), subjectEnd(record)
	if binary.LittleEndian.Uint32(record)&flagHeaders != 0 {
		rest += 4
	}
	return [3][]byte{record[4:20], record[blockHeadBytes:subject], record[rest:]}
}

// openBlock has the flag that spares the runtime four calls to find that a file cannot be polled.
func openBlock(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// walk visits the records from an offset on, until visit returns false or there is no more. The last
// may be one that is still being written.
func walk(file *os.File, offset int64, visit func(located) bool) error {
	var buffer [windowBytes]byte
	var window []byte // from offset on
	for {
		if len(window) < lookBytes {
			n, err := file.ReadAt(buffer[:], offset)
			if err != nil && !errors.Is(err, io.EOF) {
				return err
			}
			window = buffer[:n]
		}
		l, ok := locate(window, offset)
		if !ok && len(window) < lookBytes {
			return nil
		} else if !ok || l.after-offset > maxPayloadBytes+lookBytes {
			return errNotInFile
		} else if l.sequence != 0 && !visit(l) {
			return nil
		}
		offset, window = l.after, window[min(l.after-offset, int64(len(window))):]
	}
}

// listBlocks returns the files in a folder, oldest first, with no marks.
func listBlocks(folder string) (all []*block, err error) {
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		digits, isBlock := strings.CutSuffix(entry.Name(), ".blk")
		if number, err := strconv.Atoi(digits); isBlock && err == nil {
			all = append(all, &block{number: number, path: filepath.Join(folder, entry.Name())})
		}
	}
	slices.SortFunc(all, func(a, b *block) int { return a.number - b.number })
	return all, err
}

// block is what is known of one file.
type block struct {
	number int
	path   string
	// marks has the first record, each large one, and enough of the others.
	marks []located
	// last is the last record that the marks cover.
	last located
}

// index extends the marks up to a sequence, if the file has it. It starts again if the server has
// rewritten the file, which it does to drop records from its front.
func (b *block) index(file *os.File, upTo journal.Sequence) error {
	var first located
	if err := walk(file, 0, func(l located) bool { first = l; return false }); err != nil {
		return err
	} else if first.sequence == 0 {
		return errNotInFile
	} else if b.marks == nil || b.marks[0] != first {
		b.marks, b.last = []located{first}, first
	}
	if b.last.sequence >= upTo {
		return nil
	}
	return walk(file, b.last.after, func(l located) bool {
		if l.after-b.marks[len(b.marks)-1].start > markBytes {
			b.marks = append(b.marks, l)
		}
		b.last = l
		return l.sequence < upTo
	})
}

// before returns the nearest known record at or before a sequence.
func (b *block) before(sequence journal.Sequence) located {
	i := sort.Search(len(b.marks), func(i int) bool { return b.marks[i].sequence > sequence })
	return b.marks[max(i-1, 0)]
}
