package routing

import (
	"time"

	"pontoon/internal/door"
	"pontoon/internal/entry"
	"pontoon/internal/message"
	"pontoon/internal/policy"
	"pontoon/internal/topic"
)

// confirmPatience is how long a request waits for the other members. It outlasts the loss of a node.
const confirmPatience = 30 * time.Second

// confirmations has the requests that wait for the other members.
//
// A subscription is made only when each member has answered a question that followed its announcement.
// So every later publish reaches it. And since an answer follows all that its member had accepted, no
// earlier publish does, and the retained values here are up to date.
type confirmations struct {
	// question is the one to ask when the lock is released, if any.
	question   message.Serial
	confirming []*connection
	hasMoved   bool // some of those may be able to go on
}

// confirmation is what one request in a lane waits for: a question's answers, or else that the outboxes
// have been emptied up to marks.
type confirmation struct {
	question message.Serial
	wishes   []entry.InterestKey
	marks    []entry.Place
	refusal  error // if it cannot even be announced
}

func (e *Engine) ask() message.Serial {
	c := e.cluster
	if c.question == 0 {
		c.question, c.hasNews = e.newID().Serial, true
	}
	return c.question
}

// silent returns a member that has not answered a question, or nil.
func (c *cluster) silent(question message.Serial) *peer {
	for p := range c.others {
		if p.answered < question {
			return p
		}
	}
	return nil
}

// prepare returns what a request must wait for, or nil. It is for the request's arrival and not its turn,
// so that all which a client has sent at once are confirmed together.
func (c *connection) prepare(r *door.Request) *confirmation {
	var wishes []entry.InterestKey
	switch r.Op {
	case door.OpFlush:
		return new(confirmation)
	case door.OpSubscribe:
		for _, wanted := range r.Subscriptions {
			wishes = c.addWish(wishes, wanted, c.session)
		}
	case door.OpConsume:
		var existing *backlog
		if r.Consume.Browse { // it is to see all that has been acknowledged
			return c.engine.newConfirmation(nil)
		} else if r.Consume.Durable != nil {
			existing = c.engine.durables[*r.Consume.Durable]
		}
		wishes = c.addWish(wishes, r.Consume.Subscription, existing)
	default:
	}
	if wishes == nil {
		return nil
	}
	return c.engine.newConfirmation(wishes)
}

// newConfirmation keeps clients that try again and again from filling the store through an outbox that nobody takes.
func (e *Engine) newConfirmation(wishes []entry.InterestKey) *confirmation {
	if e.storeBytes() > (e.stateLimitBytes()+e.options.MaxStoreBytes)/2 {
		return &confirmation{refusal: errStoreFull}
	}
	for _, key := range wishes {
		if e.countWish(key, false, +1); e.cluster.wishes[key].subscriptions == 1 {
			e.cluster.wishes[key].question = e.ask()
		}
	}
	return &confirmation{question: e.ask(), wishes: wishes}
}

// addWish leaves out what will be refused, and what exists, so that a consumer can return while a member is away.
func (c *connection) addWish(wishes []entry.InterestKey, wanted door.Subscription, own *backlog) []entry.InterestKey {
	if topic.IsQueue(wanted.Filter) || c.checkTerms(wanted, policy.Use{}) != nil {
		return wishes
	}
	key := entry.InterestKey{Filter: wanted.Filter, Selector: wanted.Selector.String()}
	exists := own != nil && own.subscriptions[key.Filter] != nil && own.subscriptions[key.Filter].Selector.String() == key.Selector
	if topic.IsShared(key.Filter) {
		_, filter, _ := topic.SplitShared(key.Filter)
		key, exists = entry.InterestKey{Filter: filter}, c.engine.shared[wanted.Filter] != nil
	}
	// In a lane it may be gone by its turn. And one whose client did not wait for it has never been confirmed.
	if w := c.engine.cluster.wishes[key]; exists && c.stall == nil && w != nil && c.engine.cluster.silent(w.question) == nil {
		return wishes
	}
	return append(wishes, key)
}

// awaitConfirmation puts a request in the lane.
func (c *connection) awaitConfirmation(r *door.Request, wanted *confirmation) {
	if c.stall == nil {
		c.stall = new(stall)
		c.poll()
	}
	c.park(r)
	if c.stall.requests[len(c.stall.requests)-1].confirmation = wanted; len(c.stall.requests) == 1 {
		c.retry(true)
	}
}

// confirm returns errWaiting until a request at the head of its lane may be served, or its refusal.
func (c *connection) confirm(first *stalledRequest, patient bool) error {
	e, wanted := c.engine, first.confirmation
	if wanted.refusal != nil || !patient {
		return wanted.refusal
	}
	late := e.cluster.silent(wanted.question)
	if wanted.question == 0 {
		if wanted.marks == nil {
			wanted.marks = e.cluster.marks()
		}
		late = e.cluster.behind(wanted.marks)
	}
	switch {
	case late == nil:
		return nil
	case e.nowMs-first.arrivedMs >= confirmPatience.Milliseconds():
		return door.Refuse(door.Unavailable, "member %d of the cluster has not answered within %v; try again shortly", late.member, confirmPatience)
	}
	c.awaitAnswers()
	return errWaiting
}

// awaitAnswers has the lane tried again when another member has answered.
func (c *connection) awaitAnswers() {
	if e := c.engine; !c.stall.isConfirming {
		c.stall.isConfirming, e.cluster.confirming = true, append(e.cluster.confirming, c)
	}
}

// endConfirmation does nothing to nil. A subscription that has been made has taken the wishes over.
func (e *Engine) endConfirmation(done *confirmation) {
	if done != nil {
		for _, key := range done.wishes {
			e.countWish(key, false, -1)
		}
		done.wishes = nil
	}
}

func (e *Engine) retryConfirming() {
	waiting := e.cluster.confirming
	e.cluster.confirming, e.cluster.hasMoved = nil, false
	for _, c := range waiting {
		if c.stall != nil && c.stall.isConfirming {
			c.stall.isConfirming = false
			c.retry(true)
		}
	}
}
