package message

import (
	"fmt"
	"hash/crc32"
	"strings"
)

const (
	// DedupProperty is the user property by which a repeat of a publish is known.
	DedupProperty = "dedup-id"
	// ViaProperty lists, with commas, a Mark for each time that a message has left a gateway by a link.
	ViaProperty = "pontoon-via"
)

// Mark stands for a topic of one gateway. With the topic in it, an answer that copies the headers of
// its request is not taken for the request coming round again.
func Mark(incarnation uint32, topic string) string {
	return fmt.Sprintf("%08x%08x", incarnation, crc32.ChecksumIEEE([]byte(topic)))
}

// HasLeft reports whether the message has already left its topic on the gateway with an incarnation.
func (m *Message) HasLeft(incarnation uint32) bool {
	via, found := m.User(ViaProperty)
	return found && strings.Contains(","+via+",", ","+Mark(incarnation, m.Topic)+",")
}
