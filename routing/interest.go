package routing

import (
	"cmp"
	"maps"
	"slices"

	"pontoon/internal/entry"
	"pontoon/internal/message"
	"pontoon/internal/selector"
	"pontoon/internal/topic"
	"pontoon/routing/internal/trie"
)

const interestMemoryBytes = 512

// interest is something that a member has announced. This member's own are stored too, so that after a
// restart it says only what has changed.
type interest struct {
	entry.Interest
	selector *selector.Selector
	filed    *trie.Entry[*interest] // nil for this member's own
}

func interestID(member int, key entry.InterestKey) string {
	return string(rune('0'+member)) + key.Filter + "\x00" + key.Subscription + "\x00" + key.Selector
}

// setInterest writes no entry.
func (e *Engine) setInterest(announced entry.Interest) {
	c, id := e.cluster, interestID(announced.Member, announced.InterestKey)
	if old, found := c.interests.Delete(id); found {
		if e.countInterest(old, -1); old.filed != nil {
			old.filed.Remove()
		}
	}
	if announced.Terms == (entry.Terms{}) {
		return
	}
	added := &interest{Interest: announced}
	c.interests.Set(id, added)
	if e.countInterest(added, +1); announced.Member != e.options.Member {
		added.selector, _ = selector.Parse(announced.Selector, selector.Limits{}) // entry.ReadInterest has checked it
		added.filed = c.elsewhere.Add(announced.Filter, added)
	}
}

func (e *Engine) countInterest(i *interest, sign int) {
	text := int64(len(i.Filter) + len(i.Selector) + len(i.Subscription) + len(i.Full) + len(i.Owner))
	e.usage.indexBytes += int64(sign) * (interestMemoryBytes + 3*text + selectorMemoryFactor*int64(len(i.Selector)))
	e.usage.stateBytes += int64(sign) * (entryBytes + text)
	p := e.cluster.peers[i.Member]
	if p == nil {
		return
	} else if e.routes.invalidate(); i.Wanted && topic.IsQueue(i.Filter) {
		p.queues += sign
	} else if i.Wanted {
		p.filters += sign
	}
}

func compareKeys(a, b entry.InterestKey) int {
	return cmp.Or(cmp.Compare(a.Filter, b.Filter), cmp.Compare(a.Subscription, b.Subscription), cmp.Compare(a.Selector, b.Selector))
}

// restoreInterests has this member's own looked at again, since its connections have gone.
func (e *Engine) restoreInterests(saved map[int]map[entry.InterestKey]entry.Terms) {
	for _, member := range slices.Sorted(maps.Keys(saved)) {
		for _, key := range slices.SortedFunc(maps.Keys(saved[member]), compareKeys) {
			if e.setInterest(entry.Interest{Member: member, InterestKey: key, Terms: saved[member][key]}); member != e.options.Member {
				continue
			}
			about := scopeOf(key)
			if about.kind == ofFeed {
				e.cluster.addFeed(key)
				continue
			}
			e.cluster.change(key)
			if s, found := e.listed.Get(about.id); found {
				e.noteTrouble(s, about.quota)
			}
		}
	}
	e.cluster.hasNews = true
}

// stateInterests is a part of a checkpoint, and reports whether it has finished.
func (e *Engine) stateInterests(c *checkpoint, room func() bool) bool {
	if !c.interestsDone && e.cluster != nil {
		c.interestsDone = true
		e.cluster.interests.Ascend(c.interest, func(id string, i *interest) bool {
			if c.interest, c.interestsDone = id, room(); c.interestsDone {
				e.write().Interest(i.Interest)
			}
			return c.interestsDone
		})
	}
	return c.interestsDone || e.cluster == nil
}

// announcer keeps what the other members know in step with this one's subscriptions.
type announcer struct {
	wishes map[entry.InterestKey]*wish
	// changed has the keys to look at when the lock is released, perhaps more than once.
	changed []entry.InterestKey
	hasNews bool
}

// wish counts the subscriptions with one filter and selector, those that wait to be confirmed too.
type wish struct {
	subscriptions, links int
	question             message.Serial // that followed its announcement, if a client brought it
}

func (a *announcer) change(key entry.InterestKey) {
	a.changed, a.hasNews = append(a.changed, key), true
}

func (e *Engine) countWish(key entry.InterestKey, forLink bool, sign int) {
	c := e.cluster
	w := c.wishes[key]
	if w == nil {
		w = new(wish)
		c.wishes[key] = w
	}
	before := w.terms()
	if w.subscriptions += sign; forLink {
		w.links += sign
	}
	if w.subscriptions == 0 {
		delete(c.wishes, key)
	}
	if w.terms() != before {
		c.change(key)
	}
}

func (w *wish) terms() entry.Terms {
	if w == nil {
		return entry.Terms{}
	}
	return entry.Terms{Wanted: w.subscriptions > 0, Link: w.links > 0}
}

// announce counts a subscription that publishes reach. A temporary destination's name tells its member.
func (e *Engine) announce(s *subscription, sign int) {
	b := s.backlog
	if !b.Shared && isSharedName(s.Filter) || topic.IsTemporary(s.Filter) || b.isQueue() && e.ownerElsewhere(b.Name.Filter) != nil {
		return
	} else if sign > 0 {
		s.feedsLink = b.link != nil || b.Shared && e.declared.linkQueues[b.Name.Filter]
	}
	e.countWish(entry.InterestKey{Filter: s.Filter, Selector: s.Selector.String()}, s.feedsLink, sign)
}

// changedInterests stores and yields what the others do not know yet.
func (e *Engine) changedInterests(yield func(entry.Interest) bool) {
	c := e.cluster
	changed := c.changed
	c.changed = nil
	for _, key := range changed {
		now := entry.Interest{Member: e.options.Member, InterestKey: key, Terms: c.wishes[key].terms()}
		if key.Subscription != "" {
			now.Terms = c.notices[key]
		}
		var known entry.Terms
		if old, found := c.interests.Get(interestID(now.Member, key)); found {
			known = old.Terms
		}
		if now.Terms == known {
			continue
		}
		e.setInterest(now)
		if e.write().Interest(now); !yield(now) {
			return
		}
	}
}
