package link

import (
	"fmt"
	"slices"

	"pontoon/convert"
	"pontoon/internal/door"
	"pontoon/internal/link/mapping"
	"pontoon/internal/message"
	"pontoon/internal/topic"
)

// outbound turns the messages of a link's backlog into those for its peer.
type outbound struct {
	rules       *rules
	replies     mapping.Replies
	incarnation uint32
}

// prepare gives a departure its message. With an error it returns how to give the delivery up.
func (o outbound) prepare(d *departure, stored *message.Message, ruleID uint32) (door.Op, error) {
	to, isAnswer := o.replies.OpenLocal(stored.Topic)
	if !isAnswer {
		r := find(o.rules.out, ruleID, stored.Topic)
		if r == nil {
			return door.OpReject, fmt.Errorf("the link has no rule for %.200q, which is no address for an answer either", stored.Topic)
		}
		var err error
		if to.Name, err = r.Map(stored.Topic); err != nil {
			return door.OpUnfit, err
		}
		to.Envelope, d.WantsMaps = r.envelope, r.wantsMaps
	}
	m := stored.Clone()
	if to.Envelope && !o.rules.peerHasEnvelopes {
		if err := unwrap(m); err != nil && !isAnswer {
			return door.OpUnfit, err
		}
	}
	if err := o.stamp(m); err != nil {
		return door.OpReject, err
	}
	p := m.Properties
	if wish, _ := m.User("transformation"); wish == convert.MapJSON && o.rules.naming != mapping.MQTT {
		d.WantsMaps, p.User = true, slices.DeleteFunc(p.User, func(u message.Property) bool { return u.Name == "transformation" })
	}
	if back := (mapping.Return{Name: p.ReplyTo, Envelope: to.Envelope}); p.ReplyTo != "" && (to.Envelope || !o.rules.peerHasEnvelopes) {
		var hasRule bool
		if p.ReplyTo, hasRule = wayBack(o.rules.in, back); !hasRule {
			p.ReplyTo, d.needsReplies = o.replies.Remote(back), true
		}
	}
	if to.Envelope && o.rules.peerHasEnvelopes {
		wrap(m, true)
	}
	m.Topic, d.Message = to.Name, m
	return 0, nil
}

// stamp adds where the message has been, and the id by which the peer can drop a repeat. It gives the
// message a list of properties of its own.
func (o outbound) stamp(m *message.Message) error {
	via, hasTravelled, err := nextVia(m, o.incarnation, m.Topic, !topic.IsQueue(m.Topic))
	if err != nil {
		return err
	}
	user := make([]message.Property, 0, len(m.Properties.User)+2)
	id := message.Property{Name: message.DedupProperty, Value: m.ID.String()}
	// The first link's id stays, so that two ways to one gateway bring one copy. A sender's own holds
	// for its topic and for a while, which is too little for a peer that acts on it.
	_, hasID := m.User(id.Name)
	if hasID && !hasTravelled && o.rules.naming != mapping.ActiveMQ && o.rules.naming != mapping.RabbitMQ {
		user = append(user, id)
	}
	user = append(user, m.Properties.User...)
	if user = slices.DeleteFunc(user, func(p message.Property) bool { return p.Name == message.ViaProperty }); !hasID {
		user = append(user, id)
	}
	m.Properties.User = append(user, via)
	return nil
}
