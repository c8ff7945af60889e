package routing

import (
	"pontoon/configs"
	"pontoon/internal/entry"
	"pontoon/qos"
)

// maxTroublesPerTick bounds the search for subscriptions that have room again.
const maxTroublesPerTick = 1024

// troubles are the subscriptions for whose sake other members are to refuse or slow down publishes. One
// is announced at once and withdrawn at a tick, so that one which stays about full causes little talk.
type troubles struct {
	troubled map[*subscription]*trouble
	// toReview has them in the order in which they are looked at.
	toReview []*subscription
	notices  map[entry.InterestKey]entry.Terms
}

type trouble struct {
	quota string // that it has been short of
	state troubleState
	keys  []entry.InterestKey
}

// troubleState is zero for no trouble.
type troubleState struct {
	short            shortage
	letterRoom, high bool
	settings         *settings
}

// watchTrouble follows a subscription's growth. One that is not durable matters only under the rule "all",
// and if that is a narrower topic's, the first message beyond the limit tells.
func (e *Engine) watchTrouble(s *subscription, isFull bool) {
	rules := s.settings.policy
	if s.isHigh || isFull && (s.backlog.lasts() || s.backlog.isQueue() || rules.Persistent == qos.All || rules.NonPersistent == qos.All) {
		e.noteTrouble(s, "")
	}
}

// noteTrouble announces a subscription, if it is in trouble.
func (e *Engine) noteTrouble(s *subscription, quota string) {
	c, b := e.cluster, s.backlog
	if b.peer != nil || b.isQueue() && e.ownerElsewhere(b.Name.Filter) != nil {
		return
	}
	t := c.troubled[s]
	if t == nil {
		t = new(trouble)
		c.troubled[s], c.toReview = t, append(c.toReview, s)
	}
	if quota != "" {
		t.quota = quota
	}
	if now := e.troubleOf(s, t); now.short != notShort || now.high && !t.state.high {
		e.setTrouble(s, t, now)
	}
}

func (e *Engine) troubleOf(s *subscription, t *trouble) (now troubleState) {
	b := s.backlog
	if listed, _ := e.listed.Get(s.id); listed != s || s.revoked {
		return now
	}
	switch {
	case b.paused&closedToSends != 0:
		now.short = shortOfPause
	case t.quota != "" && e.isOverQuota(noDraft, t.quota):
		now.short = shortOfQuota
	case b.lasts() && e.storeBytes() >= e.publishLimitBytes()-e.segmentBytes():
		now.short = shortOfStore
	case s.settings.discardsOld:
	case s.QoS == 0 && !b.Shared && b.owner() != nil:
		now.short = e.lacksRoom(noDraft, s, qos.Pass)
	default:
		now.short = e.lacksRoom(noDraft, s, qos.Keep)
	}
	if now.high = s.isHigh; now.short != notShort {
		now.letterRoom, now.settings = now.short != shortOfStore && e.deadLetterLacksRoom(noDraft, s.id) == nil, s.settings
	}
	return now
}

func (e *Engine) setTrouble(s *subscription, t *trouble, now troubleState) {
	c := e.cluster
	if now == t.state {
		return
	}
	for _, key := range t.keys {
		delete(c.notices, key)
		c.change(key)
	}
	if t.state, t.keys = now, nil; now == (troubleState{}) {
		return
	} else if c.notices == nil {
		c.notices = map[entry.InterestKey]entry.Terms{}
	}
	terms, b := entry.Terms{High: now.high}, s.backlog
	if now.short != notShort {
		who := s.subscriber()
		terms.Full, terms.LetterRoom, terms.Strict = now.short.refusal(s).Reason, now.letterRoom, s.settings.StrictOrder
		terms.QoS, terms.Promotes, terms.Durable = who.Granted, who.Promotes, b.lasts()
		if terms.Link = b.link != nil; terms.Link {
			terms.Owner = b.link.name
		} else if b.isQueue() {
			terms.Owner = b.Name.Filter
		}
	}
	for _, feeder := range s.feeders() {
		key := entry.InterestKey{Filter: feeder.Filter, Selector: feeder.Selector.String(), Subscription: s.id}
		t.keys, c.notices[key] = append(t.keys, key), terms
		c.change(key)
	}
}

// feeders returns the subscriptions whose messages count against this one.
func (s *subscription) feeders() []*subscription {
	if b := s.backlog; b.link != nil {
		return b.link.collectors
	} else if b.Shared {
		return append([]*subscription{s}, b.sharing.collectors...)
	}
	return []*subscription{s}
}

func (e *Engine) reviewTroubles() {
	c := e.cluster
	for range min(len(c.toReview), maxTroublesPerTick) {
		s := c.toReview[0]
		c.toReview[0], c.toReview = nil, c.toReview[1:]
		t := c.troubled[s]
		if e.setTrouble(s, t, e.troubleOf(s, t)); t.state == (troubleState{}) {
			delete(c.troubled, s)
		} else {
			c.toReview = append(c.toReview, s)
		}
	}
}

// settingsOfNotice is newTarget's choice, for a subscription of another member.
func (e *Engine) settingsOfNotice(r *route, notice *interest) *settings {
	var own configs.Attributes
	switch config := e.options.Config; {
	case notice.Link:
		own = r.settings.Attributes
		for i := range config.Links {
			if config.Links[i].Name == notice.Owner {
				own = config.Links[i].Apply(own)
			}
		}
	case notice.Owner != "" && !r.toQueue:
		own = config.CopyAttributes(r.topic, notice.Owner)
	default:
		return r.settings
	}
	return e.settingsOf(own)
}

// quotaShort returns the quota that has no room for a copy, if that is its trouble.
func (c *copyPlan) quotaShort() string {
	if c.short != shortOfQuota {
		return ""
	}
	return c.settings.Quota
}
