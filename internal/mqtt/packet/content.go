package packet

import (
	"math"

	"pontoon/convert"
	"pontoon/internal/message"
)

// briefLifetimeMs is the life of a message whose expiry interval is 0: long enough to reach those
// who are connected, and too short to wait for anyone.
const briefLifetimeMs = 500

// NewMessage returns the message of a PUBLISH or a will with these properties.
func (p *Properties) NewMessage(topic string, body []byte) *message.Message {
	m := &message.Message{Topic: topic, Body: body, Properties: p.Message}
	if p.PayloadIsUTF8 {
		m.Format = message.FormatText
	} else if p.Has(PayloadFormat) {
		m.Format = message.FormatUnspecified
	}
	return m
}

// LifetimeMs returns how long that message lives, or zero for ever.
func (p *Properties) LifetimeMs() int64 {
	if !p.Has(MessageExpiry) {
		return 0
	}
	return max(1000*int64(p.MessageExpiry), briefLifetimeMs)
}

// Content appends the properties of a message that are the same for every receiver, and returns its payload.
func Content(block Block, m *message.Message) (properties Block, payload []byte) {
	view := convert.ToMQTT(m)
	if view.HasFormat && view.IsText {
		block = block.Byte(PayloadFormat, 1)
	} else if view.HasFormat {
		block = block.Byte(PayloadFormat, 0)
	}
	if view.HasContentType {
		block = block.Text(ContentType, view.ContentType)
	}
	if view.ReplyTo != "" {
		block = block.Text(ResponseTopic, view.ReplyTo)
	}
	if view.Correlation != nil {
		block = block.Text(CorrelationData, string(view.Correlation))
	}
	for _, property := range view.User {
		block = block.User(property.Name, property.Value)
	}
	return block, view.Body
}

// Expiry appends what is left of a message's life (MQTT-3.3.2-6).
func (b Block) Expiry(leftMs int64) Block {
	return b.Uint32(MessageExpiry, uint32(min(max((leftMs-1)/1000+1, 1), math.MaxUint32)))
}
