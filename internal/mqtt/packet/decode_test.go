package packet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// The limits of every decoder in these tests.
const (
	testMaxProperties    = 8
	testMaxPropertyBytes = 1000
	testMaxFilters       = 8
	testMaxBytes         = 1 << 20
)

var (
	all     = []Version{V31, V311, V5}
	before5 = []Version{V31, V311}
	since4  = []Version{V311, V5}
	only3   = []Version{V31}
	only4   = []Version{V311}
	only5   = []Version{V5}
)

func newDecoder(v Version) *Decoder {
	return &Decoder{Version: v, MaxProperties: testMaxProperties, MaxPropertyBytes: testMaxPropertyBytes}
}

// decoderFor returns a decoder in the state in which a client of version v may send data.
func decoderFor(v Version, data string) *Decoder {
	if Type(data[0]>>4) == TypeConnect {
		v = 0
	}
	return newDecoder(v)
}

type ack struct {
	id   uint16
	code Code
}

type disconnect struct {
	code       Code
	properties Properties
}

// decode returns the first packet of data and its size, which is 0 if it is not complete.
func decode(d *Decoder, data []byte) (decoded any, size int, err error) {
	raw, size, err := d.Split(data, testMaxBytes, "limit")
	if size == 0 {
		return nil, 0, err
	}
	switch raw.Type {
	case TypeConnect:
		decoded, err = d.Connect(raw)
	case TypePublish:
		p := new(Publish)
		decoded, err = p, d.Publish(raw, p)
	case TypePuback, TypePubrec, TypePubrel, TypePubcomp:
		var a ack
		a.id, a.code, err = d.Ack(raw)
		decoded = a
	case TypeSubscribe, TypeUnsubscribe:
		decoded, err = d.Subscribe(raw, testMaxFilters)
	case TypeDisconnect:
		var p disconnect
		p.code, p.properties, err = d.Disconnect(raw)
		decoded = p
	case TypePingreq:
		err = d.Pingreq(raw)
	default: // AUTH, which the server refuses unread
	}
	return decoded, size, err
}

func codeOf(err error) Code {
	if fault, ok := errors.AsType[*Error](err); ok {
		return fault.Code
	}
	return Success
}

func octet(n int) string   { return string([]byte{byte(n)}) }
func text(s string) string { return octet(len(s)>>8) + octet(len(s)) + s }

// sized puts a Variable Byte Integer length before its parts.
func sized(parts ...string) string {
	body := strings.Join(parts, "")
	return string(binary.AppendUvarint(nil, uint64(len(body)))) + body
}

func frame(first int, parts ...string) string { return octet(first) + sized(parts...) }

// wire builds packets of one version.
type wire Version

func (w wire) properties(parts ...string) string {
	if Version(w) != V5 {
		return ""
	}
	return sized(parts...)
}

func (w wire) protocol() string {
	if Version(w) == V31 {
		return text("MQIsdp") + "\x03"
	}
	return text("MQTT") + octet(int(w))
}

func (w wire) connect(flags int, payload ...string) string {
	return frame(0x10, w.protocol(), octet(flags), "\x00\x3c", w.properties(), strings.Join(payload, ""))
}

func (w wire) will() string { return w.properties() + text("will") + text("\xff") }

func (w wire) publish(topic string) string { return frame(0x30, text(topic), w.properties(), "body") }

func (w wire) subscribe(payload ...string) string {
	return frame(0x82, "\x00\x01", w.properties(), strings.Join(payload, ""))
}

func (w wire) unsubscribe(payload ...string) string {
	return frame(0xA2, "\x00\x01", w.properties(), strings.Join(payload, ""))
}

// example is a packet and its verdict, which is Success for one that must be accepted.
type example struct {
	name     string
	versions []Version
	code     Code
	data     string
}

func (w wire) examples() []example {
	id, none := text("id"), w.properties()
	return []example{
		{"type 0", all, MalformedPacket, "\x00\x00"},
		{"CONNACK", all, ProtocolError, "\x20\x02\x00\x00"},
		{"SUBACK", all, ProtocolError, "\x90\x03\x00\x01\x00"},
		{"UNSUBACK", all, ProtocolError, "\xb0\x02\x00\x01"},
		{"PINGRESP", all, ProtocolError, "\xd0\x00"},
		{"length of five bytes", all, MalformedPacket, "\x30\x80\x80\x80\x80\x01"},
		{"length over the limit", all, PacketTooLarge, "\x30\xff\xff\xff\x7f"},
		{"padded length", only5, MalformedPacket, "\xc0\x80\x00"},
		{"padded length", before5, Success, "\xc0\x80\x00"},
		{"PINGREQ", all, Success, "\xc0\x00"},
		{"PINGREQ with a body", all, MalformedPacket, "\xc0\x01\x00"},

		{"CONNECT", all, Success, w.connect(0x02, id)},
		{"CONNECT with everything", all, Success, w.connect(0xF6, id, w.will(), text("user"), text("\x00\xff"))},
		{"CONNECT with nothing", all, MalformedPacket, frame(0x10)},
		{"CONNECT with a padded length", only5, MalformedPacket, "\x10\x8f\x00" + w.connect(0x02, id)[2:]},
		{"other protocol", only4, ProtocolError, frame(0x10, text("mqtt"), "\x04\x02\x00\x00", id)},
		{"MQTT at level 3", only4, UnsupportedVersion, frame(0x10, text("MQTT"), "\x03\x02\x00\x00", id)},
		{"MQTT at level 6", only4, UnsupportedVersion, frame(0x10, text("MQTT"), "\x06")},
		{"MQIsdp at level 4", only4, UnsupportedVersion, frame(0x10, text("MQIsdp"), "\x04\x02\x00\x00", id)},
		{"reserved connect flag", since4, MalformedPacket, w.connect(0x03, id)},
		{"unused connect flag", only3, Success, w.connect(0x03, id)},
		{"will at QoS 3", all, MalformedPacket, w.connect(0x1E, id, w.will())},
		{"will QoS without a will", since4, MalformedPacket, w.connect(0x0A, id)},
		{"will RETAIN without a will", since4, MalformedPacket, w.connect(0x22, id)},
		{"will flags without a will", only3, Success, w.connect(0x2A, id)},
		{"will flag without its fields", all, MalformedPacket, w.connect(0x06, id)},
		{"will without a payload", all, MalformedPacket, w.connect(0x06, id, none, text("will"))},
		{"will fields without the flag", all, MalformedPacket, w.connect(0x02, id, w.will())},
		{"no client id", all, MalformedPacket, w.connect(0x02)},
		{"user flag without a name", since4, MalformedPacket, w.connect(0x82, id)},
		{"password flag without a password", since4, MalformedPacket, w.connect(0xC2, id, text("user"))},
		{"login flags without a login", only3, Success, w.connect(0xC2, id)},
		{"user name without the flag", all, MalformedPacket, w.connect(0x02, id, text("user"))},
		{"password without the flag", all, MalformedPacket, w.connect(0x82, id, text("user"), text("word"))},
		{"password without a user", before5, MalformedPacket, w.connect(0x42, id, text("word"))},
		{"password without a user", only5, Success, w.connect(0x42, id, text("word"))},
		{"Authentication Data without a method", only5, ProtocolError, inConnect("\x16" + text("data"))},

		{"PUBLISH", all, Success, w.publish("a/b")},
		{"PUBLISH at QoS 3", all, MalformedPacket, frame(0x36, text("t"), "\x00\x01", none)},
		{"DUP at QoS 0", since4, MalformedPacket, frame(0x38, text("t"), none)},
		{"DUP at QoS 2 with RETAIN", all, Success, frame(0x3D, text("t"), "\x00\x01", none)},
		{"PUBLISH with id 0", all, ProtocolError, frame(0x32, text("t"), "\x00\x00", none)},
		{"PUBLISH with half an id", all, MalformedPacket, frame(0x32, text("t"), "\x01")},
		{"PUBLISH with nothing", all, MalformedPacket, frame(0x30)},
		{"PUBLISH with no property length", only5, MalformedPacket, frame(0x30, text("t"))},
		{"topic past the end", all, MalformedPacket, frame(0x30, "\xff\xfft")},
		{"empty topic", all, ProtocolError, w.publish("")},
		{"empty topic with an alias", only5, Success, frame(0x30, text(""), sized("\x23\x00\x01"))},
		{"+ in a topic", all, TopicNameInvalid, w.publish("a+b")},
		{"# in a topic", all, TopicNameInvalid, w.publish("a/#")},

		{"SUBSCRIBE", all, Success, w.subscribe(text("a/+"), "\x02", text("#"), "\x00")},
		{"SUBSCRIBE with id 0", all, ProtocolError, frame(0x82, "\x00\x00", none, text("t"), "\x00")},
		{"SUBSCRIBE with no filter", all, ProtocolError, w.subscribe()},
		{"SUBSCRIBE with an empty filter", all, ProtocolError, w.subscribe(text(""), "\x00")},
		{"filter without options", all, MalformedPacket, w.subscribe(text("t"))},
		{"half a second filter", all, MalformedPacket, w.subscribe(text("t"), "\x00", "\x00")},
		{"subscription at QoS 3", all, ProtocolError, w.subscribe(text("t"), "\x03")},
		{"reserved option 0x40", all, MalformedPacket, w.subscribe(text("t"), "\x40")},
		{"reserved option 0x80", all, MalformedPacket, w.subscribe(text("t"), "\x80")},
		{"MQTT 5 options", before5, MalformedPacket, w.subscribe(text("t"), "\x04")},
		{"MQTT 5 options", only5, Success, w.subscribe(text("t"), "\x2e")},
		{"Retain Handling 3", only5, ProtocolError, w.subscribe(text("t"), "\x30")},
		{"shared with No Local", only5, ProtocolError, w.subscribe(text("$share/g/t"), "\x04")},
		{"filters at the limit", all, Success, w.subscribe(strings.Repeat(text("t")+"\x00", testMaxFilters))},
		{"filters over the limit", all, QuotaExceeded, w.subscribe(strings.Repeat(text("t")+"\x00", testMaxFilters+1))},
		{"UNSUBSCRIBE", all, Success, w.unsubscribe(text("a"), text("b"))},
		{"UNSUBSCRIBE with id 0", all, ProtocolError, frame(0xA2, "\x00\x00", none, text("t"))},
		{"UNSUBSCRIBE with no filter", all, ProtocolError, w.unsubscribe()},
		{"UNSUBSCRIBE with an empty filter", all, ProtocolError, w.unsubscribe(text(""))},
		{"UNSUBSCRIBE with options", all, MalformedPacket, w.unsubscribe(text("t"), "\x00")},

		{"DISCONNECT", all, Success, "\xe0\x00"},
		{"DISCONNECT with a code", before5, MalformedPacket, "\xe0\x01\x00"},
		{"DISCONNECT with a code", only5, Success, "\xe0\x01\x04"},
		{"DISCONNECT with a PUBACK's code", only5, MalformedPacket, "\xe0\x01\x10"},
		{"DISCONNECT with bytes left over", only5, MalformedPacket, "\xe0\x03\x00\x00\x00"},
	}
}

// flagExamples tries all 16 flags on each packet whose flags are fixed.
func (w wire) flagExamples() (examples []example) {
	for _, good := range []string{
		w.connect(0x02, text("id")), "\x40\x02\x00\x01", "\x50\x02\x00\x01", "\x62\x02\x00\x01", "\x70\x02\x00\x01",
		w.subscribe(text("t"), "\x00"), w.unsubscribe(text("t")), "\xc0\x00", "\xe0\x00",
	} {
		for flags := range 16 {
			fixed, code := int(good[0]&0x0F), MalformedPacket
			// MQTT 3.1 calls them unused, but for the QoS of a packet that gets an answer. The flags of
			// a CONNECT come before its version.
			unused := Version(w) == V31 && good[0] != 0x10 && (fixed == 0 || flags&0x06 == fixed)
			if flags == fixed || unused {
				code = Success
			}
			name := fmt.Sprintf("%v with flags %#x", Type(good[0]>>4), flags)
			examples = append(examples, example{name, all, code, octet(int(good[0]&0xF0)|flags) + good[1:]})
		}
	}
	return examples
}

func (w wire) ackExamples() (examples []example) {
	publishing, releasing := []int{0, 0x10, 0x80, 0x83, 0x87, 0x90, 0x91, 0x97, 0x99}, []int{0, 0x92}
	for _, first := range []int{0x40, 0x50, 0x62, 0x70} {
		name, valid := Type(first>>4).String(), publishing
		if first > 0x50 {
			valid = releasing
		}
		examples = append(examples,
			example{name + " with id 0", all, ProtocolError, frame(first, "\x00\x00")},
			example{name + " with half an id", all, MalformedPacket, frame(first, "\x01")},
			example{name + " with a code", before5, MalformedPacket, frame(first, "\x00\x01\x00")},
			example{name + " with bytes left over", all, MalformedPacket, frame(first, "\x00\x01\x00\x00\x00")})
		for code := range 256 {
			verdict := MalformedPacket
			if slices.Contains(valid, code) {
				verdict = Success
			}
			examples = append(examples, example{fmt.Sprintf("%s with code %#x", name, code), only5, verdict, frame(first, "\x00\x01", octet(code))})
		}
	}
	return examples
}

// stringExamples tries good and bad UTF-8 in every place that holds a string.
func (w wire) stringExamples() (examples []example) {
	for _, s := range []struct {
		value string
		code  Code
	}{
		{"\ufeffa😀\u00e9", Success}, {"a\x00b", MalformedPacket}, {"\xff", MalformedPacket}, {"\xc0\x80", MalformedPacket},
		{"\xed\xa0\x80", MalformedPacket}, {"\xed\xbf\xbf", MalformedPacket}, {"\xf4\x90\x80\x80", MalformedPacket}, {"\xe2\x82", MalformedPacket},
	} {
		add := func(place string, versions []Version, data string) {
			examples = append(examples, example{fmt.Sprintf("%+q as %s", s.value, place), versions, s.code, data})
		}
		field := text(s.value)
		add("client id", all, w.connect(0x02, field))
		add("will topic", all, w.connect(0x06, text("id"), w.properties(), field, text("")))
		add("user name", all, w.connect(0x82, text("id"), field))
		add("topic", all, w.publish(s.value))
		add("filter", all, w.subscribe(field, "\x00"))
		add("unwanted filter", all, w.unsubscribe(field))
		add("Content Type", only5, inPublish("\x03"+field))
		add("Response Topic", only5, inPublish("\x08"+field))
		add("property name", only5, inPublish("\x26"+field+text("")))
		add("property value", only5, inPublish("\x26"+text("")+field))
		add("Authentication Method", only5, inConnect("\x15"+field))
		add("Reason String", only5, frame(0x40, "\x00\x01\x00", sized("\x1f"+field)))
	}
	return examples
}

func examplesOf(v Version) []example {
	w := wire(v)
	examples := slices.Concat(w.examples(), w.flagExamples(), w.ackExamples(), w.stringExamples(), propertyExamples())
	return slices.DeleteFunc(examples, func(e example) bool { return !slices.Contains(e.versions, v) })
}

func TestPacketsGetTheVerdictOfTheirSpecification(t *testing.T) {
	t.Parallel()
	for _, v := range all {
		for _, e := range examplesOf(v) {
			_, size, err := decode(decoderFor(v, e.data), []byte(e.data))
			if codeOf(err) != e.code || e.code == Success && (err != nil || size != len(e.data)) {
				t.Errorf("level %d, %s: got size %d, code %#x and %v, want code %#x", v, e.name, size, codeOf(err), err, e.code)
			}
		}
	}
}

func TestInputMayBeSplitAtAnyByte(t *testing.T) {
	t.Parallel()
	for _, v := range all {
		for _, e := range examplesOf(v) {
			data := []byte(e.data + "\xc0\x00") // the next packet must make no difference
			want, wantSize, wantErr := decode(decoderFor(v, e.data), data)
			d := decoderFor(v, e.data)
			for end := range len(data) + 1 {
				got, size, err := decode(d, data[:end:end])
				if size == 0 && err == nil && end < len(e.data) {
					continue
				}
				if size != wantSize || !reflect.DeepEqual(err, wantErr) || !reflect.DeepEqual(got, want) {
					t.Errorf("level %d, %s, after %d bytes: got %+v and %v, want %+v and %v", v, e.name, end, got, err, want, wantErr)
				}
				break
			}
		}
	}
}

func TestConnectComesFirstAndOnce(t *testing.T) {
	t.Parallel()
	for first := range 256 {
		if _, _, err := newDecoder(0).Split([]byte{byte(first)}, testMaxBytes, "limit"); (err == nil) != (first == 0x10) {
			t.Errorf("first byte %#x: got %v", first, err)
		}
	}
	for _, v := range all {
		d, data := newDecoder(0), []byte(wire(v).connect(0x02, text("id")))
		if _, _, err := decode(d, data); err != nil || d.Version != v {
			t.Fatalf("level %d: got level %d and %v", v, d.Version, err)
		}
		if _, _, err := decode(d, data); codeOf(err) != ProtocolError {
			t.Errorf("level %d, second CONNECT: got %v", v, err)
		}
	}
}

// The version says in which form a CONNECT is refused.
func TestRefusedConnectStillGivesItsVersion(t *testing.T) {
	t.Parallel()
	for _, v := range all {
		for data, code := range map[string]Code{
			wire(v).connect(0x1E, text("id")):           MalformedPacket,
			"\x10\xff\xff\xff\x7f" + wire(v).protocol(): PacketTooLarge,
		} {
			d := newDecoder(0)
			var err error
			for end := 0; end <= len(data) && err == nil; end++ {
				_, _, err = decode(d, []byte(data[:end]))
			}
			if codeOf(err) != code || d.Version != v {
				t.Errorf("%q: got level %d and %v", data, d.Version, err)
			}
		}
	}
	d := newDecoder(0)
	if _, _, err := decode(d, []byte("\x10\xff\xff\xff\x7f\xff\xffnot MQTT")); codeOf(err) != PacketTooLarge || d.Version != 0 {
		t.Errorf("a long protocol name: got level %d and %v", d.Version, err)
	}
}

func TestSizeLimitCountsTheWholePacket(t *testing.T) {
	t.Parallel()
	for _, length := range []int{0, 127, 128, 16383, 16384, 2097151, 2097152} {
		data := []byte(frame(0x30, strings.Repeat("x", length)))
		if _, size, err := newDecoder(V5).Split(data, len(data), "limit"); err != nil || size != len(data) {
			t.Errorf("length %d at the limit: got size %d and %v", length, size, err)
		}
		if _, _, err := newDecoder(V5).Split(data[:len(data)-length], len(data)-1, "limit"); codeOf(err) != PacketTooLarge {
			t.Errorf("length %d over the limit, with only its header: got %v", length, err)
		}
	}
}
