package packet

import (
	"bytes"
	"fmt"
	"strings"

	"pontoon/internal/door"
	"pontoon/internal/topic"
)

const (
	flagRetain = 0x01
	flagQoS    = 0x06
	flagDup    = 0x08
)

// Publish is a PUBLISH that has been read. Topic and Payload share the memory of the input.
type Publish struct {
	Topic      []byte
	Payload    []byte
	QoS        uint8
	Retain     bool
	ID         uint16
	Properties Properties
}

// Publish decodes a PUBLISH into p, which must be zero.
func (d *Decoder) Publish(raw Raw, p *Publish) error {
	var r reader
	r.open(d, raw)
	p.QoS, p.Retain = raw.flags&flagQoS>>1, raw.flags&flagRetain != 0
	if p.QoS == 3 {
		r.fail(MalformedPacket, "it has QoS 3") // MQTT-3.3.1-4
	} else if p.QoS == 0 && raw.flags&flagDup != 0 && d.Version != V31 {
		r.fail(MalformedPacket, "it has DUP at QoS 0") // MQTT-3.3.1-2
	}
	p.Topic = r.utf8()
	if p.QoS > 0 {
		p.ID = r.packetID()
	}
	r.properties(&p.Properties, publishProperties)
	switch {
	case !d.PassesWildcards && (bytes.IndexByte(p.Topic, '+') >= 0 || bytes.IndexByte(p.Topic, '#') >= 0):
		r.fail(TopicNameInvalid, topic.ErrWildcard.Error()) // MQTT-3.3.2-2
	case len(p.Topic) == 0 && p.Properties.TopicAlias == 0:
		r.fail(ProtocolError, "it has neither a topic nor an alias") // MQTT-4.7.3-1
	case p.Properties.Has(SubscriptionID):
		r.fail(ProtocolError, "a client cannot send a Subscription Identifier") // MQTT-3.3.4-6
	}
	p.Payload = r.rest
	return r.err
}

// The reason codes that each packet may have (sections 3.4.2.1, 3.6.2.1 and 3.14.2.1).
const (
	publishCodes    = "\x00\x10\x80\x83\x87\x90\x91\x97\x99"
	releaseCodes    = "\x00\x92"
	disconnectCodes = "\x00\x04\x80\x81\x82\x83\x90\x93\x94\x95\x96\x97\x98\x99" +
		// The server's own, which clients echo when they are the ones to notice.
		"\x87\x89\x8B\x8C\x8D\x8E\x8F\x9A\x9B\x9C\x9D\x9E\x9F\xA0\xA1\xA2"
)

// reason reads the reason code and properties with which an MQTT 5 packet may end.
func (r *reader) reason(valid string, p *Properties, allowed propertySet) Code {
	if r.Version != V5 || !r.more() {
		return Success
	}
	code := r.byte()
	// Servers stray from the lists: Mosquitto has a PUBACK with 0x95.
	if !r.FromServer && strings.IndexByte(valid, code) < 0 {
		r.fail(MalformedPacket, fmt.Sprintf("it cannot have the reason code %#x", code))
	}
	if r.more() {
		r.properties(p, allowed)
	}
	return Code(code)
}

// Ack decodes a PUBACK, PUBREC, PUBREL or PUBCOMP.
func (d *Decoder) Ack(raw Raw) (id uint16, code Code, err error) {
	id, code, _, err = d.ReasonedAck(raw)
	return id, code, err
}

// ReasonedAck is Ack, with the reason string.
func (d *Decoder) ReasonedAck(raw Raw) (id uint16, code Code, reason string, err error) {
	var r reader
	r.open(d, raw)
	valid := publishCodes
	if raw.Type == TypePubrel || raw.Type == TypePubcomp {
		valid = releaseCodes
	}
	var p Properties
	id, code = r.packetID(), r.reason(valid, &p, ackProperties)
	return id, code, p.Reason, r.close()
}

// Disconnect decodes a DISCONNECT.
func (d *Decoder) Disconnect(raw Raw) (code Code, p Properties, err error) {
	var r reader
	r.open(d, raw)
	code = r.reason(disconnectCodes, &p, disconnectProperties)
	return code, p, r.close()
}

// Pingreq checks a PINGREQ.
func (d *Decoder) Pingreq(raw Raw) error {
	var r reader
	r.open(d, raw)
	return r.close()
}

// Subscribe is a SUBSCRIBE or an UNSUBSCRIBE. It shares no memory with the input.
type Subscribe struct {
	ID            uint16
	Properties    Properties
	Subscriptions []door.Subscription
}

// Subscribe decodes a SUBSCRIBE or an UNSUBSCRIBE of at most maxFilters filters.
func (d *Decoder) Subscribe(raw Raw, maxFilters int) (*Subscribe, error) {
	var r reader
	r.open(d, raw)
	s := &Subscribe{ID: r.packetID()}
	if raw.Type == TypeSubscribe {
		r.properties(&s.Properties, subscribeProperties)
	} else {
		r.properties(&s.Properties, unsubscribeProperties)
	}
	if !r.more() {
		r.fail(ProtocolError, "it has no filter") // MQTT-3.8.3-2, MQTT-3.10.3-2
	}
	for r.more() {
		subscription := door.Subscription{Filter: r.string(), ID: s.Properties.SubscriptionID}
		if raw.Type == TypeSubscribe {
			r.subscriptionOptions(&subscription)
		}
		if subscription.Filter == "" {
			r.fail(ProtocolError, "it has an empty filter") // MQTT-4.7.3-1
		} else if len(s.Subscriptions) == maxFilters {
			r.fail(QuotaExceeded, fmt.Sprintf("it has more than %d filters, which is over limits.max_subscriptions", maxFilters))
		}
		s.Subscriptions = append(s.Subscriptions, subscription)
	}
	return s, r.close()
}

func (r *reader) subscriptionOptions(s *door.Subscription) {
	options := r.byte()
	s.QoS, s.NoLocal, s.RetainAsPublished = options&0x03, options&0x04 != 0, options&0x08 != 0
	s.RetainHandling = door.RetainHandling(options >> 4 & 0x03)
	switch {
	case options&0xC0 != 0 || r.Version != V5 && options > 3:
		r.fail(MalformedPacket, "reserved option bits are set") // MQTT-3.8.3-5
	case s.QoS == 3 || s.RetainHandling == 3:
		r.fail(ProtocolError, "it asks for QoS 3 or Retain Handling 3")
	case s.NoLocal && strings.HasPrefix(s.Filter, topic.SharePrefix):
		r.fail(ProtocolError, "a shared subscription cannot have No Local") // MQTT-3.8.3-4
	}
}
