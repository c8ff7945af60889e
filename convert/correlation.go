package convert

import (
	"encoding/base64"
	"strings"
)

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
