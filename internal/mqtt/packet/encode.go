package packet

import (
	"encoding/binary"
	"strings"
	"unicode"
)

// maxReasonBytes keeps a reason string short, whatever name it quotes.
const maxReasonBytes = 1024

// Pingresp is the PINGRESP packet.
var Pingresp = []byte{byte(TypePingresp) << 4, 0}

// Encoder encodes the packets of one connection. Each method appends to dst.
type Encoder struct {
	Version Version
	// MaxBytes is the other side's Maximum Packet Size.
	MaxBytes int
}

func appendString(dst []byte, s string) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(s))), s...)
}

func appendHeader(dst []byte, t Type, flags byte, length int) []byte {
	return binary.AppendUvarint(append(dst, byte(t)<<4|flags), uint64(length))
}

func packetBytes(length int) int { return 1 + varintBytes(length) + length }

func blockBytes(length int) int { return varintBytes(length) + length }

// control encodes an MQTT 5 packet of head, properties and tail. It leaves out a reason that the
// client has no room for (MQTT-3.4.2-2), and the whole packet if that is not enough (MQTT-3.1.2-24).
func (e Encoder) control(dst []byte, t Type, head []byte, properties Block, reason string, tail []byte) []byte {
	if reason != "" {
		reason = strings.Map(harmless, strings.ToValidUTF8(reason[:min(len(reason), maxReasonBytes)], ""))
		if full := properties.Text(ReasonString, reason); e.fitsControl(len(head)+len(tail), full) {
			properties = full
		}
	}
	if !e.fitsControl(len(head)+len(tail), properties) {
		return dst
	}
	dst = appendHeader(dst, t, t.flags(), len(head)+blockBytes(len(properties))+len(tail))
	dst = binary.AppendUvarint(append(dst, head...), uint64(len(properties)))
	return append(append(dst, properties...), tail...)
}

// harmless replaces a character for which a receiver may close its connection (section 1.5.4). A
// reason can quote what another client chose.
func harmless(r rune) rune {
	if unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r) {
		return '?'
	}
	return r
}

func (e Encoder) fitsControl(otherBytes int, properties Block) bool {
	return packetBytes(otherBytes+blockBytes(len(properties))) <= e.MaxBytes
}

// FitsConnack reports whether the client accepts a CONNACK with these properties.
func (e Encoder) FitsConnack(properties Block) bool { return e.fitsControl(2, properties) }

// FitsSuback reports whether the client accepts the SUBACK or UNSUBACK for so many filters.
func (e Encoder) FitsSuback(filters int) bool { return e.fitsControl(2+filters, nil) }

// Connack encodes a CONNACK. Before MQTT 5 it encodes nothing for a code that has no equivalent,
// since the connection must then be closed without one.
func (e Encoder) Connack(dst []byte, sessionPresent bool, code Code, properties Block, reason string) []byte {
	var flags byte
	if sessionPresent && e.Version != V31 {
		flags = 1
	}
	if e.Version == V5 {
		return e.control(dst, TypeConnack, []byte{flags, byte(code)}, properties, reason, nil)
	}
	old, known := returnCodes[code]
	if !known {
		return dst
	}
	return append(appendHeader(dst, TypeConnack, 0, 2), flags, old)
}

var returnCodes = map[Code]byte{
	Success: 0, UnsupportedVersion: 1, ClientIDNotValid: 2,
	ServerUnavailable: 3, ServerBusy: 3, QuotaExceeded: 3, QoSNotSupported: 3,
	BadLogin: 4, NotAuthorized: 5,
}

// Ack encodes a PUBACK, PUBREC, PUBREL or PUBCOMP.
func (e Encoder) Ack(dst []byte, t Type, id uint16, code Code, reason string) []byte {
	switch {
	case e.Version != V5 || code == Success:
		return append(dst, byte(t)<<4|t.flags(), 2, byte(id>>8), byte(id))
	case reason == "":
		return append(dst, byte(t)<<4|t.flags(), 3, byte(id>>8), byte(id), byte(code))
	}
	return e.control(dst, t, []byte{byte(id >> 8), byte(id), byte(code)}, nil, reason, nil)
}

// Suback encodes a SUBACK or an UNSUBACK.
func (e Encoder) Suback(dst []byte, t Type, id uint16, codes []byte, reason string) []byte {
	head := []byte{byte(id >> 8), byte(id)}
	if e.Version == V5 {
		return e.control(dst, t, head, nil, reason, codes)
	}
	if t == TypeUnsuback {
		codes = nil
	}
	dst = append(appendHeader(dst, t, 0, len(head)+len(codes)), head...)
	for _, code := range codes {
		dst = append(dst, min(code, byte(UnspecifiedError)))
	}
	return dst
}

// Disconnect encodes a DISCONNECT, which a server sends only in MQTT 5.
func (e Encoder) Disconnect(dst []byte, code Code, reason string) []byte {
	if e.Version != V5 {
		return dst
	}
	return e.control(dst, TypeDisconnect, []byte{byte(code)}, nil, reason, nil)
}

// Delivery is a PUBLISH that is to be sent.
type Delivery struct {
	Topic        string
	QoS          uint8
	Dup, Retain  bool
	ID           uint16
	Properties   Block
	PayloadBytes int
}

func (e Encoder) publishLength(d *Delivery) int {
	length := 2 + len(d.Topic) + d.PayloadBytes
	if d.QoS > 0 {
		length += 2
	}
	if e.Version == V5 {
		length += blockBytes(len(d.Properties))
	}
	return length
}

// Fits reports whether the other side accepts a packet of this size.
func (e Encoder) Fits(d *Delivery) bool { return packetBytes(e.publishLength(d)) <= e.MaxBytes }

// Publish encodes all of a PUBLISH but its payload.
func (e Encoder) Publish(dst []byte, d *Delivery) []byte {
	flags := d.QoS << 1
	if d.Dup {
		flags |= flagDup
	}
	if d.Retain {
		flags |= flagRetain
	}
	dst = appendString(appendHeader(dst, TypePublish, flags, e.publishLength(d)), d.Topic)
	if d.QoS > 0 {
		dst = binary.BigEndian.AppendUint16(dst, d.ID)
	}
	if e.Version == V5 {
		dst = append(binary.AppendUvarint(dst, uint64(len(d.Properties))), d.Properties...)
	}
	return dst
}
