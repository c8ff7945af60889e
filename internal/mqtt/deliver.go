package mqtt

import (
	"time"

	"pontoon/convert"
	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/internal/mqtt/packet"
	"pontoon/internal/socket"
)

func (c *client) deliver(out *socket.Output, event *door.Event) {
	m := event.Message
	encoding := c.encode(out.Scratch[:0], m)
	d := packet.Delivery{
		Topic:        m.Topic,
		QoS:          event.QoS,
		Dup:          event.Attempt > 1 && event.QoS > 0,
		Retain:       event.Retain,
		ID:           uint16(event.PacketID),
		PayloadBytes: len(encoding.Body),
	}
	if c.encoder.Version == packet.V5 {
		d.Properties = appendDeliveryProperties(append(out.Scratch[:0], encoding.Head...), event)
		if c.wantsMessageIDs {
			d.Properties = d.Properties.User(packet.MessageIDProperty, m.ID.String())
		}
		c.useAlias(&d)
		out.Scratch = d.Properties
	}
	if c.encoder.Fits(&d) {
		out.Bytes = c.encoder.Publish(out.Bytes, &d)
		out.Body(encoding.Body)
		return
	}
	// MQTT-3.1.2-25: it is left out, as if it had been delivered.
	c.conn.Warn().Str("topic", m.Topic).Int("maximum_packet_size", c.encoder.MaxBytes).Msg("a message is too large for its subscriber")
	if event.QoS > 0 {
		c.conn.SubmitNow(door.Request{Op: door.OpUnfit, Tag: door.Tag(event.PacketID)})
	}
}

// encode returns the payload, and the properties that are the same for every subscriber.
func (c *client) encode(block packet.Block, m *message.Message) message.Encoding {
	if m.Properties == nil && (m.Format == message.FormatAbsent || c.encoder.Version != packet.V5) {
		return message.Encoding{Body: m.Body}
	}
	layout := message.Layout{Protocol: 'M'}
	if encoding, ok := m.Encoded(layout); ok {
		return encoding
	}
	var encoding message.Encoding
	encoding.Head, encoding.Body = packet.Content(block, m)
	m.Keep(layout, encoding)
	return encoding
}

func appendDeliveryProperties(block packet.Block, event *door.Event) packet.Block {
	if expiresMs := event.Message.ExpiresMs; expiresMs != 0 {
		block = block.Expiry(expiresMs - time.Now().UnixMilli())
	}
	if event.SubscriptionIDs != nil {
		for _, id := range *event.SubscriptionIDs {
			block = block.Varint(packet.SubscriptionID, id)
		}
	}
	if event.Gap {
		block = block.User(convert.DiscardIndication, "true")
	}
	return block
}

// useAlias replaces the topic with its alias, or gives it one while there are any left. The client
// learns an alias only from a packet that is sent, so one that would not fit sets none.
func (c *client) useAlias(d *packet.Delivery) {
	alias, known := c.aliasesOut[d.Topic]
	if !known && len(c.aliasesOut) >= c.maxAliasesOut {
		return
	}
	aliased := *d
	if known {
		aliased.Topic = ""
	} else {
		alias = uint16(len(c.aliasesOut) + 1)
	}
	if aliased.Properties = d.Properties.Uint16(packet.TopicAlias, alias); !c.encoder.Fits(&aliased) {
		return
	}
	if !known && c.conn.KeepName(d.Topic) != nil {
		return // an alias only saves bytes
	}
	if c.aliasesOut == nil {
		c.aliasesOut = map[string]uint16{}
	}
	if !known {
		c.aliasesOut[d.Topic] = alias
	}
	*d = aliased
}
