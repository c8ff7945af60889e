package mqtt

import (
	"bytes"
	"slices"
	"time"

	"pontoon/convert"
	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/internal/mqtt/packet"
	"pontoon/internal/selector"
	"pontoon/internal/socket"
	"pontoon/qos"
)

// minFiltersPerPacket keeps a low max_subscriptions from ending the connection of a client that
// asks for too many at once: the SUBACK refuses those filters alone.
const minFiltersPerPacket = 1024

// Read implements socket.Protocol.
func (c *client) Read(data []byte) (int, error) {
	raw, size, err := c.split(data)
	if size == 0 {
		c.unfinishedBytes = packet.Size(data)
		return 0, err
	}
	switch raw.Type {
	case packet.TypeConnect:
		err = c.connect(raw)
	case packet.TypePublish:
		err = c.publish(raw)
	case packet.TypePuback, packet.TypePubrec, packet.TypePubrel, packet.TypePubcomp:
		err = c.acknowledge(raw)
	case packet.TypeSubscribe, packet.TypeUnsubscribe:
		err = c.subscribe(raw)
	case packet.TypePingreq:
		if err = c.decoder.Pingreq(raw); err == nil {
			c.conn.QueuePing()
		}
	case packet.TypeDisconnect:
		err = c.disconnect(raw)
	default:
		err = packet.Errorf(packet.ProtocolError, "%v without an Authentication Method", raw.Type) // MQTT-4.12.0-7
	}
	return size, err
}

// Unfinished implements socket.Protocol.
func (c *client) Unfinished() int { return c.unfinishedBytes }

// split returns the first packet of data, within the size limit that is in force.
func (c *client) split(data []byte) (packet.Raw, int, error) {
	if c.decoder.Version != 0 {
		return c.decoder.Split(data, int(c.conn.Listener().MaxMessageSize), "max_message_size")
	}
	raw, size, err := c.decoder.Split(data, int(c.conn.Limits().MaxConnectSize), "limits.max_connect_size")
	c.encoder.Version = c.decoder.Version // for the refusal of a CONNECT that is too large
	return raw, size, err
}

func (c *client) publish(raw packet.Raw) error {
	var p packet.Publish
	if err := c.decoder.Publish(raw, &p); err != nil {
		return err
	}
	name, err := c.resolveTopic(&p)
	if err != nil {
		return err
	}
	if p.QoS > 0 && c.decoder.Version == packet.V5 {
		if !c.hasStore {
			return packet.Errorf(packet.QoSNotSupported, "QoS %d needs the store, and this gateway has store.enabled: false", p.QoS)
		}
		if limit := c.conn.Listener().ReceiveMaximum; c.quota.take(p.QoS, p.ID) > limit {
			return packet.Errorf(packet.ReceiveMaximumExceeded, "more than %d publishes await an answer", limit) // MQTT-3.3.4-7
		}
	}
	m := c.newMessage(name, bytes.Clone(p.Payload), p.QoS, p.Retain, &p.Properties)
	if lifetime := p.Properties.LifetimeMs(); lifetime != 0 {
		m.ExpiresMs = time.Now().UnixMilli() + lifetime
	}
	convert.DelayFromMQTT(m)
	request := door.Request{Op: door.OpPublish, Reply: p.QoS > 0, PacketID: door.PacketID(p.ID), Message: m}
	if p.QoS == 2 {
		request.Op = door.OpPublishOnce
	}
	c.conn.Queue(request)
	return nil
}

func (c *client) newMessage(name string, body []byte, level uint8, retain bool, p *packet.Properties) *message.Message {
	m := p.NewMessage(name, body)
	m.Publisher, m.Level, m.Retain = c.id, qos.FromMQTT(level), retain
	return m
}

// resolveTopic returns a PUBLISH's topic, and keeps its alias.
func (c *client) resolveTopic(p *packet.Publish) (string, error) {
	alias := p.Properties.TopicAlias
	if limit := c.conn.Listener().TopicAliasMaximum; int(alias) > limit {
		return "", packet.Errorf(packet.TopicAliasInvalid, "topic alias %d is over the maximum of %d", alias, limit) // MQTT-3.3.2-9
	}
	if len(p.Topic) == 0 {
		name, known := c.aliasesIn[alias]
		if !known {
			return "", packet.Errorf(packet.ProtocolError, "topic alias %d has not been set", alias)
		}
		return name, nil
	}
	name := c.lastTopic // messages to one topic share its name
	if string(p.Topic) != name {
		if name = string(p.Topic); len(name) <= socket.RememberedNameBytes {
			c.lastTopic = name
		}
	}
	if alias != 0 {
		c.conn.ForgetName(c.aliasesIn[alias])
		if err := c.conn.KeepName(name); err != nil {
			return "", err
		}
		if c.aliasesIn == nil {
			c.aliasesIn = map[uint16]string{}
		}
		c.aliasesIn[alias] = name
	}
	return name, nil
}

func (c *client) acknowledge(raw packet.Raw) error {
	id, code, err := c.decoder.Ack(raw)
	if err != nil {
		return err
	}
	request := door.Request{PacketID: door.PacketID(id), Tag: door.Tag(id)}
	switch {
	case raw.Type == packet.TypePubrel:
		request.Op, request.Reply = door.OpRelease, true
	case raw.Type == packet.TypePubcomp:
		request.Op = door.OpComplete
	case code.Failed():
		request.Op = door.OpReject
	case raw.Type == packet.TypePubrec:
		request.Op, request.Reply = door.OpReceived, true
	default:
		request.Op = door.OpAck
	}
	c.conn.Queue(request)
	return nil
}

func (c *client) subscribe(raw packet.Raw) error {
	p, err := c.decoder.Subscribe(raw, max(c.conn.Limits().MaxSubscriptions+1, minFiltersPerPacket))
	if err != nil {
		return err
	}
	if !c.encoder.FitsSuback(len(p.Subscriptions)) {
		return packet.Errorf(packet.PacketTooLarge, "the answer to %d filters is over the client's Maximum Packet Size", len(p.Subscriptions)) // MQTT-3.1.2-24
	}
	request := door.Request{Op: door.OpSubscribe, Reply: true, PacketID: door.PacketID(p.ID), Subscriptions: p.Subscriptions}
	if raw.Type == packet.TypeUnsubscribe {
		request.Op = door.OpUnsubscribe
	} else if p.Properties.Message != nil {
		parsed, refusal := c.parseSelector(p.Properties.Message.User)
		for i := range request.Subscriptions {
			request.Subscriptions[i].Selector, request.Subscriptions[i].Refusal = parsed, refusal
		}
	}
	c.conn.Queue(request)
	return nil
}

// parseSelector returns the selector among the user properties of a SUBSCRIBE, if there is one.
func (c *client) parseSelector(properties []message.Property) (*selector.Selector, error) {
	isSelector := func(p message.Property) bool { return p.Name == "selector" }
	i := slices.IndexFunc(properties, isSelector)
	if i < 0 {
		return nil, nil
	}
	if slices.ContainsFunc(properties[i+1:], isSelector) {
		// To ignore one would deliver what the client has asked not to get.
		return nil, door.Refuse(door.Invalid, "a SUBSCRIBE has at most one user property selector: join them with AND")
	}
	parsed, err := selector.Parse(properties[i].Value, c.conn.SelectorLimits())
	if err != nil {
		return nil, door.Refuse(door.Invalid, "%v", err)
	}
	return parsed, nil
}

func (c *client) disconnect(raw packet.Raw) error {
	code, properties, err := c.decoder.Disconnect(raw)
	if err != nil {
		return err
	}
	parting := door.Parting{DiscardWill: code == packet.Success} // MQTT-3.14.4-3
	if properties.Has(packet.SessionExpiry) {
		if properties.SessionExpiry > 0 && !c.canExpire {
			return packet.Errorf(packet.ProtocolError, "DISCONNECT cannot give an expiry to a session that had none")
		}
		parting.ExpirySeconds = &properties.SessionExpiry
	}
	c.conn.Part(parting, "")
	return nil
}
