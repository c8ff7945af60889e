// Package mqtt serves MQTT 3.1, 3.1.1 and 5.0 clients: it turns their packets into the engine's
// requests, and the engine's events into packets.
package mqtt

import (
	"crypto/rand"
	"math"
	"time"

	"pontoon/convert"
	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/internal/mqtt/packet"
	"pontoon/internal/socket"
)

var protocolNames = map[packet.Version]string{packet.V31: "MQTT 3.1", packet.V311: "MQTT 3.1.1", packet.V5: "MQTT 5.0"}

// client is the wire side of one connection.
type client struct {
	conn     *socket.Conn
	hasStore bool

	// CONNECT sets these, before the writer starts.
	id               string
	encoder          packet.Encoder
	connack          []byte
	wantsProblemInfo bool
	wantsMessageIDs  bool
	maxAliasesOut    int

	quota quota

	// The reader's own.
	decoder         packet.Decoder
	canExpire       bool // CONNECT had a Session Expiry Interval
	unfinishedBytes int
	lastTopic       string
	aliasesIn       map[uint16]string

	// The writer's own.
	aliasesOut map[string]uint16
}

// Protocol returns the maker of MQTT connections. Without a store, clients are offered only QoS 0.
func Protocol(hasStore bool) func(*socket.Conn) socket.Protocol {
	return func(conn *socket.Conn) socket.Protocol {
		limits := conn.Limits()
		return &client{
			conn:     conn,
			hasStore: hasStore,
			encoder:  packet.Encoder{MaxBytes: packet.MaxBytes},
			decoder:  packet.Decoder{MaxProperties: limits.MaxHeaders, MaxPropertyBytes: int(limits.MaxHeaderBytes)},
		}
	}
}

func (c *client) connect(raw packet.Raw) error {
	p, err := c.decoder.Connect(raw)
	c.encoder.Version = c.decoder.Version
	if err != nil {
		return err
	}
	if p.Properties.Has(packet.MaximumPacketSize) {
		c.encoder.MaxBytes = int(min(p.Properties.MaximumPacketSize, packet.MaxBytes))
	}
	if p.Properties.Has(packet.AuthMethod) {
		return packet.Errorf(packet.BadAuthMethod, "enhanced authentication is not supported") // MQTT-4.12.0-1
	}
	if c.id, err = c.chooseID(p); err != nil {
		return err
	}
	keepAliveSeconds, err := c.chooseKeepAlive(p)
	if err != nil {
		return err
	}
	// MQTT-3.1.2-24. The longest offer is one that overrules the session's expiry.
	if c.encoder.Version == packet.V5 && !c.encoder.FitsConnack(c.offer(p, door.Welcome{}, keepAliveSeconds)) {
		return packet.Errorf(packet.ImplementationSpecific, "a Maximum Packet Size of %d has no room for the CONNACK", c.encoder.MaxBytes)
	}
	attachesSender, err := asksForSender(p)
	if err != nil {
		return err
	}
	if _, err := c.conn.LogIn(c.id, p.User, string(p.Password)); err != nil {
		return err
	}
	session := c.session(p)
	hello := door.Hello{ClientID: c.id, Protocol: protocolNames[c.decoder.Version], Session: session, AttachesSender: attachesSender}
	if c.decoder.Version != packet.V5 { // it has no way to say no to a publish
		hello.StopOnRefusal, hello.DeadLettersRefusals = true, c.conn.Listener().OnPermanentRefusal == "dead_letter"
		c.decoder.PassesWildcards = hello.DeadLettersRefusals
	}
	// MQTT-3.1.2-22: the limit is one and a half times the keepalive.
	welcome, err := c.conn.Attach(hello, time.Duration(keepAliveSeconds)*1500*time.Millisecond)
	if err != nil {
		return err
	}
	c.canExpire = session.ExpirySeconds > 0
	c.wantsProblemInfo, c.wantsMessageIDs = p.Properties.WantsProblemInfo, p.Properties.HasMessageIDs()
	c.maxAliasesOut = min(int(p.Properties.TopicAliasMaximum), c.conn.Listener().TopicAliasMaximum)
	c.connack = c.encoder.Connack(nil, welcome.SessionPresent, packet.Success, c.offer(p, welcome, keepAliveSeconds), "")
	return nil
}

// asksForSender reads the user property attach-sender, of which the first counts, as in STOMP.
func asksForSender(p *packet.Connect) (bool, error) {
	text, _ := (&message.Message{Properties: p.Properties.Message}).User(convert.AttachSender)
	if text == "" {
		return false, nil
	}
	asks, err := convert.ParseBool(text)
	if err != nil {
		return false, packet.Errorf(packet.ImplementationSpecific, "user property %s: %v", convert.AttachSender, err)
	}
	return asks, nil
}

func (c *client) chooseID(p *packet.Connect) (string, error) {
	switch version := c.decoder.Version; {
	case p.ClientID != "":
		return p.ClientID, nil
	case version == packet.V31 || version == packet.V311 && !p.CleanStart:
		// Such a client cannot be told the id that it would need in order to come back.
		return "", packet.Errorf(packet.ClientIDNotValid, "a client id is needed")
	}
	return "auto" + rand.Text()[:19], nil // 23 letters and digits, which any server must accept
}

func (c *client) chooseKeepAlive(p *packet.Connect) (uint16, error) {
	limit := uint16(c.conn.Listener().MaxKeepalive / time.Second)
	switch {
	case limit == 0 || p.KeepAliveSeconds != 0 && p.KeepAliveSeconds <= limit:
		return p.KeepAliveSeconds, nil
	case c.decoder.Version == packet.V5:
		return limit, nil
	}
	// Before MQTT 5 a client cannot be told to ping more often, and no return code says why.
	return 0, packet.Errorf(packet.ClientIDNotValid, "the keepalive must be from 1 to %d seconds (max_keepalive)", limit)
}

func (c *client) session(p *packet.Connect) *door.Session {
	s := &door.Session{CleanStart: p.CleanStart, ExpirySeconds: p.Properties.SessionExpiry, Window: math.MaxUint16}
	if c.decoder.Version != packet.V5 {
		s.Window, s.ExpiryIsFixed = c.conn.Listener().ReceiveMaximum, true
		if !p.CleanStart {
			s.ExpirySeconds = math.MaxUint32
		}
	} else if p.Properties.Has(packet.ReceiveMaximum) {
		s.Window = int(p.Properties.ReceiveMaximum)
	}
	if will := p.Will; will != nil {
		s.Will = &door.Will{
			Message:      c.newMessage(will.Topic, will.Payload, will.QoS, will.Retain, &will.Properties),
			DelaySeconds: will.Properties.WillDelay,
			LifetimeMs:   will.Properties.LifetimeMs(),
		}
	}
	return s
}

// offer returns the properties of a CONNACK: the server's limits, and where it overrules the client.
func (c *client) offer(p *packet.Connect, welcome door.Welcome, keepAliveSeconds uint16) packet.Block {
	listener := c.conn.Listener()
	block := packet.Block{}.
		Uint16(packet.ReceiveMaximum, uint16(listener.ReceiveMaximum)).
		Uint32(packet.MaximumPacketSize, uint32(listener.MaxMessageSize)).
		Uint16(packet.TopicAliasMaximum, uint16(listener.TopicAliasMaximum))
	if p.ClientID == "" {
		block = block.Text(packet.AssignedClientID, c.id)
	}
	if welcome.ExpirySeconds != p.Properties.SessionExpiry {
		block = block.Uint32(packet.SessionExpiry, welcome.ExpirySeconds)
	}
	if keepAliveSeconds != p.KeepAliveSeconds {
		block = block.Uint16(packet.ServerKeepAlive, keepAliveSeconds)
	}
	if !c.hasStore {
		block = block.Byte(packet.MaximumQoS, 0)
	}
	if p.Properties.HasMessageIDs() {
		block = block.AskForMessageIDs()
	}
	return block
}
