// Package frame is the wire format of STOMP 1.0, 1.1 and 1.2, for servers and clients alike.
package frame

import (
	"strings"

	"pontoon/internal/message"
)

// Version is a version of STOMP. It decides how headers are escaped.
type Version string

// The versions.
const (
	V10 Version = "1.0"
	V11 Version = "1.1"
	V12 Version = "1.2"
)

// Header is a header with its escapes undone.
type Header = message.Property

// Frame is one frame.
type Frame struct {
	Command string
	Headers []Header
	Body    []byte
}

// Lookup returns the first value of a header, which is the one that counts.
func (f *Frame) Lookup(name string) (string, bool) {
	for _, h := range f.Headers {
		if h.Name == name {
			return h.Value, true
		}
	}
	return "", false
}

// Get returns the first value of a header, or nothing.
func (f *Frame) Get(name string) string {
	value, _ := f.Lookup(name)
	return value
}

// escaping returns the version whose escapes a frame uses. The frames that settle the version
// have none.
func (v Version) escaping(command string) Version {
	if v == "" || command == "CONNECT" || command == "STOMP" || command == "CONNECTED" {
		return V10
	}
	return v
}

// Append encodes a frame as it is, adding no header of its own.
func (v Version) Append(dst []byte, f *Frame) []byte {
	dst = append(append(dst, f.Command...), '\n')
	for _, h := range f.Headers {
		dst = v.escaping(f.Command).AppendHeader(dst, h.Name, h.Value)
	}
	return append(append(append(dst, '\n'), f.Body...), 0)
}

// AppendHeader encodes one header line. STOMP 1.0 has no escapes, so there the few characters that
// would end the name or the line are written as later versions would, and do not come back.
func (v Version) AppendHeader(dst []byte, name, value string) []byte {
	return v.AppendValue(append(v.appendEscaped(dst, name, true), ':'), value)
}

// AppendValue is AppendHeader for a line whose name and colon are in dst.
func (v Version) AppendValue(dst []byte, value string) []byte {
	return append(v.appendEscaped(dst, value, false), '\n')
}

var special = [256]bool{'\\': true, ':': true, '\n': true, '\r': true, 0: true}

func (v Version) appendEscaped(dst []byte, text string, isName bool) []byte {
	start := 0
	for i := range len(text) {
		if !special[text[i]] {
			continue
		}
		if escape := v.escape(text[i], isName); escape != "" {
			dst = append(append(dst, text[start:i]...), escape...)
			start = i + 1
		}
	}
	return append(dst, text[start:]...)
}

func (v Version) escape(b byte, inName bool) string {
	switch {
	case b == 0:
		return "\uFFFD" // no version can carry it
	case b == '\n':
		return `\n`
	case b == '\r' && v != V11: // in 1.1 it is an ordinary character, with no escape
		return `\r`
	case b == ':' && (inName || v != V10):
		return `\c`
	case b == '\\' && v != V10:
		return `\\`
	}
	return ""
}

// unescape reports false for an escape that the version does not define, which is a fatal error.
func (v Version) unescape(text string) (string, bool) {
	if v == V10 || strings.IndexByte(text, '\\') < 0 {
		return text, true
	}
	plain := make([]byte, 0, len(text))
	for i := 0; i < len(text); i++ {
		b := text[i]
		if b == '\\' {
			if i++; i == len(text) {
				return "", false
			}
			at := strings.IndexByte(`\cnr`, text[i])
			if at < 0 || text[i] == 'r' && v == V11 {
				return "", false
			}
			b = "\\:\n\r"[at]
		}
		plain = append(plain, b)
	}
	return string(plain), true
}
