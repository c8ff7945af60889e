package convert

import (
	"bytes"
	"slices"
	"strconv"

	"pontoon/convert/internal/jmsmap"
	"pontoon/internal/message"
)

// maxStringBytes is the longest string in an MQTT packet.
const maxStringBytes = 65535

// MapJSON is the transformation with which a STOMP subscriber asks for JSON objects as JMS maps.
const MapJSON = jmsmap.LabelJSON

// STOMPView is the part of a MESSAGE frame that does not depend on the delivery.
type STOMPView struct {
	Headers []message.Property
	Body    []byte
	// HasLength says whether the frame has content-length.
	HasLength bool
}

// ToSTOMP returns how a subscriber sees a message. It appends the headers to buffer.
func (p *Peer) ToSTOMP(buffer []message.Property, m *message.Message, wantsMaps bool) STOMPView {
	properties := message.Properties{}
	if m.Properties != nil {
		properties = *m.Properties
	}
	view, text := STOMPView{Headers: buffer, Body: m.Body}, IsText(m)
	if wantsMaps && text {
		if body, ok := jmsmap.FromAny(properties.Transformation, m.Body); ok {
			relabel(&properties)
			view.Body, properties.Transformation = body, jmsmap.LabelJSON
		}
	}
	traits := p.Dialect.traits()
	view.HasLength = !traits.LengthMeansBytes || !text || bytes.IndexByte(view.Body, 0) >= 0

	add := func(name, value string) {
		view.Headers = append(view.Headers, message.Property{Name: name, Value: value})
	}
	add(headerDestination, p.Destination(m.Topic))
	if text {
		add(headerMessageType, "text")
	} else {
		add(headerMessageType, "bytes")
	}
	if properties.HasContentType {
		add(headerContentType, properties.ContentType)
	}
	if traits.Labels {
		label, foreign := labelFor(properties.Transformation, text)
		if add(headerTransformation, label); foreign != "" {
			add(userPrefix+headerTransformation, foreign)
		}
	} else if properties.Transformation != "" {
		add(headerTransformation, properties.Transformation)
	}
	if properties.ReplyTo != "" {
		add(headerReplyTo, p.Destination(properties.ReplyTo))
	}
	if data := properties.Correlation; properties.CorrelationIsHeader && p.echoes(string(data)) {
		add(headerCorrelationID, string(data))
	} else if data != nil {
		add(headerCorrelationID, p.correlationHeader(data))
	}
	if m.ExpiresMs != 0 {
		add(headerExpires, strconv.FormatInt(m.ExpiresMs, 10))
	}
	for _, property := range properties.Added {
		add(property.Name, p.Dialect.addedHeader(property))
	}
	for _, property := range properties.User {
		if traits.NumericPriority && isBadPriority(property) {
			property.Name = userPrefix + property.Name
		}
		add(UserHeader(property.Name), property.Value)
	}
	return view
}

// relabel keeps a sender's content type true of an XML map that has become JSON.
func relabel(p *message.Properties) {
	if p.HasContentType && p.Transformation == jmsmap.LabelXML {
		p.ContentType = "application/json"
	}
}

// MQTTView is how an MQTT 5 subscriber sees a message. Earlier versions get only its body.
type MQTTView struct {
	message.Properties
	Body []byte
	// HasFormat says that there is a Payload Format Indicator, and IsText that it is 1.
	HasFormat, IsText bool
}

// ToMQTT returns how a subscriber sees a message. One from MQTT is unaltered, except that the gateway's
// own properties lead User, and a sender's of the same name is renamed.
func ToMQTT(m *message.Message) MQTTView {
	view := MQTTView{Body: m.Body, HasFormat: m.Format != message.FormatAbsent}
	view.IsText = m.Format == message.FormatText || m.Format == message.FormatOpen && IsText(m)
	if m.Properties == nil {
		return view
	}
	view.Properties = *m.Properties
	if len(view.Added) > 0 {
		view.User, view.Added = withAdded(view.Added, view.User), nil
	}
	if slices.ContainsFunc(view.User, func(p message.Property) bool { return len(p.Value) > maxStringBytes }) {
		view.User = splitLong(view.User)
	}
	if label := view.Transformation; label != "" {
		if plain, err := jmsmap.ToPlain(label, m.Body); err == nil {
			relabel(&view.Properties)
			view.Body, view.IsText = plain, true
		} else {
			view.User = append(slices.Clip(view.User), message.Property{Name: headerTransformation, Value: label})
		}
	}
	return view
}

// splitLong turns a value that MQTT cannot carry whole into repeats of its property.
func splitLong(properties []message.Property) []message.Property {
	var split []message.Property
	for _, p := range properties {
		for len(p.Value) > maxStringBytes {
			cut := fittingBytes(p.Value)
			split = append(split, message.Property{Name: p.Name, Value: p.Value[:cut]})
			p.Value = p.Value[cut:]
		}
		split = append(split, p)
	}
	return split
}
