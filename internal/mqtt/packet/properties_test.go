package packet

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

func inConnect(block string) string {
	return frame(0x10, wire(V5).protocol(), "\x02\x00\x00", sized(block), text("id"))
}

func inWill(block string) string {
	return wire(V5).connect(0x06, text("id"), sized(block), text("will"), text(""))
}

func inPublish(block string) string { return frame(0x30, text("t"), sized(block), "body") }

func inSubscribe(block string) string {
	return frame(0x82, "\x00\x01", sized(block), text("t"), "\x00")
}

// places put a property block into each packet that a client may send.
var places = map[string]func(block string) string{
	"CONNECT":     inConnect,
	"will":        inWill,
	"PUBLISH":     inPublish,
	"SUBSCRIBE":   inSubscribe,
	"UNSUBSCRIBE": func(b string) string { return frame(0xA2, "\x00\x01", sized(b), text("t")) },
	"PUBACK":      func(b string) string { return frame(0x40, "\x00\x01\x00", sized(b)) },
	"PUBREC":      func(b string) string { return frame(0x50, "\x00\x01\x00", sized(b)) },
	"PUBREL":      func(b string) string { return frame(0x62, "\x00\x01\x00", sized(b)) },
	"PUBCOMP":     func(b string) string { return frame(0x70, "\x00\x01\x00", sized(b)) },
	"DISCONNECT":  func(b string) string { return frame(0xE0, "\x00", sized(b)) },
}

const (
	oneByte   = "\x01"
	twoBytes  = "\x00\x01"
	fourBytes = "\x00\x00\x00\x01"
	aString   = "\x00\x01s"
)

// specified is the table of section 2.2.2.2: a valid value, and the places that may have it. Those
// with no place belong to a server's packets.
var specified = map[int]struct{ value, places string }{
	0x01: {oneByte, "PUBLISH will"},
	0x02: {fourBytes, "PUBLISH will"},
	0x03: {aString, "PUBLISH will"},
	0x08: {aString, "PUBLISH will"},
	0x09: {aString, "PUBLISH will"},
	0x0B: {oneByte, "PUBLISH SUBSCRIBE"},
	0x11: {fourBytes, "CONNECT DISCONNECT"},
	0x12: {aString, ""},
	0x13: {twoBytes, ""},
	0x15: {aString, "CONNECT"},
	0x16: {aString, "CONNECT"},
	0x17: {oneByte, "CONNECT"},
	0x18: {fourBytes, "will"},
	0x19: {oneByte, "CONNECT"},
	0x1A: {aString, ""},
	0x1C: {aString, "DISCONNECT"},
	0x1F: {aString, "PUBACK PUBREC PUBREL PUBCOMP DISCONNECT"},
	0x21: {twoBytes, "CONNECT"},
	0x22: {twoBytes, "CONNECT"},
	0x23: {twoBytes, "PUBLISH"},
	0x24: {oneByte, ""},
	0x25: {oneByte, ""},
	0x26: {aString + aString, "CONNECT will PUBLISH PUBACK PUBREC PUBREL PUBCOMP SUBSCRIBE UNSUBSCRIBE DISCONNECT"},
	0x27: {fourBytes, "CONNECT"},
	0x28: {oneByte, ""},
	0x29: {oneByte, ""},
	0x2A: {oneByte, ""},
}

// propertyExamples tries every identifier in every place: once, twice, and cut short.
func propertyExamples() []example {
	examples := propertyValueExamples()
	for _, place := range slices.Sorted(maps.Keys(places)) {
		for id := range 128 {
			add := func(how string, code Code, block string) {
				examples = append(examples, example{fmt.Sprintf("property %#x %s in %s", id, how, place), only5, code, places[place](block)})
			}
			property, first := octet(id)+specified[id].value, ""
			if !slices.Contains(strings.Fields(specified[id].places), place) {
				add("once", MalformedPacket, property)
				continue
			}
			once, twice := Success, ProtocolError
			switch {
			case id == 0x26:
				twice = Success
			case id == 0x16:
				first = "\x15" + aString
			case id == 0x0B && place == "PUBLISH":
				once = ProtocolError // MQTT-3.3.4-6
			}
			add("once", once, first+property)
			add("twice", twice, first+property+property)
			add("cut short", MalformedPacket, first+property[:len(property)-1])
		}
	}
	return examples
}

func propertyValueExamples() []example {
	user := func(size int) string { return "\x26" + text("k") + text(strings.Repeat("v", size-1)) }
	return []example{
		{"Receive Maximum 0", only5, ProtocolError, inConnect("\x21\x00\x00")},
		{"Maximum Packet Size 0", only5, ProtocolError, inConnect("\x27\x00\x00\x00\x00")},
		{"Topic Alias Maximum 0", only5, Success, inConnect("\x22\x00\x00")},
		{"Request Problem Information 2", only5, ProtocolError, inConnect("\x17\x02")},
		{"Request Response Information 2", only5, ProtocolError, inConnect("\x19\x02")},
		{"Payload Format Indicator 2", only5, ProtocolError, inPublish("\x01\x02")},
		{"Topic Alias 0", only5, TopicAliasInvalid, inPublish("\x23\x00\x00")},
		{"empty Response Topic", only5, ProtocolError, inPublish("\x08" + text(""))},
		{"+ in a Response Topic", only5, ProtocolError, inPublish("\x08" + text("a/+"))},
		{"# in a will's Response Topic", only5, ProtocolError, inWill("\x08" + text("#"))},
		{"binary Correlation Data", only5, Success, inPublish("\x09" + text("\x00\xff"))},
		{"Subscription Identifier 0", only5, ProtocolError, inSubscribe("\x0b\x00")},
		{"largest Subscription Identifier", only5, Success, inSubscribe("\x0b\xff\xff\xff\x7f")},
		{"Subscription Identifier of five bytes", only5, MalformedPacket, inSubscribe("\x0b\xff\xff\xff\xff\x01")},
		{"padded Subscription Identifier", only5, MalformedPacket, inSubscribe("\x0b\x81\x00")},
		{"padded identifier", only5, MalformedPacket, inPublish("\x81\x00\x01")},
		{"identifier whose low byte is valid", only5, MalformedPacket, inPublish("\x81\x02\x01")},
		{"padded property length", only5, MalformedPacket, frame(0x30, text("t"), "\x80\x00")},
		{"property length past the end", only5, MalformedPacket, frame(0x30, text("t"), "\x03\x01\x01")},
		{"user properties at the limit", only5, Success, inPublish(strings.Repeat(user(1), testMaxProperties))},
		{"user properties over the limit", only5, PacketTooLarge, inPublish(strings.Repeat(user(1), testMaxProperties+1))},
		{"property bytes at the limit", only5, Success, inPublish(user(1) + user(testMaxPropertyBytes-1))},
		{"property bytes over the limit", only5, PacketTooLarge, inPublish(user(2) + user(testMaxPropertyBytes-1))},
	}
}
