package logging

import (
	"bytes"
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"
)

// DrivesTerminal reports whether r is a control character, ends a line, or reorders the text after it.
func DrivesTerminal(r rune) bool {
	return unicode.IsControl(r) || r >= '\u2028' && r <= '\u202e' || r >= '\u2066' && r <= '\u2069'
}

// InertJSON escapes the characters that JSON allows in a string and a terminal acts on. It may return text itself.
func InertJSON(text []byte) []byte {
	isLeft := func(r rune) bool { return r >= ' ' && DrivesTerminal(r) } // JSON has escaped the others
	if !bytes.ContainsFunc(text, isLeft) {
		return text
	}
	var inert []byte
	for _, r := range string(text) {
		if isLeft(r) {
			inert = fmt.Appendf(inert, `\u%04x`, r)
		} else {
			inert = utf8.AppendRune(inert, r)
		}
	}
	return inert
}

// inertWriter takes whole lines. Even a log in JSON is read on a terminal, by way of docker logs or journalctl.
type inertWriter struct{ out io.Writer }

func (w inertWriter) Write(line []byte) (int, error) {
	if _, err := w.out.Write(InertJSON(line)); err != nil {
		return 0, err
	}
	return len(line), nil
}
