package stomp

import (
	"strings"

	"pontoon/convert"
	"pontoon/internal/door"
)

// temporaries are a connection's subscriptions to its own temporary destinations, by their names.
type temporaries struct {
	// implicit are those that reply-to made. They are apart from the others, as a SUBSCRIBE may use
	// the same id.
	implicit map[string]*subscription
	// explicit counts those that SUBSCRIBE made, without browsers.
	explicit map[string]int
}

// awaitReplies subscribes the sender to the temporary destination in its reply-to, unless it has a
// subscription there. A refusal carries the receipt of the SEND.
func (c *client) awaitReplies(name, receipt string) error {
	t := &c.temporaries
	if t.implicit[name] != nil || t.explicit[name] > 0 {
		return nil
	}
	if err := c.checkRoomToSubscribe(); err != nil {
		return err
	}
	s := &subscription{id: c.peer.Destination(name), filter: strings.Clone(name)}
	c.register(s)
	if t.implicit == nil {
		t.implicit = map[string]*subscription{}
	}
	t.implicit[s.filter] = s
	wanted := &door.Consume{Subscription: door.Subscription{Filter: s.filter}, Ack: door.AckAuto, Window: defaultWindow}
	if c.hasStore && convert.HoldsMessages(name) {
		wanted.QoS = 1
	}
	c.conn.Queue(door.Request{Op: door.OpConsume, Consumer: s.consumer, Consume: wanted, Receipt: receipt})
	return nil
}

// replaceImplicit lets a SUBSCRIBE take the place of what reply-to made, so that a reply comes once.
func (c *client) replaceImplicit(name string) {
	t := &c.temporaries
	if s := t.implicit[name]; s != nil {
		delete(t.implicit, name)
		// The reply tells the writer that it can forget the subscription.
		c.conn.Queue(door.Request{Op: door.OpCancel, Consumer: s.consumer, Reply: true})
	}
	if t.explicit == nil {
		t.explicit = map[string]int{}
	}
	t.explicit[name]++
}

// findImplicit returns the subscription that reply-to made for a destination, which is also its id.
func (c *client) findImplicit(destination string) *subscription {
	name, _ := c.peer.Name(destination) // none has the empty name of a bad destination
	return c.temporaries.implicit[name]
}

// forget takes note that a subscription of any kind has ended.
func (t *temporaries) forget(s *subscription) {
	switch {
	case t.implicit[s.filter] == s:
		delete(t.implicit, s.filter)
	case !s.takesReplies:
	case t.explicit[s.filter] > 1:
		t.explicit[s.filter]--
	default:
		delete(t.explicit, s.filter)
	}
}
