package packet

import (
	"bytes"
	"io"
	"math"
	"reflect"
	"strings"
	"testing"

	paho "github.com/eclipse/paho.golang/packets"
	"pgregory.net/rapid"

	"pontoon/internal/door"
	"pontoon/internal/message"
	_ "pontoon/internal/seeded"
)

// The tests that share these run one at a time, since a generator races on its own name.
var (
	anyText  = rapid.StringMatching(`[ -~é€😀]{0,20}`)
	anyName  = rapid.StringMatching(`[a-z/$. é😀]{1,20}`)
	anyBytes = rapid.SliceOfN(rapid.Byte(), 1, 200)
	anyID    = rapid.Uint16Min(1)
	anyQoS   = rapid.ByteMax(2)
	anyBit   = rapid.ByteMax(1)
)

func draw[T any](t *rapid.T, g *rapid.Generator[T]) T   { return g.Draw(t, "") }
func maybe[T any](t *rapid.T, g *rapid.Generator[T]) *T { return draw(t, rapid.Ptr(g, true)) }

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

func equal(t *rapid.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %+v\nwant %+v", got, want)
	}
}

func drawUser(t *rapid.T) (user []paho.User) {
	for range draw(t, rapid.IntRange(0, 4)) {
		user = append(user, paho.User{Key: draw(t, anyText), Value: draw(t, anyText)})
	}
	return user
}

func drawMessageProperties(t *rapid.T) *paho.Properties {
	return &paho.Properties{
		PayloadFormat: maybe(t, anyBit), MessageExpiry: maybe(t, rapid.Uint32()), ContentType: draw(t, anyText),
		ResponseTopic: orZero(maybe(t, anyName)), CorrelationData: orZero(maybe(t, anyBytes)), User: drawUser(t),
	}
}

// fromPaho returns what the decoder must make of paho's properties.
func fromPaho(p *paho.Properties) Properties {
	want := Properties{
		MessageExpiry: orZero(p.MessageExpiry), SessionExpiry: orZero(p.SessionExpiryInterval), WillDelay: orZero(p.WillDelayInterval),
		MaximumPacketSize: orZero(p.MaximumPacketSize), SubscriptionID: uint32(orZero(p.SubscriptionIdentifier)),
		ReceiveMaximum: orZero(p.ReceiveMaximum), TopicAliasMaximum: orZero(p.TopicAliasMaximum), TopicAlias: orZero(p.TopicAlias),
		PayloadIsUTF8: orZero(p.PayloadFormat) == 1, WantsProblemInfo: orZero(p.RequestProblemInfo) == 1,
	}
	for id, value := range map[int]any{
		0x01: p.PayloadFormat, 0x02: p.MessageExpiry, 0x03: p.ContentType, 0x08: p.ResponseTopic, 0x09: p.CorrelationData,
		0x0B: p.SubscriptionIdentifier, 0x11: p.SessionExpiryInterval, 0x17: p.RequestProblemInfo, 0x18: p.WillDelayInterval,
		0x19: p.RequestResponseInfo, 0x1F: p.ReasonString, 0x21: p.ReceiveMaximum, 0x22: p.TopicAliasMaximum,
		0x23: p.TopicAlias, 0x27: p.MaximumPacketSize,
	} {
		if !reflect.ValueOf(value).IsZero() {
			want.present |= 1 << id
		}
	}
	m := message.Properties{ContentType: p.ContentType, HasContentType: p.ContentType != "", ReplyTo: p.ResponseTopic, Correlation: p.CorrelationData}
	for _, user := range p.User {
		m.User = append(m.User, message.Property{Name: user.Key, Value: user.Value})
	}
	if !reflect.ValueOf(m).IsZero() {
		want.Message = &m
	}
	return want
}

// decodePaho decodes what paho encodes, and then overwrites the input unless the result may share it.
func decodePaho(t *rapid.T, p io.WriterTo) any {
	var buffer bytes.Buffer
	if _, err := p.WriteTo(&buffer); err != nil {
		t.Fatal(err)
	}
	decoded, size, err := decode(decoderFor(V5, buffer.String()), buffer.Bytes())
	if err != nil || size != buffer.Len() {
		t.Fatalf("%q: got size %d and %v", buffer.Bytes(), size, err)
	}
	if publish, ok := decoded.(*Publish); ok {
		publish.Topic, publish.Payload = bytes.Clone(publish.Topic), bytes.Clone(publish.Payload)
	}
	clear(buffer.Bytes())
	return decoded
}

func TestDecodesPahosConnect(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := &paho.Connect{
			ProtocolName: "MQTT", ProtocolVersion: 5, ClientID: draw(t, anyText), KeepAlive: draw(t, rapid.Uint16()),
			CleanStart: draw(t, rapid.Bool()), Username: draw(t, anyText), Password: orZero(maybe(t, anyBytes)),
			Properties: &paho.Properties{
				SessionExpiryInterval: maybe(t, rapid.Uint32()), ReceiveMaximum: maybe(t, anyID), MaximumPacketSize: maybe(t, rapid.Uint32Min(1)),
				TopicAliasMaximum: maybe(t, rapid.Uint16()), RequestProblemInfo: maybe(t, anyBit), RequestResponseInfo: maybe(t, anyBit), User: drawUser(t),
			},
		}
		p.UsernameFlag, p.PasswordFlag = p.Username != "", p.Password != nil
		want := &Connect{
			CleanStart: p.CleanStart, KeepAliveSeconds: p.KeepAlive, ClientID: p.ClientID, User: p.Username, Password: p.Password,
			Properties: fromPaho(p.Properties),
		}
		if p.Properties.RequestProblemInfo == nil {
			want.Properties.WantsProblemInfo = true
		}
		if p.WillFlag = draw(t, rapid.Bool()); p.WillFlag {
			p.WillTopic, p.WillMessage, p.WillQOS, p.WillRetain = draw(t, anyName), draw(t, anyBytes), draw(t, anyQoS), draw(t, rapid.Bool())
			// paho encodes no other property of a will.
			p.WillProperties = &paho.Properties{WillDelayInterval: maybe(t, rapid.Uint32()), User: drawUser(t)}
			want.Will = &Will{Topic: p.WillTopic, Payload: p.WillMessage, QoS: p.WillQOS, Retain: p.WillRetain, Properties: fromPaho(p.WillProperties)}
		}
		equal(t, decodePaho(t, p), want)
	})
}

func drawPublish(t *rapid.T) *paho.Publish {
	p := &paho.Publish{Topic: draw(t, anyName), QoS: draw(t, anyQoS), Retain: draw(t, rapid.Bool()), Properties: drawMessageProperties(t)}
	p.Payload = bytes.Repeat(draw(t, anyBytes), draw(t, rapid.SampledFrom([]int{0, 1, 200})))
	p.Properties.TopicAlias = maybe(t, anyID)
	if p.QoS > 0 {
		p.PacketID, p.Duplicate = draw(t, anyID), draw(t, rapid.Bool())
	}
	return p
}

func TestDecodesPahosPublish(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawPublish(t)
		want := &Publish{Topic: []byte(p.Topic), Payload: p.Payload, QoS: p.QoS, Retain: p.Retain, ID: p.PacketID, Properties: fromPaho(p.Properties)}
		equal(t, decodePaho(t, p), want)
	})
}

func TestDecodesPahosSubscribeAndUnsubscribe(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id := maybe(t, rapid.IntRange(1, 268435455))
		on := &paho.Subscribe{PacketID: draw(t, anyID), Properties: &paho.Properties{SubscriptionIdentifier: id, User: drawUser(t)}}
		off := &paho.Unsubscribe{PacketID: draw(t, anyID), Properties: &paho.Properties{User: drawUser(t)}}
		wantOn := &Subscribe{ID: on.PacketID, Properties: fromPaho(on.Properties)}
		wantOff := &Subscribe{ID: off.PacketID, Properties: fromPaho(off.Properties)}
		for _, name := range draw(t, rapid.SliceOfN(anyName, 1, testMaxFilters)) {
			o := paho.SubOptions{
				Topic: "+/" + name, QoS: draw(t, anyQoS), RetainHandling: draw(t, anyQoS),
				NoLocal: draw(t, rapid.Bool()), RetainAsPublished: draw(t, rapid.Bool()),
			}
			on.Subscriptions, off.Topics = append(on.Subscriptions, o), append(off.Topics, o.Topic)
			wantOff.Subscriptions = append(wantOff.Subscriptions, door.Subscription{Filter: o.Topic})
			wantOn.Subscriptions = append(wantOn.Subscriptions, door.Subscription{
				Filter: o.Topic, QoS: o.QoS, RetainHandling: door.RetainHandling(o.RetainHandling),
				NoLocal: o.NoLocal, RetainAsPublished: o.RetainAsPublished, ID: uint32(orZero(id)),
			})
		}
		equal(t, decodePaho(t, on), wantOn)
		equal(t, decodePaho(t, off), wantOff)
	})
}

func TestDecodesPahosAcksAndDisconnect(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		id, properties := draw(t, anyID), &paho.Properties{ReasonString: draw(t, anyText), User: drawUser(t)}
		code := draw(t, rapid.SampledFrom([]byte{0, 0x80, 0x83, 0x90, 0x97, 0x99}))
		equal(t, decodePaho(t, &paho.Puback{PacketID: id, ReasonCode: code, Properties: properties}), ack{id, Code(code)})
		equal(t, decodePaho(t, &paho.Pubrec{PacketID: id, ReasonCode: code, Properties: properties}), ack{id, Code(code)})
		equal(t, decodePaho(t, &paho.Pubrel{PacketID: id, ReasonCode: 0x92, Properties: properties}), ack{id, PacketIDNotFound})
		equal(t, decodePaho(t, &paho.Pubcomp{PacketID: id, Properties: properties}), ack{id, Success})
		properties.SessionExpiryInterval = maybe(t, rapid.Uint32())
		equal(t, decodePaho(t, &paho.Disconnect{ReasonCode: code, Properties: properties}), disconnect{Code(code), fromPaho(properties)})
	})
}

func pahoReads(t *rapid.T, data []byte) paho.Packet {
	input := bytes.NewReader(data)
	p, err := paho.ReadPacket(input)
	if err != nil || input.Len() != 0 {
		t.Fatalf("%q: got %v, with %d bytes left", data, err, input.Len())
	}
	return p.Content
}

func blockOf(p *paho.Properties) (b Block) {
	if p.PayloadFormat != nil {
		b = b.Byte(PayloadFormat, *p.PayloadFormat)
	}
	if p.MessageExpiry != nil {
		b = b.Uint32(MessageExpiry, *p.MessageExpiry)
	}
	if p.TopicAlias != nil {
		b = b.Uint16(TopicAlias, *p.TopicAlias)
	}
	if p.CorrelationData != nil {
		b = b.Text(CorrelationData, string(p.CorrelationData))
	}
	if p.ResponseTopic != "" {
		b = b.Text(ResponseTopic, p.ResponseTopic)
	}
	for _, user := range p.User {
		b = b.User(user.Key, user.Value)
	}
	return b.Text(ContentType, p.ContentType).Varint(SubscriptionID, uint32(*p.SubscriptionIdentifier))
}

func TestPahoDecodesOurPublish(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := drawPublish(t)
		want.Properties.SubscriptionIdentifier = new(draw(t, rapid.IntRange(1, 268435455)))
		d := &Delivery{
			Topic: want.Topic, QoS: want.QoS, Dup: want.Duplicate, Retain: want.Retain, ID: want.PacketID,
			Properties: blockOf(want.Properties), PayloadBytes: len(want.Payload),
		}
		data := append(Encoder{V5, MaxBytes}.Publish(nil, d), want.Payload...)
		equal(t, pahoReads(t, data), want)
		equal(t, []bool{Encoder{V5, len(data)}.Fits(d), Encoder{V5, len(data) - 1}.Fits(d)}, []bool{true, false})
	})
}

func TestPahoDecodesOurControlPackets(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		e, id, codes := Encoder{V5, MaxBytes}, draw(t, anyID), draw(t, anyBytes)
		code, reason := draw(t, rapid.ByteRange(0x80, math.MaxUint8)), strings.Repeat(draw(t, anyText), draw(t, rapid.IntRange(0, 10)))
		why := &paho.Properties{ReasonString: reason}
		equal(t, pahoReads(t, e.Ack(nil, TypePuback, id, Code(code), reason)), &paho.Puback{PacketID: id, ReasonCode: code, Properties: why})
		equal(t, pahoReads(t, e.Ack(nil, TypePubrec, id, Code(code), reason)), &paho.Pubrec{PacketID: id, ReasonCode: code, Properties: why})
		equal(t, pahoReads(t, e.Ack(nil, TypePubrel, id, Code(code), reason)), &paho.Pubrel{PacketID: id, ReasonCode: code, Properties: why})
		equal(t, pahoReads(t, e.Ack(nil, TypePubcomp, id, Success, "")), &paho.Pubcomp{PacketID: id, Properties: &paho.Properties{}})
		equal(t, pahoReads(t, e.Suback(nil, TypeSuback, id, codes, reason)), &paho.Suback{PacketID: id, Reasons: codes, Properties: why})
		equal(t, pahoReads(t, e.Suback(nil, TypeUnsuback, id, codes, reason)), &paho.Unsuback{PacketID: id, Reasons: codes, Properties: why})
		equal(t, pahoReads(t, e.Disconnect(nil, Code(code), reason)), &paho.Disconnect{ReasonCode: code, Properties: why})
		equal(t, pahoReads(t, e.Connack(nil, false, Code(code), nil, reason)), &paho.Connack{ReasonCode: code, Properties: why})
		equal(t, pahoReads(t, Pingresp), &paho.Pingresp{})

		present, name, size := draw(t, rapid.Bool()), draw(t, anyName), draw(t, rapid.Uint32Min(1))
		offer := Block{}.Uint16(ReceiveMaximum, id).Uint32(MaximumPacketSize, size).Uint16(TopicAliasMaximum, 1).Byte(SharedAvailable, 0).
			Text(AssignedClientID, name).Uint32(SessionExpiry, 2).Uint16(ServerKeepAlive, 3).Byte(MaximumQoS, 1)
		equal(t, pahoReads(t, e.Connack(nil, present, Success, offer, "")), &paho.Connack{SessionPresent: present, Properties: &paho.Properties{
			ReceiveMaximum: &id, MaximumPacketSize: &size, TopicAliasMaximum: new(uint16(1)), SharedSubAvailable: new(byte(0)),
			AssignedClientID: name, SessionExpiryInterval: new(uint32(2)), ServerKeepAlive: new(uint16(3)), MaximumQOS: new(byte(1)),
		}})
	})
}
