package packet

import "bytes"

// Connect is a CONNECT packet. It shares no memory with the input.
type Connect struct {
	CleanStart       bool
	KeepAliveSeconds uint16
	Properties       Properties
	ClientID         string
	Will             *Will
	User             string
	Password         []byte
}

// Will is the will of a CONNECT.
type Will struct {
	Topic      string
	Payload    []byte
	QoS        uint8
	Retain     bool
	Properties Properties
}

const (
	connectReserved   = 0x01
	connectCleanStart = 0x02
	connectWill       = 0x04
	connectWillQoS    = 0x18
	connectWillRetain = 0x20
	connectPassword   = 0x40
	connectUser       = 0x80
)

// maxProtocolBytes is the size of the longest protocol name, with its length and the level.
const maxProtocolBytes = 2 + len("MQIsdp") + 1

// Connect decodes a CONNECT. It sets d.Version as soon as that is known, even if it then fails.
func (d *Decoder) Connect(raw Raw) (*Connect, error) {
	var r reader
	r.open(d, raw)
	name, level := string(r.binary()), Version(r.byte())
	switch {
	case r.err != nil:
		return nil, r.err
	case isSupported(name, level):
		d.Version = level
	case name == "MQTT" || name == "MQIsdp":
		return nil, Errorf(UnsupportedVersion, "protocol level %d of %s is not supported", level, name) // MQTT-3.1.2-2
	default:
		return nil, Errorf(ProtocolError, "CONNECT: the protocol name is not MQTT") // MQTT-3.1.2-1
	}
	r.checkLength(raw)

	flags := r.byte()
	r.checkConnectFlags(flags)
	c := &Connect{CleanStart: flags&connectCleanStart != 0, KeepAliveSeconds: r.uint16()}
	c.Properties.WantsProblemInfo = true
	r.properties(&c.Properties, connectProperties)
	if c.Properties.Has(AuthData) && !c.Properties.Has(AuthMethod) {
		r.fail(ProtocolError, "it has Authentication Data without a method")
	}
	c.ClientID = r.string()
	if flags&connectWill != 0 {
		c.Will = &Will{QoS: flags & connectWillQoS >> 3, Retain: flags&connectWillRetain != 0}
		r.properties(&c.Will.Properties, willProperties)
		c.Will.Topic, c.Will.Payload = r.string(), bytes.Clone(r.binary())
	}
	// In MQTT 3.1 the packet's length overrules these two flags.
	if flags&connectUser != 0 && (d.Version != V31 || r.more()) {
		c.User = r.string()
	}
	if flags&connectPassword != 0 && (d.Version != V31 || r.more()) {
		c.Password = bytes.Clone(r.binary())
	}
	return c, r.close()
}

func isSupported(name string, level Version) bool {
	return name == "MQTT" && (level == V311 || level == V5) || name == "MQIsdp" && level == V31
}

// peekVersion sets d.Version from the start of a CONNECT that will not be decoded, so that it can be
// refused in its own version's form. It returns false if more of the body's length must come first.
func (d *Decoder) peekVersion(start []byte, length int) bool {
	var r reader
	r.open(d, Raw{Type: TypeConnect, body: start})
	if name, level := string(r.binary()), Version(r.byte()); r.err == nil && isSupported(name, level) {
		d.Version = level
	}
	return r.err == nil || len(start) >= min(length, maxProtocolBytes)
}

func (r *reader) checkConnectFlags(flags byte) {
	switch {
	case flags&connectReserved != 0 && r.Version != V31:
		r.fail(MalformedPacket, "its reserved flag is set") // MQTT-3.1.2-3
	case flags&connectWillQoS == connectWillQoS:
		r.fail(MalformedPacket, "its will has QoS 3") // MQTT-3.1.2-12
	case flags&connectWill == 0 && flags&(connectWillQoS|connectWillRetain) != 0 && r.Version != V31:
		r.fail(MalformedPacket, "it has a will's QoS or RETAIN, but no will") // MQTT-3.1.2-11, MQTT-3.1.2-13
	case flags&(connectUser|connectPassword) == connectPassword && r.Version != V5:
		r.fail(MalformedPacket, "it has a password, but no user name") // MQTT-3.1.2-22 of 3.1.1
	}
}
