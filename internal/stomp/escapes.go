package stomp

import (
	"strings"

	"pontoon/internal/stomp/frame"
)

var (
	connectEscapes = strings.NewReplacer(`\\`, `\`, `\c`, ":", `\n`, "\n")
	// colonEscapes undoes those alone. The others stay, or a value could forge a line.
	colonEscapes = strings.NewReplacer(`\\`, `\\`, `\c`, ":")
)

// unescapeConnect leaves an undefined escape as it is, for a client that does follow the standard.
func unescapeConnect(f *frame.Frame) {
	for i, h := range f.Headers {
		f.Headers[i].Value = connectEscapes.Replace(h.Value)
	}
}

// appendHeader appends a header of a MESSAGE.
func (c *client) appendHeader(dst []byte, h frame.Header) []byte {
	start := len(dst)
	dst = c.version.AppendHeader(dst, h.Name, h.Value)
	if c.traits.BareColons && c.version != frame.V10 && isJMSHeader(h.Name) && strings.Contains(h.Value, ":") {
		dst = append(dst[:start], colonEscapes.Replace(string(dst[start:]))...)
	}
	return dst
}

func isJMSHeader(name string) bool {
	return name == "destination" || name == "reply-to" || name == "correlation-id" || name == "type"
}
