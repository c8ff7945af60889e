package link

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"pontoon/convert"
	"pontoon/internal/link/mapping"
	"pontoon/internal/message"
	"pontoon/internal/topic"
)

// envelope carries headers for MQTT 3.1.1, which has none. They are STOMP's, except that reply-to is a
// name as MQTT writes it.
type envelope struct {
	Headers map[string]json.RawMessage `json:"headers"`
	// Body is a string for text, or else the JSON itself.
	Body  json.RawMessage `json:"body,omitempty"`
	Bytes []byte          `json:"body_base64,omitempty"`
}

func (e *envelope) isEmpty() bool { return e.Headers == nil && e.Body == nil && e.Bytes == nil }

var envelopePeer = convert.Peer{Dialect: convert.Standard, Version: "1.2"}

func isLinkProperty(p message.Property) bool {
	return p.Name == message.ViaProperty || p.Name == message.DedupProperty
}

func encode(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it holds only strings, and JSON that has been checked
	return bytes.TrimSuffix(text.Bytes(), []byte{'\n'})
}

// wrap makes a message's body an envelope with its headers. The links' own go in only if they have no other way.
func wrap(m *message.Message, withLinkProperties bool) {
	e := envelope{Headers: map[string]json.RawMessage{}}
	for _, h := range envelopePeer.ToSTOMP(nil, m, false).Headers {
		if h.Name == "reply-to" {
			h.Value = m.Properties.ReplyTo
		}
		_, isRepeat := e.Headers[h.Name]
		if !isRepeat && h.Name != "destination" && h.Name != "amq-msg-type" && h.Name != "transformation" && (withLinkProperties || !isLinkProperty(h)) {
			e.Headers[h.Name] = encode(h.Value)
		}
	}
	switch body := convert.ToMQTT(m).Body; {
	case !convert.IsText(m):
		e.Bytes = body
	case (bytes.HasPrefix(body, []byte("{")) || bytes.HasPrefix(body, []byte("["))) && json.Valid(body):
		e.Body = body
	default:
		e.Body = encode(string(body))
	}
	outer := &message.Properties{ContentType: "application/json", HasContentType: true}
	if p := m.Properties; p != nil {
		outer.ReplyTo, outer.Correlation, outer.CorrelationIsHeader, outer.User = p.ReplyTo, p.Correlation, p.CorrelationIsHeader, p.User
	}
	m.Body, m.Format, m.Properties = encode(e), message.FormatText, outer
}

// unwrap gives a message the headers and body of the envelope that is its body, or leaves it as it is.
func unwrap(m *message.Message) error {
	var e envelope
	decoder := json.NewDecoder(bytes.NewReader(m.Body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&e); err != nil || !json.Valid(m.Body) || e.Body != nil && e.Bytes != nil || e.isEmpty() {
		return errors.New(`the rule has envelope: json, and the body is not {"headers": {…}, "body": …}`)
	}
	headers, replyTo := e.headers(), ""
	if e.Headers["reply-to"] != nil {
		replyTo = mapping.EnvelopeReplyTo(m.Body)
	}
	body := []byte(text(e.Body))
	if e.Bytes != nil {
		body, headers = e.Bytes, append(headers, message.Property{Name: "amq-msg-type", Value: "bytes"})
	}
	inner, _, err := envelopePeer.FromSTOMP(append(headers, message.Property{Name: "amq-msg-type", Value: "text"}), body, time.Now().UnixMilli())
	if replyTo != "" {
		err = cmp.Or(err, topic.CheckName(replyTo))
	}
	if err != nil {
		return fmt.Errorf("the envelope is not valid: %w", err)
	}
	p, outer := cmp.Or(inner.Properties, new(message.Properties)), cmp.Or(m.Properties, new(message.Properties))
	if p.ReplyTo = cmp.Or(replyTo, outer.ReplyTo); p.Correlation == nil {
		p.Correlation, p.CorrelationIsHeader = outer.Correlation, outer.CorrelationIsHeader
	}
	p.User = append(p.User, outer.User...)
	m.Body, m.Format, m.Properties = inner.Body, inner.Format, p
	m.ExpiresMs = message.FirstExpiry(m.ExpiresMs, inner.ExpiresMs)
	return nil
}

// headers returns them as those of a SEND, without reply-to.
func (e *envelope) headers() []message.Property {
	headers := []message.Property{{Name: "destination", Value: mapping.TopicPrefix + "-"}}
	for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
		if name != "reply-to" {
			headers = append(headers, message.Property{Name: name, Value: text(e.Headers[name])})
		}
	}
	return headers
}

// text returns the content of a JSON string, nothing for null, and any other value as it is written.
func text(value json.RawMessage) (content string) {
	if json.Unmarshal(value, &content) != nil {
		return string(value)
	}
	return content
}
