package packet

import (
	"encoding/binary"
	"fmt"

	"pontoon/internal/message"
	"pontoon/internal/topic"
)

// Property is the identifier of an MQTT 5 property.
type Property uint8

// The properties.
const (
	PayloadFormat            Property = 0x01
	MessageExpiry            Property = 0x02
	ContentType              Property = 0x03
	ResponseTopic            Property = 0x08
	CorrelationData          Property = 0x09
	SubscriptionID           Property = 0x0B
	SessionExpiry            Property = 0x11
	AssignedClientID         Property = 0x12
	ServerKeepAlive          Property = 0x13
	AuthMethod               Property = 0x15
	AuthData                 Property = 0x16
	RequestProblemInfo       Property = 0x17
	WillDelay                Property = 0x18
	RequestResponseInfo      Property = 0x19
	ResponseInformation      Property = 0x1A
	ServerReference          Property = 0x1C
	ReasonString             Property = 0x1F
	ReceiveMaximum           Property = 0x21
	TopicAliasMaximum        Property = 0x22
	TopicAlias               Property = 0x23
	MaximumQoS               Property = 0x24
	RetainAvailable          Property = 0x25
	UserProperty             Property = 0x26
	MaximumPacketSize        Property = 0x27
	WildcardsAvailable       Property = 0x28
	SubscriptionIDsAvailable Property = 0x29
	SharedAvailable          Property = 0x2A
)

// propertySet has a bit for each property.
type propertySet uint64

func setOf(properties ...Property) propertySet {
	set := propertySet(1) << UserProperty
	for _, p := range properties {
		set |= 1 << p
	}
	return set
}

// What each packet from a client may carry, besides user properties (section 2.2.2.2).
var (
	messageProperties     = setOf(PayloadFormat, MessageExpiry, ContentType, ResponseTopic, CorrelationData)
	publishProperties     = messageProperties | setOf(TopicAlias, SubscriptionID)
	willProperties        = messageProperties | setOf(WillDelay)
	ackProperties         = setOf(ReasonString)
	subscribeProperties   = setOf(SubscriptionID)
	unsubscribeProperties = setOf()
	disconnectProperties  = setOf(SessionExpiry, ReasonString, ServerReference)
	connectProperties     = setOf(SessionExpiry, AuthMethod, AuthData, RequestProblemInfo, RequestResponseInfo,
		ReceiveMaximum, TopicAliasMaximum, MaximumPacketSize)
)

// Properties are those of one packet. They share no memory with it.
type Properties struct {
	present propertySet

	// Message is nil if the packet has none of its fields.
	Message           *message.Properties
	MessageExpiry     uint32
	SessionExpiry     uint32
	WillDelay         uint32
	MaximumPacketSize uint32
	SubscriptionID    uint32
	ReceiveMaximum    uint16
	TopicAliasMaximum uint16
	TopicAlias        uint16
	PayloadIsUTF8     bool
	WantsProblemInfo  bool

	// Only a client has a use for these.
	Reason string
	// SubscriptionIDs has all of a delivery's, in place of SubscriptionID.
	SubscriptionIDs          []uint32
	ServerKeepAlive          uint16
	MaximumQoS               uint8
	RetainAvailable          bool
	SubscriptionIDsAvailable bool
}

// Has reports whether the packet had a property.
func (p *Properties) Has(property Property) bool { return p.present&(1<<property) != 0 }

func (p *Properties) message() *message.Properties {
	if p.Message == nil {
		p.Message = new(message.Properties)
	}
	return p.Message
}

// properties reads a property block, which only MQTT 5 has.
func (r *reader) properties(p *Properties, allowed propertySet) {
	if r.Version != V5 {
		return
	}
	block := r.take(r.varint())
	after := r.rest
	userBytes := 0
	for r.rest = block; r.more() && r.err == nil; {
		id := r.varint()
		switch property := Property(id); {
		case id >= 64 || allowed&(1<<id) == 0:
			r.fail(MalformedPacket, fmt.Sprintf("it cannot have property %#x", id))
		case property == UserProperty:
			r.userProperty(p.message(), &userBytes)
		case property == SubscriptionID && r.FromServer && len(p.SubscriptionIDs) < maxSubscriptionIDs:
			p.SubscriptionIDs = append(p.SubscriptionIDs, uint32(r.varint()))
		case p.Has(property):
			r.fail(ProtocolError, fmt.Sprintf("it has property %#x twice", id))
		default:
			p.present |= 1 << id
			r.property(p, property)
		}
	}
	if r.err == nil {
		r.rest = after
	}
}

func (r *reader) userProperty(p *message.Properties, totalBytes *int) {
	name, value := r.utf8(), r.utf8()
	switch *totalBytes += len(name) + len(value); {
	case len(p.User) >= r.MaxProperties:
		r.fail(PacketTooLarge, fmt.Sprintf("it has more than %d user properties (limits.max_headers)", r.MaxProperties))
	case *totalBytes > r.MaxPropertyBytes:
		r.fail(PacketTooLarge, fmt.Sprintf("its user properties are over %d bytes (limits.max_header_bytes)", r.MaxPropertyBytes))
	default:
		p.User = append(p.User, message.Property{Name: string(name), Value: string(value)})
	}
}

func (r *reader) property(p *Properties, property Property) {
	switch property {
	case PayloadFormat:
		p.PayloadIsUTF8 = r.boolean("Payload Format Indicator")
	case RequestProblemInfo:
		p.WantsProblemInfo = r.boolean("Request Problem Information")
	case RequestResponseInfo:
		r.boolean("Request Response Information")
	case MessageExpiry:
		p.MessageExpiry = r.uint32()
	case SessionExpiry:
		p.SessionExpiry = r.uint32()
	case WillDelay:
		p.WillDelay = r.uint32()
	case MaximumPacketSize:
		p.MaximumPacketSize = notZero(r, r.uint32(), "Maximum Packet Size")
	case SubscriptionID:
		p.SubscriptionID = notZero(r, uint32(r.varint()), "Subscription Identifier")
	case ReceiveMaximum:
		p.ReceiveMaximum = notZero(r, r.uint16(), "Receive Maximum")
	case TopicAliasMaximum:
		p.TopicAliasMaximum = r.uint16()
	case TopicAlias:
		if p.TopicAlias = r.uint16(); p.TopicAlias == 0 {
			r.fail(TopicAliasInvalid, "its Topic Alias is 0") // MQTT-3.3.2-8
		}
	case ContentType:
		p.message().ContentType, p.message().HasContentType = r.string(), true
	case ResponseTopic:
		name := r.string()
		if p.message().ReplyTo = name; name == "" || topic.HasWildcard(name) {
			r.fail(ProtocolError, "its Response Topic is empty or has a wildcard") // MQTT-3.3.2-14
		}
	case CorrelationData:
		p.message().Correlation = append([]byte{}, r.binary()...)
	case ReasonString:
		if text := r.utf8(); r.FromServer {
			p.Reason = string(text)
		}
	case ServerKeepAlive:
		p.ServerKeepAlive = r.uint16()
	case MaximumQoS:
		p.MaximumQoS = r.byte()
	case RetainAvailable:
		p.RetainAvailable = r.boolean("Retain Available")
	case SubscriptionIDsAvailable:
		p.SubscriptionIDsAvailable = r.byte() != 0
	case WildcardsAvailable, SharedAvailable:
		r.byte()
	case AuthData:
		r.binary()
	default: // the remaining strings, which are of no use here
		r.utf8()
	}
}

func (r *reader) boolean(name string) bool {
	b := r.byte()
	if b > 1 {
		r.fail(ProtocolError, "its "+name+" is neither 0 nor 1")
	}
	return b == 1
}

func notZero[T uint16 | uint32](r *reader, n T, name string) T {
	if n == 0 {
		r.fail(ProtocolError, "its "+name+" is 0")
	}
	return n
}

// Block is a property block under construction, without its length.
type Block []byte

// Byte appends a property of one byte.
func (b Block) Byte(p Property, value byte) Block { return append(b, byte(p), value) }

// Uint16 appends a Two Byte Integer property.
func (b Block) Uint16(p Property, value uint16) Block {
	return binary.BigEndian.AppendUint16(append(b, byte(p)), value)
}

// Uint32 appends a Four Byte Integer property.
func (b Block) Uint32(p Property, value uint32) Block {
	return binary.BigEndian.AppendUint32(append(b, byte(p)), value)
}

// Varint appends a Variable Byte Integer property.
func (b Block) Varint(p Property, value uint32) Block {
	return binary.AppendUvarint(append(b, byte(p)), uint64(value))
}

// Text appends a string or binary property of at most 65,535 bytes.
func (b Block) Text(p Property, value string) Block { return appendString(append(b, byte(p)), value) }

// User appends a user property.
func (b Block) User(name, value string) Block {
	return appendString(b.Text(UserProperty, name), value)
}
