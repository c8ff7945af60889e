package routing

import (
	"cmp"

	"pontoon/deadletter"
	"pontoon/internal/door"
	"pontoon/internal/message"
	"pontoon/internal/topic"
	"pontoon/routing/internal/records"
)

// errorDestination is empty for the dead-letter queue. A queue may inherit its own name.
func (it *item) errorDestination() string {
	if to := it.settings().ErrorDestination; to != it.queueName() {
		return to
	}
	return ""
}

// giveUp sends an item that has been taken from its place to its error destination, or else to the
// dead-letter queue. If that has no room, or it must keep its order, it stays where it is.
func (e *Engine) giveUp(b *backlog, it item, reason deadletter.Reason, detail string) {
	switch to := it.errorDestination(); {
	case it.is(flagStrict), to == "" && e.isDeadLetter(&it):
		e.keep(b, it, true)
	case to == "" || topic.IsQueue(to):
		e.conclude(b, it, nil, to, deadletter.Letter{Reason: reason, Detail: detail})
	default:
		e.amend(b, &it, func(n *notes) { n.GivenUp = reason })
		e.forwardSoon(b, it, detail)
	}
}

// forwardSoon has a chore publish an item on its error topic, since that needs the message. The
// intent is stored meanwhile, and the item outlasts its backlog, so nothing can undo the failure.
func (e *Engine) forwardSoon(b *backlog, it item, detail string) {
	a := e.setAside(b, &asideItem{item: it, reserved: true})
	e.later([]*records.Record{it.record}, func(messages []*message.Message) {
		it, held := e.takeAside(b, a)
		if !held {
			return // its lender has it back
		}
		why := deadletter.Letter{Reason: it.notes.GivenUp, Detail: detail}
		e.amend(b, &it, func(n *notes) { n.GivenUp = "" })
		e.conclude(b, it, messages[0], it.errorDestination(), why)
	})
}

// conclude forwards an item and ends it, or keeps one that finds no room.
func (e *Engine) conclude(b *backlog, it item, m *message.Message, to string, why deadletter.Letter) {
	via := it.notes.via
	l := e.newLetter(via, why.Reason, why.Detail)
	l.Attempts, l.QoS = int(it.attempts), it.qos
	failure := e.forward(&it, m, l, to)
	if door.CauseOf(failure) == door.NoSubscribers {
		to, failure = "", e.forward(&it, nil, l, "")
	}
	switch {
	case failure == nil:
		e.noteStep("dead-lettered", &it, nil, string(why.Reason))
		via.deadLettered++
		e.noteLetter(l, via, it.record, cmp.Or(to, e.deadLetterName()))
	case b.dropped || to == "" && e.deadLetters.queue == nil:
		e.countDiscarded(&it, "it has failed, and has nowhere else to go")
		e.noteDrop(&it, why.Reason, "dropped a message that cannot be delivered, and has nowhere else to go")
	default:
		e.stay(b, it, why.Reason, failure)
		return
	}
	if why.Reason == deadletter.Expired {
		e.countExpired(via)
	}
	e.finish(b, &it)
}

func (e *Engine) stay(b *backlog, it item, reason deadletter.Reason, failure error) {
	if event := e.logs.drops.Warn(); event.Enabled() {
		e.note(it.notes.via.describe(event).Str("reason", string(reason)).Str("cause", failure.Error()), "a failed message stays where it is")
	}
	if reason == deadletter.Expired || reason == deadletter.Refused {
		e.delay(b, it, e.nowMs+1000+int64(b.aside.Len())/10) // the more there are, the less often each is tried
	} else {
		e.keep(b, it, true)
	}
}
