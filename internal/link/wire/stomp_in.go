package wire

import (
	"bytes"
	"cmp"
	"strconv"
	"time"

	"pontoon/internal/link/mapping"
	"pontoon/internal/message"
	"pontoon/internal/stomp/frame"
	"pontoon/qos"
)

// Subscribe implements Peer.
func (s *stompPeer) Subscribe(wanted Subscription) {
	id, window := strconv.FormatUint(uint64(wanted.ID), 10), strconv.Itoa(s.options.Window)
	name, destination := "pontoon-"+id, wanted.Filter
	if wanted.IsQueue {
		name = ""
	}
	if s.is(mapping.Artemis) {
		destination = bareName(destination)
	}
	mode := "client-individual"
	if s.version == frame.V10 { // which may take a mode that it does not know for auto
		mode, wanted.Selector = "client", onOneLine.Replace(wanted.Selector)
	}
	f := newFrame("SUBSCRIBE", "id", id, "destination", destination, "ack", mode, "receipt", subscriptionReceipt+id, "selector", wanted.Selector)
	switch s.options.Naming {
	case mapping.ActiveMQ:
		// Without the transformation, maps and objects arrive with no body. With it, the broker sets a property on
		// a message that it may be writing to a topic's other consumers just then, which can garble what they read.
		if addHeaders(f, "activemq.prefetchSize", window, "activemq.subscriptionName", name); !wanted.IsPlain {
			addHeaders(f, "transformation", "jms-json")
		}
	case mapping.Artemis:
		addHeaders(f, "consumer-window-size", strconv.Itoa(artemisWindowBytes), "durable-subscription-name", name, "subscription-type", routingType(wanted.Filter))
	case mapping.RabbitMQ:
		if addHeaders(f, "prefetch-count", window); !wanted.IsQueue {
			addHeaders(f, "durable", "true", "auto-delete", "false", "exclusive", "false", "x-queue-name", s.options.ClientID+"."+id)
		}
	default:
		addHeaders(f, "prefetch-count", window, "durable-subscription-name", name)
	}
	s.send(f)
}

func (s *stompPeer) arrival(f *frame.Frame) Arrival {
	id, _ := strconv.ParseUint(s.header(f, "subscription"), 10, 32) // zero is no subscription's
	a := Arrival{Subscription: uint32(id), MessageID: s.header(f, "message-id"), ackSubscription: s.header(f, "subscription")}
	if a.ack = a.MessageID; s.version == frame.V12 {
		a.ack = cmp.Or(f.Get("ack"), a.ack)
	}
	body, destination, replyTo := bytes.Clone(f.Body), s.header(f, "destination"), s.header(f, "reply-to")
	switch s.options.Naming {
	case mapping.ActiveMQ:
		if _, hasLength := f.Lookup("content-length"); !hasLength {
			body = fromJavaText(body)
		}
	case mapping.Artemis:
		replyTo = fromArtemisAddress(replyTo)
	case mapping.RabbitMQ:
		// Its own id is another on each delivery.
		a.MessageID, destination = cmp.Or(f.Get("amqp-message-id"), a.MessageID), unescapeRabbit(destination)
	default:
	}
	m, persistent, err := s.peer.FromSTOMP(s.travelling(f), body, time.Now().UnixMilli())
	if err != nil {
		m, persistent, a.Problem = &message.Message{Body: body}, true, err
	}
	m.Topic, m.Level = destination, qos.TransportGuaranteed.Send(persistent, true)
	if replyTo != "" {
		if m.Properties == nil {
			m.Properties = new(message.Properties)
		}
		m.Properties.ReplyTo = replyTo
	}
	a.Message = m
	return a
}

// travelling returns the headers of a MESSAGE as those of a SEND. Names are left out, since they are
// the peer's.
func (s *stompPeer) travelling(f *frame.Frame) []frame.Header {
	headers := append(make([]frame.Header, 0, len(f.Headers)+2), frame.Header{Name: "destination", Value: mapping.TopicPrefix + "-"})
	isJMS := s.is(mapping.ActiveMQ) || s.is(mapping.Artemis)
	for _, h := range f.Headers {
		switch h.Name {
		case "destination", "reply-to", "message-id", "subscription", "ack", "timestamp", "redelivered", "JMSXDeliveryCount", "destination-type", "x-delivery-count",
			"__AMQ_CID", "_AMQ_ROUTING_TYPE", "_AMQ_DUPL_ID":
			continue
		case "retain":
			if !s.is(mapping.Standard) { // to these brokers it is a property like any other
				h.Name = "user.retain"
			}
		case "expiration":
			if isJMS { // and so is this
				h.Name = "user.expiration"
			}
		case "AMQ_SCHEDULED_DELAY", "AMQ_SCHEDULED_CRON", "AMQ_SCHEDULED_PERIOD", "AMQ_SCHEDULED_REPEAT", "delay":
			h.Name = "user." + h.Name // the peer has done as they say, or they are the application's own
		case "transformation":
			if h.Value == "jms-json" { // the subscription's own, on a message that needed none
				continue
			}
		}
		headers = append(headers, h)
	}
	if _, hasLength := f.Lookup("content-length"); isJMS && f.Get("amq-msg-type") == "" && f.Get("transformation") != "jms-map-json" {
		headers = append(headers, frame.Header{Name: "amq-msg-type", Value: map[bool]string{true: "bytes", false: "text"}[hasLength]})
	}
	return headers
}

// Acknowledge implements Peer.
func (s *stompPeer) Acknowledge(a *Arrival) {
	switch s.version {
	case frame.V12:
		s.send(newFrame("ACK", "id", a.ack))
	case frame.V11:
		subscription := a.ackSubscription
		if subscription == "" && a.Subscription != 0 {
			subscription = strconv.FormatUint(uint64(a.Subscription), 10)
		}
		s.send(newFrame("ACK", "message-id", a.ack, "subscription", subscription))
	default:
		s.send(newFrame("ACK", "message-id", a.ack))
	}
}
