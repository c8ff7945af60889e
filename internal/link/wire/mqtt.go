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

// maxOlderExchanges is Mosquitto's default max_inflight_messages. MQTT 3.1.1 cannot state a limit, or
// refuse a publish, so what goes over a server's may be acknowledged and dropped.
const maxOlderExchanges = 20

// messageIDBytes is room for the property that another gateway adds to a message.
const messageIDBytes = 64

type mqttPeer struct {
	*line
	options Options
	// The reader's own.
	decoder   packet.Decoder
	skipBytes int
	// The login sets these.
	encoder                       packet.Encoder
	canRetain, hasSubscriptionIDs bool

	block packet.Block // for Publish

	lastID uint16 // for Subscribe and Unsubscribe

	mu sync.Mutex
	// asked has, by packet id, the arrival that each SUBACK or UNSUBACK will be.
	asked map[uint16]Arrival
}

func newMQTT(l *line, options Options) *mqttPeer {
	version := packet.V311
	if options.IsMQTT5 {
		version = packet.V5
	}
	return &mqttPeer{
		line: l, options: options, asked: map[uint16]Arrival{}, encoder: packet.Encoder{Version: version, MaxBytes: packet.MaxBytes},
		decoder: packet.Decoder{Version: version, FromServer: true, MaxProperties: options.MaxHeaders + 1, MaxPropertyBytes: options.MaxHeaderBytes + messageIDBytes},
	}
}

func (p *mqttPeer) keepAliveSeconds() uint16 {
	return uint16((p.options.Heartbeat + time.Second - 1) / time.Second)
}

// hello states no Maximum Packet Size, since the peer would then drop larger messages without a word.
func (p *mqttPeer) hello() []byte {
	o := &p.options
	properties := packet.Block{}.Uint32(packet.SessionExpiry, math.MaxUint32).Uint16(packet.ReceiveMaximum, uint16(o.Window)).AskForMessageIDs()
	return p.encoder.Connect(nil, o.ClientID, o.Login, o.Password, p.keepAliveSeconds(), properties)
}

func (p *mqttPeer) ping() []byte     { return packet.Pingreq }
func (p *mqttPeer) farewell() []byte { return packet.Goodbye }

func (p *mqttPeer) parse(data []byte) (int, error) {
	if size := p.skip(data); size > 0 {
		return size, nil
	}
	raw, size, err := p.decoder.Split(data, p.options.MaxMessageBytes, "max_inbound_size")
	switch {
	case size == 0:
	case (p.welcome == nil) != (raw.Type == packet.TypeConnack):
		err = fmt.Errorf("the peer sent %v out of turn", raw.Type)
	case raw.Type == packet.TypeConnack:
		err = p.connected(raw)
	case raw.Type == packet.TypePublish:
		err = p.delivered(raw)
	case raw.Type == packet.TypeSuback || raw.Type == packet.TypeUnsuback:
		err = p.subscribed(raw)
	case raw.Type == packet.TypeDisconnect:
		err = p.disconnected(raw)
	case raw.Type == packet.TypeAuth:
		err = errors.New("the peer sent AUTH, and the link has no enhanced authentication")
	case raw.Type != packet.TypePingresp:
		err = p.acknowledged(raw)
	}
	return size, err
}

// skip returns how much of data is of a PUBLISH that is too large. To hang up would only bring it again,
// and stop both directions.
func (p *mqttPeer) skip(data []byte) int {
	if limit := p.options.MaxMessageBytes; p.skipBytes == 0 && p.welcome != nil && packet.Type(data[0]>>4) == packet.TypePublish && packet.Size(data) > limit {
		p.skipBytes = packet.Size(data)
		problem := fmt.Errorf("a message of %d bytes is over max_inbound_size (%d), and is left with the peer", p.skipBytes, limit)
		p.newcomers = append(p.newcomers, Arrival{Kind: Skipped, Problem: problem})
	}
	size := min(p.skipBytes, len(data))
	p.skipBytes -= size
	return size
}

// disconnected passes on, as a refusal that names no message, a reason that may be about one.
func (p *mqttPeer) disconnected(raw packet.Raw) error {
	code, properties, _ := p.decoder.Disconnect(raw) // the connection ends either way
	answer := Answer{Verdict: Busy, Reason: p.describe(code, properties.Reason)}
	switch code {
	case packet.MalformedPacket, packet.ProtocolError, packet.ImplementationSpecific, packet.NotAuthorized, packet.TopicNameInvalid,
		packet.PacketTooLarge, packet.PayloadFormatInvalid, packet.RetainNotSupported, packet.QoSNotSupported:
		p.mu.Lock()
		defer p.mu.Unlock()
		if len(p.asked) == 0 { // or else it may be about a subscription
			answer.Verdict = Refused
			p.newAnswers = append(p.newAnswers, answer)
		}
	case packet.QuotaExceeded, packet.MessageRateTooHigh, packet.ReceiveMaximumExceeded:
		p.newAnswers = append(p.newAnswers, answer)
	default:
	}
	return fmt.Errorf("the peer ended the connection: %s", answer.Reason)
}

func (p *mqttPeer) describe(code packet.Code, reason string) string {
	if reason == "" {
		return code.String()
	}
	return code.String() + ": " + p.options.quote(reason)
}

func (p *mqttPeer) connected(raw packet.Raw) error {
	present, code, properties, err := p.decoder.Connack(raw)
	switch {
	case err != nil:
		return err
	case code.Failed():
		return fmt.Errorf("the peer said: %s", p.describe(code, properties.Reason))
	case properties.Has(packet.MaximumQoS) && properties.MaximumQoS == 0:
		return errors.New("the peer has only QoS 0, and so would acknowledge nothing")
	}
	if properties.Has(packet.MaximumPacketSize) {
		p.encoder.MaxBytes = int(min(properties.MaximumPacketSize, packet.MaxBytes))
	}
	own := p.keepAliveSeconds()
	keepAlive := time.Duration(min(cmp.Or(properties.ServerKeepAlive, own), own)) * time.Second
	p.hasSubscriptionIDs = p.options.IsMQTT5 && (!properties.Has(packet.SubscriptionIDsAvailable) || properties.SubscriptionIDsAvailable)
	p.canRetain = !properties.Has(packet.RetainAvailable) || properties.RetainAvailable
	p.welcome = &welcome{pingEvery: keepAlive / 2, silenceLimit: 2 * keepAlive, Terms: Terms{
		Window:  min(p.options.Window, int(cmp.Or(properties.ReceiveMaximum, math.MaxUint16))),
		HasQoS2: !properties.Has(packet.MaximumQoS), IsNewSession: !present, IsPontoon: properties.HasMessageIDs(),
	}}
	if !p.options.IsMQTT5 {
		p.welcome.MaxExchanges = maxOlderExchanges
	}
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
	case code.Failed():
		answer.Verdict, answer.Reason = verdictOf(code), p.describe(code, reason)
	case raw.Type == packet.TypePubrec:
		answer.Verdict = Received
	}
	p.newAnswers = append(p.newAnswers, answer)
	return nil
}

func verdictOf(refusal packet.Code) Verdict {
	switch refusal {
	case packet.QuotaExceeded, packet.MessageRateTooHigh, packet.ReceiveMaximumExceeded, packet.ServerUnavailable, packet.ServerBusy, packet.ServerShuttingDown:
		return Busy
	case packet.PacketIDInUse:
		return InUse
	default:
		return Refused
	}
}

// ask returns a packet id that no publish has.
func (p *mqttPeer) ask(answer Arrival) uint16 {
	id := math.MaxUint16 - p.lastID%uint16(math.MaxUint16-door.MaxLinkPacketID)
	p.lastID++
	p.mu.Lock()
	defer p.mu.Unlock()
	p.asked[id] = answer
	return id
}

// Unsubscribe implements Unsubscriber.
func (p *mqttPeer) Unsubscribe(filter string) {
	id := p.ask(Arrival{Kind: Unsubscribed})
	p.add(func(b []byte) []byte { return p.encoder.Unsubscribe(b, id, filter) })
}

// Subscribe implements Peer.
func (p *mqttPeer) Subscribe(wanted Subscription) {
	id, s := p.ask(Arrival{Kind: Subscribed, Subscription: wanted.ID}), door.Subscription{Filter: wanted.Filter, QoS: 2}
	if p.hasSubscriptionIDs {
		s.ID = wanted.ID
	}
	if p.options.IsMQTT5 {
		s.NoLocal, s.RetainAsPublished, s.RetainHandling = !topic.IsShared(s.Filter) && !wanted.IsQueue, true, door.RetainedIfNew
	}
	p.add(func(b []byte) []byte { return p.encoder.Subscribe(b, id, s) })
}

func (p *mqttPeer) subscribed(raw packet.Raw) error {
	id, code, reason, err := p.decoder.Suback(raw)
	p.mu.Lock()
	defer p.mu.Unlock()
	if a, found := p.asked[id]; found && err == nil {
		if delete(p.asked, id); code.Failed() {
			a.Problem = fmt.Errorf("the peer said: %s", p.describe(code, reason))
		}
		p.newcomers = append(p.newcomers, a)
	}
	return err
}

// delivered saves what it can of a bad PUBLISH, which the peer would otherwise send on every connection.
func (p *mqttPeer) delivered(raw packet.Raw) (err error) {
	var publish packet.Publish
	problem := p.decoder.Publish(raw, &publish)
	if problem == nil && len(publish.Topic) == 0 {
		return errors.New("the peer used a topic alias, which the link has not allowed")
	} else if problem != nil {
		ids := publish.Properties.SubscriptionIDs
		if publish, err = p.decoder.BarePublish(raw); err != nil {
			return err
		}
		publish.Topic, publish.Properties.SubscriptionIDs = bytes.ToValidUTF8(publish.Topic, []byte("?")), ids
	}
	m := publish.Properties.NewMessage(string(publish.Topic), bytes.Clone(publish.Payload))
	m.Level, m.Retain = qos.FromMQTT(publish.QoS), publish.Retain
	if lifetime := publish.Properties.LifetimeMs(); lifetime != 0 {
		m.ExpiresMs = time.Now().UnixMilli() + lifetime
	}
	a := Arrival{Message: m, Problem: problem, PacketID: publish.ID, IsQoS2: publish.QoS == 2}
	if own := m.Properties; p.welcome.IsPontoon && own != nil && len(own.User) > 0 && own.User[len(own.User)-1].Name == packet.MessageIDProperty {
		a.MessageID, own.User = own.User[len(own.User)-1].Value, own.User[:len(own.User)-1]
	}
	if ids := publish.Properties.SubscriptionIDs; len(ids) > 0 {
		a.Subscription, a.Others = ids[0], ids[1:]
	}
	p.newcomers = append(p.newcomers, a)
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
