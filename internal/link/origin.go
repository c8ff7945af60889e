package link

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"pontoon/internal/link/mapping"
	"pontoon/internal/link/wire"
	"pontoon/internal/message"
	"pontoon/internal/topic"
)

var errTooManyHops = errors.New("the message has crossed too many links, and is taken to be in a loop")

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
	mark := "queue" // it has left the queue, so its return would be no copy
	if isTopic {
		mark = message.Mark(id.Incarnation, name)
	}
	via, hasTravelled := m.User(message.ViaProperty)
	if strings.Count(via, ",")+1 >= maxHops {
		a.Problem = errTooManyHops
		return
	} else if hasTravelled {
		mark = via + "," + mark
	}
	_, hasID := m.User(message.DedupProperty)
	p := cmp.Or(m.Properties, new(message.Properties))
	p.User = slices.DeleteFunc(p.User, func(u message.Property) bool { return u.Name == message.ViaProperty })
	if own := (message.Property{Name: message.DedupProperty, Value: a.MessageID}); !hasID {
		p.User = append(p.User, own)
	} else if !hasTravelled { // the first counts, and a sender's own holds only for its topic
		p.User = slices.Insert(p.User, 0, own)
	}
	p.User, m.Properties = append(p.User, message.Property{Name: message.ViaProperty, Value: mark}), p
}
