package routing

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"pontoon/configs"
	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/fields"
	"pontoon/internal/message"
	"pontoon/internal/topic"
	"pontoon/qos"
)

// recheckPatience is how long a refusal waits to hear whether a subscription elsewhere is still full.
const recheckPatience = time.Second

var errNoLetterAbroad = errors.New("its member's part of the dead-letter queue has no room")

// scope says whose trouble a notice is about, and which of its messages that concerns.
type scope struct {
	id       string
	kind     byte
	isOnline bool
	quota    string
}

// The kinds of scope. They are stored, so the values never change.
const (
	ofLimits byte = 'l'
	ofStore  byte = 's'
	ofPause  byte = 'p'
	ofQuota  byte = 'q'
	ofFeed   byte = 'f' // which is no notice
)

// String returns the form that entry.InterestKey.Subscription has.
func (s scope) String() string {
	presence := "-"
	if s.isOnline {
		presence = "+"
	}
	return string(s.kind) + presence + s.quota + "\x00" + s.id
}

func scopeOf(key entry.InterestKey) scope {
	head, id, found := strings.Cut(key.Subscription, "\x00")
	if !found || len(head) < 2 {
		return scope{id: key.Subscription, kind: ofLimits}
	}
	return scope{id: id, kind: head[0], isOnline: head[1] == '+', quota: head[2:]}
}

// notice is another member's subscription in trouble, with the settings for its copy.
type notice struct {
	*interest
	scope
	settings *settings
}

// addNotice leaves out one that does not concern a route. Pauses are known to every member, and sooner.
func (e *Engine) addNotice(r *route, a *abroad, i *interest) {
	n := notice{i, scopeOf(i.InterestKey), e.settingsOfNotice(r, i)}
	if (n.kind != ofQuota || n.quota == n.settings.Quota) && (n.kind != ofPause || e.isClosed(n.Owner)) {
		a.notices = append(a.notices, n)
	}
}

func (e *Engine) isClosed(queue string) bool {
	return e.pausedAt(queue, e.settingsFor(queue))&closedToSends != 0
}

// foreseePauses gives a topic's route the notices of paused queues that collect from it, so that a pause
// holds before their members have said so.
func (e *Engine) foreseePauses(r *route) {
	for _, name := range slices.Sorted(maps.Keys(e.declared.queues)) {
		owner := e.ownerElsewhere(name)
		at := slices.IndexFunc(r.abroad, func(a abroad) bool { return a.peer == owner })
		if at < 0 || !slices.ContainsFunc(e.declared.queues[name], func(filter string) bool { return topic.Matches(filter, r.topic) }) {
			continue
		}
		about := scope{id: queueID(name), kind: ofPause}
		e.addNotice(r, &r.abroad[at], &interest{Interest: entry.Interest{InterestKey: entry.InterestKey{Subscription: about.String()}, Terms: entry.Terms{
			Full: errPaused(name).Reason, QoS: 2, Promotes: true, Durable: true, LetterRoom: e.deadLetters.queue != nil, Owner: name,
		}}})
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

// heedNotices applies the delivery rules to the subscriptions that a member has announced as full.
func (e *Engine) heedNotices(d *draft, from *origin, p *sendPlan, a *abroad) error {
	for i := range a.notices {
		n := &a.notices[i]
		if from.will || !n.selector.Matches(&d.subject) {
			continue
		} else if p.slows = p.slows || n.High; n.Full == "" || n.kind == ofQuota && from.whole || n.kind == ofPause && d.several && d.stagedAtChange < e.pauses.changes {
			continue
		}
		if b := n.judge(p.message.Level, p.route.toQueue || from.again); b != nil {
			c := &d.copies[len(d.copies)-1]
			c.fate, c.strict, b.subscription = qos.Refuse, n.isStrict(), a.peer.main
			return b
		}
	}
	return nil
}

func (n *notice) isStrict() bool { return n.Strict || n.settings.StrictOrder }

// judge is planRoom and planFailure by what a notice says. It returns nil unless they would refuse.
func (n *notice) judge(level qos.Level, straight bool) *blame {
	who, rules := qos.Subscriber{Granted: n.QoS, Promotes: n.Promotes, Online: n.isOnline}, n.settings.policy
	if usual := level.Fate(who, n.settings.QueueQoS0); usual == qos.Miss || usual == qos.Pass && (n.kind == ofStore || n.kind == ofQuota) {
		return nil
	} else if rules.UseDLQ = rules.UseDLQ && !n.isStrict(); straight {
		rules = qos.Policy{Persistent: qos.All, NonPersistent: qos.All}
	}
	fate := rules.Fate(level, qos.Full{Subscriber: who, Durable: n.Durable, DeadLetterHasRoom: n.LetterRoom})
	if n.kind == ofStore && fate == qos.Miss {
		fate = level.FateWhenFull(who)
	}
	if fate != qos.Refuse {
		return nil
	}
	b := &blame{Refusal: door.Refuse(door.Full, "%s", n.Full), settings: n.settings, abroad: n.id, mayBeStale: level.Guaranteed() && n.kind != ofPause}
	if !straight && n.kind != ofStore {
		var noLetter error
		if rules.UseDLQ {
			noLetter = errNoLetterAbroad
		}
		b.cite(level, n.isStrict(), noLetter)
	}
	return b
}

// recheck is a question to a member whose notice would refuse the first requests in a lane. Its answer follows
// any withdrawal, so a client that has made room is not refused for the time that the news takes.
type recheck struct {
	peer     *peer
	question message.Serial
	requests int // that had come when it was asked
}

// awaitsRecheck reports whether a refusal, whose send_timeout ended at dueMs, is still to wait for a recheck.
func (c *connection) awaitsRecheck(blamed *blame, dueMs int64) bool {
	e, p := c.engine, blamed.subscription.backlog.peer
	if !blamed.mayBeStale || p.outbox.owner() == nil || e.nowMs >= dueMs+recheckPatience.Milliseconds() || !c.openStall() {
		return false
	}
	r := &c.stall.recheck
	if r.requests == 0 || r.peer != p {
		*r = recheck{p, e.newID().Serial, max(len(c.stall.requests), 1)}
		body := e.cluster.tell(p, controlQuestion)
		*body = fields.AppendUint(fields.AppendUint(*body, r.question), e.cluster.clock)
	} else if p.answered >= r.question {
		return false
	}
	c.awaitAnswers()
	return true
}

// countRefusalAbroad keeps a refusal for the tally of the subscription that is to blame.
func (e *Engine) countRefusalAbroad(refusal error) {
	if blamed, _ := errors.AsType[*blame](refusal); blamed != nil && blamed.abroad != "" {
		p := blamed.subscription.backlog.peer
		if p.refused == nil {
			p.refused = map[string]uint64{}
		}
		p.refused[blamed.abroad]++
	}
}

// tellRefusals adds nothing to an outbox that is not being taken.
func (e *Engine) tellRefusals() {
	for p := range e.cluster.others {
		if p.refused == nil || p.outbox.owner() == nil {
			continue
		}
		for _, id := range slices.Sorted(maps.Keys(p.refused)) {
			body := e.cluster.tell(p, controlRefused)
			*body = fields.AppendUint(fields.AppendText(*body, id), p.refused[id])
		}
		p.refused = nil
	}
}
