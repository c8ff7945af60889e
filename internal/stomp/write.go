package stomp

import (
	"bytes"
	"cmp"
	"errors"
	"strconv"

	"pontoon/convert"
	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/internal/socket"
	"pontoon/internal/stomp/frame"
)

var heartBeat = []byte{'\n'}

// Ping implements socket.Protocol.
func (c *client) Ping() []byte { return heartBeat }

// Write implements socket.Protocol.
func (c *client) Write(out *socket.Output, event *door.Event) {
	switch {
	case event.Kind == door.KindDelivery:
		c.deliver(out, event)
	case event.Kind == door.KindBrowsed:
		c.endBrowsing(out, event.Consumer)
	case event.Op == door.OpAttach:
		out.Bytes, c.connected = append(out.Bytes, c.connected...), nil
		if c.beatEvery > 0 {
			c.conn.PingEvery(c.beatEvery / 4 * 3) // early, so that a late timer is still on time
		}
	default:
		if event.Op == door.OpCancel {
			if s, found := c.byConsumer.LoadAndDelete(event.Consumer); found && s.(*subscription).keepsID {
				c.conn.ForgetName(s.(*subscription).id)
			}
		}
		c.writeReceipt(out, event.Receipt)
	}
}

func (c *client) writeReceipt(out *socket.Output, receipt string) {
	if receipt != "" {
		out.Bytes = c.version.AppendHeader(append(out.Bytes, "RECEIPT\n"...), "receipt-id", receipt)
		out.Bytes = append(out.Bytes, '\n', 0)
	}
}

// Farewell implements socket.Protocol.
func (c *client) Farewell(out *socket.Output, receipt string, cause error) {
	c.unshareAll()
	if cause == nil {
		c.writeReceipt(out, receipt)
		return
	}
	f := frame.Frame{Command: "ERROR", Body: []byte(cause.Error() + "\n")}
	add := func(name, value string) { f.Headers = append(f.Headers, frame.Header{Name: name, Value: value}) }
	add("message", cause.Error())
	if receipt != "" {
		add("receipt-id", receipt)
	}
	if errors.Is(cause, errNoCommonVersion) {
		add("version", "1.0,1.1,1.2")
	}
	add("content-type", "text/plain;charset=utf-8")
	add("content-length", strconv.Itoa(len(f.Body)))
	out.Bytes = cmp.Or(c.version, frame.V10).Append(out.Bytes, &f)
}

func (c *client) subscriptionOf(consumer door.ConsumerID) *subscription {
	if c.latest == nil || c.latest.consumer != consumer {
		s, _ := c.byConsumer.Load(consumer)
		c.latest = s.(*subscription)
	}
	return c.latest
}

// startMessage appends the command of a MESSAGE, and the headers that tie it to its subscription.
func (c *client) startMessage(b []byte, s *subscription, id message.ID) []byte {
	b = append(b, "MESSAGE\n"...)
	if s.id != "" {
		b = c.version.AppendValue(append(b, "subscription:"...), s.id)
	}
	if s.needsAck && c.version == frame.V12 {
		b = append(id.Append(append(b, "ack:"...)), ackSeparator...)
		b = append(strconv.AppendUint(b, uint64(s.consumer), 10), '\n')
	}
	return b
}

// endBrowsing tells a browser that it has seen everything. The id is that of no message, so a client
// that acknowledges every MESSAGE does no harm.
func (c *client) endBrowsing(out *socket.Output, consumer door.ConsumerID) {
	s, id := c.subscriptionOf(consumer), message.ID{Incarnation: c.incarnation}
	b := c.version.AppendHeader(c.startMessage(out.Bytes, s, id), "destination", c.peer.Destination(s.filter))
	out.Bytes = append(id.Append(append(b, "message-id:"...)), "\nbrowser:end\n\n\x00"...)
}

func (c *client) deliver(out *socket.Output, event *door.Event) {
	s, m := c.subscriptionOf(event.Consumer), event.Message
	ack := m.ID
	if m.Properties != nil && m.Properties.Alias != 0 {
		if ack.Serial = m.Properties.Alias; c.version != frame.V12 {
			m = m.Clone()
			m.ID = ack // before 1.2 there is no other header to acknowledge by
		}
	}
	b := c.startMessage(out.Bytes, s, ack)
	b = strconv.AppendBool(append(b, "persistent:"...), event.QoS > 0 && m.Level.Persistent())
	b = strconv.AppendBool(append(b, "\nredelivered:"...), event.Attempt > 1)
	if event.Attempt > 1 {
		b = strconv.AppendUint(append(b, "\nJMSXDeliveryCount:"...), uint64(event.Attempt), 10)
	}
	if event.Retain {
		b = append(b, "\nretain:true"...)
	}
	if event.Gap {
		b = append(b, "\n"+convert.DiscardIndication+":true"...)
	}
	var body []byte
	out.Bytes, body = c.appendShared(append(b, '\n'), m, s.wantsMaps)
	out.Body(body)
	out.Bytes = append(out.Bytes, 0)
}

// appendShared appends the headers that are the same for all subscribers like this one, through the
// empty line, and returns the body.
func (c *client) appendShared(dst []byte, m *message.Message, wantsMaps bool) (head, body []byte) {
	// The version's last digit and the dialect's number tell them all apart.
	layout := message.Layout{Protocol: 'S', Variant: uint16(c.version[2])<<8 | uint16(c.traits.Number)}
	if wantsMaps {
		layout.Variant |= 1 << 15
	}
	common := !c.peer.SeesOwnNames(m)
	if encoding, ok := m.Encoded(layout); ok && common {
		return append(dst, encoding.Head...), encoding.Body
	}
	start := len(dst)
	dst = m.ID.Append(append(dst, "message-id:"...))
	dst = append(c.recent.appendTimestamp(append(dst, "\ntimestamp:"...), m.TimestampMs), '\n')
	dst, body = c.appendView(dst, m, wantsMaps)
	dst = append(dst, '\n')
	if common {
		m.Keep(layout, message.Encoding{Head: dst[start:], Body: body})
	}
	return dst, body
}

// appendView appends the headers that conversion decides.
func (c *client) appendView(dst []byte, m *message.Message, wantsMaps bool) (head, body []byte) {
	var kept *[]byte
	if !wantsMaps {
		kept = c.recent.headersOf(c.traits, m)
	}
	if kept != nil && *kept != nil {
		return append(appendLength(dst, m.Body), *kept...), m.Body
	}
	view := c.peer.ToSTOMP(c.headers[:0], m, wantsMaps)
	if view.HasLength {
		dst = appendLength(dst, view.Body)
	}
	start := len(dst)
	for _, h := range view.Headers {
		dst = c.appendHeader(dst, h)
	}
	if kept != nil {
		*kept = bytes.Clone(dst[start:])
	}
	clear(view.Headers)
	c.headers = view.Headers
	return dst, view.Body
}

func appendLength(dst, body []byte) []byte {
	return append(strconv.AppendInt(append(dst, "content-length:"...), int64(len(body)), 10), '\n')
}
