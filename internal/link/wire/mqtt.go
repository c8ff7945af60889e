package wire

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/internal/mqtt/packet"
	"pontoon/internal/topic"
	"pontoon/qos"
)

type mqttPeer struct {
	*line
	options Options
	decoder packet.Decoder // the reader's
	// The login sets these.
	encoder   packet.Encoder
	canRetain bool

	block packet.Block // for Publish

	// subscribing has the subscriptions that await their SUBACK, by packet id.
	subscribing sync.Map
	lastID      uint16
}

func newMQTT(l *line, options Options) *mqttPeer {
	version := packet.V311
	if options.IsMQTT5 {
		version = packet.V5
	}
	return &mqttPeer{
		line: l, options: options, encoder: packet.Encoder{Version: version, MaxBytes: packet.MaxBytes},
		decoder: packet.Decoder{Version: version, FromServer: true, MaxProperties: options.MaxHeaders, MaxPropertyBytes: options.MaxHeaderBytes},
	}
}

func (p *mqttPeer) keepAliveSeconds() uint16 {
	return uint16((p.options.Heartbeat + time.Second - 1) / time.Second)
}

// hello states no Maximum Packet Size, since the peer would then drop larger messages without a word.
func (p *mqttPeer) hello() []byte {
	o := &p.options
	properties := packet.Block{}.Uint32(packet.SessionExpiry, math.MaxUint32).Uint16(packet.ReceiveMaximum, uint16(o.Window))
	return p.encoder.Connect(nil, o.ClientID, o.Login, o.Password, p.keepAliveSeconds(), properties)
}

func (p *mqttPeer) ping() []byte     { return packet.Pingreq }
func (p *mqttPeer) farewell() []byte { return packet.Goodbye }

func (p *mqttPeer) parse(data []byte) (int, error) {
	raw, size, err := p.decoder.Split(data, p.options.MaxMessageBytes, "max_inbound_size")
	switch {
	case size == 0:
	case (p.welcome == nil) != (raw.Type == packet.TypeConnack):
		err = fmt.Errorf("the peer sent %v out of turn", raw.Type)
	case raw.Type == packet.TypeConnack:
		err = p.connected(raw)
	case raw.Type == packet.TypePublish:
		err = p.delivered(raw)
	case raw.Type == packet.TypeSuback:
		err = p.subscribed(raw)
	case raw.Type == packet.TypeDisconnect:
		code, properties, _ := p.decoder.Disconnect(raw) // the connection ends either way
		err = fmt.Errorf("the peer ended the connection: %s", describe(code, properties.Reason))
	case raw.Type != packet.TypePingresp:
		err = p.acknowledged(raw)
	}
	return size, err
}

func describe(code packet.Code, reason string) string {
	if reason == "" {
		return code.String()
	}
	return shorten(code.String() + ": " + reason)
}

func (p *mqttPeer) connected(raw packet.Raw) error {
	present, code, properties, err := p.decoder.Connack(raw)
	switch {
	case err != nil:
		return err
	case code.Failed():
		return fmt.Errorf("the peer said: %s", describe(code, properties.Reason))
	case properties.Has(packet.MaximumQoS) && properties.MaximumQoS == 0:
		return errors.New("the peer has only QoS 0, and so would acknowledge nothing")
	}
	if properties.Has(packet.MaximumPacketSize) {
		p.encoder.MaxBytes = int(min(properties.MaximumPacketSize, packet.MaxBytes))
	}
	keepAlive := time.Duration(cmp.Or(properties.ServerKeepAlive, p.keepAliveSeconds())) * time.Second
	p.canRetain = !properties.Has(packet.RetainAvailable) || properties.RetainAvailable
	p.welcome = &welcome{pingEvery: keepAlive / 2, silenceLimit: 2 * keepAlive, Terms: Terms{
		Window:  min(p.options.Window, int(cmp.Or(properties.ReceiveMaximum, math.MaxUint16))),
		HasQoS2: !properties.Has(packet.MaximumQoS), IsNewSession: !present,
	}}
	return nil
}

// Publish implements Peer.
func (p *mqttPeer) Publish(out *Outbound) error {
	m := out.Message
	var body []byte
	p.block, body = packet.Content(p.block[:0], m)
	if m.ExpiresMs != 0 {
		p.block = p.block.Expiry(lifeMs(m))
	}
	d := packet.Delivery{Topic: m.Topic, QoS: 1, Dup: out.IsRepeat, Retain: out.Retain && p.canRetain, ID: out.ID, Properties: p.block, PayloadBytes: len(body)}
	if out.IsQoS2 {
		d.QoS = 2
	}
	if !p.encoder.Fits(&d) {
		return fmt.Errorf("it is over the peer's Maximum Packet Size of %d", p.encoder.MaxBytes)
	}
	p.add(func(b []byte) []byte { return append(p.encoder.Publish(b, &d), body...) })
	return nil
}

// lifeMs is what is left of the life of a message that expires.
func lifeMs(m *message.Message) int64 { return max(m.ExpiresMs-time.Now().UnixMilli(), 1) }

// Release implements Peer.
func (p *mqttPeer) Release(id uint16) { p.ack(packet.TypePubrel, id) }

func (p *mqttPeer) ack(t packet.Type, id uint16) {
	p.add(func(b []byte) []byte { return p.encoder.Ack(b, t, id, packet.Success, "") })
}

func (p *mqttPeer) acknowledged(raw packet.Raw) error {
	id, code, reason, err := p.decoder.ReasonedAck(raw)
	answer := Answer{ID: id}
	switch {
	case err != nil:
		return err
	case raw.Type == packet.TypePubrel:
		p.newcomers = append(p.newcomers, Arrival{Kind: Released, PacketID: id})
		return nil
	case raw.Type == packet.TypePubcomp:
		answer.Verdict = Completed
	case code == packet.QuotaExceeded || code == packet.PacketIDInUse:
		answer.Verdict, answer.Reason = Busy, describe(code, reason)
	case code.Failed():
		answer.Verdict, answer.Reason = Refused, describe(code, reason)
	case raw.Type == packet.TypePubrec:
		answer.Verdict = Received
	}
	p.newAnswers = append(p.newAnswers, answer)
	return nil
}

// Subscribe implements Peer.
func (p *mqttPeer) Subscribe(wanted Subscription) {
	id := math.MaxUint16 - p.lastID%uint16(math.MaxUint16-door.MaxLinkPacketID)
	p.lastID++
	p.subscribing.Store(id, wanted.ID)
	s := door.Subscription{Filter: wanted.Filter, QoS: 2}
	if p.options.IsMQTT5 {
		s.NoLocal, s.RetainAsPublished, s.RetainHandling = !topic.IsShared(s.Filter) && !wanted.IsQueue, true, door.RetainedIfNew
	}
	p.add(func(b []byte) []byte { return p.encoder.Subscribe(b, id, s) })
}

func (p *mqttPeer) subscribed(raw packet.Raw) error {
	id, code, reason, err := p.decoder.Suback(raw)
	if wanted, found := p.subscribing.LoadAndDelete(id); found && err == nil {
		a := Arrival{Kind: Subscribed, Subscription: wanted.(uint32)}
		if code.Failed() {
			a.Problem = fmt.Errorf("the peer said: %s", describe(code, reason))
		}
		p.newcomers = append(p.newcomers, a)
	}
	return err
}

func (p *mqttPeer) delivered(raw packet.Raw) error {
	var publish packet.Publish
	if err := p.decoder.Publish(raw, &publish); err != nil {
		return err
	}
	m := publish.Properties.NewMessage(string(publish.Topic), bytes.Clone(publish.Payload))
	m.Level, m.Retain = qos.FromMQTT(publish.QoS), publish.Retain
	if lifetime := publish.Properties.LifetimeMs(); lifetime != 0 {
		m.ExpiresMs = time.Now().UnixMilli() + lifetime
	}
	p.newcomers = append(p.newcomers, Arrival{Message: m, PacketID: publish.ID, IsQoS2: publish.QoS == 2})
	return nil
}

// Acknowledge implements Peer.
func (p *mqttPeer) Acknowledge(a *Arrival) {
	switch {
	case a.Kind == Released:
		p.ack(packet.TypePubcomp, a.PacketID)
	case a.IsQoS2:
		p.ack(packet.TypePubrec, a.PacketID)
	case a.PacketID != 0:
		p.ack(packet.TypePuback, a.PacketID)
	}
}
