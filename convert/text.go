package convert

import (
	"encoding/base64"
	"encoding/binary"
	"strings"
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
		for len(data) >= 32 && unusual(word(data))|unusual(word(data[8:]))|unusual(word(data[16:]))|unusual(word(data[24:])) == 0 {
			data = data[32:]
		}
		for len(data) >= 8 && unusual(word(data)) == 0 {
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

// unusual is zero if all eight bytes are from 0x20 to 0x7E, which alone set no top bit in any term.
func unusual(word uint64) uint64 {
	const ones = 0x0101010101010101
	return ((word - 0x20*ones) | (word + ones) | word) & (0x80 * ones)
}

const base64Prefix = "base64,"

// correlationHeader writes correlation data as a header. It and correlationData are inverses, so a
// header is taken for base64 only if this function could have written it.
func (p *Peer) correlationHeader(data []byte) string {
	if p.needsBase64(data) {
		return base64Prefix + base64.StdEncoding.EncodeToString(data)
	}
	return string(data)
}

// correlationData returns the bytes that a header stands for, and whether they are the header's own.
func (p *Peer) correlationData(header string) (data []byte, literal bool) {
	if decoded, ok := decodeBase64(header); ok && p.needsBase64(decoded) {
		return decoded, false
	}
	return []byte(header), true
}

func (p *Peer) needsBase64(data []byte) bool {
	for {
		if !looksLikeText(data) || !p.carries(string(data)) {
			return true
		}
		// Text that would be taken for base64 must be wrapped as well. It shrinks with each round.
		var ok bool
		if data, ok = decodeBase64(string(data)); !ok {
			return false
		}
	}
}

// echoes reports whether another client's correlation-id can be shown to the peer as it is: the peer
// can carry it, and its answer will not be taken for base64.
func (p *Peer) echoes(header string) bool {
	decoded, isBase64 := decodeBase64(header)
	return p.carries(header) && (!isBase64 || !p.needsBase64(decoded))
}

// carries reports whether a header value comes back from the peer as it was sent.
func (p *Peer) carries(value string) bool {
	switch p.Version {
	case "1.0":
		return !strings.ContainsAny(value, "\r\n") && strings.TrimSpace(value) == value
	case "1.1":
		return !strings.Contains(value, "\r")
	}
	return true
}

func decodeBase64(header string) ([]byte, bool) {
	encoded, found := strings.CutPrefix(header, base64Prefix)
	if !found {
		return nil, false
	}
	data, err := base64.StdEncoding.DecodeString(encoded)
	return data, err == nil && base64.StdEncoding.EncodeToString(data) == encoded
}
