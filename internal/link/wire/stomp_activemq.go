package wire

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"pontoon/internal/link/mapping"
	"pontoon/internal/stomp/frame"
)

// ActiveMQ's limits for a frame, which cannot be configured.
const (
	activeMQMaxLineBytes = 10 << 10
	activeMQMaxHeaders   = 1000
)

// checkActiveMQHeaders finds what ActiveMQ would stop reading at. It takes the rest for further frames.
func checkActiveMQHeaders(version frame.Version, headers []frame.Header) error {
	if len(headers) > activeMQMaxHeaders {
		return fmt.Errorf("it has more than ActiveMQ's limit of %d headers", activeMQMaxHeaders)
	}
	for _, h := range headers {
		// An escape makes one byte three at most.
		if 3*(len(h.Name)+len(h.Value)+1) > activeMQMaxLineBytes && len(version.AppendHeader(nil, h.Name, h.Value)) > activeMQMaxLineBytes {
			return fmt.Errorf("the header %.100q is over ActiveMQ's limit of %d bytes", h.Name, activeMQMaxLineBytes)
		}
	}
	return nil
}

// Err gives the likely cause when ActiveMQ hangs up on a new subscriber, since it gives none.
func (s *stompPeer) Err() error {
	err := s.line.Err()
	if s.is(mapping.ActiveMQ) && s.options.Receives && errors.Is(err, errHungUp) && time.Since(s.began) < connectTime {
		return fmt.Errorf("%w, as ActiveMQ does while the next message is an ObjectMessage of a class that it lacks or does not trust", err)
	}
	return err
}

// keepsJavaText reports whether a server is an ActiveMQ up to 5.17, which copies the bytes of a text between
// STOMP and JMS. Its JMS client then throws on a character of four bytes, and writes one as six.
func keepsJavaText(server string) bool {
	var minor int
	_, err := fmt.Sscanf(server, "ActiveMQ/5.%d", &minor)
	return err == nil && minor <= 17
}

// toJavaText writes each character of four bytes as two surrogates. The text is valid UTF-8.
func toJavaText(text []byte) []byte {
	if !slices.ContainsFunc(text, func(b byte) bool { return b >= 0xF0 }) {
		return text
	}
	java := make([]byte, 0, len(text)+len(text)/2)
	for _, r := range string(text) {
		if utf16.RuneLen(r) == 1 {
			java = utf8.AppendRune(java, r)
			continue
		}
		high, low := utf16.EncodeRune(r)
		for _, half := range [...]rune{high, low} {
			java = append(java, 0xED, 0x80|byte(half>>6)&0x3F, 0x80|byte(half)&0x3F)
		}
	}
	return java
}

// fromJavaText turns modified UTF-8 into UTF-8. It leaves UTF-8 alone, and whatever is neither.
func fromJavaText(java []byte) []byte {
	if utf8.Valid(java) {
		return java
	}
	surrogate := func(b []byte) rune { return 0xD000 | rune(b[1]&0x3F)<<6 | rune(b[2]&0x3F) }
	text := make([]byte, 0, len(java))
	for rest := java; len(rest) > 0; {
		switch {
		case bytes.HasPrefix(rest, []byte{0xC0, 0x80}):
			text, rest = append(text, 0), rest[2:]
		case len(rest) >= 6 && rest[0] == 0xED && rest[1]&0xF0 == 0xA0 && rest[3] == 0xED && rest[4]&0xF0 == 0xB0:
			text, rest = utf8.AppendRune(text, utf16.DecodeRune(surrogate(rest), surrogate(rest[3:]))), rest[6:]
		default:
			text, rest = append(text, rest[0]), rest[1:]
		}
	}
	if !utf8.Valid(text) {
		return java
	}
	return text
}
