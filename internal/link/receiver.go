package link

import (
	"context"
	"fmt"
	"slices"
	"time"

	"pontoon/internal/door"
	"pontoon/internal/link/mapping"
	"pontoon/internal/link/wire"
	"pontoon/internal/message"
)

const (
	// maxReceivingBytes bounds the messages that a receiver has not yet acknowledged, beyond one read.
	// At that, the peer is not read.
	maxReceivingBytes = 32 << 20
	visitorBytes      = 512
	// holdTick is the shortest pause before a held message is tried again, and maxHoldPause the longest.
	holdTick     = 25 * time.Millisecond
	maxHoldPause = time.Second
)

// visitor is an arrival on its way into the engine.
type visitor struct {
	arrival *wire.Arrival
	request door.Request
	bytes   int
	debt    *debt // nil unless it is a message
}

// hold has the messages for one destination that has refused the first of them.
type hold struct {
	// refused were in the engine's hands, and later came when that was known. Both are in order.
	refused, later []*visitor
	// quietAfter is the count of replies by when the engine has none of them.
	quietAfter uint64
	pause      time.Duration
	retryAt    time.Time
}

// receiver is the inbound side of one connection.
type receiver struct {
	*link
	*door.Port
	peer wire.Peer
	inbound

	// submitted await their replies, which come in order.
	submitted      []*visitor
	asked, replied uint64
	holds          map[string]*hold
	bytes          int
	debts          debts
	subscriber     *subscriber
}

func newReceiver(l *link, peer wire.Peer, hello door.Hello, announce func()) (*receiver, error) {
	p, err := door.Open(l.engine, hello)
	if err != nil {
		return nil, err
	}
	r := &receiver{link: l, Port: p, peer: peer, holds: map[string]*hold{}, debts: debts{peer: peer}}
	r.inbound = inbound{rules: &l.rules, replies: l.replies(p.LinkSecret), ownMarks: message.Mark(p.Incarnation, "")[:8]}
	if peer.Terms().IsNewSession {
		r.Add(door.Request{Op: door.OpReleaseAll})
	}
	l.sources.answers.Filter = r.inbound.replies.RemoteFilter()
	r.subscriber = subscribe(l, peer, announce)
	peer.Flush()
	return r, nil
}

// run publishes arrivals until ctx or the connection ends. The peer sends again what has not been
// acknowledged by then.
func (r *receiver) run(ctx context.Context) error {
	defer r.status.held.Store(0)
	defer r.Close(errDetached, r.handle)
	var retry <-chan time.Time
	for r.Submit(); r.End == nil; r.Submit() {
		var arrivals <-chan []wire.Arrival
		if len(r.Queue) == 0 && r.bytes+r.debts.bytes < maxReceivingBytes {
			arrivals = r.peer.Arrivals()
		}
		var wantsReplies <-chan struct{}
		if !r.subscriber.wantsAnswers {
			wantsReplies = r.wantsReplies.done
		}
		if retry == nil && len(r.holds) > 0 {
			retry = time.After(holdTick)
		}
		select {
		case batch := <-arrivals:
			for i := range batch {
				r.arrive(&batch[i])
			}
		case <-r.Ready():
			r.Take(r.handle)
		case <-r.Pause:
			r.Pause = nil
		case now := <-retry:
			retry = nil
			r.retryDue(now)
		case <-wantsReplies:
			r.subscriber.addAnswers()
		case now := <-r.subscriber.due():
			r.subscriber.tick(now, len(r.holds) > 0)
		case <-r.peer.Done():
			return r.subscriber.noteEnd()
		case <-ctx.Done():
			if r.peer.Err() != nil { // the sender has noticed first
				return r.subscriber.noteEnd()
			}
			return nil
		}
		r.peer.Flush()
	}
	return r.End
}

func (r *receiver) arrive(a *wire.Arrival) {
	switch a.Kind {
	case wire.Subscribed, wire.Unsubscribed:
		r.subscriber.answered(a)
	case wire.Released:
		r.admit(&visitor{arrival: a, request: door.Request{Op: door.OpRelease, Reply: true, PacketID: door.PacketID(a.PacketID)}})
	case wire.Skipped:
		r.report(a.Problem)
	case wire.Delivered:
		r.deliver(a)
	}
}

// deliver publishes a copy of a message for each rule that it has come for.
func (r *receiver) deliver(a *wire.Arrival) {
	if r.peer.Terms().IsPontoon {
		stampForPeer(a, r.link.rules.naming)
	}
	var ruleIDs [4]uint32
	copies, ids := make([]*visitor, 0, len(ruleIDs)), r.sources.rulesFor(ruleIDs[:0], a, r.inbound.replies)
	for i, id := range ids {
		copied := *a
		if copied.Subscription = id; i < len(ids)-1 {
			copied.Message = a.Message.Clone()
			copied.Message.Properties.User = slices.Clone(copied.Message.Properties.User)
		}
		if note := r.prepare(&copied); note != nil {
			request := door.Request{Op: door.OpPublish, Reply: true, PacketID: door.PacketID(a.PacketID), Message: copied.Message, Link: note}
			copies = append(copies, &visitor{arrival: a, request: request, bytes: copied.Message.Size()})
		}
	}
	if len(copies) == 0 && r.isStray(a) {
		a.Message.Publisher = "link:" + r.config.Name
		note := &door.LinkNote{Refusal: fmt.Errorf("the peer calls its destination %.200q, which does not match the rule that it has come for", a.Message.Topic)}
		request := door.Request{Op: door.OpPublish, Reply: true, PacketID: door.PacketID(a.PacketID), Message: a.Message, Link: note}
		copies = append(copies, &visitor{arrival: a, request: request, bytes: a.Message.Size()})
	} else if len(copies) == 0 {
		r.status.ignored.Add(1)
	} else if a.IsQoS2 { // its packet id can stand for only one copy
		copies[0].request.Op = door.OpPublishOnce
	}
	if a.Subscription == 0 { // STOMP 1.1 wants one in the ACK, even if its MESSAGE had none
		a.Subscription = r.sources.likeliest(ids)
	}
	owed := r.debts.add(a, len(copies))
	for _, v := range copies {
		v.debt = owed
		r.admit(v)
	}
}

// isStray reports whether a message that no rule can name was asked for all the same, as when a broker
// has forwarded it under its first name. To acknowledge and ignore it would lose it.
func (r *receiver) isStray(a *wire.Arrival) bool {
	_, isAnswer, _ := r.inbound.replies.OpenRemote(a.Message.Topic)
	return a.Subscription != mapping.ReplyID && r.sources.find(a.Subscription) != nil && !isAnswer && !r.link.rules.naming.IsAdvisory(a.Message.Topic)
}

func (r *receiver) admit(v *visitor) {
	v.bytes += visitorBytes
	if r.bytes += v.bytes; v.mayBeHeld() && r.holds[v.target()] != nil {
		h := r.holds[v.target()]
		h.later = append(h.later, v)
		r.debts.held(v.debt)
		r.status.held.Add(1)
	} else {
		r.ask(v)
	}
}

func (v *visitor) mayBeHeld() bool {
	return v.request.Message != nil && v.request.Message.Level.Guaranteed()
}
func (v *visitor) target() string { return v.request.Message.Topic }

func (r *receiver) ask(v *visitor) {
	r.submitted, r.asked = append(r.submitted, v), r.asked+1
	r.Add(v.request)
}

func (r *receiver) handle(event *door.Event) {
	if event.Op == door.OpAttach {
		return
	}
	v := r.submitted[0]
	r.submitted[0], r.submitted, r.replied = nil, r.submitted[1:], r.replied+1
	isRetry := v.request.Link != nil && v.request.Link.Retries
	if isRetry {
		v.request.Link.Retries = false
	}
	if event.Outcome.Err != nil && v.mayBeHeld() {
		r.hold(v, isRetry, event.Outcome.Err)
		return
	}
	r.bytes -= v.bytes
	if v.debt == nil {
		r.peer.Acknowledge(v.arrival)
	} else {
		r.debts.accepted(v.debt)
	}
	if event.Outcome.Looped {
		r.status.looped.Add(1)
	} else if v.arrival.Kind == wire.Delivered {
		r.status.received.Add(1)
	}
	if isRetry {
		r.release(v.target())
	}
}

func (r *receiver) hold(v *visitor, isRetry bool, refusal error) {
	h := r.holds[v.target()]
	if h == nil {
		h = &hold{quietAfter: r.asked}
		r.holds[v.target()] = h
		r.report(fmt.Errorf("messages for %.200q are held: %w", v.target(), refusal))
	}
	if !isRetry {
		h.refused = append(h.refused, v)
		r.debts.held(v.debt)
		r.status.held.Add(1)
	}
	if isRetry || h.pause == 0 {
		h.pause = min(max(2*h.pause, holdTick), maxHoldPause)
		h.retryAt = time.Now().Add(h.pause)
	}
}

// retryDue tries only the first of each hold, so that a destination which stays full costs little.
func (r *receiver) retryDue(now time.Time) {
	for _, h := range r.holds {
		if r.replied >= h.quietAfter && !now.Before(h.retryAt) {
			h.refused[0].request.Link.Retries = true
			r.ask(h.refused[0])
			h.quietAfter = r.asked
		}
	}
}

// release publishes the rest of a hold whose first has got in.
func (r *receiver) release(name string) {
	h := r.holds[name]
	delete(r.holds, name)
	r.status.held.Add(-int64(len(h.refused) + len(h.later)))
	for _, v := range append(h.refused[1:], h.later...) {
		r.ask(v)
	}
}
