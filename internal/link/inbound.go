package link

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"pontoon/internal/door"
	"pontoon/internal/link/mapping"
	"pontoon/internal/link/wire"
	"pontoon/internal/message"
)

var errForgedAnswer = errors.New("it was sent to an address for answers that the link did not give out")

// inbound turns the peer's messages into publishes.
type inbound struct {
	rules   *rules
	replies mapping.Replies
	// ownMarks starts each mark of this gateway.
	ownMarks string
}

// prepare makes an arrival's message fit to publish. It returns nil if no rule wants it. A message that
// cannot be converted keeps what it has, and its note says why.
func (in inbound) prepare(a *wire.Arrival) *door.LinkNote {
	m, note := a.Message, &door.LinkNote{Refusal: a.Problem}
	to, isAnswer, isSealed := in.replies.OpenRemote(m.Topic)
	ruleID, problem := uint32(mapping.ReplyID), error(nil)
	switch r := find(in.rules.in, a.Subscription, m.Topic); {
	case isAnswer && a.Subscription > mapping.ReplyID: // a wide rule's copy
		return nil
	case isAnswer && !isSealed:
		problem = errForgedAnswer
	case isAnswer:
	case r == nil || a.Subscription != 0 && r.id != a.Subscription:
		return nil
	default:
		ruleID, to.Envelope = r.id, r.envelope
		to.Name, problem = r.Map(m.Topic)
	}
	if m.Publisher = "link:" + in.replies.Link; a.MessageID != "" {
		note.MessageID = fmt.Sprint(in.replies.Link, " ", ruleID, " ", a.MessageID)
	}
	if to.Envelope && in.rules.peerHasEnvelopes && problem == nil {
		if problem = unwrap(m); isAnswer {
			problem = nil
		}
	}
	if note.Refusal = cmp.Or(note.Refusal, problem); to.Name != "" {
		m.Topic = to.Name
	}
	if m.Properties != nil {
		in.mapProperties(m, a.MessageID, to.Envelope)
	}
	if to.Envelope && !in.rules.peerHasEnvelopes && note.Refusal == nil {
		wrap(m, false)
	}
	return note
}

func (in inbound) mapProperties(m *message.Message, peerID string, envelope bool) {
	p := m.Properties
	if back := (mapping.Return{Name: p.ReplyTo, Envelope: envelope}); p.ReplyTo != "" {
		var hasRule bool
		if p.ReplyTo, hasRule = wayBack(in.rules.out, back); !hasRule {
			p.ReplyTo = in.replies.Local(back)
		}
		if p.Correlation == nil && peerID != "" { // as a JMS requester expects
			p.Correlation, p.CorrelationIsHeader = []byte(peerID), true
		}
	}
	// An application that copies the headers of one of our messages onto several of its own copies its id too.
	if via, _ := m.User(message.ViaProperty); strings.HasPrefix(via, in.ownMarks) {
		p.User = slices.DeleteFunc(p.User, func(u message.Property) bool { return u.Name == message.DedupProperty })
	}
}
