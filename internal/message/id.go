package message

import (
	"strconv"
	"strings"
)

// Serial numbers a message within its store. The top 12 bits are the member that accepted it,
// which is 0 on a lone gateway, and the rest is that member's counter.
type Serial uint64

// CounterBits is the width of a serial's counter.
const CounterBits = 52

// ID names a message for good: it stays the same across redelivery and restart.
type ID struct {
	Incarnation uint32 // drawn at random when the store was made
	Serial      Serial
}

// Append appends the id as text, which holds only letters, digits and one hyphen.
func (id ID) Append(dst []byte) []byte {
	return appendBase36(append(appendBase36(dst, uint64(id.Incarnation)), '-'), uint64(id.Serial))
}

// appendBase36 is strconv.AppendUint with a constant base, which takes no division. Each STOMP delivery has an id or two.
func appendBase36(dst []byte, n uint64) []byte {
	const digits = "0123456789abcdefghijklmnopqrstuvwxyz"
	var text [13]byte // as many as 64 bits take
	start := len(text) - 1
	for ; n >= 36; n /= 36 {
		text[start] = digits[n%36]
		start--
	}
	text[start] = digits[n]
	return append(dst, text[start:]...)
}

func (id ID) String() string { return string(id.Append(nil)) }

// ParseID is the inverse of String.
func ParseID(text string) (id ID, ok bool) {
	left, right, _ := strings.Cut(text, "-")
	incarnation, leftErr := strconv.ParseUint(left, 36, 32)
	serial, rightErr := strconv.ParseUint(right, 36, 64)
	return ID{uint32(incarnation), Serial(serial)}, leftErr == nil && rightErr == nil
}
