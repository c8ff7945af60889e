package link

import (
	"hash/crc32"
	"slices"
	"time"

	"pontoon/internal/link/mapping"
	"pontoon/internal/link/wire"
)

// maxObsolete bounds the filters that are remembered for a peer that stays away through many reloads.
const maxObsolete = 256

// source is a subscription at the peer. Rules with one filter and selector share it, and its id depends
// on nothing else, so what the peer has kept for a rule is still there when its target changes.
type source struct {
	wire.Subscription
	rules []rule
	// pause is zero unless the peer has refused it, and then it is tried again at retryAt.
	pause   time.Duration
	retryAt time.Time
	// doubtEnds is when a request for it that has had no answer is taken as granted. It is zero from then on.
	doubtEnds time.Time
}

// works overrides whatever else has been said.
func (s *source) works() { s.pause, s.doubtEnds = 0, time.Time{} }

func (s *source) isInDoubt() bool { return !s.doubtEnds.IsZero() }

// sources are all of a link's.
type sources struct {
	forRules []*source
	answers  *source
	// obsolete are the filters of rules that reloads have removed, which the peer may still serve.
	obsolete []string
}

func sourcesOf(in []rule) sources {
	all := sources{answers: &source{Subscription: wire.Subscription{ID: mapping.ReplyID}}}
	for _, r := range in {
		wanted := wire.Subscription{Filter: r.Filter(), Selector: r.selector, IsQueue: r.FromQueue()}
		// It fits an MQTT Subscription Identifier.
		wanted.ID = max(crc32.ChecksumIEEE([]byte(wanted.Filter+"\x00"+wanted.Selector))>>4, mapping.ReplyID+1)
		s := all.find(wanted.ID)
		for ; s != nil && s.Subscription != wanted; s = all.find(wanted.ID) {
			wanted.ID++
		}
		if s == nil {
			s = &source{Subscription: wanted}
			all.forRules = append(all.forRules, s)
		}
		s.rules = append(s.rules, r)
	}
	for _, s := range all.forRules {
		s.IsPlain = !slices.ContainsFunc(s.rules, func(r rule) bool { return r.asksForMaps })
	}
	return all
}

func (all *sources) find(id uint32) *source {
	if id == mapping.ReplyID {
		return all.answers
	} else if i := slices.IndexFunc(all.forRules, func(s *source) bool { return s.ID == id }); i >= 0 {
		return all.forRules[i]
	}
	return nil
}

// succeed takes over from the same link's earlier configuration, which has stopped.
func (all *sources) succeed(earlier *sources) {
	filters := earlier.obsolete
	for _, s := range earlier.forRules {
		filters = append(filters, s.Filter)
	}
	filters = slices.DeleteFunc(filters, func(filter string) bool {
		return slices.ContainsFunc(all.forRules, func(s *source) bool { return s.Filter == filter })
	})
	all.obsolete = filters[max(len(filters)-maxObsolete, 0):]
}

// rulesFor appends the ids of the rules that a message has come for, or mapping.ReplyID for an answer.
// If the peer names no subscription that the link has, those are all that match.
func (all *sources) rulesFor(ids []uint32, a *wire.Arrival, replies mapping.Replies) []uint32 {
	if a.Subscription == mapping.ReplyID || slices.Contains(a.Others, mapping.ReplyID) {
		return append(ids, mapping.ReplyID)
	}
	for _, s := range all.forRules {
		if s.ID == a.Subscription || slices.Contains(a.Others, s.ID) {
			s.works()
			for _, r := range s.rules {
				ids = append(ids, r.id)
			}
		}
	}
	if len(ids) > 0 {
		return ids
	} else if _, isAnswer, _ := replies.OpenRemote(a.Message.Topic); isAnswer {
		return append(ids, mapping.ReplyID)
	}
	for _, s := range all.forRules {
		for _, r := range s.rules {
			if r.Matches(a.Message.Topic) {
				s.doubtEnds = time.Time{}
				ids = append(ids, r.id)
			}
		}
	}
	return ids
}

// likeliest returns the subscription that has brought a message for some rules, or zero if none stands out.
func (all *sources) likeliest(ruleIDs []uint32) uint32 {
	if slices.Contains(ruleIDs, mapping.ReplyID) {
		return mapping.ReplyID
	}
	for _, s := range all.forRules {
		if len(all.forRules) == 1 || slices.ContainsFunc(s.rules, func(r rule) bool { return slices.Contains(ruleIDs, r.id) }) {
			return s.ID
		}
	}
	return 0
}
