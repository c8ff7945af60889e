package routing

import (
	"crypto/sha256"
	"errors"
	"maps"
	"slices"
	"strings"

	"pontoon/configs"
	"pontoon/deadletter"
	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/link/mapping"
	"pontoon/internal/message"
	"pontoon/internal/policy"
)

const (
	// A peer repeats what it has no acknowledgement for, which is never more than its windows hold, but
	// may be after an outage of any length. So a link's ids are bounded by count, and only loosely by time.
	maxSeenPerLink = 1 << 17
	seenForMs      = 7 * 24 * 60 * 60 * 1000
	// seenPrefixBytes of each key say which link it is of.
	seenPrefixBytes = 4
)

var errBehindRefusal = door.Refuse(door.Full, "an earlier message for the same destination is held")

// publishInbound serves a link's publish. A link holds what is refused, and nothing later for that
// destination gets in until it tries again, so pipelining cannot change their order.
func (c *connection) publishInbound(r *door.Request) *door.Outcome {
	m := r.Message
	if r.Link.Retries {
		delete(c.heldTopics, m.Topic)
	} else if c.heldTopics[m.Topic] && m.Level.Guaranteed() {
		return &door.Outcome{Err: errBehindRefusal}
	}
	outcome, refusal := c.publish(r, 0)
	if refusal != nil {
		outcome = &door.Outcome{Err: refusal}
	}
	if outcome.Err != nil && m.Level.Guaranteed() {
		if c.heldTopics == nil {
			c.heldTopics = map[string]bool{}
		}
		c.heldTopics[m.Topic] = true
	}
	return outcome
}

// planArrival finds the publishes that a link has brought before, and those that have come round again.
func (e *Engine) planArrival(from *origin, p *sendPlan) {
	if m := p.message; (len(e.links) > 0 || len(e.options.Config.Links) > 0) && !from.again && from.crossing == nil && m.HasLeft(e.incarnation) {
		p.repeat, p.looped = true, true
	} else if from.inbound != nil && from.inbound.MessageID != "" {
		sum := sha256.Sum256([]byte(from.inbound.MessageID))
		p.seen.Key, p.seen.UntilMs = entry.DedupKey(sum[:]), e.nowMs+seenForMs
		copy(p.seen.Key[:], from.link.link.seenPrefix())
		if p.repeat = e.dedup.untilMs[p.seen.Key] > e.nowMs; p.repeat {
			p.seen.UntilMs = 0
		}
	}
}

func (l *linking) seenPrefix() []byte {
	sum := sha256.Sum256([]byte(l.name))
	return sum[:seenPrefixBytes]
}

func (e *Engine) addSeen(l *linking, id entry.Dedup) {
	if l.seen = append(l.seen, id); len(l.seen) > maxSeenPerLink {
		if oldest := l.seen[0]; e.dedup.untilMs[oldest.Key] == oldest.UntilMs {
			e.forget(oldest)
		}
		l.seen = l.seen[1:]
	}
}

// restoreSeen gives the links their part of the ids that have been restored.
func (e *Engine) restoreSeen() {
	if len(e.links) == 0 {
		return
	}
	byPrefix := map[string]*linking{}
	for _, b := range e.links {
		byPrefix[string(b.link.seenPrefix())] = b.link
	}
	for _, id := range e.dedup.byTime.Items() {
		if l := byPrefix[string(id.Key[:seenPrefixBytes])]; l != nil {
			e.addSeen(l, id)
		}
	}
}

func (e *Engine) noteLoop(m *message.Message, from *origin) {
	if from.link != nil { // an echo of its own peer, which is to be expected
		return
	} else if event := e.logs.drops.Info(); event.Enabled() {
		e.note(event.Str("topic", m.Topic).Str("client_id", from.clientID), "dropped a message that had come round a ring of links")
	}
}

// refuseOutbound deals with a message that a link's peer will not take, or that cannot be sent to it.
func (e *Engine) refuseOutbound(f *flight, r *door.Request) {
	k, detail := f.consumer, r.Link.Refusal.Error()
	b, it := k.backlog, k.land(f)
	switch it.packetID = 0; {
	case e.expired(&it):
		e.expire(b, it)
	case r.Op == door.OpUnfit:
		e.giveUp(b, it, deadletter.Unconvertible, detail)
	case r.Op == door.OpReject || it.hasNoTriesLeft():
		e.giveUp(b, it, deadletter.LinkRefused, detail)
	default:
		e.noteStep("nacked", &it, k, detail)
		e.keep(b, it, true)
	}
}

// forgetInbound lets go of all of a link's QoS 2 publishes, since its peer has lost their session and
// will use their packet ids for others.
func (e *Engine) forgetInbound(b *backlog) {
	for _, id := range slices.Sorted(maps.Keys(b.inbound)) {
		e.releaseInbound(b, id)
	}
}

// isLinkReply reports whether a name is one that a link has given out for answers to its peer.
func (e *Engine) isLinkReply(name string) bool {
	rest, found := strings.CutPrefix(name, mapping.ReplyPrefix)
	if !found {
		return false
	}
	link, _, _ := strings.Cut(rest, "/")
	if b := e.links[link]; b != nil {
		_, found = b.replies().OpenLocal(name)
		return found
	}
	return false
}

// checkLinkedRequest keeps a client from having a link publish answers where it has no business.
func (e *Engine) checkLinkedRequest(from *origin, m *message.Message, r *route, targets []target) error {
	if from.rights == nil || len(e.options.Config.Links) == 0 || !r.feedsLink && !slices.ContainsFunc(targets, func(t target) bool { return e.feedsLink(t.backlog) }) {
		return nil
	}
	var err error
	if m.Properties != nil {
		err = e.checkAnswerable(from, m.Properties.ReplyTo)
	}
	if err == nil && slices.ContainsFunc(e.options.Config.Links, opensEnvelopes) {
		err = e.checkAnswerable(from, mapping.EnvelopeReplyTo(m.Body))
	}
	return err
}

// opensEnvelopes reports whether a link may take a reply-to from a body. It does so for the rules that
// go out, and for the answers to what has come in.
func opensEnvelopes(l configs.Link) bool {
	has := func(r configs.LinkRule) bool { return r.Envelope == "json" }
	return slices.ContainsFunc(l.Out, has) || slices.ContainsFunc(l.In, has)
}

func (e *Engine) checkAnswerable(from *origin, name string) error {
	if name == "" {
		return nil
	}
	_, sendErr := from.rights.Send(name)
	if _, err := from.rights.Subscribe(name, policy.Use{}); err == nil || sendErr == nil || e.mayAnswer(from, name) {
		return nil
	}
	return denied(errors.New("a link would bring the answer to a destination that this client may neither send to nor receive from"))
}

// feedsLink reports whether a backlog is a link's, or a queue that a link takes from.
func (e *Engine) feedsLink(b *backlog) bool {
	for _, l := range e.links {
		if l == b || b.Shared && l.subscriptions[b.Name.Filter] != nil {
			return true
		}
	}
	return false
}
