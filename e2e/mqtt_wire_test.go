package e2e

import (
	"bufio"
	encoding "encoding/binary" // the harness has a variable of that name
	"fmt"
	"io"
	"net"
)

// This file is the client's side of the MQTT wire format. It shares no code with the gateway.

// Protocol levels.
const (
	mqtt31  = 3
	mqtt311 = 4
	mqtt5   = 5
)

// First bytes of packets, with their fixed flags.
const (
	mqttCONNECT     = 0x10
	mqttCONNACK     = 0x20
	mqttPUBLISH     = 0x30
	mqttPUBACK      = 0x40
	mqttPUBREC      = 0x50
	mqttPUBREL      = 0x62
	mqttPUBCOMP     = 0x70
	mqttSUBSCRIBE   = 0x82
	mqttSUBACK      = 0x90
	mqttUNSUBSCRIBE = 0xA2
	mqttUNSUBACK    = 0xB0
	mqttPINGREQ     = 0xC0
	mqttPINGRESP    = 0xD0
	mqttDISCONNECT  = 0xE0
)

// Subscription options, to add to a QoS.
const (
	mqttNoLocal           = 0x04
	mqttRetainAsPublished = 0x08
	mqttRetainedIfNew     = 0x10
	mqttRetainedNever     = 0x20
)

// Property identifiers.
const (
	mqttPayloadFormat   = 0x01
	mqttMessageExpiry   = 0x02
	mqttContentType     = 0x03
	mqttResponseTopic   = 0x08
	mqttCorrelationData = 0x09
	mqttSubscriptionID  = 0x0B
	mqttSessionExpiry   = 0x11
	mqttAssignedID      = 0x12
	mqttServerKeepAlive = 0x13
	mqttAuthMethod      = 0x15
	mqttProblemInfo     = 0x17
	mqttWillDelay       = 0x18
	mqttReasonString    = 0x1F
	mqttReceiveMaximum  = 0x21
	mqttAliasMaximum    = 0x22
	mqttAlias           = 0x23
	mqttMaximumQoS      = 0x24
	mqttUser            = 0x26
	mqttMaximumSize     = 0x27
	mqttSharedAvailable = 0x2A
)

// mqttWidths has the bytes of each integer property of fixed size.
var mqttWidths = map[byte]int{
	mqttPayloadFormat: 1, mqttProblemInfo: 1, mqttMaximumQoS: 1, mqttSharedAvailable: 1,
	mqttServerKeepAlive: 2, mqttReceiveMaximum: 2, mqttAliasMaximum: 2, mqttAlias: 2,
	mqttMessageExpiry: 4, mqttSessionExpiry: 4, mqttWillDelay: 4, mqttMaximumSize: 4,
}

// mqttPair is the value of a user property.
type mqttPair [2]string

// mqttProperty has an int, a string or an mqttPair as its value.
type mqttProperty struct {
	id    byte
	value any
}

type mqttProperties []mqttProperty

func (ps mqttProperties) all(id byte) (values []any) {
	for _, p := range ps {
		if p.id == id {
			values = append(values, p.value)
		}
	}
	return values
}

// get returns nil for a property that is absent.
func (ps mqttProperties) get(id byte) any {
	if values := ps.all(id); values != nil {
		return values[0]
	}
	return nil
}

func (ps mqttProperties) encode(version byte) string {
	if version != mqtt5 {
		return ""
	}
	var block []byte
	for _, p := range ps {
		block = append(block, p.id)
		switch value := p.value.(type) {
		case string:
			block = append(block, mqttString(value)...)
		case mqttPair:
			block = append(block, mqttString(value[0])+mqttString(value[1])...)
		case int:
			if p.id == mqttSubscriptionID {
				block = append(block, mqttVarint(value)...)
			} else {
				block = append(block, mqttInt(value, mqttWidths[p.id])...)
			}
		}
	}
	return mqttVarint(len(block)) + string(block)
}

func mqttInt(n, width int) string {
	return string(encoding.BigEndian.AppendUint32(nil, uint32(n))[4-width:])
}

func mqttVarint(n int) string    { return string(encoding.AppendUvarint(nil, uint64(n))) }
func mqttString(s string) string { return mqttInt(len(s), 2) + s }

func mqttFrame(first int, body string) string {
	return mqttInt(first, 1) + mqttVarint(len(body)) + body
}

func mqttBit(set bool, bit int) int {
	if set {
		return bit
	}
	return 0
}

// mqttMessage is a PUBLISH or a will.
type mqttMessage struct {
	topic, body string
	qos, id     int
	retain, dup bool
	properties  mqttProperties
}

func (m mqttMessage) encode(version byte) string {
	head := mqttString(m.topic)
	if m.qos > 0 {
		head += mqttInt(m.id, 2)
	}
	return mqttFrame(mqttPUBLISH|mqttBit(m.dup, 8)|m.qos<<1|mqttBit(m.retain, 1), head+m.properties.encode(version)+m.body)
}

// mqttHello is a CONNECT.
type mqttHello struct {
	version    byte // zero is MQTT 5
	id         string
	resume     bool // the opposite of Clean Start
	keepalive  int
	properties mqttProperties
	will       *mqttMessage
	// user and password are each left out if they are empty, but a password brings a user name.
	user, password string

	listener string                  // empty is the one named mqtt
	wrap     func(net.Conn) net.Conn // puts layers, such as TLS, on the socket
}

func (h mqttHello) encode() string {
	name, flags, payload := "MQTT", mqttBit(!h.resume, 0x02), mqttString(h.id)
	if h.version == mqtt31 {
		name = "MQIsdp"
	}
	if w := h.will; w != nil {
		flags |= 0x04 | w.qos<<3 | mqttBit(w.retain, 0x20)
		payload += w.properties.encode(h.version) + mqttString(w.topic) + mqttString(w.body)
	}
	if h.user != "" || h.password != "" {
		flags, payload = flags|0x80, payload+mqttString(h.user)
	}
	if h.password != "" {
		flags, payload = flags|0x40, payload+mqttString(h.password)
	}
	return mqttFrame(mqttCONNECT, mqttString(name)+mqttInt(int(h.version), 1)+mqttInt(flags, 1)+
		mqttInt(h.keepalive, 2)+h.properties.encode(h.version)+payload)
}

// mqttPacket is any packet from the gateway.
type mqttPacket struct {
	mqttMessage
	kind    int
	size    int
	code    int
	codes   string // of a SUBACK or UNSUBACK
	present bool   // of a CONNACK
}

func (p mqttPacket) String() string {
	return fmt.Sprintf("{packet %#x id %d code %#x %q topic %.40q body %.40q QoS %d retain %t dup %t properties %v}",
		p.kind, p.id, p.code, p.codes, p.topic, p.body, p.qos, p.retain, p.dup, p.properties)
}

// mqttFields is what is left of a packet. Reading past its end panics.
type mqttFields string

func (f *mqttFields) take(n int) string {
	field := (*f)[:n]
	*f = (*f)[n:]
	return string(field)
}

func (f *mqttFields) integer(width int) (n int) {
	for _, b := range []byte(f.take(width)) {
		n = n<<8 | int(b)
	}
	return n
}

func (f *mqttFields) varint() int {
	n := f.integer(1)
	if n < 0x80 {
		return n
	}
	return n&0x7F | f.varint()<<7
}

func (f *mqttFields) text() string { return f.take(f.integer(2)) }

func (f *mqttFields) properties(version byte) (ps mqttProperties) {
	if version != mqtt5 {
		return nil
	}
	for block := mqttFields(f.take(f.varint())); block != ""; {
		switch id := byte(block.integer(1)); {
		case id == mqttUser:
			ps = append(ps, mqttProperty{id, mqttPair{block.text(), block.text()}})
		case id == mqttSubscriptionID:
			ps = append(ps, mqttProperty{id, block.varint()})
		case mqttWidths[id] > 0:
			ps = append(ps, mqttProperty{id, block.integer(mqttWidths[id])})
		default:
			ps = append(ps, mqttProperty{id, block.text()})
		}
	}
	return ps
}

// mqttRead returns io.EOF only between packets.
func mqttRead(r *bufio.Reader, version byte) (mqttPacket, error) {
	first, err := r.ReadByte()
	if err != nil {
		return mqttPacket{}, err
	}
	length, err := encoding.ReadUvarint(r)
	body := make([]byte, length)
	if err == nil {
		_, err = io.ReadFull(r, body)
	}
	if err != nil {
		return mqttPacket{}, fmt.Errorf("inside packet %#x: %w", first, err)
	}
	return mqttParse(int(first), string(body), version)
}

func mqttParse(first int, body string, version byte) (p mqttPacket, err error) {
	f := mqttFields(body)
	defer func() {
		if recover() != nil || f != "" {
			err = fmt.Errorf("packet %#x is malformed: %.200q", first, body)
		}
	}()
	p.kind, p.size = first, 1+len(mqttVarint(len(body)))+len(body)
	switch {
	case first&0xF0 == mqttPUBLISH:
		p.kind, p.dup, p.qos, p.retain = mqttPUBLISH, first&8 != 0, first>>1&3, first&1 != 0
		if p.topic = f.text(); p.qos > 0 {
			p.id = f.integer(2)
		}
		p.properties = f.properties(version)
		p.body = f.take(len(f))
	case first == mqttCONNACK:
		p.present, p.code, p.properties = f.integer(1) != 0, f.integer(1), f.properties(version)
	case first == mqttSUBACK || first == mqttUNSUBACK:
		p.id, p.properties = f.integer(2), f.properties(version)
		p.codes = f.take(len(f))
	case first != mqttPINGRESP:
		if first != mqttDISCONNECT {
			p.id = f.integer(2)
		}
		if version == mqtt5 && f != "" {
			if p.code = f.integer(1); f != "" {
				p.properties = f.properties(version)
			}
		}
	}
	return p, nil
}
