package embedded

import (
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sort"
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
	sequence           journal.Sequence
	start, data, after int64 // the offsets of the record, of its data, and of the next record
}

func (l located) dataEnd() int64 { return l.after - blockHashBytes }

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
			} else if window = buffer[:n]; n < blockHeadBytes {
				return nil
			}
		}
		length, sequence := binary.LittleEndian.Uint32(window), binary.LittleEndian.Uint64(window[4:])
		size, data := int64(length&^flagHeaders), blockHeadBytes+int64(binary.LittleEndian.Uint16(window[20:]))
		if length&flagHeaders != 0 {
			if data+4 > int64(len(window)) {
				return nil
			}
			data += 4 + int64(binary.LittleEndian.Uint32(window[data:]))
		}
		if data+blockHashBytes > size || size > maxPayloadBytes+lookBytes {
			return errNotInFile
		}
		if sequence != 0 && sequence&flagsNoRecord == 0 && !visit(located{journal.Sequence(sequence), offset, offset + data, offset + size}) {
			return nil
		}
		offset, window = offset+size, window[min(size, int64(len(window))):]
	}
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
