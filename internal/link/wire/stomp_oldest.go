package wire

import (
	"fmt"
	"strings"
	"unicode"

	"pontoon/internal/stomp/frame"
)

// header returns the value of a header that the link acts on. STOMP 1.0 writes "name: value".
func (s *stompPeer) header(f *frame.Frame, name string) string {
	if s.version == frame.V10 {
		return strings.Clone(strings.TrimSpace(f.Get(name))) // an ACK that waits is not to keep the whole head
	}
	return f.Get(name)
}

// isPadded reports whether a peer of STOMP 1.0 may trim a text. Java trims control characters too.
func isPadded(text string) bool {
	return text != strings.TrimFunc(text, func(r rune) bool { return r <= ' ' || unicode.IsSpace(r) })
}

// fitOldest keeps the headers of a SEND from meaning something else in STOMP 1.0, which has no escapes.
// The encoder sees to it that none ends its line or its name.
func fitOldest(headers []frame.Header) error {
	for i, h := range headers {
		if (h.Name == "destination" || h.Name == "reply-to") && (isPadded(h.Value) || strings.ContainsAny(h.Value, "\r\n")) {
			return fmt.Errorf("the peer speaks STOMP 1.0, which cannot carry the %s %.200q", h.Name, h.Value)
		} else if isPadded(h.Name) { // trimmed, it could be one that steers the peer
			headers[i].Name = "user." + h.Name
		}
	}
	return nil
}

// onOneLine is for a selector, in which a line end is a space like any other.
var onOneLine = strings.NewReplacer("\r", " ", "\n", " ")
