package wire

import (
	"bytes"
	"strconv"
	"strings"

	"pontoon/internal/link/mapping"
	"pontoon/internal/message"
	"pontoon/internal/stomp/frame"
)

// Publish implements Peer.
func (s *stompPeer) Publish(out *Outbound) error {
	m := out.Message
	view := s.peer.ToSTOMP(s.headers[:0], m, out.WantsMaps)
	f := frame.Frame{Command: "SEND", Body: view.Body, Headers: view.Headers[:0]}
	isText, isMap := false, false
	for _, h := range view.Headers {
		switch h.Name {
		case "destination":
			h.Value = m.Topic
		case "reply-to":
			h.Value = m.Properties.ReplyTo
		case "amq-msg-type":
			isText = h.Value == "text"
		case "transformation":
			isMap = true
		}
		if h, passes := s.adapt(h, m); passes {
			f.Headers = append(f.Headers, h)
		}
	}
	addHeaders(&f, "receipt", strconv.Itoa(int(out.ID)), "persistent", strconv.FormatBool(m.Level.Persistent()))
	if out.Retain && s.is(mapping.Standard) {
		addHeaders(&f, "retain", "true")
	}
	if s.is(mapping.Artemis) {
		id, _ := m.User(message.DedupProperty)
		addHeaders(&f, "_AMQ_DUPL_ID", id, "destination-type", routingType(m.Topic))
	}
	// To both of these, a frame with content-length is a BytesMessage, and is never transformed.
	if !s.is(mapping.ActiveMQ) && !s.is(mapping.Artemis) || !isText && !isMap || bytes.IndexByte(f.Body, 0) >= 0 {
		addHeaders(&f, "content-length", strconv.Itoa(len(f.Body)))
	}
	s.send(&f)
	clear(f.Headers)
	s.headers = f.Headers
	return nil
}

// adapt returns a header as the peer needs it, or false for one that is left out.
func (s *stompPeer) adapt(h frame.Header, m *message.Message) (frame.Header, bool) {
	switch {
	case strings.HasPrefix(h.Name, "AMQ_SCHEDULED_"), h.Name == "delay":
		// A delay has been waited out here, and a device is not to set up schedules there.
		h.Name = "user." + h.Name
	case s.is(mapping.Standard):
	case h.Name == "priority":
		if n, err := strconv.Atoi(h.Value); err != nil || n < 0 || n > 9 {
			h.Name = "user.priority" // the peer would refuse the message for it
		}
	case s.is(mapping.Artemis) && (h.Name == "destination" || h.Name == "reply-to"):
		h.Value = bareName(h.Value)
	case s.is(mapping.RabbitMQ) && h.Name == "expires":
		return frame.Header{Name: "expiration", Value: strconv.FormatInt(lifeMs(m), 10)}, true
	case s.steersPeer(h.Name):
		h.Name = "user." + h.Name
	}
	return h, true
}

// steersPeer reports whether a header would make the peer do something, so that no device may set it.
func (s *stompPeer) steersPeer(name string) bool {
	switch s.options.Naming {
	case mapping.RabbitMQ:
		switch name {
		case "durable", "auto-delete", "exclusive", "user-id", "CC", "BCC", "x-queue-name", "x-queue-type", "x-expires", "x-message-ttl",
			"x-max-length", "x-max-length-bytes", "x-max-priority", "x-max-age", "x-overflow", "x-dead-letter-exchange", "x-dead-letter-routing-key":
			return true
		}
	case mapping.Artemis:
		return name == "destination-type" || strings.HasPrefix(name, "_AMQ_")
	default:
	}
	return false
}

// routingType is Artemis's word for the kind of a destination. It is empty for one that the peer named.
func routingType(destination string) string {
	if strings.HasPrefix(destination, mapping.QueuePrefix) {
		return "ANYCAST"
	} else if strings.HasPrefix(destination, mapping.TopicPrefix) {
		return "MULTICAST"
	}
	return ""
}

func bareName(destination string) string {
	if name, isQueue := strings.CutPrefix(destination, mapping.QueuePrefix); isQueue {
		return name
	}
	return strings.TrimPrefix(destination, mapping.TopicPrefix)
}
