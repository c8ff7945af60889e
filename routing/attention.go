package routing

import (
	"cmp"
	"slices"

	"pontoon/internal/manage"
	"pontoon/qos"
)

const (
	// suspectsPerGravity is how many more may be known for each degree, so that no crowd of lesser ones hides a worse.
	suspectsPerGravity = 512
	// suspectsPerRound is how many subscriptions each request for statistics looks through, for trouble that no publish has met.
	suspectsPerRound = 8192
	// lapseMs is how long a refusal or a miss is held against a subscription.
	lapseMs = 30_000
	// fillingLevel is the part of a limit at which a subscription is named.
	fillingLevel = 0.8
)

// suspects are the subscriptions that may need attention, so that to name them needs no search through all.
type suspects struct {
	known map[*subscription]incident
	next  string // the id at which the search goes on
}

// incident is the last thing that a subscription had no room for.
type incident struct {
	atMs    int64
	short   shortage
	quota   string
	gravity gravity
}

func (i incident) isRecent(nowMs int64) bool { return i.short != notShort && nowMs-i.atMs < lapseMs }

// gravity is how much a suspect matters.
type gravity int

const (
	dropsOwn gravity = iota + 1 // under discard_old, to be full is usual
	fills
	misses
	makesLetters
	refusesPublishes
)

// incidentProblems has the problem that each kind of incident shows.
var incidentProblems = map[gravity]string{
	dropsOwn: manage.Discarding, misses: manage.Missing, makesLetters: manage.DeadLettering, refusesPublishes: manage.Blocking,
}

// admit reports whether a subscription is among the suspects now.
func (all *suspects) admit(s *subscription, g gravity) bool {
	_, isKnown := all.known[s]
	if !isKnown && len(all.known) < int(g)*suspectsPerGravity {
		all.known[s], isKnown = incident{}, true
	}
	return isKnown
}

func (e *Engine) suspect(s *subscription) {
	if s.settings.discardsOld && !s.isHigh {
		e.suspects.admit(s, dropsOwn)
	} else {
		e.suspects.admit(s, fills)
	}
}

// noteIncident leaves out what is not the subscription's fault, and lets no lesser incident replace a recent one.
func (e *Engine) noteIncident(c *copyPlan) {
	s, now := c.notes.via, incident{e.nowMs, c.short, c.settings.Quota, misses}
	switch {
	case c.fate == qos.Refuse:
		now.gravity = refusesPublishes
	case c.fate == qos.DeadLetter:
		now.gravity = makesLetters
	case c.displaces:
		now.gravity = dropsOwn
	}
	if (c.short.yieldsToDiscard() || c.short == shortOfQuota) && e.suspects.admit(s, now.gravity) {
		if last := e.suspects.known[s]; now.gravity >= last.gravity || !last.isRecent(e.nowMs) {
			e.suspects.known[s] = now
		}
	}
}

// level is the part that a subscription holds of the limit that it is nearest to.
func (s *subscription) level() float64 {
	return max(float64(s.held.messages)/float64(s.settings.MaxMessages), float64(s.held.bytes)/float64(s.settings.MaxBytes))
}

func (e *Engine) describeTroubles(stats *manage.Stats) {
	rest, from := suspectsPerRound, e.suspects.next
	e.suspects.next = ""
	e.listed.Ascend(from, func(id string, s *subscription) bool {
		if rest--; rest < 0 {
			e.suspects.next = id
		} else if s.isHigh || s.level() >= fillingLevel {
			e.suspect(s)
		}
		return rest >= 0
	})
	type found struct {
		*subscription
		rank  int
		short shortage
	}
	var all []found
	stats.TroubleCounts = map[string]int{}
	for _, problem := range manage.Problems {
		stats.TroubleCounts[problem] = 0
	}
	for s, last := range e.suspects.known {
		if problem, short := e.problemOf(s, last); problem == "" {
			delete(e.suspects.known, s)
		} else {
			stats.TroubleCounts[problem]++
			all = append(all, found{s, slices.Index(manage.Problems[:], problem), short})
		}
	}
	slices.SortFunc(all, func(a, b found) int {
		return cmp.Or(a.rank-b.rank, cmp.Compare(b.level(), a.level()), cmp.Compare(a.id, b.id))
	})
	for _, f := range all[:min(len(all), manage.MaxTroubles)] {
		trouble := manage.Trouble{Subscription: e.row(f.subscription), Problem: manage.Problems[f.rank], Percent: int(100 * f.level())}
		if f.short != notShort {
			trouble.Reason = f.short.refusal(f.subscription).Reason
		}
		stats.Troubles = append(stats.Troubles, trouble)
	}
}

// problemOf returns nothing for a subscription that is well again.
func (e *Engine) problemOf(s *subscription, last incident) (problem string, short shortage) {
	if listed, _ := e.listed.Get(s.id); listed != s || s.revoked || s.backlog.peer != nil || s.backlog.work != nil {
		return "", notShort
	}
	isRecent, refused := last.isRecent(e.nowMs), last.gravity == refusesPublishes
	if short = e.lacksRoom(noDraft, s, qos.Keep); short == notShort && last.short == shortOfQuota && e.isOverQuota(noDraft, last.quota) {
		short = shortOfQuota
	}
	switch {
	case short != notShort && isRecent && refused:
		return manage.Blocking, short
	case short != notShort:
		return e.consequence(s, short), short
	case isRecent && refused && last.short == shortOfReader:
		return manage.Blocking, last.short
	case isRecent && last.gravity == misses && s.QoS == 0 && s.backlog.owner() != nil: // a slow reader is full only now and then
		return manage.Missing, last.short
	case isRecent && e.isStillShort(s, last): // each acknowledgement makes room for a moment
		return incidentProblems[last.gravity], last.short
	case s.isHigh:
		return manage.Slowing, notShort
	case s.level() >= fillingLevel && !s.settings.discardsOld:
		return manage.Filling, notShort
	}
	return "", notShort
}

// isStillShort reports whether a subscription is near the limit that caused an incident.
func (e *Engine) isStillShort(s *subscription, last incident) bool {
	if last.short == shortOfQuota {
		return s.held.messages > 0 && e.quota(last.quota).isNearlyFull()
	}
	return s.level() >= fillingLevel
}

// consequence foresees what a full subscription does to a persistent publish, by the rules for its whole filter.
func (e *Engine) consequence(s *subscription, short shortage) string {
	b, rules := s.backlog, s.settings.policy
	if b.isQueue() && len(e.declared.queues[b.Name.Filter]) == 0 {
		rules = qos.Policy{Persistent: qos.All, NonPersistent: qos.All}
	}
	rules.UseDLQ = rules.UseDLQ && !s.settings.StrictOrder
	switch rules.Fate(qos.AtLeastOnce, qos.Full{
		Subscriber: s.subscriber(), Durable: b.lasts(), DiscardsOld: s.settings.discardsOld && short.yieldsToDiscard(),
		DeadLetterHasRoom: e.deadLetterLacksRoom(noDraft, s.id) == nil,
	}) {
	case qos.Refuse:
		return manage.Blocking
	case qos.DeadLetter:
		return manage.DeadLettering
	case qos.Displace:
		return manage.Discarding
	default:
		return manage.Missing
	}
}
