package routing

import (
	"slices"
	"strings"

	"pontoon/internal/entry"
	"pontoon/internal/selector"
	"pontoon/qos"
)

// maxTroublesPerReview bounds the search for subscriptions that have room again.
const maxTroublesPerReview = 1024

// troubles are the subscriptions for whose sake other members are to refuse or slow down publishes. One
// is announced at once, and withdrawn at a tick or a question, so that one which stays about full causes little talk.
type troubles struct {
	troubled map[*subscription]*trouble
	// toReview has them in the order in which they are looked at.
	toReview []*subscription
	notices  map[entry.InterestKey]entry.Terms
}

type trouble struct {
	quotas []string // that it has been short of
	state  troubleState
	keys   []entry.InterestKey
}

// troubleState has all that a subscription's notices are made of, and is zero for no trouble.
type troubleState struct {
	lacks
	letterRoom, high bool

	who      qos.Subscriber
	settings *settings
	selector *selector.Selector
	wants    *wants
}

// lacks are the causes for which a subscription has no room. Each concerns other messages, so each has its own notice.
type lacks struct {
	limit         shortage
	store, paused bool
	quotas        string // each followed by NUL
}

// watchTrouble follows a subscription's growth. One that is not durable matters only under the rule "all",
// and if that is a narrower topic's, the first message beyond the limit tells.
func (e *Engine) watchTrouble(s *subscription) {
	rules, isFull := s.settings.policy, s.held.messages >= int64(s.settings.MaxMessages) || s.held.bytes >= int64(s.settings.MaxBytes)
	if isFull = isFull && !s.settings.discardsOld; s.isHigh || isFull && (s.backlog.lasts() || s.backlog.isQueue() || rules.Persistent == qos.All || rules.NonPersistent == qos.All) {
		e.noteTrouble(s, "")
	}
}

// watchCopy follows a copy that has been carried out or refused.
func (e *Engine) watchCopy(c *copyPlan) {
	if s, quota := c.notes.via, c.settings.Quota; quota != "" && e.isOverQuota(noDraft, quota) {
		e.noteTrouble(s, quota)
	} else if c.forced || c.fate == qos.Refuse {
		e.noteTrouble(s, "")
	}
}

// noteTrouble announces a subscription, if it is in trouble.
func (e *Engine) noteTrouble(s *subscription, quota string) {
	c, b := e.cluster, s.backlog
	if b.peer != nil || b.work != nil || b.isQueue() && e.ownerElsewhere(b.Name.Filter) != nil {
		return
	}
	t := c.troubled[s]
	if t == nil {
		t = new(trouble)
		c.troubled[s], c.toReview = t, append(c.toReview, s)
	}
	if quota != "" && !slices.Contains(t.quotas, quota) {
		t.quotas = append(t.quotas, quota)
	}
	if now := e.troubleOf(s, t); now.lacks != (lacks{}) || now.high && !t.state.high {
		e.setTrouble(s, t, now)
	}
}

func (e *Engine) troubleOf(s *subscription, t *trouble) (now troubleState) {
	b := s.backlog
	if listed, _ := e.listed.Get(s.id); listed != s || s.revoked {
		return now
	}
	now.paused = b.paused&closedToSends != 0 && len(b.sharing.collectors) > 0
	now.store = b.lasts() && e.storeBytes() >= e.publishLimitBytes()-e.segmentBytes()
	for _, name := range t.quotas {
		if e.isOverQuota(noDraft, name) {
			now.quotas += name + "\x00"
		}
	}
	switch {
	case s.settings.discardsOld:
	case s.QoS == 0 && !b.Shared && b.owner() != nil:
		now.limit = e.lacksRoom(noDraft, s, qos.Pass)
	default:
		now.limit = e.lacksRoom(noDraft, s, qos.Keep)
	}
	if now.high = s.isHigh; now == (troubleState{}) {
		return now
	} else if b.isGroup() {
		now.wants = b.sharing.wanted()
	}
	now.who, now.settings, now.selector = s.subscriber(), s.settings, s.Selector
	now.letterRoom = now.lacks != (lacks{}) && !now.store && e.deadLetterLacksRoom(noDraft, s.id) == nil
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
	if t.state, t.keys = now, nil; now.limit != notShort {
		e.addNotices(s, t, scope{kind: ofLimits}, now.limit.refusal(s).Reason)
	} else if now.high {
		e.addNotices(s, t, scope{kind: ofLimits}, "")
	}
	if now.store {
		e.addNotices(s, t, scope{kind: ofStore}, errStoreFull.Reason)
	}
	if now.paused {
		e.addNotices(s, t, scope{kind: ofPause}, shortOfPause.refusal(s).Reason)
	}
	for name := range strings.SplitSeq(now.quotas, "\x00") {
		if name != "" {
			e.addNotices(s, t, scope{kind: ofQuota, quota: name}, errQuotaFull(name, s.backlog).Reason)
		}
	}
}

// addNotices announces one cause, under each filter and selector whose messages count against a subscription.
func (e *Engine) addNotices(s *subscription, t *trouble, about scope, full string) {
	c, b, now := e.cluster, s.backlog, &t.state
	terms := entry.Terms{
		Full: full, High: now.high && about.kind == ofLimits, LetterRoom: now.letterRoom, Strict: s.settings.StrictOrder,
		QoS: now.who.Granted, Promotes: now.who.Promotes, Durable: b.lasts(), Link: b.link != nil,
	}
	about.id, about.isOnline = s.id, now.who.Online
	add := func(filter string, selected *selector.Selector) {
		key := entry.InterestKey{Filter: filter, Selector: selected.String(), Subscription: about.String()}
		t.keys, c.notices[key] = append(t.keys, key), terms
		c.change(key)
	}
	switch {
	case b.link != nil:
		terms.Owner = b.link.name
		for _, collector := range b.link.collectors {
			add(collector.Filter, collector.Selector)
		}
	case b.isQueue():
		if terms.Owner = b.Name.Filter; about.kind != ofPause { // every member refuses what is sent straight to a paused queue
			add(s.Filter, nil)
		}
		for _, collector := range b.sharing.collectors {
			add(collector.Filter, nil)
		}
	case b.isGroup():
		for _, wanted := range now.wants.sieves {
			add(s.Filter, wanted.selector)
		}
	default:
		add(s.Filter, s.Selector)
	}
}

func (e *Engine) reviewTroubles() {
	c := e.cluster
	for range min(len(c.toReview), maxTroublesPerReview) {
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
