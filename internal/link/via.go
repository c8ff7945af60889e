package link

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pontoon/internal/link/mapping"
	"pontoon/internal/link/wire"
	"pontoon/internal/message"
	"pontoon/internal/topic"
)

// maxHops ends a loop that renames its message on each round.
const maxHops = 16

var errTooManyHops = fmt.Errorf("the message has crossed %d links, and is taken to be in a loop", maxHops)

// nextVia returns the list of a message's marks once it has left a destination of the gateway with an
// incarnation, and whether it has crossed a link before.
func nextVia(m *message.Message, incarnation uint32, name string, isTopic bool) (via message.Property, hasTravelled bool, err error) {
	mark := "queue" // it has left the queue, so its return would be no copy
	if isTopic {
		mark = message.Mark(incarnation, name)
	}
	earlier, hasTravelled := m.User(message.ViaProperty)
	if strings.Count(earlier, ",")+1 >= maxHops {
		return via, hasTravelled, errTooManyHops
	} else if hasTravelled {
		mark = earlier + "," + mark
	}
	return message.Property{Name: message.ViaProperty, Value: mark}, hasTravelled, nil
}

// stampForPeer gives a message that the link has fetched from another gateway the mark and the id that a
// link of that gateway would have sent it with. So a ring has one copy, whoever has made its links.
func stampForPeer(a *wire.Arrival, naming mapping.Naming) {
	id, isID := message.ParseID(a.MessageID)
	if !isID || a.Problem != nil {
		return
	}
	m := a.Message
	name, isTopic := m.Topic, !topic.IsQueue(m.Topic)
	if naming != mapping.MQTT {
		name, isTopic = strings.CutPrefix(name, mapping.TopicPrefix)
	}
	via, hasTravelled, err := nextVia(m, id.Incarnation, name, isTopic)
	if err != nil {
		a.Problem = err
		return
	}
	_, hasID := m.User(message.DedupProperty)
	p := cmp.Or(m.Properties, new(message.Properties))
	p.User = slices.DeleteFunc(p.User, func(u message.Property) bool { return u.Name == message.ViaProperty })
	if own := (message.Property{Name: message.DedupProperty, Value: a.MessageID}); !hasID {
		p.User = append(p.User, own)
	} else if !hasTravelled { // the first counts, and a sender's own holds only for its topic
		p.User = slices.Insert(p.User, 0, own)
	}
	p.User, m.Properties = append(p.User, via), p
}
