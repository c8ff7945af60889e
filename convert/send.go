package convert

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"pontoon/convert/internal/jmsmap"
	"pontoon/internal/message"
	"pontoon/internal/topic"
)

// Peer describes a STOMP client, as far as conversion depends on it.
type Peer struct {
	Dialect Dialect
	// Version is "1.0", "1.1" or "1.2".
	Version string
	// Token is in the names of its temporary destinations. It holds only letters and digits, and
	// is empty if the peer can have none.
	Token string
}

// trim returns the value of a header that the gateway acts on.
func (p *Peer) trim(value string) string {
	if p.Version == "1.0" {
		return strings.TrimSpace(value) // its specification writes "name: value"
	}
	return value
}

// send is a SEND frame on its way to being a message.
type send struct {
	peer       *Peer
	nowMs      int64
	message    *message.Message
	persistent bool
}

// FromSTOMP converts a SEND frame. The message owns body, and the caller sets its level.
func (p *Peer) FromSTOMP(headers []message.Property, body []byte, nowMs int64) (m *message.Message, persistent bool, err error) {
	s := send{peer: p, nowMs: nowMs, message: &message.Message{Body: body, Format: message.FormatOpen}}
	var buffer [10]string
	converted, scheduled := buffer[:0], false
	for _, h := range headers {
		switch roleOf(h.Name) {
		case roleConverted:
			if !slices.Contains(converted, h.Name) { // of repeated headers, STOMP counts the first
				converted = append(converted, h.Name)
				err = s.convert(h.Name, h.Value)
			}
		case roleGateway:
			err = s.addUser(userPrefix+h.Name, h.Value)
		case roleUser:
			scheduled = scheduled || isSchedule(h.Name)
			err = s.addUser(h.Name, h.Value)
		case roleTransport:
		}
		if err != nil {
			return nil, false, fmt.Errorf("header %.100s: %w", h.Name, err)
		}
	}
	if !slices.Contains(converted, headerDestination) {
		return nil, false, errors.New("SEND needs the header destination")
	}
	if scheduled {
		if err := s.schedule(); err != nil {
			return nil, false, err
		}
	}
	if s.message.Properties != nil {
		traits := p.Dialect.traits()
		if traits.Labels {
			readLabel(s.message)
		}
		if traits.OwnMessageIDs {
			correlateByID(s.message)
		}
	}
	return s.message, s.persistent, s.checkTransformation()
}

func (s *send) properties() *message.Properties {
	if s.message.Properties == nil {
		s.message.Properties = new(message.Properties)
	}
	return s.message.Properties
}

var errTooLong = fmt.Errorf("it is over %d bytes, which MQTT cannot carry", maxStringBytes)

func (s *send) addUser(name, value string) error {
	if len(name) > maxStringBytes {
		return errTooLong
	}
	s.properties().User = append(s.properties().User, message.Property{Name: name, Value: value})
	return nil
}

func (s *send) convert(name, value string) (err error) {
	m := s.message
	value = s.peer.trim(value)
	if name == headerCorrelationID {
		p := s.properties()
		if p.Correlation, p.CorrelationIsHeader = s.peer.correlationData(value); len(p.Correlation) > maxStringBytes {
			return errTooLong
		}
		return nil
	}
	if len(value) > maxStringBytes && name != headerDestination {
		return errTooLong
	}
	switch name {
	case headerDestination:
		m.Topic, err = s.peer.Name(value)
	case headerContentType:
		s.properties().ContentType, s.properties().HasContentType = value, true
	case headerTransformation:
		s.properties().Transformation = value
	case headerReplyTo:
		err = s.setReplyTo(value)
	case headerMessageType:
		if m.Format, err = parseMessageType(value); m.Format == message.FormatText && !utf8.Valid(m.Body) {
			m.Format = message.FormatBytes
		}
	case headerExpires:
		err = s.limitLife(value, 0)
	case headerExpiration:
		err = s.limitLife(value, s.nowMs)
	case headerRetain:
		m.Retain, err = ParseBool(value)
	case headerPersistent:
		s.persistent, err = ParseBool(value)
	}
	return err
}

func (s *send) setReplyTo(destination string) error {
	if destination == "" {
		return nil
	}
	name, err := s.peer.Name(destination)
	if err == nil {
		err = topic.CheckName(name)
	}
	s.properties().ReplyTo = name
	return err
}

// limitLife applies a time in milliseconds since a start, unless the message already ends sooner.
func (s *send) limitLife(value string, sinceMs int64) error {
	ms, err := strconv.ParseInt(value, 10, 64)
	if err != nil || ms < 0 {
		return fmt.Errorf("%.100q is not a number of milliseconds", value)
	}
	expiresMs := sinceMs + min(ms, math.MaxInt64-sinceMs)
	if m := s.message; ms != 0 && (m.ExpiresMs == 0 || expiresMs < m.ExpiresMs) {
		m.ExpiresMs = expiresMs
	}
	return nil
}

func parseMessageType(value string) (message.Format, error) {
	switch strings.ToLower(value) {
	case "text":
		return message.FormatText, nil
	case "bytes":
		return message.FormatBytes, nil
	}
	return 0, fmt.Errorf("%.100q is neither text nor bytes", value)
}

// ParseBool reads a header that is true or false, in any letter case.
func ParseBool(value string) (bool, error) {
	switch {
	case strings.EqualFold(value, "true"):
		return true, nil
	case strings.EqualFold(value, "false"):
		return false, nil
	}
	return false, fmt.Errorf("%.100q is neither true nor false", value)
}

// checkTransformation refuses a broken map now, while its sender can still be told.
func (s *send) checkTransformation() error {
	m := s.message
	if m.Properties == nil || m.Retain && len(m.Body) == 0 {
		return nil
	}
	switch label := m.Properties.Transformation; {
	case jmsmap.IsLabel(label):
		if _, err := jmsmap.ToPlain(label, m.Body); err != nil {
			return fmt.Errorf("the body is not valid as %s: %w", label, err)
		}
	case m.Format == message.FormatOpen && (label == "jms-byte" || strings.HasPrefix(label, "jms-object-")):
		m.Format = message.FormatBytes
	}
	return nil
}
