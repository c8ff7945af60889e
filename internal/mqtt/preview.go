package mqtt

import (
	"fmt"
	"math"
	"time"

	"pontoon/configs"
	"pontoon/convert"
	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/internal/mqtt/packet"
	"pontoon/internal/socket"
	"pontoon/qos"
)

// Sent returns the message of an MQTT 5 PUBLISH with these properties, or why its client would be disconnected.
// A lifetime of zero is for ever. The caller sets the publisher and the level.
func Sent(name string, body []byte, retain bool, p message.Properties, lifetimeMs int64, limits *configs.Limits) (*message.Message, error) {
	longest := max(len(p.ContentType), len(p.ReplyTo), len(p.Correlation))
	for _, property := range p.User {
		longest = max(longest, len(property.Name), len(property.Value))
	}
	if longest > math.MaxUint16 {
		return nil, fmt.Errorf("a property of %d bytes is over the %d that MQTT can carry", longest, math.MaxUint16)
	}
	d := packet.Delivery{Topic: name}
	if d.Properties, _ = packet.Content(nil, &message.Message{Properties: &p}); lifetimeMs > 0 {
		d.Properties = d.Properties.Expiry(lifetimeMs)
	}
	decoder := packet.Decoder{Version: packet.V5, MaxProperties: limits.MaxHeaders, MaxPropertyBytes: int(limits.MaxHeaderBytes)}
	publish, err := decode(&decoder, packet.Encoder{Version: packet.V5}.Publish(nil, &d))
	if err != nil {
		return nil, err
	}
	m := publish.Properties.NewMessage(name, body)
	if m.Retain = retain; lifetimeMs > 0 {
		m.ExpiresMs = time.Now().UnixMilli() + publish.Properties.LifetimeMs()
	}
	convert.DelayFromMQTT(m)
	return m, nil
}

// Seen returns the PUBLISH that a connected subscriber gets, if its subscription has the message's QoS.
func Seen(m *message.Message, version packet.Version) (packet.Publish, error) {
	c := client{encoder: packet.Encoder{Version: version, MaxBytes: packet.MaxBytes}}
	var out socket.Output
	c.deliver(&out, &door.Event{Message: m, QoS: m.Level.Delivery(qos.Subscriber{Granted: 2}), PacketID: 1, Attempt: 1})
	return decode(&packet.Decoder{Version: version, FromServer: true, MaxProperties: math.MaxInt, MaxPropertyBytes: math.MaxInt}, out.Bytes)
}

func decode(decoder *packet.Decoder, data []byte) (publish packet.Publish, err error) {
	raw, _, err := decoder.Split(data, packet.MaxBytes, "the protocol")
	if err == nil {
		err = decoder.Publish(raw, &publish)
	}
	return publish, err
}
