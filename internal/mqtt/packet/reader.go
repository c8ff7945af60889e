package packet

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"
)

// reader decodes one packet's fields. It remembers its first failure, and then returns zeros.
type reader struct {
	*Decoder
	of   Type
	rest []byte
	err  error
}

// open works in place, since returning a reader would copy it for every packet.
func (r *reader) open(d *Decoder, raw Raw) {
	r.Decoder, r.of, r.rest = d, raw.Type, raw.body
	r.checkLength(raw)
}

func (r *reader) checkLength(raw Raw) {
	if raw.padded && r.Version == V5 {
		r.fail(MalformedPacket, "its length is not in the shortest form") // MQTT-1.5.5-1
	}
}

func (r *reader) fail(code Code, problem string) {
	if r.err == nil {
		r.err = Errorf(code, "%v: %s", r.of, problem)
	}
	r.rest = nil
}

func (r *reader) more() bool { return len(r.rest) > 0 }

// close returns the first failure, or one for bytes that are left over.
func (r *reader) close() error {
	if r.more() {
		r.fail(MalformedPacket, "it has bytes after its last field")
	}
	return r.err
}

var zeros [4]byte

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.fail(MalformedPacket, "it ends inside a field")
		return zeros[:min(n, len(zeros))]
	}
	field := r.rest[:n:n]
	r.rest = r.rest[n:]
	return field
}

func (r *reader) byte() byte     { return r.take(1)[0] }
func (r *reader) uint16() uint16 { return binary.BigEndian.Uint16(r.take(2)) }
func (r *reader) uint32() uint32 { return binary.BigEndian.Uint32(r.take(4)) }
func (r *reader) binary() []byte { return r.take(int(r.uint16())) }

func (r *reader) varint() int {
	value, width, err := varint(r.rest)
	if err != nil || width == 0 || width != varintBytes(value) {
		r.fail(MalformedPacket, "it has a bad Variable Byte Integer") // MQTT-1.5.5-1
		return 0
	}
	r.rest = r.rest[width:]
	return value
}

func (r *reader) utf8() []byte {
	text := r.binary()
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		r.fail(MalformedPacket, "a string is not UTF-8, or holds U+0000") // MQTT-1.5.4-1, MQTT-1.5.4-2
	}
	return text
}

func (r *reader) string() string { return string(r.utf8()) }

func (r *reader) packetID() uint16 {
	id := r.uint16()
	if id == 0 {
		r.fail(ProtocolError, "its packet id is 0") // MQTT-2.2.1-3
	}
	return id
}
