package routing

import (
	"slices"

	"pontoon/deadletter"
	"pontoon/internal/entry"
	"pontoon/internal/message"
	"pontoon/internal/topic"
	"pontoon/routing/internal/records"
)

// round is the dead letters of one source that one rule will try again at the same time, oldest first.
type round struct {
	places []entry.Place
	// failure is that of the first letter that could not go. The rest are not tried, to keep their order.
	failure error
	// moved says that a letter has gone. The source is draining then, so a failure costs no attempt.
	moved bool
}

type roundKey struct {
	queue  *backlog // which an operator may delete meanwhile
	rule   *deadletter.Rule
	source string
}

func (e *Engine) loadRules() {
	d := &e.deadLetters
	d.rules, d.needTopics = nil, false
	for _, r := range e.options.Config.DeadLetter.Rules {
		d.rules = append(d.rules, deadletter.Rule{
			Match:  deadletter.Match{Reason: deadletter.Reason(r.Match.Reason), Topic: r.Match.Topic, Subscription: r.Match.Subscription},
			Action: deadletter.Action(r.Action), Attempts: r.Attempts, Every: r.Every, To: r.To,
		})
		d.needTopics = d.needTopics || r.Match.Topic != "" || r.To != "" && !topic.IsQueue(r.To)
	}
}

// handleSoon keeps a new dead letter from the queue's consumers until the rules have had their say.
func (e *Engine) handleSoon(it item) {
	e.setAside(e.deadLetters.queue, &asideItem{item: it})
	e.handleLater(&it, nil)
}

// handleAllAgain applies new rules to the letters that wait, as a restart would.
func (e *Engine) handleAllAgain() {
	if d := &e.deadLetters; d.queue != nil && len(d.rules) > 0 {
		for it := range d.queue.waiting.From(0) {
			if it.notes.Letter != nil {
				e.handleLater(it, nil)
			}
		}
	}
}

// handleLater queues the chore of applying the rules to a letter, in a round unless it is new.
func (e *Engine) handleLater(it *item, r *round) {
	queue, place := e.deadLetters.queue, it.place
	var needed []*records.Record
	if e.deadLetters.needTopics || it.notes.Letter.Subscription == "" {
		needed = append(needed, it.record)
	}
	e.later(needed, func(messages []*message.Message) {
		m := new(message.Message) // no rule looks at it
		if len(messages) > 0 {
			m = messages[0]
		} else if e.deadLetters.needTopics { // the rules have changed meanwhile
			if again := queue.idle(place); again != nil && queue == e.deadLetters.queue {
				e.handleLater(again, r)
			}
			return
		}
		if letter, idle := e.takeIdle(queue, place); idle {
			e.handle(letter, m, r)
		}
	})
}

// handle applies the rules to a letter that has been taken from its place.
func (e *Engine) handle(it item, m *message.Message, r *round) {
	queue, l := e.deadLetters.queue, it.notes.Letter
	choose := func() *deadletter.Rule {
		return deadletter.Choose(e.deadLetters.rules, &l.Letter, m.Topic, int(it.notes.Retries))
	}
	rule := choose()
	if rule != nil && rule.Action == deadletter.Retry && r != nil {
		if e.retry(&it, m, r) {
			e.finish(queue, &it)
			return
		}
		rule, r = choose(), nil
	}
	switch {
	case rule == nil || rule.Action == deadletter.Ignore:
	case rule.Action == deadletter.Forward && l.Sender != nil && rule.Match.Reason != deadletter.Refused:
		// A rule that goes by topic alone is not meant to pass on what a policy has denied.
	case rule.Action == deadletter.Discard:
		e.countDiscarded(&it, "a dead-letter rule discards it")
		e.noteDrop(&it, l.Reason, "a rule discarded a dead letter")
		e.finish(queue, &it)
		return
	case rule.Action == deadletter.Forward && r.try(func() error { return e.forward(&it, m, l, rule.To) }):
		e.finish(queue, &it)
		return
	default:
		e.joinRound(rule, &it)
	}
	e.putBack(queue, it)
	e.stir(queue)
}

// retry reports whether a copy of the letter has gone back. That copy remembers the attempt, in
// case it fails again.
func (e *Engine) retry(it *item, m *message.Message, r *round) bool {
	tried := *it
	tried.edit().Retries++
	if r.try(func() error { return e.replay(&tried, m) }) {
		return true
	}
	if !r.moved {
		e.amend(e.deadLetters.queue, it, func(n *notes) { n.Retries++ })
	}
	return false
}

// try reports whether move has succeeded. Outside a round, r is nil.
func (r *round) try(move func() error) bool {
	if r == nil {
		return move() == nil
	} else if r.failure == nil {
		r.failure = move()
	}
	r.moved = r.moved || r.failure == nil
	return r.failure == nil
}

func (e *Engine) joinRound(rule *deadletter.Rule, it *item) {
	d, key := &e.deadLetters, roundKey{e.deadLetters.queue, rule, it.notes.Letter.Subscription}
	r := d.rounds[key]
	if r == nil {
		r = new(round)
		d.rounds[key] = r
		e.timers.At(e.nowMs+rule.Every.Milliseconds(), func() {
			delete(d.rounds, key)
			e.runRound(key.queue, r, key.source != "")
		})
	}
	r.places = append(r.places, it.place)
}

// runRound leaves out the letters that a consumer of the dead-letter queue has taken meanwhile.
// Letters with no source go to many topics, so each of those is a round by itself.
func (e *Engine) runRound(queue *backlog, r *round, together bool) {
	slices.Sort(r.places)
	for _, place := range slices.Compact(r.places) {
		if it := queue.waiting.Get(uint64(place)); it != nil && together {
			e.handleLater(it, r)
		} else if it != nil {
			e.handleLater(it, new(round))
		}
	}
}
