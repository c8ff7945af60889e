package packet

import (
	"slices"

	"pontoon/internal/message"
)

// MessageIDProperty is the last user property of each delivery to a link of another gateway, and has the
// message's id. MQTT itself gives no way to know a message that comes twice, or by two ways.
const MessageIDProperty = "pontoon-id"

// messageIDs asks for that in a CONNECT, and promises it in a CONNACK.
var messageIDs = message.Property{Name: "pontoon-link", Value: "ids"}

// AskForMessageIDs appends the wish for MessageIDProperty, or the promise of it.
func (b Block) AskForMessageIDs() Block { return b.User(messageIDs.Name, messageIDs.Value) }

// HasMessageIDs reports whether a CONNECT or CONNACK has that.
func (p *Properties) HasMessageIDs() bool {
	return p.Message != nil && slices.Contains(p.Message.User, messageIDs)
}
