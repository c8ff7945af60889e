// Package label makes the ids by which operators and dead letters name subscriptions. An id is
// made of the subscription's own names, so it is the same after a restart, and it needs no escaping
// in a URL, a shell or a header. Ids are stored, so their form never changes.
package label

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// maxPartBytes bounds each part of an id, since every dead letter holds one.
const maxPartBytes = 128

// Kind is the first part of an id.
type Kind string

// The kinds, each with the names that follow it.
const (
	Session Kind = "session"      // client id, filter
	Durable Kind = "durable"      // client id, name
	User    Kind = "user"         // login, name, filter
	Passing Kind = "subscription" // client id, a serial
	Group   Kind = "group"        // name, filter
	Queue   Kind = "queue"        // name
	Work    Kind = "work"         // destination, unit of work
	Link    Kind = "link"         // name
)

// ID returns the id of a subscription with these names.
func (k Kind) ID(names ...string) string {
	id := []byte(k)
	for _, name := range names {
		id = appendPart(append(id, '.'), name)
	}
	return string(id)
}

// Is reports whether an id is of the kind.
func (k Kind) Is(id string) bool { return strings.HasPrefix(id, string(k)+".") }

func appendPart(id []byte, name string) []byte {
	start := len(id)
	for i := 0; i < len(name) && len(id)-start <= maxPartBytes; i++ {
		switch c := name[i]; {
		case c == '/':
			id = append(id, ',')
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', c == '-', c == '_', c == '+':
			id = append(id, c)
		default:
			id = fmt.Appendf(id, "~%02X", c)
		}
	}
	if len(id)-start > maxPartBytes {
		sum := sha256.Sum256([]byte(name))
		id = fmt.Appendf(id[:start+maxPartBytes/2], "~~%x", sum[:16])
	}
	return id
}

// Names reports whether text is the id itself, or one of the names that it was made of.
func Names(id, text string) bool {
	return id == text || id != "" && strings.Contains(id+".", string(appendPart([]byte{'.'}, text))+".")
}
