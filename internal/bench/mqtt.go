package bench

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net/url"
	"time"

	"pontoon/internal/mqtt/packet"
)

const (
	keepAliveSeconds = 60
	// sessionExpirySeconds rids an MQTT 5 server of the sessions of a run that was killed.
	sessionExpirySeconds = 600
	// unacceptableVersion is how a server of MQTT 3.1.1 answers a later CONNECT (MQTT-3.1.2-2).
	unacceptableVersion = 0x01
)

var (
	errNotMQTT  = errors.New("the server does not speak MQTT, or not this version of it")
	errOnlyV311 = errors.New("the server does not speak MQTT 5; add --mqtt-version 3.1.1")
)

// mqtt is the client's side of MQTT 3.1.1 and 5. It decodes by itself, since packet.Decoder
// checks what a load need not, and allocates for each message with properties.
type mqtt struct {
	encoder          packet.Encoder
	clientID, filter string
	names            spelling
	user             *url.Userinfo
	qos              uint8
	durable          bool

	connected bool
	agreed    terms
	reason    []byte
	// granted is the least QoS that the next SUBACK may give.
	granted uint8

	topics     []string
	turn       int
	properties packet.Block
}

func (m *mqtt) v5() bool { return m.encoder.Version == packet.V5 }

func appendText(dst []byte, text string) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(text))), text...)
}

func control(t packet.Type, flags byte, body []byte) []byte {
	return append(binary.AppendUvarint([]byte{byte(t)<<4 | flags}, uint64(len(body))), body...)
}

func (m *mqtt) connect() []byte {
	const cleanFlag, passwordFlag, userFlag = 0x02, 0x40, 0x80
	flags, payload := byte(cleanFlag), appendText(nil, m.clientID)
	var properties packet.Block
	if m.durable {
		flags, properties = 0, properties.Uint32(packet.SessionExpiry, sessionExpirySeconds)
	}
	if m.user != nil {
		flags, payload = flags|userFlag, appendText(payload, m.user.Username())
	}
	if password, found := m.user.Password(); found {
		flags, payload = flags|passwordFlag, appendText(payload, password)
	}
	body := append(appendText(nil, "MQTT"), byte(m.encoder.Version), flags, 0, keepAliveSeconds)
	if m.v5() {
		body = append(append(body, byte(len(properties))), properties...)
	}
	return control(packet.TypeConnect, 0, append(body, payload...))
}

func (m *mqtt) subscribe() []byte { return m.subscribeTo(m.qos, m.filter) }

func (m *mqtt) watch(filters []levels) []byte {
	var spelled []string
	for _, filter := range filters {
		spelled = append(spelled, m.names.spell(filter))
	}
	return m.subscribeTo(0, spelled...)
}

func (m *mqtt) subscribeTo(qos uint8, filters ...string) []byte {
	m.granted = qos
	body := []byte{0, 1} // the packet identifier
	if m.v5() {
		body = append(body, 0) // no properties
	}
	for _, filter := range filters {
		body = append(appendText(body, filter), qos)
	}
	return control(packet.TypeSubscribe, 0x02, body)
}

func (m *mqtt) disconnect() []byte { return packet.Goodbye }

func (m *mqtt) terms() terms { return m.agreed }

func (m *mqtt) prepare(o outline) {
	for _, name := range o.topics {
		m.topics = append(m.topics, m.names.spell(name))
	}
	if len(o.headers) > 0 {
		m.properties = m.properties.Text(packet.ContentType, contentType).Text(packet.CorrelationData, correlation)
	}
	for _, header := range o.headers {
		m.properties = m.properties.User(header[0], header[1])
	}
}

func (m *mqtt) publish(dst []byte, id uint16, body []byte) []byte {
	dst = m.encoder.Publish(dst, &packet.Delivery{Topic: m.topics[m.turn], QoS: m.qos, ID: id, Properties: m.properties, PayloadBytes: len(body)})
	if m.turn++; m.turn == len(m.topics) {
		m.turn = 0
	}
	return append(dst, body...)
}

func (m *mqtt) decode(data []byte, e *event) (int, error) {
	t := packet.Type(data[0] >> 4)
	if m.connected == (t == packet.TypeConnack) {
		return 0, errNotMQTT // MQTT-3.2.0-1, MQTT-3.2.0-2
	}
	length, n := binary.Uvarint(data[1:])
	if n < 0 || n > 4 {
		return 0, errNotMQTT
	}
	size := 1 + n + int(length)
	if n == 0 || len(data) < size {
		return 0, nil
	}
	r := fields{rest: data[1+n : size]}
	var err error
	switch t {
	case packet.TypePublish:
		m.delivery(&r, data[0]>>1&3, e)
	case packet.TypePuback, packet.TypePubrec, packet.TypePubcomp:
		m.answer(&r, t, e)
	case packet.TypePubrel:
		e.replies = m.encoder.Ack(e.replies, packet.TypePubcomp, r.uint16(), packet.Success, "")
	case packet.TypeConnack:
		e.kind, err = confirmed, m.connack(&r)
	case packet.TypeSuback:
		e.kind, err = confirmed, m.suback(&r)
	case packet.TypeDisconnect:
		code, p := m.outcome(&r)
		err = fmt.Errorf("the server ended the connection with %s", appendReason(nil, code, p.reason))
	}
	if r.short {
		return 0, errNotMQTT
	}
	return size, err
}

func (m *mqtt) delivery(r *fields, qos byte, e *event) {
	r.text() // the topic
	switch qos {
	case 1:
		e.replies = m.encoder.Ack(e.replies, packet.TypePuback, r.uint16(), packet.Success, "")
	case 2:
		e.replies = m.encoder.Ack(e.replies, packet.TypePubrec, r.uint16(), packet.Success, "")
	}
	if m.v5() {
		r.block()
	}
	e.kind, e.data = delivered, r.rest
}

// answer takes a QoS 2 message as acknowledged at its PUBCOMP, which frees its place in the window.
func (m *mqtt) answer(r *fields, t packet.Type, e *event) {
	e.id = r.uint16()
	switch code, p := m.outcome(r); {
	case packet.Code(code).Failed():
		m.reason = appendReason(m.reason[:0], code, p.reason)
		e.kind, e.data = refused, m.reason
	case t == packet.TypePubrec:
		e.replies = m.encoder.Ack(e.replies, packet.TypePubrel, e.id, packet.Success, "")
	default:
		e.kind = accepted
	}
}

// outcome reads the code and the properties with which a packet may end.
func (m *mqtt) outcome(r *fields) (code byte, p properties) {
	if len(r.rest) > 0 {
		code = r.byte()
	}
	if m.v5() && len(r.rest) > 0 {
		p = r.properties()
	}
	return code, p
}

func (m *mqtt) connack(r *fields) error {
	r.byte() // Session Present
	code, p := m.outcome(r)
	if code == unacceptableVersion && m.v5() {
		return errOnlyV311
	} else if code != 0 {
		return fmt.Errorf("%w the connection with %s", errRefused, appendReason(nil, code, p.reason))
	}
	m.connected = true
	m.agreed = terms{window: packetIDs, ping: packet.Pingreq, pingInterval: keepAliveSeconds * time.Second / 2}
	if p.receiveMaximum > 0 {
		m.agreed.window = int(p.receiveMaximum)
	}
	if p.keepAliveSeconds > 0 {
		m.agreed.pingInterval = time.Duration(p.keepAliveSeconds) * time.Second / 2
	}
	return nil
}

func (m *mqtt) suback(r *fields) error {
	r.uint16()
	var p properties
	if m.v5() {
		p = r.properties()
	}
	for _, code := range r.take(max(len(r.rest), 1)) {
		if packet.Code(code).Failed() {
			return fmt.Errorf("%w a subscription under %s with %s", errRefused, m.names.spell(levels{root}), appendReason(nil, code, p.reason))
		} else if code < m.granted {
			return fmt.Errorf("the server grants only QoS %d; use --qos %[1]d", code)
		}
	}
	return nil
}

// codeNames are of the refusals that a user can act on. Those under 0x80 are MQTT 3.1.1's.
var codeNames = map[byte]string{
	0x01: "unsupported version", 0x03: "server unavailable", 0x04: "bad user name or password", 0x05: "not authorized",
	0x84: "unsupported version", 0x86: "bad user name or password", 0x87: "not authorized", 0x88: "server unavailable",
	0x8B: "server shutting down", 0x95: "packet too large", 0x97: "quota exceeded", 0x9B: "QoS not supported",
}

func appendReason(dst []byte, code byte, reason []byte) []byte {
	dst = fmt.Appendf(dst, "reason code %#02x", code)
	if name, known := codeNames[code]; known {
		dst = fmt.Appendf(dst, " (%s)", name)
	}
	if len(reason) > 0 {
		dst = fmt.Appendf(dst, ": %.300q", reason)
	}
	return dst
}
