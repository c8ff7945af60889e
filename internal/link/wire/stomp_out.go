package wire

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"time"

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
	if isText && !isMap && s.wantsJavaText {
		f.Body = toJavaText(f.Body)
	}
	// To both of these, a frame with content-length is a BytesMessage, and is never transformed.
	if !s.is(mapping.ActiveMQ) && !s.is(mapping.Artemis) || !isText && !isMap || bytes.IndexByte(f.Body, 0) >= 0 {
		addHeaders(&f, "content-length", strconv.Itoa(len(f.Body)))
	}
	var err error
	if s.version == frame.V10 {
		err = fitOldest(f.Headers)
	}
	if err == nil {
		err = s.checkLimits(f.Headers)
	}
	if err == nil {
		s.sendCounted(&f)
	}
	clear(f.Headers)
	s.headers = f.Headers
	return err
}

func (s *stompPeer) sendCounted(f *frame.Frame) {
	if s.unanswered.Add(1); s.brake != nil {
		s.brake.send(func(b []byte) []byte { return s.version.Append(b, f) }, time.Now())
	} else {
		s.send(f)
	}
}

func (s *stompPeer) countAnswer() {
	if s.unanswered.Add(-1); s.brake != nil {
		s.brake.answered(time.Now())
	}
}

// checkLimits finds the headers that a peer would not refuse cleanly.
func (s *stompPeer) checkLimits(headers []frame.Header) error {
	switch s.options.Naming {
	case mapping.ActiveMQ:
		return checkActiveMQHeaders(s.version, headers)
	case mapping.RabbitMQ:
		return checkRabbitHeaders(headers)
	default:
		return nil
	}
}

// adapt returns a header as the peer needs it, or false for one that is left out.
func (s *stompPeer) adapt(h frame.Header, m *message.Message) (frame.Header, bool) {
	switch {
	case strings.HasPrefix(h.Name, "AMQ_SCHEDULED_"), h.Name == "delay":
		// A delay has been waited out here, and a device is not to set up schedules there.
		h.Name = "user." + h.Name
	case s.is(mapping.Standard):
	case h.Name == "priority":
		if n, err := strconv.Atoi(h.Value); err != nil || n < 0 || n > 9 && !s.is(mapping.RabbitMQ) || n > math.MaxUint8 {
			h.Name = "user.priority" // the peer would refuse the message for it
		}
	case s.is(mapping.Artemis) && (h.Name == "destination" || h.Name == "reply-to"):
		h.Value = bareName(h.Value)
	case s.is(mapping.RabbitMQ) && h.Name == "expires":
		return frame.Header{Name: "expiration", Value: strconv.FormatInt(min(lifeMs(m), rabbitMaxLifeMs), 10)}, true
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
			"x-max-length", "x-max-length-bytes", "x-max-priority", "x-max-age", "x-overflow", "x-dead-letter-exchange", "x-dead-letter-routing-key",
			"x-stream-max-segment-size-bytes", "x-stream-filter-size-bytes", "x-queue-leader-locator", "x-initial-cluster-size":
			return true
		}
	case mapping.ActiveMQ:
		switch name { // it takes these properties for the headers themselves
		case "JMSDeliveryMode", "JMSExpiration", "JMSPriority", "JMSRedelivered", "JMSReplyTo", "JMSCorrelationID", "JMSTimestamp", "scheduledJobId":
			return true
		}
	case mapping.Artemis:
		return name == "destination-type" || name == "JMSReplyTo" || strings.HasPrefix(name, "_AMQ_") || strings.HasPrefix(name, "__AMQ_")
	default:
	}
	return false
}
