package mapping

import (
	"encoding/json"
	"strings"

	"pontoon/internal/topic"
)

// EnvelopeReplyTo returns the local name on which a JSON envelope asks for its answer, or nothing. A link
// reads it in no other way, so whoever checks a request with this sees the name that the link will use.
func EnvelopeReplyTo(body []byte) string {
	var e struct {
		Headers map[string]json.RawMessage `json:"headers"`
	}
	if json.Unmarshal(body, &e) != nil {
		return ""
	}
	var name string
	if value := e.Headers["reply-to"]; json.Unmarshal(value, &name) != nil {
		name = string(value)
	}
	if queue, isQueue := strings.CutPrefix(name, QueuePrefix); isQueue {
		return topic.QueuePrefix + queue
	}
	return strings.TrimPrefix(name, TopicPrefix)
}
