package bench

import (
	"encoding/binary"

	"pontoon/internal/mqtt/packet"
)

// fields reads the body of an MQTT packet. Past its end it gives zeros, and remembers that.
type fields struct {
	rest  []byte
	short bool
}

func (r *fields) take(n int) (taken []byte) {
	if n > len(r.rest) {
		r.rest, r.short = nil, true
		return nil
	}
	taken, r.rest = r.rest[:n], r.rest[n:]
	return taken
}

func (r *fields) byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *fields) uint16() uint16 { return uint16(r.byte())<<8 | uint16(r.byte()) }

func (r *fields) text() []byte { return r.take(int(r.uint16())) }

// block reads properties without looking into them.
func (r *fields) block() []byte {
	length, n := binary.Uvarint(r.rest)
	if n <= 0 || n > 4 {
		r.rest, r.short = nil, true
		return nil
	}
	r.take(n)
	return r.take(int(length))
}

// properties are those of a server's MQTT 5 properties that matter to a load.
type properties struct {
	reason                           []byte
	receiveMaximum, keepAliveSeconds uint16
}

// properties reads those of any packet but a PUBLISH (section 2.2.2.2).
func (r *fields) properties() (p properties) {
	block := fields{rest: r.block()}
	for len(block.rest) > 0 {
		switch packet.Property(block.byte()) {
		case packet.ReasonString:
			p.reason = block.text()
		case packet.ReceiveMaximum:
			p.receiveMaximum = block.uint16()
		case packet.ServerKeepAlive:
			p.keepAliveSeconds = block.uint16()
		case packet.TopicAliasMaximum:
			block.take(2)
		case packet.SessionExpiry, packet.MaximumPacketSize:
			block.take(4)
		case packet.AssignedClientID, packet.AuthMethod, packet.AuthData, packet.ServerReference, packet.ResponseInformation:
			block.text()
		case packet.UserProperty:
			block.text()
			block.text()
		default: // the others say in one byte what the server supports
			block.take(1)
		}
	}
	r.short = r.short || block.short
	return p
}
