package packet

import (
	"encoding/binary"

	"pontoon/internal/door"
)

// maxSubscriptionIDs bounds those of one delivery.
const maxSubscriptionIDs = 1024

// The packets of a client that never vary.
var (
	Pingreq = []byte{byte(TypePingreq) << 4, 0}
	Goodbye = []byte{byte(TypeDisconnect) << 4, 0}
)

var connackProperties = setOf(SessionExpiry, ReceiveMaximum, MaximumQoS, RetainAvailable, MaximumPacketSize, AssignedClientID, TopicAliasMaximum,
	ReasonString, WildcardsAvailable, SubscriptionIDsAvailable, SharedAvailable, ServerKeepAlive, ResponseInformation, ServerReference, AuthMethod, AuthData)

func (e Encoder) appendBlock(dst []byte, properties Block) []byte {
	if e.Version != V5 {
		return dst
	}
	return append(binary.AppendUvarint(dst, uint64(len(properties))), properties...)
}

// Connect encodes a CONNECT that resumes a session. Before MQTT 5 a password needs a user name, even an empty one.
func (e Encoder) Connect(dst []byte, clientID, user, password string, keepAliveSeconds uint16, properties Block) []byte {
	var flags byte
	payload := appendString(nil, clientID)
	if user != "" || password != "" && e.Version != V5 {
		flags, payload = flags|0x80, appendString(payload, user)
	}
	if password != "" {
		flags, payload = flags|0x40, appendString(payload, password)
	}
	head := binary.BigEndian.AppendUint16(append(appendString(nil, "MQTT"), byte(e.Version), flags), keepAliveSeconds)
	head = e.appendBlock(head, properties)
	return append(append(appendHeader(dst, TypeConnect, 0, len(head)+len(payload)), head...), payload...)
}

// Subscribe encodes a SUBSCRIBE with one filter.
func (e Encoder) Subscribe(dst []byte, id uint16, s door.Subscription) []byte {
	options := s.QoS | byte(s.RetainHandling)<<4
	if s.NoLocal {
		options |= 0x04
	}
	if s.RetainAsPublished {
		options |= 0x08
	}
	var properties Block
	if s.ID != 0 {
		properties = properties.Varint(SubscriptionID, s.ID)
	}
	body := append(appendString(e.appendBlock(binary.BigEndian.AppendUint16(nil, id), properties), s.Filter), options)
	return append(appendHeader(dst, TypeSubscribe, TypeSubscribe.flags(), len(body)), body...)
}

// Unsubscribe encodes an UNSUBSCRIBE with one filter.
func (e Encoder) Unsubscribe(dst []byte, id uint16, filter string) []byte {
	body := appendString(e.appendBlock(binary.BigEndian.AppendUint16(nil, id), nil), filter)
	return append(appendHeader(dst, TypeUnsubscribe, TypeUnsubscribe.flags(), len(body)), body...)
}

// BarePublish decodes what can be saved of a PUBLISH that Publish has refused: all but its properties,
// with a topic that is unchecked.
func (d *Decoder) BarePublish(raw Raw) (p Publish, err error) {
	var r reader
	r.open(d, raw)
	if p.QoS, p.Retain = raw.flags&flagQoS>>1, raw.flags&flagRetain != 0; p.QoS == 3 {
		r.fail(MalformedPacket, "it has QoS 3") // MQTT-3.3.1-4
	}
	if p.Topic = r.binary(); p.QoS > 0 {
		p.ID = r.packetID()
	}
	if d.Version == V5 {
		r.take(r.varint())
	}
	p.Payload = r.rest
	return p, r.err
}

// Connack decodes a CONNACK. An older version's return code becomes the reason code that means the same.
func (d *Decoder) Connack(raw Raw) (sessionPresent bool, code Code, p Properties, err error) {
	var r reader
	r.open(d, raw)
	sessionPresent, code = r.byte()&1 != 0, Code(r.byte())
	if older := [...]Code{1: UnsupportedVersion, ClientIDNotValid, ServerUnavailable, BadLogin, NotAuthorized}; int(code) < len(older) {
		code = older[code]
	} else if !code.Failed() {
		code = UnspecifiedError
	}
	if r.more() { // a server that lacks MQTT 5 answers in the older form
		r.properties(&p, connackProperties)
	}
	return sessionPresent, code, p, r.close()
}

// Suback decodes the SUBACK or UNSUBACK for one filter.
func (d *Decoder) Suback(raw Raw) (id uint16, code Code, reason string, err error) {
	var r reader
	r.open(d, raw)
	var p Properties
	id = r.packetID()
	r.properties(&p, ackProperties)
	if raw.Type == TypeSuback || r.more() {
		code = Code(r.byte())
	}
	return id, code, p.Reason, r.close()
}

// isFromClient reports whether only a client sends packets of the type.
func (t Type) isFromClient() bool {
	return t == TypeConnect || t == TypeSubscribe || t == TypeUnsubscribe || t == TypePingreq
}
