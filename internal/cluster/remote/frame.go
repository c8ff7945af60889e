package remote

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"pontoon/internal/fields"
)

// formatVersion rises with any change of what the frames hold.
const formatVersion = 1

// A frame is its length in four bytes, its kind, the id of an attachment, and what the kind says.
type frameKind uint8

const (
	// frameVersion is the client's first, and has formatVersion in place of an id.
	frameVersion frameKind = iota + 1
	// frameAttach has a Hello. The answer is frameWelcome, or frameRefused with an error.
	frameAttach
	frameWelcome
	frameRefused
	// frameRequests and frameEvents have items up to their end, each behind its weight.
	frameRequests
	frameEvents
	// frameCredit gives back weight. The server adds whether the attachment's pause waits for clients.
	frameCredit
	// frameEnding is Watcher.Ending. It needs no credit.
	frameEnding
	// frameForget empties the table of shared messages.
	frameForget
)

const (
	lengthBytes = 4
	// maxFrameBytes has room for a window of items and a message of the largest size that can be configured.
	maxFrameBytes = 1<<31 - 1
	// readBytes is the buffer that a conn keeps. A larger frame borrows one.
	readBytes = 16 << 10
	// maxPooledBytes is the largest buffer that is used again.
	maxPooledBytes = 8 << 20
)

var errMalformed = errors.New("the other node sent something malformed; check that all nodes run the same release")

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func freeBuffer(buffer *[]byte) {
	if cap(*buffer) <= maxPooledBytes {
		*buffer = (*buffer)[:0]
		buffers.Put(buffer)
	}
}

// readFrames hands each frame to handle, which must keep none of its memory, until either fails.
func readFrames(from io.Reader, handle func(kind frameKind, id uint64, d *decoder) error) error {
	in, d := bufio.NewReaderSize(from, readBytes), new(decoder)
	handleFrame := func(frame []byte) error {
		*d = decoder{Reader: fields.NewReader(frame)}
		kind, id := frameKind(d.Uint()), d.Uint()
		err := d.err()
		if err == nil {
			err = handle(kind, id, d)
		}
		if *d = (decoder{}); err != nil {
			return fmt.Errorf("%w (frame of kind %d: %w)", errMalformed, kind, err)
		}
		return nil
	}
	for {
		head, err := in.Peek(lengthBytes)
		if err != nil {
			return err
		}
		size := binary.LittleEndian.Uint32(head)
		if size > maxFrameBytes {
			return fmt.Errorf("%w (a frame of %d bytes)", errMalformed, size)
		}
		_, _ = in.Discard(lengthBytes) // they are in the buffer
		if err := readFrame(in, int(size), handleFrame); err != nil {
			return err
		}
	}
}

func readFrame(in *bufio.Reader, size int, handle func([]byte) error) error {
	if size <= readBytes {
		frame, err := in.Peek(size)
		if err != nil {
			return err
		}
		_, _ = in.Discard(size) // they are in the buffer, and stay there until the next read
		return handle(frame)
	}
	buffer := buffers.Get().(*[]byte)
	defer freeBuffer(buffer)
	// The buffer grows with what arrives, so that a wrong length costs nothing.
	for had := 0; had < size; had = len(*buffer) {
		more := min(size-had, max(3*had, 1<<20))
		*buffer = slices.Grow(*buffer, more)[:had+more]
		if _, err := io.ReadFull(in, (*buffer)[had:]); err != nil {
			return err
		}
	}
	return handle(*buffer)
}

// decoder reads the fields of a frame, and remembers the first failure.
type decoder struct {
	fields.Reader
	failure error
}

func (d *decoder) fail(err error) {
	if d.failure == nil {
		d.failure = err
	}
}

func (d *decoder) err() error {
	if d.failure != nil {
		return d.failure
	}
	return d.Err()
}

func (d *decoder) hasMore() bool { return len(d.Rest()) > 0 && d.err() == nil }

func (d *decoder) weight() int64 {
	weight := d.Uint()
	if weight > 1<<40 {
		d.fail(errors.New("an impossible weight"))
		return 0
	}
	return int64(weight)
}

// readList reads a count and as many items. It allocates only for those that are there.
func readList[T any](d *decoder, item func() T) (list []T) {
	for n := d.Count(); n > 0 && d.err() == nil; n-- {
		list = append(list, item())
	}
	return list
}
