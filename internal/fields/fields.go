// Package fields reads and writes the primitives of the stored format: variable-length
// integers, and strings behind their length.
package fields

import (
	"encoding/binary"
	"errors"
)

// errShort is the error for input that ends inside a field.
var errShort = errors.New("a field is cut short")

// AppendUint appends a variable-length integer.
func AppendUint[T ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~int | ~int64](dst []byte, n T) []byte {
	return binary.AppendUvarint(dst, uint64(n))
}

// AppendText appends a string or bytes behind their length.
func AppendText[T ~string | ~[]byte](dst []byte, s T) []byte {
	return append(AppendUint(dst, len(s)), s...)
}

// Flags packs booleans into an integer, the first in the lowest bit.
func Flags(bits ...bool) uint64 {
	var n uint64
	for i, bit := range bits {
		if bit {
			n |= 1 << i
		}
	}
	return n
}

// Reader decodes fields. It remembers a failure, so that a caller checks Err once at the end.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader returns a reader of data.
func NewReader(data []byte) Reader { return Reader{rest: data} }

// Uint reads a variable-length integer.
func (r *Reader) Uint() uint64 {
	n, size := binary.Uvarint(r.rest)
	if size <= 0 {
		r.rest, r.failed = nil, true
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

// Flags reads what the function Flags packed.
func (r *Reader) Flags(bits ...*bool) {
	n := r.Uint()
	for i, bit := range bits {
		*bit = n&(1<<i) != 0
	}
}

// Bytes reads bytes behind their length. The result shares the reader's memory.
func (r *Reader) Bytes() []byte {
	n := r.Count()
	field := r.rest[:n:n]
	r.rest = r.rest[n:]
	return field
}

// Text reads a string behind its length.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Count reads the length of a list, which cannot exceed the bytes that are left.
func (r *Reader) Count() int {
	n := r.Uint()
	if n > uint64(len(r.rest)) {
		r.rest, r.failed = nil, true
		return 0
	}
	return int(n)
}

// Rest returns the bytes that are not yet read.
func (r *Reader) Rest() []byte { return r.rest }

// Err reports whether any read failed.
func (r *Reader) Err() error {
	if r.failed {
		return errShort
	}
	return nil
}
