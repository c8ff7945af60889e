package routing

import (
	"cmp"

	"pontoon/convert"
	"pontoon/deadletter"
	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/message"
	"pontoon/internal/policy"
	"pontoon/internal/selector"
	"pontoon/internal/topic"
	"pontoon/qos"
	"pontoon/routing/internal/records"
)

// draft is the plan of a publish, or of all those of a transaction. Planning changes nothing else,
// so a refusal leaves no trace, and explaining a publish is planning it and stopping there.
type draft struct {
	sends  []sendPlan
	copies []copyPlan
	// several says that more than one send is planned, so that each must see the room the others take.
	several        bool
	stagedAtChange uint64 // of the transaction
	// thorough also lists the subscriptions that do not select the message.
	thorough bool
	subject  selector.Subject

	// What the plan would add. The maps are made when they are needed.
	loads          map[*subscription]load
	letters        map[string]int // by source
	queues         map[string]*backlog
	dedupKeys      map[entry.DedupKey]bool
	quotas         map[string]load
	parts          map[door.DurableName]*parts
	storeBytes     int64
	retainedTopics int
}

// noDraft stands for no plan in a question about room.
var noDraft = new(draft)

type sendPlan struct {
	message *message.Message
	route   *route // nil if the topic is not valid
	record  *records.Record
	// letter is set for a message that goes only to the dead-letter queue.
	letter *deadletter.Letter
	// denied is the sender of such a message, if that is because a policy refuses it.
	denied *policy.Client
	policy *policy.Entry // that decides for the sender

	first, end  int // of its copies
	subscribers int
	dedup       entry.Dedup // to remember, unless its time is zero
	seen        entry.Dedup // the same for the id that a link's peer gave it
	repeat      bool        // of either, or of itself by way of a link, so nothing is done for it
	looped      bool
	stored      bool
	isNew       bool         // it has not been planned before
	work        *plannedPart // nil unless a unit of work takes it
	// reshaped says that some targets get a message of their own.
	reshaped  bool
	isOwnCopy bool // it is such a message, and follows the one that was sent
	isTraced  bool
	slows     bool // it has added to a backlog that is over a threshold
}

// copyPlan is what one backlog is to do with a publish.
type copyPlan struct {
	grant
	settings  *settings // its target's
	fate      qos.Fate
	qos       uint8
	short     shortage
	displaces bool
	strict    bool
	forced    bool // it is beyond a limit, since another member has accepted it
	unwanted  bool // by its selector, or by no-local
}

// newDraft returns the engine's one draft for a single publish, empty. It writes as few pointers as it
// can, since this is on the path of every message.
func (e *Engine) newDraft() *draft {
	d := &e.draft
	d.sends, d.copies, d.retainedTopics = d.sends[:0], d.copies[:0], 0
	if d.storeBytes = 0; d.loads != nil || d.queues != nil || d.quotas != nil || d.parts != nil {
		d.loads, d.letters, d.queues, d.quotas, d.parts = nil, nil, nil, nil, nil
	}
	return d
}

func (d *draft) addLoad(s *subscription, messages, bytes int64) {
	if d.loads == nil {
		d.loads = map[*subscription]load{}
	}
	d.loads[s] = load{d.loads[s].messages + messages, d.loads[s].bytes + bytes}
}

// planSend adds a message to a draft, or returns its refusal.
func (e *Engine) planSend(d *draft, from *origin, m *message.Message) error {
	isNew := m.ID.Serial == 0
	if isNew { // selectors can ask for these
		m.ID, m.TimestampMs = e.newID(), e.nowMs
	}
	return e.planStamped(d, from, m, isNew)
}

// planStamped is planSend for a message that has its id.
func (e *Engine) planStamped(d *draft, from *origin, m *message.Message, isNew bool) error {
	index := len(d.sends)
	d.sends = append(d.sends, sendPlan{})
	p := &d.sends[index]
	p.message, p.first, p.isNew = m, len(d.copies), isNew // in place, since a plan is slow to copy
	var err error
	if e.cluster != nil && from.crossing == nil && m.Properties != nil {
		m.Properties.Crossing = nil // of an earlier plan, or of a dead letter's first way
	}
	if e.planArrival(from, p); !p.repeat {
		err = e.planDelivery(d, from, p)
	}
	if p.end = len(d.copies); p.stored && d.several {
		d.storeBytes += int64(m.Size())
	}
	if p.reshaped && err == nil {
		err = e.planOwnCopies(d, from, *p)
	}
	if err != nil && from.salvages {
		return e.planSalvage(d, from, index, err)
	}
	return err
}

// planSalvage makes a dead letter of a message that would be refused on every try, or returns the refusal.
func (e *Engine) planSalvage(d *draft, from *origin, index int, refusal error) error {
	p := &d.sends[index]
	cause, reason := door.CauseOf(refusal), deadletter.Refused
	if cause == door.Invalid && from.inbound != nil && from.inbound.Refusal != nil {
		reason = deadletter.Unconvertible
	} else if cause != door.BadTopic && cause != door.NotAuthorized && cause != door.Invalid && cause != door.TooLarge {
		return refusal
	}
	if p.strict() || e.planLetter(d, p, reason, refusal.Error()) != nil {
		return refusal
	}
	d.sends, d.copies, p.end, p.subscribers = d.sends[:index+1], d.copies[:p.first], p.first, 0
	if p.message.Retain = false; cause == door.NotAuthorized {
		p.denied = from.client
	}
	return nil
}

func (p *sendPlan) strict() bool { return p.route != nil && p.route.settings.StrictOrder }

func (e *Engine) planDelivery(d *draft, from *origin, p *sendPlan) (err error) {
	m := p.message
	if from.inbound != nil && from.inbound.Refusal != nil {
		return door.Refuse(door.Invalid, "%v", from.inbound.Refusal)
	} else if p.route, err = e.route(m.Topic); err != nil {
		return err
	} else if p.policy, err = e.authorizeSend(from, m); err != nil && e.isLateAnswer(m.Topic) {
		return p.planLateAnswer()
	} else if err != nil {
		return err
	} else if err = e.checkQueueStore(m.Topic); err != nil {
		return err
	} else if err = e.checkLevel(m.Level); err != nil {
		return err
	}
	r := p.route
	if (r.settings.controls || r.paused != 0 || from.attachesSender) && from.crossing == nil {
		if err = e.admitSend(d, from, p); err != nil {
			return err
		}
		r.settings.shaping.shape(from, p)
	} else if from.crossing != nil {
		m.BatchWaitMs = uint16(r.settings.BatchWait.Milliseconds()) // which is not stored
	}
	r.settings.apply(m)
	if err = e.planDedup(d, from, p); p.repeat && m.Retain && from.crossing != nil {
		p.repeat = false // its own member has retained it, and all must agree
		return e.planRetained(d, from, p)
	} else if err != nil || p.repeat {
		return err
	} else if !r.settings.shaping.joinsWork || !isPart(from, m) {
		return e.planTargets(d, from, p)
	} else if r.owner != nil && from.crossing == nil {
		return e.planPartAbroad(d, from, p)
	}
	return e.planPart(d, from, p, m.Topic, r.settings)
}

// planTargets plans the copies of a message that its destination has admitted.
func (e *Engine) planTargets(d *draft, from *origin, p *sendPlan) (err error) {
	m, r := p.message, p.route
	targets, only := r.targets, -1
	if r.isPartitioned {
		if only = e.partition(d, from, p); only != e.options.Member {
			targets = nil
		}
	}
	if r.toQueue {
		if m.Retain = false; len(targets) == 0 {
			targets, err = e.planQueue(d, from, r)
		}
	} else if m.Retain {
		err = e.planRetained(d, from, p)
	}
	if err != nil {
		return err
	} else if err = e.checkLinkedRequest(from, m, r, targets); err != nil {
		return err
	}
	for i := range targets {
		if t := &targets[i]; t.reshapes {
			p.reshaped, p.subscribers = true, p.subscribers+1
		} else if refusal := e.planCopy(d, from, p, t); err == nil {
			err = refusal
		}
	}
	if e.cluster != nil && from.crossing == nil {
		err = cmp.Or(err, e.planCrossings(d, from, p, only))
	} else if from.crossing != nil && !r.toQueue && (only < 0 || only == e.options.Member) {
		e.planFormerFeeds(d, from, p)
	}
	if p.subscribers == 0 && err == nil {
		return e.planUnheard(d, from, p)
	}
	return err
}

// planQueue returns the target of a queue that a publish would create. A reply to a client that has
// gone creates none, and so matches no subscription.
func (e *Engine) planQueue(d *draft, from *origin, r *route) ([]target, error) {
	if r.owner != nil {
		return nil, e.admitQueueAbroad(r)
	} else if topic.IsTemporary(r.topic) && (!convert.HoldsMessages(r.topic) || e.tokens[ownerOf(r.topic)] == nil) {
		return nil, nil
	}
	b := d.queues[r.topic]
	if b == nil {
		if err := e.admitQueue(r.topic, len(d.queues)); err != nil && from.crossing == nil {
			return nil, err
		} else if d.queues == nil {
			d.queues = map[string]*backlog{}
		}
		b = e.newShared(r.topic)
		d.queues[r.topic] = b
	}
	t := e.newTarget(r, b)
	t.add(b.sharing.main)
	return []target{t}, nil
}

func (e *Engine) planCopy(d *draft, from *origin, p *sendPlan, t *target) (refusal error) {
	m, b := p.message, t.backlog
	c := copyPlan{grant: t.all, settings: t.settings}
	if t.selective {
		d.subject.Message, e.copiesMade = m, e.copiesMade+len(t.matching)
		c.grant = t.grantFor(from.owns(b), &d.subject)
	}
	if c.notes == nil {
		if d.thorough {
			d.copies = append(d.copies, copyPlan{grant: t.all, unwanted: true})
		}
		return nil
	}
	s := c.notes.via
	subscriber := s.subscriber()
	c.fate, c.qos = m.Level.Fate(subscriber, t.settings.QueueQoS0), m.Level.Delivery(subscriber)
	if c.strict = t.settings.StrictOrder || s.settings.StrictOrder; b.Shared {
		c.qos = m.Level.Delivery(qos.Subscriber{Granted: 2})
	}
	if c.fate != qos.Miss {
		refusal = e.planRoom(d, from, p, t, &c)
	}
	if refusal != nil && from.crossing != nil {
		refusal = nil
		c.takeAnyway(m.Level)
	}
	if c.fate == qos.Keep || c.fate == qos.Pass {
		if p.stored = p.stored || c.fate == qos.Keep && b.lasts(); d.several {
			d.addLoad(s, 1, int64(m.Size()))
		}
		if c.fate == qos.Keep && t.settings.Quota != "" {
			d.addToQuota(t.settings.Quota, 1, int64(m.Size()))
		}
	}
	if c.fate != qos.Miss || !from.again {
		p.subscribers++
	}
	d.copies = append(d.copies, c)
	return refusal
}

// lasts is durable, also for a queue that is only planned.
func (b *backlog) lasts() bool {
	return b.durable() || b.Shared && isLastingQueue(b.Name.Filter)
}
