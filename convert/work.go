package convert

import (
	"bytes"
	"encoding/json"
	"slices"

	"pontoon/internal/message"
	"pontoon/qos"
)

// The headers of a part of a unit of work.
const (
	UnitOfWork       = "JMS_BEA_UnitOfWork"
	UnitOfWorkNumber = "JMS_BEA_UnitOfWorkSequenceNumber"
	UnitOfWorkEnd    = "JMS_BEA_IsUnitOfWorkEnd"
)

type part struct {
	Headers map[string]string `json:"headers"`
	Body    *string           `json:"body,omitempty"`
	Bytes   *[]byte           `json:"body_base64,omitempty"`
}

// JoinParts returns a unit of work as one message with no id, whose body is a JSON array of the parts.
// It has the properties of the last part, the highest level of any, and the earliest expiry.
func JoinParts(parts []*message.Message) *message.Message {
	whole := parts[len(parts)-1].Clone()
	peer := Peer{Dialect: Standard, Version: "1.2"}
	body := bytes.NewBufferString("[")
	encoder := json.NewEncoder(body)
	encoder.SetEscapeHTML(false)
	for _, m := range parts {
		p := part{Headers: map[string]string{"message-id": m.ID.String()}, Bytes: &m.Body}
		for _, h := range slices.Backward(peer.ToSTOMP(nil, m, false).Headers) { // of repeats, the first counts
			p.Headers[h.Name] = h.Value
		}
		if IsText(m) {
			p.Body, p.Bytes = new(string(m.Body)), nil
		}
		_ = encoder.Encode(p)            // it holds only strings and bytes
		body.Bytes()[body.Len()-1] = ',' // in place of the line end
		whole.Level = max(whole.Level, m.Level, qos.NonPersistent)
		whole.ExpiresMs = message.FirstExpiry(whole.ExpiresMs, m.ExpiresMs)
	}
	body.Bytes()[body.Len()-1] = ']'
	whole.ID, whole.Body, whole.Format, whole.Retain = message.ID{}, body.Bytes(), message.FormatText, false
	p := whole.Properties
	p.ContentType, p.HasContentType, p.Transformation, p.DelayMs = "application/json", true, "", 0
	p.User = slices.DeleteFunc(slices.Clone(p.User), func(u message.Property) bool {
		return u.Name == UnitOfWorkNumber || u.Name == UnitOfWorkEnd || u.Name == message.DedupProperty
	})
	return whole
}
