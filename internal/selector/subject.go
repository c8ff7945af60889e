package selector

import (
	"unsafe"

	"github.com/tidwall/gjson"

	"pontoon/internal/message"
)

// Subject is a message under examination. It remembers what it has worked out, so one serves all
// selectors that look at the message. It is not safe for concurrent use.
type Subject struct {
	Message *message.Message
	// Deliveries counts the times that the message has been delivered before.
	Deliveries int

	memo memo
}

// memo is what has been worked out about one message.
type memo struct {
	message *message.Message
	// headers has those that take work to write. None of them is empty once it is written.
	headers [writtenHeaders]string
	checked bool
	body    gjson.Result // does not exist if it is not JSON
	fields  map[path]value
}

// remembered returns the memo, which starts afresh if the Subject has been given another message.
func (s *Subject) remembered() *memo {
	if s.memo.message != s.Message {
		s.memo = memo{message: s.Message}
	}
	return &s.memo
}

// borrow returns a message's bytes as a string without a copy. That is sound because they never
// change, and a Source copies what it hands out.
func borrow(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }
