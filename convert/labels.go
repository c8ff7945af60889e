package convert

import (
	"strconv"
	"unicode/utf8"

	"pontoon/internal/message"
)

// The values of the header transformation in a dialect that labels every body. Its clients fail on
// any other.
const (
	labelText     = "TEXT"
	labelNullText = "TEXT_NULL"
	labelBytes    = "BYTES"
	labelNoBody   = "MESSAGE"
	// These three are Java's serialization, which the gateway never opens.
	labelMap    = "MAP"
	labelObject = "OBJECT"
	labelStream = "STREAM"
)

const headerPriority = "priority"

// readLabel takes a label for the sender's word on its body, and keeps it only if it says more than
// text or bytes. It outranks amq-msg-type, which a forwarded message has as a mere property.
func readLabel(m *message.Message) {
	p := m.Properties
	switch p.Transformation {
	case labelText, labelNullText:
		if m.Format = message.FormatText; !utf8.Valid(m.Body) {
			m.Format = message.FormatBytes
		}
		if p.Transformation == labelText || len(m.Body) > 0 {
			p.Transformation = ""
		}
	case labelBytes:
		m.Format, p.Transformation = message.FormatBytes, ""
	case labelNoBody, labelMap, labelObject, labelStream:
		m.Format = message.FormatBytes
	}
}

// labelFor returns the label of a body, and the sender's transformation if that is no label.
func labelFor(transformation string, text bool) (label, foreign string) {
	switch transformation {
	case labelNullText, labelBytes, labelNoBody, labelMap, labelObject, labelStream:
		return transformation, ""
	case labelText:
		transformation = ""
	}
	if text {
		return labelText, transformation
	}
	return labelBytes, transformation
}

// correlateByID gives a request with no correlation-id its sender's message-id, which the gateway's
// own replaces on the way.
func correlateByID(m *message.Message) {
	p := m.Properties
	if id, _ := m.User(userPrefix + "message-id"); id != "" && len(id) <= maxStringBytes && p.ReplyTo != "" && p.Correlation == nil {
		p.Correlation, p.CorrelationIsHeader = []byte(id), true
	}
}

func isBadPriority(p message.Property) bool {
	if p.Name != headerPriority {
		return false
	}
	_, err := strconv.ParseInt(p.Value, 10, 32)
	return err != nil
}
