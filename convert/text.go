package convert

import (
	"encoding/binary"
	"unicode"
	"unicode/utf8"

	"pontoon/internal/message"
)

// IsText decides between a JMS TextMessage and a BytesMessage.
func IsText(m *message.Message) bool {
	switch {
	case m.Format == message.FormatBytes:
		return false
	case m.Format == message.FormatText || m.BodyType == message.BodyText:
		return utf8.Valid(m.Body)
	default:
		return m.BodyType == message.BodyAutomatic && looksLikeText(m.Body)
	}
}

// looksLikeText reports whether data is UTF-8 with no control character but tab, CR and LF.
func looksLikeText(data []byte) bool {
	word := binary.LittleEndian.Uint64
	for len(data) > 0 {
		for len(data) >= 32 && (unusual(word(data))|unusual(word(data[8:]))|unusual(word(data[16:]))|unusual(word(data[24:])))&tops == 0 {
			data = data[32:]
		}
		for len(data) >= 8 && unusual(word(data))&tops == 0 {
			data = data[8:]
		}
		for next := len(data) - 8; len(data) > max(next, 0); {
			r, size := utf8.DecodeRune(data)
			if r == utf8.RuneError && size == 1 || unicode.IsControl(r) && r != '\t' && r != '\r' && r != '\n' {
				return false
			}
			data = data[size:]
		}
	}
	return true
}

const (
	ones = 0x0101010101010101
	tops = 0x80 * ones
)

// unusual has none of tops if all eight bytes are from 0x20 to 0x7E. The lowest byte that is not gets no
// carry from below, and sets its top bit in one term or the other.
func unusual(word uint64) uint64 { return (word - 0x20*ones) | (word + ones) }
