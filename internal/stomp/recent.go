package stomp

import (
	"strconv"

	"pontoon/convert"
	"pontoon/internal/message"
	"pontoon/internal/socket"
	"pontoon/internal/stomp/dialect"
)

// recent has what a writer encoded for the last message, much of which the next one of a stream shares.
type recent struct {
	timestampMs int64
	timestamp   []byte

	topic         string
	text, notText []byte // the headers of a bare message to the topic
}

func (r *recent) appendTimestamp(dst []byte, ms int64) []byte {
	if ms != r.timestampMs || r.timestamp == nil {
		r.timestampMs, r.timestamp = ms, strconv.AppendInt(r.timestamp[:0], ms, 10)
	}
	return append(dst, r.timestamp...)
}

// headersOf returns where to keep a message's headers, all but content-length, if they depend only on
// its topic and on whether it is text, and the last such message had that topic too.
func (r *recent) headersOf(traits *dialect.Traits, m *message.Message) *[]byte {
	switch {
	case m.Properties != nil || m.ExpiresMs != 0 || len(m.Topic) > socket.RememberedNameBytes:
		return nil
	case traits.LengthMeansBytes: // only some bodies have content-length
		return nil
	case m.Topic != r.topic:
		r.topic, r.text, r.notText = m.Topic, nil, nil
		return nil
	case convert.IsText(m):
		return &r.text
	}
	return &r.notText
}
