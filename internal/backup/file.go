package backup

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"pontoon/internal/fields"
	"pontoon/internal/journal"
)

// Magic starts every backup.
const Magic = "PONTOON BACKUP\n"

const (
	// fileVersion covers the frames. What is in them has the journal's own version.
	fileVersion = 1
	bufferBytes = 256 << 10
	// A frame is its kind, a position, a length and a checksum, then so many bytes and another checksum.
	frameHeadBytes, checksumBytes = 1 + 8 + 4, 4
)

// The kinds of frame, in the order that a file has them. The values never change.
const (
	frameHeader = 'H'
	frameCommit = 'C'
	framePiece  = 'P'
	frameEnd    = 'E'
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrBadFile is the error for input that is not a whole backup.
var ErrBadFile = errors.New("not a whole backup")

// fileWriter writes frames. Each checksum covers all frames so far, so none can be lost or moved.
type fileWriter struct {
	out      *bufio.Writer // it keeps the first error
	checksum uint32
	scratch  [frameHeadBytes]byte
}

func newFileWriter(out io.Writer, extent journal.Extent, origin Origin) *fileWriter {
	w := &fileWriter{out: bufio.NewWriterSize(out, bufferBytes)}
	var header []byte
	for _, n := range []uint64{
		fileVersion, journal.FormatVersion, uint64(origin.TakenAtMs), fields.Flags(origin.Running),
		uint64(extent.Incarnation), uint64(extent.Start), uint64(extent.ReplayFrom), uint64(extent.End),
	} {
		header = fields.AppendUint(header, n)
	}
	_, _ = w.out.WriteString(Magic)
	_ = w.frame(frameHeader, 0, header)
	return w
}

func (w *fileWriter) frame(kind byte, at journal.Position, data []byte) error {
	head := binary.LittleEndian.AppendUint64(append(w.scratch[:0], kind), uint64(at))
	head = binary.LittleEndian.AppendUint32(head, uint32(len(data)))
	_ = w.checked(head)
	return w.checked(data)
}

func (w *fileWriter) checked(data []byte) error {
	w.checksum = crc32.Update(w.checksum, castagnoli, data)
	_, _ = w.out.Write(data)
	_, err := w.out.Write(binary.LittleEndian.AppendUint32(w.scratch[:0], w.checksum))
	return err
}

func (w *fileWriter) commit(at journal.Position, data []byte) error {
	return w.frame(frameCommit, at, data)
}

func (w *fileWriter) piece(at journal.Position, data []byte) error {
	return w.frame(framePiece, at, data)
}

func (w *fileWriter) end() error {
	_ = w.frame(frameEnd, 0, nil)
	return w.out.Flush()
}

// File is a backup that is being read, from its start to its end. It is a Source.
type File struct {
	Origin
	extent   journal.Extent
	in       *bufio.Reader
	offset   int64
	checksum uint32

	// The frame that has been read, and not yet visited.
	kind byte
	at   journal.Position
	data bytes.Buffer
}

// Open reads the start of a backup.
func Open(in io.Reader) (*File, error) {
	f := &File{in: bufio.NewReaderSize(in, bufferBytes)}
	if err := f.read(len(Magic)); err != nil && !errors.Is(err, ErrBadFile) {
		return nil, err
	} else if start := f.data.String(); start != Magic {
		if len(start) > 1 && start[:2] == "\x1f\x8b" {
			return nil, fmt.Errorf("%w: it is compressed with gzip; unpack it first", ErrBadFile)
		}
		return nil, fmt.Errorf("%w: `pontoon store export` did not write it", ErrBadFile)
	}
	if err := f.next(); err != nil {
		return nil, err
	}
	r := fields.NewReader(f.data.Bytes())
	if file, format := r.Uint(), r.Uint(); file > fileVersion || format > journal.FormatVersion {
		return nil, fmt.Errorf("a later release wrote the backup, in version %d with store format %d; this one reads up to %d and %d",
			file, format, fileVersion, journal.FormatVersion)
	}
	f.TakenAtMs = int64(r.Uint())
	r.Flags(&f.Running)
	f.extent = journal.Extent{
		Incarnation: uint32(r.Uint()), Start: journal.Position(r.Uint()), ReplayFrom: journal.Position(r.Uint()), End: journal.Position(r.Uint()),
	}
	if r.Err() != nil || f.kind != frameHeader {
		return nil, fmt.Errorf("%w: it has no header", ErrBadFile)
	}
	return f, f.next()
}

// Extent implements Source.
func (f *File) Extent() journal.Extent { return f.extent }

// Commits implements Source.
func (f *File) Commits(visit journal.Visit) error { return f.visitAll(frameCommit, visit) }

// Pieces implements Source. It succeeds only if the file is whole.
func (f *File) Pieces(visit journal.Visit) error {
	if err := f.visitAll(framePiece, visit); err != nil {
		return err
	} else if f.kind != frameEnd {
		return fmt.Errorf("%w: the frame before byte %d is out of place", ErrBadFile, f.offset)
	} else if _, err := f.in.Peek(1); err == nil {
		return fmt.Errorf("%w: it goes on after its end, at byte %d", ErrBadFile, f.offset)
	}
	return nil
}

func (f *File) visitAll(kind byte, visit journal.Visit) (err error) {
	for err == nil && f.kind == kind {
		if err = visit(f.at, f.data.Bytes()); err == nil {
			err = f.next()
		}
	}
	return err
}

func (f *File) next() error {
	if err := f.readChecked(frameHeadBytes); err != nil {
		return err
	}
	head := f.data.Bytes()
	f.kind, f.at = head[0], journal.Position(binary.LittleEndian.Uint64(head[1:]))
	size := binary.LittleEndian.Uint32(head[9:])
	if f.at > math.MaxInt64 {
		return fmt.Errorf("%w: the frame before byte %d has no real position", ErrBadFile, f.offset)
	}
	return f.readChecked(int(size))
}

func (f *File) readChecked(size int) error {
	start := f.offset
	if err := f.read(size + checksumBytes); err != nil {
		return err
	}
	f.checksum = crc32.Update(f.checksum, castagnoli, f.data.Bytes()[:size])
	if f.checksum != binary.LittleEndian.Uint32(f.data.Bytes()[size:]) {
		return fmt.Errorf("%w: what starts at byte %d fails its checksum", ErrBadFile, start)
	}
	f.data.Truncate(size)
	return nil
}

// read fills data. That grows with the bytes that come, never with a length that they claim.
func (f *File) read(size int) error {
	for f.data.Reset(); f.data.Len() < size; {
		some, err := f.in.Peek(min(size-f.data.Len(), bufferBytes))
		f.data.Write(some)
		f.offset += int64(len(some))
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return fmt.Errorf("%w: it is cut short after %d bytes", ErrBadFile, f.offset)
		} else if err != nil {
			return err
		}
		_, _ = f.in.Discard(len(some)) // they are in the buffer
	}
	return nil
}
