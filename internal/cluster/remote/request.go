package remote

import (
	"fmt"

	"pontoon/internal/door"
	"pontoon/internal/fields"
	"pontoon/internal/selector"
)

func appendRequest(to []byte, r *door.Request, kept *keptErrors) []byte {
	to = fields.AppendUint(fields.AppendUint(to, r.Op), r.PacketID)
	to = fields.AppendUint(fields.AppendUint(to, r.Consumer), r.Transaction)
	to = fields.AppendText(fields.AppendUint(to, r.Tag), r.Receipt)
	to = fields.AppendUint(to, fields.Flags(r.Reply, r.Message != nil, len(r.Subscriptions) > 0, r.Consume != nil, r.Parting != nil, r.Link != nil))
	if r.Message != nil {
		to = appendMessage(to, r.Message)
	}
	if len(r.Subscriptions) > 0 {
		to = fields.AppendUint(to, len(r.Subscriptions))
		for i := range r.Subscriptions {
			to = appendSubscription(to, &r.Subscriptions[i], kept)
		}
	}
	if r.Consume != nil {
		to = appendConsume(to, r.Consume, kept)
	}
	if r.Parting != nil {
		to = appendParting(to, r.Parting, kept)
	}
	if r.Link != nil {
		to = appendLinkNote(to, r.Link)
	}
	if r.Reply && changesSubscriptions(r.Op) {
		kept.asked++
	}
	return to
}

func (d *decoder) request(attachment uint64) door.Request {
	r := door.Request{
		Op: door.Op(d.Uint()), PacketID: door.PacketID(d.Uint()), Consumer: door.ConsumerID(d.Uint()),
		Transaction: door.TransactionID(d.Uint()), Tag: door.Tag(d.Uint()), Receipt: d.Text(),
	}
	var hasMessage, hasSubscriptions, hasConsume, hasParting, hasLink bool
	if d.Flags(&r.Reply, &hasMessage, &hasSubscriptions, &hasConsume, &hasParting, &hasLink); hasMessage {
		r.Message = d.message()
	}
	if hasSubscriptions {
		r.Subscriptions = readList(d, func() door.Subscription { return d.subscription(attachment) })
	}
	if hasConsume {
		r.Consume = d.consume(attachment)
	}
	if hasParting {
		r.Parting = d.parting(attachment)
	}
	if hasLink {
		r.Link = d.linkNote(attachment)
	}
	// The engine does not check for what an op cannot do without.
	isPublish := r.Op == door.OpPublish || r.Op == door.OpPublishOnce
	if isPublish && !hasMessage || r.Op == door.OpConsume && !hasConsume || r.Op == door.OpDetach && !hasParting {
		d.fail(fmt.Errorf("a request of kind %d is incomplete", r.Op))
	}
	return r
}

func appendSubscription(to []byte, s *door.Subscription, kept *keptErrors) []byte {
	to = appendTexts(to, s.Filter, s.Selector.String())
	to = fields.AppendUint(fields.AppendUint(fields.AppendUint(to, s.QoS), s.RetainHandling), s.ID)
	if to = fields.AppendUint(to, fields.Flags(s.NoLocal, s.RetainAsPublished, s.Refusal != nil)); s.Refusal != nil {
		to = appendError(to, s.Refusal, kept.keepRefusal(s.Refusal))
	}
	return to
}

func (d *decoder) subscription(attachment uint64) door.Subscription {
	s := door.Subscription{Filter: d.Text()}
	var err error
	s.Selector, err = selector.Parse(d.Text(), selector.Limits{}) // the client's node has applied the limits
	d.fail(err)
	s.QoS, s.RetainHandling, s.ID = uint8(d.Uint()), door.RetainHandling(d.Uint()), uint32(d.Uint())
	var hasRefusal bool
	if d.Flags(&s.NoLocal, &s.RetainAsPublished, &hasRefusal); hasRefusal {
		s.Refusal = d.clientError(attachment)
	}
	return s
}

func appendConsume(to []byte, c *door.Consume, kept *keptErrors) []byte {
	to = appendSubscription(to, &c.Subscription, kept)
	to = fields.AppendUint(fields.AppendUint(fields.AppendUint(to, c.Ack), c.Window), c.WindowBytes)
	if to = fields.AppendUint(to, fields.Flags(c.Exclusive, c.Browse, c.Durable != nil)); c.Durable != nil {
		to = appendTexts(to, c.Durable.ClientID, c.Durable.User, c.Durable.Name, c.Durable.Filter)
	}
	return to
}

func (d *decoder) consume(attachment uint64) *door.Consume {
	c := &door.Consume{Subscription: d.subscription(attachment), Ack: door.AckMode(d.Uint()), Window: int(d.Uint()), WindowBytes: int64(d.Uint())}
	var isDurable bool
	if d.Flags(&c.Exclusive, &c.Browse, &isDurable); isDurable {
		c.Durable = &door.DurableName{ClientID: d.Text(), User: d.Text(), Name: d.Text(), Filter: d.Text()}
	}
	return c
}

func appendParting(to []byte, p *door.Parting, kept *keptErrors) []byte {
	if to = fields.AppendUint(to, fields.Flags(p.DiscardWill, p.Cause != nil, p.ExpirySeconds != nil)); p.Cause != nil {
		kept.parting = p.Cause // no request follows one with a cause
		to = appendError(to, p.Cause, partingToken)
	}
	if p.ExpirySeconds != nil {
		to = fields.AppendUint(to, *p.ExpirySeconds)
	}
	return to
}

func (d *decoder) parting(attachment uint64) *door.Parting {
	p := new(door.Parting)
	var hasCause, hasExpiry bool
	if d.Flags(&p.DiscardWill, &hasCause, &hasExpiry); hasCause {
		p.Cause = d.clientError(attachment)
	}
	if hasExpiry {
		p.ExpirySeconds = new(uint32(d.Uint()))
	}
	return p
}

func appendLinkNote(to []byte, n *door.LinkNote) []byte {
	if to = fields.AppendUint(fields.AppendText(to, n.MessageID), fields.Flags(n.Retries, n.Refusal != nil)); n.Refusal != nil {
		to = appendError(to, n.Refusal, 0)
	}
	return to
}

func (d *decoder) linkNote(attachment uint64) *door.LinkNote {
	n := &door.LinkNote{MessageID: d.Text()}
	var hasRefusal bool
	if d.Flags(&n.Retries, &hasRefusal); hasRefusal {
		n.Refusal = d.clientError(attachment)
	}
	return n
}

// isAbrupt reports whether a request ends its attachment without waiting for a pause.
func isAbrupt(r *door.Request) bool { return r.Op == door.OpDetach && r.Parting.Cause != nil }

// isSettlement reports whether a request settles a delivery by itself, outside any transaction.
func isSettlement(r *door.Request) bool {
	return r.Op >= door.OpAck && r.Op <= door.OpUnfit && r.Transaction == 0
}
