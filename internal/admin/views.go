package admin

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"slices"
	"time"

	"pontoon/configs"
	"pontoon/convert"
	"pontoon/internal/message"
	"pontoon/internal/mqtt"
	"pontoon/internal/mqtt/packet"
	"pontoon/internal/stomp"
)

// Content is a body. Exactly one of its fields is set.
type Content struct {
	Body       *string `json:"body,omitempty"`
	BodyBase64 *string `json:"body_base64,omitempty"`
}

func contentOf(body []byte) Content {
	return contentAs(body, convert.IsText(&message.Message{Body: body}))
}

func contentAs(body []byte, isText bool) Content {
	if isText {
		return Content{Body: new(string(body))}
	}
	return Content{BodyBase64: new(base64.StdEncoding.EncodeToString(body))}
}

// view is a message as the subscribers of one protocol get it. It is read from the bytes that they would be sent.
type view struct {
	Protocol    string  `json:"protocol"`
	Destination string  `json:"destination"`
	Fields      []field `json:"fields"`
	Content
	Note string `json:"note,omitempty"`
}

type field struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

func (v *view) add(name string, value any) {
	v.Fields = append(v.Fields, field{name, fmt.Sprint(value)})
}

// assignedID stands for what only a publish gives a message.
const assignedID = "(assigned when it is published)"

func views(config *configs.Config, sent *message.Message) ([]view, error) {
	m := copyOf(sent)
	m.Topic, m.TimestampMs = config.Resolve(m.Topic), time.Now().UnixMilli()
	attributes := config.AttributesFor(m.Topic)
	m.BodyType = map[string]message.BodyType{"text": message.BodyText, "bytes": message.BodyBytes}[attributes.BodyType]
	dialect := convert.Standard
	if i := slices.IndexFunc(config.Listeners, func(l configs.Listener) bool { return l.Protocol == "stomp" }); i >= 0 {
		dialect = convert.Dialect(config.Listeners[i].Dialect)
	}
	v3, v3Err := mqttView(m, "MQTT 3.1.1", packet.V311)
	v5, v5Err := mqttView(m, "MQTT 5", packet.V5)
	frame, frameErr := stompView(m, dialect)
	jms, jmsErr := jmsView(m)
	if err := cmp.Or(v3Err, v5Err, frameErr, jmsErr); err != nil {
		return []view{}, err
	}
	all := []view{v3, v5, frame, jms}
	if attributes.Overrides != (configs.Overrides{}) || attributes.MaxTTL > 0 || attributes.AttachSender == "always" {
		for i := range all {
			all[i].Note += " The destination's overrides, max_ttl or attach_sender are applied after this."
		}
	}
	return all, nil
}

func mqttView(m *message.Message, protocol string, version packet.Version) (view, error) {
	p, err := mqtt.Seen(m, version)
	v := view{Protocol: protocol, Destination: string(p.Topic), Content: contentOf(p.Payload), Note: "The QoS is at most that of the subscription."}
	if v.add("QoS", p.QoS); version != packet.V5 {
		v.Note += " This version carries no properties."
	}
	if p.Properties.PayloadIsUTF8 {
		v.add("Payload Format Indicator", 1)
	} else if p.Properties.Has(packet.PayloadFormat) {
		v.add("Payload Format Indicator", 0)
	}
	if p.Properties.Has(packet.MessageExpiry) {
		v.add("Message Expiry Interval", p.Properties.MessageExpiry)
	}
	properties := cmp.Or(p.Properties.Message, new(message.Properties))
	if properties.HasContentType {
		v.add("Content Type", properties.ContentType)
	}
	if properties.ReplyTo != "" {
		v.add("Response Topic", properties.ReplyTo)
	}
	if data := contentOf(properties.Correlation); data.Body == nil {
		v.add("Correlation Data (base64)", *data.BodyBase64)
	} else if properties.Correlation != nil {
		v.add("Correlation Data", *data.Body)
	}
	for _, property := range properties.User {
		v.add(property.Name, property.Value)
	}
	return v, err
}

func stompView(m *message.Message, dialect convert.Dialect) (view, error) {
	f, err := stomp.Seen(m, dialect)
	if err != nil {
		return view{}, err
	}
	v := view{
		Protocol: "STOMP 1.2", Destination: f.Get("destination"), Content: contentAs(f.Body, f.Get("amq-msg-type") == "text"),
		Note: fmt.Sprintf("In the %s dialect. Each subscription adds its own headers subscription and ack.", dialect),
	}
	for _, h := range f.Headers {
		if h.Name == "message-id" {
			h.Value = assignedID
		}
		v.add(h.Name, h.Value)
	}
	return v, nil
}

// jmsHeaders has the headers that a JMS client takes for JMS's own, and with no name those that its applications never see.
var jmsHeaders = map[string]string{
	"message-id": "JMSMessageID", "timestamp": "JMSTimestamp", "persistent": "JMSDeliveryMode", "redelivered": "JMSRedelivered",
	"destination": "JMSDestination", "reply-to": "JMSReplyTo", "correlation-id": "JMSCorrelationID", "expires": "JMSExpiration",
	"priority": "JMSPriority", "type": "JMSType", "content-length": "", "transformation": "",
}

var jmsTypes = map[string]string{
	"TEXT": "TextMessage", "TEXT_NULL": "TextMessage", "BYTES": "BytesMessage", "MAP": "MapMessage", "OBJECT": "ObjectMessage",
	"STREAM": "StreamMessage", "MESSAGE": "Message",
}

func jmsView(m *message.Message) (view, error) {
	frame, err := stompView(m, convert.StompJMS)
	v := view{
		Protocol: "JMS", Destination: frame.Destination, Content: frame.Content,
		Note: "For a JMS client on a listener with dialect: stompjms. Through a link, its rule decides the name and the form.",
	}
	if i := slices.IndexFunc(frame.Fields, func(f field) bool { return f.Name == "transformation" }); i >= 0 {
		v.add("Message type", jmsTypes[frame.Fields[i].Value])
	}
	for _, f := range frame.Fields {
		if f == (field{"persistent", "true"}) {
			f.Value = "PERSISTENT"
		} else if f.Name == "persistent" {
			f.Value = "NON_PERSISTENT"
		}
		if name, isOwn := jmsHeaders[f.Name]; !isOwn || name != "" {
			v.add(cmp.Or(name, f.Name), f.Value)
		}
	}
	return v, err
}
