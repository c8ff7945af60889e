package routing

import (
	"fmt"
	"maps"

	"pontoon/internal/door"
	"pontoon/internal/message"
)

// checkStateSurvives compares the memory of an engine that has committed everything with what it
// rebuilds from the journal.
func (r *rig) checkStateSurvives(restart func()) {
	before := r.durableState()
	restart()
	if after := r.durableState(); !maps.Equal(before, after) {
		for key := range before {
			if before[key] != after[key] {
				r.Errorf("%s was %s, and is %s", key, before[key], after[key])
			}
		}
		r.Fatalf("a restart changed the state from %d to %d things", len(before), len(after))
	}
}

func (r *rig) durableState() map[string]string {
	state := map[string]string{}
	for _, b := range r.stored.Values() {
		stated := b.Backlog
		stated.Client = nil
		state[b.String()] = fmt.Sprint(stated, b.Client, b.inbound)
		for filter, subscription := range b.subscriptions {
			state[b.String()+filter] = fmt.Sprint(subscription.Subscription)
		}
		messages, bytes := b.messages, b.bytes
		for it := range b.itemsAfter(0) {
			if it.notes.Loan != nil && it.notes.via.backlog == b { // since a restart, as its lender has gone
				messages, bytes = messages-1, bytes-int64(it.record.Size)
			}
			saved := b.itemEntry(it)
			history := it.notes.History
			letter, loan := history.Letter, history.Loan
			saved.History, history.Letter, history.Loan = nil, nil, nil
			// A copy moves a message, and the journal may count an attempt that never left.
			saved.Ref.At, saved.Attempts = 0, 0
			if message.Expired(r.expiresMs(it), r.now.UnixMilli()) {
				saved.PacketID = 0 // and likewise its packet id
			}
			state[fmt.Sprint(b, it.place)] = fmt.Sprint(saved, history, letter, loan)
		}
		state[b.String()+" holds"] = fmt.Sprint(messages, bytes)
	}
	for v := range r.retained.From("") {
		if v.persistent {
			state["retained "+v.topic] = fmt.Sprint(v.record.Serial, v.level)
		}
	}
	for _, w := range r.wills.Values() {
		state["will "+w.ClientID] = fmt.Sprint(w.DelaySeconds, w.Message.Topic)
	}
	for key, untilMs := range r.dedup.untilMs {
		state[fmt.Sprintf("dedup-id %x", key)] = fmt.Sprint(untilMs)
	}
	return state
}

func (r *rig) checkNothingLeaks() {
	r.flush()
	for _, c := range r.connections.Values() {
		c.Submit([]door.Request{leaving})
		r.flush()
		(&actor{Attachment: c}).ready()
	}
	r.checkEmptiesCompletely()
}

// checkEmptiesCompletely deletes all that an engine without connections has, and commits none of that.
func (r *rig) checkEmptiesCompletely() {
	for r.stored.Len() > 0 || len(r.chores) > 0 {
		for _, shared := range []bool{false, true} { // members first
			for _, b := range r.stored.Values() {
				if b.Shared == shared && !b.dropped {
					r.drop(b)
				}
			}
		}
		if err := r.doChores(); err != nil {
			r.Fatal(err)
		}
	}
	for _, id := range r.dedup.byTime.Items() {
		r.forget(id)
	}
	r.usage.refused, r.usage.dropped = 0, 0
	if r.usage != (usage{}) || r.records.LiveBytes != 0 || r.records.VolatileBytes != 0 {
		r.Errorf("an empty engine accounts for %+v and %+v", r.usage, r.records)
	}
}
