// Package packet is the MQTT 3.1, 3.1.1 and 5.0 wire format, for a server and for a link's client.
// It refuses all that the specifications call malformed.
//
// Clause numbers are those of MQTT 5.0.
package packet

// Version is the protocol level of a connection.
type Version uint8

// The versions.
const (
	V31  Version = 3
	V311 Version = 4
	V5   Version = 5
)

// Type is a control packet's type.
type Type uint8

// The packet types.
const (
	TypeConnect Type = iota + 1
	TypeConnack
	TypePublish
	TypePuback
	TypePubrec
	TypePubrel
	TypePubcomp
	TypeSubscribe
	TypeSuback
	TypeUnsubscribe
	TypeUnsuback
	TypePingreq
	TypePingresp
	TypeDisconnect
	TypeAuth
)

var typeNames = [16]string{
	"packet type 0", "CONNECT", "CONNACK", "PUBLISH", "PUBACK", "PUBREC", "PUBREL", "PUBCOMP", "SUBSCRIBE",
	"SUBACK", "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH",
}

func (t Type) String() string { return typeNames[t&15] }

// flags returns the fixed flags of any type but PUBLISH (MQTT-2.1.3-1).
func (t Type) flags() byte {
	if t == TypePubrel || t == TypeSubscribe || t == TypeUnsubscribe {
		return 0x02
	}
	return 0
}

// MaxBytes is the size of the largest packet.
const MaxBytes = 1<<28 - 1 + 5

// Raw is a whole packet that is not yet decoded. Its body shares the memory of the input.
type Raw struct {
	Type  Type
	flags byte
	// padded says that the Remaining Length used more bytes than it needed.
	padded bool
	body   []byte // last, so that all fits four words and stays in registers
}

// Decoder decodes the packets of one connection.
type Decoder struct {
	// Version is zero until it has been read from a CONNECT.
	Version Version
	// MaxProperties and MaxPropertyBytes bound the user properties of one packet.
	MaxProperties, MaxPropertyBytes int
	// PassesWildcards leaves a PUBLISH with a wildcard in its topic for the caller to turn down.
	PassesWildcards bool
	// FromServer is set by a client, along with Version.
	FromServer bool
}

// Split returns the first packet of data and its size, which is 0 if it is not complete. It
// refuses a bad type or size as soon as that is known. setting names maxBytes in the refusal.
func (d *Decoder) Split(data []byte, maxBytes int, setting string) (Raw, int, error) {
	if len(data) == 0 {
		return Raw{}, 0, nil
	}
	raw := Raw{Type: Type(data[0] >> 4), flags: data[0] & 0x0F}
	if err := d.checkFirstByte(raw); err != nil {
		return Raw{}, 0, err
	}
	length, width, err := varint(data[1:])
	if err != nil || width == 0 {
		return Raw{}, 0, err
	}
	size := 1 + width + length
	if size > maxBytes {
		if raw.Type == TypeConnect && !d.peekVersion(data[1+width:min(size, len(data))], length) {
			return Raw{}, 0, nil
		}
		return Raw{}, 0, Errorf(PacketTooLarge, "a %v of %d bytes is over the limit of %d (%s)", raw.Type, size, maxBytes, setting)
	}
	if size > len(data) {
		return Raw{}, 0, nil
	}
	raw.body, raw.padded = data[1+width:size], width != varintBytes(length)
	return raw, size, nil
}

// Size returns the size that the first packet of data claims, or 0 if it has not said yet.
func Size(data []byte) int {
	if len(data) == 0 {
		return 0
	}
	length, width, err := varint(data[1:])
	if err != nil || width == 0 {
		return 0
	}
	return 1 + width + length
}

func (d *Decoder) checkFirstByte(raw Raw) error {
	t := raw.Type
	switch {
	case d.Version == 0 && t != TypeConnect:
		return Errorf(ProtocolError, "the first packet must be an MQTT CONNECT") // MQTT-3.1.0-1
	case d.FromServer && t.isFromClient():
		return Errorf(ProtocolError, "only a client sends %v", t)
	case d.Version != 0 && t == TypeConnect:
		return Errorf(ProtocolError, "a second CONNECT") // MQTT-3.1.0-2
	case t == 0:
		return Errorf(MalformedPacket, "packet type 0 is reserved")
	case !d.FromServer && (t == TypeConnack || t == TypeSuback || t == TypeUnsuback || t == TypePingresp):
		return Errorf(ProtocolError, "only a server sends %v", t)
	case t == TypePublish, raw.flags == t.flags():
		return nil
	case d.Version == V31 && (t.flags() == 0 || raw.flags&flagQoS == t.flags()):
		return nil // MQTT 3.1 marks any resent packet, and reserves none of the flags that it does not use
	}
	return Errorf(MalformedPacket, "%v has the reserved flags %#x", t, raw.flags)
}

// varint decodes a Variable Byte Integer. Its width is 0 if data ends too soon.
func varint(data []byte) (value, width int, err error) {
	for i, b := range data {
		value |= int(b&0x7F) << (7 * i)
		if b < 0x80 {
			return value, i + 1, nil
		}
		if i == 3 {
			return 0, 0, Errorf(MalformedPacket, "a length has more than four bytes")
		}
	}
	return 0, 0, nil
}

func varintBytes(n int) int {
	width := 1
	for ; n >= 0x80; n >>= 7 {
		width++
	}
	return width
}
