package legs

import (
	"slices"

	"pontoon/convert"
	"pontoon/internal/door"
	"pontoon/internal/topic"
)

// serve passes a request on to the legs that it concerns. An error ends the connection.
func (c *connection) serve(r *door.Request) error {
	switch {
	case r.Op == door.OpDetach:
		c.detachAll(*r.Parting, r.Receipt)
		return nil
	case r.Transaction != 0:
		return c.transact(r)
	case isSettlement(r):
		return c.settle(r)
	case r.Message != nil:
		return c.publish(r)
	case r.Op == door.OpSubscribe:
		return c.subscribe(r)
	case r.Op == door.OpUnsubscribe:
		return c.unsubscribe(r)
	case r.Op == door.OpConsume:
		return c.consume(r)
	case r.Op == door.OpCancel:
		return c.cancel(r)
	}
	return c.sendInLane(c.home, *r)
}

// memberForSend is the home, but for a part of a unit of work: only the member that has the other parts can
// refuse it. A link's, and one at QoS 2, still go by the home, which has the state of their exchanges.
func (c *connection) memberForSend(r *door.Request) int {
	if m := r.Message; m.Properties != nil && r.Op == door.OpPublish && c.guest.Link == "" {
		if name, _ := m.User(convert.UnitOfWork); name != "" {
			places := c.members.Map()
			if to := places.Config().Resolve(m.Topic); places.Config().AttributesFor(to).UnitOfWork == "single_message" {
				return places.OfName(to)
			}
		}
	}
	return c.home.member
}

func (c *connection) publish(r *door.Request) error {
	l, err := c.visit(c.memberForSend(r))
	if err != nil {
		return err
	} else if err := c.publishOn(l); err != nil {
		return err
	}
	return c.sendInLane(l, *r)
}

func isShared(filter string) bool {
	return topic.IsShared(filter) || topic.IsQueue(filter) && !topic.IsTemporary(filter)
}

// holders returns the members that have a queue or group, or else the one that is given.
func (c *connection) holders(filter string, otherwise int) (members []int) {
	places := c.members.Map()
	if filter = places.Config().Resolve(filter); !isShared(filter) {
		return []int{otherwise}
	} else if !places.IsSpread(filter) {
		return []int{places.OfName(filter)}
	}
	return c.allMembers()
}

func (c *connection) allMembers() []int {
	members := make([]int, c.members.Map().Members())
	for i := range members {
		members[i] = i
	}
	return members
}

func (c *connection) visitAll(members []int) (legs []*leg, err error) {
	for _, member := range members {
		l, err := c.visit(member)
		if err != nil {
			return nil, err
		} else if !slices.Contains(legs, l) {
			legs = append(legs, l)
		}
	}
	return legs, nil
}

func (c *connection) subscribe(r *door.Request) error {
	var parts []part
	var indexes [][]int // for each part, where its filters were in the request
	for i, s := range r.Subscriptions {
		members := []int{c.home.member}
		if s.Refusal == nil {
			members = c.holders(s.Filter, c.home.member)
		}
		legs, err := c.visitAll(members)
		if err != nil {
			return err
		}
		for _, l := range legs {
			at := slices.IndexFunc(parts, func(p part) bool { return p.leg == l })
			if at < 0 {
				at, parts, indexes = len(parts), append(parts, part{l, *r}), append(indexes, nil)
				parts[at].request.Subscriptions = nil
			}
			parts[at].request.Subscriptions, indexes[at] = append(parts[at].request.Subscriptions, s), append(indexes[at], i)
		}
	}
	return c.scatter(r, parts, func(outcomes []*door.Outcome) *door.Outcome {
		merged := &door.Outcome{Parts: make([]door.Outcome, len(r.Subscriptions))}
		for at, outcome := range outcomes {
			for j, i := range indexes[at] {
				if merged.Parts[i].Err == nil {
					merged.Parts[i] = outcome.Parts[j]
				}
			}
		}
		return merged
	})
}

// unsubscribe asks every leg about a queue or group, since a reload may have changed whether it is spread.
func (c *connection) unsubscribe(r *door.Request) error {
	config := c.members.Map().Config()
	if !slices.ContainsFunc(r.Subscriptions, func(s door.Subscription) bool { return isShared(config.Resolve(s.Filter)) }) {
		return c.sendInLane(c.home, *r)
	}
	c.mu.Lock()
	legs := slices.Clone(c.legs)
	c.mu.Unlock()
	return c.scatter(r, copies(r, legs), func(outcomes []*door.Outcome) *door.Outcome {
		merged := &door.Outcome{Parts: slices.Clone(outcomes[0].Parts)}
		for _, outcome := range outcomes[1:] {
			for i, other := range outcome.Parts {
				if !other.Missing {
					merged.Parts[i] = other
				}
			}
		}
		return merged
	})
}

// copies gives each leg a request of its own, since an engine may change it.
func copies(r *door.Request, legs []*leg) []part {
	parts := make([]part, len(legs))
	for i, l := range legs {
		parts[i] = part{l, *r}
		if parts[i].request.Subscriptions = slices.Clone(r.Subscriptions); r.Consume != nil {
			parts[i].request.Consume = new(*r.Consume)
		}
	}
	return parts
}

func first(outcomes []*door.Outcome) *door.Outcome { return outcomes[0] }

func (c *connection) consume(r *door.Request) error {
	wanted, own := *r.Consume, c.home.member
	if wanted.Durable != nil && !topic.IsTemporary(wanted.Filter) {
		own = c.members.Map().OfDurable(*wanted.Durable)
	}
	members := c.holders(wanted.Filter, own)
	legs, err := c.visitAll(members)
	if err != nil {
		return err
	} else if len(legs) > 1 || legs[0] != c.home {
		c.track(r.Consumer, &wanted, legs)
	}
	if err := c.scatter(r, copies(r, legs), first); err != nil || wanted.Durable == nil || slices.Contains(members, own) {
		return err
	}
	// As in JMS, the same name with other terms is a new subscription, and one to topics would be elsewhere.
	l, err := c.visit(own)
	if err != nil {
		return err
	}
	return c.sendInLane(l, door.Request{Op: door.OpCancel, Consume: &wanted})
}

func (c *connection) cancel(r *door.Request) error {
	var members []int
	c.mu.Lock()
	if t := c.consumers[r.Consumer]; t != nil {
		for _, l := range t.legs {
			members = append(members, l.member)
		}
	} else {
		members = append(members, c.home.member)
	}
	c.mu.Unlock()
	if unwanted := r.Consume; unwanted != nil && unwanted.Durable != nil && unwanted.Filter == "" {
		members = c.allMembers() // it may be a membership of any group
	} else if unwanted != nil && unwanted.Durable != nil {
		own := c.members.Map().OfDurable(*unwanted.Durable)
		members = append(append(members, own), c.holders(unwanted.Filter, own)...)
	}
	legs, err := c.visitAll(members)
	if err != nil {
		return err
	}
	return c.scatter(r, copies(r, legs), first)
}
